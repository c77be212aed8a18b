//! Whether a tree needs other dependencies than those that are installed for the base.

use proofmark_repo::{Store, TreeId};

use crate::change::is_manifest;
use crate::{Result, ecosystems, text};

pub fn differ(store: &Store, base: &TreeId, tree: &TreeId) -> Result<bool> {
    for changed in store.changes(base, tree)?.iter().filter(|it| is_manifest(&it.path)) {
        let name = changed.path.file_name().unwrap_or_default().to_string_lossy();
        let listed = |tree| -> Result<_> {
            let text = text::read(store, tree, &changed.path)?;
            Ok(ecosystems::ALL.iter().find_map(|it| it.dependencies(&name, &text)))
        };
        if listed(base)?.zip(listed(tree)?).is_none_or(|(old, new)| old != new) {
            return Ok(true);
        }
    }
    Ok(false)
}
