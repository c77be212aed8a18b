//! Asks a role for a structured answer, and asks again while the answer is invalid.

use std::cell::Cell;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::brief::bullets;
use crate::error::StepResult;
use crate::role_session::RoleSession;
use crate::{Error, RunEvent};

/// The most invalid answers that one process pays for. Answers replayed from the journal are free.
const ATTEMPTS: usize = 3;
const PROBLEMS_SHOWN: usize = 20;

pub const WHOLE_ANSWER: &str = "Give the whole JSON object again.";
const ONLY_THE_FAULTY_PARTS: &str = "It has kept all the rest. Answer with a JSON object that holds \
    only the entries which you correct or add. To withdraw a faulty entry, give its key without \
    it, even as an empty list.";

/// An answer that can be used, or what is wrong with it.
pub type Validated<T> = Result<T, Vec<String>>;

pub fn valid_unless<T>(problems: Vec<String>, usable: T) -> Validated<T> {
    if problems.is_empty() { Ok(usable) } else { Err(problems) }
}

/// One answer of a role, from which the caller takes each key that it knows. A faulty entry is
/// refused by itself, and does not spoil the others.
pub struct AnswerParts {
    keys: Map<String, Value>,
    problems: Vec<String>,
    /// How many answers the role gave before this one.
    earlier: usize,
}

impl AnswerParts {
    pub fn has(&self, key: &str) -> bool {
        self.keys.get(key).is_some_and(|it| !it.is_null())
    }

    /// How many problems the answer has so far.
    pub fn problems(&self) -> usize {
        self.problems.len()
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &str) -> Option<T> {
        let value = self.keys.remove(key).filter(|it| !it.is_null())?;
        self.parsed(value, &format!("`{key}`"))
    }

    pub fn take_list<T: DeserializeOwned>(&mut self, key: &str) -> Vec<T> {
        let entries = (1..).zip(self.take::<Vec<Value>>(key).unwrap_or_default());
        entries.filter_map(|(at, it)| self.parsed(it, &format!("Entry {at} of `{key}`"))).collect()
    }

    fn parsed<T: DeserializeOwned>(&mut self, value: Value, what: &str) -> Option<T> {
        let refuse = |error| self.refuse(format!("{what} does not fit the schema: {error}."));
        serde_json::from_value(value).map_err(refuse).ok()
    }

    pub fn refuse(&mut self, problem: String) {
        self.problems.push(problem);
    }

    /// Whether the role has a try left for a problem that need not be mended.
    pub fn has_spare_try(&self) -> bool {
        self.earlier + 1 < ATTEMPTS
    }
}

/// Sends a role its brief with the JSON schema of `A`, and gives each answer to `take`. While `take`
/// refuses some entries, the role is asked again for those alone.
pub fn ask_in_parts<A: JsonSchema>(
    mut session: RoleSession,
    instructions: &str,
    sections: &str,
    mut take: impl FnMut(&mut AnswerParts) -> StepResult<()>,
) -> StepResult<()> {
    let (schema, has_kept_parts, mut answers) = (schema_of::<A>(), Cell::new(false), 0);
    let brief = json_brief(instructions, &schema, sections);
    let how_to_answer = || if has_kept_parts.get() { ONLY_THE_FAULTY_PARTS } else { WHOLE_ANSWER };
    ask_until_valid(&mut session, brief, how_to_answer, |answer| {
        answers += 1;
        let keys: Map<String, Value> = match parse(answer) {
            Ok(keys) => keys,
            Err(problem) => return Ok(Err(vec![problem])),
        };
        let required = schema["required"].as_array().into_iter().flatten().flat_map(Value::as_str);
        let mut missing = required.filter(|key| keys.get(*key).is_none_or(Value::is_null));
        if let Some(key) = missing.next().filter(|_| !has_kept_parts.get()) {
            return Ok(Err(vec![format!("It does not fit the schema: `{key}` is missing.")]));
        }
        has_kept_parts.set(true);
        let mut parts = AnswerParts { keys, problems: Vec::new(), earlier: answers - 1 };
        take(&mut parts)?;
        let unknown = parts.keys.keys().map(|key| format!("The schema has no key `{key}`."));
        Ok(valid_unless(unknown.chain(parts.problems).collect(), ()))
    })
}

/// Sends a role its brief with the JSON schema of `A`, and returns the first answer that parses as
/// `A` and passes `check`.
pub fn ask_for_json<A: DeserializeOwned + JsonSchema, T>(
    mut session: RoleSession,
    instructions: &str,
    sections: &str,
    mut check: impl FnMut(A) -> StepResult<Validated<T>>,
) -> StepResult<T> {
    let brief = json_brief(instructions, &schema_of::<A>(), sections);
    ask_until_valid(
        &mut session,
        brief,
        || WHOLE_ANSWER,
        |answer| match parse(answer) {
            Ok(answer) => check(answer),
            Err(problem) => Ok(Err(vec![problem])),
        },
    )
}

fn schema_of<A: JsonSchema>() -> Value {
    let generator =
        SchemaSettings::draft2020_12().with(|it| it.meta_schema = None).into_generator();
    generator.into_root_schema_for::<A>().to_value()
}

fn json_brief(instructions: &str, schema: &Value, sections: &str) -> String {
    format!(
        "{instructions}\nEnd your last message with one JSON object that starts on a line of its \
         own and fits this schema:\n\n    {schema}\n{sections}"
    )
}

/// Sends `message`, and then the problems that `check` finds in each answer, until it finds none.
/// `how_to_answer` gives the sentence that follows the problems.
pub fn ask_until_valid<T>(
    session: &mut RoleSession,
    mut message: String,
    how_to_answer: impl Fn() -> &'static str,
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
            "The machine did not take that answer as it is:\n\n{}\n{}",
            bullets(&problems),
            how_to_answer()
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
