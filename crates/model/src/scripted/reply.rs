//! What the scripted server answers, and how that looks on the wire.

use std::io::{self, Write};

use serde_json::{Value, json};

const BYTES_PER_TOKEN: usize = 4;

/// One answer of a script.
#[derive(Clone, Debug)]
pub struct Reply(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Turn { text: String, calls: Vec<(String, Value)> },
    Raw(Vec<u8>),
}

impl Reply {
    /// Text with no tool call, which ends an agent's turn.
    pub fn text(text: &str) -> Self {
        Reply(Kind::Turn { text: text.to_owned(), calls: Vec::new() })
    }

    /// One tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Reply::calls("", [(name, arguments)])
    }

    /// Text, and then any number of tool calls.
    pub fn calls<'a>(text: &str, calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().map(|(name, arguments)| (name.to_owned(), arguments));
        Reply(Kind::Turn { text: text.to_owned(), calls: calls.collect() })
    }

    /// An HTTP error, with the usual JSON body.
    pub fn error(status: u16, message: &str) -> Self {
        let body = json!({"error": {"message": message}}).to_string();
        Reply::raw(response(status, "application/json", &body))
    }

    /// Exactly these bytes, from the status line on. The connection is then closed.
    pub fn raw(response: impl Into<Vec<u8>>) -> Self {
        Reply(Kind::Raw(response.into()))
    }

    /// Answers the request numbered `step`, whose body had `request_bytes`.
    pub(super) fn send(
        &self,
        to: &mut impl Write,
        step: usize,
        request_bytes: usize,
    ) -> io::Result<()> {
        match &self.0 {
            Kind::Raw(bytes) => to.write_all(bytes),
            Kind::Turn { text, calls } => {
                let body = stream(text, calls, step, request_bytes);
                to.write_all(response(200, "text/event-stream", &body).as_bytes())
            }
        }
    }
}

fn stream(text: &str, calls: &[(String, Value)], step: usize, request_bytes: usize) -> String {
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        let choice = json!({"index": 0, "delta": delta, "finish_reason": finish_reason});
        json!({"object": "chat.completion.chunk", "choices": [choice]})
    };
    let mut chunks = vec![chunk(json!({"role": "assistant"}), None)];
    chunks.extend(text.split_inclusive(' ').map(|word| chunk(json!({"content": word}), None)));

    let mut output_bytes = text.len();
    for (index, (name, arguments)) in calls.iter().enumerate() {
        let arguments = arguments.to_string();
        output_bytes += name.len() + arguments.len();
        let call = json!({
            "index": index,
            "id": format!("call_{step}_{index}"),
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        });
        chunks.push(chunk(json!({"tool_calls": [call]}), None));
    }

    let mut last = chunk(json!({}), Some(if calls.is_empty() { "stop" } else { "tool_calls" }));
    let [input, output] = [request_bytes, output_bytes].map(|n| n.div_ceil(BYTES_PER_TOKEN));
    last["usage"] = json!({
        "prompt_tokens": input,
        "completion_tokens": output,
        "total_tokens": input + output,
    });
    chunks.push(last);
    chunks.iter().map(|chunk| format!("data: {chunk}\n\n")).collect::<String>() + "data: [DONE]\n\n"
}

fn response(status: u16, content_type: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status} Scripted\r\nContent-Type: {content_type}\r\nContent-Length: {}\r\n\
         Connection: close\r\n\r\n{body}",
        body.len()
    )
}
