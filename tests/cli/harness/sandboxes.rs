//! The three sandboxes that users have, each for real.

use super::Project;
use super::installed::OLD_BUBBLEWRAP;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sandbox {
    NewBubblewrap,
    OldBubblewrap,
    Landlock,
}

pub const SANDBOXES: [Sandbox; 3] =
    [Sandbox::NewBubblewrap, Sandbox::OldBubblewrap, Sandbox::Landlock];

impl Project {
    /// Landlock is had as on Ubuntu 24.04, by a bubblewrap that fails.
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
