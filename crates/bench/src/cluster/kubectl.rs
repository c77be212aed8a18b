//! Talks to the cluster through the `kubectl` program, which knows the user's contexts and
//! credentials.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::process::{Command, Stdio};
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::error::PathContext;
use crate::{Error, Result, program};

/// The most `kubectl` processes at once. Each takes about 50 MB, and hundreds of attempts may start
/// together.
const MAX_PROCESSES: usize = 8;
const TIMEOUT: Duration = Duration::from_secs(2 * 60);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const SLOWEST_BYTES_A_SECOND: usize = 50_000;

/// Runs `kubectl` commands in one context and namespace.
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

    pub fn text(&self, arguments: &[&str]) -> Result<String> {
        self.text_with_input(arguments, b"")
    }

    pub fn list(&self, kinds: &str, selector: &str) -> Result<Vec<Value>> {
        let listed = self.text(&["get", kinds, "--selector", selector, "--output=json"])?;
        let mut listed: Value = serde_json::from_str(&listed).at("kubectl")?;
        serde_json::from_value(listed["items"].take()).at("kubectl")
    }

    /// Creates objects. They are passed on stdin to `create`, because `apply` would copy a Secret's
    /// content into an annotation, and arguments are visible to other processes.
    pub fn create(&self, objects: &[Value], output: &str) -> Result<String> {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        self.text_with_input(&["create", "--filename=-", output], list.to_string().as_bytes())
    }

    pub fn text_with_input(&self, arguments: &[&str], input: &[u8]) -> Result<String> {
        let timeout = TIMEOUT + Duration::from_secs((input.len() / SLOWEST_BYTES_A_SECOND) as u64);
        let mut output = self.run(arguments, input, timeout)?;
        let mut bytes = Vec::new();
        output.read_to_end(&mut bytes).at("kubectl")?;
        Ok(String::from_utf8_lossy(&bytes).trim().into())
    }

    /// Runs a command whose output may be too large for memory, and returns the output in a
    /// temporary file.
    pub fn download(&self, arguments: &[&str]) -> Result<File> {
        self.run(arguments, b"", DOWNLOAD_TIMEOUT)
    }

    /// Runs `kubectl`, and kills it after `timeout`. Its output goes to files and not to pipes, so
    /// that a stalled connection cannot block this process.
    fn run(&self, arguments: &[&str], input: &[u8], timeout: Duration) -> Result<File> {
        self.with_permit(|| -> io::Result<_> {
            let (mut output, mut errors) = (tempfile::tempfile()?, tempfile::tempfile()?);
            let mut command = self.command(arguments);
            command.stdin(Stdio::piped()).stdout(output.try_clone()?).stderr(errors.try_clone()?);
            let (mut child, began) = (command.spawn()?, Instant::now());
            let mut stdin = child.stdin.take().expect("it is piped");
            let status = thread::scope(|scope| {
                // A write error is ignored: a `kubectl` that dies before it reads explains why on
                // stderr.
                scope.spawn(move || stdin.write_all(input));
                while child.try_wait()?.is_none() && began.elapsed() < timeout {
                    thread::sleep(program::POLL_INTERVAL);
                }
                child.kill().and_then(|()| child.wait())
            })?;
            let mut stderr = Vec::new();
            errors.rewind().and_then(|()| errors.read_to_end(&mut stderr))?;
            output.rewind()?;
            let why = program::last_line(&stderr).unwrap_or("it got no answer".into());
            let failure = || match why.contains("(AlreadyExists)") {
                true => Error::AlreadyExists(why),
                false => Error::failed(format!("kubectl {} failed: {why}", arguments[0])),
            };
            Ok(status.success().then_some(output).ok_or_else(failure))
        })
        .at("kubectl")?
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = program::command("kubectl");
        command.arg(arguments[0]).args(&self.flags).args(&arguments[1..]);
        command
    }

    fn with_permit<T>(&self, act: impl FnOnce() -> T) -> T {
        let running = || self.running.lock().unwrap_or_else(PoisonError::into_inner);
        let permit = self.has_room.wait_while(running(), |count| *count >= MAX_PROCESSES);
        *permit.unwrap_or_else(PoisonError::into_inner) += 1;
        let result = act();
        *running() -= 1;
        self.has_room.notify_one();
        result
    }
}
