//! Tells a secret from a setting, by a variable's name and value.

use std::path::Path;

use crate::shapes;

/// A word of a name that ends in one of these says that the value is a secret.
const SECRET_ENDINGS: [&str; 14] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
    "ACCESSKEY",
    "SECRETKEY",
    "PRIVATEKEY",
    "AUTHORIZATION",
    "COOKIE",
];
/// Too short to be taken for the end of a word.
const SECRET_WORDS: [&str; 9] = ["KEY", "KEYS", "PASS", "PWD", "PW", "PAT", "AUTH", "SALT", "DSN"];
/// A name that ends so describes a secret, as `TOKEN_URL` does, and holds none.
const DESCRIPTIONS: [&str; 14] = [
    "URL", "URI", "FILE", "PATH", "DIR", "NAME", "HOST", "TYPE", "MODE", "METHOD", "HEADER", "TTL",
    "BACKEND", "PREFIX",
];

/// Whether an agent's commands must do without this variable.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    has_secret_name(name) && !is_setting(value)
        || password_in_url(value).is_some()
        || !shapes::find(value.as_bytes()).is_empty()
}

pub(crate) fn has_secret_name(name: &str) -> bool {
    let name = name.to_uppercase();
    let words: Vec<_> = name.split(|it: char| !it.is_alphanumeric()).collect();
    let is_secret = |word: &&str| {
        SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|end| word.ends_with(end))
    };
    // Git's `GIT_CONFIG_KEY_0` is the name of a setting.
    let is_exempt = name == "PWD" || name.starts_with("GIT_CONFIG_KEY_");
    let describes = words.last().is_some_and(|last| DESCRIPTIONS.contains(last));
    words.contains(&"WEBHOOK") || words.iter().any(is_secret) && !describes && !is_exempt
}

/// A value that is no secret under any name.
pub(crate) fn is_setting(value: &str) -> bool {
    const WORDS: [&str; 11] = [
        "true",
        "false",
        "yes",
        "no",
        "on",
        "off",
        "none",
        "null",
        "auto",
        "localhost",
        "127.0.0.1",
    ];
    WORDS.contains(&value.to_lowercase().as_str())
        || value.len() <= 5 && value.bytes().all(|it| it.is_ascii_digit())
        || value.starts_with('/') && Path::new(value).exists()
        || value.starts_with("${") && value.ends_with('}')
}

/// The password of the first URL in `value`, or its user if that is a token.
pub(crate) fn password_in_url(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split(['/', ' ']).next()?;
    let login = authority.rsplit_once('@')?.0;
    match login.split_once(':') {
        Some((_, password)) => Some(password).filter(|it| !it.is_empty()),
        None => Some(login).filter(|it| looks_random(it)),
    }
}

/// Whether it has a long run in which letters and digits keep alternating, as no name has.
pub(crate) fn looks_random(value: &str) -> bool {
    value.split(|it: char| !it.is_ascii_alphanumeric()).any(|run| {
        let pairs = run.as_bytes().windows(2);
        run.len() >= 12
            && pairs.filter(|it| it[0].is_ascii_digit() != it[1].is_ascii_digit()).count() >= 3
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_told_from_a_setting() {
        for (name, value, is_secret) in [
            ("GITHUB_TOKEN", "anything", true),
            ("AWS_ACCESS_KEY_ID", "anything", true),
            ("AWS_SECRET_ACCESS_KEY", "/starts/like/a/path", true),
            ("PGPASSWORD", "postgres", true),
            ("npm_config__authToken", "anything", true),
            ("SLACK_WEBHOOK_URL", "https://example.org/abc", true),
            ("DATABASE_URL", "postgres://me:word@db/shop", true),
            ("DATABASE_URL", "postgres://me@db/shop", false),
            ("GIT_AUTHOR_NAME", "Tester", false),
            ("GIT_CONFIG_KEY_0", "user.name", false),
            ("TOKENIZERS_PARALLELISM", "many", false),
            ("OAUTH_TOKEN_URL", "https://example.org/token", false),
            ("USE_AUTH", "True", false),
            ("SSH_KEY", "/", false),
            ("PWD", "/gone", false),
            ("MONKEY", "banana", false),
        ] {
            assert_eq!(is_secret_variable(name, value), is_secret, "{name}={value}");
        }
    }
}
