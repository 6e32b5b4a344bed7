//! Reads pixels to learn whether two planes with different identities are the same.

use std::sync::Arc;

use futures::{StreamExt, stream};
use itertools::{Itertools, izip};

use super::survey::stored_grid;
use crate::dataset::{Array, Dataset, Record, Summary};
use crate::pipeline::Intake;
use crate::plan::Placed;
use crate::sky::{Dtype, Grid, Relation};
use crate::source::{Offer, Stored};
use crate::{Error, Result};

const CONCURRENT_PLANES: usize = 32;

/// Whether `record` is of the same file's plane, with every loss that a store has put `plane` through.
pub fn is_known(plane: &Placed, record: &Record) -> bool {
    let has_losses = |stored: &Stored| {
        let mut losses = stored.record.changes.names();
        losses.all(|loss| record.changes.names().contains(&loss))
    };
    plane.identity == record.source && plane.offer.stored().is_none_or(has_losses)
}

/// For each plane, whether storing it would give the pixels that the record beside it vouches for.
pub async fn with_stored(
    intake: &Arc<Intake>,
    dataset: &Dataset,
    planes: &[&(Placed, Record)],
) -> Result<Vec<Result<bool>>> {
    let cells = planes.iter().map(|(placed, _)| placed.cell).collect_vec();
    let (grids, steps) = futures::try_join!(
        dataset.cells(Array::Header, &cells, stored_grid),
        dataset.cells(Array::Stats, &cells, |cell| Ok(
            Summary::parse(cell).quantization_step
        )),
    )?;
    let dtype = dataset.journal.layout.dtype;
    let comparisons = izip!(planes, grids, steps)
        .map(|(plane, grid, step)| is_stored(intake, plane, dtype, grid, step));
    Ok(stream::iter(comparisons.collect_vec())
        .buffered(CONCURRENT_PLANES)
        .collect()
        .await)
}

async fn is_stored(
    intake: &Arc<Intake>,
    (placed, record): &(Placed, Record),
    dtype: Dtype,
    grid: Result<Grid>,
    step: Result<f64>,
) -> Result<bool> {
    let grid = grid?;
    if placed.offer.facts().grid.relation_to(&grid) == Relation::OtherField {
        return Ok(false);
    }
    if (placed.offer.stored()).is_some_and(|stored| stored.record.checksum == record.checksum) {
        return Ok(true);
    }
    Ok(intake.checksum(&placed.offer, grid, dtype, step?).await? == record.checksum)
}

/// The one of a pair that could not be read, and why.
pub struct Unreadable(pub Offer, pub Error);

/// For each pair, whether the two have the same grid and pixels.
pub async fn with_each_other(
    intake: &Arc<Intake>,
    pairs: &[&(Offer, Offer)],
) -> Vec<Result<bool, Unreadable>> {
    let comparisons = pairs
        .iter()
        .map(|(a, b)| are_same(intake, a, b))
        .collect_vec();
    stream::iter(comparisons)
        .buffered(CONCURRENT_PLANES)
        .collect()
        .await
}

async fn are_same(intake: &Arc<Intake>, a: &Offer, b: &Offer) -> Result<bool, Unreadable> {
    let grid = a.facts().grid;
    if b.facts().grid.relation_to(grid) != Relation::Same {
        return Ok(false);
    }
    let dtypes = [a, b].map(|offer| offer.facts().dtype);
    if let Some((a, b)) = a
        .stored()
        .zip(b.stored())
        .filter(|_| dtypes[0] == dtypes[1])
    {
        return Ok(a.record.checksum == b.record.checksum);
    }
    let dtype = dtypes[0].max(dtypes[1]);
    let unreadable = |offer: &Offer, error| Unreadable(offer.clone(), error);
    let first = intake.checksum(a, grid.clone(), dtype, 0.0).await;
    let first = first.map_err(|error| unreadable(a, error))?;
    let second = intake.checksum(b, grid.clone(), dtype, 0.0).await;
    Ok(first == second.map_err(|error| unreadable(b, error))?)
}
