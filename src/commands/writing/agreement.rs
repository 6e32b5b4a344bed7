//! Holds planes against the store's, or each other's, where they have the same cell.

use std::sync::Arc;

use itertools::Itertools;

use super::compare::{self, Unreadable};
use super::{Session, survey};
use crate::dataset::Dataset;
use crate::plan::{Plan, Request};
use crate::report::Notices;
use crate::source::{Offer, Source};
use crate::{Error, ErrorKind, Result};

/// A source, and why it cannot be used.
pub type Refusal = (Arc<dyn Source>, Error);

impl Session {
    /// The sources whose pixels should equal the store's or another source's, and do not.
    pub async fn disagreements(
        &mut self,
        plan: &mut Plan,
        request: &Request,
    ) -> Result<Vec<Refusal>> {
        let mut found = self.among_twins(&plan.twins, &mut plan.notices).await;
        found.extend(self.with_store(plan, request).await?);
        match found.iter().find(|(_, error)| !error.will_fail_again()) {
            Some((_, error)) => Err(error.clone()),
            None => Ok(found),
        }
    }

    async fn among_twins(
        &mut self,
        twins: &[(Offer, Offer)],
        notices: &mut Notices,
    ) -> Vec<Refusal> {
        let identities = |(a, b): &(Offer, Offer)| [a.identity(), b.identity()];
        let doubtful = twins
            .iter()
            .filter(|pair| !self.agreed.contains(&identities(pair)))
            .collect_vec();
        let verdicts = compare::with_each_other(&self.writer.intake, &doubtful).await;
        let mut found = Vec::new();
        for (pair @ (a, b), is_same) in doubtful.into_iter().zip(verdicts) {
            let both = |error: Error| [a, b].map(|offer| (offer.source.clone(), error.clone()));
            match is_same {
                Ok(true) => {
                    self.agreed.insert(identities(pair));
                    notices.add(
                        "not used, since another input has the same plane",
                        &b.source,
                    );
                }
                Ok(false) => {
                    let message = format!("{a} and {b} are the same plane, with different pixels");
                    found.extend(both(
                        Error::conflict(message).with_help("leave one of them out"),
                    ));
                }
                // A bad file is no reason to leave out its twin.
                Err(Unreadable(offer, error)) if error.kind() == ErrorKind::Input => {
                    found.push((offer.source, error));
                }
                Err(Unreadable(_, error)) => found.extend(both(error)),
            }
        }
        found
    }

    async fn with_store(&mut self, plan: &Plan, request: &Request) -> Result<Vec<Refusal>> {
        let (intake, ledger) = (&self.writer.intake, &self.writer.ledger);
        let dataset = Dataset {
            store: ledger.store.clone(),
            journal: plan.basis.start.clone().into(),
            cpu: ledger.cpu.clone(),
        };
        let doubtful = plan.matched.iter().filter(|(plane, record)| {
            !compare::is_known(plane, record)
                && !self.agreed.contains(&[plane.identity, record.checksum])
        });
        let doubtful = doubtful.collect_vec();
        let verdicts = compare::with_stored(intake, &dataset, &doubtful).await?;
        let mut found = Vec::new();
        for ((plane, record), is_same) in doubtful.into_iter().zip(verdicts) {
            let error = match is_same {
                Ok(true) => {
                    self.agreed.insert([plane.identity, record.checksum]);
                    continue;
                }
                Ok(false) => {
                    let (offer, time) = (&plane.offer, plane.offer.labels().time);
                    Error::conflict(format!(
                        "{offer}: the store has other pixels for this plane of the step at {time}"
                    ))
                    .with_help("leave the file out, or replace the store with --rebuild")
                }
                Err(error) if error.kind() == ErrorKind::Damaged && request.repairs(plane.cell) => {
                    continue;
                }
                Err(error) => survey::unless_rebuilt(&dataset, error).await,
            };
            found.push((plane.offer.source.clone(), error));
        }
        Ok(found)
    }
}
