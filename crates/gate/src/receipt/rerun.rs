//! Runs a receipt's checks again, for a user who does not trust its stored results.

use std::time::SystemTime;

use proofmark_exec::Cancel;
use proofmark_repo::{ObjectStore, TreeId, Workspaces};

use super::{PATCH, Receipt};
use crate::review::Review;
use crate::{Error, Event, Gate, Judgement, Result, RunId};

impl Receipt {
    /// Runs the receipt's plan on the receipt's candidate tree, which must already be in the object
    /// store.
    pub fn rerun(
        &self,
        workspaces: &Workspaces,
        cancel: &Cancel,
        events: &dyn Fn(Event),
    ) -> Result<Judgement> {
        let Judgement { evidence, verdict, .. } = &self.judgement;
        let base = self.rebuild_base(workspaces.repository().store())?;
        // The earliest possible time makes every ignored file suspect, since any of them may have
        // been built from the candidate.
        let base_time = SystemTime::UNIX_EPOCH;
        let gate = Gate::new(workspaces, RunId::generate(), evidence.plan.clone(), base, base_time)
            .without_cache();
        let Judgement { patch, evidence: mut fresh, .. } = match &evidence.gave_up {
            Some(reason) => gate.give_up(&verdict.tree, reason)?,
            None => gate.judge(&verdict.tree, cancel, events)?,
        };
        // A model's review cannot be repeated, so it is copied. Its probes are run again.
        fresh.review = evidence.review.clone();
        let mut probes: Vec<_> = fresh.review.iter_mut().flat_map(Review::probes_mut).collect();
        let scripts: Vec<_> = probes.iter().map(|probe| probe.script.as_str()).collect();
        let reran = gate.probe(&fresh.trees, &scripts, cancel, events)?;
        probes.iter_mut().zip(reran).for_each(|(old, new)| **old = new);
        Ok(Judgement::new(patch, fresh))
    }

    /// Reconstructs the base tree by reverting the patch. This clone may never have had that tree,
    /// since a base can include uncommitted work.
    fn rebuild_base(&self, store: &ObjectStore) -> Result<TreeId> {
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
