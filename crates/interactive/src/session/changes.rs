//! Tracks how each turn of a conversation changed the working tree, for `/undo`, `/diff` and
//! `/gate`. The history is saved to a file, so a resumed conversation has it too.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use proofmark_agent::ConversationId;
use proofmark_app::atomic_write::save_json;
use proofmark_app::display::text;
use proofmark_app::display::undo::LABEL_COLUMNS;
use proofmark_app::test_baseline::TestBaseline;
use proofmark_app::{CommandError, Result};
use proofmark_exec::Sandbox;
use proofmark_repo::{AgentChanges, Checkpoint, Repository, TreeId, UndoReport};
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// Loads, updates and saves one conversation's [`TurnHistory`].
pub struct ChangeTracker {
    pub repository: Repository,
    file: PathBuf,
    /// `None` before the first turn.
    history: Option<TurnHistory>,
    /// The checkpoint of the turn in progress.
    pub checkpoint: Option<Checkpoint>,
}

/// The content of a conversation's turns file.
#[derive(Serialize, Deserialize)]
struct TurnHistory {
    version: u32,
    /// The working tree before the first turn, including the user's uncommitted work.
    start: TimedTree,
    /// The trees that the gate has accepted since, oldest first.
    accepted: Vec<TimedTree>,
    /// The turns that changed a file, oldest first.
    turns: Vec<TurnRecord>,
    /// Whether the latest turn changed no file, and so is not in `turns`.
    has_later_turn: bool,
    /// `None` until a turn has ended. Until then, `start` is the baseline.
    #[serde(default)]
    baseline: Option<TestBaseline>,
}

/// A tree to judge a change from, and when it was the working tree.
#[derive(Clone, Serialize, Deserialize)]
pub struct TimedTree {
    pub tree: TreeId,
    pub time: SystemTime,
}

/// The state at the start of a turn, which `begin_turn` returns for `end_turn`.
pub struct TurnStart {
    label: String,
    head: TreeId,
    checkpoint: String,
}

/// One turn that changed files, with what `/undo` needs to revert it.
#[derive(Clone, Serialize, Deserialize)]
struct TurnRecord {
    label: String,
    before: TreeId,
    after: TreeId,
    moved_head: bool,
    /// Names the checkpoint folder, which has copies of the files that are not in any git tree.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    checkpoint: Option<String>,
}

impl TimedTree {
    pub fn now(tree: TreeId) -> Self {
        Self { tree, time: SystemTime::now() }
    }
}

impl TurnHistory {
    fn from(start: TimedTree) -> Self {
        Self {
            version: VERSION,
            start,
            accepted: Vec::new(),
            turns: Vec::new(),
            has_later_turn: false,
            baseline: None,
        }
    }
}

impl ChangeTracker {
    pub fn new(repository: Repository, id: &ConversationId) -> Self {
        Self { file: history_file(&repository, id), repository, history: None, checkpoint: None }
    }

    /// Loads another conversation's history. A headless conversation has none, so its changes count
    /// from HEAD.
    pub fn load(&mut self, id: &ConversationId) -> Result<()> {
        let file = history_file(&self.repository, id);
        let history = if file.exists() {
            let kept = serde_json::from_slice(&fs::read(&file).map_err(CommandError::at(&file))?);
            kept.ok().filter(|it: &TurnHistory| it.version == VERSION).ok_or_else(|| {
                let hint = "Delete it, and this conversation's changes will count from HEAD.";
                CommandError::usage(format!("{} cannot be read", file.display()), hint)
            })?
        } else {
            let (tree, time) = self.repository.base(None)?;
            TurnHistory::from(TimedTree { tree, time })
        };
        (self.file, self.history) = (file, Some(history));
        Ok(())
    }

    /// Returns the base to judge `candidate` against: the latest other accepted tree, or else the
    /// conversation's start. That way earlier work cannot serve as proof for new work, and its
    /// tests are protected.
    pub fn base_for(&self, candidate: &TreeId) -> Option<TimedTree> {
        let history = self.history.as_ref()?;
        Some(
            history
                .accepted
                .iter()
                .rfind(|it| it.tree != *candidate)
                .unwrap_or(&history.start)
                .clone(),
        )
    }

    /// The tree whose tests must pass in every turn.
    pub fn test_baseline(&self) -> Option<TreeId> {
        let history = self.history.as_ref()?;
        Some(history.baseline.as_ref().map_or(&history.start.tree, |it| &it.tree).clone())
    }

