//! For tests of `solve --team`: a scripted model that answers for every role and any agent
//! backend, and a task with two requirements for the cart project.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::model::{Reply, Server};
use super::{Project, Ran, cart};

// Each phrase occurs in the prompt of only one role, so it identifies that role's requests.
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

/// A shell script that meets the task's first requirement, and adds a test for it.
pub const HALF: &str = "sed -i 's/sum(price for/sum(price * quantity for/' cart.py
grep -q quantity test_cart.py || printf '\\n\\ndef test_quantity():\\n    assert total([(2, 3)]) == 6\\n' >>test_cart.py";

/// A shell script that meets the second requirement, and adds no test.
pub const REST: &str =
    "sed -i '1a\\    if any(q < 0 for _, q in items):\\n        raise ValueError(items)' cart.py";

/// A verifier's probe, which fails until the second requirement is met.
pub const PROBE: &str = "python3 - <<'END'
from cart import total
try:
    raise SystemExit(f'it gave {total([(2, -1)])}')
except ValueError:
    pass
END";

pub const OBJECTION: &str = "A negative quantity is not refused.";

/// One scripted step of a role: run a shell command, give a final answer, or send an exact reply.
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
    /// The model's reply for this step. A command goes to the shell tool that the request offers,
    /// which has a different name in Codex, Claude Code and the built-in agent.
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

/// The steps of each role, in order, under a phrase of its prompt. A role's last step repeats.
#[derive(Clone, Default)]
pub struct Script(Vec<(String, Vec<Act>)>);

impl Script {
    /// A run that succeeds at once: valid answers from the scouts, one worker that does the whole
    /// task, and a verifier that finds evidence for both requirements.
    pub fn team() -> Self {
        Self::default()
            .on(CONTRACT, [say(contract())])
            .on(SCOPE, [say(assignments(&[("cart", &["."])]))])
            .on(WORKER, [run(&format!("{HALF}\n{REST}")), done()])
            .on(VERIFIER, [say(approval())])
    }

    /// The worker meets one requirement, the verifier's probe shows that the other is unmet, and
    /// the worker repairs that.
    pub fn caught_and_repaired() -> Self {
        Self::team()
            .on(WORKER, [run(HALF), done(), run(REST), done()])
            .on(VERIFIER, [say(objection()), say(objection()), say(approval())])
    }

    /// Scripts the steps for requests that contain `words`. This overrides earlier calls.
    pub fn on(mut self, words: &str, acts: impl IntoIterator<Item = Act>) -> Self {
        self.0.insert(0, (words.into(), acts.into_iter().collect()));
        self
    }

    /// Starts the server. If no verifier is scripted, one approves of every patch.
    pub fn serve(mut self) -> Server {
        let script = move |request: &Value| {
            let text = request.to_string();
            // Codex and Claude Code also send side requests with no tools, such as for a title.
            let offers_tools = request["tools"].as_array().is_some_and(|tools| !tools.is_empty());
            let has_verifier = self.0.iter().any(|(words, _)| words == VERIFIER);
            match self.0.iter_mut().find(|(words, _)| text.contains(words.as_str())) {
                _ if !offers_tools => Reply::text("Noted."),
                _ if !has_verifier && text.contains(VERIFIER) => approval_of_anything(request),
                Some((_, acts)) if acts.len() == 1 => acts[0].reply_to(request),
                Some((_, acts)) => acts.remove(0).reply_to(request),
                None => Reply::error(400, "no such role is scripted"),
            }
        };
        Server::respond(script).unwrap()
    }
}

/// A valid approval from the verifier of a solo run, whatever the task and the patch are.
pub fn approval_of_anything(request: &Value) -> Reply {
    let text = request.to_string();
    let mut answer =
        json!({"coverage": [{"requirement": "R1", "probe": "true"}], "objections": []});
    if !text.contains(r"\n# Requirements\n") {
        let task =
            text.split(r"\n# Task\n\n").nth(1).unwrap().split(r"\n# Checks\n").next().unwrap();
        let task = task.split(r"\n# The task's list items").next().unwrap();
        let task: String = serde_json::from_str(&format!("\"{task}\"")).unwrap();
        answer["changes_behaviour"] = json!(false);
        answer["requirements"] =
            json!([{"id": "R1", "kind": "behaviour", "statement": "It is done.", "quote": task}]);
    }
    Reply::text(&answer.to_string())
}

