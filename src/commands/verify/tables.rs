//! Checks `time` and the per-plane arrays, which each plane's seal ties together.

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::{Examiner, Fault, Plane, Step, Steps};
use crate::dataset::{Array, Cell, Dataset, Entry, Record, Summary, text_of};
use crate::fits::{self, Header};
use crate::sky::Mjd;
use crate::{Error, Result};

/// The value, or else a fault that names the object by its key.
fn noting<T>(faults: &mut Vec<Fault>, array: Array, value: Result<T>) -> Option<T> {
    let note = |error: Error| {
        let message = error.message();
        let key = message.rfind(&format!("{}/", array.name())).unwrap_or(0);
        faults.push(Fault::new(array, &message[key..]));
    };
    value.map_err(note).ok()
}

/// The steps of `cells`, with their times.
pub async fn steps(dataset: &Dataset, cells: &[Cell]) -> Result<Steps> {
    let steps = cells.iter().map(|cell| Cell::of_step(cell.slot));
    let steps = steps.dedup().collect_vec();
    let parse = |cell: &[u8]| match Mjd(bytemuck::pod_read_unaligned(cell)) {
        time if time.is_plausible() => Ok(time),
        _ => Err(Error::damaged("the step has no time")),
    };
    let times = dataset.cells(Array::Time, &steps, parse).await?;
    let step = |(cell, time): (Cell, _)| {
        let mut step = Step::default();
        step.time = noting(&mut step.faults, Array::Time, time);
        (cell.slot, step)
    };
    Ok(steps.into_iter().zip(times).map(step).collect())
}

/// What the tables say of `cells`. Gives each of `steps` a grid.
pub async fn planes(
    examiner: &Examiner<'_>,
    cells: &[Cell],
    steps: &mut Steps,
) -> Result<Vec<Plane>> {
    let dataset = examiner.dataset;
    let (records, names) = futures::try_join!(
        dataset.cells(Array::Record, cells, Record::parse),
        dataset.cells(Array::SourceFile, cells, |cell| Ok(text_of(cell))),
    )?;
    let plane = |(&cell, record, name)| {
        let mut faults = Vec::new();
        Plane {
            cell,
            record: noting(&mut faults, Array::Record, record).ok_or(()),
            source_file: noting(&mut faults, Array::SourceFile, name).unwrap_or_default(),
            signs: 0,
            faults,
        }
    };
    let mut planes = izip!(cells, records, names).map(plane).collect_vec();
    if !examiner.quick {
        for planes in planes.chunks_mut(dataset.entries_within(examiner.memory / 4)) {
            check_seals(dataset, planes, steps).await?;
        }
    }
    Ok(planes)
}

async fn check_seals(dataset: &Dataset, planes: &mut [Plane], steps: &mut Steps) -> Result<()> {
    let cells = planes.iter().map(|plane| plane.cell).collect_vec();
    let (beams, summaries, headers) = futures::try_join!(
        dataset.cells(Array::Beam, &cells, |cell| Ok(Entry::parse_beam(cell))),
        dataset.cells(Array::Stats, &cells, |cell| Ok(Summary::parse(cell))),
        dataset.cells(Array::Header, &cells, |cell| Ok(text_of(cell))),
    )?;
    let axes = &dataset.journal.axes;
    let mut sound = Vec::new();
    for (plane, beam, summary, header) in izip!(planes, beams, summaries, headers) {
        let (cell, faults) = (plane.cell, &mut plane.faults);
        let beam = noting(faults, Array::Beam, beam);
        let summary = noting(faults, Array::Stats, summary);
        let header = noting(faults, Array::Header, header);
        let filled = [
            (Array::Beam, beam.flatten().is_some()),
            (
                Array::Stats,
                summary.is_some_and(|it| !it.nan_count.is_nan()),
            ),
            (
                Array::Header,
                header.as_ref().is_some_and(|it| !it.is_empty()),
            ),
            (Array::SourceFile, !plane.source_file.is_empty()),
        ];
        for (array, _) in filled.into_iter().filter(|(_, filled)| *filled) {
            plane.signs += 1;
            if plane.record == Ok(None) {
                let message = format!("{} has an entry, but there is no record", array.name());
                faults.push(Fault::new(array, message));
            }
        }
        let (Some(beam), Some(summary), Some(header), Ok(Some(record)), []) =
            (beam, summary, header, plane.record, &faults[..])
        else {
            continue;
        };
        let entry = Entry {
            beam,
            summary,
            header,
            source_file: plane.source_file.clone(),
            record,
        };
        match steps[&cell.slot].time {
            Some(time) if !entry.is_sealed(axes, cell, time) => {
                faults.push(Fault::new(Array::Record, Entry::BROKEN_SEAL));
            }
            _ => sound.push((cell.slot, entry.header)),
        }
    }
    sound.dedup_by_key(|(slot, _)| *slot);
    sound.retain(|(slot, _)| steps[slot].grid.is_none());
    let grid = |(slot, text): (usize, String)| (slot, fits::grid_of(&Header::from_text(&text)));
    let grids = move || sound.into_par_iter().map(grid).collect::<Vec<_>>();
    for (slot, grid) in dataset.cpu.run(grids).await {
        steps.entry(slot).or_default().grid = grid.ok();
    }
    Ok(())
}
