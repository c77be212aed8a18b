//! Selects the instances that a run attempts.

use std::fmt;

use proofmark_repo::Sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Dataset;
use crate::{Error, Result};

/// Which instances of a dataset a run attempts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum InstanceSelection {
    All,
    /// This many instances, stratified by repository and difficulty.
    Subset(usize),
    Named(Vec<String>),
}

impl Dataset {
    /// Returns the ids of the selected instances, sorted.
    pub(crate) fn select(&self, selection: &InstanceSelection) -> Result<Vec<String>> {
        let mut ids = match selection {
            InstanceSelection::All => self.entries.keys().cloned().collect(),
            InstanceSelection::Subset(count) => self.stratified(*count)?,
            InstanceSelection::Named(lists) => self.named(lists)?,
        };
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// Looks up the ids that the user named. Each item of `lists` may hold several ids, as pasted
    /// from a file or a spreadsheet's column.
    fn named(&self, lists: &[String]) -> Result<Vec<String>> {
        let is_gap = |letter: char| letter.is_whitespace() || ",;\"\u{feff}".contains(letter);
        let typed = lists.iter().flat_map(|list| list.split(is_gap)).filter(|id| !id.is_empty());
        let find = |id: &str| {
            let alike = self.entries.keys().filter(|known| known.eq_ignore_ascii_case(id));
            match alike.collect::<Vec<_>>()[..] {
                [known] => Ok(known.clone()),
                _ => self.entry(id).map(|_| id.into()),
            }
        };
        let ids = typed.map(find).collect::<Result<Vec<_>>>()?;
        if ids.is_empty() {
            return Err(Error::usage("--instance names no id", "Leave it out to run them all."));
        }
        Ok(ids)
    }

    /// Sorts the instances by repository and difficulty, and picks `count` of them at even
    /// distances. Each repository, and each difficulty within it, thus gets its share to within one
    /// instance.
    fn stratified(&self, count: usize) -> Result<Vec<String>> {
        let size = self.size();
        if count > size {
            let problem =
                format!("a subset of {count} is more than the dataset's {size} instances");
            return Err(Error::usage(problem, "Leave --subset out to run them all."));
        }
        let mut line: Vec<_> = self.entries.iter().collect();
        line.sort_by_cached_key(|(id, it)| {
            (&it.repository, &it.difficulty, Sha256::of(id).to_string())
        });
        Ok((0..count).map(|pick| line[(2 * pick + 1) * size / (2 * count)].0.clone()).collect())
    }
}

impl fmt::Display for InstanceSelection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("the whole dataset"),
            Self::Subset(count) => write!(f, "a stratified subset of {count}"),
            Self::Named(_) => f.write_str("instances picked by name"),
        }
    }
}
