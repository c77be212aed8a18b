//! An interactive session: one conversation with the agent, in either the terminal or an editor.

mod changes;
pub mod commands;
mod gate_commands;
mod judging;
pub mod mode;
mod planning;
mod status;

use std::collections::BTreeMap;
use std::thread;
use std::time::SystemTime;

use proofmark_agent::mcp::ServerSpec;
use proofmark_agent::permissions::PermissionMode;
use proofmark_agent::skills::PromptFile;
use proofmark_agent::{
    self as agent, Agent, Budget, ConversationId, ConversationLog, InteractiveUser, Limit,
    SuspendedConversation, TurnOutcome, UserMessage, UserQuestion,
};
use proofmark_app::agent_environment::AgentEnvironment;
use proofmark_app::checkpoint_recorder::{CheckpointRecorder, CheckpointStart};
use proofmark_app::flags::{GateFlags, ModelFlags, PermissionFlags};
use proofmark_app::review_run::ReviewTask;
use proofmark_app::settings::config::Config;
use proofmark_app::settings::extensions::Extensions;
use proofmark_app::settings::trust::SavedRules;
use proofmark_app::settings::{agent as agent_settings, project_config};
use proofmark_app::{CommandError, Context, Result, conversations, paths};
use proofmark_exec::{Cancel, Sandbox};
use proofmark_model::{Client, Image, Usage};
use proofmark_solve::Event;

use changes::{ChangeTracker, TimedTree};
use mode::ModeSwitch;

/// Shows a session to the user. Except in `verdict`, the text is untrusted and must be sanitized.
pub trait Frontend: InteractiveUser {
    fn event(&self, event: &Event);
    /// Shows a message from Proofmark itself, as opposed to one from the model.
    fn say(&self, text: &str);
    /// Like `answer`, for a question whose typed answer may start with a number.
    fn offer(&self, question: &UserQuestion) -> Option<String> {
        self.answer(question)
    }
    fn patch(&self, patch: &str);
    /// Shows a verdict's summary, which is already sanitized and styled for a terminal.
    fn verdict(&self, summary: &str);
}

/// The front end and the cancellation token to use while handling one line of user input.
#[derive(Clone, Copy)]
pub struct TurnHandle<'a> {
    pub frontend: &'a dyn Frontend,
    pub cancel: &'a Cancel,
}

/// How the handling of one line of user input ended.
#[derive(Clone, Copy, PartialEq)]
pub enum TurnEnd {
    Done,
    Interrupted,
    Limit(Limit),
}

/// The project's root and config, which are loaded before a model is chosen.
pub struct LoadedProject<'a> {
    pub context: Context<'a>,
    pub config: Config,
    root: std::path::PathBuf,
}

/// The conversation, model, permission mode and sandbox of the interactive agent.
pub struct Session<'a> {
    pub project: LoadedProject<'a>,
    pub id: ConversationId,
    /// `None` until the first message, so that no empty log is left on disk.
    pub conversation: Option<SuspendedConversation>,
    pub client: Client,
    pub model: ModelFlags,
    pub mode: ModeSwitch,
    /// Warnings about hooks and MCP servers, which the front end should show.
    pub warnings: Vec<String>,
    /// Images that the front end got with the next line of input.
    pub images: Vec<Image>,
    /// The line that is being handled, until its first message is sent. Only these words can name
    /// images to send, since the message itself may come from a file of the project's.
    typed: String,
    /// The tree at which the current `/goal` began, and its task. `None` if no goal is open.
    goal: Option<(TimedTree, ReviewTask)>,
    /// What the user has asked for in this process, and when. `/review` takes it as the task.
    prompts: Vec<(SystemTime, String)>,
    permissions: PermissionFlags,
    gate: GateFlags,
    /// `None` outside a repository.
    changes: Option<ChangeTracker>,
    saved_rules: SavedRules,
    spent: Usage,
    /// The dollars that count against the cost limit. An interrupted reply makes this more than
    /// `spent`.
    committed: f64,
    environment: AgentEnvironment,
}

impl<'a> LoadedProject<'a> {
    pub fn load(mut context: Context<'a>) -> Result<Self> {
        // Set the default mode before the project's file is read, since that file may only tighten
        // it.
        context.user_config.permissions.mode.get_or_insert(PermissionMode::Ask);
        let root = context.project_root()?;
        let mut config = project_config::load(&context, &root)?;
        config.permissions.mode.get_or_insert(PermissionMode::Ask);
        Ok(Self { context, config, root })
    }

    pub fn root(&self) -> &std::path::Path {
        &self.root
    }
}

