//! Finds the secrets in `.env` files and in other programs' credential files.

use std::sync::LazyLock;

use regex::Regex;

use crate::redaction::find;
use crate::variables::{
    has_secret_name, is_secret_variable, is_setting, is_surely_secret, looks_random,
    password_in_url,
};
use crate::{learn, learn_variable};

/// Learns the secrets in a `.env` file, and says whether it has any.
pub fn learn_env_file(text: &str) -> bool {
    let mut has_secret = false;
    for (name, value) in assignments(text) {
        learn_variable(name, value);
        has_secret |= is_secret_variable(name, value);
        // A random-looking value counts as a secret, unless it is a commit id or a URL.
        let is_commit = value.len() == 40 && value.bytes().all(|it| it.is_ascii_hexdigit());
        if looks_random(value) && !value.contains("://") && !is_commit {
            learn(name, value);
            has_secret = true;
        }
    }
    has_secret
}

/// Rewrites a `.env` file with every name, but only those values that are plainly settings.
/// Comments are dropped, since old keys are often left in them.
pub fn env_file_without_values(text: &str) -> String {
    let line = |(name, value): (&str, &str)| {
        let is_plain = is_setting(value) || !is_secret_variable(name, value) && is_readable(value);
        // Parsing removed any quotes. Add them where they are needed, since a shell may source the
        // file.
        let shown =
            if value.contains([' ', '#', '&']) { format!("\"{value}\"") } else { value.into() };
        format!("{name}={}\n", if is_plain { &shown } else { "hidden" })
    };
    let is_active = |line: &&str| !line.trim_start().starts_with('#');
    let active: Vec<_> = text.trim_start_matches('\u{feff}').lines().filter(is_active).collect();
    assignments(&active.join("\n")).into_iter().map(line).collect()
}

/// Whether `value` consists of short words and numbers, like `us-east-1`, `0.5`, `shop.settings` or
/// a plain URL. A long run of hyphenated words does not count, since it may be a passphrase.
fn is_readable(value: &str) -> bool {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|it: char| it.is_ascii_digit());
        let has_one_case = letters.bytes().skip(1).all(|it| it.is_ascii_lowercase())
            || letters.bytes().all(|it| it.is_ascii_uppercase());
        letters.len() <= 12
            && has_one_case
            && !letters.contains(char::is_numeric)
            && word.len() - letters.len() <= if letters.is_empty() { 7 } else { 1 }
    };
    let is_phrase =
        value.matches('-').count() > 1 && value.len() > 16 && !value.contains(['.', '/']);
    !is_phrase
        && value
            .split(['.', '/', '_', '-', ',', ':', '@', ' ', '*'])
            .all(|word| word.bytes().all(|it| it.is_ascii_alphanumeric()) && is_word(word))
}

/// Each `NAME=value`, commented out or not. A quoted value may have several lines.
fn assignments(text: &str) -> Vec<(&str, &str)> {
    let (mut found, mut rest) = (Vec::new(), text.trim_start_matches('\u{feff}'));
    while !rest.is_empty() {
        let mut end = rest.find('\n').unwrap_or(rest.len());
        if let Some((name, value)) = rest[..end].split_once('=') {
            let start = end - value.trim_start().len();
            let name =
                name.trim_start_matches(['#', ' ', '\t']).trim_start_matches("export ").trim();
            let value = match quoted(&rest[start..]) {
                Some(inside) => {
                    end = end.max(start + inside.len() + 2);
                    inside
                }
                None => value.split(" #").next().unwrap_or_default().trim(),
            };
            let is_name = name.chars().all(|it| it.is_ascii_alphanumeric() || "_.-".contains(it));
            // The last line of a base64 key ends in `=`, so a random-looking name is not an
            // assignment.
            found.extend(
                (is_name && !name.is_empty() && !looks_random(name)).then_some((name, value)),
            );
        }
        rest = rest[end..].strip_prefix('\n').unwrap_or(&rest[end..]);
    }
    found
}

fn quoted(text: &str) -> Option<&str> {
    let quote = text.chars().next().filter(|it| "\"'`".contains(*it))?;
    let inside = &text[1..];
    let mut closings = inside.match_indices(quote).map(|(at, _)| &inside[..at]);
    closings.find(|it| !it.ends_with('\\'))
}

/// Learns the secrets in a file such as `.netrc` or `.npmrc`, and says whether it has any.
pub fn learn_credential_file(file_name: &str, text: &str) -> bool {
    let mut has_secret = false;
    for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
        for (name, value) in secrets_in(file_name, line) {
            learn(name, value);
            has_secret = true;
        }
    }
    has_secret || !find(text.as_bytes()).is_empty()
}

/// The text of a credential file without the lines that hold secrets.
pub fn without_secrets(file_name: &str, text: &str) -> String {
    let is_clean =
        |line: &&str| secrets_in(file_name, line).is_empty() && find(line.as_bytes()).is_empty();
    text.split_inclusive('\n').filter(is_clean).collect()
}

