//! Lists everything that a shell command would do, including the commands inside wrappers such as
//! `timeout` and `sh -c`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::programs::files::{self, FileUse};
use super::programs::wrappers::{self, WrapperAction};
use super::programs::{self, Arguments};
use super::project_paths::{ProjectPaths, normalized};
use super::shell::{self, ShellOperation, Variables};
use super::word::{ShellWord, UNKNOWN};

/// How deeply wrappers and `sh -c` may nest.
pub const MAX_WRAPPERS: usize = 16;
/// The most commands and paths that one call may involve.
pub const MAX_EFFECTS: usize = 10_000;
/// After `cd` has led to this many possible folders, the working folder is treated as unknown.
const MAX_FOLDERS: usize = 16;

/// One thing that a shell command would do. Each effect is checked against the policy separately.
pub enum Effect {
    Runs(SimpleCommand),
    /// A command reads, writes or removes a file.
    Uses(FileUse, PathTarget),
    /// Output is redirected to a file.
    Redirects(PathTarget),
    /// A change to the shell's state, such as setting `PATH`, that may affect later commands. The
    /// string describes the change for a refusal.
    Alters(String),
    /// A command whose name or text is known only at run time.
    Computed,
    Unparsed(shell::Error),
}

/// One program with its arguments, with no pipes, lists or redirections.
pub struct SimpleCommand {
    /// The program, whose name is never computed, and then its arguments.
    pub words: Vec<ShellWord>,
    /// The words of the wrappers that run this command, such as `uv run`.
    pub wrappers: Vec<ShellWord>,
    /// Every folder that the command might run in. There can be several, since a `cd` may fail.
    pub folders: Folders,
}

impl SimpleCommand {
    pub fn program(&self) -> &str {
        self.words[0].program().unwrap_or_default()
    }

    pub fn arguments(&self) -> &[ShellWord] {
        &self.words[1..]
    }
}

/// An absolute path, which may have wildcards or unknown parts.
pub struct PathTarget {
    pub path: PathBuf,
    pub is_pattern: bool,
}

impl PathTarget {
    pub fn is_known(&self) -> bool {
        !self.path.to_string_lossy().contains(UNKNOWN)
    }
}

type Folders = BTreeSet<PathBuf>;

/// The effects of the shell command `source`, in order.
pub fn of(source: &str, project: &ProjectPaths) -> Vec<Effect> {
    let here = Folders::from([project.cwd.clone()]);
    let variables = known_variables(source, project);
    let mut collector =
        EffectCollector { variables, effects: Vec::new(), folders: here.clone(), visited: here };
    collector.script(source, 0);
    if collector.effects.len() > MAX_EFFECTS {
        return vec![Effect::Unparsed(shell::Error::TooLarge)];
    }
    collector.effects
}

/// The variables whose values can be relied on: `source` only expands them, so it cannot have set
/// them.
fn known_variables(source: &str, project: &ProjectPaths) -> Variables {
    let is_only_expanded = |name: &str| {
        let rest = source.replace(&format!("${{{name}}}"), "").replace(&format!("${name}"), "");
        let mut identifiers = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        identifiers.all(|identifier| identifier != name)
    };
    let never_changes_folder = !source.contains("cd") && !source.contains("pushd");
    let values = [
        ("PROOFMARK_SCRATCH", Some(&project.scratch)),
        ("HOME", project.home.as_ref()),
        ("PWD", never_changes_folder.then_some(&project.cwd)),
    ];
    let known = values.into_iter().filter(|(name, _)| is_only_expanded(name));
    known.filter_map(|(name, path)| Some((name, path?.to_str()?.to_owned()))).collect()
}

/// Collects effects while it follows a command's changes of folder.
struct EffectCollector {
    variables: Variables,
    effects: Vec<Effect>,
    /// Every folder that the next command might run in.
    folders: Folders,
    /// Every folder that any command so far might have run in.
    visited: Folders,
}

