//! The form of a verifier's answer. The names and doc comments here are part of the schema that the
//! model sees.

use proofmark_gate::review::Contract;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(JsonSchema)]
#[schemars(rename = "Answer")]
#[expect(dead_code, reason = "it only gives the schema, and the answer is read entry by entry")]
pub struct AnswerWithContract {
    #[serde(flatten)]
    contract: Contract,
    #[serde(flatten)]
    answer: VerifierAnswer,
}

#[derive(JsonSchema)]
#[schemars(rename = "Answer")]
#[expect(dead_code, reason = "it only gives the schema, and the answer is read entry by entry")]
pub struct VerifierAnswer {
    coverage: Vec<RequirementClaim>,
    #[serde(flatten)]
    answer: AnswerWithoutTask,
}

#[derive(JsonSchema)]
#[schemars(rename = "Answer")]
#[expect(dead_code, reason = "it only gives the schema, and the answer is read entry by entry")]
pub struct AnswerWithoutTask {
    objections: Vec<Objection>,
    #[serde(default)]
    notes: Vec<String>,
}

/// With exactly one of `test`, `probe` and `citation`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Claim")]
pub struct RequirementClaim {
    /// Its id.
    pub requirement: String,
    pub test: Option<String>,
    /// A probe's name, or a whole script.
    pub probe: Option<String>,
    #[serde(default)]
    pub example: bool,
    pub citation: Option<Citation>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Citation {
    pub path: String,
    pub lines: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Objection {
    /// What is wrong, in one sentence.
    pub summary: String,
    /// The id of the requirement that is not met.
    pub requirement: Option<String>,
    /// The files where the repair belongs.
    #[serde(default)]
    pub paths: Vec<String>,
    /// The line in the first of them, in the new code.
    pub line: Option<usize>,
    pub quote: Option<String>,
    /// A probe's name, or a whole script.
    pub probe: Option<String>,
}
