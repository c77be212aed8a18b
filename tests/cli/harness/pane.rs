//! Runs the binary in a real terminal: a pane of a private tmux server that the test starts.

use std::fs;
use std::time::{Duration, Instant};

use super::model::Server;
use super::{PROOFMARK, Project, Ran};

const TIMEOUT: Duration = Duration::from_secs(90);
/// Text that the status line shows only while the agent is working.
const WORKING: &str = "Esc interrupts ·";

/// A tmux pane that a test types into and reads from. Dropping it stops its tmux server.
pub struct Pane<'a> {
    project: &'a Project,
    /// Holds tmux's socket, and a file with all that was written to the terminal.
    folder: tempfile::TempDir,
}

impl Project {
    /// Starts the interactive agent, and waits until it is ready for input.
    pub fn chat(&self, server: &Server, columns: usize, args: &[&str]) -> Pane<'_> {
        let model = ["--model", "local/scripted", "--base-url", &server.base_url()];
        let pane = self.pane(columns, &[args, &model].concat());
        pane.shows("· context ");
        pane
    }

    /// Starts `proofmark` with `args` in a pane, and does not wait for it.
    pub fn pane(&self, columns: usize, args: &[&str]) -> Pane<'_> {
        self.pane_of(PROOFMARK, columns, args)
    }

    /// Starts `program` in a pane. When it ends, the pane prints its exit code, provided that it
    /// restored the terminal's settings.
    pub fn pane_of(&self, program: &str, columns: usize, args: &[&str]) -> Pane<'_> {
        let pane = Pane { project: self, folder: tempfile::tempdir().unwrap() };
        let script = r#"before=$(stty -g); "$@"; code=$?
            [ "$(stty -g)" = "$before" ] && echo "exit $code, terminal restored"; sleep 600"#;
        let size = ["-x", &columns.to_string(), "-y", "24"];
        let record = format!("cat >{}", pane.folder.path().join("output").display());
        let start = [&["new-session", "-d"], &size[..], &["sh", "-c", script, "sh", program], args];
        pane.tmux(&[&start.concat()[..], &[";", "pipe-pane", &record]].concat());
        pane
    }
}

impl Pane<'_> {
    pub fn tmux(&self, args: &[&str]) -> String {
        let mut tmux = self.project.program("tmux");
        tmux.args(["-u", "-f", "/dev/null", "-S"]).arg(self.folder.path().join("socket"));
        Ran::of(tmux.args(args)).exits(0).stdout.clone()
    }

    pub fn types(&self, text: &str) -> &Self {
        self.tmux(&["send-keys", "-l", "--", text]);
        self
    }

    /// Presses a key, given by tmux's name for it, such as `Escape` or `C-c`.
    pub fn press(&self, key: &str) -> &Self {
        self.tmux(&["send-keys", key]);
        self
    }

    pub fn enter(&self, line: &str) -> &Self {
        self.types(line).press("Enter")
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.tmux(&["set-buffer", "--", text, ";", "paste-buffer", "-p"]);
        self
    }

    /// The scrollback and the screen, row by row.
    pub fn text(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-S", "-"]).trim_end().into()
    }

    /// Waits until the pane shows `words`. Whitespace is ignored, since lines may wrap anywhere.
    #[track_caller]
    pub fn shows(&self, words: &str) -> &Self {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        self.until(words, |text| squeezed(text).contains(&squeezed(words)))
    }

    /// Waits for `words`, and then for the end of the turn.
    #[track_caller]
    pub fn ends_with(&self, words: &str) -> &Self {
        self.shows(words).until("the end of the turn", |text| !text.contains(WORKING))
    }

    /// Waits until the program has exited with `code` and has restored the terminal's settings.
    #[track_caller]
    pub fn exits(&self, code: u8) -> &Self {
        self.shows(&format!("exit {code}, terminal restored"))
    }

    /// Waits until `holds` is true of the pane's text. `what` names the condition if the wait times
    /// out.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&str) -> bool) -> &Self {
        let began = Instant::now();
        while !holds(&self.text()) {
            assert!(began.elapsed() < TIMEOUT, "waited in vain for {what:?} in:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(25));
        }
        self
    }

    /// Waits for `last_words`, and returns the raw output so far, with its escape sequences.
    pub fn output(&self, last_words: &str) -> String {
        let read = || fs::read_to_string(self.folder.path().join("output")).unwrap_or_default();
        self.until("the record", |_| read().contains(last_words));
        read()
    }

    /// The binary's process id.
    pub fn process(&self) -> String {
        let shell = self.variable("pane_pid");
        fs::read_to_string(format!("/proc/{shell}/task/{shell}/children")).unwrap().trim().into()
    }

    /// The value of a tmux format variable, such as `cursor_x`.
    pub fn variable(&self, name: &str) -> String {
        self.tmux(&["display-message", "-p", &format!("#{{{name}}}")]).trim().into()
    }
}

impl Drop for Pane<'_> {
    fn drop(&mut self) {
        let mut tmux = self.project.program("tmux");
        let _ = tmux.arg("-S").arg(self.folder.path().join("socket")).arg("kill-server").output();
    }
}
