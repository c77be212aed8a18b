//! A live run on one screen: its roles, todos, ledger, cost and latest trials.

use std::collections::VecDeque;

use console::{Term, style};
use proofmark_app::display::events::{self, ProgressLine};
use proofmark_app::display::{summary, text};
use proofmark_solve::{Event, Role, RunEvent, RunStatus};

use super::status;

const LINES_KEPT: usize = 100;

/// The full-screen view of `watch`. It uses the terminal's alternate screen until it is dropped.
pub struct Dashboard {
    screen: Term,
    roles: Vec<RoleRow>,
    /// The trial that is running.
    trial: Option<String>,
    /// Progress lines for trials and run events, without the agents' own events.
    log: VecDeque<ProgressLine>,
    drawn: String,
}

struct RoleRow {
    role: Role,
    backend: String,
    /// The role's current activity, or `None` while it is idle.
    activity: Option<String>,
}

impl Dashboard {
    pub fn open() -> Self {
        let screen = Term::stdout();
        let _ = screen.write_str("\x1b[?1049h\x1b[?25l");
        Self { screen, roles: Vec::new(), trial: None, log: VecDeque::new(), drawn: String::new() }
    }

    pub fn record_event(&mut self, event: &Event) {
        match event {
            Event::Run(RunEvent::TakenUp { .. }) => {
                self.roles.iter_mut().for_each(|it| it.activity = None)
            }
            Event::Run(RunEvent::RoleStarted { role, backend }) => {
                let row = self.row(role);
                (row.backend, row.activity) = (backend.clone(), Some("starting".into()));
            }
            Event::Run(RunEvent::RoleFinished { role }) => self.row(role).activity = None,
            Event::Run(RunEvent::Role { role, event }) => self.follow(role, event),
            Event::Agent(event) => self.follow(&Role::worker(), event),
            _ => {
                if let Event::Gate(_) = event {
                    self.trial = events::activity(event);
                }
                self.log.extend(events::progress_lines(event));
                self.log.drain(..self.log.len().saturating_sub(LINES_KEPT));
            }
        }
    }

    fn follow(&mut self, role: &Role, event: &proofmark_agent::Event) {
        if let Some(activity) = events::agent_activity(event) {
            self.row(role).activity = Some(activity);
        }
    }

    fn row(&mut self, role: &Role) -> &mut RoleRow {
        let known = self.roles.iter().position(|row| row.role == *role);
        let index = known.unwrap_or_else(|| {
            self.roles.push(RoleRow { role: role.clone(), backend: String::new(), activity: None });
            self.roles.len() - 1
        });
        &mut self.roles[index]
    }

    pub fn draw(&mut self, status: &RunStatus) {
        let (rows, columns) = self.screen.size();
        let (rows, columns) = (usize::from(rows), usize::from(columns));
        let mut lines = status::heading(status);
        lines.push(summary::row("spent", &text::spent(&status.usage())));
        lines.extend(self.roles.iter().map(|row| row.line(status)));
        lines.extend(self.trial.iter().map(|trial| summary::row("gate", &text::line(trial))));
        lines.extend(status::todos(status));
        lines.extend(summary::ledger(&status.ledger));
        lines.push(String::new());
        let hidden = self.log.len().saturating_sub(rows.saturating_sub(lines.len()));
        lines
            .extend(self.log.iter().skip(hidden).map(|line| format!("  {}", line.render(columns))));

        // Leave the last column empty, because erasing the rest of a full line erases its last
        // letter.
        let fit = |line: &String| console::truncate_str(line, columns.max(2) - 1, "…").into_owned();
        let page = lines.iter().take(rows).map(fit).collect::<Vec<_>>().join("\x1b[K\n");
        if page != self.drawn {
            let _ = self.screen.write_str(&format!("\x1b[H{page}\x1b[J"));
            self.drawn = page;
        }
    }
}

impl RoleRow {
    fn line(&self, status: &RunStatus) -> String {
        let state =
            if self.activity.is_some() { style("working").cyan() } else { style("idle").dim() };
        let spent = text::spent(&status.usage_of(&self.role));
        let activity =
            self.activity.as_ref().map(|activity| format!(": {activity}")).unwrap_or_default();
        let text = format!("{} ({}, {spent}){activity}", self.role, self.backend);
        format!("  {state:<12} {}", text::line(&text))
    }
}

impl Drop for Dashboard {
    fn drop(&mut self) {
        let _ = self.screen.write_str("\x1b[?25h\x1b[?1049l");
    }
}
