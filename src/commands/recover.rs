//! `recover`: gets a store past the claims of a writer that will not come back.

use std::fmt::{self, Display};
use std::sync::Arc;

use clap::Args;
use serde::Serialize;

use super::writing::{gracefully, open_target};
use super::{Connection, InFlight, Resources};
use crate::commit::{Claim, Hold, state};
use crate::dataset::{Dataset, Journal};
use crate::pipeline::{Intake, Writer};
use crate::plan::Step;
use crate::report::{Printable, count};
use crate::sky::{Grid, Mjd};
use crate::storage::Location;
use crate::{Error, ErrorKind, Monitor, Result};

/// The options of [`recover`]. With neither `publish` nor `release`, nothing is written.
#[derive(Args, Clone, Debug, Default)]
pub struct RecoverOptions {
    /// Give up the unfinished planes, which become NaN, and publish every step in flight
    #[arg(long)]
    pub publish: bool,
    /// Drop the steps in flight, so that other steps can take their place
    #[arg(long, conflicts_with = "publish")]
    pub release: bool,
    /// Let --release drop planes that are completely uploaded
    #[arg(long, requires = "release")]
    pub discard_complete: bool,
    /// Promise that no other run writes to the store, for servers that ignore conditional writes
    #[arg(long)]
    pub single_writer: bool,
    /// How to reach buckets.
    #[command(flatten)]
    pub connection: Connection,
    /// What may be used of the machine.
    #[command(flatten)]
    pub resources: Resources,
}

/// What `recover` found and did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RecoverReport {
    /// The store's location.
    pub store: String,
    /// What was in flight at the start.
    pub found: Vec<InFlight>,
    /// What is in flight now.
    pub in_flight: Vec<InFlight>,
    /// The length of the time axis that readers see.
    pub steps_visible: usize,
}

/// Shows the steps in flight in `store` and, if `options` say so, publishes past them or releases them.
pub async fn recover(
    store: &Location,
    options: &RecoverOptions,
    monitor: &Monitor,
) -> Result<RecoverReport> {
    let run = async {
        let target = open_target(store, &options.connection, options.single_writer).await?;
        let intake = Intake::new(options.resources.cpu()?, options.resources.memory()?);
        let seen = Dataset::open(&target, &intake.cpu).await?.journal;
        let found = InFlight::all(&seen);
        let mut journal = (*seen).clone();
        if options.publish || options.release {
            let writer = Writer::new(target, intake, monitor.clone(), false);
            if !found.is_empty() {
                writer.ledger.store.probe().await?;
                match options.release {
                    true => release(&writer, &seen, options.discard_complete).await?,
                    false => give_up(&writer, &seen).await?,
                }
                journal = writer.ledger.read(seen.epoch).await?;
            }
            writer.ledger.publish(&journal).await?;
            journal.published = Some(journal.committed);
        }
        let steps_visible = journal.published.map_or(0, |extent| extent.steps);
        Ok(RecoverReport {
            store: store.to_string(),
            found,
            in_flight: InFlight::all(&journal),
            steps_visible,
        })
    };
    gracefully(monitor, Box::pin(run)).await
}

/// Claims that move belong to a writer that is alive.
fn unchanged(journal: &Journal, seen: &Journal) -> Result<()> {
    match (&journal.flights, &journal.amendments) == (&seen.flights, &seen.amendments) {
        true => Ok(()),
        false => Err(Error::new(
            ErrorKind::Retryable,
            "the steps in flight changed just now, so a writer is alive",
        )
        .with_help("look at them again")),
    }
}

async fn release(writer: &Writer, seen: &Journal, discards: bool) -> Result<()> {
    if let Some(step) = InFlight::all(seen)
        .iter()
        .find(|step| !discards && !step.amends && step.complete > 0)
    {
        return Err(Error::conflict(format!("releasing would drop what is complete of {step}"))
            .with_help("keep it with --publish, or drop it with --discard-complete and convert its files again"));
    }
    let change =
        |journal: &mut Journal| unchanged(journal, seen).map(|()| state::release(journal, 0));
    writer.ledger.change(seen.epoch, change).await.map(drop)
}

async fn give_up(writer: &Arc<Writer>, seen: &Journal) -> Result<()> {
    if seen.jobs().any(|job| !job.labelled) {
        return Err(
            Error::conflict("an array job died before it wrote the times of its steps")
                .with_help("run one of its tasks again, or use --release"),
        );
    }
    let change = |journal: &mut Journal| unchanged(journal, seen).map(|()| state::abandon(journal));
    let (journal, holds) = writer.ledger.change(seen.epoch, change).await?;
    let gap = |hold: &Hold| {
        let (time, grid) = match hold {
            Hold::Step(step) | Hold::Amendment(step) => (step.time, step.grid.clone()),
            Hold::Job { .. } => (Mjd(f64::NAN), Grid::bare(journal.layout.grid.shape())),
        };
        let amends = matches!(hold, Hold::Amendment(_));
        Step {
            slot: hold.slot(),
            time,
            grid,
            amends,
            needs_coordinates: !amends,
            planes: Vec::new(),
        }
    };
    let steps: Vec<_> = holds.iter().map(gap).collect();
    writer
        .write_claimed(&Claim { journal, holds }, &steps)
        .await
}

impl Display for RecoverReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in self
            .found
            .iter()
            .filter(|step| !self.in_flight.contains(step))
        {
            writeln!(f, "recovered: {step}")?;
        }
        self.in_flight
            .iter()
            .try_for_each(|step| writeln!(f, "in flight: {step}"))?;
        writeln!(
            f,
            "{} shows {}",
            Printable(&self.store),
            count(self.steps_visible, "step")
        )?;
        match self.in_flight.is_empty() {
            true => writeln!(f, "Nothing is in flight."),
            false => writeln!(
                f,
                "Run the same convert again to finish these. If their files are gone, use --publish or --release."
            ),
        }
    }
}
