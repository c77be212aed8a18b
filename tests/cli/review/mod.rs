//! Tests `proofmark review` and `proofmark probe`, and the verifier that ends a solo `solve`.

mod answers;
mod command;
mod measure;
mod probes;
mod similar_code;
mod solve;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::model::{Server, write};
use crate::harness::team::*;
use crate::harness::{Project, Ran, cart};

/// The cart, with an uncommitted change that passes the gate and does half of [`TASK`].
fn half_done() -> Project {
    let project = cart::project();
    project.sh(HALF);
    project
}

fn all_done() -> Project {
    let project = half_done();
    project.sh(REST);
    project
}

fn verifier(acts: impl IntoIterator<Item = Act>) -> Server {
    Script::default().on(VERIFIER, acts).serve()
}

/// The steps of a verifier that tries `script` with `compare`.
fn compare(script: &str) -> [Act; 2] {
    [
        Act::Reply(write(&[("$PROOFMARK_SCRATCH/try.sh", script)])),
        run(r#"sh "$PROOFMARK_SCRATCH/compare" "$PROOFMARK_SCRATCH/try.sh""#),
    ]
}

fn name_of(script: &str) -> String {
    proofmark_gate::review::Probe::name_of(script)
}

/// The steps of a verifier that shows, with `compare`, that the second requirement is unmet.
fn catching() -> Vec<Act> {
    let mut answer = with_contract(objection());
    answer["objections"][0]["probe"] = json!(name_of(PROBE));
    compare(PROBE).into_iter().chain([say(answer)]).collect()
}

/// An approval of both requirements, with this one objection besides.
fn objecting(objection: Value) -> Act {
    let mut answer = with_contract(approval());
    answer["objections"] = json!([objection]);
    say(answer)
}

/// The last message that the server has got.
fn last_message(server: &Server) -> String {
    let request = server.requests().pop().unwrap();
    request["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap().into()
}

impl Project {
    /// `proofmark review` with the cart's check, not yet started.
    fn reviewing(&self, server: &Server, args: &[&str]) -> Command {
        self.with_model(server, &[&["review", "--check", cart::CHECK], args].concat())
    }

    /// Runs `proofmark review --json` on [`TASK`].
    fn review(&self, server: &Server, args: &[&str]) -> Ran {
        Ran::of(&mut self.reviewing(server, &[&["--json", "--task", TASK], args].concat()))
    }
}
