//! One conversation of the built-in agent as a trajectory, with its subagents inside.

use std::path::Path;

use proofmark_agent::{
    ConversationId, ConversationListing, ConversationLog, ConversationOwner, TranscriptEntry,
    transcript,
};
use serde_json::json;

use super::atif::{AtifSource, AtifToolCall, Trajectory};
use crate::Result;

pub(super) fn read(folder: &Path, id: &ConversationId, model: &str) -> Result<Trajectory> {
    let mut it = Trajectory::new(id.to_string(), Some(model.into()));
    let mut subagents =
        ConversationLog::list(folder, &ConversationOwner::Parent(id.clone()), usize::MAX)?;
    subagents.reverse();
    let mut entries = transcript(folder, id)?;
    // The log stores the first message before the system prompt, but the model read the prompt
    // first.
    if let Some(prompt) = entries.iter().position(|it| matches!(it, TranscriptEntry::Prompt { .. }))
    {
        entries[..=prompt].rotate_right(1);
    }
    for entry in entries {
        match entry {
            TranscriptEntry::Prompt { system, tools } => {
                it.set_tools(&tools);
                it.add(AtifSource::System, system);
            }
            TranscriptEntry::User(text) | TranscriptEntry::Note(text) => {
                _ = it.add(AtifSource::User, text)
            }
            TranscriptEntry::Reply(turn) => {
                let step = it.add(AtifSource::Agent, turn.text);
                step.tool_calls = turn.calls.into_iter().map(Into::into).collect();
                step.set_usage(turn.usage);
            }
            TranscriptEntry::Result { call_id, ok, output } => {
                // Search from the end, because some servers reuse the same call ids in every reply.
                let asked = it.steps.iter_mut().rev().find_map(|step| {
                    let call = step.tool_calls.iter().position(|it| it.tool_call_id == call_id)?;
                    Some((step, call))
                });
                let Some((step, call)) = asked else { continue };
                let mut result =
                    json!({"source_call_id": call_id, "content": output, "extra": {"ok": ok}});
                if let Some(started) = started_by(&step.tool_calls[call], &mut subagents) {
                    let subagent = read(folder, &started, model)?;
                    result["subagent_trajectory_ref"] = subagent.reference();
                    it.subagent_trajectories.push(subagent);
                }
                step.observe(result);
            }
            TranscriptEntry::Compacted => {
                let text = "From here on, the model saw a shorter form of the steps above.";
                it.add(AtifSource::System, text.into()).extra = json!({"compacted": true});
            }
        }
    }
    // Add the subagents that have no result: they are still working, or the run was killed.
    for ConversationListing { id, .. } in subagents {
        it.subagent_trajectories.push(read(folder, &id, model)?);
    }
    it.subagent_trajectories.retain(|subagent| !subagent.steps.is_empty());
    Ok(it)
}

/// Finds the subagent that a `task` call started, and removes it from the list. A subagent's log
/// does not name the call, but its first message ends with the call's prompt.
fn started_by(
    call: &AtifToolCall,
    subagents: &mut Vec<ConversationListing>,
) -> Option<ConversationId> {
    let prompt = call.arguments.get("prompt")?.as_str()?;
    let is_its = |it: &ConversationListing| {
        call.function_name == "task"
            && !prompt.trim().is_empty()
            && it.first_message.ends_with(prompt)
    };
    Some(subagents.remove(subagents.iter().position(is_its)?).id)
}
