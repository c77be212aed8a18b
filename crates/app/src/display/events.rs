//! Formats a run's events as lines of progress.

use console::{Color, style};
use proofmark_agent as agent;
use proofmark_gate::{self as gate, AttemptKind};
use proofmark_model::Usage;
use proofmark_solve::{Event, NextStep, Role, RunEvent};

use super::text;

const LABEL_COLUMNS: usize = 9;
/// The most reasons that are listed under one progress line.
const REASONS: usize = 5;

/// One line of progress: a coloured label, the role if there is one, and a text.
pub struct ProgressLine {
    label: String,
    color: Color,
    role: Option<Role>,
    text: String,
}

impl ProgressLine {
    pub fn new(label: impl ToString, color: Color, text: impl ToString) -> Self {
        Self { label: label.to_string(), color, role: None, text: text.to_string() }
    }

    /// Returns the styled line, safe for a terminal and at most `columns` wide.
    pub fn render(&self, columns: usize) -> String {
        let label = style(text::clipped(&self.label, LABEL_COLUMNS)).for_stderr().fg(self.color);
        let role = self.role.as_ref().map(|role| format!("[{}] ", text::line(&role.to_string())));
        let (role, text) =
            (style(role.unwrap_or_default()).for_stderr().dim(), text::line(&self.text));
        let whole = format!("{:<LABEL_COLUMNS$} {role}{text}", label.bold());
        console::truncate_str(&whole, columns, "…").into_owned()
    }
}

/// Returns the progress lines for an event. Many events have none.
pub fn progress_lines(event: &Event) -> Vec<ProgressLine> {
    match event {
        Event::Agent(event) => agent_line(event).into_iter().collect(),
        Event::Gate(event) => gate_line(event).into_iter().collect(),
        Event::Run(progress) => run_lines(progress),
    }
}

/// Returns the new text for the status line, if the event starts a new activity.
pub fn activity(event: &Event) -> Option<String> {
    match event {
        Event::Agent(event) => agent_activity(event),
        Event::Run(RunEvent::Role { role, event }) => {
            Some(format!("{role}: {}", agent_activity(event)?))
        }
        Event::Run(RunEvent::RoleStarted { role, backend }) => {
            Some(format!("{role}: {backend} is working"))
        }
        Event::Run(RunEvent::RoleFinished { role }) => Some(format!("{role}: has answered")),
        Event::Gate(gate::Event::CheckStarted { trial, command, .. }) => {
            Some(format!("{trial} trial: {command}"))
        }
        _ => None,
    }
}

pub fn agent_activity(event: &agent::Event) -> Option<String> {
    match event {
        agent::Event::Request { step } => Some(format!("step {step}: the model is thinking")),
        agent::Event::ToolCall { name, summary, .. } => Some(format!("{} {summary}", verb(name))),
        agent::Event::ServerAwaited { server } => {
            Some(format!("waiting for the MCP server {server}"))
        }
        agent::Event::Subagent { event, .. } => agent_activity(event),
        _ => None,
    }
}

/// Returns the total usage so far, if the event reports it.
pub fn usage(event: &Event) -> Option<Usage> {
    let (Event::Agent(event) | Event::Run(RunEvent::Role { event, .. })) = event else {
        return None;
    };
    if let agent::Event::Usage { usage, .. } = event.innermost() { Some(*usage) } else { None }
}

/// The short name under which a call of `tool` is shown.
pub fn verb(tool: &str) -> &str {
    match tool {
        "background" => "job",
        "ask_user" => "ask",
        agent::USER_COMMAND_TOOL => "!",
        "read_file" | "write_file" | "edit_file" => tool.trim_end_matches("_file"),
        _ => tool,
    }
}

/// What a call of `tool` is called in a permission prompt.
pub fn noun(tool: &str) -> &str {
    match tool {
        "bash" => "command",
        "write_file" | "edit_file" => "edit",
        _ => "call",
    }
}

