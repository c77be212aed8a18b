//! A role session: one role's conversation and workspace.
//!
//! Each turn is a step in the journal. While a resumed run replays stored turns, the session starts
//! no agent and opens no workspace.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proofmark_agent::Event as AgentEvent;
use proofmark_repo::{Isolation, TreeId, Workspace};
use serde::{Deserialize, Serialize};

use crate::backends::{AgentHome, BuiltinAgent, TurnRequest};
use crate::error::StepResult;
use crate::journal::{JournalEntry, SavedConversation, StepKey};
use crate::roles::verifier::CompareCommand;
use crate::roles::worker::write_probe;
use crate::run_context::RunContext;
use crate::{AgentBackend, Error, Event, Result, Role, RunEvent};

const NEW_WORKSPACE: &str = include_str!("roles/new_workspace.md");

/// Read-only tools. After a call of any other tool, a worker's tree is saved in the journal.
const READ_ONLY_TOOLS: [&str; 3] = ["read_file", "grep", "glob"];

/// Sends messages to one role's backend, and tracks the tree that the role works on.
pub(crate) struct RoleSession<'a> {
    pub context: &'a RunContext<'a>,
    pub role: Role,
    /// Identifies the session in the journal, and is unique in the run.
    name: String,
    /// The workspace's current tree, or the tree that it will be opened with.
    tree: TreeId,
    /// Files to put in the workspace's scratch folder: each one's name and content.
    scratch_files: Vec<(&'static str, Vec<u8>)>,
    /// Probe scripts to put there before each turn, by their names.
    scripts: BTreeMap<String, String>,
    compare_command: Option<CompareCommand<'a>>,
    /// Each message, and its answer.
    exchanges: Vec<[String; 2]>,
    open: Option<OpenWorkspace<'a>>,
}

/// A role's workspace, with the agent or agent home that stays alive between its turns.
struct OpenWorkspace<'a> {
    // The first field, so that the agent's commands end before the sandbox is dropped.
    agent: Option<BuiltinAgent<'a>>,
    home: AgentHome,
    workspace: Workspace<'a>,
}

/// What the journal stores of one turn: the answer, and the tree that the role left.
#[derive(Serialize, Deserialize)]
struct TurnResult {
    answer: String,
    tree: TreeId,
}

impl<'a> RoleSession<'a> {
    pub fn new(context: &'a RunContext<'a>, role: Role, name: String, tree: TreeId) -> Self {
        Self {
            context,
            role,
            name,
            tree,
            scratch_files: Vec::new(),
            scripts: BTreeMap::new(),
            compare_command: None,
            exchanges: Vec::new(),
            open: None,
        }
    }

    pub fn for_scout(context: &'a RunContext<'a>, role: Role) -> Self {
        Self::new(context, role.clone(), role.to_string(), context.request.base.clone())
    }

    pub fn with_scratch_file(mut self, name: &'static str, content: &[u8]) -> Self {
        self.scratch_files.push((name, content.into()));
        self
    }

    pub fn with_compare_command(self, command: CompareCommand<'a>) -> Self {
        Self { compare_command: Some(command), ..self }
    }

    /// Gives the role a probe's script, as the file `name` in its scratch folder.
    pub fn add_script(&mut self, name: String, script: &str) {
        self.scripts.insert(name, script.into());
    }

    /// The tree as the last turn left it, even if that turn failed.
    pub fn tree(&self) -> &TreeId {
        &self.tree
    }

    /// Makes the next turn start from `tree`. A different tree needs a new workspace.
    pub fn move_to(&mut self, tree: &TreeId) {
        if self.tree != *tree {
            (self.tree, self.open) = (tree.clone(), None);
        }
    }

    /// Whether the journal already has the answer to the next message.
    pub fn is_replaying(&self) -> Result<bool> {
        self.context.solver.journal.read(|state| state.steps.contains_key(&self.key()))
    }

    /// Sends `message` and returns the answer, from the journal if it has this turn.
    pub fn ask(&mut self, message: &str) -> StepResult<String> {
        let journal = self.context.solver.journal;
        let TurnResult { answer, tree } = journal.once(&self.key(), || self.run_turn(message))?;
        self.tree = tree;
        self.exchanges.push([message.into(), answer.clone()]);
        Ok(answer)
    }

    fn key(&self) -> StepKey {
        StepKey::Turn { session: self.name.clone(), number: self.exchanges.len() + 1 }
    }

