//! Reads what a plan must know of a store.

use futures::TryStreamExt;
use itertools::{Itertools, izip};

use crate::cpu::Cpu;
use crate::dataset::{
    Array, Cell, Dataset, Flight, Format, JOURNAL_KEY, Journal, Record, metadata, text_of,
};
use crate::fits::{self, Header};
use crate::plan::{Draft, Found, Held, HeldPlane, HeldStep, Plan, Request};
use crate::sky::{Grid, Mjd};
use crate::storage::{self, Store};
use crate::{Error, ErrorKind, Result};

/// Plans `request` against `store` as it is now. Writes nothing.
pub async fn plan(store: &Store, cpu: &Cpu, request: &Request) -> Result<Plan> {
    let found = find(store, cpu, request.rules.policy.rebuild).await?;
    let draft = Draft::new(request, store.location(), &found)?;
    let dataset = Dataset {
        store: store.clone(),
        journal: draft.journal().clone().into(),
        cpu: cpu.clone(),
    };
    match held(&dataset, &draft.times(), request).await {
        Ok(held) => confirm(&dataset, &held).await.map(|()| draft.decide(&held)),
        Err(error) => Err(unless_rebuilt(&dataset, error).await),
    }
}

/// The records were read after the journal, so they may be those of a later claim.
async fn confirm(dataset: &Dataset, held: &Held) -> Result<()> {
    if held.steps.is_empty() {
        return Ok(());
    }
    let now = Dataset::open(&dataset.store, &dataset.cpu).await?.journal;
    let stands = |step: &HeldStep| {
        step.planes
            .iter()
            .all(|([frequency, polarization], plane)| {
                matches!(plane, HeldPlane::Claimed { .. })
                    || now.is_settled(Cell::from([step.slot, *frequency, *polarization]))
            })
    };
    match now.generation == dataset.journal.generation && held.steps.iter().all(stands) {
        true => Ok(()),
        false => Err(Error::store_changed()),
    }
}

/// What looks like damage may be a rebuild or a release that began after the journal was read.
pub async fn unless_rebuilt(dataset: &Dataset, error: Error) -> Error {
    if error.kind() == ErrorKind::Damaged
        && let Ok(Some(now)) = Dataset::find(&dataset.store, &dataset.cpu).await
        && now.journal.generation != dataset.journal.generation
    {
        return Error::store_changed();
    }
    error
}

async fn find(store: &Store, cpu: &Cpu, rebuilds: bool) -> Result<Found> {
    let journal = async || {
        let found = Dataset::find(store, cpu).await?;
        Result::<_>::Ok(found.map(|it| Found::Store(Box::new((*it.journal).clone()))))
    };
    if let Some(found) = journal().await? {
        return Ok(found);
    }
    let mut keys = store
        .list("")
        .map_ok(|entry| entry.key)
        .try_filter(|key| std::future::ready(!storage::is_scratch(key)));
    let Some(first) = keys.try_next().await? else {
        return Ok(Found::Nothing);
    };
    // The journal is the first thing that a racing creator writes.
    if let Some(found) = journal().await? {
        return Ok(found);
    }
    refuse_foreign(store, &first, rebuilds).await?;
    let array = |key: String| {
        let (name, file) = key.split_once('/')?;
        [".zarray", metadata::root_keys(Format::V3)[0]]
            .contains(&file)
            .then(|| name.to_owned())
    };
    let others: Vec<_> = keys
        .try_filter_map(|key| std::future::ready(Ok(array(key))))
        .try_collect()
        .await?;
    Ok(Found::Foreign(
        array(first).into_iter().chain(others).collect(),
    ))
}

/// What has no journal is only ever replaced, and only if it is a Zarr store of images. `first` is one of its keys.
async fn refuse_foreign(store: &Store, first: &str, rebuilds: bool) -> Result<()> {
    let location = store.location();
    if store.size("SKY/.zarray").await?.is_none() && store.size("SKY/zarr.json").await?.is_none() {
        return Err(Error::conflict(format!(
            "{location} holds something other than a store, such as {first}"
        ))
        .with_help("choose an empty or new location"));
    } else if !rebuilds {
        return Err(Error::conflict(format!(
            "{location} is a Zarr store with no {JOURNAL_KEY}, so another program wrote it"
        ))
        .with_help(
            "import it into a new store with `fits2zarr copy`, or replace it with --rebuild",
        ));
    }
    Ok(())
}

