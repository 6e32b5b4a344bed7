//! The quick check: asks for the size of each object, and reads none.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};
use itertools::{Itertools, iproduct};

use super::{Fault, Plane, Steps};
use crate::Result;
use crate::dataset::{Array, Cell, Dataset};

const CONCURRENT_REQUESTS: usize = 64;

/// Looks for the objects of `planes` and `steps` that have not been read already.
pub async fn check(dataset: &Dataset, planes: &mut [Plane], steps: &mut Steps) -> Result<()> {
    for array in [Array::Sky, Array::Beam, Array::Stats, Array::Header] {
        let is_needed = |plane: &&mut Plane| array != Array::Sky || plane.record != Ok(None);
        let needed = planes.iter_mut().filter(is_needed);
        let needed = needed.map(|plane| (plane.cell, &mut plane.faults));
        look_for(dataset, array, needed.collect()).await?;
    }
    let filled = planes.iter().filter(|plane| plane.record != Ok(None));
    let filled = filled.map(|plane| plane.cell.slot).dedup().collect_vec();
    for array in dataset
        .journal
        .layout
        .images()
        .filter(|it| *it != Array::Sky)
    {
        let needed = (steps.iter_mut()).filter(|(slot, _)| filled.binary_search(slot).is_ok());
        let needed = needed.map(|(&slot, step)| (Cell::of_step(slot), &mut step.faults));
        look_for(dataset, array, needed.collect()).await?;
    }
    Ok(())
}

/// Gives each of `cells` a fault if it lacks an object.
async fn look_for(
    dataset: &Dataset,
    array: Array,
    cells: Vec<(Cell, &mut Vec<Fault>)>,
) -> Result<()> {
    let tiling = dataset.tiling(array);
    let stack_of = |cell| tiling.object_of(tiling.locate(cell).0).0;
    let stacks = cells.iter().map(|it| stack_of(it.0)).unique().collect_vec();
    let [.., across, down] = tiling.object_counts(dataset.journal.committed);
    let ask = |([t, f, p, ..], l, m): ([usize; 5], usize, usize)| async move {
        let key = tiling.key([t, f, p, l, m]);
        let state = match dataset.store.size(&key).await? {
            None => "missing",
            Some(0) => "empty",
            Some(_) => return Result::Ok(None),
        };
        Ok(Some((
            [t, f, p, 0, 0],
            format!("{key}: the chunk is {state}"),
        )))
    };
    let lacking: BTreeMap<_, _> = stream::iter(iproduct!(stacks, 0..across, 0..down))
        .map(ask)
        .buffered(CONCURRENT_REQUESTS)
        .try_filter_map(futures::future::ok)
        .try_collect()
        .await?;
    for (cell, faults) in cells {
        faults.extend(lacking.get(&stack_of(cell)).map(|it| Fault::new(array, it)));
    }
    Ok(())
}