/// Whether the output of a successful call of this tool is hidden.
pub fn is_quiet(tool: &str) -> bool {
    ["read_file", "write_file", "edit_file", "ask_user"].contains(&tool)
}

/// Returns a warning that must be shown unclipped: a hook or MCP server failed, a stop hook
/// objected, a dangerous write was reverted, or the agent has a notice.
pub fn warning(event: &agent::Event) -> Option<String> {
    Some(match event {
        agent::Event::Notice { message } => message.clone(),
        agent::Event::HookFailed { command, problem } => {
            format!("The hook `{command}` failed, which blocks nothing: {problem}")
        }
        agent::Event::Reverted { path, copy } => {
            let kept = copy.as_ref().map(|copy| format!(" What was written is in {copy}."));
            format!(
                "A change to {path} was taken back, since it could run outside the sandbox.{}",
                kept.unwrap_or_default()
            )
        }
        agent::Event::ServerFailed { server, problem } => {
            format!("The MCP server {server} is left out: {problem}")
        }
        agent::Event::StopBlocked { reason, overruled: false } => {
            format!("A stop hook sends the agent back: {reason}")
        }
        agent::Event::StopBlocked { reason, overruled: true } => {
            format!("A stop hook still objects, but the turn is over: {reason}")
        }
        _ => return None,
    })
}

pub fn edits_rescued(patch: &str) -> String {
    format!(
        "Files changed that are no part of the patch. They were put back, and the edits are kept \
         in {patch}"
    )
}

fn agent_line(event: &agent::Event) -> Option<ProgressLine> {
    Some(match event {
        agent::Event::Message { text } => ProgressLine::new("agent", Color::Green, text),
        agent::Event::ToolCall { name, summary, .. } if name.starts_with("mcp__") => {
            ProgressLine::new("mcp", Color::Blue, format!("{name} {summary}"))
        }
        agent::Event::ToolCall { name, summary, .. } => {
            ProgressLine::new(verb(name), Color::Blue, summary)
        }
        agent::Event::ToolResult { ok: false, output, .. } => {
            let lines: Vec<_> = output.lines().filter(|it| !it.trim().is_empty()).collect();
            reason(&lines[lines.len().saturating_sub(2)..].join(" "))
        }
        agent::Event::ImageAttached { name } => ProgressLine::new("image", Color::Blue, name),
        agent::Event::Retry { reason, delay_ms, .. } => ProgressLine::new(
            "retry",
            Color::Yellow,
            format!("in {:.1}s: {reason}", *delay_ms as f64 / 1e3),
        ),
        agent::Event::Compacted { method, bytes_before, bytes_after } => {
            let how = match method {
                agent::Compaction::Pruned => "old output removed",
                agent::Compaction::Summarized => "earlier work summarized",
            };
            let [before, after] = [bytes_before, bytes_after].map(|bytes| bytes / 1000);
            ProgressLine::new("compact", Color::Yellow, format!("{how}: {before} KB to {after} KB"))
        }
        agent::Event::Subagent { event, .. } => {
            let line = agent_line(event)?;
            ProgressLine { label: format!("│ {}", line.label), ..line }
        }
        _ => return None,
    })
}

fn gate_line(event: &gate::Event) -> Option<ProgressLine> {
    match event {
        gate::Event::CheckFinished {
            trial,
            attempt,
            command,
            exit,
            tests,
            duration_ms,
            cached,
            partial,
        } => {
            let result = tests.map_or_else(|| exit.to_string(), |counts| counts.to_string());
            let how = match attempt {
                _ if *cached => "cached".into(),
                AttemptKind::First if *partial => {
                    format!("some tests only, {:.1}s", *duration_ms as f64 / 1e3)
                }
                AttemptKind::First => format!("{:.1}s", *duration_ms as f64 / 1e3),
                AttemptKind::Alone => "one test by itself, to see what it runs".into(),
                AttemptKind::Clean => "without ignored output".into(),
                _ => "again, to rule out chance".into(),
            };
            Some(ProgressLine::new(trial, Color::Magenta, format!("{result} ({how}): {command}")))
        }
        gate::Event::ProbeFinished { trial, probe, exit } => {
            Some(ProgressLine::new(trial, Color::Magenta, format!("{exit}: probe {probe}")))
        }
        _ => None,
    }
}

