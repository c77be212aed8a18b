//! The terminal front end: shows a session's events and asks its questions on the [`Screen`].

use proofmark_agent::{
    self as agent, ApprovalRequest, ApprovalResponse, InteractiveUser, UserQuestion,
};
use proofmark_app::display::{events, text};
use proofmark_solve::{Event, RunEvent};

use super::dialog::{Dialog, DialogAnswer};
use super::line::{StyledLine, TerminalRow, dim, plain};
use super::state::ScreenState;
use super::{Screen, region, transcript};
use crate::session::{Frontend, commands};

impl InteractiveUser for Screen {
    fn approve(
        &self,
        ApprovalRequest { subject, reason, rules, tool, .. }: &ApprovalRequest,
    ) -> ApprovalResponse {
        // The tool call's line may have been clipped, so print the whole command before asking.
        if subject.len() > 100 || subject.contains(char::is_control) {
            let whole = StyledLine::marked(
                StyledLine::new(plain(), "  "),
                &plain(),
                &text::escaped(subject),
            );
            self.state().print(whole);
        }
        let rules: Vec<_> = rules.iter().map(ToString::to_string).collect();
        let always = (!rules.is_empty()).then(|| format!("Always: save {}", rules.join(" and ")));
        let choices = [Some("Yes, once".into()), always, Some("No, and say why".into())];
        let choices: Vec<_> = choices.into_iter().flatten().collect();
        let no = choices.len() - 1;
        let question = format!("Allow this {}? {reason}", events::noun(tool));
        let text = match self.ask(Dialog::choice(&question, choices, true)) {
            DialogAnswer::Choice(0) => return ApprovalResponse::Once,
            DialogAnswer::Choice(choice) if choice < no => return ApprovalResponse::Always,
            DialogAnswer::Choice(_) => {
                self.ask_text("What should it do instead? Enter alone just says no.", "")
            }
            DialogAnswer::Text(text) if means("yes", &text) => return ApprovalResponse::Once,
            DialogAnswer::Text(text) => Some(text),
            DialogAnswer::Dismissed => None,
        };
        ApprovalResponse::No { reason: text.filter(|text| !text.is_empty() && !means("no", text)) }
    }

    fn answer(&self, question: &UserQuestion) -> Option<String> {
        self.ask_question(question, |dialog| dialog)
    }

    /// Returns the messages typed during the turn, up to the first command. That command and
    /// all later input wait for the turn's end.
    fn take_queued_messages(&self) -> Vec<agent::UserMessage> {
        let mut state = self.state();
        let messages = state.queue.iter().take_while(|it| commands::is_message(it)).count();
        let said: Vec<_> = state.queue.drain(..messages).collect();
        state.print(said.iter().flat_map(|text| transcript::user_message(text)));
        said.iter().map(|it| state.pastes.message(it)).collect()
    }
}

impl Screen {
    fn ask_question(
        &self,
        UserQuestion { question, choices }: &UserQuestion,
        adapt: fn(Dialog) -> Dialog,
    ) -> Option<String> {
        let offered = choices.iter().cloned().chain(["Something else".into()]).collect();
        let text = match self.ask(adapt(Dialog::choice(question, offered, true))) {
            DialogAnswer::Choice(index) => {
                choices.get(index).cloned().or_else(|| self.ask_text(question, ""))?
            }
            DialogAnswer::Text(text) => text,
            DialogAnswer::Dismissed => return None,
        };
        let answer = choices.iter().find(|choice| means(choice, &text)).cloned().unwrap_or(text);
        self.state().print(transcript::user_message(&answer));
        Some(answer).filter(|text| !text.is_empty())
    }
}

fn means(choice: &str, typed: &str) -> bool {
    let [choice, typed] = [choice, typed].map(str::to_lowercase);
    choice == typed || matches!((choice.as_str(), typed.as_str()), ("yes", "y") | ("no", "n"))
}

impl Frontend for Screen {
    fn event(&self, event: &Event) {
        let mut state = self.state();
        if let (Some(work), Some(activity)) = (&mut state.work, events::activity(event)) {
            work.activity = activity;
        }
        match event {
            Event::Agent(event) => {
                state.status_line.iter_mut().for_each(|status_line| status_line.count(event));
                state.show(event);
            }
            Event::Run(RunEvent::EditsRescued { patch }) => {
                state.print(transcript::notice(plain().yellow(), &events::edits_rescued(patch)));
            }
            _ => state.show_as_progress(event),
        }
    }

