//! The identifier of a conversation, which is also the file name of its log.

use std::fmt;
use std::str::FromStr;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The time at which a conversation began, and a random suffix, as in `20260131-093000-5f3a9c`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct ConversationId(String);

impl ConversationId {
    pub fn generate() -> Self {
        let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let now = now.replace(['-', ':', 'Z'], "").replace('T', "-");
        Self(format!("{now}-{:06x}", fastrand::u32(..1 << 24)))
    }
}

impl FromStr for ConversationId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_valid = !text.is_empty() && text.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
        is_valid.then(|| Self(text.into())).ok_or("expected an id such as 20260131-093000-5f3a9c")
    }
}

impl fmt::Display for ConversationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
