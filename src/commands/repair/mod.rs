//! `--repair`: writes again what `verify` finds damaged, and nothing else.

mod mend;

use std::collections::BTreeSet;

use itertools::{Itertools, chain};

use self::mend::Mender;
use super::verify::{Examiner, VerifyReport};
use super::writing::Session;
use crate::dataset::{Cell, Dataset};
use crate::plan::Request;
use crate::report::Notices;
use crate::{Error, Monitor, Result};

/// Mends the store of `session` from the sources of `request`. Damage that is left is an error.
pub async fn repair(
    session: &mut Session,
    mut request: Request,
    memory: usize,
    monitor: &Monitor,
) -> Result<()> {
    let writer = session.writer.clone();
    let (ledger, mut notices) = (&writer.ledger, Notices::default());
    let open = || Dataset::open(&ledger.store, &ledger.cpu);

    let dataset = &open().await?;
    let examiner = Examiner {
        dataset,
        quick: false,
        memory,
        monitor,
    };
    let found = async {
        let found = examiner.report().await?;
        if found.failure().is_none() {
            return Ok(found);
        }
        ledger.store.probe().await?;
        let mender = Mender::new(ledger, dataset, memory);
        // Without its step's time, no plane's seal could be checked.
        let found = match mender.times(&found, &mut notices).await? {
            true => examiner.report().await?,
            false => found,
        };
        mender.gaps(&found, &mut notices).await?;
        if !found.damaged_metadata.is_empty() {
            ledger.republish(&dataset.journal).await?;
            let faults = found.damaged_metadata.iter();
            faults.for_each(|fault| notices.add("mended metadata", fault));
        }
        Ok(found)
    };
    let found = monitor.unless_cancelled(found).await?;

    let journal = &dataset.journal;
    let planes = found.damaged_planes.iter().filter(|plane| !plane.is_gap);
    let planes: BTreeSet<Cell> = planes.map(|it| it.plane.index.into()).collect();
    if !planes.is_empty() && !request.sources.is_empty() {
        // Whoever stored these planes accepted any loss already.
        request.rules.policy.allow_downsample = true;
        request
            .rules
            .layout
            .dtype
            .get_or_insert(journal.layout.dtype);
        request.damaged = Some(planes);
        session.store(&mut request, Vec::new()).await?;
    }

    let left = async {
        let dataset = &open().await?;
        let examiner = Examiner {
            dataset,
            ..examiner
        };
        let suspects = |report: &VerifyReport| {
            let steps = report.damaged_steps.iter();
            let steps = steps.flat_map(|step| journal.committed.cells_of(step.index));
            let damaged = report.damaged_planes.iter().map(|it| it.plane.index.into());
            chain(steps, damaged).collect::<BTreeSet<_>>()
        };
        let left = examiner.report_on(suspects(&found)).await?;
        let mender = Mender::new(ledger, dataset, memory);
        match mender.coordinates(&left, &mut notices).await? {
            true => examiner.report_on(suspects(&left)).await,
            false => Ok(left),
        }
    };
    let left = monitor.unless_cancelled(left).await?;
    ledger.store.sync().await?;

    session.notify(notices);
    session.found_visible(journal.committed.steps);
    match left.failure() {
        None => Ok(()),
        Some(_) => Err(
            Error::damaged(format!("could not mend all of {}", left.store))
                .with_problems(left.damage().map(Error::damaged).collect_vec())
                .with_help("run again with the files of these planes among the inputs"),
        ),
    }
}
