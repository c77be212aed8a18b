//! What one sandbox may not see, beyond what none may.

use std::fs;
use std::path::PathBuf;

use crate::{Error, Host, Layout, Mask, Mount, Occupant, Result};

/// A mask, and the file that holds its content.
pub struct StandIn<'a> {
    pub mask: &'a Mask,
    pub file: PathBuf,
}

/// Writes the stand-ins that this sandbox needs. Refuses what Landlock cannot hide.
pub fn stand_ins<'a>(host: &'a Host, layout: &Layout) -> Result<Vec<StandIn<'a>>> {
    let can_mount = host.can_mount_in_workspace();
    let (mut stand_ins, folder) = (Vec::new(), layout.private.join("stand-ins"));
    for mask in host.masks().iter().filter(|_| layout.occupant == Occupant::Agent) {
        if let Ok(inside) = mask.path.strip_prefix(&layout.root) {
            // A workspace may lack the file, or have the stand-in already.
            let is_layer = |it: &Mount| matches!(it, Mount::Layer { target, .. } if mask.path.starts_with(target));
            let files =
                if layout.mounts.iter().any(is_layer) { &layout.root } else { &layout.files };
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
            let file = folder.join(stand_ins.len().to_string());
            let write = fs::create_dir_all(&folder).and_then(|()| fs::write(&file, &mask.content));
            write.map_err(|why| Error::Start(format!("{}: {why}", file.display())))?;
            stand_ins.push(StandIn { mask, file });
        }
    }
    Ok(stand_ins)
}
