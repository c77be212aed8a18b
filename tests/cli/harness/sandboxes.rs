//! Runs a project under each of the three real sandboxes that users have.

use super::Project;
use super::installed::OLD_BUBBLEWRAP;

/// A sandbox that a test can choose with [`Project::under`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sandbox {
    /// The machine's own bubblewrap. On Ubuntu LTS that is an old one too, so no test may rely on
    /// its `--overlay` option.
    NewBubblewrap,
    /// A bubblewrap before 0.11, for which Proofmark mounts the overlays itself.
    OldBubblewrap,
    Landlock,
}

pub const SANDBOXES: [Sandbox; 3] =
    [Sandbox::NewBubblewrap, Sandbox::OldBubblewrap, Sandbox::Landlock];

impl Project {
    /// Makes Proofmark choose `sandbox`, by putting another `bwrap` first on PATH. For Landlock
    /// that is one that fails, as the real one does under Ubuntu 24.04's AppArmor rules.
    pub fn under(mut self, sandbox: Sandbox) -> Self {
        let first = match sandbox {
            Sandbox::NewBubblewrap => return self,
            Sandbox::OldBubblewrap => OLD_BUBBLEWRAP.display().to_string(),
            Sandbox::Landlock => {
                self.write(
                    "../broken/bwrap",
                    "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2\nfalse",
                );
                self.sh("chmod +x ../broken/bwrap");
                self.beside("broken")
            }
        };
        self.set_env("PATH", format!("{first}:{}", self.sh("printf %s \"$PATH\"")));
        self
    }
}
