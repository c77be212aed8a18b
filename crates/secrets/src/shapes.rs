//! The shapes of well-known tokens, which are redacted wherever they come from.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;

struct Shape {
    kind: &'static str,
    /// Every match holds one of these. Most text holds none, and then no pattern is compiled.
    signs: &'static [&'static str],
    /// The secret is its first group, or else the whole match.
    pattern: &'static str,
}

const fn shape(kind: &'static str, signs: &'static [&str], pattern: &'static str) -> Shape {
    Shape { kind, signs, pattern }
}

/// The first of [`SHAPES`] are tokens that say by their prefix who issued them.
const PREFIXED: usize = 8;

const SHAPES: [Shape; 13] = [
    shape("an AWS access key", &["AKIA", "ASIA"], r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    shape(
        "a GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,})",
    ),
    shape("a GitLab token", &["glpat-"], r"glpat-[A-Za-z0-9_-]{20,}"),
    shape(
        "an API key",
        &["sk-", "gsk_", "xai-"],
        r"\b(?:sk-|gsk_|xai-)(?:[A-Za-z0-9]+[-_])*(?:[A-Za-z0-9_]{19,}[A-Z0-9]|[A-Za-z0-9]{20,})[A-Za-z0-9_-]*",
    ),
    shape("a Stripe key", &["sk_live_", "rk_live_"], r"\b[sr]k_live_[A-Za-z0-9]{16,}"),
    shape("a Google API key", &["AIza"], r"\bAIza[A-Za-z0-9_-]{35}"),
    shape("a Slack token", &["xox"], r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
    shape(
        "a registry's token",
        &["npm_", "pypi-AgE", "hf_"],
        r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{40,}|hf_[A-Za-z0-9]{34})",
    ),
    shape("a signed token", &["eyJ"], r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}"),
    shape("a Slack webhook", &["hooks.slack.com"], r"hooks\.slack\.com/services/([\w/]{30,})"),
    shape("a password", &["://"], r#"://[^:/@\s"']*:([\w.~%!+=-]{8,})@"#),
    shape(
        "a credential",
        &["Bearer ", "bearer ", "Basic ", "basic "],
        r#"(?:[Bb]earer|(?i:authorization)["']?: ["']?[Bb]asic) ([\w.~+/-]{20,}=*)"#,
    ),
    // Its lines may be quoted or numbered, and its end may be cut off.
    shape(
        PRIVATE_KEY,
        &[KEY_SIGN],
        r"(?s)BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(.*?)(?:-----END|\z)",
    ),
];

const PRIVATE_KEY: &str = "a private key";
pub(crate) const KEY_SIGN: &str = "PRIVATE KEY";

static SIGNS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let each =
        SHAPES.iter().enumerate().flat_map(|(at, it)| it.signs.iter().map(move |it| (*it, at)));
    let (signs, shapes): (Vec<_>, _) = each.unzip();
    (AhoCorasick::new(signs).expect("the signs are few"), shapes)
});

/// The kind and the pattern of each token that has a well-known prefix.
pub fn tokens() -> impl Iterator<Item = (&'static str, &'static str)> {
    SHAPES[..PREFIXED].iter().map(|it| (it.kind, it.pattern))
}

pub(crate) fn has_sign(text: &[u8]) -> bool {
    SIGNS.0.is_match(text)
}

/// The place and the kind of each token in `text`.
pub(crate) fn find(text: &[u8]) -> Vec<(Range<usize>, &'static str)> {
    static PATTERNS: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];
    let mut is_signed = [false; SHAPES.len()];
    for sign in SIGNS.0.find_overlapping_iter(text) {
        is_signed[SIGNS.1[sign.pattern()]] = true;
    }
    let mut found = Vec::new();
    for (at, Shape { kind, pattern, .. }) in SHAPES.iter().enumerate().filter(|it| is_signed[it.0])
    {
        for groups in PATTERNS[at].get_or_init(|| compiled(pattern)).captures_iter(text) {
            let secret = groups.get(1).unwrap_or(groups.get_match());
            if *kind == PRIVATE_KEY {
                found.extend(lines_of_key(text, secret.range()).map(|line| (line, *kind)));
            } else if !is_made_up(secret.as_bytes(), at < PREFIXED) {
                found.push((secret.range(), *kind));
            }
        }
    }
    found
}

/// Documentation and tests are full of such values, and an agent must be able to read them.
fn is_made_up(value: &[u8], has_prefix: bool) -> bool {
    let text = String::from_utf8_lossy(value).to_lowercase();
    let is_mixed = text.contains(char::is_numeric) && text.contains(char::is_alphabetic);
    text.contains("xxxxxx") || !has_prefix && (!is_mixed || text.starts_with("pass"))
}

/// Line by line, so that a file keeps its line numbers.
fn lines_of_key(text: &[u8], body: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        compiled(r"(?:\\n)?([A-Za-z0-9+/]{40,}=*)|(?:\\n|\s)([A-Za-z0-9+/]{8,}=*)(?:\\n|\s)*\z")
    });
    const LONGEST_KEY: usize = 16 << 10;
    let start = body.start;
    let lines = LINE.captures_iter(&text[start..body.end.min(start + LONGEST_KEY)]);
    // The short last line counts only after a full one.
    let lines = lines.skip_while(|it| it.get(1).is_none()).filter_map(|it| it.get(1).or(it.get(2)));
    lines.map(move |line| start + line.start()..start + line.end())
}

fn compiled(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}