/// What the store holds near `times`, which ascend.
async fn held(dataset: &Dataset, times: &[Mjd], request: &Request) -> Result<Held> {
    let (journal, radius) = (&*dataset.journal, request.rules.grouping.search_radius());
    let Some(earliest) = times.first().map(|time| Mjd(time.0 - radius / Mjd::DAY)) else {
        return Ok(Held::default());
    };
    let mut known = committed_since(dataset, earliest).await?;
    let job_ends = journal.jobs().map(|job| job.span[1]);
    known.extend(journal.flights.iter().filter_map(|flight| match flight {
        Flight::Step(step) => Some((step.slot, step.time)),
        Flight::Job(_) => None,
    }));
    known.sort_by(|a, b| a.1.0.total_cmp(&b.1.0));
    let latest = known
        .last()
        .map(|(_, time)| *time)
        .into_iter()
        .chain(job_ends)
        .max_by(|a, b| a.0.total_cmp(&b.0));

    let is_near = |time: Mjd| {
        let next = times.get(times.partition_point(|other| time.seconds_since(*other) > radius));
        next.is_some_and(|next| next.seconds_since(time) <= radius)
    };
    let near = known.iter().filter(|(_, time)| is_near(*time));
    let mut steps = near
        .map(|&(slot, time)| HeldStep {
            slot,
            time,
            grid: None,
            planes: Vec::new(),
        })
        .collect_vec();
    read_planes(dataset, &mut steps).await?;
    read_grids(dataset, &mut steps, request).await?;
    Ok(Held {
        steps,
        times: known.into_iter().map(|(_, time)| time).collect(),
        latest,
    })
}

/// The committed steps from `earliest` on, and maybe more. Appending after the last reads nothing.
async fn committed_since(dataset: &Dataset, earliest: Mjd) -> Result<Vec<(usize, Mjd)>> {
    let journal = &*dataset.journal;
    let (mut known, mut end) = (Vec::new(), journal.committed.steps);
    let mut is_enough = journal.latest.is_none_or(|latest| latest < earliest);
    let chunk = dataset.tiling(Array::Time).chunk[0];
    while end > 0 && !is_enough {
        // Twice as much each time, to keep the round trips few.
        let start = if journal.sorted {
            (end - 1).saturating_sub(known.len()) / chunk * chunk
        } else {
            0
        };
        let times = dataset.times(start..end).await?;
        is_enough = times[0] < earliest;
        known.extend((start..end).zip(times));
        end = start;
    }
    Ok(known)
}

async fn read_planes(dataset: &Dataset, steps: &mut [HeldStep]) -> Result<()> {
    let journal: &Journal = &dataset.journal;
    let (mut cells, mut owners) = (Vec::new(), Vec::new());
    for (at, step) in steps.iter_mut().enumerate() {
        for cell in journal.claimed().cells_of(step.slot) {
            match journal
                .step_claim(cell.slot)
                .and_then(|claim| claim.plane(cell))
            {
                Some(plane) if !plane.done => {
                    let claimed = HeldPlane::Claimed {
                        source: plane.source,
                        offset: plane.offset,
                    };
                    step.planes
                        .push(([cell.frequency, cell.polarization], claimed));
                }
                _ if journal.is_settled(cell) => {
                    cells.push(cell);
                    owners.push(at);
                }
                _ => {}
            }
        }
    }
    let records = dataset.cells(Array::Record, &cells, Record::parse).await?;
    for (cell, at, record) in izip!(&cells, owners, records) {
        let plane = record.map_or_else(
            |error| Some(HeldPlane::Damaged(error.into())),
            |record| record.map(HeldPlane::Stored),
        );
        steps[at]
            .planes
            .extend(plane.map(|plane| ([cell.frequency, cell.polarization], plane)));
    }
    steps
        .iter_mut()
        .for_each(|step| step.planes.sort_by_key(|(column, _)| *column));
    Ok(())
}

/// A claim tells its step's grid, and so does the header of any plane of a committed step.
async fn read_grids(dataset: &Dataset, steps: &mut [HeldStep], request: &Request) -> Result<()> {
    let journal = &*dataset.journal;
    let (extent, repairs) = (journal.committed, request.damaged.is_some());
    let mut wanted = Vec::new();
    for (at, step) in steps.iter_mut().enumerate() {
        step.grid = journal
            .step_claim(step.slot)
            .map(|claim| claim.grid.clone());
        if step.grid.is_some() || step.slot >= extent.steps {
            continue;
        }
        let cell = |([f, p], _): &([usize; 2], HeldPlane)| (Cell::from([step.slot, *f, *p]), at);
        match &request.damaged {
            // Any header may be among the damage.
            Some(damaged)
                if extent
                    .cells_of(step.slot)
                    .any(|cell| damaged.contains(&cell)) =>
            {
                wanted.extend(step.planes.iter().map(cell));
            }
            None if request.rules.policy.fill_gaps => {
                let is_stored =
                    |(_, plane): &&(_, HeldPlane)| matches!(plane, HeldPlane::Stored(_));
                wanted.extend(step.planes.iter().find(is_stored).map(cell));
            }
            _ => {}
        }
    }
    let cells = wanted.iter().map(|(cell, _)| *cell).collect_vec();
    let grids = dataset.cells(Array::Header, &cells, stored_grid).await?;
    for ((_, at), grid) in wanted.into_iter().zip(grids) {
        let grid = if repairs { grid.ok() } else { Some(grid?) };
        steps[at].grid = steps[at].grid.take().or(grid);
    }
    Ok(())
}

/// The grid in a cell of the header array.
pub fn stored_grid(cell: &[u8]) -> Result<Grid> {
    fits::grid_of(&Header::from_text(&text_of(cell))).map_err(|error| {
        Error::damaged(format!(
            "a stored header gives no grid: {}",
            error.message()
        ))
    })
}
