//! Finds skills and custom slash commands, which are prompts that users keep in Markdown files.
//!
//! The files are read through the sandbox and under the permissions, as the agent would read them.

mod arguments;
mod front_matter;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use proofmark_exec::Sandbox;

use crate::permissions::{Permissions, ProjectPaths};
use front_matter::FrontMatter;

/// The folders to search, in order. When two files have the same name, the first one found is used,
/// so the project's files override those in the home folder.
const IN_PROJECT: [(&str, PromptKind); 4] = [
    (".agents/skills", PromptKind::Skill),
    (".claude/skills", PromptKind::Skill),
    (".agents/commands", PromptKind::Command),
    (".claude/commands", PromptKind::Command),
];
const IN_HOME: [(&str, PromptKind); 6] = [
    (".agents/skills", PromptKind::Skill),
    (".claude/skills", PromptKind::Skill),
    (".codex/skills", PromptKind::Skill),
    (".agents/commands", PromptKind::Command),
    (".claude/commands", PromptKind::Command),
    (".codex/prompts", PromptKind::Command),
];
const MAX_FILE_BYTES: u64 = 256 << 10;
const MAX_ENTRIES: usize = 500;
const MAX_DESCRIPTION_CHARS: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq)]
enum PromptKind {
    /// A folder with a `SKILL.md`.
    Skill,
    /// A Markdown file.
    Command,
}

/// A skill or a custom command. The user runs either one by typing `/NAME`.
#[derive(Clone, Debug)]
pub struct PromptFile {
    pub name: String,
    /// A one-line description.
    pub description: String,
    /// The file's path, relative or starting with `~`, so that the agent's tools accept it and the
    /// system prompt is the same on every machine.
    pub(crate) path: PathBuf,
    /// Whether this is a skill that the system prompt lists, for the model to use unprompted.
    pub(crate) is_for_model: bool,
    kind: PromptKind,
    body: String,
}

/// The folders under `home` that hold the user's skills and commands. The sandbox must expose them,
/// or those files are not found.
pub fn user_folders(home: &Path) -> impl Iterator<Item = PathBuf> {
    IN_HOME.into_iter().map(|(folder, _)| home.join(folder))
}

impl PromptFile {
    /// Every skill and custom command, sorted by name. A file that cannot be read is skipped.
    pub fn all(sandbox: &Sandbox, permissions: &Permissions) -> Vec<Self> {
        let depth = sandbox.cwd().strip_prefix(sandbox.root()).map_or(0, |it| it.iter().count());
        let top = (sandbox.root(), PathBuf::from("../".repeat(depth)), &IN_PROJECT[..]);
        let home = sandbox.variable("HOME").map(|it| (Path::new(it), "~".into(), &IN_HOME[..]));
        let mut prompt_files = BTreeMap::new();
        for (start, spelled, folders) in [top].into_iter().chain(home) {
            for (folder, kind) in folders {
                for file in kind.files(&start.join(folder), sandbox) {
                    let Some(text) = read(&file, sandbox, permissions) else { continue };
                    let path = spelled.join(file.strip_prefix(start).unwrap_or(&file));
                    let within = file.strip_prefix(start.join(folder)).unwrap_or(&file);
                    let prompt_file = Self::new(*kind, path, within, &text);
                    prompt_files.entry(prompt_file.name.clone()).or_insert(prompt_file);
                }
            }
        }
        prompt_files.into_values().collect()
    }

    /// `within` is the file's path relative to the skills or commands folder that holds it.
    fn new(kind: PromptKind, path: PathBuf, within: &Path, text: &str) -> Self {
        let (front, body) = FrontMatter::split(text);
        let own_name = match kind {
            PromptKind::Skill => within.parent().unwrap_or(within).into(),
            PromptKind::Command => within.with_extension(""),
        };
        let name = front.text("name").filter(|_| kind == PromptKind::Skill);
        let name = name.unwrap_or_else(|| own_name.to_string_lossy().replace('/', ":"));
        let first_line = || body.lines().next().unwrap_or_default().trim_start_matches('#').into();
        let description: String = front.text("description").unwrap_or_else(first_line);
        let description = description.split_whitespace().collect::<Vec<_>>().join(" ");
        Self {
            name: name.split_whitespace().collect::<Vec<_>>().join("-").to_lowercase(),
            description: description.chars().take(MAX_DESCRIPTION_CHARS).collect(),
            is_for_model: kind == PromptKind::Skill && !front.is_set("disable-model-invocation"),
            body: body.into(),
            path,
            kind,
        }
    }

    /// The message to send to the model when the user runs this prompt with `arguments`.
    pub fn message(&self, arguments: &str) -> String {
        let text = arguments::substitute(&self.body, arguments);
        match self.kind {
            PromptKind::Skill => format!("Follow the skill in {}:\n\n{text}", self.path.display()),
            PromptKind::Command => text,
        }
    }
}

impl PromptKind {
    fn files(self, folder: &Path, sandbox: &Sandbox) -> Vec<PathBuf> {
        let depth = if self == PromptKind::Skill { 1 } else { 3 };
        let found = sandbox.walk(folder, depth, MAX_ENTRIES).unwrap_or_default().lines;
        let found = found.into_iter().map(PathBuf::from).filter(|path| path != folder);
        let is_markdown =
            |it: &PathBuf| it.extension().is_some_and(|it| it.eq_ignore_ascii_case("md"));
        let mut files: Vec<_> = match self {
            PromptKind::Skill => {
                found.flat_map(|it| [it.join("SKILL.md"), it.join("skill.md")]).collect()
            }
            PromptKind::Command => found.filter(is_markdown).collect(),
        };
        files.sort();
        files
    }
}

fn read(file: &Path, sandbox: &Sandbox, permissions: &Permissions) -> Option<String> {
    let bytes = sandbox.read(file, MAX_FILE_BYTES).ok()?;
    permissions.may_read(file.into(), &ProjectPaths::of(sandbox)).then_some(())?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|text| !text.is_empty())
}
