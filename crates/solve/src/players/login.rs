//! Lends an outside agent the person's login without ever damaging it.
//!
//! A refresh token works once, and an agent whose refresh fails may blank its login. So the agent
//! gets a copy, only one agent at a time starts with a token that is about to expire, and a copy
//! replaces the person's own only if it is whole and newer.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use proofmark_exec::Cancel;
use serde_json::Value;

use crate::stage::joined;

const POLL: Duration = Duration::from_millis(25);
/// Both agents refresh a token that has less than five minutes left.
const MARGIN_SECONDS: u64 = 6 * 60;

/// The later is the greater.
#[derive(PartialEq, PartialOrd)]
pub(super) struct Tokens {
    /// When it was last refreshed, in RFC 3339, if the login says.
    pub refreshed: String,
    /// In seconds since 1970.
    pub expires: u64,
}

impl Tokens {
    /// `None` if a token is blank. Both are redacted from now on.
    pub fn new(access: &Value, refresh: &Value, expires: u64) -> Option<Self> {
        let tokens = [access.as_str()?, refresh.as_str()?];
        tokens.iter().for_each(|token| proofmark_secrets::learn("login", token));
        tokens.iter().all(|it| !it.is_empty()).then(|| Self { refreshed: String::new(), expires })
    }
}

pub(super) struct Login {
    pub own: PathBuf,
    pub copy: PathBuf,
    pub tokens: fn(&Value) -> Option<Tokens>,
}

impl Login {
    /// Keeps the copy and the person's own level while `turn` runs.
    pub fn lend<T>(&self, cancel: &Cancel, turn: impl FnOnce() -> T) -> io::Result<T> {
        // A process that was killed may have left a refreshed one.
        self.level()?;
        let mut refreshing = self.await_right_to_refresh(cancel)?;
        replace(&self.copy, &fs::read(&self.own)?)?;
        let (running, stop) = mpsc::channel::<()>();
        let (result, kept) = thread::scope(|scope| {
            let keeper = scope.spawn(move || {
                while stop.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    // The last attempt, below, reports what still fails.
                    let _ = self.level();
                    refreshing.take_if(|_| !self.is_expiring());
                }
                self.level()
            });
            let result = turn();
            drop(running);
            (result, joined(keeper))
        });
        kept.and_then(|()| fs::remove_file(&self.copy).or(Ok(()))).map(|()| result)
    }

    /// A lock on the login's folder, which holds across processes and writes nothing there.
    fn await_right_to_refresh(&self, cancel: &Cancel) -> io::Result<Option<File>> {
        let folder = File::open(self.own.with_file_name(""))?;
        while self.is_expiring() && !cancel.is_cancelled() {
            if !matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock)) {
                return Ok(Some(folder));
            }
            thread::sleep(POLL);
        }
        Ok(None)
    }

    fn is_expiring(&self) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        self.read(&self.own).is_some_and(|(tokens, _)| tokens.expires < now + MARGIN_SECONDS)
    }

    /// Replaces the older of the two by the newer. If the person has logged out, they stay so.
    fn level(&self) -> io::Result<()> {
        // The agent can write there, and a link could name a file that it may not read.
        let copy = self
            .copy
            .symlink_metadata()
            .is_ok_and(|it| it.is_file())
            .then(|| self.read(&self.copy));
        match (self.read(&self.own), copy) {
            (Some((own, _)), Some(Some((copy, content)))) if copy > own => {
                replace(&self.own, &content)
            }
            (Some((own, content)), Some(Some((copy, _)))) if copy < own => {
                replace(&self.copy, &content)
            }
            _ => Ok(()),
        }
    }

    fn read(&self, file: &Path) -> Option<(Tokens, Vec<u8>)> {
        let content = fs::read(file).ok()?;
        Some(((self.tokens)(&serde_json::from_slice(&content).ok()?)?, content))
    }
}

/// By rename, so that no reader sees half of it. Only its owner can read the new file.
fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
    draft.write_all(content).and_then(|()| draft.as_file().sync_all())?;
    Ok(draft.persist(file).map(drop)?)
}
