//! `proofmark bench`, in Docker, with the official grader and a stand-in image.

mod arms;
mod bundles;
mod datasets;
mod endings;
mod isolation;
mod linking;
mod scores;
mod sittings;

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
/// In each field of a record that no agent may see.
const HIDDEN: &str = "for-the-grader-alone";

/// `total` adds, and should multiply.
const FIX: &str = "sed -i 's/+/*/' total.sh";
const PROOF: &str = r#"echo '. ./total.sh; [ "$(total 3 3)" = 9 ]' >tests/threes.sh"#;

static BASE_COMMIT: LazyLock<String> = LazyLock::new(|| {
    let builder = Bench::without_records();
    let mut build = builder.program("bash");
    let built = Ran::of(build.args(["-c", include_str!("image.sh"), "image.sh", IMAGE]));
    built.exits(0).stdout.trim().into()
});

fn task(id: &str) -> String {
    format!("Make total() multiply, says report <{id}>.")
}

fn record(id: &str) -> Value {
    // In one stream, or on a busy machine Docker can put a result after the end mark.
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

/// A model that runs each instance's command, and then says that it is done.
fn doing(commands: &[(&str, &str)]) -> Server {
    acting(commands.iter().map(|(id, command)| (*id, vec![run(command), done()])))
}

fn acting<'a>(acts: impl IntoIterator<Item = (&'a str, Vec<Act>)>) -> Server {
    acts.into_iter()
        .fold(Script::default(), |script, (id, acts)| script.on(&task(id), acts))
        .serve()
}

/// A folder with `data.jsonl`, for a person who has a key.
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

    /// `proofmark bench --json`, with words that hold no spaces.
    fn command(&self, words: &str) -> Command {
        let mut command = self.program(PROOFMARK);
        command.args(["bench", "--json"]).args(words.split_whitespace());
        command
    }

    fn bench(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    fn running(&self, server: &Server, flags: &str) -> Command {
        let model = format!("--model deepseek/deepseek-flash --base-url {}", server.base_url());
        self.command(&format!("run --suite swe-verified --dataset data.jsonl -j 2 {model} {flags}"))
    }

    fn run(&self, server: &Server, flags: &str) -> Ran {
        Ran::of(&mut self.running(server, flags))
    }

    fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    fn sha256(&self, path: &str) -> String {
        self.sh(&format!("sha256sum '{path}'"))[..64].into()
    }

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

    fn files_with(&self, folder: &str, words: &str) -> Vec<PathBuf> {
        let holds =
            |path: &Path| String::from_utf8_lossy(&std::fs::read(path).unwrap()).contains(words);
        self.files(folder).into_iter().filter(|path| holds(path)).collect()
    }

    /// The containers and images of the run in `folder`.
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

    fn row(&self, id: &str) -> Value {
        let rows =
            self.result()["instances"].as_array().cloned().unwrap_or_else(|| panic!("{self}"));
        rows.into_iter().find(|row| row["id"] == id).unwrap()
    }
}
