//! Writes the placeholder files that an agent reads in place of files with secrets.

use std::fs;
use std::path::PathBuf;

use crate::{Error, FileMask, Mount, Result, SandboxHost, SandboxLayout, SandboxPurpose};

/// A file on disk that holds a mask's replacement content.
pub struct MaskContentFile<'a> {
    pub mask: &'a FileMask,
    pub file: PathBuf,
}

/// Writes the placeholders that this sandbox needs. Fails if a file with secrets is inside the
/// workspace and the backend cannot mount over it.
pub fn placeholders<'a>(
    host: &'a SandboxHost,
    layout: &SandboxLayout,
) -> Result<Vec<MaskContentFile<'a>>> {
    let can_mount = host.can_mount_in_workspace();
    let (mut placeholders, folder) = (Vec::new(), layout.private.join("stand-ins"));
    for mask in host.masks().iter().filter(|_| layout.purpose == SandboxPurpose::Agent) {
        if let Ok(inside) = mask.path.strip_prefix(&layout.root) {
            // No placeholder is needed if the workspace lacks the file, or if its copy is already
            // masked.
            let is_overlay = |it: &Mount| matches!(it, Mount::Overlay { target, .. } if mask.path.starts_with(target));
            let files =
                if layout.mounts.iter().any(is_overlay) { &layout.root } else { &layout.files };
            let shown = fs::read(files.join(inside)).ok();
            if shown.is_none_or(|it| it == mask.content.as_bytes())
                || !can_mount && !mask.has_secret
            {
                continue;
            } else if !can_mount {
                return Err(Error::CannotHideSecrets(inside.into()));
            }
        }
        if mask.path.exists() {
            let file = folder.join(placeholders.len().to_string());
            let write = fs::create_dir_all(&folder).and_then(|()| fs::write(&file, &mask.content));
            write.map_err(|why| Error::Start(format!("{}: {why}", file.display())))?;
            placeholders.push(MaskContentFile { mask, file });
        }
    }
    Ok(placeholders)
}
