//! Tracks the tree whose tests must keep passing through a whole conversation.

use proofmark_repo::TreeId;
use serde::{Deserialize, Serialize};

/// The tree as it was when the conversation began, or at the user's last commit since.
#[derive(Clone, Serialize, Deserialize)]
pub struct TestBaseline {
    pub tree: TreeId,
    /// HEAD's tree when the agent last stopped. It is `None` while the agent works, so that the
    /// agent's own commits do not move the baseline.
    head: Option<TreeId>,
}

impl TestBaseline {
    pub fn new(tree: TreeId) -> Self {
        Self { tree, head: None }
    }

    /// Call at each prompt. If the user has committed since the agent stopped, that commit becomes
    /// the baseline.
    pub fn note_prompt(&mut self, head: TreeId) {
        if self.head.take().is_some_and(|at_the_stop| at_the_stop != head) {
            self.tree = head;
        }
    }

    pub fn note_stop(&mut self, head: TreeId) {
        self.head = Some(head);
    }
}
