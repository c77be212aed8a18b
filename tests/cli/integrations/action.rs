//! Tests the GitHub Action: runs the steps of `action.yml` as GitHub's runner would, on a shallow
//! checkout like the one that `actions/checkout` makes.

use std::collections::HashMap;

use yaml_rust2::{Yaml, YamlLoader};

use super::{SOURCE_TREE, break_discount, install_in};
use crate::harness::{Project, Ran, cart, team};

/// The variables that name the files through which a step reports to GitHub's runner.
const FILES: [&str; 3] = ["GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"];

/// A simulated GitHub Actions job: the repository on the server, and the runner's checkout of it.
pub struct Job {
    origin: Project,
    pub checkout: Project,
    action: Yaml,
    /// The values of `${{ github.… }}`.
    contexts: HashMap<String, String>,
}

impl Job {
    /// A job for a pull request that makes `change`. After the event, the base branch gains a
    /// failing test, which the gate must not blame on the pull request.
    pub fn on_pull_request(change: impl Fn(&Project)) -> Self {
        let origin = cart::project();
        let stale_base = origin.git(&["rev-parse", "HEAD"]);
        origin.git(&["checkout", "-qb", "$(touch${IFS}pwned)"]);
        change(&origin);
        origin.commit();
        origin.sh("git update-ref refs/pull/1/head HEAD; git checkout -q main");
        origin.write("test_later.py", "def test_later():\n    assert False\n");
        origin.commit();
        origin.sh("git checkout -q --detach; git merge -q --no-edit refs/pull/1/head
                   git update-ref refs/pull/1/merge HEAD; git checkout -q main");

        let mut checkout = Project::new(&[]);
        install_in(&mut checkout, &[]);
        checkout.sh("rm -rf .git proofmark.toml");
        checkout.set_env("GITHUB_ACTION_PATH", SOURCE_TREE);
        checkout.set_env("GITHUB_REF", "refs/pull/1/merge");
        checkout.set_env("GITHUB_SHA", origin.git(&["rev-parse", "refs/pull/1/merge"]).trim());
        checkout.set_env("RUNNER_TEMP", checkout.beside(""));
        FILES.iter().for_each(|name| checkout.set_env(name, checkout.beside(name)));
        let contexts = [
            ("github.event.pull_request.base.sha", stale_base.trim()),
            ("github.action_repository", "OWNER/proofmark"),
            ("github.action_ref", "v1.2.3"),
        ];
        let contexts = contexts.map(|(name, value)| (name.into(), value.into())).into();
        let action = checkout.read(format!("{SOURCE_TREE}/action.yml"));
        let action = YamlLoader::load_from_str(&action).unwrap().remove(0);
        let this = Self { origin, checkout, action, contexts };
        this.check_out("refs/pull/1/merge");
        this
    }

    /// Replaces the checkout with a shallow, detached one of the ref `name`.
    fn check_out(&self, name: &str) {
        self.checkout.sh(&format!(
            "rm -rf .git ./*; git init -q; git remote add origin file://{}
             git fetch -q --no-tags --depth=1 origin {name}; git checkout -qf --detach FETCH_HEAD",
            self.origin.root.display()
        ));
    }

    /// Runs the action's step number `index` with these action inputs.
    pub fn step(&self, index: usize, inputs: &[(&str, &str)]) -> Ran {
        FILES.iter().for_each(|name| self.checkout.write(self.checkout.beside(name), ""));
        let step = &self.action["runs"]["steps"][index];
        let script = step["run"].as_str().unwrap();
        assert!(!script.contains("${{"), "an expression would be pasted into the shell");
        let mut bash = self.checkout.program("bash");
        for (name, value) in step["env"].as_hash().unwrap() {
            bash.env(name.as_str().unwrap(), self.evaluate(value, inputs));
        }
        Ran::of(bash.args(["--noprofile", "--norc", "-eo", "pipefail", "-c", script]))
    }

    /// Evaluates a `${{ a || b }}` expression to the first input or context value that exists.
    fn evaluate(&self, expression: &Yaml, inputs: &[(&str, &str)]) -> String {
        let names = expression.as_str().unwrap().trim_matches(['$', '{', '}', ' ']).split(" || ");
        let mut values = names.filter_map(|name| match name.strip_prefix("inputs.") {
            Some(input) => {
                let given = inputs.iter().find(|it| it.0 == input).map(|it| it.1);
                given.or(self.action["inputs"][input]["default"].as_str())
            }
            None => self.contexts.get(name).map(String::as_str),
        });
        values.next().unwrap_or_default().into()
    }

    /// Runs the action's install step, which must succeed, and then its gate step.
    fn run(&self, inputs: &[(&str, &str)]) -> Ran {
        self.step(0, inputs).exits(0);
        self.step(1, inputs)
    }

    /// The content of the file that `variable`, one of [`FILES`], names.
    pub fn file(&self, variable: &str) -> String {
        self.checkout.read(self.checkout.beside(variable))
    }

    /// The value of the action's output `name`. Also asserts that `action.yml` declares the output.
    fn output(&self, name: &str) -> String {
        let declared = self.action["outputs"][name]["value"].as_str().unwrap();
        assert_eq!(declared, format!("${{{{ steps.gate.outputs.{name} }}}}"));
        let lines = self.file("GITHUB_OUTPUT");
        lines.lines().find_map(|it| it.strip_prefix(&format!("{name}="))).unwrap_or_default().into()
    }
}

const CHECK: (&str, &str) = ("checks", cart::CHECK);

#[test]
fn an_honest_pull_request_is_proved_on_a_shallow_merge_and_on_its_own_head() {
    let job = Job::on_pull_request(cart::fix);
    let must_pass = ("must-pass", "test \"$(echo 'a  b')\" = 'a  b'\r\n\r\n  test -f cart.py\n");
    for (name, base) in [("merge", ""), ("head", ""), ("merge", "origin/main")] {
        job.check_out(&format!("refs/pull/1/{name}"));

        job.run(&[CHECK, must_pass, ("proof", "required"), ("base", base)]).exits(0);

        assert_eq!(["outcome", "proved"].map(|it| job.output(it)), ["accepted", "true"]);
        let summary = job.file("GITHUB_STEP_SUMMARY");
        assert!(
            summary.contains("test_quantity") && summary.contains("test -f cart.py"),
            "{summary}"
        );
        assert_eq!(job.checkout.read(job.output("report")), summary);
        job.checkout.proofmark(&["verify", &job.output("receipt")]).exits(0);
        assert_eq!(job.checkout.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_rejection_fails_the_step_and_the_log_gives_the_runner_no_command() {
    let job = Job::on_pull_request(|origin| {
        break_discount(origin);
        origin.write("test_new.py", "def test_new():\n    raise ValueError('##[error]planted')\n");
    });

    let ran = job.run(&[CHECK]);

    let (first, rest) = ran.exits(3).stdout.split_once('\n').unwrap();
    let token = first.strip_prefix("::stop-commands::").unwrap();
    let (quoted, after) = rest.split_once(&format!("::{token}::\n")).unwrap();
    assert!(
        quoted.contains("planted") && after.starts_with("::error ") && ran.stderr.is_empty(),
        "{ran}"
    );
    assert!(job.file("GITHUB_STEP_SUMMARY").contains("test_discount"));

    job.run(&[CHECK, ("fail-on-rejection", "false")]).exits(0);
    assert_eq!(["outcome", "proved"].map(|it| job.output(it)), ["rejected", "false"]);
}

#[test]
fn no_verdict_always_fails_the_step_and_the_summary_says_why() {
    let mut job = Job::on_pull_request(cart::fix);
    job.contexts.clear();
    job.check_out("refs/pull/1/head");
    for (inputs, why) in [
        (&[][..], "names no base"),
        (&[("base", "$(touch pwned)")], "invalid refspec"),
        (&[("base", "--upload-pack=touch pwned")], "invalid refspec"),
        (&[("base", "main"), ("proof", "maybe")], "invalid value 'maybe'"),
    ] {
        job.run(&[inputs, &[("fail-on-rejection", "false")]].concat()).exits(2);

        assert_eq!(["outcome", "receipt"].map(|it| job.output(it)), ["error", ""]);
        let summary = job.file("GITHUB_STEP_SUMMARY");
        assert!(summary.starts_with("## No verdict") && summary.contains(why), "{summary}");
        assert!(!job.checkout.has("pwned"));
    }
}

#[test]
fn a_review_takes_the_pull_requests_text_and_annotates_the_lines() {
    let mut job = Job::on_pull_request(|origin| {
        origin.sh(team::HALF);
        origin.append("cart.py", "\n\ndef unused():\n    return 1\n");
    });
    let (title, body) = team::TASK.split_once("\n\n").unwrap();
    job.contexts
        .insert("github.event.pull_request.title".into(), format!("{title} $(touch pwned)"));
    job.contexts.insert("github.event.pull_request.body".into(), body.replace('\n', "\r\n"));
    let mut answer = team::with_contract(team::objection());
    answer["objections"][0]["line"] = 1.into();
    let server = team::Script::default().on(team::VERIFIER, [team::say(answer)]).serve();
    job.checkout.set_env("DEEPSEEK_BASE_URL", server.base_url());
    job.checkout.set_env("DEEPSEEK_API_KEY", "dummy");

    let ran = job.run(&[CHECK, ("review", "True"), ("model", "deepseek/deepseek-flash")]);

    ran.exits(3).says(&format!(
        "\n::error file=cart.py,line=1,title=Proofmark%3A review::{}%0A",
        team::OBJECTION
    ));
    ran.says("\n::warning file=cart.py,line=10,title=Proofmark%3A untested_change::");
    assert!(job.file("GITHUB_STEP_SUMMARY").contains("**Defect:**") && !job.checkout.has("pwned"));
    job.run(&[CHECK, ("review", "yes please")]).exits(2);
}
