//! A scripted reply as the events of an OpenAI response.

use serde_json::{Value, json};

use super::reply::{ReplyContent, RequestInfo, StreamEvents};

pub(super) fn stream(reply: &ReplyContent, request: &RequestInfo) -> StreamEvents {
    let mut response = json!({
        "id": request.id("resp", 0),
        "object": "response",
        "created_at": 0,
        "model": "scripted",
        "status": "in_progress",
        "output": [],
        "parallel_tool_calls": true,
        "tool_choice": "auto",
        "tools": [],
    });
    let mut content = vec![json!({"type": "response.created", "response": response})];
    let items = items(reply, request);
    for (index, item) in items.iter().enumerate() {
        content.extend(item_events(item, reply).into_iter().map(|mut event| {
            event["output_index"] = index.into();
            event
        }));
    }

    let status = if reply.truncated { "incomplete" } else { "completed" };
    let (input, output) = (request.input_tokens(), reply.output_tokens());
    response["status"] = status.into();
    response["output"] = items.into();
    response["incomplete_details"] =
        reply.truncated.then(|| json!({"reason": "max_output_tokens"})).into();
    response["usage"] = json!({
        "input_tokens": input,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens": output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": input + output,
    });
    let last = json!({"type": format!("response.{status}"), "response": response});
    StreamEvents { content, ending: vec![last] }
}

pub(super) fn error(message: &str) -> Value {
    json!({"type": "error", "code": "server_error", "message": message})
}

fn items(reply: &ReplyContent, request: &RequestInfo) -> Vec<Value> {
    let reasoning = reply.reasoning.iter().map(|text| {
        json!({
            "type": "reasoning",
            "id": request.id("rs", 0),
            "summary": [{"type": "summary_text", "text": text}],
            "encrypted_content": request.id("signature", 0),
        })
    });
    let message = (!reply.text.is_empty()).then(|| {
        json!({
            "type": "message",
            "id": request.id("msg", 0),
            "role": "assistant",
            "status": "completed",
            "phase": if reply.calls.is_empty() { "final_answer" } else { "commentary" },
            "content": [output_text(&reply.text)],
        })
    });
    let calls = reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
        json!({
            "type": "function_call",
            "id": request.id("fc", index),
            "call_id": request.id("call", index),
            "name": name,
            "arguments": arguments,
        })
    });
    reasoning.chain(message).chain(calls).collect()
}

/// The events for one item: it is added empty, filled by deltas, and then sent again in full.
fn item_events(item: &Value, reply: &ReplyContent) -> Vec<Value> {
    let (id, mut opened, mut filling) = (&item["id"], item.clone(), Vec::new());
    if item["type"] == "message" {
        opened["content"] = json!([]);
        filling.push(json!({
            "type": "response.content_part.added",
            "item_id": id,
            "content_index": 0,
            "part": output_text(""),
        }));
        filling.extend(reply.words().map(|word| {
            json!({
                "type": "response.output_text.delta",
                "item_id": id,
                "content_index": 0,
                "delta": word,
                "logprobs": [],
            })
        }));
    } else if item["type"] == "reasoning" {
        filling.push(json!({
            "type": "response.reasoning_summary_text.delta",
            "item_id": id,
            "summary_index": 0,
            "delta": item["summary"][0]["text"],
        }));
    } else if item["type"] == "function_call" {
        opened["arguments"] = "".into();
        filling.push(json!({
            "type": "response.function_call_arguments.delta",
            "item_id": id,
            "delta": item["arguments"],
        }));
    }
    let mut events = vec![json!({"type": "response.output_item.added", "item": opened})];
    events.extend(filling);
    events.push(json!({"type": "response.output_item.done", "item": item}));
    events
}

fn output_text(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": []})
}
