//! The cluster, by the `kubectl` program, which knows the person's contexts and credentials.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::error::At;
use crate::{Error, Result, program};

/// Each takes some 50 MB, and hundreds of attempts may start at once.
const AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(2 * 60);
const DOWNLOAD_PATIENCE: Duration = Duration::from_secs(15 * 60);
const SLOWEST_BYTES_A_SECOND: usize = 50_000;

pub struct Kubectl {
    flags: Vec<String>,
    running: Mutex<usize>,
    has_room: Condvar,
}

impl Kubectl {
    pub fn new(context: Option<&str>, namespace: Option<&str>) -> Self {
        let context = context.iter().map(|it| format!("--context={it}"));
        let flags = context.chain(namespace.iter().map(|it| format!("--namespace={it}"))).collect();
        Self { flags, running: Mutex::new(0), has_room: Condvar::new() }
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        self.feed(arguments, b"")
    }

    pub fn list(&self, kinds: &str, selector: &str) -> Result<Vec<Value>> {
        let listed = self.ask(&["get", kinds, "--selector", selector, "--output=json"])?;
        let mut listed: Value = serde_json::from_str(&listed).at("kubectl")?;
        serde_json::from_value(listed["items"].take()).at("kubectl")
    }

    /// By stdin and not by `apply`, so a secret is in no argument and no annotation.
    pub fn create(&self, objects: &[Value], output: &str) -> Result<String> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.feed(&["create", "--filename=-", output], list.to_string().as_bytes())
    }

    pub fn feed(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        let patience =
            PATIENCE + Duration::from_secs((input.len() / SLOWEST_BYTES_A_SECOND) as u64);
        let mut output = self.run(arguments, input, patience)?;
        let mut said = Vec::new();
        output.read_to_end(&mut said).at("kubectl")?;
        Ok(String::from_utf8_lossy(&said).trim().into())
    }

    /// For output that may be too much for memory.
    pub fn download(&self, arguments: &[&str]) -> Result<File> {
        self.run(arguments, b"", DOWNLOAD_PATIENCE)
    }

    /// Through files, so that a stalled connection blocks nothing but the program, which is killed.
    fn run(&self, arguments: &[&str], input: &[u8], patience: Duration) -> Result<File> {
        self.in_turn(|| -> io::Result<_> {
            let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
            let mut command = self.command(arguments);
            command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
            let (mut child, began) = (command.spawn()?, Instant::now());
            let mut stdin = child.stdin.take().expect("it is piped");
            let status = thread::scope(|scope| {
                // One that dies before it reads says why on stderr.
                scope.spawn(move || stdin.write_all(input));
                while child.try_wait()?.is_none() && began.elapsed() < patience {
                    thread::sleep(program::POLL);
                }
                child.kill().and_then(|()| child.wait())
            })?;
            let mut said = Vec::new();
            errors.rewind().and_then(|()| errors.read_to_end(&mut said))?;
            output.rewind()?;
            let why = program::last_line(&said).unwrap_or("it got no answer".into());
            let failure = || Error::failed(format!("kubectl {} failed: {why}", arguments[0]));
            Ok(status.success().then_some(output).ok_or_else(failure))
        })
        .at("kubectl")?
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = program::command("kubectl");
        command.arg(arguments[0]).args(&self.flags).args(&arguments[1..]);
        command
    }

    fn in_turn<T>(&self, act: impl FnOnce() -> T) -> T {
        let running = || self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let turn = self.has_room.wait_while(running(), |count| *count >= AT_ONCE);
        *turn.unwrap_or_else(PoisonError::into_inner) += 1;
        let result = act();
        *running() -= 1;
        self.has_room.notify_one();
        result
    }
}
