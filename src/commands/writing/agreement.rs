//! Holds planes against the store's, or each other's, where they have the same cell.

use std::sync::Arc;

use itertools::Itertools;

use super::{Session, compare, survey};
use crate::dataset::Dataset;
use crate::plan::{Plan, Request};
use crate::report::Notices;
use crate::source::{Offer, Source};
use crate::{Error, ErrorKind, Result};

impl Session {
    /// The sources whose pixels should equal the store's or another source's, and do not.
    pub async fn disagreements(
        &mut self,
        plan: &mut Plan,
        request: &Request,
    ) -> Result<Vec<(Arc<dyn Source>, Error)>> {
        let (intake, ledger) = (&self.writer.intake, &self.writer.ledger);
        let dataset = Dataset {
            store: ledger.store.clone(),
            journal: plan.basis.start.clone().into(),
            cpu: ledger.cpu.clone(),
        };
        let identities = |(a, b): &(Offer, Offer)| [a, b].map(|offer| offer.identity());
        let twins = plan
            .twins
            .iter()
            .filter(|pair| !self.agreed.contains(&identities(pair)))
            .collect_vec();
        let touched = plan.matched.iter().filter(|(plane, record)| {
            !compare::is_known(plane, record)
                && !self.agreed.contains(&[plane.identity, record.checksum])
        });
        let touched = touched.collect_vec();
        let (mut found, mut notices) = (Vec::new(), Notices::default());

        for (pair @ (a, b), is_same) in twins
            .iter()
            .copied()
            .zip(compare::with_each_other(intake, &twins).await)
        {
            let error = match is_same {
                Ok(true) => {
                    self.agreed.insert(identities(pair));
                    notices.add(
                        "not used, since another input has the same plane",
                        &b.source,
                    );
                    continue;
                }
                Ok(false) => Error::conflict(format!(
                    "{a} and {b} are the same plane, with different pixels"
                ))
                .with_help("leave one of them out"),
                Err(error) => error,
            };
            // An error about a source begins with its name.
            let names = |offer: &Offer| {
                error.kind() != ErrorKind::Input
                    || error.message().starts_with(&format!("{}: ", offer.source))
            };
            found.extend(
                [a, b]
                    .into_iter()
                    .filter(|offer| names(offer))
                    .map(|offer| (offer.source.clone(), error.clone())),
            );
        }
        for ((plane, record), is_same) in touched
            .iter()
            .copied()
            .zip(compare::with_stored(intake, &dataset, &touched).await?)
        {
            let is_damaged = request
                .damaged
                .as_ref()
                .is_some_and(|cells| cells.contains(&plane.cell));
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
                Err(error) if error.kind() == ErrorKind::Damaged && is_damaged => continue,
                Err(error) => survey::unless_rebuilt(&dataset, error).await,
            };
            found.push((plane.offer.source.clone(), error));
        }
        if let Some((_, error)) = found.iter().find(|(_, error)| !error.will_fail_again()) {
            return Err(error.clone());
        }
        plan.notices.merge(notices);
        Ok(found)
    }
}
