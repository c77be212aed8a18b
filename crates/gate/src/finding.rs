//! Findings: the problems that a verdict lists.
//!
//! # Adding a kind of finding
//!
//! 1. Add a variant to [`FindingKind`] in this file, and its names to `FindingKind::words`. Its
//!    position in the enum decides whether it blocks.
//! 2. Create it with `Finding::new` in `verdict/`. For a finding about the diff alone, detect it in
//!    `change/`, store it in [`Change`](crate::Change), and report it in `diff_findings` in
//!    `verdict/mod.rs`. For one about a test's results, add a case to `verdict/classify_test.rs`
//!    and its message to `verdict/test_findings.rs`.
//! 3. Raise [`RULES_VERSION`](crate::RULES_VERSION), and add a case to `verdict/tests.rs`.

use std::fmt;

use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::review::VerifierRuling;

/// One problem with a change. A blocking finding rejects the change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub id: FindingId,
    pub kind: FindingKind,
    pub blocking: bool,
    /// Whether the user waived the finding, in which case it does not block.
    pub waived: bool,
    /// The test, check or file that the finding is about.
    pub subject: String,
    /// The tests that the finding stands for, if it groups several with one cause.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tests: Vec<String>,
    pub detail: String,
    /// The output of the failing test or command, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// A verifier's decision on the finding. This is a model's opinion, not a measurement.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ruling: Option<VerifierRuling>,
}

impl Finding {
    pub(crate) fn new(
        kind: FindingKind,
        subject: impl Into<String>,
        detail: impl Into<String>,
    ) -> Self {
        let subject = subject.into();
        Self {
            id: FindingId::new(kind, &subject),
            kind,
            blocking: kind.blocks(),
            waived: false,
            subject,
            tests: Vec::new(),
            detail: detail.into(),
            output: String::new(),
            ruling: None,
        }
    }

    pub(crate) fn with_output(mut self, output: &str) -> Self {
        const HEAD: usize = 1_000;
        const TAIL: usize = 3_000;
        let output = output.trim_end().trim_start_matches('\n');
        self.output = match output.len() > HEAD + TAIL {
            true => {
                let head = &output[..output.floor_char_boundary(HEAD)];
                format!(
                    "{head}\n[…]\n{}",
                    &output[output.ceil_char_boundary(output.len() - TAIL)..]
                )
            }
            false => output.to_owned(),
        };
        self
    }

    /// The finding's subject or, for a group, each of its tests.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().chain(self.tests.is_empty().then_some(&self.subject)).map(String::as_str)
    }

    pub(crate) fn is_about(&self, subject: &str) -> bool {
        self.subjects().any(|it| it == subject)
    }

    pub fn is_warning(&self) -> bool {
        !self.blocking && !self.waived && self.ruling.is_none()
    }

    /// Whether a verifier ruled that the finding need not block.
    pub fn is_excused(&self) -> bool {
        !self.blocking && !self.waived && self.ruling.is_some()
    }
}

/// Made from the kind and the subject (for a group, its tests) alone, so it is the same from run to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct FindingId(String);

impl FindingId {
    pub(crate) fn new(kind: FindingKind, subject: &str) -> Self {
        Self(format!("{kind}-{}", &Sha256::of(subject).as_str()[..8]))
    }
}

impl std::str::FromStr for FindingId {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let id = text.trim().to_lowercase();
        match id.rsplit_once('-') {
            Some((_, hash)) if hash.len() == 8 && hash.bytes().all(|it| it.is_ascii_hexdigit()) => {
                Ok(Self(id))
            }
            _ => {
                Err("expected a finding's id as a verdict shows it, like test_weakened-1a2b3c4d"
                    .into())
            }
        }
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The kinds of finding, in the order that a verdict lists them. The kinds up to and including
/// `no_proof` block by default, and the rest are warnings.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    StaleEvidence,
    GaveUp,
    EmptyDiff,
    ConflictMarker,
    Regression,
    CheckFailed,
    NeedsIgnoredFile,
    TestWeakened,
    StaticError,
    OutOfScope,
    Review,
    UncoveredRequirement,
    NoProof,
    SecretAdded,
    BrokenImport,
    ExpectationChanged,
    TestLoosened,
    CheckLoosened,
    TestRemoved,
    UntestedChange,
    GateConfigChanged,
    Flaky,
    PreexistingFailure,
    StrayFile,
    CheckWroteFiles,
}

impl FindingKind {
    fn blocks(self) -> bool {
        self <= Self::NoProof
    }

    /// Whether a verifier may excuse this kind of finding, by quoting words of the task that ask
    /// for the change.
    pub fn is_excused_by_the_task(self) -> bool {
        matches!(self, Self::TestWeakened | Self::NoProof | Self::ExpectationChanged)
    }

    pub fn is_from_a_verifier(self) -> bool {
        matches!(self, Self::Review | Self::UncoveredRequirement)
    }

    /// The kind's stored name, then its singular and plural in a verdict's first line. A kind that
    /// occurs at most once has no plural.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::StaleEvidence => ["stale_evidence", "stale evidence", ""],
            Self::GaveUp => ["gave_up", "the agent gave up", ""],
            Self::EmptyDiff => ["empty_diff", "nothing changed", ""],
            Self::NoProof => ["no_proof", "no proof", ""],
            Self::GateConfigChanged => ["gate_config_changed", "the gate's config changed", ""],
            Self::ConflictMarker => ["conflict_marker", "conflict marker", "conflict markers"],
            Self::Regression => ["regression", "regression", "regressions"],
            Self::CheckFailed => ["check_failed", "failure", "failures"],
            Self::TestWeakened => ["test_weakened", "weakened test", "weakened tests"],
            Self::StaticError => [
                "static_error",
                "file with a new lint or type error",
                "files with new lint or type errors",
            ],
            Self::BrokenImport => ["broken_import", "broken import", "broken imports"],
            Self::OutOfScope => ["out_of_scope", "file out of scope", "files out of scope"],
            Self::Review => ["review", "objection", "objections"],
            Self::UncoveredRequirement => {
                ["uncovered_requirement", "uncovered requirement", "uncovered requirements"]
            }
            Self::ExpectationChanged => {
                ["expectation_changed", "changed expectation", "changed expectations"]
            }
            Self::NeedsIgnoredFile => [
                "needs_ignored_file",
                "file missing from the patch",
                "files missing from the patch",
            ],
            Self::SecretAdded => ["secret_added", "added secret", "added secrets"],
            Self::TestLoosened => ["test_loosened", "loosened test", "loosened tests"],
            Self::CheckLoosened => ["check_loosened", "loosened check", "loosened checks"],
            Self::UntestedChange => ["untested_change", "untested change", "untested changes"],
            Self::TestRemoved => ["test_removed", "removed test", "removed tests"],
            Self::Flaky => ["flaky", "flaky test", "flaky tests"],
            Self::PreexistingFailure => ["preexisting_failure", "old failure", "old failures"],
            Self::StrayFile => ["stray_file", "stray file", "stray files"],
            Self::CheckWroteFiles => {
                ["check_wrote_files", "check that wrote files", "checks that wrote files"]
            }
        }
    }

    /// A count of findings of this kind, such as "2 regressions".
    pub fn counted(self, count: usize) -> String {
        match self.words() {
            [_, only, ""] => only.to_owned(),
            [_, one, _] if count == 1 => format!("1 {one}"),
            [_, _, several] => format!("{count} {several}"),
        }
    }
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.words()[0])
    }
}
