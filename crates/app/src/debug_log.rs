//! The debug log, which the `PROOFMARK_LOG` environment variable turns on.
//!
//! Every crate writes to it with `tracing::debug!`. Users attach it to bug reports, so each line is
//! redacted like any other output.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex, OnceLock};

use regex::Regex;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::Notices;
use crate::display::text;

const VARIABLE: &str = "PROOFMARK_LOG";

static FILE: OnceLock<PathBuf> = OnceLock::new();

/// Starts the log if the variable asks for it. A value that is not a known word names a file. A file
/// that cannot be written is only a warning, or a mistyped path would turn off the stop hook.
pub fn start(notices: &dyn Notices) {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let word = value.to_string_lossy().trim().to_lowercase();
    let output: Box<dyn Write + Send> = match word.as_str() {
        "" | "0" | "off" | "false" | "no" => return,
        "1" | "on" | "true" | "yes" | "info" | "debug" | "trace" | "stderr" => {
            Box::new(io::stderr())
        }
        // A filter as `RUST_LOG` takes one, such as `proofmark=debug`.
        _ if word.contains('=') && !word.contains('/') => Box::new(io::stderr()),
        _ => match open(Path::new(&value)) {
            Ok(file) => Box::new(file),
            Err(error) => {
                let path = value.display();
                return notices.warn(&format!("The log file {path} cannot be written: {error}."));
            }
        },
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(Mutex::new(Redacting(output)));
    // Libraries for HTTP and MCP would log headers and whole messages.
    let only_ours = Targets::new().with_target("proofmark", Level::DEBUG);
    let subscriber = tracing_subscriber::registry().with(only_ours).with(lines);
    tracing::subscriber::set_global_default(subscriber).expect("the log is started once");
    tracing::debug!(
        version = env!("CARGO_PKG_VERSION"),
        pid = std::process::id(),
        "Proofmark started"
    );
}

pub(crate) fn is_on() -> bool {
    tracing::dispatcher::has_been_set()
}

/// The file that the log goes to, if any. It must not become part of the change that is judged.
pub(crate) fn file() -> Option<&'static Path> {
    FILE.get().map(PathBuf::as_path)
}

/// A relative path starts at the repository's root. An agent calls its hooks from whichever folder
/// it is in, and a log left in another one would count as the agent's change.
fn open(path: &Path) -> io::Result<File> {
    let cwd = std::env::current_dir()?;
    let path = cwd.ancestors().find(|it| it.join(".git").exists()).unwrap_or(&cwd).join(path);
    let file = File::options().create(true).append(true).mode(0o600).open(&path)?;
    if file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(0o600))?;
    }
    let _ = FILE.set(path);
    Ok(file)
}

/// Removes secrets and terminal control codes. The log writes one whole line at a time, so no
/// secret is split between two writes.
struct Redacting<W>(W);

impl<W: Write> Write for Redacting<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // Other output keeps a password that is a plain word, but a log is sent to strangers.
        static URL_PASSWORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(://[^:/@\s]*:)[^@\s]+@").expect("it is valid"));
        let text = text::inert(&String::from_utf8_lossy(line));
        self.0.write_all(URL_PASSWORD.replace_all(&text, "${1}[redacted]@").as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
