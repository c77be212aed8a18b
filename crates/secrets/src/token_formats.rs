//! The formats of well-known tokens, which are redacted even if this process has never learned
//! them.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::Regex;

/// How to recognise one kind of token.
struct TokenFormat {
    kind: &'static str,
    /// Every match contains one of these strings. Most text contains none, and then the pattern is
    /// never compiled.
    keywords: &'static [&'static str],
    /// A regex. The secret is its first group, or the whole match if it has no group.
    pattern: &'static str,
}

const fn token_format(
    kind: &'static str,
    keywords: &'static [&str],
    pattern: &'static str,
) -> TokenFormat {
    TokenFormat { kind, keywords, pattern }
}

/// How many entries at the start of [`FORMATS`] are tokens whose prefix names their issuer.
const PREFIXED: usize = 8;

const FORMATS: [TokenFormat; 13] = [
    token_format("an AWS access key", &["AKIA", "ASIA"], r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"),
    token_format(
        "a GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        r"(?:gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{30,})",
    ),
    token_format("a GitLab token", &["glpat-"], r"glpat-[A-Za-z0-9_-]{20,}"),
    token_format(
        "an API key",
        &["sk-", "gsk_", "xai-"],
        r"\b(?:sk-|gsk_|xai-)(?:[A-Za-z0-9]+[-_])*(?:[A-Za-z0-9_]{19,}[A-Z0-9]|[A-Za-z0-9]{20,})[A-Za-z0-9_-]*",
    ),
    token_format("a Stripe key", &["sk_live_", "rk_live_"], r"\b[sr]k_live_[A-Za-z0-9]{16,}"),
    token_format("a Google API key", &["AIza"], r"\bAIza[A-Za-z0-9_-]{35}"),
    token_format("a Slack token", &["xox"], r"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
    token_format(
        "a registry's token",
        &["npm_", "pypi-AgE", "hf_"],
        r"\b(?:npm_[A-Za-z0-9]{36}|pypi-AgE[A-Za-z0-9_-]{40,}|hf_[A-Za-z0-9]{34})",
    ),
    token_format("a signed token", &["eyJ"], r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{16,}"),
    token_format(
        "a Slack webhook",
        &["hooks.slack.com"],
        r"hooks\.slack\.com/services/([\w/]{30,})",
    ),
    token_format("a password", &["://"], r#"://[^:/@\s"']*:([\w.~%!+=-]{8,})@"#),
    token_format(
        "a credential",
        &["Bearer ", "bearer ", "Basic ", "basic "],
        r#"(?:[Bb]earer|(?i:authorization)["']?: ["']?[Bb]asic) ([\w.~+/-]{20,}=*)"#,
    ),
    // A key's lines may be quoted or numbered, and its footer may be cut off.
    token_format(
        PRIVATE_KEY,
        &[KEY_KEYWORD],
        r"(?s)BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(.*?)(?:-----END|\z)",
    ),
];

const PRIVATE_KEY: &str = "a private key";
pub(crate) const KEY_KEYWORD: &str = "PRIVATE KEY";

/// A searcher for the keywords of all formats, and the index of each keyword's format.
static KEYWORDS: LazyLock<(AhoCorasick, Vec<usize>)> = LazyLock::new(|| {
    let each =
        FORMATS.iter().enumerate().flat_map(|(at, it)| it.keywords.iter().map(move |it| (*it, at)));
    let (keywords, token_formats): (Vec<_>, _) = each.unzip();
    (AhoCorasick::new(keywords).expect("the signs are few"), token_formats)
});

/// The kind and the pattern of each token that has a well-known prefix.
pub fn tokens() -> impl Iterator<Item = (&'static str, &'static str)> {
    FORMATS[..PREFIXED].iter().map(|it| (it.kind, it.pattern))
}

pub(crate) fn has_keyword(text: &[u8]) -> bool {
    KEYWORDS.0.is_match(text)
}

/// The byte range and the kind of each token in `text`.
pub(crate) fn find(text: &[u8]) -> Vec<(Range<usize>, &'static str)> {
    static PATTERNS: [OnceLock<Regex>; FORMATS.len()] = [const { OnceLock::new() }; FORMATS.len()];
    let mut is_candidate = [false; FORMATS.len()];
    for keyword in KEYWORDS.0.find_overlapping_iter(text) {
        is_candidate[KEYWORDS.1[keyword.pattern()]] = true;
    }
    let mut found = Vec::new();
    for (at, TokenFormat { kind, pattern, .. }) in
        FORMATS.iter().enumerate().filter(|it| is_candidate[it.0])
    {
        for groups in PATTERNS[at].get_or_init(|| compiled(pattern)).captures_iter(text) {
            let secret = groups.get(1).unwrap_or(groups.get_match());
            if *kind == PRIVATE_KEY {
                found.extend(lines_of_key(text, secret.range()).map(|line| (line, *kind)));
            } else if !is_example(secret.as_bytes(), at < PREFIXED) {
                found.push((secret.range(), *kind));
            }
        }
    }
    found
}

/// Whether `value` looks like an example. Documentation and tests are full of examples, which an
/// agent must be able to read.
fn is_example(value: &[u8], has_prefix: bool) -> bool {
    let text = String::from_utf8_lossy(value).to_lowercase();
    let is_mixed = text.contains(char::is_numeric) && text.contains(char::is_alphabetic);
    text.contains("xxxxxx") || !has_prefix && (!is_mixed || text.starts_with("pass"))
}

/// The byte range of each line of a private key. Lines are redacted one by one, so that a file
/// keeps its line numbers.
fn lines_of_key(text: &[u8], body: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        compiled(r"(?:\\n)?([A-Za-z0-9+/]{40,}=*)|(?:\\n|\s)([A-Za-z0-9+/]{8,}=*)(?:\\n|\s)*\z")
    });
    const MAX_KEY_BYTES: usize = 16 << 10;
    let start = body.start;
    let lines = LINE.captures_iter(&text[start..body.end.min(start + MAX_KEY_BYTES)]);
    // The short last line counts only after a full one.
    let lines = lines.skip_while(|it| it.get(1).is_none()).filter_map(|it| it.get(1).or(it.get(2)));
    lines.map(move |line| start + line.start()..start + line.end())
}

fn compiled(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("the pattern is valid")
}
