//! Saves the whole of an output that is too long for the conversation, in the scratch folder.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use crate::excerpt::MAX_BYTES;

/// A command such as `yes` would otherwise fill the disk.
const MAX_FILE_BYTES: usize = 64 << 20;
/// An output up to this long reaches the model whole, with room for its exit status.
pub(super) const WHOLE_BYTES: usize = MAX_BYTES - 2_000;

/// How the line ends that stands for the middle of an output.
const CUT: &str = " bytes left out …]\n";

/// Collects an output that is already redacted. A file is made only once the output is long.
pub(super) struct FullOutput<'a> {
    scratch: &'a Path,
    unwritten: Vec<u8>,
    /// The file and its name.
    file: Option<io::Result<(File, String)>>,
    length: usize,
}

impl<'a> FullOutput<'a> {
    pub fn new(scratch: &'a Path) -> Self {
        Self { scratch, unwritten: Vec::new(), file: None, length: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = MAX_FILE_BYTES.saturating_sub(self.length);
        self.length += bytes.len();
        self.unwritten.extend(&bytes[..bytes.len().min(room)]);
        if self.length > WHOLE_BYTES {
            let file = self.file.get_or_insert_with(|| create(self.scratch));
            if let Ok((open, _)) = file
                && let Err(error) = open.write_all(&self.unwritten)
            {
                *file = Err(error);
            }
            self.unwritten.clear();
        }
    }

    /// Says where the whole output is, at the place where `shortened` has had its middle cut out.
    pub fn point_to_file(self, shortened: String) -> String {
        let part = match self.length > MAX_FILE_BYTES {
            true => "The first 64 MiB of the output are",
            false => "The whole output is",
        };
        let location = match self.file {
            None => return shortened,
            Some(Ok((_, name))) => format!("[{part} in $PROOFMARK_SCRATCH/{name}]"),
            Some(Err(error)) => format!("[The whole output could not be saved: {error}]"),
        };
        shortened.replacen(CUT, &format!("{CUT}{location}\n"), 1)
    }
}

/// Makes a new file, which never follows a link that a command has left in the folder.
fn create(scratch: &Path) -> io::Result<(File, String)> {
    let mut number = 0;
    loop {
        number += 1;
        let name = format!("output-{number}.txt");
        match File::create_new(scratch.join(&name)) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return Ok((created?, name)),
        }
    }
}