impl<'a> Session<'a> {
    /// Opens a session. `servers` are MCP servers to start in addition to the configured ones.
    pub fn open(
        project: LoadedProject<'a>,
        model: ModelFlags,
        permissions: &PermissionFlags,
        servers: BTreeMap<String, ServerSpec>,
    ) -> Result<Self> {
        let LoadedProject { context, config, root } = &project;
        let client = model.client(config, None)?;
        let saved_rules = SavedRules::new(&context.folders.state, root);
        let mut settings = agent_settings::resolve(context, config, model.persona.as_deref())?;
        settings.permissions = permissions.resolve(config);
        settings.permissions.grant(saved_rules.all()?);
        let mut extensions = Extensions::load_trusted(context, root)?;
        extensions.servers.extend(servers);
        let (id, repository) = (ConversationId::generate(), context.repository_if_any()?);
        Ok(Self {
            mode: ModeSwitch::new(&settings.permissions),
            warnings: std::mem::take(&mut extensions.warnings),
            environment: AgentEnvironment::set_up(
                context,
                config,
                repository.as_ref(),
                settings,
                extensions,
            )?,
            changes: repository.map(|it| ChangeTracker::new(it, &id)),
            conversation: None,
            images: Vec::new(),
            typed: String::new(),
            goal: None,
            prompts: Vec::new(),
            permissions: permissions.clone(),
            gate: GateFlags::default(),
            spent: Usage::default(),
            committed: 0.0,
            project,
            id,
            client,
            model,
            saved_rules,
        })
    }

    /// Switches to an earlier conversation of this folder.
    pub fn resume(&mut self, id: &ConversationId) -> Result<()> {
        if *id != self.id {
            let log = conversations::open(&self.project.context, id)?;
            self.changes.iter_mut().try_for_each(|changes| changes.load(id))?;
            (self.id, self.conversation) = (id.clone(), Some(SuspendedConversation::new(log)));
            (self.goal, self.prompts) = (None, Vec::new());
        }
        Ok(())
    }

    pub fn start_new(&mut self, id: ConversationId) {
        (self.id, self.conversation, self.goal) = (id, None, None);
        self.prompts.clear();
        self.changes = self.changes.take().map(|it| ChangeTracker::new(it.repository, &self.id));
    }

    pub fn change_model(&mut self, chosen: ModelFlags) -> Result<()> {
        let model = self.model.clone().overridden_by(chosen);
        self.client = model.client(&self.project.config, None)?;
        self.model = model;
        Ok(())
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.environment.sandbox
    }

    pub fn prompt_files(&self) -> Vec<PromptFile> {
        PromptFile::all(self.sandbox(), &self.environment.settings.permissions)
    }

    /// Handles a message, a slash command or a `!` command. The session stays usable after an
    /// error.
    pub fn handle_line(
        &mut self,
        UserMessage { text: line, typed }: &UserMessage,
        handle: TurnHandle,
    ) -> Result<TurnEnd> {
        self.typed = typed.clone();
        let turn_end = match (commands::split(line), commands::shell_command(line)) {
            _ if commands::is_message(typed) => self.send_as_turn(line, handle),
            (Some((name, arguments)), _) => self.run_command(&name, arguments, handle),
            (_, Some(command)) => self.run_shell_command(command, handle),
            _ => self.send_as_turn(line, handle),
        };
        if handle.cancel.is_cancelled() { Ok(TurnEnd::Interrupted) } else { turn_end }
    }

    fn send_as_turn(&mut self, message: &str, handle: TurnHandle) -> Result<TurnEnd> {
        let was_planning = self.mode.is_planning();
        let turn_end = self.as_one_turn(message, handle, |this, budget| {
            this.prompts.push((SystemTime::now(), message.into()));
            Ok(match this.send(message, budget, handle)? {
                TurnOutcome::Finished { .. } => TurnEnd::Done,
                TurnOutcome::Limit(limit) => TurnEnd::Limit(limit),
            })
        })?;
        match was_planning && self.mode.is_planning() && turn_end == TurnEnd::Done {
            true => self.offer_to_carry_out(handle),
            false => Ok(turn_end),
        }
    }

    fn run_shell_command(&mut self, command: &str, handle: TurnHandle) -> Result<TurnEnd> {
        if command.is_empty() {
            return Err(CommandError::usage(
                "there is no command after the `!`",
                "Type one, as in !git status",
            ));
        }
        self.as_one_turn(&format!("!{command}"), handle, |this, budget| {
            this.with_agent(budget, handle, |agent, sandbox, events| {
                agent.run_for_user(command, sandbox, handle.cancel, events)
            })?;
            Ok(TurnEnd::Done)
        })
    }

