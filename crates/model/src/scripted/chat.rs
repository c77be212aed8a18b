//! A scripted reply as the chunks of a chat completion.

use serde_json::{Value, json};

use super::reply::{ReplyContent, RequestInfo, StreamEvents};

pub(super) fn stream(reply: &ReplyContent, request: &RequestInfo) -> StreamEvents {
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        json!({
            "id": request.id("chatcmpl", 0),
            "object": "chat.completion.chunk",
            "created": 0,
            "model": "scripted",
            "choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}],
        })
    };
    let mut deltas = vec![json!({"role": "assistant"})];
    deltas.extend(reply.reasoning.iter().map(|text| json!({"reasoning_content": text})));
    deltas.extend(reply.words().map(|word| json!({"content": word})));
    deltas.extend(reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({"tool_calls": [{
            "index": index,
            "id": request.id("call", index),
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }]})
    }));

    let finish_reason = match reply {
        ReplyContent { truncated: true, .. } => "length",
        ReplyContent { calls, .. } if calls.is_empty() => "stop",
        _ => "tool_calls",
    };
    let (input, output) = (request.input_tokens(), reply.output_tokens());
    let mut last = chunk(json!({}), Some(finish_reason));
    last["usage"] = json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output});
    StreamEvents {
        content: deltas.into_iter().map(|delta| chunk(delta, None)).collect(),
        ending: vec![last, "[DONE]".into()],
    }
}

pub(super) fn error(message: &str) -> Value {
    json!({"error": {"type": "server_error", "message": message}})
}
