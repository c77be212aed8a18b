//! The container's first process. It reads an [`Order`], runs the arm's one command, ends every
//! other process, and only then reads the patch. All that it has to say goes out as [`Frame`]s.

mod network;
mod preparation;
mod processes;

use std::io::{self, BufRead};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{self, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::attempt::{self, Ending, Setting};
use crate::cluster::{Fence, Slot, serve_as_relay};
use crate::container::{HOME, PROGRAMS, RECEIPT_FOLDER, RELAY_SOCKET, open_repository};
use crate::error::At;
use crate::spec::Order;
use crate::transfer::{self, Frame};
use crate::{Error, Result, files, payload, program};

static HAS_REPORTED: AtomicBool = AtomicBool::new(false);

/// An error is the harness's own or the image's, and never the arm's.
pub fn attend() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(2).collect();
    let fence = |relay: &str| Fence::confirm(relay.parse().map_err(io::Error::other).at(relay)?);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => in_docker(),
        ["pod", job, ticket, relay] => in_a_pod(job, ticket, fence(relay)?),
        ["export", folder] => payload::export(Path::new(folder)),
        ["probe", relay] => fence(relay).map(drop),
        ["relay", seconds] if let Ok(seconds) = seconds.parse() => {
            serve_as_relay(Duration::from_secs(seconds))
        }
        ["hand-over", job] if let Some(slot) = Slot::named(job) => slot.hand_over(),
        _ => Err(Error::failed("the harness has no such part")),
    }
}

fn in_docker() -> Result<()> {
    take_charge()?;
    let order = receive_order()?;
    network::confirm_no_route()?;
    network::lead_to_the_relay::<UnixStream>(|| UnixStream::connect(RELAY_SOCKET))?;
    carry_out(&order)
}

fn in_a_pod(job: &str, ticket: &str, fence: Fence) -> Result<()> {
    take_charge()?;
    fence.report_to_the_relay(job, ticket)?;
    let order = receive_order()?;
    transfer::send_file(attempt::FENCE, files::json(&fence).as_bytes())?;
    let greeting = format!("model {job} {ticket}");
    network::lead_to_the_relay::<TcpStream>(move || fence.connect(&greeting))?;
    carry_out(&order)?;
    // The pod's network goes with it, so it stays until the relay has read all and hangs up.
    loop {
        thread::park();
    }
}

fn take_charge() -> Result<()> {
    // Anywhere else, ending every other process would end the person's.
    if !rustix::process::getpid().is_init() {
        let hint = "`proofmark bench run` starts it there.";
        return Err(Error::usage("this runs only as a container's first process", hint));
    }
    // Or a stray write to /proc/1/fd could spoil the record, and earn the arm a second attempt.
    #[cfg(target_os = "linux")]
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)
        .at("prctl")?;
    Ok(())
}

fn carry_out(order: &Order) -> Result<()> {
    let routes = network::routed_interfaces()?;
    let variables = preparation::environment(order)?;
    let head = preparation::repository(&order.scene)?;
    let repository = open_repository(&order.scene.repository)?;
    let setting = Setting {
        versions: preparation::versions(order, &variables)?,
        routes,
        head,
        base_tree: repository.working_tree()?,
    };
    transfer::send_file(attempt::SETTING, files::json(&setting).as_bytes())?;

    let mut command = program::command(Path::new(PROGRAMS).join("proofmark"));
    command.args(&order.arm.arguments).current_dir(&order.scene.repository);
    command.env_clear().envs(variables).stdin(task_file(&order.task)?);
    let mut solver =
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().at("proofmark")?;
    let (events, log) = solver.stdout.take().zip(solver.stderr.take()).expect("both are piped");
    let started = Instant::now();
    let exit = thread::scope(|scope| {
        scope.spawn(|| transfer::send_file(attempt::EVENTS, events));
        scope.spawn(|| transfer::send_file(attempt::LOG, log));
        processes::outlast(&solver, Duration::from_millis(order.timeout_ms))
    });

    let (patch, ending) = Ending::collect(&repository, &setting.base_tree, exit, started.elapsed());
    transfer::send_file(attempt::PATCH, patch.as_bytes())?;
    transfer::send_folder(attempt::RECEIPT, Path::new(RECEIPT_FOLDER))?;
    transfer::send_file(attempt::ENDING, files::json(&ending).as_bytes())?;
    HAS_REPORTED.store(true, Ordering::SeqCst);
    transfer::send(&Frame::End)
}

/// The harness holds stdin open while it lives. Without it, the container has no reason to go on.
fn receive_order() -> Result<Order> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line).at("stdin")?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        process::exit(if HAS_REPORTED.load(Ordering::SeqCst) { 0 } else { 1 });
    });
    serde_json::from_str(&line).at("the order")
}

fn task_file(task: &str) -> Result<std::fs::File> {
    let path = Path::new(HOME).join("task.md");
    files::write(&path, task)?;
    std::fs::File::open(&path).at(&path)
}
