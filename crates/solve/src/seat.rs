//! A role session: one role's conversation and workspace.
//!
//! Each turn is a step in the journal. While a resumed run replays stored turns, the session starts
//! no agent and opens no workspace.

use std::cell::RefCell;

use proofmark_agent::Event as AgentEvent;
use proofmark_repo::{Isolation, TreeId, Workspace};
use serde::{Deserialize, Serialize};

use crate::backends::{AgentHome, BuiltinAgent, TurnRequest};
use crate::error::StepResult;
use crate::journal::{JournalEntry, SavedConversation, StepKey};
use crate::stage::RunContext;
use crate::{AgentBackend, Error, Event, Result, Role, RunEvent};

const NEW_WORKSPACE: &str = include_str!("roles/new_workspace.md");

/// Read-only tools. After a call of any other tool, a worker's tree is saved in the journal.
const READERS: [&str; 3] = ["read_file", "grep", "glob"];

/// Sends messages to one role's backend, and tracks the tree that the role works on.
pub(crate) struct RoleSession<'a> {
    pub stage: &'a RunContext<'a>,
    pub role: Role,
    /// Identifies the session in the journal, and is unique in the run.
    name: String,
    /// The workspace's current tree, or the tree that it will be opened with.
    tree: TreeId,
    /// Files to put in the workspace's scratch folder: each one's name and content.
    handouts: Vec<(&'static str, Vec<u8>)>,
    /// Each message, and its answer.
    exchanges: Vec<[String; 2]>,
    place: Option<OpenWorkspace<'a>>,
}

struct OpenWorkspace<'a> {
    // The first field, so that the agent's commands end before the sandbox is dropped.
    agent: Option<BuiltinAgent<'a>>,
    home: AgentHome,
    workspace: Workspace<'a>,
}

#[derive(Serialize, Deserialize)]
struct TurnResult {
    answer: String,
    tree: TreeId,
}

impl<'a> RoleSession<'a> {
    pub fn new(stage: &'a RunContext<'a>, role: Role, name: String, tree: TreeId) -> Self {
        Self { stage, role, name, tree, handouts: Vec::new(), exchanges: Vec::new(), place: None }
    }

    pub fn of_scout(stage: &'a RunContext<'a>, role: Role) -> Self {
        Self::new(stage, role.clone(), role.to_string(), stage.request.base.clone())
    }

    pub fn with_handout(mut self, name: &'static str, content: &[u8]) -> Self {
        self.handouts.push((name, content.into()));
        self
    }

    /// The tree as the last turn left it, even if that turn failed.
    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    /// Makes the next turn start from `tree`. A different tree needs a new workspace.
    pub fn move_to(&mut self, tree: &TreeId) {
        if self.tree != *tree {
            (self.tree, self.place) = (tree.clone(), None);
        }
    }

    /// Whether the journal already has the answer to the next message.
    pub fn is_replaying(&self) -> Result<bool> {
        self.stage.solver.journal.read(|state| state.steps.contains_key(&self.key()))
    }

    pub fn ask(&mut self, message: &str) -> StepResult<String> {
        let journal = self.stage.solver.journal;
        let TurnResult { answer, tree } = journal.once(&self.key(), || self.take_turn(message))?;
        self.tree = tree;
        self.exchanges.push([message.into(), answer.clone()]);
        Ok(answer)
    }

    fn key(&self) -> StepKey {
        StepKey::Turn { session: self.name.clone(), number: self.exchanges.len() + 1 }
    }

