//! One task of a benchmark's dataset.

use std::collections::BTreeMap;

use proofmark_repo::Sha256;
use serde::{Deserialize, Serialize};

use crate::files;

/// A task's values by column name. Every value is text, so that all file formats give equal values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Instance(pub BTreeMap<String, String>);

impl Instance {
    pub fn get(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    /// The record's digest. An empty value counts as missing, since CSV cannot tell the two apart.
    pub fn sha256(&self) -> Sha256 {
        let filled: Vec<_> = self.0.iter().filter(|(_, value)| !value.is_empty()).collect();
        Sha256::of(files::json_line(&filled))
    }
}
