//! States the reasoning effort in the form that each Claude model takes.

use serde_json::{Value, json};

use crate::Error;
use crate::catalogue::ReasoningControl;
use crate::format::RequestParts;

/// Anthropic refuses a smaller budget.
const MIN_BUDGET: u32 = 1024;
const BUDGETS: [(&str, u32); 6] = [
    ("none", 0),
    ("low", 2048),
    ("medium", 8192),
    ("high", 16_384),
    ("xhigh", 24_576),
    ("max", 32_000),
];

/// The tokens of thinking that `effort` stands for, with a model that takes a number.
pub(crate) fn thinking_budget(effort: &str) -> Result<u32, Error> {
    let found = BUDGETS.iter().find(|(name, _)| name.eq_ignore_ascii_case(effort));
    found.map(|(_, tokens)| *tokens).ok_or_else(|| {
        let names = BUDGETS.map(|(name, _)| name).join(", ");
        Error::setting(
            format!("this model has no effort {effort:?}"),
            format!("Use one of {names}."),
        )
    })
}

/// The top-level fields of a request that control thinking, if it needs any.
pub(super) fn fields(
    RequestParts { endpoint, max_output_tokens, .. }: &RequestParts,
) -> Option<Value> {
    match endpoint.reasoning {
        ReasoningControl::None => None,
        ReasoningControl::Budget => {
            // The budget is a part of the output limit, and must leave room for the reply itself.
            let tokens =
                thinking_budget(endpoint.effort.as_ref()?).ok()?.min((*max_output_tokens)? / 2);
            (tokens >= MIN_BUDGET)
                .then(|| json!({"thinking": {"type": "enabled", "budget_tokens": tokens}}))
        }
        ReasoningControl::Effort if endpoint.effort.is_none() && !endpoint.shows_reasoning => None,
        ReasoningControl::Effort => {
            let mut fields = json!({"thinking": {"type": "adaptive"}});
            if let Some(effort) = &endpoint.effort {
                fields["output_config"] = json!({"effort": effort});
            }
            if endpoint.shows_reasoning {
                // Newer models otherwise send only the signature of their thinking.
                fields["thinking"]["display"] = "summarized".into();
            }
            Some(fields)
        }
    }
}
