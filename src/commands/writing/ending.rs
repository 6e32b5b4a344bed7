//! How a run ends once its planes are written.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::report::Traffic;
use super::{Session, Strictness, WriteReport};
use crate::commands::InFlight;
use crate::dataset::Journal;
use crate::plan::{Plan, Request};
use crate::report::{Notices, count};
use crate::source::Offer;
use crate::storage::Requests;
use crate::{Error, ErrorKind, Result};

/// How long finished steps wait for a writer ahead of them that shows no sign of life.
const PATIENCE: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// What a round did not store.
#[derive(Debug, Default)]
pub struct Leftover {
    pub late: Vec<Offer>,
    pub deferred: Vec<Offer>,
    /// The first step in flight, if steps of this run wait behind it.
    pub blocker: Option<InFlight>,
}

impl Session {
    /// Finishes any publication, and waits for the run's steps to be visible. Returns the step in their way.
    pub(super) async fn publish(
        &mut self,
        plan: &Plan,
        request: &Request,
    ) -> Result<Option<InFlight>> {
        let ledger = &self.writer.ledger;
        let mut journal = plan.basis.start.clone();
        if plan.planes() > 0 {
            journal = ledger.read(journal.epoch).await?;
        }
        let is_blocked = |journal: &Journal| {
            plan.last_slot
                .is_some_and(|slot| slot >= journal.committed.steps)
                && !journal.flights.is_empty()
        };
        let waits = request.share.is_none() && self.strictness != Strictness::Watch;
        let mut deadline = Instant::now() + PATIENCE;
        while waits && is_blocked(&journal) && Instant::now() < deadline {
            sleep(POLL_INTERVAL).await;
            let before =
                std::mem::replace(&mut journal, ledger.read(plan.basis.start.epoch).await?);
            if before.committed != journal.committed {
                deadline = Instant::now() + PATIENCE;
            }
        }
        let start = &plan.basis.start;
        if plan.last_slot >= Some(start.committed.steps) && journal.generation != start.generation {
            // Finished steps can be released, and others take their slots.
            return Err(Error::store_changed());
        }
        ledger.publish(&journal).await?;
        if journal.rebuild.is_some()
            && journal.to_clear().is_none()
            && journal.flights.is_empty()
            && journal.committed.steps > 0
        {
            let finish = |journal: &mut Journal| {
                journal.rebuild = None;
                Ok(())
            };
            ledger.change(journal.epoch, finish).await?;
        }
        self.report.steps_visible = journal.committed.steps;
        Ok(InFlight::all(&journal)
            .into_iter()
            .find(|step| !step.amends)
            .filter(|_| is_blocked(&journal)))
    }

    /// The report, or the error that `leftover` amounts to.
    pub fn finish(
        mut self,
        leftover: Leftover,
        is_task: bool,
        source: Requests,
    ) -> Result<WriteReport> {
        let mut notices = Notices::default();
        for offer in &leftover.deferred {
            notices.add(
                "left for the next run, since their steps may still be arriving",
                &offer.source,
            );
        }
        let blocked = leftover.blocker.as_ref().map(|blocker| {
            Error::new(
                ErrorKind::Retryable,
                format!("the steps are uploaded, but wait behind another run's: {blocker}"),
            )
            .with_help("run again when it has finished, or if it is dead use `fits2zarr recover`")
        });
        if is_task && blocked.is_some() {
            notices.add(
                "this task's steps are uploaded, and become visible when earlier tasks finish",
                &self.report.store,
            );
        }
        self.notify(notices);
        if !leftover.late.is_empty() {
            let (late, written) = (
                count(leftover.late.len(), "late plane"),
                count(self.report.steps_written, "other step"),
            );
            let summary = Error::conflict(format!("did not store {late}, and wrote {written}"));
            return Err(summary.with_problems(leftover.late.iter().map(late_error).collect()));
        }
        if let Some(blocked) = blocked.filter(|_| !is_task) {
            return Err(blocked);
        }
        let (ledger, report) = (&self.writer.ledger, self.report);
        let target = ledger.store.requests();
        Ok(WriteReport {
            bytes_read: source.bytes_read,
            bytes_written: target.bytes_written,
            seconds: self.started.elapsed().as_secs_f64(),
            swap_retries: ledger.retries(),
            requests: Traffic { source, target },
            ..report
        })
    }
}

/// Why a plane was not stored in a step that is already visible.
pub fn late_error(offer: &Offer) -> Error {
    Error::conflict(format!(
        "{offer}: its step at {} is already visible without it",
        offer.labels().time
    ))
    .with_help("add such planes with --fill-gaps")
}
