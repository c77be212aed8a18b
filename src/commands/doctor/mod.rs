//! `proofmark doctor`: says what works on this machine, and how to fix the rest. It calls no model,
//! unless `--live` is given.

mod live_model;
mod live_peer;
mod report;

use std::fs;
use std::io::Write;

use proofmark_app::flags::{GateFlags, ModelFlags, RoleFlags};
use proofmark_app::settings::config::Config;
use proofmark_app::settings::{agent as agent_settings, project_config, sandbox};
use proofmark_app::{CommandError, Context, Result, exit};
use proofmark_exec::{Cancel, Job, Sandbox, SandboxHost, SandboxKind, SandboxLayout};
use proofmark_gate::{Plan, ProofPolicy};
use proofmark_solve::{AgentBackend, BackendSpec};

use crate::terminal::Terminal;
use crate::terminal::diagnosis::{Diagnosis, Health};
use crate::terminal::json::JsonLine;

const OLDEST_GIT: [u32; 2] = [2, 25];

#[derive(clap::Args)]
pub struct Args {
    /// Spend a few cents to check the model or the outside agent, and print a report for a bug
    #[arg(long)]
    live: bool,
    /// The model to check [default: that of your config]
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// The provider's address, such as http://127.0.0.1:8080/v1
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// How hard the model should reason, in the provider's words
    #[arg(long)]
    effort: Option<String>,
    /// The outside agent to check instead: codex[:MODEL], claude[:MODEL] or command:CMD
    #[arg(long, value_name = "PLAYER", conflicts_with = "model")]
    worker: Option<BackendSpec>,
}

impl Args {
    fn model_flags(&self) -> ModelFlags {
        ModelFlags::for_model(self.model.clone(), self.base_url.clone(), self.effort.clone())
    }

    /// The backend to check: the one that the flags name, or else the config's worker.
    fn backend(&self, config: &Config) -> BackendSpec {
        let configured = config.roles.worker.clone().filter(|_| self.model.is_none());
        self.worker.clone().or(configured).unwrap_or(BackendSpec::Builtin(None))
    }
}

pub fn doctor(terminal: &Terminal, args: Args) -> Result<u8> {
    let mut diagnoses = vec![Diagnosis::new("git", Health::Broken, git())];
    let configured = Context::load(terminal).and_then(|context| {
        let root = context.project_root().unwrap_or_else(|_| context.cwd.clone());
        Ok((project_config::load(&context, &root)?, context))
    });
    let mut report = None;
    match configured {
        Ok((config, context)) => {
            diagnoses.extend(diagnose(&context, &config, &args));
            if args.live {
                let live = match args.backend(&config) {
                    BackendSpec::Builtin(name) => {
                        live_model::check(&args.model_flags(), &config, name.as_deref())
                    }
                    peer => live_peer::check(peer),
                };
                report = Some(report::for_a_bug(&live, &diagnoses));
                diagnoses.extend(live.diagnoses);
            }
        }
        Err(error) => diagnoses.push(Diagnosis::new("config", Health::Broken, Err(error))),
    }
    let is_broken = diagnoses.iter().any(|it| it.health == Health::Broken);
    let mut text = diagnoses.iter().map(Diagnosis::text).collect::<Vec<_>>().join("\n");
    text.extend(
        report.iter().map(|it| {
            format!("\n\nFor a bug report, with no key, path or private address:\n\n{it}")
        }),
    );
    terminal.result(&JsonLine::Doctor { diagnoses, report }, &text)?;
    Ok(if is_broken { exit::FAILURE } else { exit::SUCCESS })
}

