//! The main loop of `proofmark chat`, and the slash commands that only the terminal has.

mod choose_model;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::time::SystemTime;

use proofmark_agent::{ConversationId, ConversationLog, UserMessage};
use proofmark_app::display::text;
use proofmark_app::flags::AgentFlags;
use proofmark_app::settings::extensions::Extensions;
use proofmark_app::settings::trust::ExtensionTrust;
use proofmark_app::{CommandError, Context, Result, conversations, exit, paths};
use proofmark_repo::Sha256;

use crate::session::{Frontend, LoadedProject, Session, TurnEnd, TurnHandle, commands};
use crate::tui::{KEYS, Screen};

/// The terminal's own slash commands, which [`handle_line`] runs: name, arguments and description.
const COMMANDS: [(&str, &str, &str); 3] = [
    ("resume", "[ID]", "Go on with an earlier conversation of this folder"),
    ("new", "", "Start a new conversation"),
    ("quit", "", "Leave. The conversation is kept"),
];
const MAX_FILES: usize = 100_000;
const LISTED_CONVERSATIONS: usize = 9;

pub fn has_terminal() -> bool {
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    io::stdin().is_terminal() && io::stdout().is_terminal() && !is_dumb
}

pub fn run(context: Context, mut args: AgentFlags) -> Result<u8> {
    let earlier = args.resume.id(&context)?;
    let project = LoadedProject::load(context)?;
    let digest = Sha256::of(project.root().as_os_str().as_encoded_bytes());
    let screen = Screen::open(project.context.folders.state.join("history").join(digest.as_str()))?;
    if choose_model::is_needed(&args.model, &project.config) {
        let Some(chosen) = choose_model::first_start(&screen, &project.config)? else {
            return Ok(screen.exit().unwrap_or(exit::INTERRUPTED));
        };
        args.model = args.model.overridden_by(chosen);
    }
    offer_trust(&project, &screen)?;
    let mut session = Session::open(project, args.model, &args.permissions, BTreeMap::new())?;
    session.warnings.iter().for_each(|warning| screen.say(warning));
    screen.say(concat!(
        "Proofmark ",
        env!("CARGO_PKG_VERSION"),
        ". /help lists the commands and keys."
    ));
    if let Some(id) = earlier {
        screen.set_status(&session.client, &session.mode);
        resume(&mut session, &id, &screen)?;
    }

    let exit = loop {
        refresh(&session, &screen);
        match screen.next_line().map(|line| handle_line(&mut session, &line, &screen)) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => screen.show_error(&error),
            Err(exit) => break exit,
        }
    };
    if session.conversation.is_some() {
        screen.say(&format!("\nTo go on: proofmark chat --resume {}", session.id));
    }
    Ok(exit)
}

fn handle_line(session: &mut Session, line: &UserMessage, screen: &Screen) -> Result<()> {
    match commands::split(&line.typed).as_ref().map(|(name, arguments)| (name.as_str(), *arguments))
    {
        Some(("quit" | "exit", _)) => screen.quit(),
        Some(("help", _)) => {
            screen.say(&format!("{}\n\n{KEYS}", commands::help(&session.slash_commands(&COMMANDS))))
        }
        Some(("new" | "clear", _)) => {
            session.start_new(ConversationId::generate());
            screen.show_conversation(None);
            screen.say("This is a new conversation.");
        }
        Some(("resume", "")) => choose_conversation(session, screen)?,
        Some(("resume", id)) => {
            let id = id
                .parse()
                .map_err(|why| CommandError::usage(why, "Type /resume alone to choose."))?;
            resume(session, &id, screen)?;
        }
        Some(("model", "")) => {
            if let Some(chosen) = choose_model::ask_for_model(screen, &session.project.config)? {
                session.change_model(chosen)?;
            }
            screen.say(&format!("The model is {}.", session.client.name()));
        }
        _ => {
            match screen.run_cancellable(|cancel| {
                session.handle_line(line, TurnHandle { frontend: screen, cancel })
            })? {
                TurnEnd::Done => {}
                TurnEnd::Interrupted => screen.say("Interrupted."),
                TurnEnd::Limit(limit) => screen.say(&format!("The {limit} ended this turn.")),
            }
        }
    }
    Ok(())
}

fn refresh(session: &Session, screen: &Screen) {
    screen.set_status(&session.client, &session.mode);
    let files = session.sandbox().glob("*", MAX_FILES).unwrap_or_default().lines;
    screen.set_completions(session.slash_commands(&COMMANDS), files);
}

fn choose_conversation(session: &mut Session, screen: &Screen) -> Result<()> {
    let context = &session.project.context;
    let mut earlier = ConversationLog::list(
        &paths::conversations(&context.folders),
        &conversations::owner(context),
        LISTED_CONVERSATIONS,
    )?;
    earlier.retain(|it| it.id != session.id);
    if earlier.is_empty() {
        screen.say("This folder has no other conversation.");
        return Ok(());
    }
    let choices = earlier.iter().map(|it| {
        let age = SystemTime::now().duration_since(it.modified).unwrap_or_default();
        format!("{} ({} ago)", text::clipped(&it.first_message, 50), text::age(age))
    });
    match screen.choose("Which conversation?", choices.collect()) {
        Some(index) => resume(session, &earlier[index].id, screen),
        None => Ok(()),
    }
}

fn resume(session: &mut Session, id: &ConversationId, screen: &Screen) -> Result<()> {
    session.resume(id)?;
    screen.show_conversation(session.conversation.as_ref());
    screen.say(&format!("\nThis is conversation {id}."));
    Ok(())
}

/// Asks whether to trust the project's hooks and servers. "Not now" is the first choice, so that
/// pressing Enter starts nothing.
fn offer_trust(project: &LoadedProject, screen: &Screen) -> Result<()> {
    let trust = ExtensionTrust::new(&project.context.folders.state, project.root());
    let declared = Extensions::load_project(project.root());
    if trust.approved().contains_all(&declared) {
        return Ok(());
    }
    screen.say(&format!(
        "This project would start:\n\n  {}",
        text::escaped(&declared.describe().join("\n  "))
    ));
    match screen.choose("Trust these?", vec!["Not now".into(), "Yes, until they change".into()]) {
        Some(1) => trust.grant(&declared),
        _ => Ok(()),
    }
}
