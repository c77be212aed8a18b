//! What the requests to each provider hold: prices, reasoning, caching, addresses and windows.

use serde_json::{Value, json};

use super::{KEY, run, with_keys};
use crate::harness::Project;
use crate::harness::model::{Reply, Server, bash, done, serve};

#[test]
fn each_preset_has_its_path_and_key_and_keeps_a_cost_limit() {
    for (model, path) in [
        ("gemini/gemini-3.5-flash", "chat/completions"),
        ("anthropic/claude-sonnet-5-5", "messages"),
        ("openrouter/anthropic/claude-sonnet-5.5", "chat/completions"),
        ("mistral/mistral-medium-latest", "chat/completions"),
        ("groq/openai/gpt-oss-120b", "chat/completions"),
        ("xai/grok-4.7", "chat/completions"),
        ("azure/gpt-6.2-sol", "responses"),
        ("bedrock/anthropic.claude-opus-5-5", "messages"),
        ("vertex/google/gemini-3.5-flash", "chat/completions"),
        ("vertex/claude-opus-5-5", "publishers/anthropic/models/claude-opus-5-5:streamrawpredict"),
    ] {
        let server = serve([done()]);

        let ran = run(&with_keys(), &server, model, &["--max-cost=1"]);

        assert!(ran.exits(0).result()["usage"]["cost"].as_f64() > Some(0.0), "{model}");
        let head = &server.heads()[0];
        let key =
            if model.starts_with("anthropic") { "x-api-key:" } else { "authorization: bearer" };
        assert!(
            head.starts_with(&format!("post /v1/{path} "))
                && head.contains(&format!("{key} {KEY}")),
            "{head}"
        );
    }
}

fn first_request(project: &Project, model: &str, flags: &[&str]) -> Value {
    let server = serve([done()]);
    run(project, &server, model, flags).exits(0);
    server.requests().remove(0)
}

#[test]
fn claude_is_cached_through_every_route() {
    let (project, mark) = (with_keys(), json!({"type": "ephemeral"}));

    assert_eq!(
        first_request(&project, "openrouter/anthropic/claude-opus-5.5", &[])["cache_control"],
        mark
    );
    assert_eq!(
        first_request(&project, "openrouter/openai/gpt-6.2-sol", &[])["cache_control"],
        Value::Null
    );
    let [bedrock, vertex] = ["bedrock/anthropic.claude-opus-5-5", "vertex/claude-opus-5-5"]
        .map(|it| first_request(&project, it, &[]));
    for request in [&bedrock, &vertex] {
        assert_eq!(
            [&request["cache_control"], &request["messages"][0]["content"][0]["cache_control"]],
            [&Value::Null, &mark]
        );
    }
    assert_eq!(
        [&vertex["model"], &vertex["anthropic_version"]],
        [&Value::Null, &json!("vertex-2023-10-16")]
    );
}

#[test]
fn an_effort_takes_the_form_that_the_model_takes() {
    let project = with_keys();
    for (model, expected) in [
        (
            "anthropic/claude-opus-5-5",
            json!({"thinking": {"type": "adaptive"}, "output_config": {"effort": "high"}}),
        ),
        (
            "anthropic/claude-haiku-4-5",
            json!({"thinking": {"type": "enabled", "budget_tokens": 16384}}),
        ),
        ("openai/gpt-6.2-sol", json!({"reasoning": {"effort": "high"}})),
        ("openai/gpt-4.1", json!({})),
    ] {
        let mut request = first_request(&project, model, &["--effort=high"]);

        request
            .as_object_mut()
            .unwrap()
            .retain(|name, _| ["thinking", "output_config", "reasoning"].contains(&&**name));
        assert_eq!(request, expected, "{model}");
    }
    run(&project, &serve([]), "anthropic/claude-haiku-4-5", &["--effort=hihg"])
        .fails(2, "no effort \"hihg\"");
}

#[test]
fn reasoning_is_asked_for_and_reported_only_on_demand() {
    for model in ["deepseek/deepseek-flash", "anthropic/claude-opus-5-5", "openai/gpt-6.2-sol"] {
        let (project, reply) = (with_keys(), done().after_reasoning("Hm."));
        assert_eq!(
            run(&project, &serve([reply.clone()]), model, &[]).events("reasoning_delta").len(),
            0
        );
        project.configure("show_reasoning = true");
        let server = serve([reply]);

        let ran = run(&project, &server, model, &[]);

        assert_eq!(ran.events("reasoning_delta")[0]["text"], "Hm.", "{model}");
        let request = &server.requests()[0];
        let asks = request["thinking"]["display"] == "summarized"
            || request["reasoning"]["summary"] == "auto";
        assert_eq!(asks, !model.starts_with("deepseek"));
    }
}

#[test]
fn ollama_is_never_sent_more_than_the_window_that_it_serves() {
    let mut replies = vec![done(), bash("seq 2 3000"), bash("seq 3000")];
    let script = move |request: &Value| match request.to_string().contains("Your context is full") {
        true => Reply::text("I counted."),
        false => replies.pop().unwrap(),
    };
    let server = Server::respond(script).unwrap().with_ollama_window("qwen:latest", 4096);
    let project = with_keys();

    let ran = run(&project, &server, "ollama/qwen", &[]);

    assert!(
        ran.exits(0).events("notice")[0]["message"]
            .as_str()
            .unwrap()
            .contains("window of 4096 tokens")
    );
    assert_eq!(ran.events("compacted").len(), 2);
    assert!(server.requests().iter().all(|it| it.to_string().len() < 4 * 4096));

    let (sent, task) = (server.requests().len(), "A long task. ".repeat(2000));
    super::ask(&project, &server, "ollama/qwen", &["run", &task]).exits(4).says("context");
    assert_eq!(server.requests().len(), sent);
}