    fn backend(&self) -> &'a AgentBackend {
        self.context.request.backends.in_role(&self.role)
    }

    fn run_turn(&mut self, message: &str) -> StepResult<TurnResult> {
        let solver = self.context.solver;
        let is_new_workspace = self.open.is_none();
        let mut open = match self.open.take() {
            Some(mut open) => open.workspace.resume(&self.tree).map(|()| open)?,
            None => self.open_workspace()?,
        };
        for (name, script) in &self.scripts {
            write_probe(open.workspace.sandbox(), name, &open.workspace.localize(script))?;
        }
        if !self.role.is_worker() {
            self.context.workspaces.mark_edits_discarded();
        }
        let backend = self.backend().name().into();
        tracing::debug!(key = ?self.key(), role = %self.role, %backend, "a role's turn started");
        solver.report(RunEvent::RoleStarted { role: self.role.clone(), backend });
        let answer = self.send_to_backend(&mut open, message, is_new_workspace);
        tracing::debug!(key = ?self.key(), answered = answer.is_ok(), "a role's turn ended");
        solver.report(RunEvent::RoleFinished { role: self.role.clone() });
        // A reply normally ends the workspace's wait, but a failed or interrupted request has none.
        open.workspace.end_wait()?;
        let tree = open.workspace.pause()?;
        let is_unfinished_work = answer.is_err() && self.role.is_worker();
        let saved = if is_unfinished_work { self.save(tree.clone()) } else { Ok(()) };
        self.tree = tree;
        saved?;
        let answer = answer?;
        self.check_nested_repository_edits(&open.workspace)?;
        self.open = Some(open);
        Ok(TurnResult { answer, tree: self.tree.clone() })
    }

    fn open_workspace(&mut self) -> Result<OpenWorkspace<'a>> {
        let journal = self.context.solver.journal;
        if let Some(saved) = journal.read(|state| state.saved.get(&self.key()).cloned())? {
            self.tree = saved;
        }
        let home = match self.backend() {
            AgentBackend::Builtin(_) => AgentHome::default(),
            AgentBackend::External(it) => {
                AgentHome::create(it, &journal.folder().join("homes").join(&self.name))?
            }
            AgentBackend::Unavailable { problem, hint } => return Err(Error::usage(problem, hint)),
        };
        let workspace = self.context.workspaces.for_agent(&self.tree, home.mounts.clone())?;
        for (name, content) in &self.scratch_files {
            workspace.sandbox().write(&workspace.sandbox().scratch().join(name), content)?;
        }
        Ok(OpenWorkspace { agent: None, home, workspace })
    }

    fn send_to_backend(
        &self,
        open: &mut OpenWorkspace<'a>,
        message: &str,
        is_new_workspace: bool,
    ) -> StepResult<String> {
        let OpenWorkspace { agent, home, workspace } = open;
        let (context, journal, backend) =
            (self.context, self.context.solver.journal, self.backend());
        let conversation = journal.read(|state| state.conversations.get(&self.name).cloned())?;
        let conversation =
            conversation.filter(|(conversation, _)| conversation.backend == backend.name());
        let has_moved = is_new_workspace && (conversation.is_some() || !self.exchanges.is_empty());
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
            conversation,
            on_new_conversation: &|id| {
                let (backend, earlier_turns) = (backend.name().into(), self.exchanges.len());
                let conversation = SavedConversation { backend, id, earlier_turns };
                journal
                    .append(JournalEntry::Session { session_name: self.name.clone(), conversation })
            },
            events: &|event| {
                if let Err(error) = self.record(&event, workspace) {
                    *unrecorded.borrow_mut() = Err(error);
                }
                self.emit(event);
            },
        };
        let mut run_turn = || match (backend, &mut *agent) {
            (AgentBackend::External(external), _) => {
                external.run_turn(context, &self.role, home, &turn)
            }
            (_, Some(agent)) => agent.run_turn(context, &turn),
            (AgentBackend::Builtin(client), none) => none
                .insert(BuiltinAgent::open(context, client, &self.role, &turn)?)
                .run_turn(context, &turn),
            (AgentBackend::Unavailable { problem, hint }, _) => {
                Err(Error::usage(problem, hint).into())
            }
        };
        let answer = match &self.compare_command {
            Some(command) => command.serve_during(turn.sandbox, run_turn)?,
            None => run_turn(),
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
                self.context.solver.journal.append(JournalEntry::Spent {
                    session_name: self.name.clone(),
                    role: self.role.clone(),
                    backend: self.backend().name().into(),
                    usage: *latest,
                })?;
                Ok(workspace.end_wait()?)
            }
            AgentEvent::ToolResult { name, .. }
                if self.role.is_worker() && !READ_ONLY_TOOLS.contains(&name.as_str()) =>
            {
                // A background command can make a snapshot fail. The next one makes up for it.
                workspace.snapshot().map_or(Ok(()), |tree| self.save(tree))
            }
            _ => Ok(()),
        }
    }

    fn save(&self, tree: TreeId) -> Result<()> {
        let (journal, key) = (self.context.solver.journal, self.key());
        let is_known =
            journal.read(|state| *state.saved.get(&key).unwrap_or(&self.tree) == tree)?;
        if is_known { Ok(()) } else { journal.append(JournalEntry::Saved { key, tree }) }
    }

    fn emit(&self, event: AgentEvent) {
        self.context.solver.emit(match event {
            event if self.role == Role::worker() && !self.context.request.team => {
                Event::Agent(event)
            }
            event if event.is_delta() => return,
            event => Event::Run(RunEvent::Role { role: self.role.clone(), event }),
        });
    }

    /// Checks for edits in submodules and nested repositories, which no patch can hold. A private
    /// workspace drops them, so they are only reported. In place they are an error, because the
    /// trials would see them and prove a patch that lacks them.
    fn check_nested_repository_edits(&self, workspace: &Workspace) -> Result<()> {
        for folder in workspace.edited_repositories()? {
            if self.context.workspaces.isolation() == Isolation::InPlace {
                return Err(Error::EditedRepository(folder));
            }
            if self.role.is_worker() {
                let folder = folder.display().to_string();
                self.context.solver.report(RunEvent::EditsLeftOut { folder });
            }
        }
        Ok(())
    }
}
