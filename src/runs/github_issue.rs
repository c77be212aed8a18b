//! Reads a GitHub issue or pull request through `gh`, which has the user's login.

use std::io::ErrorKind;
use std::process::{Command, Stdio};

use proofmark_app::{CommandError, Notices, Result};
use serde::Deserialize;

/// How `gh` exits when nobody is logged in.
const NEEDS_LOGIN: i32 = 4;

#[derive(Deserialize)]
pub struct Issue {
    title: String,
    body: String,
}

impl Issue {
    /// Fetches the issue if `text` is exactly the URL of an issue or a pull request. Otherwise returns `None`.
    fn at(text: &str) -> Result<Option<Self>> {
        address(text).map(|(kind, address)| Self::fetch(kind, &address)).transpose()
    }

    pub fn is_address(text: &str) -> bool {
        address(text).is_some()
    }

    /// Returns `text`, or if it is an address, the title and body that are there.
    pub fn task_from(text: String, notices: &dyn Notices) -> Result<String> {
        let Some(issue) = Self::at(&text)? else { return Ok(text) };
        notices.note("issue", &issue.title);
        Ok(issue.task())
    }

    fn task(&self) -> String {
        format!("{}\n\n{}", self.title, self.body).replace("\r\n", "\n").trim().into()
    }

    fn fetch(kind: &str, address: &str) -> Result<Self> {
        let mut gh = Command::new("gh");
        gh.args([kind, "view", address, "--json", "title,body"]).stdin(Stdio::null());
        // Either of these variables would make `gh` colour its JSON.
        gh.env_remove("GH_FORCE_TTY").env_remove("CLICOLOR_FORCE");
        let output = gh.output().map_err(|error| match error.kind() {
            ErrorKind::NotFound => CommandError::usage(
                "an issue is read with `gh`, which is not on PATH",
                "Install the GitHub CLI, or give the issue's text as the task.",
            ),
            _ => CommandError::new(format!("`gh` could not be started: {error}")),
        })?;
        if output.status.success() {
            return serde_json::from_slice(&output.stdout)
                .map_err(|error| CommandError::new(format!("`gh` gave no issue: {error}")));
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(if output.status.code() == Some(NEEDS_LOGIN) || said.contains("HTTP 401") {
            CommandError::usage("`gh` is not logged in", "Run `gh auth login`, or set GH_TOKEN.")
        } else if said.contains("Could not resolve to") {
            let hint = "Check the address, and that `gh auth status` names an account that may \
                        read the repository.";
            CommandError::usage(format!("there is no issue at {address}"), hint)
        } else {
            CommandError::new(format!("`gh` could not read {address}: {}", said.trim()))
        })
    }
}

/// Normalizes a URL, and says which command of `gh` reads it. The host must be known to be GitHub, because other forges have URLs
/// of the same shape and `gh` would send them its token.
fn address(text: &str) -> Option<(&'static str, String)> {
    let rest = ["https://", "http://"].iter().find_map(|it| text.strip_prefix(it)).unwrap_or(text);
    let path = rest.split(['?', '#']).next()?.trim_end_matches('/');
    let (kind, [host, owner, name, list, number]) = match path.split('/').collect::<Vec<_>>()[..] {
        [host, owner, name, list @ "issues", number] => {
            ("issue", [host, owner, name, list, number])
        }
        // A pull request's address often ends in the name of a tab, such as `files`.
        [host, owner, name, list @ "pull", number, ..] => ("pr", [host, owner, name, list, number]),
        _ => return None,
    };
    let host = host.strip_prefix("www.").unwrap_or(host).to_lowercase();
    let is_github = host == "github.com"
        || std::env::var("GH_HOST").is_ok_and(|own| own.eq_ignore_ascii_case(&host));
    let number: u64 = number.parse().ok()?;
    (is_github && !text.contains(char::is_whitespace))
        .then(|| (kind, format!("https://{host}/{owner}/{name}/{list}/{number}")))
}
