//! `proofmark run`: runs one headless agent in the current folder, with no gate.

use std::io::IsTerminal;
use std::path::Path;
use std::thread;

use proofmark_agent::{Agent, Budget, TurnOutcome};
use proofmark_app::agent_environment::AgentEnvironment;
use proofmark_app::checkpoint_recorder::{CheckpointRecorder, CheckpointStart};
use proofmark_app::conversations::how_to_resume;
use proofmark_app::display::undo;
use proofmark_app::flags::AgentFlags;
use proofmark_app::settings::extensions::Extensions;
use proofmark_app::settings::{agent as agent_settings, project_config};
use proofmark_app::{CommandError, Context, Result, exit, input, signals};
use proofmark_repo::AgentChanges;
use proofmark_solve::Event;

use crate::terminal::{Resumable, Terminal};

#[derive(clap::Args)]
pub struct Args {
    /// What to do. If left out or `-`, it is read from stdin
    pub prompt: Option<String>,
    #[command(flatten)]
    pub agent: AgentFlags,
}

pub fn run(context: &Context, terminal: &Terminal, args: Args) -> Result<u8> {
    // Piped text may be anyone's, so only an argument can name images to send.
    let typed = args.prompt.clone();
    let (prompt, args) = (prompt(args.prompt)?, args.agent);
    if prompt.is_none() && !args.resume.is_set() {
        let hint = "Say what to do, as in `proofmark run \"Explain how the cache works\"`.";
        return Err(CommandError::usage("the prompt is empty", hint));
    }
    let (repository, root) = context.project()?;
    let config = project_config::load(context, &root)?;
    let client = args.model.client(&config, None)?;
    let budget = Budget::new(args.model.limits(&config));
    let mut settings = agent_settings::resolve(context, &config, args.model.persona.as_deref())?;
    settings.permissions = args.permissions.resolve(&config);
    let extensions = Extensions::load_trusted(context, &root)?.print_warnings(context);

    let cancel = signals::listen();
    let environment =
        AgentEnvironment::set_up(context, &config, repository.as_ref(), settings, extensions)?;
    let AgentEnvironment { settings, sandbox, .. } = &environment;
    let log = args.resume.open(context)?;
    let id = log.id().clone();

    let mut agent = Agent::new(&client, &budget, settings.clone()).with_log(log);
    let (outcome, checkpoint) = thread::scope(|scope| {
        let recorder = repository.as_ref().map(|repository| {
            let start = CheckpointStart::Run(prompt.as_deref().unwrap_or("a resumed run"));
            CheckpointRecorder::new(repository, scope, sandbox, start, !settings.hooks.0.is_empty())
        });
        let events = |event| {
            recorder.iter().for_each(|it| it.follow(&event));
            terminal.event(&Event::Agent(event));
        };
        let outcome = match &prompt {
            Some(prompt) => agent
                .attach_mentioned(typed.as_deref().unwrap_or_default(), sandbox, &events)
                .and_then(|()| agent.send(prompt, sandbox, cancel, &events)),
            None => agent.resume(sandbox, cancel, &events),
        };
        // Drop the agent first to end its background commands, which could go on writing files.
        drop(agent);
        (outcome, recorder.map_or(Ok(None), CheckpointRecorder::finish))
    });
    let changed = checkpoint.and_then(|checkpoint| match checkpoint.zip(repository.as_ref()) {
        Some((it, repository)) => it.finish(repository, &|file| sandbox.was_saved_by_user(file)),
        None => Ok(None),
    });
    match changed {
        Ok(Some(AgentChanges { uncommitted, .. })) if !uncommitted.is_empty() => terminal.warn(&format!(
            "This run changed or deleted uncommitted work in {}. `proofmark undo` takes the run back.",
            undo::listed(&uncommitted)
        )),
        Ok(_) => {}
        Err(error) => terminal.warn(&format!("This run cannot be undone: {error}. {}", error.hint().unwrap_or_default())),
    }
    let refusals = settings.permissions.refusals();
    match outcome {
        Ok(TurnOutcome::Finished { answer }) => {
            terminal.answer(answer, id, &budget, refusals).map(|()| exit::SUCCESS)
        }
        Ok(TurnOutcome::Limit(limit)) => terminal
            .limit(limit, None, Resumable::Conversation(id), &budget, refusals)
            .map(|()| exit::LIMIT),
        Err(error) if error.is_usage() => Err(error.into()),
        Err(error) => Err(CommandError::from(error).or_interrupted().and_hint(how_to_resume(&id))),
    }
}

fn prompt(given: Option<String>) -> Result<Option<String>> {
    let text = match given {
        Some(text) if text != "-" => text,
        None if std::io::stdin().is_terminal() => String::new(),
        _ => input::text_file(Path::new("-"))?,
    };
    Ok(input::normalize(&text))
}