    fn player(&self) -> &'a AgentBackend {
        self.stage.request.cast.in_role(&self.role)
    }

    fn take_turn(&mut self, message: &str) -> StepResult<TurnResult> {
        let solver = self.stage.solver;
        let is_new_place = self.place.is_none();
        let mut place = match self.place.take() {
            Some(mut place) => place.workspace.resume(&self.tree).map(|()| place)?,
            None => self.open()?,
        };
        if !self.role.is_worker() {
            self.stage.workspaces.mark_edits_discarded();
        }
        let player = self.player().name().into();
        solver.report(RunEvent::RoleStarted { role: self.role.clone(), player });
        let answer = self.converse(&mut place, message, is_new_place);
        solver.report(RunEvent::RoleFinished { role: self.role.clone() });
        // A reply normally ends the workspace's wait, but a failed or interrupted request has none.
        place.workspace.end_wait()?;
        let tree = place.workspace.pause()?;
        let is_unfinished_work = answer.is_err() && self.role.is_worker();
        let saved = if is_unfinished_work { self.save(tree.clone()) } else { Ok(()) };
        self.tree = tree;
        saved?;
        let answer = answer?;
        self.mind_edits_outside_the_patch(&place.workspace)?;
        self.place = Some(place);
        Ok(TurnResult { answer, tree: self.tree.clone() })
    }

    fn open(&mut self) -> Result<OpenWorkspace<'a>> {
        let journal = self.stage.solver.journal;
        if let Some(saved) = journal.read(|state| state.saved.get(&self.key()).cloned())? {
            self.tree = saved;
        }
        let home = match self.player() {
            AgentBackend::Builtin(_) => AgentHome::default(),
            AgentBackend::Outside(it) => {
                AgentHome::furnish(it, &journal.folder().join("homes").join(&self.name))?
            }
            AgentBackend::Absent { problem, hint } => return Err(Error::usage(problem, hint)),
        };
        let workspace = self.stage.workspaces.for_agent(&self.tree, home.mounts.clone())?;
        for (name, content) in &self.handouts {
            workspace.sandbox().write(&workspace.sandbox().scratch().join(name), content)?;
        }
        Ok(OpenWorkspace { agent: None, home, workspace })
    }

    fn converse(
        &self,
        place: &mut OpenWorkspace<'a>,
        message: &str,
        is_new_place: bool,
    ) -> StepResult<String> {
        let OpenWorkspace { agent, home, workspace } = place;
        let (stage, journal, player) = (self.stage, self.stage.solver.journal, self.player());
        let session = journal.read(|state| state.sessions.get(&self.name).cloned())?;
        let session = session.filter(|(session, _)| session.player == player.name());
        let has_moved = is_new_place && (session.is_some() || !self.exchanges.is_empty());
        let message =
            if has_moved { format!("{NEW_WORKSPACE}\n{message}") } else { message.into() };
        let earlier = self.exchanges.iter().map(|[asked, answered]| {
            format!("{asked}\n\n# Your answer\n\n{answered}\n\n# The next message\n\n")
        });
        let transcript = earlier.collect::<String>() + &message;

        let unrecorded = RefCell::new(Ok(()));
        let turn = TurnRequest {
            earlier: self.exchanges.len(),
            message: &workspace.localize(&message),
            transcript: &workspace.localize(&transcript),
            sandbox: workspace.sandbox(),
            session,
            on_session: &|id| {
                let (player, earlier_turns) = (player.name().into(), self.exchanges.len());
                let session = SavedConversation { player, id, earlier_turns };
                journal.append(JournalEntry::Session { seat: self.name.clone(), session })
            },
            events: &|event| {
                if let Err(error) = self.record(&event, workspace) {
                    *unrecorded.borrow_mut() = Err(error);
                }
                self.emit(event);
            },
        };
        let answer = match (player, agent) {
            (AgentBackend::Outside(outside), _) => outside.take(stage, &self.role, home, &turn),
            (_, Some(agent)) => agent.take(stage, &turn),
            (AgentBackend::Builtin(client), none) => none
                .insert(BuiltinAgent::open(stage, client, &self.role, &turn)?)
                .take(stage, &turn),
            (AgentBackend::Absent { problem, hint }, _) => Err(Error::usage(problem, hint).into()),
        };
        unrecorded.replace(Ok(()))?;
        answer
    }

    /// Writes to the journal what must survive a kill: the usage so far, and a worker's edits.
    fn record(&self, event: &AgentEvent, workspace: &Workspace) -> Result<()> {
        match event {
            AgentEvent::Subagent { event, .. } => self.record(event, workspace),
            // Errors are ignored, because a background command can make a snapshot fail.
            AgentEvent::Request { .. } => workspace.begin_wait().or(Ok(())),
            AgentEvent::Usage { latest, .. } => {
                self.stage.solver.journal.append(JournalEntry::Spent {
                    seat: self.name.clone(),
                    role: self.role.clone(),
                    player: self.player().name().into(),
                    usage: *latest,
                })?;
                Ok(workspace.end_wait()?)
            }
            AgentEvent::ToolResult { name, .. }
                if self.role.is_worker() && !READERS.contains(&name.as_str()) =>
            {
                // A background command can make a snapshot fail. The next one makes up for it.
                workspace.snapshot().map_or(Ok(()), |tree| self.save(tree))
            }
            _ => Ok(()),
        }
    }

    fn save(&self, tree: TreeId) -> Result<()> {
        let (journal, key) = (self.stage.solver.journal, self.key());
        let is_known =
            journal.read(|state| *state.saved.get(&key).unwrap_or(&self.tree) == tree)?;
        if is_known { Ok(()) } else { journal.append(JournalEntry::Saved { key, tree }) }
    }

    fn emit(&self, event: AgentEvent) {
        self.stage.solver.emit(match event {
            event if self.role == Role::worker() && !self.stage.request.team => Event::Agent(event),
            AgentEvent::TextDelta { .. } => return,
            event => Event::Run(RunEvent::Role { role: self.role.clone(), event }),
        });
    }

    /// Checks for edits in submodules and nested repositories, which no patch can hold. A private
    /// workspace drops them, so they are only reported. In place they are an error, because the
    /// trials would see them and prove a patch that lacks them.
    fn mind_edits_outside_the_patch(&self, workspace: &Workspace) -> Result<()> {
        for folder in workspace.edited_repositories()? {
            if self.stage.workspaces.isolation() == Isolation::InPlace {
                return Err(Error::EditedRepository(folder));
            }
            if self.role.is_worker() {
                let folder = folder.display().to_string();
                self.stage.solver.report(RunEvent::EditsLeftOut { folder });
            }
        }
        Ok(())
    }
}
