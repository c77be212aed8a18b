//! Compares the whole first request in each wire format with a golden file. `UPDATE_GOLDEN=1`
//! rewrites the files.

use std::env::consts::{ARCH, OS};
use std::path::Path;
use std::{env, fs};

use proofmark_agent::{Agent, AgentSettings, Budget, Limits};
use proofmark_exec::Cancel;
use proofmark_model::scripted::{Reply, Server};
use proofmark_model::{Client, ModelSettings};

use crate::project::Project;

const MODELS: [(&str, &str); 3] = [
    ("chat", "local/scripted"),
    ("messages", "anthropic/claude-opus-5-5"),
    ("responses", "openai/gpt-6.2-sol"),
];

fn first_request(model: &str) -> String {
    let project = Project::new().with("AGENTS.md", "Use tabs.");
    let server = Server::start(vec![Reply::text("Done.")]).unwrap();
    let (model, base_url) = (Some(model.into()), Some(server.base_url()));
    let settings = ModelSettings { model, base_url, ..ModelSettings::default() };
    let client = Client::new(&settings, &|name| name.ends_with("_API_KEY").then(|| "dummy".into()));
    let (client, budget) = (client.unwrap(), Budget::new(Limits::default()));
    let mut agent = Agent::new(&client, &budget, AgentSettings::default());
    agent.send("Do the task.", &project.sandbox, &Cancel::default(), &drop).unwrap();
    let mut request = server.requests().remove(0);
    // The key is a hash of the prompt, which holds the temporary folder's path.
    request.get_mut("prompt_cache_key").into_iter().for_each(|key| *key = "KEY".into());
    format!("{request:#}\n")
        .replace(project.sandbox.cwd().to_str().unwrap(), "FOLDER")
        .replace(&format!("{OS} on {ARCH}"), "OS on ARCH")
}

#[test]
fn the_first_request_is_as_its_golden_file_has_it() {
    for (format, model) in MODELS {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agent/golden");
        let (path, request) = (folder.join(format!("{format}.json")), first_request(model));
        if env::var_os("UPDATE_GOLDEN").is_some() {
            fs::write(&path, &request).unwrap();
        }
        assert_eq!(request, fs::read_to_string(path).unwrap(), "{format}");
    }
}