/// The name and value of each secret on one line of a credential file.
fn secrets_in<'a>(file_name: &'a str, line: &'a str) -> Vec<(&'a str, &'a str)> {
    // A name and its value, in any of INI, TOML, YAML, JSON, XML and shell.
    static PAIR: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r#"([A-Za-z_][A-Za-z0-9_.-]*)["']?[ \t]*[:=>][ \t]*["']?(?:Bearer )?([^ \t"'<>,]+)"#,
        )
        .expect("the pattern is valid")
    });
    let words: Vec<_> = line.split_whitespace().collect();
    let in_urls = words.iter().filter_map(|word| password_in_url(word));
    let mut found: Vec<_> = in_urls.map(|password| (file_name, password)).collect();
    match (file_name, &words[..]) {
        (".netrc", _) => {
            found.extend(
                words.windows(2).filter(|it| it[0] == "password").map(|it| (file_name, it[1])),
            );
        }
        (_, ["set", .., name, value])
            if has_secret_name(name) && !value.starts_with(['$', '(']) =>
        {
            found.push((name, value.trim_matches(['"', '\''])));
        }
        (".pgpass", _) => found.extend(line.splitn(5, ':').nth(4).map(|it| (file_name, it))),
        (_, [token]) if file_name.ends_with("token") => found.push((file_name, token)),
        _ => {}
    }
    let mut at = 0;
    // Most lines name no secret. Checking that first usually avoids compiling the regex.
    let may_have = line.split(|it: char| !it.is_alphanumeric()).any(has_secret_name);
    while let Some(pair) = may_have.then(|| PAIR.captures_at(line, at)).flatten() {
        let (_, [name, value]) = pair.extract();
        // A value may itself hold the next pair, as in `//host/:_authToken=…`.
        at = pair.get(1).map_or(line.len(), |it| it.end());
        let is_computed = value.starts_with(['$', '`', '(', '~', '!'])
            || value.contains("${")
            || value.contains("$(");
        let is_label = value.len() < 12 && !name.to_lowercase().contains("pass");
        if is_surely_secret(name, value) && !is_setting(value) && !is_computed && !is_label {
            found.push((name, value));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_env_file_keeps_its_names_and_plain_settings_however_it_was_saved() {
        let clean = "# OLD_KEY=gone-4-good\nexport DEBUG=true\nMODE = dev # note\nA_KEY='s e#c'\n\
                     PEM=\"one\ntwo=\"\nURL=http://localhost:80/a\nDB=db://me:x@localhost\nOTHER=SunnyMeadow\n\
                     REGION=us-east-1\nTIMEOUT=0.5\nHOSTS=localhost,127.0.0.1\nWORDS=some-long-random-words\n";
        let expected = "DEBUG=true\nMODE=dev\nA_KEY=hidden\nPEM=hidden\nURL=http://localhost:80/a\n\
                        DB=hidden\nOTHER=hidden\nREGION=us-east-1\nTIMEOUT=0.5\n\
                        HOSTS=localhost,127.0.0.1\nWORDS=hidden\n";
        for text in [clean.into(), format!("\u{feff}{}", clean.replace('\n', "\r\n\r\n"))] {
            assert_eq!(env_file_without_values(&text), expected);
            assert_eq!(assignments(&text)[0], ("OLD_KEY", "gone-4-good"));
        }
    }

    #[test]
    fn each_programs_file_gives_up_its_secret() {
        const SECRET: &str = "br$ass-9-{compass";
        for (file, line, has_secret) in [
            (".netrc", "machine host login me password SECRET", true),
            (".git-credentials", "https://me:SECRET@host", true),
            (".npmrc", "//host/:_authToken=SECRET", true),
            ("credentials.toml", "token = \"SECRET\"", true),
            ("hosts.yml", "    oauth_token: SECRET", true),
            ("auth.json", r#"{"id": 1, "refreshToken":"SECRET"}"#, true),
            ("settings.xml", "<password>SECRET</password>", true),
            (".pgpass", "host:5432:db:me:SECRET", true),
            (".bashrc", "export SHOP_TOKEN=SECRET", true),
            ("config.fish", "set -gx SHOP_TOKEN 'SECRET'", true),
            (".bashrc", "export SHOP_TOKEN=$(pass show SECRET)", false),
            (".npmrc", "registry=https://host/SECRET", false),
            (".gitconfig", "signingkey = SECRET", false),
        ] {
            let line = line.replace("SECRET", SECRET);
            let values: Vec<_> = secrets_in(file, &line).into_iter().map(|it| it.1).collect();
            assert_eq!(values, Vec::from_iter(has_secret.then_some(SECRET)), "{line}");
        }
    }
}
