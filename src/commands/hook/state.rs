//! The state that the hooks keep between calls, for each conversation of another agent.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_app::atomic_write::save_json;
use proofmark_app::review_run::MOST_PROMPTS;
use proofmark_app::test_baseline::TestBaseline;
use proofmark_app::{CommandError, Context, Result};
use proofmark_gate::{Receipt, Verdict};
use proofmark_repo::{Repository, Sha256, TreeId};
use proofmark_secrets::redact;
use serde::{Deserialize, Serialize};

/// The stored state of one conversation.
#[derive(Serialize, Deserialize)]
pub struct HookState {
    pub root: PathBuf,
    /// The tree before all the work that the gate has yet to accept.
    pub base: TreeId,
    pub base_time: SystemTime,
    /// The tree at the latest prompt or final stop. While the tree equals it, the agent is not sent
    /// back.
    pub settled: TreeId,
    /// How often the agent has been sent back since it was last allowed to stop.
    pub retries: u32,
    pub rejection: Option<JudgedTree>,
    pub baseline: Option<TestBaseline>,
    /// The user's latest prompts since the last accepted change, oldest first. `--review` takes them
    /// as the task.
    #[serde(default)]
    pub prompts: Vec<String>,
    /// The linked worktrees that existed before this turn.
    other_roots: Vec<PathBuf>,
    #[serde(rename = "stage")]
    phase: TurnPhase,
}

/// A verdict, and the folder of its receipt.
#[derive(Clone, Serialize, Deserialize)]
pub struct JudgedTree {
    pub verdict: Verdict,
    pub receipt: PathBuf,
}

impl JudgedTree {
    /// Reads a review's verdict again from its receipt, which `proofmark resume --waive` rewrites.
    pub fn with_later_waivers(self) -> Self {
        let receipt = self.verdict.review.and_then(|_| Receipt::open(&self.receipt).ok());
        let latest = receipt.map(|it| it.judgement.verdict).filter(|it| it.run == self.verdict.run);
        Self { verdict: latest.unwrap_or(self.verdict), ..self }
    }
}

/// Whether the agent's latest turn is over, and how it ended.
#[derive(Serialize, Deserialize)]
enum TurnPhase {
    /// The agent is working, or was interrupted. An interruption runs no hook.
    Open {
        branch: Option<String>,
    },
    /// The agent stopped with work that was rejected or could not be judged.
    Unproved {
        head: TreeId,
    },
    Clear,
}

impl HookState {
    /// Returns the state for a new prompt. It keeps the `earlier` state's base, so that a new
    /// prompt does not excuse unproved work, unless the user has committed that work or left its
    /// branch.
    pub fn after(
        earlier: Option<Self>,
        repository: &Repository,
        prompt: Option<&str>,
    ) -> Result<Self> {
        let (tree, branch) = (repository.working_tree()?, repository.head_ref()?);
        let (head, other_roots) = (repository.head_tree()?, repository.linked_roots()?);
        let earlier = earlier.filter(|it| it.root == repository.root());
        let mut baseline = earlier.as_ref().and_then(|it| it.baseline.clone());
        baseline.iter_mut().for_each(|it| it.note_prompt(head.clone()));
        let mut prompts = earlier.as_ref().map(|it| it.prompts.clone()).unwrap_or_default();
        let earlier_base = earlier.as_ref().map(|it| it.base.clone());
        let state = match earlier {
            Some(state) if matches!(&state.phase, TurnPhase::Open { branch: was } if *was == branch) => {
                Self { settled: tree, other_roots, ..state }
            }
            Some(state) if matches!(&state.phase, TurnPhase::Unproved { head: was } if *was == head) => {
                Self { settled: tree, other_roots, phase: TurnPhase::Open { branch }, ..state }
            }
            _ => Self::starting_at(repository, (tree, SystemTime::now()))?,
        };
        // Earlier prompts are no part of the task once the code that they were about has changed.
        if earlier_base.as_ref() != Some(&state.base) {
            prompts.clear();
        }
        prompts.extend(prompt.map(|it| redact(it).into()));
        prompts.drain(..prompts.len().saturating_sub(MOST_PROMPTS));
        Ok(Self { baseline: baseline.or(state.baseline), prompts, ..state })
    }

    pub fn starting_at(
        repository: &Repository,
        (base, base_time): (TreeId, SystemTime),
    ) -> Result<Self> {
        Ok(Self {
            root: repository.root().into(),
            settled: base.clone(),
            baseline: Some(TestBaseline::new(base.clone())),
            base,
            base_time,
            retries: 0,
            rejection: None,
            prompts: Vec::new(),
            other_roots: repository.linked_roots()?,
            phase: TurnPhase::Open { branch: repository.head_ref()? },
        })
    }

    /// Returns a state for `elsewhere`, if that is a linked worktree created during this turn.
    pub fn moved_to(&self, elsewhere: &Repository) -> Result<Option<Self>> {
        let is_new = !self.other_roots.iter().any(|root| root == elsewhere.root());
        match &self.phase {
            TurnPhase::Open { branch }
                if is_new && elsewhere.linked_roots()?.contains(&self.root) =>
            {
                let moved = Self::starting_at(elsewhere, elsewhere.base(branch.as_deref())?)?;
                Ok(Some(Self { prompts: self.prompts.clone(), ..moved }))
            }
            _ => Ok(None),
        }
    }

    /// Ends the turn with no unproved work: `tree` is accepted or unchanged, and is the next base.
    pub fn end_clear(&mut self, tree: TreeId) {
        if tree != self.base {
            (self.base, self.base_time) = (tree.clone(), SystemTime::now());
            self.prompts.clear();
        }
        (self.settled, self.retries, self.rejection, self.phase) =
            (tree, 0, None, TurnPhase::Clear);
    }

    pub fn end_unproved(&mut self, tree: TreeId, head: TreeId) {
        (self.settled, self.retries, self.phase) = (tree, 0, TurnPhase::Unproved { head });
    }
}

/// The file that stores one conversation's [`HookState`].
pub struct HookStateFile(PathBuf);

impl HookStateFile {
    pub fn new(context: &Context, conversation: &str) -> Self {
        Self(context.folders.state.join("hooks").join(format!("{}.json", Sha256::of(conversation))))
    }

    pub fn read(&self) -> Result<Option<HookState>> {
        match fs::read(&self.0) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(|error| {
                CommandError::at(&self.0)(error).and_hint("Delete that file.".into())
            }),
        }
    }

    pub fn write(&self, state: &HookState) -> Result<()> {
        save_json(&self.0, state)
    }
}
