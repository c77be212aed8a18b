//! Tests of behaviour that all wire formats share, and of what Messages and Responses each require.

use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, Conversation, Message, ModelSettings, ProviderConfig, WireFormat};
use serde_json::{Value, json};

use crate::ask::*;
use crate::raw_server::{RawResponse, RawServer};

const MODELS: [&str; 3] = ["deepseek/m", "anthropic/m", "openai/m"];

fn reasoned_call() -> Reply {
    Reply::calls("Look.", [("bash", json!({"x": 1}))]).after_reasoning("Hm.")
}

/// The request sent to the model `reader`, after the model `writer` made a tool call and `edit`
/// changed the conversation.
fn request_after_model_switch(writer: &str, reader: &str, edit: fn(&mut Conversation)) -> Value {
    let server = Server::start(vec![reasoned_call(), Reply::text("")]).unwrap();
    let mut conversation = question();
    let reply = ask(&client(writer, server.base_url()), &conversation).result.unwrap();
    let call_id = reply.calls[0].id.clone();
    let logged = serde_json::to_string(&Message::Assistant(reply)).unwrap();
    let result = Message::ToolResult { call_id, ok: true, output: "1".into() };
    conversation.messages.extend([serde_json::from_str(&logged).unwrap(), result]);
    edit(&mut conversation);
    ask(&client(reader, server.base_url()), &conversation).result.unwrap();
    server.requests().remove(1)
}

#[test]
fn reasoning_goes_back_only_to_the_model_that_wrote_it() {
    for (writer, reader) in MODELS.into_iter().flat_map(|one| MODELS.map(|other| (one, other))) {
        let request = request_after_model_switch(writer, reader, |_| ()).to_string();
        assert_eq!(request.contains("Hm."), writer == reader, "{writer}: {request}");
        assert_eq!(request.matches("Look.").count(), 1, "{request}");
        assert_eq!(request.matches("call_1_0").count(), 2, "{request}");
    }
}

#[test]
fn anthropic_gets_signed_thinking_back_until_what_preceded_it_is_edited() {
    let first_block = |edit| {
        request_after_model_switch("anthropic/m", "anthropic/m", edit)["messages"][1]["content"][0]
            .clone()
    };
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "signature_1_0"});
    assert_eq!(first_block(|_| ()), thinking);
    assert_eq!(first_block(|it| it.system.push('!')), json!({"type": "text", "text": "Look."}));
}

#[test]
fn openai_gets_encrypted_reasoning_and_phases_back() {
    let input = &request_after_model_switch("openai/m", "openai/m", |_| ())["input"];
    assert_eq!(input[1]["encrypted_content"], "signature_1_0");
    assert_eq!(input[2]["phase"], "commentary");
}

#[test]
fn gemini_gets_a_stand_in_signature_for_another_models_call() {
    let call =
        &request_after_model_switch("openai/m", "gemini/m", |_| ())["messages"][2]["tool_calls"][0];
    let signature = &call["extra_content"]["google"]["thought_signature"];
    assert_eq!(signature, "skip_thought_signature_validator");
}

#[test]
fn empty_arguments_are_an_object_and_cut_ones_are_not_repaired() {
    for model in MODELS {
        for (sent, expected) in [("", "{}"), ("null", "{}"), ("{\"x\":", "{\"x\":")] {
            let reply = Reply::raw_call("bash", sent).truncated();
            let reply = ask_script(model, vec![reply]).result.unwrap();
            assert_eq!((reply.calls[0].arguments.as_str(), reply.truncated), (expected, true));
        }
    }
}

#[test]
fn anthropics_calls_need_no_index_and_its_reads_may_end_anywhere() {
    for index in [json!(null), json!(0)] {
        let call = |id, arguments| {
            let block = json!({"type": "tool_use", "id": id, "name": "bash", "input": {}});
            let delta = json!({"type": "input_json_delta", "partial_json": arguments});
            [
                json!({"type": "content_block_start", "index": index, "content_block": block}),
                json!({"type": "content_block_delta", "index": index, "delta": delta}),
            ]
        };
        let end = json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}});
        let events = call("a", "{\"é\":1}").into_iter().chain(call("b", "{}")).chain([end]);
        let stream: String =
            events.map(|it| format!(": hi\rdata:\n\ndata: {it}\r\n\r\n")).collect();
        let calls = WireFormat::Messages.decode(stream.as_bytes().chunks(1)).unwrap().calls;
        let calls: Vec<_> = calls.iter().map(|it| format!("{} {}", it.id, it.arguments)).collect();
        assert_eq!(calls, ["a {\"é\":1}", "b {}"]);
    }
}

#[test]
fn a_refused_key_fails_at_once_naming_its_variable() {
    for (model, variable) in [("anthropic/m", "ANTHROPIC_API_KEY"), ("openai/m", "OPENAI_API_KEY")]
    {
        for status in [401, 402] {
            let error = ask_script(model, vec![Reply::error(status, "no")]).result.unwrap_err();
            assert!(error.to_string().contains(variable), "{error}");
        }
    }
}

#[test]
fn a_provider_from_config_has_its_own_format_key_and_window() {
    let refusal = "HTTP/1.1 400 No\r\nConnection: close\r\n\r\n";
    let server = RawServer::start(vec![RawResponse::Whole(refusal.into())]);
    let acme = ProviderConfig {
        wire_format: WireFormat::Messages,
        base_url: Some(server.base_url.replace("/v1", "/acme")),
        key_variable: Some("ACME_API_KEY".into()),
        context_window: 8000.try_into().ok(),
        ..ProviderConfig::default()
    };
    let (model, providers) = (Some("acme/m".into()), [("acme".into(), acme)].into());
    let settings = ModelSettings { model, providers, ..ModelSettings::default() };
    let client = Client::new(&settings, &with_keys).unwrap();
    assert_eq!((client.context_window(), client.max_output_tokens()), (Some(8000), Some(2000)));
    ask(&client, &question()).result.unwrap_err();
    let head = server.next_served().head;
    assert!(head.starts_with("POST /acme/v1/messages "), "{head}");
    assert!(head.contains(&format!("x-api-key: {KEY}")) && head.contains("anthropic-version"));
}
