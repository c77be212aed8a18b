//! `ask_user`: asks the user a question. The tool is offered only in interactive sessions.

use proofmark_model::ToolDefinition;

use super::ToolError;
use crate::{InteractiveUser, UserQuestion};

const MAX_CHOICES: usize = 8;

pub(super) fn definition() -> ToolDefinition {
    serde_json::from_str(include_str!("ask_user.json")).expect("the definition is valid")
}

pub(super) fn run(
    question: &UserQuestion,
    user: Option<&dyn InteractiveUser>,
) -> Result<String, ToolError> {
    if question.choices.len() > MAX_CHOICES {
        return Err(ToolError::Recoverable(format!(
            "Not asked: offer at most {MAX_CHOICES} choices."
        )));
    }
    match user.and_then(|user| user.answer(question)) {
        Some(answer) => Ok(format!("The user answered: {answer}")),
        None => Err(ToolError::Recoverable(
            "There is no answer. Take the option that can be undone, and say that you did.".into(),
        )),
    }
}
