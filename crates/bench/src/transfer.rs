//! How files leave a container: as lines on its stdout, so that it needs no writable mount, and
//! what it said before a crash is kept.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::{Error, Result, attempt, files};

const PIECE_BYTES: usize = 48 << 10;
const LONGEST_LINE: u64 = 128 << 10;
const MOST_GIB: usize = 2;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    /// More of a file.
    Piece { file: String, base64: String },
    /// All was sent.
    End,
}

pub fn send(frame: &Frame) -> Result<()> {
    io::stdout().lock().write_all(files::json_line(frame).as_bytes()).at("stdout")
}

/// Sends each piece as soon as `source` has it. The last is empty, so an empty file arrives too.
pub fn send_file(name: &str, mut source: impl Read) -> Result<()> {
    let mut piece = vec![0; PIECE_BYTES];
    loop {
        let length = source.read(&mut piece).at(name)?;
        send(&Frame::Piece {
            file: name.into(),
            base64: BASE64_STANDARD.encode(&piece[..length]),
        })?;
        if length == 0 {
            return Ok(());
        }
    }
}

/// Sends the regular files in `folder`, if there is one.
pub fn send_folder(name: &str, folder: &Path) -> Result<()> {
    let paths = if folder.is_dir() { files::under(folder)? } else { Vec::new() };
    paths.iter().filter(|path| folder.join(path).is_file()).try_for_each(|path| {
        let file = File::open(folder.join(path)).at(path)?;
        send_file(&format!("{name}/{}", path.display()), file)
    })
}

/// Stores what a container sends, and says whether that came to its end.
pub fn receive(from: impl Read, folder: &Path) -> Result<bool> {
    receive_only(from, folder, is_expected)
}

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
        from.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).at("the container")?;
        if line.is_empty() {
            return Ok(false);
        }
        let Frame::Piece { file, base64 } = serde_json::from_slice(&line).map_err(|_| garbled())?
        else {
            return Ok(true);
        };
        let piece = BASE64_STANDARD.decode(base64).ok().filter(|_| is_expected(&file));
        let (piece, path) = (piece.ok_or_else(garbled)?, folder.join(&file));
        bytes += piece.len();
        if bytes > MOST_GIB << 30 {
            return Err(Error::failed(format!("the container sent over {MOST_GIB} GiB")));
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

/// The agent is root in there, so a name is not taken on trust.
pub fn is_expected(file: &str) -> bool {
    let own = [
        attempt::SETTING,
        attempt::FENCE,
        attempt::EVENTS,
        attempt::LOG,
        attempt::PATCH,
        attempt::ENDING,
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
            let piece = Frame::Piece { file: file.into(), base64: "aGk=".into() };
            receive(files::json_line(&piece).as_bytes(), &attempt).is_ok()
        };
        for file in ["result.json", "tape.jsonl", "../x", "receipt/../../x", "receipts/x"] {
            assert!(!sent(file), "{file}");
        }
        assert!(sent("receipt/evidence/01-base.log"));
        let stored = files::under(folder.path()).unwrap();
        assert_eq!(stored, [Path::new("attempt/receipt/evidence/01-base.log")]);
    }
}
