//! Resolves the flags of a benchmark arm. Only the model settings of the user's config are used.

use proofmark_app::flags::{ModelFlags, one_of};
use proofmark_app::settings::config::Config;
use proofmark_app::{CommandError, Result};
use proofmark_bench::{Arm, ArmKind, PeerProgram, RoleBackend};
use proofmark_model::Upstream;
use proofmark_solve::BackendSpec;

#[derive(clap::Args)]
#[command(next_help_heading = "Arm")]
pub struct ArmFlags {
    /// The command that runs in each container. `team` is `solve --team`
    #[arg(long, default_value = "solve", ignore_case = true)]
    #[arg(value_parser = one_of::<ArmKind>(&["run", "solve", "team"]))]
    arm: ArmKind,
    /// The model, as for `solve`
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// Where the relay finds that model's provider
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// How hard the model should reason, in the provider's words
    #[arg(long)]
    effort: Option<String>,
    /// Who writes the patch: builtin, PROVIDER/NAME, codex:MODEL or claude:MODEL
    #[arg(long, value_name = "PLAYER")]
    worker: Option<BackendSpec>,
    /// Who examines the patch and hears appeals [default: --model, or else as --worker]
    #[arg(long, value_name = "PLAYER")]
    verifier: Option<BackendSpec>,
    /// Who draws up the contract and proposes checks [default: --model, or else as --worker]
    #[arg(long, value_name = "PLAYER")]
    scout: Option<BackendSpec>,
}

impl ArmFlags {
    pub fn resolve(self, config: &Config) -> Result<Arm> {
        let roles = [("worker", self.worker), ("verifier", self.verifier), ("scout", self.scout)];
        let mut named = Vec::new();
        for (role, spec) in roles {
            named.extend(spec.map(backend).transpose()?.flatten().map(|backend| (role, backend)));
        }
        // If no model is named, the worker's model becomes the main one, so that --base-url applies
        // to it.
        let worker =
            named.iter().find(|(role, _)| *role == "worker").map(|(_, (_, it))| it.clone());
        let worker = worker.filter(|_| self.model.is_none() && config.model.is_none());
        let has_model = worker.is_none();
        let flags = ModelFlags::for_model(self.model.or(worker), self.base_url, self.effort);
        let upstream = |other: Option<&str>| {
            Upstream::new(
                &flags.model_settings(config, other),
                &proofmark_app::settings::keys::variable,
            )
        };
        let mut arm = Arm {
            kind: self.arm,
            model: has_model.then(|| upstream(None)).transpose()?,
            effort: flags.model_settings(config, None).effort,
            roles: Vec::new(),
        };
        for (role, (peer, model)) in named {
            let upstream = upstream(Some(&model))?;
            arm.roles.push(match peer {
                Some(peer) => (role, RoleBackend::peer(peer, upstream)),
                None => (role, RoleBackend::builtin(upstream)),
            });
        }
        Ok(arm)
    }
}

/// Returns a role's agent CLI, if it has one, and its model. `None` means the built-in agent with
/// the arm's model.
fn backend(spec: BackendSpec) -> Result<Option<(Option<PeerProgram>, String)>> {
    match spec {
        BackendSpec::Builtin(model) => Ok(model.map(|model| (None, model))),
        BackendSpec::Cli { program, model: Some(model) }
            if let Some(peer) = PeerProgram::named(&program) =>
        {
            Ok(Some((Some(peer), format!("{}/{model}", peer.provider()))))
        }
        BackendSpec::Cli { program, .. } => Err(CommandError::usage(
            format!("the relay must know which model {program} uses"),
            format!("Write {program}:MODEL, with the name that its provider knows."),
        )),
        _ => Err(CommandError::usage(
            "a command cannot fill a role in a container",
            "Use builtin, PROVIDER/NAME, codex:MODEL or claude:MODEL.",
        )),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proofmark_bench::{ArmInvocation, BenchLimits};
    use proofmark_exec::SandboxMode;
    use proofmark_gate::config::parse;
    use proofmark_model::ModelSettings;

    use super::*;
    use crate::cli::Command;

    fn invocation(kind: ArmKind) -> ArmInvocation {
        let model = Some("deepseek/deepseek-flash".into());
        let settings = ModelSettings { model, ..ModelSettings::default() };
        let env = |name: &str| (name == "DEEPSEEK_API_KEY").then(|| "the-real-key".into());
        let model = Some(Upstream::new(&settings, &env).unwrap());
        let arm = Arm { kind, model, effort: None, roles: Vec::new() };
        arm.invocation(&BenchLimits::new(Duration::from_secs(60), 70, Some(8.0)))
    }

    #[test]
    fn a_containers_config_turns_the_sandbox_off_and_sets_nothing_else() {
        let mut expected = Config::default();
        expected.sandbox.mode = Some(SandboxMode::Off);
        for kind in [ArmKind::Run, ArmKind::Solve, ArmKind::Team] {
            let ArmInvocation { config, home_files, .. } = invocation(kind);
            let config: Config = parse("config.toml", config.as_bytes()).unwrap();
            assert_eq!(format!("{config:?}"), format!("{expected:?}"));
            assert!(home_files.is_empty());
        }
    }

    #[test]
    fn a_container_runs_the_ordinary_command_with_no_help() {
        let solve = "solve --task-file - --out /opt/proofmark/receipt --json";
        for (kind, command) in [
            (ArmKind::Run, "run - --json".into()),
            (ArmKind::Solve, format!("{solve} --in-place")),
            (ArmKind::Team, format!("{solve} --team --in-place")),
        ] {
            let ArmInvocation { arguments, environment, .. } = invocation(kind);
            let expected = format!("{command} --max-steps=70 --model=deepseek/deepseek-flash");
            assert_eq!(arguments.join(" "), expected);
            assert!(Command::parse_arguments(&arguments).unwrap().is_some());
            let expected = serde_json::json!({
                "DEEPSEEK_API_KEY": "held-by-the-relay",
                "DEEPSEEK_BASE_URL": "http://127.0.0.1:18787/deepseek",
            });
            assert_eq!(serde_json::json!(environment), expected);
        }
    }
}
