//! The part of Harbor's Agent Trajectory Interchange Format that a run fills in.

use proofmark_model::{ToolCall, ToolDefinition, Usage};
use serde::Serialize;
use serde_json::{Map, Value, json};

/// The first version that can embed one trajectory in another.
const VERSION: &str = "ATIF-v1.7";

/// A run in ATIF. It serializes to the whole document.
#[derive(Debug, Serialize)]
pub struct Trajectory {
    schema_version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) session_id: Option<String>,
    pub(super) trajectory_id: String,
    pub(super) agent: AtifAgent,
    pub(super) steps: Vec<AtifStep>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) notes: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    final_metrics: Option<Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub(super) extra: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) subagent_trajectories: Vec<Trajectory>,
}

#[derive(Debug, Serialize)]
pub(super) struct AtifAgent {
    name: &'static str,
    version: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_definitions: Vec<Value>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum AtifSource {
    System,
    User,
    Agent,
}

#[derive(Debug, Serialize)]
pub(super) struct AtifStep {
    step_id: usize,
    source: AtifSource,
    message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<AtifToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observation: Option<AtifObservation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metrics: Option<Value>,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub extra: Value,
}

#[derive(Debug, Serialize)]
pub(super) struct AtifToolCall {
    pub tool_call_id: String,
    pub function_name: String,
    pub arguments: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra: Option<Value>,
}

#[derive(Debug, Default, Serialize)]
struct AtifObservation {
    results: Vec<Value>,
}

impl Trajectory {
    pub(super) fn new(id: String, model: Option<String>) -> Self {
        Self {
            schema_version: VERSION,
            session_id: None,
            trajectory_id: id,
            agent: AtifAgent {
                name: "proofmark",
                version: env!("CARGO_PKG_VERSION"),
                model_name: model,
                tool_definitions: Vec::new(),
            },
            steps: Vec::new(),
            notes: None,
            final_metrics: None,
            extra: Value::Null,
            subagent_trajectories: Vec::new(),
        }
    }

    pub(super) fn add(&mut self, source: AtifSource, message: String) -> &mut AtifStep {
        self.steps.push_mut(AtifStep {
            step_id: self.steps.len() + 1,
            source,
            message,
            tool_calls: Vec::new(),
            observation: None,
            metrics: None,
            extra: Value::Null,
        })
    }

    pub(super) fn set_tools(&mut self, tools: &[ToolDefinition]) {
        let definition = |tool| json!({"type": "function", "function": tool});
        self.agent.tool_definitions = tools.iter().map(definition).collect();
    }

    pub(super) fn total(&mut self, usage: Usage) {
        self.final_metrics = Some(json!({
            "total_prompt_tokens": usage.input_tokens,
            "total_completion_tokens": usage.output_tokens,
            "total_cached_tokens": usage.cached_tokens,
            "total_cost_usd": usage.cost,
            "total_steps": self.steps.len(),
        }));
    }

    /// The value by which an observation refers to this trajectory.
    pub(super) fn reference(&self) -> Value {
        json!([{"trajectory_id": self.trajectory_id}])
    }
}

impl AtifStep {
    pub fn observe(&mut self, result: Value) {
        self.observation.get_or_insert_default().results.push(result);
    }

    pub fn set_usage(&mut self, usage: Usage) {
        self.metrics = Some(json!({
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens,
            "cost_usd": usage.cost,
        }));
    }
}

impl From<ToolCall> for AtifToolCall {
    /// ATIF takes only an object as arguments, and a model may write anything.
    fn from(call: ToolCall) -> Self {
        let arguments = serde_json::from_str(&call.arguments).ok();
        Self {
            tool_call_id: call.id,
            function_name: call.name,
            extra: arguments.is_none().then(|| json!({"malformed_arguments": call.arguments})),
            arguments: arguments.unwrap_or_default(),
        }
    }
}
