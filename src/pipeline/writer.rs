//! The three stages that overlap: starting jobs, collecting them in order, and committing.

use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::mpsc::{self, Receiver, Sender};
use tokio::time::{Instant, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use super::shape::Shape;
use super::tables::Backlog;
use super::{Intake, unit};
use crate::commit::{Claim, Hold, Ledger};
use crate::dataset::{Array, Cell, Entry, Journal, Layout};
use crate::plan::{Basis, Plan, Step};
use crate::report::Notices;
use crate::source::{Offer, Source};
use crate::storage::Store;
use crate::{Error, ErrorKind, Monitor, Result};

/// A lone writer claims about this much at a time.
const CLAIM_BYTES: u64 = 1 << 30;
const CLAIM_PLANES: usize = 256;
/// How long a finished step waits for others to share its commit.
const COMMIT_INTERVAL: Duration = Duration::from_secs(2);
/// Headers are written at the latest when they add up to this.
const HEADER_BYTES: usize = 8 << 20;
/// How far each stage may run ahead of the next.
const JOBS_AHEAD: usize = 1024;
const UNITS_AHEAD: usize = 64;

/// Writes plans into one store.
pub struct Writer {
    pub ledger: Ledger,
    pub intake: Arc<Intake>,
    pub(super) monitor: Monitor,
    /// Whether to write over damaged objects.
    pub(super) repairs: bool,
    written: Mutex<Written>,
}

/// What a writer has done.
#[derive(Debug, Default)]
pub struct Written {
    pub steps: usize,
    pub planes: usize,
    pub notices: Notices,
    /// The sources whose pixels could not be read, and why.
    pub bad: Vec<(Arc<dyn Source>, Error)>,
}

/// Where the right to write steps comes from.
#[derive(Clone, Copy)]
enum Rights<'a> {
    ToClaim(&'a Plan),
    Claimed(&'a Claim),
}

/// What the first stage tells the second.
enum Started {
    Job(Arc<Claim>, AbortOnDropHandle<Result<Vec<(Cell, Entry)>>>),
    /// All jobs of these steps.
    Unit(Arc<Claim>),
}

type Finished = (Arc<Journal>, Backlog);

impl Writer {
    /// A writer that `repairs` writes over damaged objects.
    pub fn new(store: Store, intake: Arc<Intake>, monitor: Monitor, repairs: bool) -> Arc<Self> {
        let ledger = Ledger::new(store, intake.cpu.clone(), intake.spare());
        Arc::new(Self {
            ledger,
            intake,
            monitor,
            repairs,
            written: Mutex::default(),
        })
    }

    /// What it has done since the last call.
    pub fn take_written(&self) -> Written {
        std::mem::take(&mut self.written())
    }

    fn written(&self) -> std::sync::MutexGuard<'_, Written> {
        self.written.lock().expect("no panic holds the lock")
    }

    pub(super) fn notice(&self, reason: &str, item: impl Display) {
        self.written().notices.add(reason, item);
    }

    pub(super) fn suspect(&self, offer: &Offer, error: &Error) {
        if error.kind() == ErrorKind::Input {
            self.written()
                .bad
                .push((offer.source.clone(), error.clone()));
        }
    }

    /// Writes and commits the steps of `plan`, whose store has been prepared.
    pub async fn write(self: &Arc<Self>, plan: &Plan) -> Result<()> {
        let Basis { start, .. } = &plan.basis;
        let plane_bytes = start.layout.tiling(Array::Sky).plane_bytes();
        self.monitor.expect(plan.planes() as u64 * plane_bytes);
        if plan.only_claims_job() {
            let claim = self.ledger.claim_job(&plan.basis);
            self.monitor.unless_cancelled(claim).await?;
        }
        self.run(Rights::ToClaim(plan), &start.layout, &plan.appends)
            .await?;
        if plan.amendments.is_empty() {
            return Ok(());
        }
        // Each finished amendment outdates every plan, this one too, so they are claimed at once.
        let claim = self
            .monitor
            .unless_cancelled(self.ledger.claim(&plan.basis, &plan.amendments))
            .await?;
        self.write_claimed(&claim, &plan.amendments).await
    }

    /// Writes and commits `steps`, which `claim` holds. What it holds beyond their planes becomes gaps.
    pub async fn write_claimed(self: &Arc<Self>, claim: &Claim, steps: &[Step]) -> Result<()> {
        self.run(Rights::Claimed(claim), &claim.journal.layout, steps)
            .await
    }

    /// After a failure or a cancellation, the steps that are complete are still committed.
    async fn run(
        self: &Arc<Self>,
        rights: Rights<'_>,
        layout: &Layout,
        steps: &[Step],
    ) -> Result<()> {
        let (started, to_collect) = mpsc::channel(JOBS_AHEAD);
        let (finished, to_commit) = mpsc::channel(UNITS_AHEAD);
        let mut open = None;
        let produce = async {
            let start = async {
                // An error takes its turn behind the jobs that are running.
                if let Err(error) = self.start(rights, layout, steps, &started, &mut open).await {
                    drop(started.send(Err(error)).await);
                }
                drop(started);
                Ok(())
            };
            let both =
                async { tokio::try_join!(start, self.collect(to_collect, finished)).map(drop) };
            Ok(self.monitor.unless_cancelled(both).await)
        };
        let result =
            tokio::try_join!(produce, self.commit(to_commit)).and_then(|(produced, ())| produced);
        self.intake.close();

        let will_fail_again = |error: &Error| {
            matches!(
                error.kind(),
                ErrorKind::Input | ErrorKind::Storage | ErrorKind::Damaged | ErrorKind::Usage
            )
        };
        if let Some(claim) = open.filter(|_| result.as_ref().is_err_and(will_fail_again))
            && let Err(error) = self.ledger.withdraw(&claim).await
        {
            tracing::debug!("the claims stay: {error}");
        }
        result
    }

    /// Claims steps batch by batch, and starts each job when there is memory for it.
    /// `open` is left with the holds that may not be committed yet.
    async fn start(
        self: &Arc<Self>,
        rights: Rights<'_>,
        layout: &Layout,
        mut steps: &[Step],
        started: &Sender<Result<Started>>,
        open: &mut Option<Claim>,
    ) -> Result<()> {
        while !steps.is_empty() {
            let batch = steps
                .split_off(..batch_length(steps, layout))
                .expect("a batch is part of the steps");
            let claimed;
            let claim = match rights {
                Rights::Claimed(claim) => claim,
                Rights::ToClaim(plan) => {
                    claimed = self.claim(plan, batch, open).await?;
                    &claimed
                }
            };
            for steps in unit::units(batch, layout) {
                let holds = steps
                    .iter()
                    .filter_map(|step| claim.hold(step.slot))
                    .cloned()
                    .collect();
                let claim = Arc::new(Claim {
                    journal: claim.journal.clone(),
                    holds,
                });
                for stack in unit::stacks(&self.intake, &claim, steps) {
                    let stack = stack?;
                    for window in stack.jobs() {
                        let Shape { input, output, .. } = stack.shape;
                        let waits = stack.downloads_once();
                        let memory = self.intake.jobs.admit(input, output, waits).await;
                        let job = AbortOnDropHandle::new(tokio::spawn(stack.clone().run(
                            self.clone(),
                            window,
                            memory,
                        )));
                        drop(started.send(Ok(Started::Job(claim.clone(), job))).await);
                    }
                }
                drop(started.send(Ok(Started::Unit(claim))).await);
            }
        }
        Ok(())
    }

    async fn claim(&self, plan: &Plan, steps: &[Step], open: &mut Option<Claim>) -> Result<Claim> {
        let claim = self.ledger.claim(&plan.basis, steps).await?;
        let earlier = open.take().into_iter().flat_map(|open| open.holds);
        let holds = earlier
            .filter(|hold| hold.slot() >= claim.journal.committed.steps)
            .chain(claim.holds.clone());
        *open = Some(Claim {
            journal: claim.journal.clone(),
            holds: holds.collect(),
        });
        let is_held = |slots: &std::ops::Range<usize>| {
            claim
                .holds
                .iter()
                .any(|hold| matches!(hold, Hold::Job { slot, .. } if slots.contains(slot)))
        };
        let unlabelled = claim
            .journal
            .jobs()
            .find(|job| !job.labelled && is_held(&job.slots));
        if let Some(job) = unlabelled {
            self.label(&claim, job, &plan.job_times).await?;
        }
        Ok(claim)
    }

    async fn collect(
        &self,
        mut started: Receiver<Result<Started>>,
        finished: Sender<Finished>,
    ) -> Result<()> {
        let mut backlog = Backlog::default();
        while let Some(next) = started.recv().await {
            match next? {
                Started::Job(claim, job) => {
                    let entries =
                        job.await
                            .unwrap_or_else(|failure| match failure.try_into_panic() {
                                Ok(panic) => std::panic::resume_unwind(panic),
                                Err(_) => Err(Error::interrupted()),
                            });
                    backlog.add(entries?);
                    if backlog.header_bytes > HEADER_BYTES {
                        self.write_headers(&claim, &mut backlog).await?;
                    }
                }
                Started::Unit(claim) => {
                    backlog.holds.clone_from(&claim.holds);
                    drop(
                        finished
                            .send((claim.journal.clone(), std::mem::take(&mut backlog)))
                            .await,
                    );
                }
            }
        }
        Ok(())
    }

    async fn commit(&self, mut finished: Receiver<Finished>) -> Result<()> {
        let mut due = Instant::now() + COMMIT_INTERVAL;
        while let Some((mut journal, mut backlog)) = finished.recv().await {
            while backlog.header_bytes <= HEADER_BYTES
                && let Ok(Some(later)) = timeout_at(due, finished.recv()).await
            {
                journal = later.0;
                backlog.append(later.1);
            }
            due = Instant::now() + COMMIT_INTERVAL;
            let claim = Claim {
                journal,
                holds: std::mem::take(&mut backlog.holds),
            };
            self.write_tables(&claim, &backlog).await?;
            let committed = self.ledger.mark(&claim).await?;
            self.written().steps += claim.holds.len();
            self.written().planes += backlog.planes();
            if let Some(journal) = committed {
                self.ledger.publish(&journal).await?;
                tracing::debug!("{} steps are visible", journal.committed.steps);
            }
        }
        Ok(())
    }
}

/// How many of `steps` to claim next: whole units, and at least one.
fn batch_length(steps: &[Step], layout: &Layout) -> usize {
    let plane_bytes = layout.tiling(Array::Sky).plane_bytes();
    let enough = ((CLAIM_BYTES / plane_bytes) as usize).clamp(1, CLAIM_PLANES);
    let (mut length, mut planes) = (0, 0);
    for unit in unit::units(steps, layout) {
        length += unit.len();
        planes += unit
            .iter()
            .map(|step| step.planes.len().max(1))
            .sum::<usize>();
        if planes >= enough {
            break;
        }
    }
    length
}
