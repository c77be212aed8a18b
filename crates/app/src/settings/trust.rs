//! Records what the user has approved in a project: its config, hooks, servers and permission
//! rules.

use std::fs;
use std::path::{Path, PathBuf};

use proofmark_agent::permissions::Rule;
use proofmark_gate::config::{FILE, parse};
use proofmark_repo::Sha256;
use toml::{Table, Value};

use crate::atomic_write::{save, save_json};
use crate::settings::config::Config;
use crate::settings::extensions::Extensions;
use crate::{CommandError, Result, input};

/// Keys that describe one model. The user's values are dropped when a project chooses another
/// model.
const MODEL_SPECIFIC_KEYS: [&str; 4] = ["base_url", "price", "context_window", "max_output_tokens"];

/// Trust in a project's settings as they are now. Any later edit to them ends the trust.
pub struct Trust {
    record: PathBuf,
    /// The project's file without `[gate]`, which needs no trust.
    pub settings: Table,
}

impl Trust {
    pub fn new(state: &Path, root: &Path, project: &[u8]) -> Result<Self> {
        parse::<Config>(FILE, project)?;
        let mut settings: Table = parse(FILE, project)?;
        settings.remove("gate");
        Ok(Self { record: record(state, root), settings })
    }

    pub fn is_granted(&self) -> bool {
        fs::read_to_string(&self.record).is_ok_and(|it| it.parse().as_ref() == Ok(&self.settings))
    }

    pub fn grant(&self) -> Result<()> {
        save(&self.record, self.settings.to_string())
    }

    /// Returns the user's `own` config, overridden by the project's settings.
    pub fn over(self, mut own: Table) -> Result<Config> {
        if self.settings.get("model").is_some_and(|model| Some(model) != own.get("model")) {
            own.retain(|key, _| !MODEL_SPECIFIC_KEYS.contains(&key));
        }
        merge(&mut own, self.settings);
        own.try_into().map_err(|error| CommandError::usage(error, format!("Correct {FILE}.")))
    }
}

/// Merges `project` into `own`. Lists are joined, so that the user's own rules still apply.
fn merge(own: &mut Table, project: Table) {
    for (key, value) in project {
        match (own.get_mut(&key), value) {
            (Some(Value::Table(own)), Value::Table(project)) => merge(own, project),
            (Some(Value::Array(own)), Value::Array(project)) => own.extend(project),
            (_, value) => drop(own.insert(key, value)),
        }
    }
}

/// The record of a project's hooks and MCP servers as the user approved them. An edited one needs
/// approval again.
pub struct ExtensionTrust {
    record: PathBuf,
}

impl ExtensionTrust {
    pub fn new(state: &Path, root: &Path) -> Self {
        Self { record: record(state, root).with_extension("json") }
    }

    pub fn approved(&self) -> Extensions {
        let record = fs::read(&self.record).unwrap_or_default();
        serde_json::from_slice(&record).unwrap_or_default()
    }

    pub fn grant(&self, extensions: &Extensions) -> Result<()> {
        save_json(&self.record, extensions)
    }
}

/// The permission rules that the user saved by answering "always", one on each line. They apply
/// only in interactive sessions.
pub struct SavedRules {
    pub file: PathBuf,
}

impl SavedRules {
    pub fn new(state: &Path, root: &Path) -> Self {
        Self { file: record(state, root).with_extension("rules") }
    }

    pub fn all(&self) -> Result<Vec<Rule>> {
        let rule = |line: &str| {
            let hint = format!("Correct or delete that line of {}.", self.file.display());
            line.parse().map_err(|error| CommandError::usage(error, hint))
        };
        self.text()?.lines().filter(|line| !line.trim().is_empty()).map(rule).collect()
    }

    pub fn add(&self, rules: &[String]) -> Result<()> {
        let lines = format!("{}\n{}\n", self.text()?, rules.join("\n"));
        save(&self.file, lines.trim_start())
    }

    fn text(&self) -> Result<String> {
        let text = if self.file.exists() { input::text_file(&self.file)? } else { String::new() };
        Ok(input::normalize(&text).unwrap_or_default())
    }
}

/// Forgets all that was approved in the project at `root`.
pub fn revoke(state: &Path, root: &Path) -> Result<()> {
    let (extensions, rules) = (ExtensionTrust::new(state, root), SavedRules::new(state, root));
    let files = [record(state, root), extensions.record, rules.file];
    let mut present = files.iter().filter(|file| file.exists());
    present.try_for_each(|file| fs::remove_file(file).map_err(CommandError::at(file)))
}

/// The path of a project's trust record. It is in the state folder, which no agent or check can
/// write.
fn record(state: &Path, root: &Path) -> PathBuf {
    state.join("trusted").join(Sha256::of(root.as_os_str().as_encoded_bytes()).as_str())
}
