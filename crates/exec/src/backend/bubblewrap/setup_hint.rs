//! Tells the user how to make bubblewrap and overlays work on this machine.

use std::fs;
use std::path::{Path, PathBuf};

/// The facts about this machine that can keep bubblewrap from working.
#[derive(Default)]
struct MachineFacts {
    bubblewrap: Option<PathBuf>,
    is_restricted_by_apparmor: bool,
    /// The sysctl assignment that would turn user namespaces on, if a setting has turned them off.
    setting: Option<&'static str>,
    is_container: bool,
}

/// Instructions for a user on whose machine bubblewrap or its overlays do not work.
pub fn bubblewrap_setup_hint() -> String {
    let is = |setting: &str, value: &str| {
        let file = Path::new("/proc/sys").join(setting.replace('.', "/"));
        fs::read_to_string(file).is_ok_and(|text| text.trim() == value)
    };
    let is_off = |setting: &&str| setting.split('=').next().is_some_and(|name| is(name, "0"));
    let machine = MachineFacts {
        bubblewrap: which::which("bwrap").ok().and_then(|it| it.canonicalize().ok()),
        is_restricted_by_apparmor: is("kernel.apparmor_restrict_unprivileged_userns", "1"),
        setting: ["kernel.unprivileged_userns_clone=1", "user.max_user_namespaces=15000"]
            .into_iter()
            .find(is_off),
        is_container: ["/.dockerenv", "/run/.containerenv"].iter().any(|it| Path::new(it).exists()),
    };
    machine.steps().join("\n")
}

impl MachineFacts {
    fn steps(&self) -> Vec<String> {
        let mut steps = Vec::new();
        if self.bubblewrap.is_none() {
            steps.push("Install bubblewrap: sudo apt install bubblewrap".into());
        }
        if self.is_container {
            steps.push(
                "In a container, use --in-place, or start it with: --security-opt seccomp=unconfined \
                 --security-opt apparmor=unconfined --security-opt systempaths=unconfined"
                    .into(),
            );
        } else if self.is_restricted_by_apparmor {
            let program =
                self.bubblewrap.as_deref().unwrap_or(Path::new("/usr/bin/bwrap")).display();
            steps.push(format!(
                "AppArmor keeps bubblewrap from user namespaces. Allow them to it alone:\n  \
                 echo 'abi <abi/4.0>, profile bwrap {program} flags=(unconfined) {{ userns, }}' \
                 | sudo tee /etc/apparmor.d/bwrap\n  \
                 sudo apparmor_parser --replace /etc/apparmor.d/bwrap"
            ));
        }
        steps.extend(self.setting.map(|setting| {
            format!(
                "User namespaces are off. Turn them on:\n  \
                 echo {setting} | sudo tee /etc/sysctl.d/60-userns.conf\n  sudo sysctl --system"
            )
        }));
        if steps.is_empty() {
            steps.push(
                "Bubblewrap needs user namespaces, which `unshare --user true` tries. Layers also \
                 need Linux 5.11 or later, and a bubblewrap that is not setuid."
                    .into(),
            );
        }
        steps
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_obstacle_has_its_own_commands() {
        let with =
            || MachineFacts { bubblewrap: Some("/opt/bwrap".into()), ..MachineFacts::default() };
        for (machine, words) in [
            (MachineFacts::default(), "apt install bubblewrap"),
            (
                MachineFacts { is_restricted_by_apparmor: true, ..with() },
                "profile bwrap /opt/bwrap flags",
            ),
            (MachineFacts { setting: Some("a.b=1"), ..with() }, "echo a.b=1 | sudo tee"),
            (
                MachineFacts { is_container: true, is_restricted_by_apparmor: true, ..with() },
                "--in-place",
            ),
            (with(), "Linux 5.11"),
        ] {
            let steps = machine.steps();
            assert!(steps.len() == 1 && steps[0].contains(words), "{steps:?}");
        }
    }
}
