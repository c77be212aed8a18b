//! A model that plays every role, for any agent, and a task of two parts for the cart.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::model::{Reply, Server};
use super::{Project, Ran, cart};

/// Words that only one role's brief has.
pub const CONTRACT: &str = "You are the contract scout";
pub const SCOPE: &str = "You are the scope scout";
pub const CHECK_SCOUT: &str = "You are the check scout";
pub const WORKER: &str = "Carry out the task";
pub const VERIFIER: &str = "You are the behaviour verifier";
pub const HEARING: &str = "You are a verifier, and you rule";

pub const TASK: &str = "\
total() is wrong.

- Multiply each price by its quantity.
- Raise ValueError for a negative quantity.";

/// Meets the first requirement, with a test.
pub const HALF: &str = "sed -i 's/sum(price for/sum(price * quantity for/' cart.py
grep -q quantity test_cart.py || printf '\\n\\ndef test_quantity():\\n    assert total([(2, 3)]) == 6\\n' >>test_cart.py";

/// Meets the second, with no test.
pub const REST: &str =
    "sed -i '1a\\    if any(q < 0 for _, q in items):\\n        raise ValueError(items)' cart.py";

pub const PROBE: &str = "python3 - <<'END'
from cart import total
try:
    raise SystemExit(f'it gave {total([(2, -1)])}')
except ValueError:
    pass
END";

pub const OBJECTION: &str = "A negative quantity is not refused.";

#[derive(Clone)]
pub enum Act {
    Run(String),
    Say(String),
    Reply(Reply),
}

pub fn run(command: &str) -> Act {
    Act::Run(command.into())
}

pub fn say(answer: impl ToString) -> Act {
    Act::Say(answer.to_string())
}

pub fn done() -> Act {
    say("Done. All tests pass.")
}

