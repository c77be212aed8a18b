//! Lines up one check's tests across the four trials.

use std::collections::{BTreeMap, HashMap};

use super::names;
use super::results::{Results, Seen, State};
use crate::{Check, Evidence, Scope, Status, Step, Trial};

pub struct Comparison<'a> {
    pub evidence: &'a Evidence,
    pub index: usize,
    pub check: &'a Check,
    results: [Results<'a>; 4],
}

/// One test, or one file that did not load, in all four trials.
#[derive(Clone, Debug)]
pub struct Row<'a> {
    pub id: &'a str,
    /// Its id in the candidate. It differs if the test moved.
    pub new_id: &'a str,
    pub file: Option<&'a str>,
    /// Whether the row stands for a file that did not load, and not for a test.
    pub is_unit: bool,
    pub base: Seen<'a>,
    pub candidate: Seen<'a>,
    pub held: Seen<'a>,
    pub red: Seen<'a>,
}

impl<'a> Row<'a> {
    pub fn seen(&self, trial: Trial) -> Seen<'a> {
        [self.base, self.candidate, self.held, self.red][trial as usize]
    }

    pub fn goes_green(&self) -> bool {
        self.red.is_red() && self.candidate.state == State::Passed
    }
}

impl<'a> Comparison<'a> {
    pub fn all(evidence: &'a Evidence) -> impl Iterator<Item = Self> {
        evidence.plan.checks.iter().enumerate().map(move |(index, check)| Self {
            evidence,
            index,
            check,
            results: Trial::ALL.map(|trial| Results::new(evidence, trial, Step::Check(index))),
        })
    }

    pub fn step(&self) -> Step {
        Step::Check(self.index)
    }

    pub fn on(&self, trial: Trial) -> &Results<'a> {
        &self.results[trial as usize]
    }

    pub fn has_per_test_results(&self) -> bool {
        self.results.iter().any(|results| results.report().is_some())
    }

    /// The whole check as one test.
    pub fn exit_row(&self) -> Row<'a> {
        let [base, candidate, held, red] = self.results.each_ref().map(Results::exit);
        let id = &self.check.command;
        Row { id, new_id: id, file: None, is_unit: false, base, candidate, held, red }
    }

    pub fn rows(&self) -> Vec<Row<'a>> {
        if !self.has_per_test_results() {
            return vec![self.exit_row()];
        }
        let mut known = BTreeMap::new();
        for trial in [Trial::Held, Trial::Base, Trial::Candidate] {
            known.extend(self.on(trial).tests().map(|(id, result)| (id.as_str(), result)));
        }
        let moves = self.moves();
        let file = |id: &str| known.get(id).and_then(|result| result.file.as_deref());
        let row = |id: &'a str| {
            let new_id = moves.get(id).copied().unwrap_or(id);
            let see = |trial, id| self.on(trial).test(id, file(id));
            let base = see(Trial::Base, id)?;
            let candidate = see(Trial::Candidate, new_id)?;
            // A test that moved with its source, or with its tests, has one id or the other.
            let either = |trial, likely, other| match self.on(trial).has(other) {
                true if !self.on(trial).has(likely) => see(trial, other),
                _ => see(trial, likely),
            };
            Some(Row {
                id,
                new_id,
                file: file(id),
                is_unit: known[id].status == Status::Unloaded,
                base,
                candidate,
                // Outside the scope, a test is the same as in the trial with the same source.
                held: either(Trial::Held, id, new_id).unwrap_or(candidate),
                red: either(Trial::Red, new_id, id).unwrap_or(base),
            })
        };
        let arrived: std::collections::HashSet<_> = moves.values().collect();
        known.keys().filter(|id| !arrived.contains(id)).filter_map(|id| row(id)).collect()
    }

    /// Pairs each test that left the candidate with a new one of the same name, or of the name
    /// that a rename in the source gives it.
    fn moves(&self) -> HashMap<&'a str, &'a str> {
        let only_in = |one: Trial, other: Trial| {
            let tests = self.on(one).tests().filter(|(_, it)| it.status != Status::Unloaded);
            tests.map(|(id, _)| id.as_str()).filter(move |id| !self.on(other).has(id))
        };
        let mut arrivals: BTreeMap<String, Vec<&str>> = BTreeMap::new();
        for id in only_in(Trial::Candidate, Trial::Base) {
            arrivals.entry(names::essence(id)).or_default().push(id);
        }
        let renames = &self.evidence.change.renames;
        let paired = only_in(Trial::Base, Trial::Candidate).filter_map(|id| {
            let name =
                Some(names::essence(id)).filter(|it| arrivals.contains_key(it)).or_else(|| {
                    let mut others = arrivals.keys().filter(|_| !renames.is_empty());
                    others.find(|new| names::follows_rename(id, new, renames)).cloned()
                })?;
            let same_name = arrivals.get_mut(&name)?;
            let nearest =
                (0..same_name.len()).max_by_key(|&at| names::common_ending(id, same_name[at]))?;
            Some((id, same_name.remove(nearest)))
        });
        paired.collect()
    }

    /// The tests whose result in `trial` decides the verdict, if there are any.
    pub fn deciding_tests(&self, trial: Trial) -> Option<Scope> {
        self.scope_of(trial, |row| {
            // An old form that passes on both sources has no bearing on what its new form proves.
            let is_settled = matches!(trial, Trial::Base | Trial::Held)
                && [row.base, row.held, row.candidate].iter().all(|it| it.state == State::Passed);
            !is_settled && Trial::ALL.iter().any(|&any| row.seen(any).state == State::Failed)
                || row.is_unit && trial == Trial::Base
                || row.goes_green() && row.base.state != State::Passed
        })
    }

    /// The base's tests that also fail on the candidate, if there are any.
    pub fn old_failures(&self) -> Option<Scope> {
        let any = self.has_per_test_results();
        self.scope_of(Trial::Base, |row| any && row.base.is_red() && row.candidate.is_red())
    }

    fn scope_of(&self, trial: Trial, wanted: impl Fn(&Row) -> bool) -> Option<Scope> {
        let results = self.on(trial);
        let rows = self.rows().into_iter().filter(wanted);
        if !self.has_per_test_results() {
            // An exit status is worth a second run only where a finding or the proof rests on it.
            let candidate_fails = self.on(Trial::Candidate).exit().state == State::Failed;
            let matters = trial == Trial::Candidate || results.exit().is_red() != candidate_fails;
            return (rows.count() > 0 && results.first.is_some() && matters).then_some(Scope::All);
        }
        let ids = rows.flat_map(|row| [row.id, row.new_id]);
        let ran = ids.filter_map(|id| results.report()?.tests.get_key_value(id));
        let tests: BTreeMap<_, _> = ran
            .filter(|(_, result)| result.status != Status::Skipped)
            .map(|(id, result)| (id.clone(), result.file.clone()))
            .collect();
        (!tests.is_empty()).then_some(Scope::Tests(tests))
    }

    pub fn contradicts_cache(&self) -> bool {
        let base = self.on(Trial::Base);
        base.first.is_some_and(|first| first.cached) && base.retry_disagrees()
    }

    /// The first attempt's scope, if the trial must run it again.
    pub fn to_repeat(&self, trial: Trial) -> Option<Scope> {
        let results = self.on(trial);
        results.first.filter(|_| results.needs_repeat()).map(|first| first.scope.clone())
    }
}
