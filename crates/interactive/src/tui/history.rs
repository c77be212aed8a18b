//! The user's earlier input in this project, stored as one JSON string on each line.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

#[derive(Default)]
pub struct InputHistory {
    file: PathBuf,
    entries: Vec<String>,
    /// How many entries the user has gone back. `draft` is what they were typing before that.
    steps_back: usize,
    draft: String,
}

impl InputHistory {
    pub fn read(file: PathBuf) -> Self {
        let text = fs::read_to_string(&file).unwrap_or_default();
        let entries = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        Self { file, entries, ..Self::default() }
    }

    /// Adds an entry. A failure to save it is ignored, since it is not worth interrupting the user.
    pub fn add(&mut self, entry: &str) {
        self.steps_back = 0;
        if self.entries.last().is_none_or(|last| last != entry) {
            self.entries.push(entry.into());
            let _ = self.save(entry);
        }
    }

    pub fn earlier(&mut self, typed: &str) -> Option<&str> {
        let entry = self.entries.iter().nth_back(self.steps_back)?;
        if self.steps_back == 0 {
            self.draft = typed.into();
        }
        self.steps_back += 1;
        Some(entry)
    }

    pub fn later(&mut self) -> Option<&str> {
        self.steps_back = self.steps_back.checked_sub(1)?;
        Some(self.entries.get(self.entries.len() - self.steps_back).unwrap_or(&self.draft))
    }

    /// The entries that contain `query` in any letter case, newest first, each only once.
    pub fn matching<'h>(&'h self, query: &str) -> impl Iterator<Item = &'h str> + use<'h> {
        let (query, mut seen) = (query.to_lowercase(), HashSet::new());
        let entries = self.entries.iter().rev().map(String::as_str);
        entries.filter(move |entry| entry.to_lowercase().contains(&query) && seen.insert(*entry))
    }

    pub fn leave(&mut self) {
        self.steps_back = 0;
    }

    fn save(&self, entry: &str) -> io::Result<()> {
        fs::create_dir_all(self.file.with_file_name(""))?;
        let mut file = File::options().append(true).create(true).mode(0o600).open(&self.file)?;
        file.write_all(
            (serde_json::to_string(&proofmark_secrets::redact(entry))? + "\n").as_bytes(),
        )
    }
}
