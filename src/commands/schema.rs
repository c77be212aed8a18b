use proofmark_app::settings::config::Config;
use proofmark_app::{Result, exit};
use proofmark_gate::{Evidence, Verdict};
use proofmark_solve::Event;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};

use crate::terminal::Terminal;
use crate::terminal::json::{LastVerdict, Record};

#[derive(clap::Args)]
pub struct Args {
    name: Name,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Name {
    /// A receipt's verdict.json
    Verdict,
    /// A receipt's evidence/evidence.json
    Evidence,
    /// One line of --json, or of a receipt's events.jsonl
    Events,
    /// proofmark.toml, and your own config.toml
    Config,
}

/// One line of `--json`, or of a receipt's `events.jsonl`. Its `type` says which it is.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it exists only for its schema")]
enum Line {
    Event(Box<Event>),
    Record(Box<Record>),
    Verdict(Box<LastVerdict<'static>>),
    Bench(Box<proofmark_bench::Event>),
}

pub fn schema(terminal: &Terminal, args: Args) -> Result<u8> {
    let schema = match args.name {
        Name::Verdict => as_written::<Verdict>(),
        Name::Evidence => as_written::<Evidence>(),
        Name::Events => as_written::<Line>(),
        Name::Config => schemars::schema_for!(Config),
    };
    terminal.result(&schema, &format!("{:#}", schema.as_value()))?;
    Ok(exit::SUCCESS)
}

fn as_written<T: JsonSchema>() -> Schema {
    SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<T>()
}
