//! The slash commands that every front end has.
//!
//! To add one, add a row to [`BUILT_IN`] and a match arm to `Session::run_command`. Help,
//! completion and the editor's menu all follow from that row. A command that needs the terminal
//! goes in `chat/mod.rs` instead.

use std::path::Path;

use proofmark_agent::UserQuestion;
use proofmark_agent::permissions::PermissionMode;
use proofmark_app::display::{text, undo};
use proofmark_app::flags::ModelFlags;
use proofmark_app::{CommandError, Result};

use super::{Session, TurnEnd, TurnHandle};

/// Each command's name, arguments and description.
const BUILT_IN: [(&str, &str, &str); 15] = [
    ("gate", "[FLAGS]", "Judge the changes that are not accepted yet, and offer the repair"),
    ("review", "[TASK]", "Like /gate, and then a verifier holds the changes to what you asked for"),
    ("goal", "[TASK]", "Work until the gate and a verifier accept"),
    ("plan", "[TASK]", "Get a plan before anything is changed, or turn planning on or off"),
    ("undo", "", "Take back the last turn that changed files"),
    ("diff", "", "Show this conversation's changes"),
    ("model", "[PROVIDER/NAME]", "Change the model"),
    ("permissions", "[MODE]", "Show the rules, or set read-only, ask, auto or yolo"),
    ("compact", "", "Make the conversation smaller"),
    ("reasoning", "", "Show or hide the model's reasoning"),
    ("init", "", "Have the agent write an AGENTS.md for this project"),
    ("status", "", "Show the model, the mode and what fills the context"),
    ("mcp", "", "Show the MCP servers and their tools"),
    ("cost", "", "Show tokens, cache rate and cost"),
    ("help", "", "List the commands"),
];

/// A command as a menu shows it.
#[derive(Clone)]
pub struct SlashCommand {
    pub name: String,
    pub arguments: &'static str,
    pub description: String,
}

