//! All that a shell command would do, at any depth.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::programs::files::{self, Use};
use super::programs::wrappers::{self, Inner};
use super::programs::{self, Arguments};
use super::shell::{self, Step, Variables};
use super::word::{UNKNOWN, Word};
use super::workspace::{Workspace, normalized};

/// Wrappers and `sh -c`, one within another.
pub const MAX_WRAPPERS: usize = 16;
/// Commands, and paths that they name.
pub const MAX_EFFECTS: usize = 10_000;
/// With more folders that a command could be in, its folder counts as unknown.
const MAX_FOLDERS: usize = 16;

pub enum Effect {
    Runs(Command),
    /// A command's use of a file.
    Uses(Use, Place),
    /// Output is redirected to a file.
    Redirects(Place),
    /// Something that may change what later commands do, in a few words.
    Alters(String),
    /// Nothing can be said of what would run.
    Computed,
    Unparsed(shell::Error),
}

/// A simple command.
pub struct Command {
    /// Its name, which is known, and then its arguments.
    pub words: Vec<Word>,
    /// The words before it, as `uv run`.
    pub wrappers: Vec<Word>,
    /// Where it may run.
    pub folders: Folders,
}

impl Command {
    pub fn program(&self) -> &str {
        self.words[0].program().unwrap_or_default()
    }

    pub fn arguments(&self) -> &[Word] {
        &self.words[1..]
    }
}

/// An absolute path, which may have wildcards or unknown parts.
pub struct Place {
    pub path: PathBuf,
    pub is_pattern: bool,
}

impl Place {
    pub fn is_known(&self) -> bool {
        !self.path.to_string_lossy().contains(UNKNOWN)
    }
}

type Folders = BTreeSet<PathBuf>;

pub fn of(source: &str, workspace: &Workspace) -> Vec<Effect> {
    let here = Folders::from([workspace.cwd.clone()]);
    let variables = known_variables(source, workspace);
    let mut search =
        Search { variables, effects: Vec::new(), folders: here.clone(), visited: here };
    search.script(source, 0);
    if search.effects.len() > MAX_EFFECTS {
        return vec![Effect::Unparsed(shell::Error::TooLarge)];
    }
    search.effects
}

/// Those that the command only ever expands, and so cannot have set.
fn known_variables(source: &str, workspace: &Workspace) -> Variables {
    let is_only_expanded = |name: &str| {
        let rest = source.replace(&format!("${{{name}}}"), "").replace(&format!("${name}"), "");
        let mut identifiers = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        identifiers.all(|identifier| identifier != name)
    };
    let stays_put = !source.contains("cd") && !source.contains("pushd");
    let values = [
        ("PROOFMARK_SCRATCH", Some(&workspace.scratch)),
        ("HOME", workspace.home.as_ref()),
        ("PWD", stays_put.then_some(&workspace.cwd)),
    ];
    let known = values.into_iter().filter(|(name, _)| is_only_expanded(name));
    known.filter_map(|(name, path)| Some((name, path?.to_str()?.to_owned()))).collect()
}

struct Search {
    variables: Variables,
    effects: Vec<Effect>,
    /// Where the next command may run.
    folders: Folders,
    visited: Folders,
}

impl Search {
    fn script(&mut self, source: &str, depth: usize) {
        let steps = match shell::parse(source, &self.variables) {
            Ok(steps) => steps,
            Err(error) => return self.effects.push(Effect::Unparsed(error)),
        };
        for step in steps {
            match step {
                Step::Command(words) => self.command(words, Vec::new(), depth),
                Step::Reads(file) => self.uses(Use::Read, &file),
                Step::Writes(file) => self.add_places(&file, Effect::Redirects),
                Step::Sets(name) => self.sets(&name),
                Step::Evaluates => {
                    self.effects.push(Effect::Alters("Evaluating or declaring a variable".into()))
                }
                Step::FolderUncertain => self.folders = self.visited.clone(),
            }
        }
    }

    fn command(&mut self, words: Vec<Word>, wrappers: Vec<Word>, depth: usize) {
        let Some((name, arguments)) = words.split_first() else { return };
        if depth > MAX_WRAPPERS || self.effects.len() > MAX_EFFECTS {
            return self.effects.push(Effect::Unparsed(shell::Error::TooLarge));
        }
        let Some(program) = name.program() else { return self.effects.push(Effect::Computed) };
        let folders = self.folders.clone();
        self.effects.push(Effect::Runs(Command {
            words: words.clone(),
            wrappers: wrappers.clone(),
            folders,
        }));
        files::uses(program, arguments).iter().for_each(|(used, file)| self.uses(*used, file));
        if program == "cd" || program == "pushd" {
            let target = Arguments::of(arguments, "").operands.pop().filter(|it| it.text != "-");
            self.enter(&target.unwrap_or_else(Word::any));
        } else if program == "popd" {
            self.folders = self.visited.clone();
        }

        let before = self.folders.clone();
        for inner in wrappers::inner(program, arguments) {
            match inner {
                Inner::Tail(tail) => {
                    let outer = [&wrappers, &words[..words.len() - tail.len()]].concat();
                    self.command(tail, outer, depth + 1);
                }
                Inner::Built(built) => self.command(built, Vec::new(), depth + 1),
                Inner::Script(text) => match text.literal() {
                    Some(source) => self.script(source, depth + 1),
                    None => self.effects.push(Effect::Computed),
                },
                Inner::Variable(name) => self.sets(&name),
                Inner::Folder(folder) => self.enter(&folder),
            }
        }
        // A change of folder outlasts `eval`, but not `sh -c`.
        self.folders.extend(before);
    }

    fn sets(&mut self, name: &str) {
        if !programs::is_harmless_variable(name) {
            self.effects.push(Effect::Alters(format!("Setting {}", Word::new(name))));
        }
    }

    fn uses(&mut self, used: Use, file: &Word) {
        self.add_places(file, |place| Effect::Uses(used, place));
    }

    fn add_places(&mut self, file: &Word, effect: impl Fn(Place) -> Effect) {
        if self.effects.len() <= MAX_EFFECTS {
            let paths = paths(file, &self.folders).into_iter();
            self.effects
                .extend(paths.map(|path| effect(Place { path, is_pattern: file.is_pattern })));
        }
    }

    fn enter(&mut self, folder: &Word) {
        let is_known = folder.literal().is_some() && self.visited.len() < MAX_FOLDERS;
        let folder = if is_known { folder } else { &Word::any() };
        self.folders = paths(folder, &self.folders).iter().map(|path| normalized(path)).collect();
        self.visited.extend(self.folders.clone());
    }
}

/// What `file` may name, from any of `folders`.
pub fn paths(file: &Word, folders: &Folders) -> BTreeSet<PathBuf> {
    let from = |folder: &PathBuf| {
        let path = folder.join(&file.text);
        let is_unknown = file.splits || path.to_string_lossy().contains(UNKNOWN);
        // No `..` may cancel an unknown part, and an unknown start may be absolute.
        if is_unknown && (file.text.contains("..") || file.text.starts_with(UNKNOWN)) {
            Path::new("/").join(file.text.replace("..", UNKNOWN))
        } else {
            path
        }
    };
    folders.iter().map(from).collect()
}
