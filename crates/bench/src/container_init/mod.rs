//! The first process (PID 1) of a benchmark container. It reads an [`AttemptSpec`], runs the arm's
//! command, kills every other process, and only then reads the patch. It sends all its results to
//! stdout as [`TransferFrame`]s.

mod network;
mod preparation;

use std::io::{self, BufRead};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{self, Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use proofmark_exec::Exit;
use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};

use crate::attempt::{self, EndRecord, StartRecord};
use crate::cluster::{NetworkCheck, StoredAttempt, serve_as_relay};
use crate::container::{
    INSTALL_FOLDER, PROGRAM_FOLDER, RECEIPT_FOLDER, RELAY_SOCKET, open_repository,
};
use crate::error::PathContext;
use crate::program::POLL_INTERVAL;
use crate::spec::AttemptSpec;
use crate::transfer::{self, TransferFrame};
use crate::{Error, Result, files, payload, program};

/// Set once all results are sent. From then on, a closed stdin is a normal end.
static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

/// Runs the hidden subcommand that the arguments select: a container's first process in Docker or
/// in a pod, a helper on a cluster, or the export of this binary for another harness. An error
/// always means that the harness or the image failed, never the arm.
pub fn run_container_init() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(2).collect();
    let network_check =
        |relay: &str| NetworkCheck::check(relay.parse().map_err(io::Error::other).at(relay)?);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => in_docker(),
        ["pod", job, token, relay] => in_a_pod(job, token, network_check(relay)?),
        ["export", folder] => payload::export(Path::new(folder)),
        ["probe", relay] => network_check(relay).map(drop),
        ["relay", seconds] if let Ok(seconds) = seconds.parse() => {
            serve_as_relay(Duration::from_secs(seconds))
        }
        ["hand-over", job] if let Some(stored) = StoredAttempt::named(job) => {
            stored.stop_and_send_files()
        }
        _ => Err(Error::failed("the harness has no such part")),
    }
}

fn in_docker() -> Result<()> {
    become_init()?;
    let spec = receive_spec()?;
    network::check_no_route()?;
    network::forward_port_to_relay::<UnixStream>(|| UnixStream::connect(RELAY_SOCKET))?;
    execute(&spec)
}

fn in_a_pod(job: &str, token: &str, network_check: NetworkCheck) -> Result<()> {
    become_init()?;
    network_check.redirect_stdio_to_relay(job, token)?;
    let spec = receive_spec()?;
    transfer::send_file(attempt::NETWORK_CHECK, files::json(&network_check).as_bytes())?;
    let first_line = format!("model {job} {token}");
    network::forward_port_to_relay::<TcpStream>(move || network_check.connect(&first_line))?;
    execute(&spec)?;
    // Exiting would tear down the pod's network with data still unsent. Wait until the relay has
    // read everything and closes the connection, which ends this process.
    loop {
        thread::park();
    }
}

fn become_init() -> Result<()> {
    // Outside a container, killing every other process would kill the user's programs.
    if !rustix::process::getpid().is_init() {
        let hint = "`proofmark bench run` starts it there.";
        return Err(Error::usage("this runs only as a container's first process", hint));
    }
    // This denies the agent access to /proc/1/fd. A write there would corrupt the results, and the
    // resulting infrastructure error would earn the arm a second attempt.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
        .at("prctl")?;
    Ok(())
}

fn execute(spec: &AttemptSpec) -> Result<()> {
    let routes = network::routed_interfaces()?;
    let variables = preparation::environment(spec)?;
    let head = preparation::repository(&spec.setup)?;
    let repository = open_repository(&spec.setup.repository)?;
    let start = StartRecord {
        versions: preparation::versions(spec, &variables)?,
        routes,
        head,
        base_tree: repository.working_tree()?,
    };
    transfer::send_file(attempt::START_RECORD, files::json(&start).as_bytes())?;

    let mut command = program::command(Path::new(PROGRAM_FOLDER).join("proofmark"));
    command.args(&spec.arm.arguments).current_dir(&spec.setup.repository);
    command.env_clear().envs(variables).stdin(task_file(&spec.task)?);
    let mut solver =
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().at("proofmark")?;
    let (events, log) = solver.stdout.take().zip(solver.stderr.take()).expect("both are piped");
    let started = Instant::now();
    let exit = thread::scope(|scope| {
        scope.spawn(|| transfer::send_file(attempt::EVENTS, events));
        scope.spawn(|| transfer::send_file(attempt::LOG, log));
        wait_then_kill_all(&solver, Duration::from_millis(spec.timeout_ms))
    });

    let (patch, end) = EndRecord::collect(&repository, &start.base_tree, exit, started.elapsed());
    transfer::send_file(attempt::PATCH, patch.as_bytes())?;
    transfer::send_folder(attempt::RECEIPT, Path::new(RECEIPT_FOLDER))?;
    transfer::send_file(attempt::END_RECORD, files::json(&end).as_bytes())?;
    HAS_REPORTED.store(true, Ordering::SeqCst);
    transfer::send(&TransferFrame::End)
}

/// Reads the attempt's instructions from stdin, and from then on exits as soon as stdin closes. The
/// harness holds stdin open while it lives, so a killed harness leaves no container running.
fn receive_spec() -> Result<AttemptSpec> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line).at("stdin")?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(if HAS_REPORTED.load(Ordering::SeqCst) { 0 } else { 1 });
    });
    serde_json::from_str(&line).at("the order")
}

fn task_file(task: &str) -> Result<std::fs::File> {
    let path = Path::new(INSTALL_FOLDER).join("task.md");
    files::write(&path, task)?;
    std::fs::File::open(&path).at(&path)
}

/// Reaps orphans until `solver` has ended or run out of time, and then kills every other process in
/// the container.
fn wait_then_kill_all(solver: &Child, limit: Duration) -> Exit {
    let deadline = Instant::now() + limit;
    let exit = loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) if pid == Pid::from_child(solver) => {
                let signal = Exit::Signal(status.terminating_signal().unwrap_or(0));
                break status.exit_status().map_or(signal, Exit::Code);
            }
            _ if Instant::now() >= deadline => break Exit::TimedOut,
            Ok(Some(_orphan)) => {}
            _ => thread::sleep(POLL_INTERVAL),
        }
    };
    // This is `kill(-1)`, which signals every process but the caller.
    let _ = kill_process_group(Pid::INIT, Signal::KILL);
    while wait(WaitOptions::empty()).is_ok() {}
    exit
}
