//! A benchmark's records. They stay on disk, and only an index of them is held in memory.

mod formats;
mod hub;
mod selection;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use proofmark_repo::Sha256;
use serde::{Deserialize, Serialize};

use crate::error::At;
use crate::{Error, Result, Suite, files};
pub use selection::Selection;

/// One record. Every value is text, so that each file format gives the same one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Instance(BTreeMap<String, String>);

pub(crate) struct Dataset {
    path: PathBuf,
    entries: BTreeMap<String, Entry>,
}

struct Entry {
    repository: String,
    difficulty: String,
    image: String,
    offset: u64,
    sha256: Sha256,
}

impl Instance {
    pub fn get(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }

    /// An empty value and a missing one are the same.
    fn sha256(&self) -> Sha256 {
        let filled: Vec<_> = self.0.iter().filter(|(_, value)| !value.is_empty()).collect();
        Sha256::of(files::json_line(&filled))
    }

    /// Spells the suite's columns as its grader does, or says what is wrong with the record.
    fn conform(mut self, suite: Suite) -> std::result::Result<Self, String> {
        let own = suite.own_columns();
        for column in own.iter().chain(suite.other_columns()) {
            let is_meant = |name: &&String| name.trim().eq_ignore_ascii_case(column);
            let exact = self.0.get_key_value(*column).map(|(name, _)| name);
            let name = exact.or(self.0.keys().find(is_meant)).cloned();
            let value = name.and_then(|name| self.0.remove(&name));
            let value = value.ok_or_else(|| format!("it has no column `{column}`"))?;
            if own.contains(column) && value.trim().is_empty() {
                return Err(format!("its `{column}` is empty"));
            }
            self.0.insert(column.to_string(), value);
        }
        let (id, commit) = (self.get("instance_id"), self.get("base_commit"));
        let image = suite.image(&self);
        if !files::is_plain_name(id) {
            Err(format!("the id {id:?} is not made of letters, digits and `._-+`"))
        } else if !commit.bytes().all(|digit| digit.is_ascii_hexdigit()) {
            Err(format!("{commit:?} is not a commit's id"))
        } else if image.starts_with('-') || !image.bytes().all(|it| it.is_ascii_graphic()) {
            Err(format!("{image:?} is not an image's name"))
        } else {
            Ok(self)
        }
    }
}

impl Dataset {
    /// Writes the records of a file, or of a dataset on the hub, to `copy`. Also returns a name
    /// for where they came from, which holds no path of this machine.
    pub fn import(source: &str, suite: Suite, copy: &Path) -> Result<(Self, String)> {
        let downloads = tempfile::tempdir().at("a temporary folder")?;
        let (paths, origin) = match hub::is_name(source) {
            true => hub::download(source, downloads.path())?,
            false => {
                let name = Path::new(source).file_name().unwrap_or_default().to_string_lossy();
                (vec![source.into()], name.into_owned())
            }
        };
        let hint = format!("Use the records of {}, as .jsonl, .parquet or .csv.", suite.hub_name());
        let mut out = BufWriter::new(files::create(copy)?);
        let mut number = 0;
        for path in paths {
            let unreadable = |why| Error::usage(format!("{source} cannot be read: {why}"), &hint);
            for record in formats::records(&path).map_err(unreadable)? {
                number += 1;
                let instance = record.and_then(|record| Instance(record).conform(suite));
                let instance = instance.map_err(|problem| {
                    Error::usage(format!("{source}, record {number}: {problem}"), &hint)
                })?;
                out.write_all(files::json_line(&instance).as_bytes()).at(copy)?;
            }
        }
        out.flush().at(copy)?;
        if number == 0 {
            return Err(Error::usage(format!("{source} has no records"), hint));
        }
        Ok((Self::open(copy, suite)?, origin))
    }

    /// Indexes what [`Self::import`] wrote.
    pub fn open(path: &Path, suite: Suite) -> Result<Self> {
        let (mut entries, mut offset) = (BTreeMap::new(), 0);
        for line in BufReader::new(File::open(path).at(path)?).split(b'\n') {
            let line = line.at(path)?;
            let instance: Instance = serde_json::from_slice(&line).at(path)?;
            let entry = Entry {
                repository: instance.get("repo").into(),
                difficulty: instance.get("difficulty").into(),
                image: suite.image(&instance),
                offset,
                sha256: instance.sha256(),
            };
            offset += line.len() as u64 + 1;
            let id = instance.get("instance_id");
            if entries.insert(id.to_owned(), entry).is_some() {
                let problem = format!("the dataset has {id} twice");
                return Err(Error::usage(problem, "Remove one of the two records."));
            }
        }
        Ok(Self { path: path.into(), entries })
    }

    /// The same for the same records, in any order and any format.
    pub fn sha256(&self) -> Sha256 {
        Sha256::of(self.entries.values().map(|it| format!("{}\n", it.sha256)).collect::<String>())
    }

    pub fn size(&self) -> usize {
        self.entries.len()
    }

    pub fn instance(&self, id: &str) -> Result<Instance> {
        let (offset, mut line) = (self.entry(id)?.offset, String::new());
        let mut file = BufReader::new(File::open(&self.path).at(&self.path)?);
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_line(&mut line)).at(&self.path)?;
        serde_json::from_str(&line).at(&self.path)
    }

    pub fn repository_of(&self, id: &str) -> Result<&str> {
        Ok(&self.entry(id)?.repository)
    }

    pub fn image_of(&self, id: &str) -> Result<&str> {
        Ok(&self.entry(id)?.image)
    }

    fn entry(&self, id: &str) -> Result<&Entry> {
        self.entries.get(id).ok_or_else(|| {
            Error::usage(format!("the dataset has no instance {id}"), "Check its spelling.")
        })
    }
}