impl EffectCollector {
    fn script(&mut self, source: &str, depth: usize) {
        let operations = match shell::parse(source, &self.variables) {
            Ok(operations) => operations,
            Err(error) => return self.effects.push(Effect::Unparsed(error)),
        };
        for operation in operations {
            match operation {
                ShellOperation::Command(words) => self.command(words, Vec::new(), depth),
                ShellOperation::Reads(file) => self.uses(FileUse::Read, &file),
                ShellOperation::Writes(file) => self.add_places(&file, Effect::Redirects),
                ShellOperation::Sets(name) => self.sets(&name),
                ShellOperation::Evaluates => {
                    self.effects.push(Effect::Alters("Evaluating or declaring a variable".into()))
                }
                ShellOperation::FolderUncertain => self.folders = self.visited.clone(),
            }
        }
    }

    fn command(&mut self, words: Vec<ShellWord>, wrappers: Vec<ShellWord>, depth: usize) {
        let Some((name, arguments)) = words.split_first() else { return };
        if depth > MAX_WRAPPERS || self.effects.len() > MAX_EFFECTS {
            return self.effects.push(Effect::Unparsed(shell::Error::TooLarge));
        }
        let Some(program) = name.program() else { return self.effects.push(Effect::Computed) };
        let folders = self.folders.clone();
        self.effects.push(Effect::Runs(SimpleCommand {
            words: words.clone(),
            wrappers: wrappers.clone(),
            folders,
        }));
        files::uses(program, arguments).iter().for_each(|(used, file)| self.uses(*used, file));
        if program == "cd" || program == "pushd" {
            let target = Arguments::of(arguments, "").operands.pop().filter(|it| it.text != "-");
            self.enter(&target.unwrap_or_else(ShellWord::any));
        } else if program == "popd" {
            self.folders = self.visited.clone();
        }

        let before = self.folders.clone();
        for inner in wrappers::inner(program, arguments) {
            match inner {
                WrapperAction::Tail(tail) => {
                    let outer = [&wrappers, &words[..words.len() - tail.len()]].concat();
                    self.command(tail, outer, depth + 1);
                }
                WrapperAction::Built(built) => self.command(built, Vec::new(), depth + 1),
                WrapperAction::Script(text) => match text.literal() {
                    Some(source) => self.script(source, depth + 1),
                    None => self.effects.push(Effect::Computed),
                },
                WrapperAction::Variable(name) => self.sets(&name),
                WrapperAction::Folder(folder) => self.enter(&folder),
            }
        }
        // A `cd` inside `eval` lasts, but one inside `sh -c` does not, so keep both sets of
        // folders.
        self.folders.extend(before);
    }

    fn sets(&mut self, name: &str) {
        if !programs::is_harmless_variable(name) {
            self.effects.push(Effect::Alters(format!("Setting {}", ShellWord::new(name))));
        }
    }

    fn uses(&mut self, used: FileUse, file: &ShellWord) {
        self.add_places(file, |target| Effect::Uses(used, target));
    }

    fn add_places(&mut self, file: &ShellWord, effect: impl Fn(PathTarget) -> Effect) {
        if self.effects.len() <= MAX_EFFECTS {
            let paths = paths(file, &self.folders).into_iter();
            self.effects
                .extend(paths.map(|path| effect(PathTarget { path, is_pattern: file.is_pattern })));
        }
    }

    fn enter(&mut self, folder: &ShellWord) {
        let is_known = folder.literal().is_some() && self.visited.len() < MAX_FOLDERS;
        let folder = if is_known { folder } else { &ShellWord::any() };
        self.folders = paths(folder, &self.folders).iter().map(|path| normalized(path)).collect();
        self.visited.extend(self.folders.clone());
    }
}

/// Every absolute path that `file` may refer to, given that the working folder is one of `folders`.
pub fn paths(file: &ShellWord, folders: &Folders) -> BTreeSet<PathBuf> {
    let from = |folder: &PathBuf| {
        let path = folder.join(&file.text);
        let is_unknown = file.splits || path.to_string_lossy().contains(UNKNOWN);
        // An unknown first part may be an absolute path, and normalizing must not let `..` remove
        // an unknown part. In both cases, treat the path as unknown from the root.
        if is_unknown && (file.text.contains("..") || file.text.starts_with(UNKNOWN)) {
            Path::new("/").join(file.text.replace("..", UNKNOWN))
        } else {
            path
        }
    };
    folders.iter().map(from).collect()
}
