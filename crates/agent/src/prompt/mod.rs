//! Assembles the system prompt from the Markdown files in this folder. The prompt holds no time or
//! run id, and the working directory comes last, so that a provider's cache can serve it from one
//! run to the next.

mod imports;
mod instructions;
mod versions;

use std::env::consts::{ARCH, OS};
use std::path::Path;

use proofmark_exec::{self as exec, Sandbox};

use crate::AgentSettings;
use crate::skills::PromptFile;
use crate::turn::TurnContext;

/// The note for a model whose reply hit the output limit.
pub(crate) const TRUNCATED: &str = include_str!("truncated.md");
/// The note for a model whose reply had neither text nor a call.
pub(crate) const EMPTY: &str = include_str!("empty.md");
/// What is added to the result of a call that the model keeps repeating.
pub(crate) const REPEATED: &str = include_str!("repeated.md");
/// The text that precedes the output of a command that the user ran.
pub(crate) const USER_COMMAND: &str = include_str!("user_command.md");
/// The note for a model whose conversation was resumed in a new process.
pub(crate) const RESUMED: &str = include_str!("resumed.md");
/// The text that precedes a stop hook's reason for objecting.
pub(crate) const STOP_BLOCKED: &str = include_str!("stop_blocked.md");
/// The text that precedes the prompt of a subagent.
pub(crate) const SUBAGENT: &str = include_str!("subagent.md");

const PERSONA: &str = include_str!("persona.md");
const USER_DECISION: &str = include_str!("user_decision.md");
const WORK_PRACTICE: &str = include_str!("work_practice.md");
const ENVIRONMENT: &str = include_str!("environment.md");
const FOLDER: &str = include_str!("folder.md");
const VIRTUAL_ENVIRONMENT: &str = include_str!("virtual_environment.md");
const SKILLS: &str = include_str!("skills.md");
const OFFLINE: &str = include_str!("offline.md");

pub(crate) fn system(
    settings: &AgentSettings,
    TurnContext { sandbox, cancel, events }: TurnContext,
) -> exec::Result<String> {
    let environment = ENVIRONMENT.replace("{os}", OS).replace("{arch}", ARCH);
    let cache = settings.version_cache.as_deref();
    let versions = cache.map(|cache| versions::list(cache, sandbox, cancel).join(", "));
    if cancel.is_cancelled() {
        // A cancelled probe leaves a program out of the list, and the system prompt is never
        // rebuilt, so give up.
        return Err(exec::Error::Interrupted);
    }
    let programs = versions
        .filter(|list| !list.is_empty())
        .map(|list| format!("Among the installed programs: {list}."));
    let python = virtual_environment(sandbox);
    let project = instructions::of_project(sandbox, &settings.permissions, events)?;
    let user = instructions::of_user(&settings.user_instructions, events);
    let (skills, folder) = (skills(settings, sandbox), working_directory(sandbox));
    let sections = [
        Some(settings.persona.as_deref().unwrap_or(PERSONA)),
        Some(USER_DECISION),
        Some(WORK_PRACTICE),
        Some(&environment),
        programs.as_deref(),
        python.as_deref(),
        settings.offline.then_some(OFFLINE),
        user.as_deref(),
        project.as_deref(),
        skills.as_deref(),
        Some(&folder),
    ];
    Ok(sections.into_iter().flatten().map(str::trim).collect::<Vec<_>>().join("\n\n"))
}

/// Points to a virtual environment in the working directory, unless it is the active one. The
/// `python3` on `PATH` would lack the project's packages.
fn virtual_environment(sandbox: &Sandbox) -> Option<String> {
    let is_unused = |folder: &&str| {
        let is_active =
            sandbox.variable("VIRTUAL_ENV").is_some_and(|it| sandbox.cwd().join(folder) == it);
        !is_active && sandbox.read(&Path::new(folder).join("pyvenv.cfg"), 1 << 16).is_ok()
    };
    [".venv", "venv"]
        .into_iter()
        .find(is_unused)
        .map(|it| VIRTUAL_ENVIRONMENT.replace("{folder}", it))
}

/// The sentences that tell the model where it works.
pub(crate) fn working_directory(sandbox: &Sandbox) -> String {
    FOLDER.trim().replace("{cwd}", &sandbox.cwd().to_string_lossy())
}

/// How many bytes at the end of `system` are the user's and the project's instructions and skills.
pub(crate) fn instruction_bytes(system: &str) -> usize {
    let sections = [instructions::USER_HEADING, instructions::PROJECT_HEADING, SKILLS];
    let start = sections.iter().filter_map(|it| system.find(it.trim())).min();
    start.map_or(0, |start| system.len() - start)
}

/// The prompt section that lists each skill's name, path and description. The model reads a skill's
/// file when it needs it.
fn skills(settings: &AgentSettings, sandbox: &Sandbox) -> Option<String> {
    let skills = PromptFile::all(sandbox, &settings.permissions).into_iter();
    let line =
        |it: PromptFile| format!("\n- {} ({}): {}", it.name, it.path.display(), it.description);
    let list: String = skills.filter(|it| it.is_for_model).map(line).collect();
    (!list.is_empty()).then(|| SKILLS.to_owned() + &list)
}
