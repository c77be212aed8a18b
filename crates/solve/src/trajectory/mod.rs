//! A run as one trajectory, put together from its journal and its roles' conversations.

mod atif;
mod conversation;

use proofmark_model::Usage;
use serde_json::json;

use crate::journal::SessionRecord;
use crate::{Journal, Result, RunPhase};
use atif::AtifSource;
pub use atif::Trajectory;

const EXTERNAL_AGENT_NOTE: &str = "An outside agent or a command played this role. Only its answers \
                              are known, and the last step has the tokens of all.";

impl Journal {
    /// Builds the run's trajectory so far. In a solo run, the top-level steps are the worker's.
    /// Every other conversation is embedded, with one step that refers to it.
    pub fn trajectory(&self) -> Result<Trajectory> {
        let status = self.status()?;
        let (records, usage) = self.read(|state| (state.session_records.clone(), state.usage()))?;
        let mut parts = Vec::new();
        for (number, record) in (1..).zip(&records) {
            let part = self.part(number, record)?;
            parts.extend((!part.steps.is_empty()).then_some((record, part)));
        }
        // A worker whose model was changed has several conversations, and the last includes the
        // others.
        let own = parts.iter().rposition(|(record, part)| {
            !status.team && record.session_name == "worker" && part.notes.is_none()
        });
        let mut whole = own.map(|own| parts.remove(own).1).unwrap_or_else(|| {
            let worker = records.iter().rfind(|record| record.session_name.starts_with("worker"));
            let mut it = Trajectory::new(String::new(), worker.and_then(|it| it.backend.clone()));
            it.add(AtifSource::User, status.task.clone());
            it
        });
        for (record, mut part) in parts {
            let role =
                record.role.as_ref().map_or(record.session_name.clone(), ToString::to_string);
            let step = whole.add(AtifSource::System, format!("The {role} had a conversation."));
            step.observe(json!({"subagent_trajectory_ref": part.reference()}));
            part.extra = json!({"role": role});
            whole.subagent_trajectories.push(part);
        }
        let ending = match &status.phase {
            RunPhase::Running => None,
            RunPhase::Stopped { reason } => Some(format!("Stopped with no verdict: {reason}")),
            RunPhase::Accepted { reason, .. } => Some(format!("Accepted: {reason}")),
            RunPhase::Rejected { reason } => Some(format!("Rejected: {reason}")),
        };
        ending.into_iter().for_each(|text| _ = whole.add(AtifSource::System, text));
        whole.trajectory_id = status.run.to_string();
        whole.session_id = Some(status.run.to_string());
        whole.total(usage);
        whole.extra = json!({"run": status});
        Ok(whole)
    }

    fn part(&self, number: usize, record: &SessionRecord) -> Result<Trajectory> {
        let folder = self.folder().join("conversations");
        let id = record.conversation_id.as_ref().and_then(|id| id.parse().ok());
        let logged = id.filter(|id| folder.join(format!("{id}.jsonl")).exists());
        if let Some((id, model)) = logged.zip(record.backend.as_ref()) {
            return conversation::read(&folder, &id, model);
        }
        let mut it =
            Trajectory::new(format!("{}-{number}", record.session_name), record.backend.clone());
        it.notes = Some(EXTERNAL_AGENT_NOTE);
        record.answers.iter().for_each(|answer| _ = it.add(AtifSource::Agent, answer.clone()));
        if record.usage != Usage::default() {
            if it.steps.is_empty() {
                it.add(AtifSource::Agent, String::new());
            }
            it.steps.last_mut().into_iter().for_each(|last| last.set_usage(record.usage));
        }
        Ok(it)
    }
}
