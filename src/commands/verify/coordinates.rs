//! Checks RA and Dec by drawing them again, from the grid in a plane's header.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use itertools::{Itertools, izip};

use super::{Examiner, Fault, Steps};
use crate::Result;
use crate::dataset::{Array, Cell, Dataset, Decoded, Flaw, text_of};
use crate::fits::{self, Header};
use crate::sky::{Canvas, Coordinate, Grid, Window};

/// Rows drawn at a time: few enough to stay in the cache.
const STRIP: usize = 16;

/// Reads every coordinate of `steps`. Those of a step with no grid need only decode.
pub async fn check(examiner: &Examiner<'_>, steps: &mut Steps) -> Result<()> {
    let dataset = examiner.dataset;
    for array in dataset
        .journal
        .layout
        .images()
        .filter(|it| *it != Array::Sky)
    {
        let grids = steps.iter().map(|(&slot, step)| (slot, step.grid.clone()));
        let outcomes = compare(examiner, array, grids.collect()).await?;
        for ((&slot, step), (flaw, differs)) in steps.iter_mut().zip(outcomes) {
            let message = match flaw {
                Some(flaw) if step.grid.is_some() || !flaw.absent => flaw.message,
                _ if differs && !fits_another_plane(examiner, array, slot, &step.grid).await? => {
                    format!("{} does not agree with the planes' headers", array.name())
                }
                _ => continue,
            };
            step.faults.push(Fault::new(array, message));
        }
    }
    Ok(())
}

/// The grids of a step's planes may differ by a sliver of a pixel, and any of them may be the step's.
async fn fits_another_plane(
    examiner: &Examiner<'_>,
    array: Array,
    slot: usize,
    tried: &Option<Grid>,
) -> Result<bool> {
    let examiner = &Examiner {
        monitor: &crate::Monitor::default(),
        ..*examiner
    };
    for grid in grids_of(examiner.dataset, slot, examiner.memory).await? {
        if Some(&grid) != tried.as_ref()
            && compare(examiner, array, vec![(slot, Some(grid))]).await? == [(None, false)]
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The different grids in the readable headers of a step.
async fn grids_of(dataset: &Dataset, slot: usize, memory: usize) -> Result<Vec<Grid>> {
    let cells = dataset.journal.committed.cells_of(slot).collect_vec();
    let parse = |cell: &[u8]| fits::grid_of(&Header::from_text(&text_of(cell)));
    let mut grids = Vec::new();
    for cells in cells.chunks(dataset.entries_within(memory)) {
        let found = dataset.cells(Array::Header, cells, parse).await?;
        for grid in found.into_iter().flatten() {
            if !grids.contains(&grid) {
                grids.push(grid);
            }
        }
    }
    Ok(grids)
}

/// For each step, why it could not be read, and whether it differs from its grid.
async fn compare(
    examiner: &Examiner<'_>,
    array: Array,
    steps: Vec<(usize, Option<Grid>)>,
) -> Result<Vec<(Option<Flaw>, bool)>> {
    let which = match array {
        Array::RightAscension => Coordinate::RightAscension,
        _ => Coordinate::Declination,
    };
    let cells = steps.iter().map(|step| Cell::of_step(step.0)).collect_vec();
    let differs: Arc<[_]> = cells.iter().map(|_| AtomicBool::new(false)).collect();
    let (shared, monitor) = (differs.clone(), examiner.monitor.clone());
    let visit = move |chunk: Decoded| {
        chunk.for_each(|at, tile| {
            if (steps[at].1.as_ref()).is_some_and(|grid| !is_drawn_from(grid, which, tile)) {
                shared[at].store(true, Relaxed);
            }
            monitor.advance((tile.window.area() * tile.dtype.size()) as u64);
        });
    };
    let Examiner { dataset, .. } = examiner;
    let whole = Window::whole(dataset.journal.layout.grid.shape());
    let flaws = dataset.scan(array, &cells, &whole, examiner.memory, visit);
    let differs = differs.iter().map(|differs| differs.load(Relaxed));
    Ok(izip!(flaws.await?, differs).collect())
}

/// Drawing gives the same bits on every machine.
fn is_drawn_from(grid: &Grid, which: Coordinate, tile: &Canvas) -> bool {
    let (Window { l, m }, size) = (&tile.window, tile.dtype.size());
    let row_bytes = m.len() * size;
    let mut strip = vec![0u64; (STRIP * row_bytes).div_ceil(size_of::<u64>())];
    let mut stored = tile.bytes.chunks(tile.stride * size);
    l.clone().step_by(STRIP).all(|start| {
        let l = start..l.end.min(start + STRIP);
        let bytes = &mut bytemuck::cast_slice_mut(&mut strip)[..l.len() * row_bytes];
        let canvas = &mut Canvas {
            window: Window { l, m: m.clone() },
            dtype: tile.dtype,
            stride: m.len(),
            bytes,
        };
        grid.draw(which, canvas);
        let mut rows = canvas.bytes.chunks(row_bytes).zip(&mut stored);
        rows.all(|(drawn, stored)| stored.starts_with(drawn))
    })
}