impl From<(&str, &'static str, &str)> for SlashCommand {
    fn from((name, arguments, description): (&str, &'static str, &str)) -> Self {
        Self { name: name.into(), arguments, description: description.into() }
    }
}

/// Splits a slash command into its name and arguments. Returns `None` for an ordinary message,
/// including one that starts with an absolute path.
pub fn split(line: &str) -> Option<(String, &str)> {
    let rest = line.strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let is_path = name.contains('/') || !name.is_empty() && Path::new("/").join(name).is_dir();
    (!is_path || BUILT_IN.iter().any(|it| it.0 == name))
        .then(|| (name.to_lowercase(), arguments.trim()))
}

/// The shell command in a line of the form `!COMMAND`. Markdown's `![…](…)` is not one.
pub fn shell_command(line: &str) -> Option<&str> {
    line.strip_prefix('!').filter(|rest| !rest.starts_with('[')).map(str::trim)
}

/// Whether `line` is for the model to read, and not a command of either kind.
pub fn is_message(line: &str) -> bool {
    split(line).is_none() && shell_command(line).is_none()
}

pub fn help(commands: &[SlashCommand]) -> String {
    let line = |SlashCommand { name, arguments, description }: &SlashCommand| {
        format!("{:<23} {}", format!("/{name} {arguments}"), text::clipped(description, 100))
    };
    commands.iter().map(line).collect::<Vec<_>>().join("\n")
}

impl Session<'_> {
    /// Lists the built-in commands, then the front end's own (`more`), then the user's skills and
    /// commands.
    pub fn slash_commands(&self, more: &[(&str, &'static str, &str)]) -> Vec<SlashCommand> {
        let mut commands: Vec<SlashCommand> =
            BUILT_IN.iter().chain(more).map(|it| (*it).into()).collect();
        for prompt_file in self.prompt_files() {
            if commands.iter().all(|command| command.name != prompt_file.name) {
                commands
                    .push((prompt_file.name.as_str(), "", prompt_file.description.as_str()).into());
            }
        }
        commands
    }

    pub(super) fn run_command(
        &mut self,
        name: &str,
        arguments: &str,
        handle: TurnHandle,
    ) -> Result<TurnEnd> {
        let takes_none = BUILT_IN.iter().any(|it| it.0 == name && it.1.is_empty());
        if takes_none && !arguments.is_empty() {
            return Err(CommandError::usage(
                format!("/{name} takes no argument"),
                "Type it alone.",
            ));
        }
        let message = match name {
            "gate" => return self.gate(arguments, handle),
            "review" => return self.review(arguments, handle),
            "goal" => return self.goal(arguments, handle),
            "plan" if !arguments.is_empty() => {
                self.mode.set(None);
                return self.send_as_turn(arguments, handle);
            }
            "plan" => self.toggle_planning(),
            "undo" => self.undo(handle)?,
            "diff" => match self.changes()?.patch()? {
                patch if patch.is_empty() => "This conversation has changed nothing.".into(),
                patch => {
                    handle.frontend.patch(&String::from_utf8_lossy(&patch));
                    return Ok(TurnEnd::Done);
                }
            },
            "model" => self.set_model(arguments)?,
            "permissions" => self.permissions(arguments)?,
            "compact" if self.compact(handle)? => return Ok(TurnEnd::Done),
            "compact" => "There is too little to compact.".into(),
            "reasoning" => self.toggle_reasoning()?,
            "init" => return self.send_as_turn(include_str!("init.md").trim(), handle),
            "status" => self.status(),
            "mcp" => self.servers(),
            "cost" => self.cost(),
            "help" => help(&self.slash_commands(&[])),
            _ => {
                let prompt_file =
                    self.prompt_files().into_iter().find(|prompt_file| prompt_file.name == name);
                let unknown = || CommandError::usage(format!("there is no /{name}"), "See /help.");
                return self
                    .send_as_turn(&prompt_file.ok_or_else(unknown)?.message(arguments), handle);
            }
        };
        handle.frontend.say(&message);
        Ok(TurnEnd::Done)
    }

    fn toggle_reasoning(&mut self) -> Result<String> {
        let is_shown = !self.project.config.show_reasoning.unwrap_or(false);
        self.project.config.show_reasoning = Some(is_shown);
        self.change_model(ModelFlags::default())?;
        Ok(match is_shown {
            true => "Reasoning is shown, for a model that gives it.".into(),
            false => "Reasoning is hidden.".into(),
        })
    }

    fn undo(&mut self, handle: TurnHandle) -> Result<String> {
        if let Some(question) = self.changes()?.undo_confirmation() {
            let question = UserQuestion { question, choices: vec!["No".into(), "Yes".into()] };
            if handle.frontend.answer(&question).as_deref() != Some("Yes") {
                return Ok("Nothing was undone.".into());
            }
        }
        self.goal = None;
        let Some(undone) = self.changes()?.undo()? else {
            return Ok("There is nothing to undo.".into());
        };
        if undone.files.is_empty() && undone.edited_since.is_empty() {
            return Ok(format!("The changes for \"{}\" were already gone.", undone.label));
        }
        let files = undo::listed(&undone.files);
        self.conversation()?.note(&include_str!("undone.md").replace("{files}", &files))?;
        Ok(undo::describe(&undone))
    }

    fn set_model(&mut self, name: &str) -> Result<String> {
        if !name.is_empty() {
            self.change_model(ModelFlags::for_model(Some(name.into()), None, None))?;
        }
        Ok(format!("The model is {}.", self.client.name()))
    }

    fn permissions(&mut self, mode: &str) -> Result<String> {
        if !mode.is_empty() {
            let hint = "The modes are read-only, ask, auto and yolo.";
            let named: PermissionMode = serde_json::from_value(mode.to_lowercase().into())
                .map_err(|_| CommandError::usage(format!("there is no mode `{mode}`"), hint))?;
            self.mode.set(Some(named));
        }
        let (policy, saved) =
            (&self.environment.settings.permissions.policy, self.saved_rules.all()?);
        let lists = [
            ("deny", &policy.deny),
            ("ask", &policy.ask),
            ("allow", &policy.allow),
            ("saved", &saved),
        ];
        let mut lines = vec![format!("The mode is {}.", self.mode)];
        for (kind, rules) in lists {
            lines.extend(rules.iter().map(|rule| format!("{kind:<6} {rule}")));
        }
        if !saved.is_empty() {
            lines.push(format!(
                "Saved rules are read at the start, from {}",
                text::path(&self.saved_rules.file)
            ));
        }
        Ok(lines.join("\n"))
    }

    fn compact(&mut self, handle: TurnHandle) -> Result<bool> {
        if self.conversation.is_none() {
            return Ok(false);
        }
        let budget = self.budget();
        let compacted = self.with_agent(&budget, handle, |agent, sandbox, events| {
            agent.compact_now(sandbox, handle.cancel, events)
        });
        self.charge(&budget);
        compacted
    }
}
