//! Reads the LLVM coverage mapping in an ELF program, which links its counters to source regions.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use elf::ElfStream;
use elf::endian::LittleEndian;
use md5::{Digest, Md5};

use super::ByteReader;
use super::profile::CountersByFunction;
use crate::runners::trace::{Region, Regions};

/// Adds the regions of `program`, and whether each ran, for the files that are already keys of
/// `found`. `None` if the mapping cannot be read.
pub fn add_regions(
    program: &Path,
    counters: &CountersByFunction,
    found: &mut BTreeMap<PathBuf, Regions>,
) -> Option<()> {
    let mut elf = ElfStream::<LittleEndian, _>::open_stream(File::open(program).ok()?).ok()?;
    let mut section = |name| match elf.section_header_by_name(name).ok()?.copied() {
        Some(header) => Some(elf.section_data(&header).ok()?.0.to_vec()),
        None => Some(Vec::new()),
    };
    let (tables, functions) = (file_tables(&section("__llvm_covmap")?)?, section("__llvm_covfun")?);
    let mut reader = ByteReader(&functions);
    while !reader.0.is_empty() {
        let (name, size, shape, table) =
            (reader.u64()?, reader.u32()?, reader.u64()?, reader.u64()?);
        let mapping = reader.bytes(size)?;
        skip_padding(&mut reader, 28 + size);
        add_function(ByteReader(mapping), tables.get(&table)?, counters.of(name, shape), found)?;
    }
    Some(())
}

/// The tables of file names, keyed by the first 8 bytes of their MD5, which is how function records
/// refer to them.
fn file_tables(section: &[u8]) -> Option<HashMap<u64, Vec<PathBuf>>> {
    let (mut reader, mut tables) = (ByteReader(section), HashMap::new());
    while !reader.0.is_empty() {
        let (_, size, _, _) = (reader.u32()?, reader.u32()?, reader.u32()?, reader.u32()?);
        let encoded = reader.bytes(size)?;
        skip_padding(&mut reader, size);
        let mut table = ByteReader(encoded);
        let (count, length, packed) = (table.number()?, table.number()?, table.number()?);
        let plain = match packed {
            0 => table.bytes(length)?.to_vec(),
            _ => miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(table.0, length).ok()?,
        };
        let mut names = ByteReader(&plain);
        let name = |_| names.number().and_then(|length| names.bytes(length)).map(OsStr::from_bytes);
        let names = (0..count).map(name).collect::<Option<Vec<_>>>()?;
        // The first name is the compiler's working folder, which the others are relative to.
        let paths = names.iter().map(|name| Path::new(names[0]).join(name));
        let real = paths.map(|path| path.canonicalize().unwrap_or(path)).collect();
        tables.insert(ByteReader(&Md5::digest(encoded)).u64()?, real);
    }
    Some(tables)
}

/// Skips to the next multiple of 8 bytes, where records start. The last record may have no padding.
fn skip_padding(reader: &mut ByteReader, written: usize) {
    reader.bytes((written.next_multiple_of(8) - written).min(reader.0.len()));
}

fn add_function(
    mut mapping: ByteReader,
    table: &[PathBuf],
    counters: &[u64],
    found: &mut BTreeMap<PathBuf, Regions>,
) -> Option<()> {
    /// The encoded headers of the kinds of region that have no single counter.
    const SKIPPED: usize = 2 << 3;
    const BRANCH: usize = 4 << 3;
    const GAP: usize = 1 << 31;

    let files =
        (0..mapping.number()?).map(|_| table.get(mapping.number()?)).collect::<Option<Vec<_>>>()?;
    if !files.iter().any(|file| found.contains_key(*file)) {
        return Some(());
    }
    let expressions = (0..mapping.number()?).map(|_| mapping.number().zip(mapping.number()));
    let expressions = expressions.collect::<Option<Vec<_>>>()?;
    let mut values = RegionCounts { counters, expressions: &expressions, known: HashMap::new() };
    for file in files {
        let mut line = 0;
        for _ in 0..mapping.number()? {
            let header = mapping.number()?;
            let is_code = header == 0 || header & 3 != 0;
            match header {
                BRANCH => _ = mapping.number().zip(mapping.number())?,
                _ if is_code || header == SKIPPED || header & 4 != 0 => {}
                _ => return None,
            }
            line += mapping.number()?;
            let (column, lines, last_column) =
                (mapping.number()?, mapping.number()?, mapping.number()?);
            if let Some(regions) = found.get_mut(file).filter(|_| is_code && last_column & GAP == 0)
            {
                let start = (line, column.saturating_sub(1));
                let region = Region { start, end: (line + lines, last_column.saturating_sub(1)) };
                *regions.entry(region).or_default() |= values.of(header)? > 0;
            }
        }
    }
    Some(())
}

/// Evaluates the execution counts of regions. Most regions have no counter of their own, but a sum
/// or difference of others.
struct RegionCounts<'a> {
    counters: &'a [u64],
    expressions: &'a [(usize, usize)],
    known: HashMap<usize, i64>,
}

impl RegionCounts<'_> {
    /// The value of `term`. Its two lowest bits give its kind (zero, counter, difference or sum),
    /// and the other bits are an index.
    fn of(&mut self, term: usize) -> Option<i64> {
        if let Some(known) = self.known.get(&term) {
            return Some(*known);
        }
        let value = match (term & 3, term >> 2) {
            (0, _) => 0,
            (1, at) => self.counters.get(at).map_or(0, |count| *count as i64),
            (operation, at) => {
                let &(left, right) = self.expressions.get(at)?;
                let (left, right) = (self.of(left)?, self.of(right)?);
                if operation == 2 { left.wrapping_sub(right) } else { left.wrapping_add(right) }
            }
        };
        self.known.insert(term, value);
        Some(value)
    }
}
