//! Asks the hooks which changed statements run, and reads their answers.
//!
//! A hook appends one [`Hit`] a line to a file of its own that ends in `.hits`, in the folder of
//! the reports.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::TestId;
use crate::syntax::statements::Point;

/// What the file that `PROOFMARK_TRACE` names holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trace {
    /// The statements to report on, by their file's path from the repository's root.
    pub files: BTreeMap<String, Vec<Point>>,
    /// If there are any, the run is to learn what these tests run, so it must run no others.
    pub alone: Vec<TestId>,
    /// Every path that the change touches. No installed copy may stand in for one of these.
    pub changed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Hit {
    pub file: String,
    /// Its place among the file's points. Without one, the line only says that the file is traced.
    pub point: Option<usize>,
    /// The label of the test that was running, if the hook knows it.
    pub test: Option<String>,
}

/// All that the hooks of one or more runs have seen.
#[derive(Clone, Debug, Default)]
pub struct Hits {
    /// The points that ran, for each file that was traced.
    pub points: BTreeMap<String, BTreeSet<usize>>,
    /// The files and points that each test ran.
    pub by_test: BTreeMap<String, Vec<(String, usize)>>,
}

/// A stretch of a file that runs as one, from a toolchain's own coverage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    /// As in a [`Point`].
    pub start: (usize, usize),
    pub end: (usize, usize),
}

/// Whether each region of a file ran.
pub type Regions = BTreeMap<Region, bool>;

impl Hits {
    /// A process that was killed may leave half a line.
    pub fn read(&mut self, content: &[u8]) {
        for Hit { file, point, test } in content.lines().flat_map(serde_json::from_slice) {
            if let Some((test, point)) = test.zip(point) {
                self.by_test.entry(test).or_default().push((file.clone(), point));
            }
            self.points.entry(file).or_default().extend(point);
        }
    }
}

/// The places of those `points` that ran. One that is in no region was never compiled.
pub fn points_that_ran(points: &[Point], regions: &Regions) -> Vec<usize> {
    let ran = |point: &Point| {
        let from_here = Region { start: point.start, end: (usize::MAX, 0) };
        let around = regions.range(..=from_here).rev().find(|(it, _)| it.end > point.start);
        // Rust's regions leave out keywords, so a statement's first may start after it does.
        let within = || regions.range(from_here..).next().filter(|(it, _)| it.start < point.end);
        around.or_else(within).is_some_and(|(_, ran)| *ran)
    };
    (0..points.len()).filter(|&at| ran(&points[at])).collect()
}
