//! Plans, writes, and plans again when another run has changed the store.

use std::collections::HashSet;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use tokio::time::{Instant, sleep};

use super::agreement::Refusal;
use super::strictness::nothing_readable;
use super::{Leftover, Strictness, WriteReport, survey};
use crate::commands::{Connection, Resources};
use crate::dataset::Digest;
use crate::pipeline::{Intake, Writer};
use crate::plan::{Plan, Request};
use crate::report::{Notices, count};
use crate::source::source_key;
use crate::storage::{Location, Store};
use crate::{Error, ErrorKind, Monitor, Result};

/// A run gives up after this many plans in a row that leave as much to do as the one before.
const MAX_FUTILE_PLANS: u32 = 20;
const REPLAN_PAUSE: Duration = Duration::from_millis(20);
/// Schedulers wait 10 s or more between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(8);

/// One run's writing to one store.
pub struct Session {
    pub writer: Arc<Writer>,
    pub strictness: Strictness,
    pub(super) monitor: Monitor,
    pub(super) report: WriteReport,
    pub(super) started: Instant,
    needs_probe: bool,
    /// Pairs of identities, or of identity and checksum, whose pixels are known to agree.
    pub(super) agreed: HashSet<[Digest; 2]>,
}

/// The store to write to.
pub async fn open_target(
    location: &Location,
    connection: &Connection,
    single_writer: bool,
) -> Result<Store> {
    let store = Store::open(location, &connection.target()).await?;
    Ok(if single_writer {
        store.single_writer()
    } else {
        store
    })
}

/// Gives `work` a few seconds to publish what is complete once `monitor` is cancelled.
pub async fn gracefully<T>(monitor: &Monitor, work: impl Future<Output = Result<T>>) -> Result<T> {
    let deadline = async {
        monitor.cancelled().await;
        sleep(GRACE).await;
    };
    tokio::select! {
        biased;
        result = work => result,
        () = deadline => Err(Error::interrupted()),
    }
}

impl Session {
    /// A session that `repairs` writes over damaged objects.
    pub fn new(
        store: Store,
        resources: &Resources,
        strictness: Strictness,
        repairs: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        let report = WriteReport {
            store: store.location().to_string(),
            ..WriteReport::default()
        };
        let intake = Intake::new(resources.cpu()?, resources.memory()?);
        Ok(Self {
            writer: Writer::new(store, intake, monitor.clone(), repairs),
            strictness,
            monitor: monitor.clone(),
            report,
            started: Instant::now(),
            needs_probe: true,
            agreed: HashSet::new(),
        })
    }

    /// Logs the notices that are new, and keeps them for the report unless the run has no end.
    pub fn notify(&mut self, notices: Notices) {
        let new = notices.without(&self.report.notices);
        new.iter().for_each(|notice| tracing::warn!("{notice}"));
        if self.strictness != Strictness::Watch {
            self.report.notices.merge(new);
        }
    }

    /// Reports the store's length, in a run that may have no plan to learn it from.
    pub fn found_visible(&mut self, steps: usize) {
        self.report.steps_visible = steps;
    }

    /// Deals with files that cannot be read. Returns the problems that must stop the run.
    pub fn triage(&mut self, problems: Vec<Error>) -> Vec<Error> {
        let mut notices = Notices::default();
        let fatal = self.strictness.triage(problems, &mut notices);
        self.notify(notices);
        fatal
    }

    /// Plans `request` against the store as it is now.
    pub async fn plan(&self, request: &Request) -> Result<Plan> {
        let plan = survey::plan(&self.writer.ledger.store, &self.writer.intake.cpu, request);
        self.monitor.unless_cancelled(plan).await
    }

    /// Stores all that can be of `request`, or nothing if there are `problems`. Sources that are left out leave `request`.
    pub async fn store(
        &mut self,
        request: &mut Request,
        mut problems: Vec<Error>,
    ) -> Result<Leftover> {
        let (mut least, mut futile) = (usize::MAX, 0);
        while !request.sources.is_empty() {
            let (problems, mut left) = (take(&mut problems), usize::MAX);
            match self.attempt(request, problems, &mut left).await {
                Ok(Some(leftover)) => return Ok(leftover),
                Ok(None) => {}
                Err(error) if error.is_stale() && futile < MAX_FUTILE_PLANS => {
                    tracing::debug!("planning again: {error}");
                    futile = if left < least { 0 } else { futile + 1 };
                    least = least.min(left);
                    sleep((REPLAN_PAUSE * futile * futile).mul_f64(fastrand::f64())).await;
                }
                Err(error) => return Err(error),
            }
        }
        Error::any_of(problems)?;
        match self.strictness {
            Strictness::Watch => Ok(Leftover::default()),
            Strictness::Any | Strictness::SkipBad => Err(nothing_readable()),
        }
    }

