//! The system prompt. It holds no clock, run id or path of the workspace, so that a provider's
//! cache serves it from one run to the next.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use proofmark_exec::{self as exec, Sandbox};

use crate::Settings;
use crate::excerpt::excerpt;

/// Said to a model whose reply hit the output limit.
pub(crate) const TRUNCATED: &str = include_str!("truncated.md");

const PERSONA: &str = include_str!("persona.md");
const USER_DECISION: &str = include_str!("user_decision.md");
const WORK_PRACTICE: &str = include_str!("work_practice.md");
const ENVIRONMENT: &str = include_str!("environment.md");
const OFFLINE: &str = include_str!("offline.md");
const PROJECT: &str = include_str!("project.md");

/// The first that exists is used.
const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
const MAX_INSTRUCTION_FILE_BYTES: u64 = 1 << 20;

pub(crate) fn system(settings: &Settings, sandbox: &Sandbox) -> exec::Result<String> {
    let environment = ENVIRONMENT.replace("{os}", OS).replace("{arch}", ARCH);
    let project = project_instructions(sandbox)?;
    let sections = [
        Some(settings.persona.as_deref().unwrap_or(PERSONA)),
        Some(USER_DECISION),
        Some(WORK_PRACTICE),
        Some(&environment),
        settings.offline.then_some(OFFLINE),
        project.as_deref(),
    ];
    Ok(sections.into_iter().flatten().map(str::trim).collect::<Vec<_>>().join("\n\n"))
}

fn project_instructions(sandbox: &Sandbox) -> exec::Result<Option<String>> {
    for file in INSTRUCTION_FILES {
        let bytes = match sandbox.read(Path::new(file), MAX_INSTRUCTION_FILE_BYTES) {
            Err(exec::Error::NotFound(_)) => continue,
            read => read?,
        };
        let text = excerpt(String::from_utf8_lossy(&bytes).into_owned());
        return Ok(Some(PROJECT.replace("{file}", file).replace("{text}", &text)));
    }
    Ok(None)
}
