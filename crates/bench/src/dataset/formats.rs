//! Reads records one by one from JSON Lines, Parquet or CSV.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use csv::StringRecord;
use parquet::file::reader::SerializedFileReader;
use serde_json::Value;

/// Excel silently truncates a cell to this many UTF-16 units, so a cell of exactly this length is
/// taken as truncated.
const FULL_CELL: usize = 32_767;

/// One record as it was saved: each column's name and value.
pub type RawRecord = Vec<(String, String)>;
type RawRecords = Box<dyn Iterator<Item = Result<RawRecord, String>>>;

pub fn records(path: &Path) -> Result<RawRecords, String> {
    let file = File::open(path).map_err(error_text)?;
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("jsonl" | "ndjson") => Ok(json_lines(file)),
        Some("parquet") => parquet(file),
        Some("csv") => csv(file),
        _ => Err("its name ends in none of .jsonl, .parquet and .csv".into()),
    }
}

fn json_lines(file: File) -> RawRecords {
    let no_record = |error| format!("{error}, and each line must be one JSON object");
    Box::new(BufReader::new(file).lines().filter_map(move |line| {
        match line.as_deref().map(|line| line.trim_start_matches('\u{feff}').trim()) {
            Ok("") => None,
            Ok(line) => Some(serde_json::from_str(line).map_err(no_record).and_then(as_text)),
            Err(error) => Some(Err(error.to_string())),
        }
    }))
}

fn parquet(file: File) -> Result<RawRecords, String> {
    // The reader's default batch of 1,024 rows would hold a whole benchmark in memory.
    let rows = SerializedFileReader::new(file).map_err(error_text)?.into_iter().with_batch_size(16);
    Ok(Box::new(rows.map(|row| as_text(row.map_err(error_text)?.to_json_value()))))
}

fn csv(file: File) -> Result<RawRecords, String> {
    let mut file = BufReader::new(file);
    // A spreadsheet's separator depends on its locale. No column name contains a separator, so the
    // first one in the file is the right one.
    let start = file.fill_buf().map_err(error_text)?;
    let separator = start.iter().copied().find(|it| b",;\t".contains(it)).unwrap_or(b',');
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true);
    let is_blank = |row: &StringRecord| row.as_slice().trim().is_empty();
    let mut rows = reader
        .from_reader(file)
        .into_records()
        .filter(move |row| !row.as_ref().is_ok_and(is_blank));
    let columns = rows.next().transpose().map_err(error_text)?.unwrap_or_default();
    Ok(Box::new(rows.map(move |row| cells(&columns, &row.map_err(error_text)?))))
}

/// Pairs a row's cells with the column names. A column with no name is dropped: it is an empty
/// margin, or the index that pandas adds.
fn cells(columns: &StringRecord, row: &StringRecord) -> Result<RawRecord, String> {
    if row.len() != columns.len() {
        return Err(format!("it has {} cells, and the first row {}", row.len(), columns.len()));
    }
    let cell = |(name, value): (&str, &str)| match value.encode_utf16().count() {
        FULL_CELL => Err(format!("a spreadsheet has cut its `{name}` to {FULL_CELL} characters")),
        _ => Ok((name.into(), value.into())),
    };
    columns.iter().zip(row).filter(|(name, _)| !name.trim().is_empty()).map(cell).collect()
}

/// Converts each value of a JSON object to text. A list becomes JSON text, which is the form that
/// both graders expect.
fn as_text(record: Value) -> Result<RawRecord, String> {
    let Value::Object(fields) = record else { return Err("it is not an object".into()) };
    let text = |value| match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    };
    Ok(fields.into_iter().map(|(name, value)| (name, text(value))).collect())
}

fn error_text(error: impl ToString) -> String {
    error.to_string()
}
