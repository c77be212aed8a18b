//! Decides from a variable's name and value whether it holds a secret or an ordinary setting.

use std::path::Path;

use crate::token_formats;

/// A variable is secret if any word of its name ends in one of these.
const SECRET_SUFFIXES: [&str; 12] = [
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
    "ACCESSKEY",
    "ACCOUNTKEY",
    "SECRETKEY",
    "PRIVATEKEY",
];
/// A variable is secret if its name ends with one of these words. Elsewhere in a name, as in
/// `AUTH_USER_MODEL`, they are only a hint.
const SECRET_LAST_WORDS: [&str; 15] = [
    "TOKEN",
    "KEY",
    "KEYS",
    "PASS",
    "PWD",
    "PW",
    "PAT",
    "PSK",
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "SALT",
    "DSN",
    "SIG",
    "WEBHOOK",
];
/// A name that ends with one of these words, such as `TOKEN_URL`, describes a secret but does not
/// hold one.
const DESCRIPTIVE_LAST_WORDS: [&str; 26] = [
    "URL",
    "URI",
    "FILE",
    "PATH",
    "DIR",
    "NAME",
    "HOST",
    "TYPE",
    "MODE",
    "METHOD",
    "HEADER",
    "TTL",
    "BACKEND",
    "PREFIX",
    "DOMAIN",
    "MODEL",
    "SAMESITE",
    "ALGORITHM",
    "HASHER",
    "LENGTH",
    "TIMEOUT",
    "SECONDS",
    "MINUTES",
    "HOURS",
    "DAYS",
    "AGE",
];

/// Whether this environment variable must be hidden from an agent's commands.
pub fn is_secret_variable(name: &str, value: &str) -> bool {
    has_secret_name(name) && !is_setting(value)
        || !secrets_inside(name, value).is_empty()
        || !token_formats::find(value.as_bytes()).is_empty()
}

fn words_of(name: &str) -> Vec<String> {
    name.split(|it: char| !it.is_alphanumeric()).map(str::to_uppercase).collect()
}

/// Whether the name says, or hints, that its value is a secret.
pub(crate) fn has_secret_name(name: &str) -> bool {
    let words = words_of(name);
    // Git's `GIT_CONFIG_KEY_0` is the name of a setting.
    let is_exempt = name == "PWD" || name.starts_with("GIT_CONFIG_KEY_");
    let describes = words.last().is_some_and(|last| DESCRIPTIVE_LAST_WORDS.contains(&&**last));
    words.iter().any(|it| it == "WEBHOOK")
        || words.iter().any(|it| is_secret_word(it)) && !describes && !is_exempt
}

fn is_secret_word(word: &str) -> bool {
    SECRET_LAST_WORDS.contains(&word)
        || word.ends_with("TOKEN")
        || SECRET_SUFFIXES.iter().any(|end| word.ends_with(end))
}

/// Whether the whole value must be redacted. A false positive would remove a word from everything
/// that an agent reads. So if the name is only a hint, the value must have both digits and letters.
pub(crate) fn is_surely_secret(name: &str, value: &str) -> bool {
    const LOOKUP_KEYS: [&str; 5] =
        ["CACHE_KEY", "SORT_KEY", "PUBLIC_KEY", "PROJECT_KEY", "PARTITION_KEY"];
    let words = words_of(name);
    let says_so = words.last().is_some_and(|last| is_secret_word(last))
        || words.iter().any(|word| SECRET_SUFFIXES.iter().any(|end| word.ends_with(end)));
    let is_mixed = value.contains(char::is_numeric) && value.contains(char::is_alphabetic);
    has_secret_name(name)
        && (says_so || is_mixed)
        && !LOOKUP_KEYS.iter().any(|it| name.to_uppercase().ends_with(it))
}

/// The secrets that are a part of a value: in a URL, a connection string or a list of options.
pub(crate) fn secrets_inside<'v>(name: &str, value: &'v str) -> Vec<&'v str> {
    let parts = value.split([';', '&', '?', ' ']).filter_map(|part| part.split_once('='));
    let named = parts.filter(|(name, value)| is_surely_secret(name, value) && !is_setting(value));
    let mut found: Vec<_> = named.map(|(_, value)| value).chain(password_in_url(value)).collect();
    match words_of(name).last().map(String::as_str) {
        Some("LOGIN") => found.extend(value.split_once(':').map(|(_, password)| password)),
        Some("SESSION") if looks_random(value) => found.push(value),
        _ => {}
    }
    found
}

/// Whether `value` is an ordinary setting under any name: a keyword, a small number, an existing
/// path or a reference to a variable.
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
    let rest = value.split_once("://")?.1.split(' ').next()?;
    let authority = rest.split('/').next()?;
    // A password may contain an unescaped slash. Letters after the colon show this, since a port
    // has only digits.
    let is_cut =
        authority.split_once(':').is_some_and(|(_, port)| port.contains(char::is_alphabetic));
    let login = authority.rsplit_once('@').or(rest.split_once('@').filter(|_| is_cut))?.0;
    match login.split_once(':') {
        Some((_, password)) => Some(password).filter(|it| !it.is_empty()),
        None => Some(login).filter(|it| looks_random(it)),
    }
}

/// Whether `value` has a long run in which letters and digits alternate several times, which is
/// rare in an identifier.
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
            ("DATABASE_URL", "postgres://me:a/b@db/shop", true),
            ("REGISTRY", "https://host:8080/@scope/name", false),
            ("STORAGE", "AccountName=shop;AccountKey=abc==", true),
            ("JDBC_URL", "jdbc:mysql://db/shop?user=me&password=word", true),
            ("JAVA_OPTS", "-Xmx1g -Ddb.password=word", true),
            ("BW_SESSION", "a1B2c3D4e5F6a1B2", true),
            ("DESKTOP_SESSION", "ubuntu", false),
            ("SESSION_COOKIE_SAMESITE", "Strict", false),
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
