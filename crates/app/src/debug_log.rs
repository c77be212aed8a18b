//! The debug log, which the `PROOFMARK_LOG` environment variable turns on.
//!
//! Every crate writes to it with `tracing::debug!`. Users attach it to bug reports, so each line is
//! redacted like any other output.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::display::text;
use crate::{CommandError, Result};

const VARIABLE: &str = "PROOFMARK_LOG";

static FILE: OnceLock<PathBuf> = OnceLock::new();

/// Starts the log if the variable asks for it. A value that is not a known word names a file.
pub fn start() -> Result<()> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let output: Box<dyn Write + Send> = match value.to_string_lossy().trim().to_lowercase().as_str()
    {
        "" | "0" | "off" | "false" | "no" => return Ok(()),
        "1" | "on" | "true" | "yes" | "info" | "debug" | "trace" | "stderr" => {
            Box::new(io::stderr())
        }
        _ => Box::new(open(Path::new(&value)).map_err(|error| {
            let problem = format!("the log file {} cannot be written: {error}", value.display());
            CommandError::usage(
                problem,
                format!("Set {VARIABLE} to `debug`, or to a file in a folder that exists."),
            )
        })?),
    };
    let lines = tracing_subscriber::fmt::layer().with_writer(Mutex::new(Redacting(output)));
    // Libraries for HTTP and MCP would log headers and whole messages.
    let only_ours = Targets::new().with_target("proofmark", Level::DEBUG);
    let subscriber = tracing_subscriber::registry().with(only_ours).with(lines);
    tracing::subscriber::set_global_default(subscriber).map_err(CommandError::new)?;
    tracing::debug!(
        version = env!("CARGO_PKG_VERSION"),
        pid = std::process::id(),
        "Proofmark started"
    );
    Ok(())
}

/// The file that the log goes to, if any. It must not become part of the change that is judged.
pub(crate) fn file() -> Option<&'static Path> {
    FILE.get().map(PathBuf::as_path)
}

fn open(path: &Path) -> io::Result<File> {
    let file = File::options().create(true).append(true).mode(0o600).open(path)?;
    let _ = FILE.set(std::path::absolute(path)?);
    Ok(file)
}

/// Removes secrets and terminal control codes. The log writes one whole line at a time, so no
/// secret is split between two writes.
struct Redacting<W>(W);

impl<W: Write> Write for Redacting<W> {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.write_all(text::inert(&String::from_utf8_lossy(line)).as_bytes())?;
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
