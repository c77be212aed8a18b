//! The backend for `mode = "off"`, under which commands have all of the user's rights.

use std::io;
use std::path::{Path, PathBuf};

use super::{SandboxBackend, ServerCommand};
use crate::masked_files::MaskContentFile;
use crate::{SandboxHost, SandboxKind, SandboxLayout};

/// Restricts nothing. The server still runs, so that it can end the processes that commands leave.
#[derive(Debug)]
pub struct Unconfined;

impl SandboxBackend for Unconfined {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Off
    }

    fn is_confined(&self) -> bool {
        false
    }

    fn has_overlays(&self) -> bool {
        false
    }

    fn can_mount_in_workspace(&self) -> bool {
        false
    }

    fn check_layout(&self, _: &SandboxLayout, _: &[PathBuf]) -> crate::Result<()> {
        Ok(())
    }

    fn temp_folder(&self, _: &SandboxLayout) -> Option<PathBuf> {
        None
    }

    fn program_inside<'a>(&self, program: &'a Path) -> &'a Path {
        program
    }

    fn server_command(
        &self,
        host: &SandboxHost,
        _: &SandboxLayout,
        _: &[PathBuf],
        _: &[MaskContentFile],
    ) -> io::Result<ServerCommand> {
        Ok(ServerCommand::direct(&host.settings))
    }
}
