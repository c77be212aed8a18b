//! Transfers files out of a container as JSON lines on its stdout. The container thus needs no
//! writable mount, and whatever it sent before a crash is kept.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::error::PathContext;
use crate::{Error, Result, attempt, files};

const PIECE_BYTES: usize = 48 << 10;
const MAX_LINE_BYTES: u64 = 128 << 10;
const MAX_GIB: usize = 2;

/// One line of the transfer.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TransferFrame {
    /// The next bytes of a file.
    Piece { file: String, base64: String },
    /// Every file has been sent.
    End,
}

pub fn send(frame: &TransferFrame) -> Result<()> {
    io::stdout().lock().write_all(files::json_line(frame).as_bytes()).at("stdout")
}

/// Sends a file piece by piece, as soon as `source` has the bytes. The last piece is empty, so that
/// an empty file is created too.
pub fn send_file(name: &str, mut source: impl Read) -> Result<()> {
    let mut piece = vec![0; PIECE_BYTES];
    loop {
        let length = source.read(&mut piece).at(name)?;
        send(&TransferFrame::Piece {
            file: name.into(),
            base64: BASE64_STANDARD.encode(&piece[..length]),
        })?;
        if length == 0 {
            return Ok(());
        }
    }
}

/// Sends the regular files in `folder`, if the folder exists.
pub fn send_folder(name: &str, folder: &Path) -> Result<()> {
    let paths = if folder.is_dir() { files::list_files(folder)? } else { Vec::new() };
    paths.iter().filter(|path| folder.join(path).is_file()).try_for_each(|path| {
        let file = File::open(folder.join(path)).at(path)?;
        send_file(&format!("{name}/{}", path.display()), file)
    })
}

/// Stores the files that a container sends in `folder`. Returns whether the transfer was complete.
pub fn receive(from: impl Read, folder: &Path) -> Result<bool> {
    receive_only(from, folder, is_expected)
}

/// Like [`receive`], but `is_expected` decides which file names are allowed.
pub fn receive_only(
    from: impl Read,
    folder: &Path,
    is_expected: impl Fn(&str) -> bool,
) -> Result<bool> {
    let (mut from, mut line, mut bytes) = (BufReader::new(from), Vec::new(), 0);
    let mut begun = HashSet::new();
    let garbled = || Error::failed("the container's output is garbled");
    loop {
        line.clear();
        from.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line).at("the container")?;
        if line.is_empty() {
            return Ok(false);
        }
        let TransferFrame::Piece { file, base64 } =
            serde_json::from_slice(&line).map_err(|_| garbled())?
        else {
            return Ok(true);
        };
        let piece = BASE64_STANDARD.decode(base64).ok().filter(|_| is_expected(&file));
        let (piece, path) = (piece.ok_or_else(garbled)?, folder.join(&file));
        bytes += piece.len();
        if bytes > MAX_GIB << 30 {
            return Err(Error::failed(format!("the container sent over {MAX_GIB} GiB")));
        }
        if begun.insert(file) {
            files::create(&path)?;
        }
        File::options()
            .append(true)
            .open(&path)
            .and_then(|mut it| it.write_all(&piece))
            .at(path)?;
    }
}

/// Whether a container may send a file of this name. The agent is root in the container, so names
/// cannot be trusted.
pub fn is_expected(file: &str) -> bool {
    let own = [
        attempt::START_RECORD,
        attempt::NETWORK_CHECK,
        attempt::EVENTS,
        attempt::LOG,
        attempt::PATCH,
        attempt::END_RECORD,
    ];
    let path = Path::new(file);
    own.contains(&file)
        || path.starts_with(attempt::RECEIPT)
            && path.components().all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_writes_only_its_own_files() {
        let folder = tempfile::tempdir().unwrap();
        let attempt = folder.path().join("attempt");
        let sent = |file: &str| {
            let piece = TransferFrame::Piece { file: file.into(), base64: "aGk=".into() };
            receive(files::json_line(&piece).as_bytes(), &attempt).is_ok()
        };
        for file in ["result.json", "tape.jsonl", "../x", "receipt/../../x", "receipts/x"] {
            assert!(!sent(file), "{file}");
        }
        assert!(sent("receipt/evidence/01-base.log"));
        let stored = files::list_files(folder.path()).unwrap();
        assert_eq!(stored, [Path::new("attempt/receipt/evidence/01-base.log")]);
    }
}
