//! Tests the agent against what real providers send and demand, as their SDKs and docs describe it.

mod credentials;
mod images;
mod live_check;
mod replies;
mod requests;

use crate::harness::model::Server;
use crate::harness::{Project, Ran};

const KEY: &str = "dummy-key-0123456789";

/// A folder whose user has a key for each provider that takes one.
fn with_keys() -> Project {
    let mut project = Project::folder();
    for name in [
        "ANTHROPIC",
        "AZURE_OPENAI",
        "DEEPSEEK",
        "GEMINI",
        "GROQ",
        "MISTRAL",
        "OPENAI",
        "OPENROUTER",
        "XAI",
    ] {
        project.set_env(&format!("{name}_API_KEY"), KEY);
    }
    ["AWS_BEARER_TOKEN_BEDROCK", "CLOUDSDK_AUTH_ACCESS_TOKEN"]
        .iter()
        .for_each(|it| project.set_env(it, KEY));
    project.set_env("PROOFMARK_RETRY_DELAY", "0.001");
    project
}

/// Runs `proofmark` with `args`, and with `server` in the place of `model`'s provider.
fn ask(project: &Project, server: &Server, model: &str, args: &[&str]) -> Ran {
    project.proofmark(
        &[args, &["--json", "--model", model, "--base-url", &server.base_url()]].concat(),
    )
}

fn run(project: &Project, server: &Server, model: &str, flags: &[&str]) -> Ran {
    ask(project, server, model, &[&["run", "Go"], flags].concat())
}
