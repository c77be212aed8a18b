//! Redacts the strings inside JSON, and inside anything that can be written as JSON.

use std::borrow::Cow;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::redact;

/// Redacts every string in `json`. Each string is decoded first, so that an escape sequence cannot
/// hide a secret and a marker cannot break an escape sequence.
pub fn redact_json(json: &str) -> Cow<'_, str> {
    let (mut redacted, mut done, mut at) = (String::new(), 0, 0);
    while let Some(start) = json[at..].find('"').map(|found| at + found) {
        let Some(end) = end_of_string(json, start) else { break };
        let decoded: Cow<str> = match &json[start + 1..end - 1] {
            plain if !plain.contains('\\') => plain.into(),
            escaped => serde_json::from_str(&json[start..end]).map_or(escaped.into(), Cow::Owned),
        };
        if let Cow::Owned(changed) = redact(&decoded) {
            redacted.extend([&json[done..start], &serde_json::Value::from(changed).to_string()]);
            done = end;
        }
        at = end;
    }
    if done == 0 { json.into() } else { (redacted + &json[done..]).into() }
}

fn end_of_string(json: &str, start: usize) -> Option<usize> {
    let mut is_escaped = false;
    let closing = json.bytes().skip(start + 1).position(|byte| {
        let closes = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        closes
    });
    closing.map(|length| start + length + 2)
}

/// A copy of `value` with all its strings redacted, or `None` if it holds no secret.
pub fn redact_fields<T: Serialize + DeserializeOwned>(value: &T) -> serde_json::Result<Option<T>> {
    match redact_json(&serde_json::to_string(value)?) {
        Cow::Borrowed(_) => Ok(None),
        Cow::Owned(json) => serde_json::from_str(&json).map(Some),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_token_after_an_escape_is_found_and_the_json_stays_valid() {
        let token = "AKIA0123456789ABCDEF";
        let json = json!({token: [format!("\\\"\n{token}\\"), 1, "é"]}).to_string();

        let redacted: Value = serde_json::from_str(&redact_json(&json)).unwrap();

        let marker = redact(token).into_owned();
        assert_eq!(redacted, json!({&marker: [format!("\\\"\n{marker}\\"), 1, "é"]}));
    }
}
