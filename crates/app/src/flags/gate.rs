//! The flags that say what the gate runs, where, and what becomes of its receipt.

use std::path::PathBuf;

use proofmark_gate::config::ConfigDuration;
use proofmark_gate::{FindingId, PlanOptions, ProofPolicy, ReceiptAccess, SigningKey};
use proofmark_repo::{Isolation, Repository};
use serde::{Deserialize, Serialize};

use super::one_of;
use crate::Result;
use crate::settings::config::Config;

#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[command(next_help_heading = "Gate")]
pub struct GateFlags {
    /// A command whose tests are compared with the base, one by one. Repeats
    #[arg(long = "check", value_name = "CMD")]
    pub checks: Vec<String>,
    /// A command that must exit 0. Repeats
    #[arg(long, value_name = "CMD")]
    must_pass: Vec<String>,
    /// A command that every trial runs first. Repeats
    #[arg(long, value_name = "CMD")]
    build: Vec<String>,
    /// Whether a test must fail without the change [default: required in solve, optional in gate and review]
    #[arg(long, ignore_case = true, value_parser = one_of::<ProofPolicy>(&["required", "optional"]))]
    proof: Option<ProofPolicy>,
    /// Let one finding pass. The receipt shows it. Repeats
    #[arg(long, value_name = "ID")]
    waive: Vec<FindingId>,
    /// The time limit of each check [default: 30m]
    #[arg(long, value_name = "TIME")]
    check_timeout: Option<ConfigDuration>,
    /// Do not run the project's linters and type checkers
    #[arg(long)]
    no_static_checks: bool,
    /// Run the trials one after another, and all of the base's tests
    #[arg(long)]
    no_shortcuts: bool,
    /// Where the work and the trials run [default: mount where it works, else copy]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    #[arg(value_parser = one_of::<Isolation>(&["mount", "copy", "in-place"]))]
    isolation: Option<Isolation>,
    /// Use the working tree itself, and restore it afterwards. For containers and CI
    #[arg(long, conflicts_with = "isolation")]
    in_place: bool,
    /// The receipt's folder [default: under ~/.local/state/proofmark/runs]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Let other users read the receipt, as your umask allows
    #[arg(long)]
    share_receipt: bool,
    /// Sign the receipt with an SSH key [default: the one that git signs with]
    #[arg(long, value_name = "KEY_FILE", require_equals = true)]
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "flag_is_given")]
    sign: Option<Option<PathBuf>>,
    #[command(flatten)]
    #[serde(skip)]
    pub output: FormatFlag,
}

impl GateFlags {
    pub fn options(&self, config: &Config) -> PlanOptions {
        PlanOptions {
            checks: self.checks.clone(),
            must_pass: self.must_pass.clone(),
            scouted: Vec::new(),
            build: self.build.clone(),
            proof: self.proof,
            check_timeout: self.check_timeout.map(|span| span.0),
            waivers: self.waive.clone(),
            no_static_checks: self.no_static_checks,
            no_shortcuts: self.no_shortcuts,
            defaults: config.gate.clone(),
        }
    }

    pub fn readers(&self) -> ReceiptAccess {
        if self.share_receipt { ReceiptAccess::Others } else { ReceiptAccess::Owner }
    }

    pub fn isolation(&self) -> Option<Isolation> {
        self.in_place.then_some(Isolation::InPlace).or(self.isolation)
    }

    pub fn signing_key(&self, repository: &Repository) -> Result<Option<SigningKey>> {
        let key = self.sign.as_ref().map(|named| SigningKey::new(named.as_deref(), repository));
        Ok(key.transpose()?)
    }
}

#[derive(clap::Args, Clone, Default)]
pub struct FormatFlag {
    /// Print the verdict as a few lines, as a pull request's comment, or as annotations for GitHub Actions
    #[arg(long, value_enum, ignore_case = true, default_value_t, help_heading = "Output")]
    pub format: VerdictFormat,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum VerdictFormat {
    #[default]
    Text,
    Markdown,
    Annotations,
}

/// Reads a stored `null` as a bare `--sign`. By default serde would read it as no flag at all.
fn flag_is_given<'de, D: serde::Deserializer<'de>>(
    stored: D,
) -> std::result::Result<Option<Option<PathBuf>>, D::Error> {
    Option::deserialize(stored).map(Some)
}
