//! Expands wrapper commands such as `make test` and `npm test` into the commands that they run.

use proofmark_repo::{ObjectStore, TreeId};

use crate::ecosystems::make::makefile::{self, Makefile};
use crate::ecosystems::node::package_json;
use crate::text::{self, words};
use crate::{Check, Result};

/// The check's command, followed by the Make recipes and package scripts that it may run, one on
/// each line.
pub fn expand(store: &ObjectStore, tree: &TreeId, check: &Check) -> Result<String> {
    let read = |name| text::read(store, tree, &check.working_folder().join(name));
    let (mut makefile, mut manifest) = (None, None);
    let mut commands = check.command.clone();
    // Two passes, since a Make recipe may call a package script, or the reverse.
    for _ in 0..2 {
        let mut found = vec![check.command.clone()];
        for call in commands.lines() {
            if words(call).any(|word| word == "make") {
                let makefile = once(&mut makefile, || {
                    let files =
                        makefile::NAMES.into_iter().map(read).collect::<Result<String>>()?;
                    Ok(Makefile::parse(&files))
                })?;
                found.extend(words(call).map(|target| makefile.commands_of(target)));
            }
            if words(call).any(|word| package_json::MANAGERS.contains(&word)) {
                let manifest = once(&mut manifest, || {
                    Ok(serde_json::from_str(&read("package.json")?).unwrap_or_default())
                })?;
                found.extend(words(call).map(|it| package_json::commands_of(manifest, it)));
            }
        }
        commands = found.join("\n");
    }
    Ok(commands)
}

/// Calls `read` only if `known` is still empty, because reading a file from a tree runs git twice.
fn once<T>(known: &mut Option<T>, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    let value = known.take().map_or_else(read, Ok)?;
    Ok(known.insert(value))
}
