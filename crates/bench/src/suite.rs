//! What differs between the supported benchmarks: dataset columns, images, prompts and repository
//! layout. Their graders are in `grader/`.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::instance::Instance;
use crate::spec::RepositorySetup;

/// The Docker Hub account that holds SWE-bench Pro's images.
pub(crate) const PRO_ACCOUNT: &str = "jefzda";

/// A supported benchmark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "Suite")]
pub enum BenchSuite {
    SweVerified,
    SwePro,
}

impl BenchSuite {
    pub(crate) fn hub_name(self) -> &'static str {
        match self {
            Self::SweVerified => "SWE-bench/SWE-bench_Verified",
            // The last revision of version 1. Version 2 has other images and another grader.
            Self::SwePro => "ScaleAI/SWE-bench_Pro@7ab5114912baf22bb098818e604c02fe7ad2c11f",
        }
    }

    /// The columns that the harness itself needs in every record. None of them may be empty.
    pub(crate) fn required_columns(self) -> [&'static str; 5] {
        let image = if self == Self::SwePro { "dockerhub_tag" } else { "image" };
        ["instance_id", "repo", "base_commit", "problem_statement", image]
    }

    /// The further columns that the prompt and the grader need. They are checked on import, before
    /// any money is spent.
    pub(crate) fn prompt_and_grader_columns(self) -> &'static [&'static str] {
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

    /// Describes a flaw in the record that would otherwise show only at grading, after the run has
    /// been paid for.
    pub(crate) fn grading_problem(self, instance: &Instance) -> Option<String> {
        let (script, json_lists): (_, &[_]) = match self {
            Self::SweVerified => ("eval_script", &["FAIL_TO_PASS", "PASS_TO_PASS"]),
            Self::SwePro => ("before_repo_set_cmd", &[]),
        };
        // Only the first line is checked, because later lines may quote a file that has Windows
        // line endings.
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

    /// The task that the agent is given. No other column of the record, such as the hidden tests,
    /// reaches the agent.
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

    /// Describes the state in which the grader expects the repository. The agent must start from
    /// the same state.
    pub(crate) fn setup(self, instance: &Instance) -> RepositorySetup {
        let base_commit = instance.get("base_commit").into();
        match self {
            Self::SweVerified => RepositorySetup {
                repository: "/testbed".into(),
                base_commit,
                resets: false,
                activation: Some(
                    "source /opt/miniconda3/bin/activate && conda activate testbed".into(),
                ),
            },
            Self::SwePro => RepositorySetup {
                repository: "/app".into(),
                base_commit,
                resets: true,
                activation: None,
            },
        }
    }
}

impl fmt::Display for BenchSuite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SweVerified => "swe-verified",
            Self::SwePro => "swe-pro",
        })
    }
}
