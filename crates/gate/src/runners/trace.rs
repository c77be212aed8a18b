//! The formats in which the gate asks hooks for coverage, and the hooks answer.
//!
//! A hook appends one [`CoverageHit`] on each line to a file that ends in `.hits`, in the reports
//! folder.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::TestId;
use crate::syntax::statements::CoveragePoint;

/// What the gate asks of the hooks, stored as JSON in the file that `PROOFMARK_TRACE` names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TraceRequest {
    /// The statements to report on, by their file's path relative to the repository's root.
    pub files: BTreeMap<String, Vec<CoveragePoint>>,
    /// If not empty, the runner must run only these tests, so that their coverage is known.
    pub alone: Vec<TestId>,
    /// Every path that the change touches. These must never be loaded from an installed copy.
    pub changed: Vec<String>,
}

/// A hook's record that one statement ran.
#[derive(Serialize, Deserialize)]
pub struct CoverageHit {
    pub file: String,
    /// The statement's index among the file's points. `None` only records that the file is being
    /// traced.
    pub point: Option<usize>,
    /// The label of the test that was running, if the hook knows it.
    pub test: Option<String>,
}

/// All the coverage that the hooks recorded during one execution.
#[derive(Clone, Debug, Default)]
pub struct CoverageHits {
    /// The indices of the points that ran, for each file that was traced.
    pub points: BTreeMap<String, BTreeSet<usize>>,
    /// The files and point indices that each test ran, by the test's label.
    pub by_test: BTreeMap<String, Vec<(String, usize)>>,
}

/// A range of a file that a toolchain's own coverage counts as one unit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Region {
    /// A line counted from 1 and a byte column counted from 0, as in [`CoveragePoint`].
    pub start: (usize, usize),
    pub end: (usize, usize),
}

/// Whether each region of a file ran.
pub type Regions = BTreeMap<Region, bool>;

impl CoverageHits {
    /// Adds the hits from one `.hits` file. Malformed lines are skipped, since a killed process may
    /// leave a partial one.
    pub fn read(&mut self, content: &[u8]) {
        for CoverageHit { file, point, test } in content.lines().flat_map(serde_json::from_slice) {
            if let Some((test, point)) = test.zip(point) {
                self.by_test.entry(test).or_default().push((file.clone(), point));
            }
            self.points.entry(file).or_default().extend(point);
        }
    }
}

/// The indices of the `points` that ran. A point outside every region was never compiled, and so
/// did not run.
pub fn points_that_ran(points: &[CoveragePoint], regions: &Regions) -> Vec<usize> {
    let ran = |point: &CoveragePoint| {
        let from_here = Region { start: point.start, end: (usize::MAX, 0) };
        let around = regions.range(..=from_here).rev().find(|(it, _)| it.end > point.start);
        // Rust's regions leave out keywords, so a statement's first region may start after the
        // statement does.
        let within = || regions.range(from_here..).next().filter(|(it, _)| it.start < point.end);
        around.or_else(within).is_some_and(|(_, ran)| *ran)
    };
    (0..points.len()).filter(|&at| ran(&points[at])).collect()
}
