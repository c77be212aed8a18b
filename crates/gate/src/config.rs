//! The `[gate]` table of `proofmark.toml`, and a TOML parser whose errors suggest a correction.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use crate::{Error, ProofPolicy, Result};

/// The project's config file, at the repository's root.
pub const FILE: &str = "proofmark.toml";

/// The `[gate]` table: which checks the gate runs, and how.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateConfig {
    /// Commands that run tests. Each test's result is compared with its result on the base.
    pub checks: StringList,
    /// Commands that must exit 0.
    pub must_pass: StringList,
    /// Build commands, which every trial runs before its checks.
    pub build: Option<StringList>,
    /// Commands that install dependencies. They run only when a manifest or lockfile differs from
    /// the base's.
    pub setup: Option<StringList>,
    /// Globs for files that count as tests, in addition to those with conventional test names.
    pub tests: StringList,
    /// Whether a change needs a test that fails without it.
    pub proof: Option<ProofPolicy>,
    /// The time limit of each command.
    pub check_timeout: Option<ConfigDuration>,
    /// Whether to run the linters and type checkers that the project configures. The default is
    /// true.
    pub static_checks: Option<bool>,
    /// Whether trials may run side by side, and the base may leave out tests that cannot affect the
    /// verdict. The default is true.
    pub shortcuts: Option<bool>,
}

/// One string or a list of them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(from = "OneOrMany")]
pub struct StringList(pub Vec<String>);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for StringList {
    fn from(given: OneOrMany) -> Self {
        match given {
            OneOrMany::One(one) => Self(vec![one]),
            OneOrMany::Many(many) => Self(many),
        }
    }
}

/// A length of time: a number of seconds, or text such as `90s`, `10m` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, JsonSchema)]
#[schemars(with = "SecondsOrText")]
pub struct ConfigDuration(pub Duration);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected seconds, or a time such as \"10m\"")]
enum SecondsOrText {
    Seconds(f64),
    Text(String),
}

impl std::str::FromStr for ConfigDuration {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        let span = match text.trim().parse() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
        };
        let span = span.filter(|span| !span.is_zero() && *span <= YEAR).map(Self);
        span.ok_or_else(|| {
            "expected a time above zero and within a year, such as 90s or 10m".into()
        })
    }
}

impl serde::Serialize for ConfigDuration {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_f64(self.0.as_secs_f64())
    }
}

impl<'de> Deserialize<'de> for ConfigDuration {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        match SecondsOrText::deserialize(from)? {
            SecondsOrText::Seconds(seconds) => seconds.to_string().parse(),
            SecondsOrText::Text(text) => text.parse(),
        }
        .map_err(D::Error::custom)
    }
}

/// Parses the TOML file called `name`. An error gives the line and, for an unknown key, the key
/// that was probably meant.
pub fn parse<T: DeserializeOwned>(name: &str, content: &[u8]) -> Result<T> {
    let text = std::str::from_utf8(content)
        .map_err(|_| Error::usage(format!("{name} is not UTF-8"), "Save it as UTF-8."))?;
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let place = format!("{name}, line {}", before.matches('\n').count() + 1);
        let message = error.message().trim();
        // Serde's message has the unknown word in backticks, followed by the valid words.
        let mut quoted = message.split('`').skip(1).step_by(2);
        match quoted.next().filter(|_| message.starts_with("unknown")) {
            Some(word) => {
                let what = if message.starts_with("unknown field") { "key" } else { "value" };
                let problem = format!("{place}: unknown {what} `{word}`");
                Error::usage(problem, what_was_meant(word, &quoted.collect::<Vec<_>>()))
            }
            None => {
                let line = text.lines().nth(before.matches('\n').count()).unwrap_or_default();
                Error::usage(format!("{place}: {message}"), how_to_correct(line))
            }
        }
    })
}

fn what_was_meant(word: &str, known: &[&str]) -> String {
    let distance = |known: &&&str| strsim::osa_distance(&word.to_lowercase(), known);
    let nearest = known.iter().min_by_key(distance);
    if let Some(near) = nearest.filter(|it| distance(it) <= word.len().div_ceil(3)) {
        format!("Did you mean `{near}`?")
    } else if schemars::schema_for!(GateConfig).as_value()["properties"].get(word).is_some() {
        format!("In {FILE}, `{word}` belongs under `[gate]`.")
    } else {
        format!("Use one of: {}.", known.join(", "))
    }
}

/// A hint for a line that does not parse. Text pasted from a web page or a chat can look right but
/// contain special characters.
fn how_to_correct(line: &str) -> &'static str {
    if line.contains(|letter: char| letter.is_whitespace() && !letter.is_ascii()) {
        "That line has a no-break or other special space. Retype it with plain ones."
    } else if line.contains(['“', '”', '‘', '’']) {
        "That line has curly quotes. Retype it with straight ones."
    } else if line.starts_with("```") {
        "Remove the Markdown fence around the settings."
    } else {
        "Correct that line."
    }
}

/// Parses only the `[gate]` table of a config file, ignoring its other tables.
pub(crate) fn gate_table(name: &str, content: &[u8]) -> Result<GateConfig> {
    #[derive(Deserialize)]
    struct GateConfigFile {
        #[serde(default)]
        gate: GateConfig,
    }
    parse::<GateConfigFile>(name, content).map(|file| file.gate)
}
