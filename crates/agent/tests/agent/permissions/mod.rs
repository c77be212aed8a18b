//! What a policy answers. No command in these tests is run, except in `tools`.

mod auto;
mod modes;
mod rules;
mod syntax;
mod tools;

use proofmark_agent::permissions::{Action, Cause, Decision, Mode, Policy, Workspace};

use crate::project::Project;

fn policy(mode: Mode, allow: &[&str], ask: &[&str], deny: &[&str]) -> Policy {
    let rules = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
    let mut policy = Policy::default();
    (policy.mode, policy.allow, policy.ask, policy.deny) =
        (mode, rules(allow), rules(ask), rules(deny));
    policy
}

struct Gate {
    policy: Policy,
    project: Project,
}

impl Gate {
    fn new(mode: Mode, allow: &[&str], deny: &[&str]) -> Self {
        let project = Project::new().with(".env", "KEY=secret\n").with("src/lib.py", "");
        std::os::unix::fs::symlink(".env", project.path("link")).unwrap();
        Self { policy: policy(mode, allow, &[], deny), project }
    }

    fn of(mode: Mode) -> Self {
        Self::new(mode, &[], &[])
    }

    fn decide(&self, command: &str) -> Decision {
        self.policy.permit(&Action::Run(command), &Workspace::of(&self.project.sandbox))
    }

    #[track_caller]
    fn allows(&self, commands: &[&str]) {
        self.answers(None, commands);
    }

    #[track_caller]
    fn refuses(&self, cause: Cause, commands: &[&str]) {
        self.answers(Some(cause), commands);
    }

    #[track_caller]
    fn answers(&self, expected: Option<Cause>, commands: &[&str]) {
        let cause = |command| self.decide(command).headless().err().map(|refusal| refusal.cause);
        let answers = commands.iter().map(|command| (command, cause(command)));
        let wrong: Vec<_> = answers.filter(|(_, cause)| *cause != expected).collect();
        assert!(wrong.is_empty(), "expected {expected:?}: {wrong:#?}");
    }
}