    /// Records `candidate` as accepted, but only if the verdict covered all the work not yet
    /// accepted.
    pub fn note_accepted(&mut self, base: &TreeId, candidate: &TreeId) -> Result<()> {
        let is_whole = self.base_for(candidate).is_some_and(|it| it.tree == *base);
        let history = self.history.iter_mut().filter(|_| is_whole);
        history.for_each(|history| history.accepted.push(TimedTree::now(candidate.clone())));
        self.save()
    }

    pub fn patch(&self) -> Result<Vec<u8>> {
        let Some(TurnHistory { start, .. }) = &self.history else { return Ok(Vec::new()) };
        Ok(self.repository.store().patch(&start.tree, &self.repository.working_tree()?)?)
    }

    pub fn begin_turn(&mut self, label: &str) -> Result<TurnStart> {
        let (label, now) = (text::clipped(label, LABEL_COLUMNS), SystemTime::UNIX_EPOCH.elapsed());
        let name = now.unwrap_or_default().as_nanos().to_string();
        let checkpoint =
            Checkpoint::take(&self.repository, self.file.with_extension(&name), &label)?;
        if self.history.is_none() {
            self.history = Some(TurnHistory::from(TimedTree::now(checkpoint.tree().clone())));
            self.save()?;
        }
        let head = self.repository.head_tree()?;
        let baselines = self.history.iter_mut().flat_map(|history| &mut history.baseline);
        baselines.for_each(|it| it.note_prompt(head.clone()));
        self.checkpoint = Some(checkpoint);
        Ok(TurnStart { label, head, checkpoint: name })
    }

    pub fn end_turn(
        &mut self,
        TurnStart { label, head, checkpoint }: TurnStart,
        sandbox: &Sandbox,
    ) -> Result<()> {
        let finished = self
            .checkpoint
            .take()
            .map(|it| it.finish(&self.repository, &|file| sandbox.was_saved_by_user(file)));
        let (changed, head_now) = (finished.transpose()?.flatten(), self.repository.head_tree()?);
        let turn = changed.map(|AgentChanges { before, after, .. }| TurnRecord {
            label,
            before,
            after,
            moved_head: head_now != head,
            checkpoint: Some(checkpoint),
        });
        for TurnHistory { has_later_turn, baseline, start, turns, .. } in self.history.iter_mut() {
            *has_later_turn = turn.is_none();
            baseline
                .get_or_insert_with(|| TestBaseline::new(start.tree.clone()))
                .note_stop(head_now.clone());
            turns.extend(turn.clone());
        }
        self.save()
    }

    /// Returns a confirmation question if an undo may not do what the user expects.
    pub fn undo_confirmation(&self) -> Option<String> {
        let history = self.history.as_ref()?;
        let TurnRecord { label, moved_head, .. } = history.turns.last()?;
        let warnings = [
            history.has_later_turn.then_some("The last turn changed no file."),
            moved_head.then_some("HEAD was moved, and would stay where it is."),
        ];
        let warnings = warnings.into_iter().flatten().collect::<Vec<_>>().join(" ");
        (!warnings.is_empty())
            .then(|| format!("{warnings} Put the files back as before \"{label}\"?"))
    }

    /// Takes back the last turn that changed a file. Edits that were made since are kept.
    pub fn undo(&mut self) -> Result<Option<UndoReport>> {
        let last = self.history.as_ref().and_then(|history| history.turns.last().cloned());
        let Some(TurnRecord { label, before, after, checkpoint, .. }) = last else {
            return Ok(None);
        };
        let now = self.repository.working_tree()?;
        let mut undone =
            match checkpoint.map(|name| self.file.with_extension(name)).filter(|it| it.exists()) {
                Some(folder) => self.repository.undo(&folder)?,
                None => self.repository.revert_change(&before, &after)?,
            };
        undone.label = label;
        if let Some(history) = &mut self.history {
            history.turns.pop();
            history.accepted.retain(|mark| mark.tree != after && mark.tree != now);
            history.has_later_turn = false;
        }
        self.save().map(|()| Some(undone))
    }

    fn save(&self) -> Result<()> {
        save_json(&self.file, &self.history)
    }
}

fn history_file(repository: &Repository, id: &ConversationId) -> PathBuf {
    repository.state().join("conversations").join(format!("{id}.json"))
}
