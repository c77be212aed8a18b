//! Shares the user's login with an external agent, without ever damaging it.
//!
//! A refresh token works only once, and an agent whose refresh fails may blank its login. So each
//! agent gets a copy, and when the access token is about to expire only one copy has the refresh
//! token. New tokens are written back only if they are complete and newer, and the user's login
//! still has the tokens that were copied.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, SystemTime};

use proofmark_exec::Cancel;
use proofmark_repo::Sha256;
use serde_json::Value;

use crate::run_context::joined;

const POLL: Duration = Duration::from_millis(25);
/// Codex and Claude Code refresh a token that has under five minutes left. This adds one to spare.
const EXPIRY_MARGIN: Duration = Duration::from_secs(6 * 60);

/// Where an agent keeps its tokens in its login file.
#[derive(Debug)]
pub(super) struct LoginFormat {
    /// The top-level fields that a refresh changes.
    pub fields: &'static [&'static str],
    /// JSON pointers to the two tokens.
    pub access_token: &'static str,
    pub refresh_token: &'static str,
    pub age: fn(&Value) -> TokenAge,
}

/// Orders logins by age: the more recently refreshed one compares greater.
#[derive(PartialEq, PartialOrd)]
pub(super) struct TokenAge {
    /// The time of the last refresh in RFC 3339, or empty if the login does not record it.
    pub refreshed: String,
    /// When the access token expires, in seconds since 1970.
    pub expires: u64,
}

/// The user's login file (`own`), and one agent's `copy` of it.
pub(super) struct SharedLogin {
    pub own: PathBuf,
    pub copy: PathBuf,
    /// A file that the agent cannot write, with the hash of the refresh token that the copy was
    /// given.
    pub record: PathBuf,
    pub format: &'static LoginFormat,
    /// Whether the agent has an API key, and so can start without a valid login.
    pub has_key: bool,
}

/// The state of a shared login during one turn.
struct LoginLease {
    /// The right to refresh the token: a lock on the login's folder, which works across processes.
    lock: Option<File>,
    /// The access token and the refresh token's hash that were last written to the copy.
    given: Option<[String; 2]>,
    /// Set if the user's tokens changed while the agent could refresh the old ones. Tokens that it
    /// saves later may be for another account, so it gets no refresh token and nothing is written
    /// back.
    is_revoked: bool,
}

impl SharedLogin {
    /// Runs `turn`, and meanwhile keeps the copy and the user's login in sync.
    pub fn share_during<T>(&self, cancel: &Cancel, turn: impl FnOnce() -> T) -> io::Result<T> {
        let mut lease = LoginLease { lock: None, given: None, is_revoked: false };
        // Sync first, because a killed process may have left newer tokens in the copy.
        self.update(&mut lease)?;
        while self.own_expires_soon()
            && lease.lock.is_none()
            && !self.has_key
            && !cancel.is_cancelled()
        {
            thread::sleep(POLL);
            self.update(&mut lease)?;
        }
        let (running, stop) = mpsc::channel::<()>();
        let (result, kept) = thread::scope(|scope| {
            let keeper = scope.spawn(move || {
                while stop.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                    // Errors are ignored here. The final write-back below reports one that
                    // persists.
                    let _ = self.update(&mut lease);
                }
                self.write_back()
            });
            let result = turn();
            drop(running);
            (result, joined(keeper))
        });
        kept.map(|_| drop([&self.copy, &self.record].map(fs::remove_file))).map(|()| result)
    }

    fn update(&self, lease: &mut LoginLease) -> io::Result<()> {
        let is_written_back = self.write_back()?;
        if let (Some(_), Some([_, given]), Some(own)) =
            (&lease.lock, &lease.given, self.read(&self.own))
        {
            lease.is_revoked |= !is_written_back && *given != self.fingerprint(&own);
        }
        if lease.is_revoked || !self.own_expires_soon() {
            lease.lock = None;
        } else if lease.lock.is_none() {
            let folder = File::open(self.own.with_file_name(""))?;
            // On a file system without locks, every agent may refresh.
            lease.lock =
                (!matches!(folder.try_lock(), Err(fs::TryLockError::WouldBlock))).then_some(folder);
        }
        let Ok(mut content) = fs::read(&self.own) else { return Ok(()) };
        let own = self.parse_complete(&content);
        let lent = own.as_ref().map(|it| self.fingerprint(it)).unwrap_or_default();
        let mut tokens = [
            own.as_ref()
                .and_then(|it| it.pointer(self.format.access_token))
                .map(Value::to_string)
                .unwrap_or_default(),
            lent,
        ];
        if let Some(mut login) = own
            .clone()
            .filter(|it| lease.is_revoked || lease.lock.is_none() && self.expires_soon(it))
        {
            login.pointer_mut(self.format.refresh_token).into_iter().for_each(|it| *it = "".into());
            (content, tokens[1]) = (login.to_string().into(), String::new());
        }
        // Write only when the tokens differ, or this could overwrite a refresh that the agent is
        // saving.
        if lease.given.as_ref().is_none_or(|given| own.is_some() && *given != tokens) {
            fs::write(&self.record, &tokens[1])?;
            replace(&self.copy, &content)?;
            lease.given = Some(tokens);
        }
        Ok(())
    }

    /// Writes the agent's refreshed tokens to the user's login. Returns whether there were any.
    fn write_back(&self) -> io::Result<bool> {
        let handed = self.refreshed().map(|login| replace(&self.own, login.to_string().as_bytes()));
        Ok(handed.transpose()?.is_some())
    }

    /// Returns the user's login updated with the agent's tokens, if those are newer and replace the
    /// ones that the user still has.
    fn refreshed(&self) -> Option<Value> {
        // The agent could have replaced the copy with a symlink to a file that it may not read.
        self.copy.symlink_metadata().ok().filter(|it| it.is_file())?;
        let (mut own, copy) = (self.read(&self.own)?, self.read(&self.copy)?);
        let is_as_lent = fs::read_to_string(&self.record).ok()? == self.fingerprint(&own);
        (is_as_lent && (self.format.age)(&copy) > (self.format.age)(&own)).then(|| {
            self.format.fields.iter().for_each(|field| own[field] = copy[field].clone());
            own
        })
    }

    fn fingerprint(&self, login: &Value) -> String {
        Sha256::of(login.pointer(self.format.refresh_token).unwrap_or(&Value::Null).to_string())
            .to_string()
    }

    fn own_expires_soon(&self) -> bool {
        self.read(&self.own).is_some_and(|login| self.expires_soon(&login))
    }

    fn expires_soon(&self, login: &Value) -> bool {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        (self.format.age)(login).expires < (now + EXPIRY_MARGIN).as_secs()
    }

    fn read(&self, file: &Path) -> Option<Value> {
        self.parse_complete(&fs::read(file).ok()?)
    }

    /// Parses a login, and registers its tokens for redaction. Returns `None` unless it has both
    /// tokens.
    fn parse_complete(&self, content: &[u8]) -> Option<Value> {
        let login: Value = serde_json::from_slice(content).ok()?;
        for pointer in [self.format.access_token, self.format.refresh_token] {
            let token = login.pointer(pointer)?.as_str().filter(|it| !it.is_empty())?;
            proofmark_secrets::learn("login", token);
        }
        Some(login)
    }
}

/// Replaces `file` atomically, by a rename. Only the user can read the new file.
fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
    draft.write_all(content).and_then(|()| draft.as_file().sync_all())?;
    Ok(draft.persist(file).map(drop)?)
}
