//! A scripted reply as the events of an Anthropic message.

use serde_json::{Value, json};

use super::reply::{ReplyContent, RequestInfo, StreamEvents};

pub(super) fn stream(reply: &ReplyContent, request: &RequestInfo) -> StreamEvents {
    let mut content = vec![json!({"type": "message_start", "message": {
        "id": request.id("msg", 0),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": [],
        "stop_reason": null,
        "usage": {"input_tokens": request.input_tokens(), "output_tokens": 1},
    }})];
    for (index, (block, deltas)) in blocks(reply, request).into_iter().enumerate() {
        let event = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
        content
            .push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        content.extend(deltas.into_iter().map(event));
        content.push(json!({"type": "content_block_stop", "index": index}));
    }

    let stop_reason = match reply {
        ReplyContent { truncated: true, .. } => "max_tokens",
        ReplyContent { calls, .. } if calls.is_empty() => "end_turn",
        _ => "tool_use",
    };
    let last = json!({
        "type": "message_delta",
        "delta": {"stop_reason": stop_reason},
        "usage": {"output_tokens": reply.output_tokens()},
    });
    StreamEvents { content, ending: vec![last, json!({"type": "message_stop"})] }
}

pub(super) fn error(message: &str) -> Value {
    json!({"type": "error", "error": {"type": "overloaded_error", "message": message}})
}

/// Each content block in its initial state, with the deltas that complete it.
fn blocks(reply: &ReplyContent, request: &RequestInfo) -> Vec<(Value, Vec<Value>)> {
    let mut blocks = Vec::new();
    if let Some(reasoning) = &reply.reasoning {
        let deltas = vec![
            json!({"type": "thinking_delta", "thinking": reasoning}),
            json!({"type": "signature_delta", "signature": request.id("signature", 0)}),
        ];
        blocks.push((json!({"type": "thinking", "thinking": "", "signature": ""}), deltas));
    }
    if !reply.text.is_empty() {
        let deltas = reply.words().map(|word| json!({"type": "text_delta", "text": word}));
        blocks.push((json!({"type": "text", "text": ""}), deltas.collect()));
    }
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let id = request.id("call", index);
        let block = json!({"type": "tool_use", "id": id, "name": name, "input": {}});
        blocks.push((block, vec![json!({"type": "input_json_delta", "partial_json": arguments})]));
    }
    blocks
}
