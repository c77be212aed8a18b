//! Adds up usage and enforces a cost limit, by reserving each request's worst-case cost before it
//! is sent.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::estimate::{AttemptBudget, CostEstimate};
use crate::{Error, Usage};

/// The total usage of a run's requests, and an optional limit on their cost. Threads may share it.
/// The default has no limit.
#[derive(Debug, Default)]
pub struct CostTracker {
    max_cost: Option<f64>,
    ledger: Mutex<Ledger>,
    /// The file that stores the dollars spent plus those reserved, which is what counts if the
    /// process is killed.
    file: OnceLock<PathBuf>,
}

#[derive(Debug, Default)]
struct Ledger {
    usage: Usage,
    /// The dollars spent. An attempt that ended with no final token count is charged all that was
    /// reserved for it.
    spent: f64,
    /// The dollars reserved for each attempt that is in progress.
    reserved: Vec<f64>,
}

/// The money reserved for one attempt. Dropping it releases the reservation and charges
/// `cost_so_far`, however the attempt ended.
pub(crate) struct Reservation<'a> {
    tracker: &'a CostTracker,
    pub budget: AttemptBudget,
    /// The most that the attempt can cost. It is infinite if the model's price is unknown.
    worst_case: f64,
    pub cost_so_far: AttemptCost,
}

/// What is known so far about the cost of an attempt.
#[derive(Clone, Copy)]
pub(crate) enum AttemptCost {
    /// The provider was not reached, or it rejected the request.
    Nothing,
    /// The reply is incomplete, so the provider may charge for more than it has reported.
    AtLeast(Usage),
    Exactly(Usage),
}

impl CostTracker {
    /// `max_cost` is in dollars.
    pub fn new(max_cost: Option<f64>) -> Self {
        CostTracker { max_cost, ..CostTracker::default() }
    }

    /// Loads the amount that earlier processes spent from `file`, and keeps `file` up to date for
    /// later ones. A request that was in progress when its process ended counts at its reserved
    /// cost.
    pub fn persist_to(&self, file: PathBuf) {
        let stored = fs::read_to_string(&file).ok().and_then(|text| text.parse().ok());
        let mut ledger = self.ledger();
        ledger.spent = ledger.spent.max(stored.filter(|it: &f64| it.is_finite()).unwrap_or(0.0));
        let _ = self.file.set(file);
    }

    fn save(&self, ledger: &Ledger) {
        if let Some(file) = self.file.get().filter(|_| self.has_limit()) {
            let (temporary, committed) =
                (file.with_extension("draft"), ledger.spent + ledger.reserved.iter().sum::<f64>());
            // The error is ignored, since a failing disk also fails the run's journal, which
            // reports it.
            let _ = fs::write(&temporary, committed.to_string())
                .and_then(|()| fs::rename(temporary, file));
        }
    }

    /// The total usage that providers have reported, including that of failed attempts.
    pub fn usage(&self) -> Usage {
        self.ledger().usage
    }

    /// Adds usage that did not go through a [`Client`](crate::Client), such as an external agent's.
    pub fn charge(&self, usage: Usage) {
        let mut ledger = self.ledger();
        ledger.usage += usage;
        ledger.spent += usage.cost.unwrap_or(0.0);
    }

    /// The dollars that count against the limit, including the worst case for attempts of unknown
    /// cost.
    pub fn spent(&self) -> f64 {
        self.ledger().spent
    }

    pub fn is_used_up(&self) -> bool {
        self.max_cost.is_some_and(|max| self.ledger().spent >= max)
    }

    /// Reserves money for an attempt. `None` means that other attempts have reserved too much for
    /// now, so the caller should wait and try again.
    pub(crate) fn reserve(
        &self,
        estimate: Option<&CostEstimate>,
    ) -> Result<Option<Reservation<'_>>, Error> {
        let mut ledger = self.ledger();
        let left =
            self.max_cost.map(|max| max - ledger.spent - ledger.reserved.iter().sum::<f64>());
        let is_alone = ledger.reserved.is_empty();
        let budget = match (left, estimate) {
            (None, _) => Some(AttemptBudget::default()),
            (Some(left), None) => (left > 0.0).then(AttemptBudget::default),
            (Some(left), Some(estimate)) => {
                estimate.within(left).filter(|budget| is_alone || estimate.fits_fully_in(budget))
            }
        };
        let Some(budget) = budget else {
            return if is_alone { Err(Error::CostLimit) } else { Ok(None) };
        };
        ledger.reserved.push(budget.dollars);
        self.save(&ledger);
        let worst_case = estimate.map_or(f64::INFINITY, |_| budget.dollars);
        Ok(Some(Reservation {
            tracker: self,
            budget,
            worst_case,
            cost_so_far: AttemptCost::Nothing,
        }))
    }

    pub(crate) fn has_limit(&self) -> bool {
        self.max_cost.is_some()
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let (usage, dollars) = match self.cost_so_far {
            AttemptCost::Nothing => (Usage::default(), 0.0),
            AttemptCost::AtLeast(usage) => (usage, self.worst_case),
            AttemptCost::Exactly(usage) => (usage, usage.cost.unwrap_or(self.worst_case)),
        };
        let mut ledger = self.tracker.ledger();
        if let Some(own) =
            ledger.reserved.iter().position(|reserved| *reserved == self.budget.dollars)
        {
            ledger.reserved.swap_remove(own);
        }
        ledger.usage += usage;
        ledger.spent += dollars;
        self.tracker.save(&ledger);
    }
}