/// `answer` from a verifier that also lists the requirements of [`TASK`], as the first one of a solo
/// run or a review does.
pub fn with_contract(mut answer: Value) -> Value {
    answer.as_object_mut().unwrap().extend(contract().as_object().cloned().unwrap());
    answer
}

/// A valid answer from the contract scout, which lists the two requirements of [`TASK`].
pub fn contract() -> Value {
    json!({"changes_behaviour": true, "requirements": [
        {"id": "R1", "kind": "behaviour", "statement": "Quantities count.", "quote": "Multiply each price by its quantity"},
        {"id": "R2", "kind": "behaviour", "statement": "Negative ones are refused.", "quote": "Raise ValueError for a negative quantity"},
    ]})
}

/// An answer from the scope scout. Each share is a worker's name and the paths that the worker
/// owns.
pub fn assignments(shares: &[(&str, &[&str])]) -> Value {
    let one = |(name, paths): &(&str, &[&str])| json!({"name": name, "goal": "Do your part.", "paths": paths});
    json!({"assignments": shares.iter().map(one).collect::<Vec<_>>()})
}

/// A phrase that occurs only in the prompt of the worker with this name.
pub fn worker(name: &str) -> String {
    format!("You are `{name}`")
}

/// A verifier's answer. It cites the new test for the first requirement, and adds `coverage` and
/// `objections`.
pub fn examination(coverage: &[Value], objections: &[Value]) -> Value {
    let first = json!({"requirement": "R1", "test": "test_cart.py::test_quantity"});
    let coverage = [&[first], coverage].concat();
    json!({"coverage": coverage, "objections": objections})
}

/// A verifier's answer that has evidence for both requirements, and no objection.
pub fn approval() -> Value {
    examination(&[json!({"requirement": "R2", "probe": PROBE})], &[])
}

/// A verifier's answer that objects that the second requirement is unmet, with a probe to show it.
pub fn objection() -> Value {
    examination(
        &[],
        &[json!({"summary": OBJECTION, "requirement": "R2", "paths": ["cart.py"], "probe": PROBE})],
    )
}

/// The id that the gate gives to a finding of this kind and subject.
pub fn finding_id(kind: &str, subject: &str) -> String {
    format!("{kind}-{:.8}", proofmark_repo::Sha256::of(subject).as_str())
}

/// A verifier's ruling on a finding: whether it `stands`, and the `quote` from the task that
/// justifies the ruling.
pub fn ruling(finding: &str, stands: bool, quote: Option<&str>) -> Act {
    say(
        json!({"rulings": [{"finding": finding, "reason": "I read it.", "stands": stands, "quote": quote}]}),
    )
}

/// The requests that contain `words`, as JSON text.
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

/// A running command. It is killed on drop, so that a failing test leaves no process behind.
pub struct Live(Option<Child>);

impl Live {
    pub fn start(command: &mut Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Waits for the command to exit, and returns its output.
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
    /// `proofmark solve --team --json` on [`TASK`], not yet started.
    pub fn teaming(&self, server: &Server, args: &[&str]) -> Command {
        let solve = ["solve", TASK, "--team", "--json", "--check", cart::CHECK];
        self.with_model(server, &[&solve, args].concat())
    }

    pub fn team(&self, server: &Server, args: &[&str]) -> Ran {
        Ran::of(&mut self.teaming(server, args))
    }
}

impl Ran {
    /// The run's id, from the `started` event.
    pub fn run(&self) -> String {
        self.events("started")[0]["run"].as_str().unwrap().into()
    }

    /// The `standing` of each requirement in the verdict's ledger.
    pub fn ledger(&self) -> Vec<String> {
        let entries = self.result()["ledger"].as_array().cloned().unwrap_or_default();
        entries.iter().map(|it| it["standing"].as_str().unwrap().into()).collect()
    }

    /// The blocking findings of each round that the gate judged.
    pub fn rounds(&self) -> Value {
        self.events("round_judged").iter().map(|it| it["blockers"].clone()).collect()
    }

    /// Every problem for which Proofmark refused a role's answer.
    pub fn faults(&self) -> Vec<String> {
        let problems = self.events("answer_refused").into_iter().map(|it| it["problems"].clone());
        problems.flat_map(|it| serde_json::from_value::<Vec<String>>(it).unwrap()).collect()
    }
}
