//! Reads records one by one from JSON Lines, Parquet or CSV.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use parquet::file::reader::SerializedFileReader;
use serde_json::Value;

type Record = BTreeMap<String, String>;
type Records = Box<dyn Iterator<Item = Result<Record, String>>>;

pub fn records(path: &Path) -> Result<Records, String> {
    let file = File::open(path).map_err(words)?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl" | "ndjson") => Ok(json_lines(file)),
        Some("parquet") => parquet(file),
        Some("csv") => csv(file),
        _ => Err("its name ends in none of .jsonl, .parquet and .csv".into()),
    }
}

fn json_lines(file: File) -> Records {
    Box::new(BufReader::new(file).lines().filter_map(|line| {
        match line.as_deref().map(|line| line.trim_start_matches('\u{feff}').trim()) {
            Ok("") => None,
            Ok(line) => Some(serde_json::from_str(line).map_err(words).and_then(as_text)),
            Err(error) => Some(Err(error.to_string())),
        }
    }))
}

fn parquet(file: File) -> Result<Records, String> {
    // Its default of 1,024 would hold a whole benchmark in memory.
    let rows = SerializedFileReader::new(file).map_err(words)?.into_iter().with_batch_size(16);
    Ok(Box::new(rows.map(|row| as_text(row.map_err(words)?.to_json_value()))))
}

fn csv(file: File) -> Result<Records, String> {
    let mut reader = csv::Reader::from_reader(file);
    let columns = reader.headers().map_err(words)?.clone();
    Ok(Box::new(reader.into_records().map(move |row| {
        let row = row.map_err(words)?;
        Ok(columns.iter().zip(&row).map(|(name, value)| (name.into(), value.into())).collect())
    })))
}

/// A list becomes its JSON, which is how both graders expect it.
fn as_text(record: Value) -> Result<Record, String> {
    let Value::Object(fields) = record else { return Err("it is not an object".into()) };
    let text = |value| match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    Ok(fields.into_iter().map(|(name, value)| (name, text(value))).collect())
}

fn words(error: impl ToString) -> String {
    error.to_string()
}