    /// Runs `work` as one turn: it has one budget, and one `/undo` reverts all its edits.
    fn as_one_turn(
        &mut self,
        label: &str,
        handle: TurnHandle,
        work: impl FnOnce(&mut Self, &Budget) -> Result<TurnEnd>,
    ) -> Result<TurnEnd> {
        let warn = |error: CommandError| {
            handle.frontend.say(&format!("This turn cannot be undone: {}", error.message));
        };
        let before = self.changes.as_mut().and_then(|it| it.begin_turn(label).map_err(warn).ok());
        let budget = self.budget();
        let turn_end = work(self, &budget);
        self.charge(&budget);
        if let (Some(changes), Some(before)) = (&mut self.changes, before) {
            changes.end_turn(before, &self.environment.sandbox).unwrap_or_else(warn);
        }
        turn_end
    }

    fn send(&mut self, message: &str, budget: &Budget, handle: TurnHandle) -> Result<TurnOutcome> {
        if self.mode.is_planning() {
            self.conversation()?.note(include_str!("plan.md"))?;
        }
        let (typed, images) = (std::mem::take(&mut self.typed), std::mem::take(&mut self.images));
        let outcome = self.with_agent(budget, handle, |agent, sandbox, events| {
            images.into_iter().try_for_each(|image| agent.attach(image, events))?;
            agent.attach_mentioned(&typed, sandbox, events)?;
            agent.send(message, sandbox, handle.cancel, events)
        });
        if handle.cancel.is_cancelled() {
            self.conversation()?.note(include_str!("interrupted.md"))?;
        }
        outcome
    }

    fn with_agent<T>(
        &mut self,
        budget: &Budget,
        TurnHandle { frontend, .. }: TurnHandle,
        act: impl FnOnce(&mut Agent, &Sandbox, &dyn Fn(agent::Event)) -> AgentResult<T>,
    ) -> Result<T> {
        let conversation = self.take_conversation()?;
        let agent = Agent::new(&self.client, budget, self.environment.settings.clone());
        let mut agent = agent.with_conversation(conversation).with_user(frontend);
        let AgentEnvironment { sandbox, settings, .. } = &self.environment;
        let checkpoint = self.changes.as_mut().and_then(|it| it.checkpoint.take());
        let (result, checkpoint) = thread::scope(|scope| {
            let recorder = self.changes.as_ref().zip(checkpoint).map(|(changes, it)| {
                CheckpointRecorder::new(
                    &changes.repository,
                    scope,
                    sandbox,
                    CheckpointStart::From(it.into()),
                    !settings.hooks.0.is_empty(),
                )
            });
            let result = act(&mut agent, sandbox, &|event| {
                recorder.iter().for_each(|it| it.follow(&event));
                if let agent::Event::Granted { rules } = event.innermost()
                    && let Err(error) = self.saved_rules.add(rules)
                {
                    frontend.say(&format!("The rule holds only until you quit: {}", error.message));
                }
                frontend.event(&Event::Agent(event));
            });
            (result, recorder.and_then(|it| it.finish().ok().flatten()))
        });
        if let Some(changes) = &mut self.changes {
            changes.checkpoint = checkpoint;
        }
        self.conversation = Some(agent.into_conversation());
        Ok(result?)
    }

    /// Makes a turn's budget. The step and time limits apply to each turn, and the cost limit to
    /// the session.
    fn budget(&self) -> Budget {
        let mut limits = self.model.limits(&self.project.config);
        limits.max_cost = limits.max_cost.map(|max| (max - self.committed).max(0.0));
        Budget::new(limits)
    }

    fn charge(&mut self, budget: &Budget) {
        self.spent += budget.usage();
        self.committed += budget.committed();
    }

    fn conversation(&mut self) -> Result<&mut SuspendedConversation> {
        let conversation = self.take_conversation()?;
        Ok(self.conversation.insert(conversation))
    }

    fn take_conversation(&mut self) -> Result<SuspendedConversation> {
        let context = &self.project.context;
        let (folder, owner) =
            (paths::conversations(&context.folders), conversations::owner(context));
        match self.conversation.take() {
            Some(conversation) => Ok(conversation),
            None => Ok(SuspendedConversation::new(ConversationLog::create_as(
                &folder,
                self.id.clone(),
                owner,
            )?)),
        }
    }

    fn changes(&mut self) -> Result<&mut ChangeTracker> {
        let hint = "Run `git init` here, and start Proofmark again.";
        self.changes
            .as_mut()
            .ok_or_else(|| CommandError::usage("that needs a git repository", hint))
    }
}

type AgentResult<T> = std::result::Result<T, agent::Error>;
