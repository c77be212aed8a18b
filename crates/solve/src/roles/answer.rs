//! Asks a role for a structured answer, and asks again while the answer is invalid.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::brief::bullets;
use crate::error::StepResult;
use crate::role_session::RoleSession;
use crate::{Error, RunEvent};

/// The most invalid answers that one process pays for. Answers replayed from the journal are free.
const ATTEMPTS: usize = 3;
const PROBLEMS_SHOWN: usize = 20;

/// An answer that can be used, or what is wrong with it.
pub type Validated<T> = Result<T, Vec<String>>;

pub fn valid_unless<T>(problems: Vec<String>, usable: T) -> Validated<T> {
    if problems.is_empty() { Ok(usable) } else { Err(problems) }
}

/// Sends a role its brief with the JSON schema of `A`, and returns the first answer that parses as
/// `A` and passes `check`.
pub fn ask_for_json<A: DeserializeOwned + JsonSchema, T>(
    mut session: RoleSession,
    instructions: &str,
    sections: &str,
    mut check: impl FnMut(A) -> StepResult<Validated<T>>,
) -> StepResult<T> {
    let schema = SchemaSettings::draft2020_12().with(|it| it.meta_schema = None).into_generator();
    let schema = schema.into_root_schema_for::<A>().to_value();
    let brief = format!(
        "{instructions}\nEnd your last message with one JSON object that starts on a line of its \
         own and fits this schema:\n\n    {schema}\n{sections}"
    );
    ask_until_valid(&mut session, brief, |answer| match parse(answer) {
        Ok(answer) => check(answer),
        Err(problem) => Ok(Err(vec![problem])),
    })
}

/// Sends `message`, and then the problems that `check` finds in each answer, until it finds none.
pub fn ask_until_valid<T>(
    session: &mut RoleSession,
    mut message: String,
    mut check: impl FnMut(&str) -> StepResult<Validated<T>>,
) -> StepResult<T> {
    let mut paid_for = 0;
    loop {
        let is_new = !session.is_replaying()?;
        let mut problems = match check(&session.ask(&message)?)? {
            Ok(usable) => return Ok(usable),
            Err(problems) => problems,
        };
        problems.truncate(PROBLEMS_SHOWN);
        message = format!(
            "The machine did not take that answer:\n\n{}\nGive the whole JSON object again.",
            bullets(&problems)
        );
        if is_new {
            paid_for += 1;
            tracing::debug!(role = %session.role, attempt = paid_for, problems = problems.len(), "refused an answer");
            let (role, problem) = (session.role.clone(), problems[0].lines().take(1).collect());
            session.context.solver.report(RunEvent::AnswerRefused { role: role.clone(), problems });
            if paid_for == ATTEMPTS {
                return Err(Error::Unusable { role, problem }.into());
            }
        }
    }
}

/// Parses the last JSON object that starts a line, or is the first in the text. If that object is
/// broken, this fails instead of using an earlier draft.
pub fn parse<A: DeserializeOwned>(answer: &str) -> Result<A, String> {
    let braces = answer.match_indices('{').map(|(start, _)| start);
    let starts_a_line = |&start: &usize| answer[..start].ends_with('\n');
    let starts = braces.clone().take(1).chain(braces.skip(1).filter(starts_a_line));
    let (mut last, mut end) = (None, 0);
    for start in starts {
        if start >= end {
            let mut values =
                serde_json::Deserializer::from_str(&answer[start..]).into_iter::<Value>();
            last = values.next();
            end = start + values.byte_offset();
        }
    }
    let value = last.ok_or("It holds no JSON object.")?;
    let value = value.map_err(|error| format!("Its JSON is broken: {error}."))?;
    serde_json::from_value(value).map_err(|error| format!("It does not fit the schema: {error}."))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn the_last_object_is_the_answer() {
        for (answer, found) in [
            (r#"{"n": 1}"#, Some(1)),
            (r#"Here it is: {"n": 1}. That is all."#, Some(1)),
            ("A set {x} first.\r\n```json\r\n{\r\n\"n\": 2}\r\n```\r\nMind f() {}.", Some(2)),
            ("{\"n\": 1}\nNo, rather:\n{\"n\": 3}", Some(3)),
            ("{\"n\": 1}\nNo, rather:\n{\"n\": 3,", None),
            ("Looks good to me.", None),
        ] {
            let parsed = parse::<HashMap<String, u8>>(answer).ok().map(|it| it["n"]);
            assert_eq!(parsed, found, "{answer}");
        }
    }
}
