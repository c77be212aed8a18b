//! Proofmark's own git object store, and the operations on its trees, blobs and patches.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use crate::error::PathContext;
use crate::git::{self, Git};
use crate::{Error, Result, TreeId, filesystem};

/// A bare repository in Proofmark's state folder that borrows the user's objects. It reads none of
/// the user's config or attributes, so the same two trees give the same patch for everyone.
#[derive(Debug)]
pub struct ObjectStore {
    folder: PathBuf,
}

/// A file, link or submodule in a tree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TreeEntry {
    mode: String,
    pub(crate) id: String,
}

impl TreeEntry {
    fn parse(mode: &[u8], id: &[u8]) -> Option<Self> {
        let (mode, id) = (mode.to_str_lossy().into_owned(), id.to_str_lossy().into_owned());
        (mode != "000000").then_some(Self { mode, id })
    }

    pub fn is_file(&self) -> bool {
        self.mode.starts_with("100")
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

/// A path that differs between two trees. `old` is `None` if it was added, and `new` if it was
/// deleted.
#[derive(Clone, Debug)]
pub struct ChangedPath {
    pub path: PathBuf,
    pub old: Option<TreeEntry>,
    pub new: Option<TreeEntry>,
}

impl ChangedPath {
    /// Runs a git diff command that was given `--raw -z`, and parses its output.
    pub(crate) fn list(diff: Git) -> Result<Vec<Self>> {
        let output = diff.bytes()?;
        let records: Vec<_> = git::records(&output).collect();
        let changed = records.chunks(2).map(|record| {
            let [header, path] = record else { return None };
            let fields: Vec<_> = header.strip_prefix(b":")?.fields().collect();
            let [old_mode, new_mode, old, new, _] = fields[..] else { return None };
            let (old, new) = (TreeEntry::parse(old_mode, old), TreeEntry::parse(new_mode, new));
            Some(Self { path: git::path(path), old, new })
        });
        changed.collect::<Option<_>>().ok_or_else(|| Error::Git {
            command: "diff-tree".into(),
            message: "its output is malformed".into(),
        })
    }
}

impl ObjectStore {
    pub(crate) fn open(folder: PathBuf, borrowed: &Path, object_format: &str) -> Result<Self> {
        if !folder.exists() {
            // Build the store in a temporary folder and rename it, so that a concurrent run never
            // sees half of it.
            filesystem::make_parent(&folder)?;
            let draft = tempfile::tempdir_in(folder.with_file_name("")).at(&folder)?;
            write_git_folder(draft.path(), object_format, "bare = true", &[borrowed])?;
            let renamed = std::fs::rename(draft.path(), &folder);
            if !folder.exists() {
                renamed.at(&folder)?;
            }
        }
        Ok(Self { folder })
    }

    pub(crate) fn existing(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Deletes the store's own objects that no tree in `needed` refers to. Unknown ids are ignored.
    pub(crate) fn prune(&self, needed: &BTreeSet<String>) -> Result<()> {
        let asked: String = needed.iter().map(|id| format!("{id}\n")).collect();
        let check = ["cat-file", "--batch-check=%(objecttype) %(objectname)"];
        let found = self.git().args(check).input(asked).line()?;
        let trees: Vec<_> = found.lines().filter_map(|line| line.strip_prefix("tree ")).collect();
        if trees.is_empty() {
            // Git writes a very large file straight into a pack, and `git prune` never deletes a
            // pack.
            filesystem::remove(&self.objects().join("pack"))?;
        }
        self.git().args(["prune", "--expire=now"]).args(trees).run()
    }

    pub(crate) fn objects(&self) -> PathBuf {
        self.folder.join("objects")
    }

    fn git(&self) -> Git {
        Git::at(&self.folder)
            .uninterrupted()
            .env("GIT_DIR", &self.folder)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            // Git before 2.32 ignores `GIT_CONFIG_GLOBAL`, and finds the user's config through
            // these two.
            .env_remove(&["HOME", "XDG_CONFIG_HOME"])
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_ATTR_NOSYSTEM", "1")
            .env("GIT_LITERAL_PATHSPECS", "1")
            .env_remove(&["GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS", "GIT_DIFF_OPTS"])
            .config(&["core.attributesFile=/dev/null"])
    }

    pub fn empty_tree(&self) -> Result<TreeId> {
        self.git().args(["mktree"]).tree()
    }

    /// The binary, full-index diff.
    pub fn patch(&self, base: &TreeId, candidate: &TreeId) -> Result<Vec<u8>> {
        self.diff(base, candidate, &["--patch", "--binary", "--full-index"]).bytes()
    }

    pub fn changes(&self, base: &TreeId, candidate: &TreeId) -> Result<Vec<ChangedPath>> {
        ChangedPath::list(self.diff(base, candidate, &["--raw", "-z"]))
    }

    /// The old and new path of each renamed file, including files that were also slightly changed.
    pub fn renames(&self, base: &TreeId, candidate: &TreeId) -> Result<Vec<(PathBuf, PathBuf)>> {
        let options = ["--find-renames", "--diff-filter=R", "--name-status", "-z"];
        let records = self.diff(base, candidate, &options).paths()?;
        Ok(records.chunks_exact(3).map(|moved| (moved[1].clone(), moved[2].clone())).collect())
    }

    fn diff(&self, base: &TreeId, candidate: &TreeId, options: &[&str]) -> Git {
        self.git().args(["diff-tree", "-r"]).args(options).args([&base.0, &candidate.0])
    }

    pub fn files(&self, tree: &TreeId) -> Result<Vec<PathBuf>> {
        self.git().args(["ls-tree", "-r", "-z", "--name-only", &tree.0]).paths()
    }

    pub fn entry(&self, tree: &TreeId, path: &Path) -> Result<Option<TreeEntry>> {
        let listed = self.git().args(["ls-tree", "-z", &tree.0, "--"]).args([path]).bytes()?;
        let fields: Vec<_> = listed.fields().take(3).collect();
        Ok(if let [mode, _, id] = fields[..] { TreeEntry::parse(mode, id) } else { None })
    }

    pub fn content(&self, entry: &TreeEntry) -> Result<Vec<u8>> {
        self.git().args(["cat-file", "blob", &entry.id]).bytes()
    }

    /// The size of each entry's content, with one call to git.
    pub fn sizes<'e>(&self, entries: impl Iterator<Item = &'e TreeEntry>) -> Result<Vec<u64>> {
        let ids: String = entries.map(|entry| format!("{}\n", entry.id)).collect();
        let sizes =
            self.git().args(["cat-file", "--batch-check=%(objectsize)"]).input(ids).line()?;
        Ok(sizes.lines().map(|size| size.parse().unwrap_or(0)).collect())
    }

    /// The content of each entry, with one call to git.
    pub fn contents<'e>(
        &self,
        entries: impl Iterator<Item = &'e TreeEntry>,
    ) -> Result<Vec<Vec<u8>>> {
        let ids: String = entries.map(|entry| format!("{}\n", entry.id)).collect();
        let output = self.git().args(["cat-file", "--batch=%(objectsize)"]).input(&*ids).bytes()?;
        let mut rest = &output[..];
        let next = |_| {
            let (size, after) = rest.split_once_str("\n")?;
            let (content, after) = after.split_at_checked(size.to_str().ok()?.parse().ok()?)?;
            rest = after.get(1..)?;
            Some(content.to_vec())
        };
        ids.lines().map(next).collect::<Option<_>>().ok_or_else(|| Error::Git {
            command: "cat-file".into(),
            message: "an object is missing".into(),
        })
    }

    /// A file's content, if the tree has a regular file there.
    pub fn read(&self, tree: &TreeId, path: &Path) -> Result<Option<Vec<u8>>> {
        self.entry(tree, path)?
            .filter(TreeEntry::is_file)
            .map(|file| self.content(&file))
            .transpose()
    }

    /// The text files under `folders` that hold one of `words` as a whole word.
    pub fn files_mentioning(
        &self,
        tree: &TreeId,
        words: &[String],
        folders: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let grep = self.git().args(["grep", "-zlIwF", "-f", "-", &tree.0, "--"]).args(folders);
        let output = grep.input(words.join("\n")).found()?;
        Ok(git::records(&output).map(|found| git::path(&found[tree.0.len() + 1..])).collect())
    }

    /// Each line that holds one of `words` as a whole word, in the files whose names end in one of
    /// `extensions`: its file, its number and its text.
    pub fn lines_mentioning(
        &self,
        tree: &TreeId,
        words: &[&str],
        extensions: &[&str],
    ) -> Result<Vec<(PathBuf, usize, String)>> {
        let git = self.git().env_remove(&["GIT_LITERAL_PATHSPECS"]);
        let grep = git.args(["grep", "-znIwF", "-f", "-", &tree.0, "--"]);
        let grep = grep.args(extensions.iter().map(|it| format!("*.{it}")));
        let output = grep.input(words.join("\n")).found()?;
        let found = output.lines().filter_map(|line| {
            let (name, rest) = line.get(tree.0.len() + 1..)?.split_once_str("\0")?;
            let (number, text) = rest.split_once_str("\0")?;
            Some((git::path(name), number.to_str().ok()?.parse().ok()?, text.to_str_lossy().into()))
        });
        Ok(found.collect())
    }

    /// Stores `content`, and returns an entry for it with the mode of `like`.
    pub fn with_content(&self, like: &TreeEntry, content: &[u8]) -> Result<TreeEntry> {
        let id = self.git().args(["hash-object", "-w", "--stdin"]).input(content).line()?;
        Ok(TreeEntry { mode: like.mode.clone(), id })
    }

    /// `tree` with each path set to its entry, or removed if it has none.
    pub fn edit(&self, tree: &TreeId, edits: &[(PathBuf, Option<TreeEntry>)]) -> Result<TreeId> {
        if edits.is_empty() {
            return Ok(tree.clone());
        }
        let lines = edits.iter().map(|(path, entry)| {
            let mut line = OsString::from(match entry {
                Some(TreeEntry { mode, id }) => format!("{mode} {id}\t"),
                None => format!("0 {}\t", "0".repeat(tree.0.len())),
            });
            line.push(path);
            line
        });
        self.change(tree, |git| git.args(["update-index", "-z", "--index-info"]).input_paths(lines))
    }

    /// `tree` with each of these changes reversed.
    pub(crate) fn reverse_changes(
        &self,
        tree: &TreeId,
        changes: Vec<ChangedPath>,
    ) -> Result<TreeId> {
        self.edit(tree, &Vec::from_iter(changes.into_iter().map(|it| (it.path, it.old))))
    }

    /// Merges into `onto` a change to one file that was made on the tree `base`. Returns `None` on
    /// a conflict.
    pub(crate) fn merge_file(
        &self,
        onto: &TreeId,
        base: &TreeId,
        change: &ChangedPath,
    ) -> Result<Option<TreeId>> {
        let (edit, own) =
            ([(change.path.clone(), change.new.clone())], self.entry(onto, &change.path)?);
        if own == change.old || own == change.new {
            return self.edit(onto, &edit).map(Some);
        }
        match self.merge(onto, &self.patch(base, &self.edit(base, &edit)?)?) {
            Err(Error::DoesNotApply(_)) => Ok(None),
            merged => merged.map(Some),
        }
    }

    pub fn apply(&self, tree: &TreeId, patch: &[u8]) -> Result<TreeId> {
        self.apply_with(tree, patch, &[])
    }

    /// The tree that `patch` would turn into `tree`.
    pub fn revert(&self, tree: &TreeId, patch: &[u8]) -> Result<TreeId> {
        self.apply_with(tree, patch, &["--reverse"])
    }

    /// Applies a patch that was made for another tree. A conflict is [`Error::DoesNotApply`].
    pub fn merge(&self, tree: &TreeId, patch: &[u8]) -> Result<TreeId> {
        match self.apply_with(tree, patch, &["--3way"]) {
            // Git before 2.32 cannot merge without a working tree, so every hunk must fit as it is.
            Err(Error::DoesNotApply(why)) if why.contains("--3way") => self.apply(tree, patch),
            merged => merged,
        }
    }

    fn apply_with(&self, tree: &TreeId, patch: &[u8], options: &[&str]) -> Result<TreeId> {
        if patch.trim().is_empty() {
            return Ok(tree.clone());
        }
        let apply = ["apply", "--cached", "--whitespace=nowarn"];
        match self.change(tree, |git| git.args(apply).args(options).input(patch)) {
            Err(Error::Git { command, message }) if command == "apply" => {
                Err(Error::DoesNotApply(message.lines().collect::<Vec<_>>().join("; ")))
            }
            applied => applied,
        }
    }

    /// Runs one command on a temporary index that holds `tree`.
    fn change(&self, tree: &TreeId, command: impl FnOnce(Git) -> Git) -> Result<TreeId> {
        let folder = tempfile::tempdir_in(&self.folder).at(&self.folder)?;
        let git = || self.git().env("GIT_INDEX_FILE", folder.path().join("index"));
        git().args(["read-tree", &tree.0]).run()?;
        command(git()).run()?;
        git().args(["write-tree"]).tree()
    }

    /// Creates a commit of `tree` for a workspace's own `.git`. Its author and date are fixed, and
    /// no hook or signing runs.
    pub(crate) fn commit(&self, tree: &TreeId, parent: Option<&str>) -> Result<String> {
        let parent = parent.map(|parent| format!("parent {parent}\n")).unwrap_or_default();
        let person = "Proofmark <proofmark@localhost> 1000000000 +0000";
        let commit = format!(
            "tree {tree}\n{parent}author {person}\ncommitter {person}\n\nUncommitted work\n"
        );
        self.git().args(["hash-object", "-w", "-t", "commit", "--stdin"]).input(commit).line()
    }
}

/// Writes the minimum of files that git accepts as a repository. This is quicker than `git init`,
/// and copies no templates.
pub(crate) fn write_git_folder(
    folder: &Path,
    object_format: &str,
    core_settings: &str,
    alternates: &[&Path],
) -> Result<()> {
    let format = match object_format {
        "sha1" => "repositoryformatversion = 0".to_owned(),
        other => format!("repositoryformatversion = 1\n[extensions]\nobjectformat = {other}"),
    };
    filesystem::write(
        &folder.join("config"),
        format!("[core]\n{format}\n[core]\n{core_settings}\n"),
    )?;
    filesystem::write(&folder.join("HEAD"), "ref: refs/heads/main\n")?;
    filesystem::make_parent(&folder.join("refs/heads/main"))?;
    let lines = alternates.iter().map(|path| [path.as_os_str().as_bytes(), b"\n"].concat());
    filesystem::write(&folder.join("objects/info/alternates"), lines.collect::<Vec<_>>().concat())
}
