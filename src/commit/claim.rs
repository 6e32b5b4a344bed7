//! Claims steps, and marks them complete.

use std::sync::Arc;

use super::{Fence, Hold, Ledger, state};
use crate::Result;
use crate::dataset::{Array, Cell, Flight, Journal};
use crate::plan::{Basis, Step};

/// The right to write some steps.
#[derive(Clone, Debug)]
pub struct Claim {
    /// As it was when the last of them was claimed.
    pub journal: Arc<Journal>,
    /// In the order of their slots.
    pub holds: Vec<Hold>,
}

impl Claim {
    /// The hold on `slot`.
    pub fn hold(&self, slot: usize) -> Option<&Hold> {
        let at = self.holds.binary_search_by_key(&slot, Hold::slot);
        at.ok().map(|at| &self.holds[at])
    }
}

impl Fence for Claim {
    fn journal(&self) -> &Journal {
        &self.journal
    }

    fn salt(&self) -> Option<u64> {
        self.holds.iter().filter_map(Hold::salt).max()
    }

    fn confirm(&self, journal: &Journal) -> Result<()> {
        self.holds.iter().try_for_each(|hold| hold.confirm(journal))
    }

    fn takes(&self, journal: &Journal, array: Array, cell: Cell) -> bool {
        self.hold(cell.slot)
            .is_some_and(|hold| hold.takes(journal, array, cell))
    }
}

impl Ledger {
    /// Binds `steps` to their slots and their planes to their sources.
    pub async fn claim(&self, basis: &Basis, steps: &[Step]) -> Result<Claim> {
        let derive = |current: Option<&Journal>| {
            let mut journal = state::adopt(current, basis)?;
            state::claim(&mut journal, basis, steps).map(|holds| (journal, holds))
        };
        let (journal, holds) = self.swap(derive).await?;
        Ok(Claim { journal, holds })
    }

    /// Binds the array job of `basis` to its slots, for a task that has none of its steps.
    pub async fn claim_job(&self, basis: &Basis) -> Result<()> {
        let derive = |current: Option<&Journal>| {
            let mut journal = state::adopt(current, basis)?;
            state::claim(&mut journal, basis, &[])?;
            if let Some(job) = &basis.job {
                state::claim_job(&mut journal, job)?;
            }
            Ok((journal, ()))
        };
        self.swap(derive).await.map(drop)
    }

    /// Records that `time` holds the labels of the array job that `claim` is part of.
    pub async fn mark_labelled(&self, claim: &Claim) -> Result<()> {
        let change = |journal: &mut Journal| {
            claim.confirm(journal)?;
            for flight in &mut journal.flights {
                match flight {
                    Flight::Job(job) if claim.hold(job.slots.start).is_some() => {
                        job.labelled = true
                    }
                    _ => {}
                }
            }
            Ok(())
        };
        self.store.sync().await?;
        self.change(claim.journal.epoch, change).await.map(drop)
    }

    /// Makes all that was written under `claim` permanent. Returns the journal if that commits anything.
    pub async fn mark(&self, claim: &Claim) -> Result<Option<Arc<Journal>>> {
        self.store.sync().await?;
        let change = |journal: &mut Journal| state::mark(journal, &claim.holds);
        let (journal, commits) = self.change(claim.journal.epoch, change).await?;
        Ok(commits.then_some(journal))
    }

    /// Gives back what can be of `claim`, so that a run that cannot go on blocks no other.
    pub async fn withdraw(&self, claim: &Claim) -> Result<()> {
        let change = |journal: &mut Journal| {
            state::withdraw(journal, &claim.holds);
            Ok(())
        };
        self.change(claim.journal.epoch, change).await.map(drop)
    }
}