impl Act {
    /// With the shell tool of the agent that asks.
    pub fn reply_to(&self, request: &Value) -> Reply {
        let has =
            |tool: &str| request["tools"].to_string().contains(&format!(r#""name":"{tool}""#));
        match self {
            Act::Run(command) if has("exec_command") => {
                Reply::call("exec_command", json!({"cmd": command}))
            }
            Act::Run(command) => {
                Reply::call(if has("Bash") { "Bash" } else { "bash" }, json!({"command": command}))
            }
            Act::Say(text) => Reply::text(text),
            Act::Reply(reply) => reply.clone(),
        }
    }
}

/// What each role does, in order. Its last act repeats.
#[derive(Clone, Default)]
pub struct Script(Vec<(String, Vec<Act>)>);

impl Script {
    /// Sound scouts, one worker that does all of the task, and a verifier that covers it.
    pub fn team() -> Self {
        Self::default()
            .on(CONTRACT, [say(contract())])
            .on(SCOPE, [say(assignments(&[("cart", &["."])]))])
            .on(WORKER, [run(&format!("{HALF}\n{REST}")), done()])
            .on(VERIFIER, [say(approval())])
    }

    /// The worker does half, the verifier's probe shows it, and the worker does the rest.
    pub fn caught_and_repaired() -> Self {
        Self::team()
            .on(WORKER, [run(HALF), done(), run(REST), done()])
            .on(VERIFIER, [say(objection()), say(objection()), say(approval())])
    }

    /// For requests that hold `words`. It overrides what was scripted before.
    pub fn on(mut self, words: &str, acts: impl IntoIterator<Item = Act>) -> Self {
        self.0.insert(0, (words.into(), acts.into_iter().collect()));
        self
    }

    pub fn serve(mut self) -> Server {
        let script = move |request: &Value| {
            let text = request.to_string();
            // An outside agent also asks for things of its own, such as a title.
            let is_a_turn = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
            match self.0.iter_mut().find(|(words, _)| text.contains(words.as_str())) {
                _ if !is_a_turn => Reply::text("Noted."),
                Some((_, acts)) if acts.len() == 1 => acts[0].reply_to(request),
                Some((_, acts)) => acts.remove(0).reply_to(request),
                None => Reply::error(400, "no such role is scripted"),
            }
        };
        Server::respond(script).unwrap()
    }
}

pub fn contract() -> Value {
    json!({"changes_behaviour": true, "requirements": [
        {"id": "R1", "kind": "behaviour", "statement": "Quantities count.", "quote": "Multiply each price by its quantity"},
        {"id": "R2", "kind": "behaviour", "statement": "Negative ones are refused.", "quote": "Raise ValueError for a negative quantity"},
    ]})
}

pub fn assignments(shares: &[(&str, &[&str])]) -> Value {
    let one = |(name, paths): &(&str, &[&str])| json!({"name": name, "goal": "Do your part.", "paths": paths});
    json!({"assignments": shares.iter().map(one).collect::<Vec<_>>()})
}

/// Words that only this assignment's brief has.
pub fn worker(name: &str) -> String {
    format!("You are `{name}`")
}

/// Covers the first requirement with its test, and says `more` of the second.
pub fn examination(coverage: &[Value], objections: &[Value]) -> Value {
    let first = json!({"requirement": "R1", "test": "test_cart.py::test_quantity"});
    let coverage = [&[first], coverage].concat();
    json!({"coverage": coverage, "objections": objections})
}

pub fn approval() -> Value {
    examination(&[json!({"requirement": "R2", "probe": PROBE})], &[])
}

pub fn objection() -> Value {
    examination(
        &[],
        &[json!({"summary": OBJECTION, "requirement": "R2", "paths": ["cart.py"], "probe": PROBE})],
    )
}

pub fn finding_id(kind: &str, subject: &str) -> String {
    format!("{kind}-{:.8}", proofmark_repo::Sha256::of(subject).as_str())
}

pub fn ruling(finding: &str, stands: bool, quote: Option<&str>) -> Act {
    say(
        json!({"rulings": [{"finding": finding, "reason": "I read it.", "stands": stands, "quote": quote}]}),
    )
}

/// The requests that hold `words`, as text.
pub fn asked(server: &Server, words: &str) -> Vec<String> {
    server.requests().iter().map(Value::to_string).filter(|it| it.contains(words)).collect()
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "waited in vain for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// A command that is running, and is killed if the test fails first.
pub struct Live(Option<Child>);

impl Live {
    pub fn start(command: &mut Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    pub fn end(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| drop(child.kill().and_then(|()| child.wait())));
    }
}

impl Project {
    /// `proofmark solve --team --json` on the task of two parts, not yet started.
    pub fn teaming(&self, server: &Server, args: &[&str]) -> Command {
        let solve = ["solve", TASK, "--team", "--json", "--check", cart::CHECK];
        self.with_model(server, &[&solve, args].concat())
    }

    pub fn team(&self, server: &Server, args: &[&str]) -> Ran {
        Ran::of(&mut self.teaming(server, args))
    }
}

impl Ran {
    pub fn run(&self) -> String {
        self.events("started")[0]["run"].as_str().unwrap().into()
    }

    /// How each requirement stands.
    pub fn ledger(&self) -> Vec<String> {
        let entries = self.result()["ledger"].as_array().cloned().unwrap_or_default();
        entries.iter().map(|it| it["standing"].as_str().unwrap().into()).collect()
    }

    /// What blocked each round that was judged.
    pub fn rounds(&self) -> Value {
        self.events("round_judged").iter().map(|it| it["blockers"].clone()).collect()
    }

    /// All that the machine found wrong with the roles' answers.
    pub fn faults(&self) -> Vec<String> {
        let problems = self.events("answer_refused").into_iter().map(|it| it["problems"].clone());
        problems.flat_map(|it| serde_json::from_value::<Vec<String>>(it).unwrap()).collect()
    }
}
