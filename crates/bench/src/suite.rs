//! What is particular to each benchmark, but for its grader.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::instance::Instance;
use crate::spec::Scene;

/// Whose Docker Hub account holds SWE-bench Pro's images.
pub(crate) const PRO_ACCOUNT: &str = "jefzda";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Suite {
    SweVerified,
    SwePro,
}

impl Suite {
    pub(crate) fn hub_name(self) -> &'static str {
        match self {
            Self::SweVerified => "SWE-bench/SWE-bench_Verified",
            Self::SwePro => "ScaleAI/SWE-bench_Pro",
        }
    }

    /// What the harness needs of every record. None may be empty.
    pub(crate) fn own_columns(self) -> [&'static str; 5] {
        let image = if self == Self::SwePro { "dockerhub_tag" } else { "image" };
        ["instance_id", "repo", "base_commit", "problem_statement", image]
    }

    /// What the prompt and the grader need beside those, so that no run is paid for in vain.
    pub(crate) fn other_columns(self) -> &'static [&'static str] {
        match self {
            Self::SweVerified => &[
                "version",
                "FAIL_TO_PASS",
                "PASS_TO_PASS",
                "eval_script",
                "log_parser",
                "eval_type",
            ],
            Self::SwePro => &[
                "requirements",
                "interface",
                "fail_to_pass",
                "pass_to_pass",
                "before_repo_set_cmd",
                "selected_test_files_to_run",
            ],
        }
    }

    /// What the grader would stumble over, once the run is paid for.
    pub(crate) fn ungradable(self, instance: &Instance) -> Option<String> {
        let (script, json_lists): (_, &[_]) = match self {
            Self::SweVerified => ("eval_script", &["FAIL_TO_PASS", "PASS_TO_PASS"]),
            Self::SwePro => ("before_repo_set_cmd", &[]),
        };
        // Its later lines may quote a file that has them.
        if instance.get(script).split('\n').next().is_some_and(|line| line.ends_with('\r')) {
            return Some(format!("its `{script}` has Windows line endings, which no shell takes"));
        }
        let is_broken = |list: &str| {
            list.starts_with('[') && serde_json::from_str::<Vec<String>>(list).is_err()
        };
        let broken = json_lists.iter().find(|column| is_broken(instance.get(column)));
        broken.map(|column| format!("its `{column}` is not a list in JSON"))
    }

    pub(crate) fn image(self, instance: &Instance) -> String {
        match self {
            Self::SweVerified => instance.get("image").into(),
            Self::SwePro => format!("{PRO_ACCOUNT}/sweap-images:{}", instance.get("dockerhub_tag")),
        }
    }

    /// All that the agent is told. No field but those named here reaches a container.
    pub(crate) fn task(self, instance: &Instance) -> String {
        let statement = instance.get("problem_statement");
        match self {
            Self::SweVerified => statement.into(),
            Self::SwePro => format!(
                "{statement}\n\nRequirements:\n{}\n\nNew interfaces introduced:\n{}",
                instance.get("requirements"),
                instance.get("interface")
            ),
        }
    }

    /// How the grader finds the repository, which is how the agent must find it too.
    pub(crate) fn scene(self, instance: &Instance) -> Scene {
        let base_commit = instance.get("base_commit").into();
        match self {
            Self::SweVerified => Scene {
                repository: "/testbed".into(),
                base_commit,
                resets: false,
                activation: Some(
                    "source /opt/miniconda3/bin/activate && conda activate testbed".into(),
                ),
            },
            Self::SwePro => {
                Scene { repository: "/app".into(), base_commit, resets: true, activation: None }
            }
        }
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SweVerified => "swe-verified",
            Self::SwePro => "swe-pro",
        })
    }
}