    /// `None` if sources had to be left out, so that the rest must be planned again. `left` is set to
    /// the number of planes to write, as soon as that is known.
    async fn attempt(
        &mut self,
        request: &mut Request,
        mut problems: Vec<Error>,
        left: &mut usize,
    ) -> Result<Option<Leftover>> {
        let mut plan = match self.plan(request).await {
            Ok(plan) => plan,
            Err(error) => {
                // An error that may pass is not worth listing beside those that will not.
                if problems.is_empty() || error.will_fail_again() {
                    problems.push(error);
                }
                return Error::any_of(problems).map(|()| None);
            }
        };
        *left = plan.planes();
        let skipped = self.vet(&mut plan, request, problems).await?;
        if self.leave_out(request, skipped) {
            return Ok(None);
        }

        let result = self.write(&plan, request).await;
        let written = self.writer.take_written();
        self.report.steps_written += written.steps;
        self.report.planes_written += written.planes;
        self.notify(written.notices);
        let may_skip = self.strictness != Strictness::Any && request.share.is_none();
        match result {
            Err(error)
                if may_skip
                    && error.kind() == ErrorKind::Input
                    && self.leave_out(request, written.bad) =>
            {
                return Ok(None);
            }
            result => result?,
        }
        let offered = plan.coverage.iter().map(|step| step.new + step.stored);
        let offered: usize = offered.sum();
        self.report.planes_skipped = offered.saturating_sub(self.report.planes_written);
        let monitor = self.monitor.clone();
        let blocker = monitor
            .unless_cancelled(self.publish(&plan, request))
            .await?;
        Ok(Some(Leftover {
            late: plan.late,
            deferred: plan.deferred,
            blocker,
        }))
    }

    /// Fails with `problems` and those of `plan`, unless the run has no end. Returns the sources to skip.
    async fn vet(
        &mut self,
        plan: &mut Plan,
        request: &Request,
        mut problems: Vec<Error>,
    ) -> Result<Vec<Refusal>> {
        problems.append(&mut plan.problems);
        let monitor = self.monitor.clone();
        let found = monitor
            .unless_cancelled(self.disagreements(plan, request))
            .await?;
        self.notify(take(&mut plan.notices));
        let (skipped, refused): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|(_, error)| self.strictness.skips(error));
        problems.extend(refused.into_iter().map(|(_, error)| error).dedup());
        match self.strictness {
            Strictness::Watch => problems.iter().for_each(|it| tracing::error!("{it}")),
            Strictness::Any | Strictness::SkipBad => Error::any_of(problems)?,
        }
        Ok(skipped)
    }

    /// Takes the `bad` sources out of `request`, and reports them. Tells whether there were any.
    fn leave_out(&mut self, request: &mut Request, bad: Vec<Refusal>) -> bool {
        let keys: HashSet<_> = bad.iter().map(|(source, _)| source_key(source)).collect();
        request
            .sources
            .retain(|source| !keys.contains(&source_key(source)));
        self.triage(bad.into_iter().map(|(_, error)| error).collect());
        !keys.is_empty()
    }

    async fn write(&mut self, plan: &Plan, request: &mut Request) -> Result<()> {
        let layout = &plan.basis.start.layout;
        self.report.chunks = Some(layout.chunks);
        if plan.planes() == 0 && !plan.only_claims_job() {
            return Ok(());
        }
        self.writer.intake.check(layout, &plan.appends)?;
        let (planes, steps) = (
            count(plan.planes(), "plane"),
            count(plan.steps().count(), "step"),
        );
        tracing::info!(
            "writing {planes} in {steps}, in chunks of {}",
            layout.chunks.iter().join(" x ")
        );
        let ledger = &self.writer.ledger;
        if self.needs_probe {
            self.monitor.unless_cancelled(ledger.store.probe()).await?;
            self.needs_probe = false;
        }
        self.monitor
            .unless_cancelled(ledger.prepare(&plan.basis))
            .await?;
        // From here on the store is this run's, and a new plan must not empty it again.
        request.rules.policy.rebuild = false;
        self.writer.write(plan).await
    }
}
