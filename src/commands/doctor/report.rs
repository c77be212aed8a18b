//! The part of `doctor --live` that a user can paste into a public bug report.

use std::env::consts::{ARCH, OS};

use proofmark_app::display::text;

use crate::terminal::diagnosis::{Diagnosis, Health};

/// The rows of the other checks that bear on a model's calls. The rest may name the project.
const MACHINE_ROWS: [&str; 2] = ["sandbox", "isolation"];

/// The outcome of a live check.
#[derive(Default)]
pub struct LiveCheck {
    pub diagnoses: Vec<Diagnosis>,
    /// Words that say who the user is, such as the host of their company's gateway.
    pub private: Vec<String>,
}

impl LiveCheck {
    pub fn add(
        &mut self,
        subject: &'static str,
        otherwise: Health,
        result: proofmark_app::Result<String>,
    ) {
        self.diagnoses.push(Diagnosis::new(subject, otherwise, result));
    }
}

pub fn for_a_bug(live: &LiveCheck, machine: &[Diagnosis]) -> String {
    let rows =
        machine.iter().filter(|it| MACHINE_ROWS.contains(&it.subject)).chain(&live.diagnoses);
    let row = |Diagnosis { subject, health, detail, .. }: &Diagnosis| {
        let detail =
            live.private.iter().fold(text::line(detail), |text, it| text.replace(it, "[private]"));
        let words: Vec<_> =
            detail.split(' ').map(|it| if may_identify(it) { "[private]" } else { it }).collect();
        format!("\n{subject}: {}: {}", health.word(), words.join(" "))
    };
    format!("proofmark {} on {OS} {ARCH}", env!("CARGO_PKG_VERSION"))
        + &rows.map(row).collect::<String>()
}

/// Whether `word` holds a path, an address or the id of an account, as providers' errors may.
fn may_identify(word: &str) -> bool {
    let word = word.trim_start_matches(|it: char| it.is_ascii_punctuation() && !"/~".contains(it));
    let has_long_number =
        word.split(|it: char| !it.is_ascii_digit()).any(|digits| digits.len() > 8);
    ["/", "~/", "org-", "org_", "proj_", "wrkspc_", "arn:", "projects/", "sk-"]
        .iter()
        .any(|it| word.starts_with(it))
        || word.contains("//")
        || word.split_once('@').is_some_and(|(_, host)| host.contains('.'))
        || has_long_number
}
