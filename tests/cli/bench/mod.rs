//! `proofmark bench`, in Docker, with the official grader and a stand-in image.

mod adapter;
mod arms;
mod bundles;
mod datasets;
mod isolation;
mod linking;
mod outcomes;
mod resume;
mod scores;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::harness::model::Server;
use crate::harness::team::{Act, Script, done, run};
use crate::harness::{PROOFMARK, Project, Ran};

const IMAGE: &str = "proofmark-test/shop:latest";
const KEY: &str = "sk-dummy-0f4c1e7a9b2d";
/// A marker that is put in each field of a record that the agent must never see.
const HIDDEN: &str = "for-the-grader-alone";

/// The fix for the test image's bug: `total` adds, and should multiply.
const FIX: &str = "sed -i 's/+/*/' total.sh";
/// Adds a test that fails without the fix.
const PROOF: &str = r#"echo '. ./total.sh; [ "$(total 3 3)" = 9 ]' >tests/threes.sh"#;

/// Builds the test image on first use, and holds the commit of its repository.
static BASE_COMMIT: LazyLock<String> = LazyLock::new(|| {
    let builder = Bench::without_records();
    let mut build = builder.program("bash");
    let built = Ran::of(build.args(["-c", include_str!("image.sh"), "image.sh", IMAGE]));
    built.exits(0).stdout.trim().into()
});

/// The problem statement of the instance `id`. It contains the id, so that the scripted model can
/// tell the instances apart.
fn task(id: &str) -> String {
    format!("Make total() multiply, says report <{id}>.")
}

/// A dataset row in SWE-bench Verified's format, for the bug in the test image.
fn record(id: &str) -> Value {
    // The script sends stderr to stdout. With two streams, Docker on a busy machine can deliver a
    // test result after the end marker.
    let eval_script = format!(
        "#!/bin/bash\nexec 2>&1\nset -uxo pipefail\nsource /opt/miniconda3/bin/activate\n\
         conda activate testbed\n\
         cd /testbed\necho '. ./total.sh; [ \"$(total 4 5)\" = 20 ]' >tests/{HIDDEN}.sh\n\
         : '>>>>> Start Test Output'\ncheck\n: '>>>>> End Test Output'\n"
    );
    json!({
        "instance_id": id, "repo": "example/shop", "version": "1", "difficulty": "easy",
        "base_commit": *BASE_COMMIT, "image": IMAGE, "problem_statement": task(id),
        "hints_text": HIDDEN, "patch": HIDDEN, "test_patch": HIDDEN, "eval_script": eval_script,
        "FAIL_TO_PASS": [format!("tests/{HIDDEN}.sh")], "PASS_TO_PASS": ["tests/twos.sh"],
        "log_parser": "parse_log_pytest", "eval_type": "pass_and_fail",
    })
}

/// A scripted model that runs the given command for each instance, and then says that it is done.
fn model_running(commands: &[(&str, &str)]) -> Server {
    scripted_model(commands.iter().map(|(id, command)| (*id, vec![run(command), done()])))
}

/// A model server that follows a separate list of steps for each instance id.
fn scripted_model<'a>(acts: impl IntoIterator<Item = (&'a str, Vec<Act>)>) -> Server {
    acts.into_iter()
        .fold(Script::default(), |script, (id, acts)| script.on(&task(id), acts))
        .serve()
}

/// A test folder with the dataset `data.jsonl`, and a dummy API key in its environment.
struct Bench(Project);

impl std::ops::Deref for Bench {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Bench {
    fn without_records() -> Self {
        let mut project = Project::folder();
        std::env::var_os("DOCKER_HOST").inspect(|host| project.set_env("DOCKER_HOST", host));
        project.set_env("DEEPSEEK_API_KEY", KEY);
        Self(project)
    }

    /// A test folder whose dataset has one standard record for each id.
    fn of<'a>(ids: impl IntoIterator<Item = &'a str>) -> Self {
        Self::with(ids.into_iter().map(record))
    }

    fn with(records: impl IntoIterator<Item = Value>) -> Self {
        let bench = Self::without_records();
        bench.write(
            "data.jsonl",
            String::from_iter(records.into_iter().map(|it| format!("{it}\n"))),
        );
        bench
    }

    /// `proofmark bench --json` with further arguments, which are split at white space.
    fn command(&self, words: &str) -> Command {
        let mut command = self.program(PROOFMARK);
        command.args(["bench", "--json"]).args(words.split_whitespace());
        command
    }

    fn bench(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    /// `bench run` on `data.jsonl` against the scripted `server`, not yet started.
    fn run_command(&self, server: &Server, flags: &str) -> Command {
        let model = format!("--model deepseek/deepseek-flash --base-url {}", server.base_url());
        self.command(&format!("run --suite swe-verified --dataset data.jsonl -j 2 {model} {flags}"))
    }

    fn run(&self, server: &Server, flags: &str) -> Ran {
        Ran::of(&mut self.run_command(server, flags))
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    fn sha256(&self, path: &str) -> String {
        self.sh(&format!("sha256sum '{path}'"))[..64].into()
    }

    /// Rewrites the JSON file at `path` through `change`.
    fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        let mut value = self.json(path);
        change(&mut value);
        self.write(path, value.to_string());
    }

    fn files(&self, folder: &str) -> Vec<PathBuf> {
        let all =
            WalkDir::new(self.root.join(folder)).into_iter().map(|it| it.unwrap().into_path());
        all.filter(|path| path.is_file()).collect()
    }

    /// The files under `folder` that contain `words`.
    fn files_with(&self, folder: &str, words: &str) -> Vec<PathBuf> {
        let holds =
            |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(words);
        self.files(folder).into_iter().filter(|path| holds(path)).collect()
    }

    /// Lists the containers and images that the run in `folder` has left in Docker.
    fn left_in_docker(&self, folder: &str) -> String {
        let run = self.json(&format!("{folder}/run.json"))["run"].as_str().unwrap().to_owned();
        self.sh(&format!("for kind in container image; do docker $kind ls -aq -f label=dev.proofmark.bench={run}; done"))
    }
}

impl Ran {
    /// Each instance's outcome in a report, by id.
    fn outcomes(&self) -> Value {
        let rows =
            self.result()["instances"].as_array().cloned().unwrap_or_else(|| panic!("{self}"));
        rows.iter()
            .map(|row| (row["id"].as_str().unwrap().to_owned(), row["outcome"].clone()))
            .collect()
    }

    /// The row of the instance `id` in a benchmark report.
    fn row(&self, id: &str) -> Value {
        let rows =
            self.result()["instances"].as_array().cloned().unwrap_or_else(|| panic!("{self}"));
        rows.into_iter().find(|row| row["id"] == id).unwrap()
    }
}
