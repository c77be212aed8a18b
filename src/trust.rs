//! Which projects' config the person has approved, and what an approved file then sets.

use std::fs;
use std::path::{Path, PathBuf};

use proofmark_gate::config::{FILE, parse};
use proofmark_repo::Sha256;
use toml::{Table, Value};

use crate::config::Config;
use crate::failure::{Failure, Result};

/// These describe one model, and must not carry over to another.
const OF_THE_MODEL: [&str; 4] = ["base_url", "price", "context_window", "max_output_tokens"];

/// One project's settings as they are now. A later edit to them is not covered.
pub struct Trust {
    /// In the state folder, which no agent or check can write.
    record: PathBuf,
    /// The file less `[gate]`, which needs no trust.
    pub settings: Table,
}

impl Trust {
    pub fn new(state: &Path, root: &Path, project: &[u8]) -> Result<Self> {
        parse::<Config>(FILE, project)?;
        let mut settings: Table = parse(FILE, project)?;
        settings.remove("gate");
        let name = Sha256::of(root.as_os_str().as_encoded_bytes());
        Ok(Self { record: state.join("trusted").join(name.as_str()), settings })
    }

    pub fn is_granted(&self) -> bool {
        fs::read_to_string(&self.record).is_ok_and(|it| it.parse().as_ref() == Ok(&self.settings))
    }

    pub fn grant(&self) -> Result<()> {
        fs::create_dir_all(self.record.with_file_name(""))
            .and_then(|()| fs::write(&self.record, self.settings.to_string()))
            .map_err(Failure::at(&self.record))
    }

    pub fn revoke(&self) -> Result<()> {
        match self.record.exists() {
            true => fs::remove_file(&self.record).map_err(Failure::at(&self.record)),
            false => Ok(()),
        }
    }

    /// The person's `own` config, overridden by these settings.
    pub fn over(self, mut own: Table) -> Result<Config> {
        if self.settings.get("model").is_some_and(|model| Some(model) != own.get("model")) {
            own.retain(|key, _| !OF_THE_MODEL.contains(&key));
        }
        merge(&mut own, self.settings);
        own.try_into().map_err(|error| Failure::usage(error, format!("Correct {FILE}.")))
    }
}

/// Lists are joined, so that the person's own rules still hold.
fn merge(own: &mut Table, project: Table) {
    for (key, value) in project {
        match (own.get_mut(&key), value) {
            (Some(Value::Table(own)), Value::Table(project)) => merge(own, project),
            (Some(Value::Array(own)), Value::Array(project)) => own.extend(project),
            (_, value) => drop(own.insert(key, value)),
        }
    }
}
