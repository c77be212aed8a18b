//! Imports and indexes a benchmark's dataset. The records stay on disk, and only the index is held
//! in memory.

mod formats;
mod hub;
mod record;
pub mod selection;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use proofmark_repo::Sha256;

use crate::error::PathContext;
use crate::instance::Instance;
use crate::{BenchSuite, Error, Result, files};

/// A run's `dataset.jsonl`, with an index by instance id.
pub(crate) struct Dataset {
    path: PathBuf,
    entries: BTreeMap<String, IndexEntry>,
}

/// The columns of one record that are needed often, and the record's byte offset in the file.
struct IndexEntry {
    repository: String,
    difficulty: String,
    image: String,
    offset: u64,
    sha256: Sha256,
}

impl Dataset {
    /// Copies the records of a file, or of a dataset on the hub, to `copy` as JSON Lines. Also
    /// returns a name for their origin, which contains no local path and so can be published.
    pub fn import(source: &str, suite: BenchSuite, copy: &Path) -> Result<(Self, String)> {
        let downloads = tempfile::tempdir().at("a temporary folder")?;
        let (paths, origin) = match hub::is_name(source) {
            true => hub::download(source, downloads.path())?,
            false => {
                let name = Path::new(source).file_name().unwrap_or_default().to_string_lossy();
                (vec![source.into()], name.into_owned())
            }
        };
        let hint = format!(
            "Use the records of {}, in UTF-8: .jsonl, .parquet, or .csv with the columns' names in \
             its first row.",
            suite.hub_name()
        );
        let mut out = BufWriter::new(files::create(copy)?);
        let mut number = 0;
        for path in paths {
            let unreadable = |why| Error::usage(format!("{source} cannot be read: {why}"), &hint);
            for record in formats::records(&path).map_err(unreadable)? {
                number += 1;
                let instance = record.and_then(|it| record::to_instance(it, suite));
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

    /// Opens and indexes a file that [`Self::import`] wrote.
    pub fn open(path: &Path, suite: BenchSuite) -> Result<Self> {
        let (mut entries, mut offset) = (BTreeMap::new(), 0);
        for line in BufReader::new(File::open(path).at(path)?).split(b'\n') {
            let line = line.at(path)?;
            let instance: Instance = serde_json::from_slice(&line).at(path)?;
            let entry = IndexEntry {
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

    /// The dataset's digest. It does not depend on the order of the records or on the format that
    /// they were saved in.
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

    fn entry(&self, id: &str) -> Result<&IndexEntry> {
        self.entries.get(id).ok_or_else(|| {
            Error::usage(format!("the dataset has no instance {id}"), "Check its spelling.")
        })
    }
}
