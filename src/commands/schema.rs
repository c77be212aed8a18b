//! `proofmark schema`: prints the JSON Schema of one of Proofmark's formats.

use proofmark_app::settings::config::Config;
use proofmark_app::{Result, exit};
use proofmark_gate::{Evidence, Verdict};
use proofmark_solve::{Event, ReceiptExtras};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};

use crate::terminal::Terminal;
use crate::terminal::json::{JsonLine, LastVerdict};

#[derive(clap::Args)]
pub struct Args {
    name: SchemaName,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaName {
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
#[schemars(untagged, rename = "Line")]
#[expect(dead_code, reason = "it exists only for its schema")]
enum EventLine {
    Event(Box<Event>),
    Record(Box<JsonLine>),
    Verdict(Box<LastVerdict<'static>>),
    Bench(Box<proofmark_bench::BenchEvent>),
}

pub fn schema(terminal: &Terminal, args: Args) -> Result<u8> {
    let schema = match args.name {
        SchemaName::Verdict => as_written::<Verdict>(),
        SchemaName::Evidence => evidence(),
        SchemaName::Events => as_written::<EventLine>(),
        SchemaName::Config => schemars::schema_for!(Config),
    };
    terminal.result(&schema, &format!("{:#}", schema.as_value()))?;
    Ok(exit::SUCCESS)
}

/// The gate's schema for its evidence, with the keys that `solve` adds under `review`.
fn evidence() -> Schema {
    let mut generator = generator();
    let extras = ReceiptExtras::json_schema(&mut generator).to_value();
    let mut schema = generator.into_root_schema_for::<Evidence>();
    let review = schema.pointer_mut("/$defs/Review").expect("evidence has a review");
    for (key, property) in extras["properties"].as_object().into_iter().flatten() {
        review["properties"][key] = property.clone();
        review["required"].as_array_mut().into_iter().for_each(|it| it.push(key.clone().into()));
    }
    schema
}

fn as_written<T: JsonSchema>() -> Schema {
    generator().into_root_schema_for::<T>()
}

fn generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12().for_serialize().into_generator()
}
