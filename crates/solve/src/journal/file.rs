//! A journal's file: a header, then one JSON entry a line. Any process may append, under a lock.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::entry::{JournalEntry, JournalHeader, RunStart, VERSION};
use super::state::JournalState;
use super::v1::{self, StartV1};
use crate::{Error, Result};

/// An open journal file, and the state computed from the lines read so far.
pub(super) struct JournalFile {
    path: PathBuf,
    file: File,
    /// How many complete lines have been applied to `state`. `length` is their size in bytes.
    lines: usize,
    length: u64,
    version: u32,
    pub state: JournalState,
}

impl JournalFile {
    /// Creates the file by a rename, so that no reader sees it without its header and settings.
    pub fn create(path: &Path, start: &RunStart, settings: &JournalEntry) -> Result<()> {
        let draft = path.with_extension("draft");
        line(&JournalHeader { version: VERSION, start })
            .and_then(|header| fs::write(&draft, [header, line(settings)?].concat()))
            .and_then(|()| fs::rename(&draft, path))
            .map_err(Error::at(path))
    }

    pub fn open(path: PathBuf) -> Result<(Self, RunStart)> {
        let file = File::options().read(true).append(true).open(&path).map_err(Error::at(&path))?;
        let mut header = Vec::new();
        io::BufRead::read_until(&mut io::BufReader::new(&file), b'\n', &mut header)
            .map_err(Error::at(&path))?;
        let JournalHeader::<IgnoredAny> { version, .. } = parse(&path, 1, &header)?;
        if !(1..=VERSION).contains(&version) {
            return Err(Error::JournalVersion { path, version });
        }
        let JournalHeader { start, .. } = parse(&path, 1, &header)?;
        let length = header.len() as u64;
        let mut state = JournalState::default();
        if version == 1 {
            let JournalHeader { start: StartV1 { arguments }, .. } = parse(&path, 1, &header)?;
            state.apply(JournalEntry::CommandLineV1(arguments));
        }
        Ok((Self { path, file, lines: 1, length, version, state }, start))
    }

    /// Reads what was appended since the last call, up to a half-written line.
    pub fn catch_up(&mut self) -> Result<()> {
        let mut appended = Vec::new();
        let read = self.file.seek(SeekFrom::Start(self.length));
        read.and_then(|_| self.file.read_to_end(&mut appended)).map_err(Error::at(&self.path))?;
        for line in appended.split_inclusive(|&byte| byte == b'\n').filter(|it| it.ends_with(b"\n"))
        {
            let converted = (self.version == 1).then(|| v1::convert(line)).flatten();
            self.state
                .apply(converted.map_or_else(|| parse(&self.path, self.lines + 1, line), Ok)?);
            self.lines += 1;
            self.length += line.len() as u64;
        }
        Ok(())
    }

    /// Appends the entry that `decide` returns. The file is locked, so the state cannot change
    /// meanwhile.
    pub fn append(
        &mut self,
        decide: impl FnOnce(&JournalState) -> Result<Option<JournalEntry>>,
    ) -> Result<()> {
        self.file.lock().map_err(Error::at(&self.path))?;
        let appended = self.catch_up().and_then(|()| match decide(&self.state)? {
            Some(entry) => self.write(&entry).map_err(Error::at(&self.path)),
            None => Ok(()),
        });
        self.file.unlock().map_err(Error::at(&self.path)).and(appended)
    }

    fn write(&mut self, entry: &JournalEntry) -> io::Result<()> {
        // We hold the lock, so a half-written line was left by a process that died. Cut it off.
        self.file.set_len(self.length)?;
        self.file.write_all(&line(entry)?)?;
        self.file.sync_data()
    }
}

fn line(value: &impl Serialize) -> io::Result<Vec<u8>> {
    Ok((serde_json::to_string(value)? + "\n").into_bytes())
}

fn parse<T: DeserializeOwned>(path: &Path, line: usize, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|_| Error::JournalDamaged { path: path.into(), line })
}