    fn say(&self, text: &str) {
        self.state().print(transcript::notice(plain(), text));
    }

    fn offer(&self, question: &UserQuestion) -> Option<String> {
        self.ask_question(question, Dialog::needing_enter)
    }

    fn patch(&self, patch: &str) {
        self.state().print(transcript::patch(patch));
    }

    fn verdict(&self, summary: &str) {
        let rows = [""].into_iter().chain(summary.lines());
        self.state()
            .print_rows(rows.map(|text| TerminalRow { text: text.into(), columns: 0 }).collect());
    }
}

impl ScreenState {
    fn show(&mut self, event: &agent::Event) {
        match event.innermost() {
            agent::Event::ToolOutput { tail, lines, .. } => {
                self.running_output = transcript::running(tail, *lines)
            }
            agent::Event::ToolResult { .. } => self.running_output.clear(),
            _ => {}
        }
        match event {
            agent::Event::ReasoningDelta { text } => self.add_reasoning(text),
            agent::Event::TextDelta { text } => {
                self.end_reasoning();
                self.stream.push(text);
            }
            // The user's own line, just above, already shows the command.
            agent::Event::ToolCall { name, .. } if name == agent::USER_COMMAND_TOOL => {}
            agent::Event::Message { text } => {
                if self.stream.is_empty() {
                    self.stream.push(text);
                }
                self.end_stream();
            }
            agent::Event::ToolCall { name, summary, .. } if name != "ask_user" => {
                self.end_stream();
                self.print([StyledLine::default(), transcript::call(events::verb(name), summary)]);
            }
            agent::Event::ToolCall { arguments, .. } => {
                let question = arguments["question"].as_str().unwrap_or_default();
                let mark = StyledLine::new(plain().yellow().bold(), "? ");
                self.print([StyledLine::default()].into_iter().chain(StyledLine::marked(
                    mark,
                    &plain(),
                    question,
                )));
            }
            agent::Event::ToolResult { ok: true, name, .. } if events::is_quiet(name) => {}
            agent::Event::ToolResult { output, ok, name, .. } => {
                self.show_output(output, *ok, name == agent::USER_COMMAND_TOOL)
            }
            agent::Event::Retry { .. } => {
                self.end_stream();
                self.show_as_progress(&Event::Agent(event.clone()));
            }
            _ => match event.innermost() {
                agent::Event::Edit { old, new, .. } => {
                    let diff = transcript::edit(old.as_deref().unwrap_or_default(), new);
                    let shown = transcript::beginning(&diff);
                    if shown.len() != diff.len() {
                        self.folded = diff;
                    }
                    self.print(shown);
                }
                agent::Event::Granted { rules } => {
                    self.print([StyledLine::new(
                        dim(),
                        &format!("  Saved {}", rules.join(" and ")),
                    )]);
                }
                _ => match events::warning(event.innermost()) {
                    Some(text) => self.print(transcript::notice(plain().yellow(), &text)),
                    None => self.show_as_progress(&Event::Agent(event.clone())),
                },
            },
        }
    }

    /// Shows a tool's output. A short error is shown in full, and other lines are clipped to the
    /// width.
    fn show_output(&mut self, output: &str, ok: bool, is_users: bool) {
        let (width, _) = region::size();
        let (lines, mut is_folded) = transcript::folded(output, ok, is_users);
        if !ok && lines.len() <= 2 && output.len() < 1000 {
            return self.print(lines);
        }
        is_folded |= lines.iter().any(|line| line.columns() > width);
        if is_folded {
            self.folded = transcript::notice(plain(), output);
        }
        self.print_rows(lines.iter().map(|line| line.clipped(width)).collect());
    }

    fn show_as_progress(&mut self, event: &Event) {
        let (width, _) = region::size();
        let row = |line: &events::ProgressLine| TerminalRow {
            text: format!("  {}", line.render(width.saturating_sub(2))),
            columns: 0,
        };
        self.print_rows(events::progress_lines(event).iter().map(row).collect());
    }
}
