//! Notices when the model repeats a call and gets the same result, and tells it so. The call is
//! never refused, since waiting for a server or a build looks just the same.

use std::hash::{DefaultHasher, Hash, Hasher};

use proofmark_model::ToolCall;

use crate::prompt;

/// The model is told from this many calls in a row.
const THRESHOLD: u32 = 4;

#[derive(Debug, Default)]
pub(crate) struct Repetitions {
    last: u64,
    count: u32,
}

impl Repetitions {
    /// Counts the call, and returns the text to add to its `output`, which is usually empty.
    pub fn remark(&mut self, call: &ToolCall, output: &str) -> String {
        let mut hasher = DefaultHasher::new();
        (&call.name, &call.arguments, output).hash(&mut hasher);
        let hash = hasher.finish();
        (self.count, self.last) = (if hash == self.last { self.count + 1 } else { 1 }, hash);
        match self.count >= THRESHOLD {
            true => {
                format!("\n{}", prompt::REPEATED.trim().replace("{count}", &self.count.to_string()))
            }
            false => String::new(),
        }
    }
}
