//! Judges a receipt's change again, taking none of its results on trust.

use std::time::SystemTime;

use proofmark_exec::Cancel;
use proofmark_repo::{Store, TreeId, Workspaces};

use super::{PATCH, Receipt};
use crate::{Error, Event, Gate, Judgement, Result, RunId};

impl Receipt {
    /// Runs the receipt's plan on the tree that it names, which a snapshot must have stored.
    pub fn rerun(
        &self,
        workspaces: &Workspaces,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Judgement> {
        let Judgement { evidence, verdict, .. } = &self.judgement;
        let base = self.rebuild_base(workspaces.repository().store())?;
        // Any ignored file here may have been built from the candidate, however old it is.
        let base_time = SystemTime::UNIX_EPOCH;
        let gate = Gate::new(workspaces, RunId::generate(), evidence.plan.clone(), base, base_time)
            .without_cache();
        match &evidence.gave_up {
            Some(reason) => gate.give_up(&verdict.tree, reason),
            None => gate.judge(&verdict.tree, cancel, events),
        }
    }

    /// This clone may never have held the base, which can include uncommitted work.
    fn rebuild_base(&self, store: &Store) -> Result<TreeId> {
        let Judgement { patch, verdict, .. } = &self.judgement;
        match store.revert(&verdict.tree, patch) {
            Ok(base) if base == verdict.base_tree => Ok(base),
            Ok(_) | Err(proofmark_repo::Error::DoesNotApply(_)) => Err(Error::Damaged(format!(
                "{PATCH} does not lead from the base that the verdict names to its tree"
            ))),
            Err(error) => Err(error.into()),
        }
    }
}
