//! Reads and writes a conversation's log: an append-only file with a header line and then one JSON
//! record per line.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::record::HistoryRecord;
use crate::{ConversationId, Error};

const VERSION: u32 = 1;

/// What a conversation belongs to. `--continue` uses this to find the latest one for a folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ConversationOwner {
    /// The user started the conversation in this folder.
    Folder(String),
    /// The conversation is part of the run with this id.
    Run(String),
    /// The conversation belongs to a subagent, which the conversation with this id started.
    Parent(ConversationId),
}

/// One row in a list of stored conversations.
#[derive(Clone, Debug)]
pub struct ConversationListing {
    pub id: ConversationId,
    /// When the log was last written to.
    pub modified: SystemTime,
    /// The user's first message.
    pub first_message: String,
}

#[derive(Serialize, Deserialize)]
struct LogHeader {
    version: u32,
    owner: ConversationOwner,
}

/// The one header field that every version of the format has. It is parsed before the rest.
#[derive(Deserialize)]
struct VersionField {
    version: u32,
}

/// An open log, locked against any other writer until it is dropped.
#[derive(Debug)]
pub struct ConversationLog {
    folder: PathBuf,
    id: ConversationId,
    owner: ConversationOwner,
    file: File,
    records: Vec<HistoryRecord>,
}

impl ConversationLog {
    /// Creates a log with a new id in `folder`. The file, and a new folder, are readable only by
    /// the user.
    pub fn create(folder: &Path, owner: ConversationOwner) -> Result<Self, Error> {
        Self::create_as(folder, ConversationId::generate(), owner)
    }

    /// Like [`create`](Self::create), for a conversation whose id was chosen before its first
    /// message.
    pub fn create_as(
        folder: &Path,
        id: ConversationId,
        owner: ConversationOwner,
    ) -> Result<Self, Error> {
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let path = path(folder, &id);
            let mut file = File::options().append(true).create_new(true).mode(0o600).open(path)?;
            file.lock()?;
            write_line(&mut file, &LogHeader { version: VERSION, owner: owner.clone() })?;
            Ok(file)
        };
        let file = create().map_err(log_error(folder))?;
        Ok(ConversationLog { folder: folder.into(), id, owner, file, records: Vec::new() })
    }

    /// Opens a log to continue its conversation. A half-written last record is removed.
    pub fn open(folder: &Path, id: &ConversationId) -> Result<Self, Error> {
        let path = path(folder, id);
        let mut file = match File::options().read(true).append(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(Error::NoConversation(id.clone()));
            }
            opened => opened.map_err(log_error(&path))?,
        };
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(Error::ConversationInUse(id.clone())),
            locked => locked.map_err(io::Error::from).map_err(log_error(&path))?,
        }
        let mut content = Vec::new();
        file.read_to_end(&mut content).map_err(log_error(&path))?;
        let (owner, records) = parse_all(&path, &mut content)?;
        file.set_len(content.len() as u64).map_err(log_error(&path))?;
        Ok(ConversationLog { folder: folder.into(), id: id.clone(), owner, file, records })
    }

    /// Reads a log's records without locking or changing the file, so another process may be using
    /// it.
    pub(crate) fn peek(folder: &Path, id: &ConversationId) -> Result<Vec<HistoryRecord>, Error> {
        let path = path(folder, id);
        Ok(parse_all(&path, &mut fs::read(&path).map_err(log_error(&path))?)?.1)
    }

    /// The id of `owner`'s most recently modified conversation.
    pub fn latest(
        folder: &Path,
        owner: &ConversationOwner,
    ) -> Result<Option<ConversationId>, Error> {
        Ok(Self::list(folder, owner, 1)?.pop().map(|listed| listed.id))
    }

    /// Up to `limit` of `owner`'s conversations, the most recently modified first.
    pub fn list(
        folder: &Path,
        owner: &ConversationOwner,
        limit: usize,
    ) -> Result<Vec<ConversationListing>, Error> {
        let entries = match fs::read_dir(folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(log_error(folder))?,
        };
        let dated = entries.flatten().filter_map(|entry| {
            let id = entry.file_name().to_str()?.strip_suffix(".jsonl")?.parse().ok()?;
            Some((entry.metadata().and_then(|it| it.modified()).ok()?, id))
        });
        let mut dated: Vec<_> = dated.collect();
        dated.sort();
        let listed = dated.into_iter().rev().filter_map(|(modified, id)| {
            Some(ConversationListing {
                first_message: first_message(&path(folder, &id), owner)?,
                id,
                modified,
            })
        });
        Ok(listed.take(limit).collect())
    }

    pub fn id(&self) -> &ConversationId {
        &self.id
    }

    pub fn owner(&self) -> &ConversationOwner {
        &self.owner
    }

    pub(crate) fn for_subagent(&self) -> Result<Self, Error> {
        ConversationLog::create(&self.folder, ConversationOwner::Parent(self.id.clone()))
    }

    /// Takes the records that were in the file when it was opened.
    pub(super) fn take_records(&mut self) -> Vec<HistoryRecord> {
        std::mem::take(&mut self.records)
    }

    pub(super) fn append(&mut self, record: &HistoryRecord) -> Result<(), Error> {
        // Sync a reply before its calls run, so that even a power cut cannot leave a call that took
        // effect unrecorded.
        let has_calls = matches!(record, HistoryRecord::Reply(reply) if !reply.calls.is_empty());
        write_line(&mut self.file, record)
            .and_then(|()| if has_calls { self.file.sync_data() } else { Ok(()) })
            .map_err(log_error(&path(&self.folder, &self.id)))
    }
}

fn path(folder: &Path, id: &ConversationId) -> PathBuf {
    folder.join(format!("{id}.jsonl"))
}

/// The user's first message in the log at `path`, or `None` if the log is not `owner`'s.
fn first_message(path: &Path, owner: &ConversationOwner) -> Option<String> {
    let mut lines = BufReader::new(File::open(path).ok()?).lines().map_while(Result::ok);
    (serde_json::from_str::<LogHeader>(&lines.next()?).ok()?.owner == *owner).then_some(())?;
    let words = lines.find_map(|line| match serde_json::from_str(&line) {
        Ok(HistoryRecord::User(words)) => Some(words),
        _ => None,
    });
    Some(words.unwrap_or_default())
}

fn write_line(file: &mut File, value: &impl Serialize) -> io::Result<()> {
    file.write_all((serde_json::to_string(value)? + "\n").as_bytes())
}

/// Parses a whole log, after removing any half-written last record from `content`.
fn parse_all(
    path: &Path,
    content: &mut Vec<u8>,
) -> Result<(ConversationOwner, Vec<HistoryRecord>), Error> {
    content.truncate(content.rfind_byte(b'\n').map_or(0, |last| last + 1));
    let mut lines = content.lines_with_terminator();
    let header = lines.next().unwrap_or_default();
    let VersionField { version } = parse(path, 1, header)?;
    if version != VERSION {
        return Err(Error::LogVersion { path: path.into(), version });
    }
    let LogHeader { owner, .. } = parse(path, 1, header)?;
    let records = (2..).zip(lines).map(|(number, line)| parse(path, number, line));
    Ok((owner, records.collect::<Result<_, _>>()?))
}

fn parse<T: DeserializeOwned>(path: &Path, line: usize, json: &[u8]) -> Result<T, Error> {
    serde_json::from_slice(json).map_err(|_| Error::LogDamaged { path: path.into(), line })
}

fn log_error(path: &Path) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Log { path: path.into(), source }
}
