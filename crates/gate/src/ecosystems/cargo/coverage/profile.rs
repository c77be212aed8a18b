//! Reads LLVM's raw profiles (`.profraw`), which hold the value of each function's counters.

use std::collections::HashMap;

use super::ByteReader;

const MAGIC: u64 = 0xff6c_7072_6f66_7281;

/// The counters of each function, keyed by the hash of its name and the hash of its structure.
#[derive(Default)]
pub struct CountersByFunction(HashMap<(u64, u64), Vec<u64>>);

/// The sizes and offsets that differ between versions of the format, all in 8-byte words.
struct ProfileLayout {
    header: usize,
    /// The offset of the header field that holds the distance from the records to the counters.
    distance: usize,
    record: usize,
    /// The offset of the record field that holds its number of counters.
    count: usize,
}

impl CountersByFunction {
    pub fn of(&self, name: u64, shape: u64) -> &[u64] {
        self.0.get(&(name, shape)).map_or(&[], Vec::as_slice)
    }

    /// Adds one profile's counts. `None` if it is truncated, or is not a 64-bit profile of version
    /// 8, 9 or 10.
    pub fn add(&mut self, profile: &[u8]) -> Option<()> {
        let word = |bytes: &[u8], at: usize| ByteReader(bytes.get(at.checked_mul(8)?..)?).u64();
        let layout = match (word(profile, 0)?, word(profile, 1)? as u32) {
            (MAGIC, 8) => ProfileLayout { header: 11, distance: 8, record: 6, count: 5 },
            (MAGIC, 9) => ProfileLayout { header: 14, distance: 10, record: 8, count: 6 },
            (MAGIC, 10) => ProfileLayout { header: 16, distance: 10, record: 8, count: 6 },
            _ => return None,
        };
        let [ids, functions, padding] = [2, 3, 4].map(|at| word(profile, at).map(|it| it as usize));
        let mut reader = ByteReader(profile);
        reader.bytes(ids?.checked_add(layout.header * 8)?)?;
        let records = reader.bytes(functions?.checked_mul(layout.record * 8)?)?;
        reader.bytes(padding?)?;
        // A record's pointer to its counters is relative to the record's own address.
        let mut distance = word(profile, layout.distance)?;
        for record in records.chunks(layout.record * 8) {
            let first = (word(record, 2)?.wrapping_sub(distance) / 8) as usize;
            distance = distance.wrapping_sub(record.len() as u64);
            let counts = (0..word(record, layout.count)? as u32 as usize)
                .map(|at| word(reader.0, first + at));
            let counts = counts.collect::<Option<Vec<_>>>()?;
            let sums = self.0.entry((word(record, 0)?, word(record, 1)?)).or_default();
            sums.resize(sums.len().max(counts.len()), 0);
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.wrapping_add(count));
        }
        Some(())
    }
}