fn run_lines(progress: &RunEvent) -> Vec<ProgressLine> {
    let gate = |color, text: &str| vec![ProgressLine::new("gate", color, text)];
    let with_reasons = |first: ProgressLine, reasons: &[String]| {
        [first].into_iter().chain(reasons.iter().take(REASONS).map(|it| reason(it))).collect()
    };
    match progress {
        RunEvent::Role { role, event: agent::Event::Message { text } } => {
            // A role's JSON answer is left out here, because later events show what was parsed from
            // it.
            let text = text.lines().take_while(|line| !line.starts_with(['{', '`']));
            let text = text.collect::<Vec<_>>().join(" ");
            let text = if text.trim().is_empty() { "answers" } else { &text };
            vec![ProgressLine {
                role: Some(role.clone()),
                ..ProgressLine::new("agent", Color::Green, text)
            }]
        }
        RunEvent::Role { role, event } => {
            let line =
                agent_line(event).map(|line| ProgressLine { role: Some(role.clone()), ..line });
            line.into_iter().collect()
        }
        RunEvent::AnswerRefused { role, problems } => {
            let line = ProgressLine::new("refused", Color::Yellow, "its answer goes back");
            with_reasons(ProgressLine { role: Some(role.clone()), ..line }, problems)
        }
        RunEvent::ChecksProposed { checks } => {
            let line =
                |check| ProgressLine::new("check", Color::Cyan, format!("{check} (the scout's)"));
            checks.iter().map(line).collect()
        }
        RunEvent::Scouted { contract, assignments } => {
            let asked = contract.requirements.iter().map(|it| it.subject());
            let assigned =
                assignments.iter().map(|it| format!("{}: {}", it.name, it.paths.join(" ")));
            let asked = asked.map(|text| ProgressLine::new("contract", Color::Cyan, text));
            asked
                .chain(assigned.map(|text| ProgressLine::new("assigned", Color::Cyan, text)))
                .collect()
        }
        RunEvent::Ruled { ruling } => {
            let how = if ruling.stands { "stands" } else { "may pass" };
            vec![ProgressLine::new(
                "ruling",
                Color::Cyan,
                format!("{} {how}: {}", ruling.finding, ruling.reason),
            )]
        }
        RunEvent::RoundJudged { reason, blockers, next: NextStep::Repair, .. } => {
            let text = format!("rejected: {reason}. Back to the agent");
            with_reasons(ProgressLine::new("gate", Color::Red, text), blockers)
        }
        RunEvent::RoundJudged { next: NextStep::Review, .. } => {
            gate(Color::Yellow, "accepted, with warnings for the agent to look at")
        }
        RunEvent::RoundJudged { next: NextStep::OutOfRounds, .. } => {
            gate(Color::Red, "rejected, and no round is left")
        }
        RunEvent::RoundUnchanged { .. } => {
            gate(Color::Yellow, "this round changed nothing, so the verdict stands")
        }
        RunEvent::FellBack => {
            gate(Color::Yellow, "the later work came to nothing, so the accepted patch stands")
        }
        RunEvent::EditsLeftOut { folder } => gate(
            Color::Yellow,
            &format!("edits in {folder} are left out: it is a repository of its own"),
        ),
        RunEvent::Merged => {
            let text = "the patch goes onto another tree, so it is judged again";
            vec![ProgressLine::new("merge", Color::Yellow, text)]
        }
        _ => Vec::new(),
    }
}

fn reason(text: &str) -> ProgressLine {
    ProgressLine::new("", Color::Red, format!("↳ {text}"))
}