fn diagnose(context: &Context, config: &Config, args: &Args) -> Vec<Diagnosis> {
    let usable = agent_settings::resolve(context, config, None).map(|_| "valid".into());
    let mut found = vec![Diagnosis::new("config", Health::Broken, usable)];
    if let Err(error) = write_to_own_folders(context) {
        // All that follows would fail for the same reason.
        found.push(Diagnosis::new("folders", Health::Broken, Err(error)));
        return found;
    }
    match sandbox::probe(context, config, &context.cwd, None)
        .and_then(|host| start_sandbox(context, host))
    {
        Ok(host) => found.extend([
            Diagnosis::new("sandbox", Health::Limited, confinement(&host)),
            Diagnosis::new("isolation", Health::Limited, isolation(&host)),
        ]),
        Err(error) => found.push(Diagnosis::new("sandbox", Health::Broken, Err(error))),
    }
    // A live check has a row of its own for the model.
    if !args.live {
        let backends =
            RoleFlags::for_worker(args.backend(config)).backends(&args.model_flags(), config, Err);
        found.push(Diagnosis::new(
            "model",
            Health::Limited,
            backends.and_then(|it| uncalled(&it.worker)),
        ));
    }
    found.push(Diagnosis::new("checks", Health::Limited, checks(context, config)));
    found
}

fn uncalled(backend: &AgentBackend) -> Result<String> {
    match backend {
        AgentBackend::Builtin(client) if let Some(suggestion) = client.suggestion() => {
            Err(CommandError::usage(
                format!("{} is not in the catalogue of models", client.name()),
                suggestion,
            ))
        }
        _ => Ok(format!("{}; `proofmark doctor --live` calls it", backend.name())),
    }
}

fn git() -> Result<String> {
    let version = proofmark_repo::git_version()?.replace("git version ", "");
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    match numbers[..] < OLDEST_GIT[..] {
        true => {
            Err(CommandError::usage(format!("{version} is too old"), "Install git 2.25 or later."))
        }
        false => Ok(version),
    }
}

fn write_to_own_folders(context: &Context) -> Result<()> {
    [&context.folders.state, &context.folders.cache].into_iter().try_for_each(|folder| {
        let file = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        file.and_then(|mut file| file.write_all(b"\n")).map_err(CommandError::at(folder))
    })
}

fn start_sandbox(context: &Context, host: SandboxHost) -> Result<SandboxHost> {
    let cache = &context.folders.cache;
    let private = tempfile::tempdir_in(cache).map_err(CommandError::at(cache))?;
    let layout = SandboxLayout::new(private.path().to_owned(), private.path().join("private"));
    let ran = Sandbox::start(&host, &layout)?.run(&Job::shell("true"), &Cancel::default())?;
    match ran.exit.success() {
        true => Ok(host),
        false => Err(CommandError::new(format!("no command runs in it: {}", ran.output.trim()))),
    }
}

fn confinement(host: &SandboxHost) -> Result<String> {
    match host.sandbox_kind() {
        SandboxKind::Bubblewrap => Ok("bubblewrap".into()),
        SandboxKind::Landlock => Err(CommandError::usage(
            "Landlock, which cannot hide the host's sockets or a project's .env, or turn the network off",
            proofmark_exec::bubblewrap_setup_hint(),
        )),
        SandboxKind::Off => Err(CommandError::usage(
            "off, so commands can do all that you can",
            "Remove `mode = \"off\"` from [sandbox] in your config.",
        )),
    }
}

fn isolation(host: &SandboxHost) -> Result<String> {
    let copy = "copy, which is slower than mount, and runs at another path";
    let hint = match host.sandbox_kind() {
        SandboxKind::Off => "Turn the sandbox on.".into(),
        SandboxKind::Landlock => "It needs bubblewrap, as above.".into(),
        SandboxKind::Bubblewrap => proofmark_exec::bubblewrap_setup_hint(),
    };
    host.has_overlays().then(|| "mount".into()).ok_or_else(|| CommandError::usage(copy, hint))
}

fn checks(context: &Context, config: &Config) -> Result<String> {
    let repository = context.repository()?;
    let (head, tree) = (repository.head_tree()?, repository.working_tree()?);
    let options = GateFlags::default().options(config);
    let plan = Plan::new(&repository, &head, Some(&tree), &options, ProofPolicy::Optional)?;
    Ok(plan.checks.iter().map(|check| check.command.as_str()).collect::<Vec<_>>().join("\n"))
}
