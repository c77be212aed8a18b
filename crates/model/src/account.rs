//! What requests have used, and a limit on their cost that none of them can break.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::quote::{Allowance, Quote};
use crate::{Error, Usage};

/// Threads may share it. The default has no limit.
#[derive(Debug, Default)]
pub struct Account {
    max_cost: Option<f64>,
    ledger: Mutex<Ledger>,
    /// Has the dollars that would be gone if the process were killed now.
    record: OnceLock<PathBuf>,
}

#[derive(Debug, Default)]
struct Ledger {
    usage: Usage,
    /// Dollars that are gone, or may be: an attempt with no final count takes all it was allowed.
    spent: f64,
    /// The dollars set aside for each attempt that is under way.
    held: Vec<f64>,
}

/// One attempt's claim on an account, settled when it is dropped, however the attempt ends.
pub(crate) struct Hold<'a> {
    account: &'a Account,
    pub allowance: Allowance,
    /// The most that the attempt can cost, which without a price has no bound.
    worst_case: f64,
    pub bill: Bill,
}

/// What is known of an attempt's cost.
#[derive(Clone, Copy)]
pub(crate) enum Bill {
    /// The provider was not reached, or turned the request away.
    Nothing,
    /// The provider may have gone on beyond what it counted.
    AtLeast(Usage),
    Exactly(Usage),
}

impl Account {
    /// `max_cost` is in dollars.
    pub fn new(max_cost: Option<f64>) -> Self {
        Account { max_cost, ..Account::default() }
    }

    /// Shares the limit with the processes that kept it in `file` before, and with later ones. A
    /// request that one of them had under way when it ended counts in full.
    pub fn keep_in(&self, file: PathBuf) {
        let stored = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok());
        let mut ledger = self.ledger();
        ledger.spent = ledger.spent.max(stored.filter(|it: &f64| it.is_finite()).unwrap_or(0.0));
        let _ = self.record.set(file);
    }

    fn save(&self, ledger: &Ledger) {
        if let Some(file) = self.record.get().filter(|_| self.has_limit()) {
            let (draft, gone) =
                (file.with_extension("draft"), ledger.spent + ledger.held.iter().sum::<f64>());
            // A disk that fails here also fails the run's journal, which says so.
            let _ = fs::write(&draft, gone.to_string()).and_then(|()| fs::rename(draft, file));
        }
    }

    /// All that providers have counted, for dropped attempts too.
    pub fn usage(&self) -> Usage {
        self.ledger().usage
    }

    /// Counts what was used without a client of ours.
    pub fn charge(&self, usage: Usage) {
        let mut ledger = self.ledger();
        ledger.usage += usage;
        ledger.spent += usage.cost.unwrap_or(0.0);
    }

    /// Dollars that are gone, or may be.
    pub fn spent(&self) -> f64 {
        self.ledger().spent
    }

    pub fn is_used_up(&self) -> bool {
        self.max_cost.is_some_and(|max| self.ledger().spent >= max)
    }

    /// Sets money aside for an attempt. `None` means to wait for others to give theirs back.
    pub(crate) fn hold(&self, quote: Option<&Quote>) -> Result<Option<Hold<'_>>, Error> {
        let mut ledger = self.ledger();
        let left = self.max_cost.map(|max| max - ledger.spent - ledger.held.iter().sum::<f64>());
        let is_alone = ledger.held.is_empty();
        let allowance = match (left, quote) {
            (None, _) => Some(Allowance::default()),
            (Some(left), None) => (left > 0.0).then(Allowance::default),
            (Some(left), Some(quote)) => {
                quote.within(left).filter(|allowance| is_alone || quote.is_met_by(allowance))
            }
        };
        let Some(allowance) = allowance else {
            return if is_alone { Err(Error::CostLimit) } else { Ok(None) };
        };
        ledger.held.push(allowance.dollars);
        self.save(&ledger);
        let worst_case = quote.map_or(f64::INFINITY, |_| allowance.dollars);
        Ok(Some(Hold { account: self, allowance, worst_case, bill: Bill::Nothing }))
    }

    pub(crate) fn has_limit(&self) -> bool {
        self.max_cost.is_some()
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let (usage, dollars) = match self.bill {
            Bill::Nothing => (Usage::default(), 0.0),
            Bill::AtLeast(usage) => (usage, self.worst_case),
            Bill::Exactly(usage) => (usage, usage.cost.unwrap_or(self.worst_case)),
        };
        let mut ledger = self.account.ledger();
        if let Some(own) = ledger.held.iter().position(|held| *held == self.allowance.dollars) {
            ledger.held.swap_remove(own);
        }
        ledger.usage += usage;
        ledger.spent += dollars;
        self.account.save(&ledger);
    }
}
