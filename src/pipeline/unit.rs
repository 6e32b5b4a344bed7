//! Cuts steps into stacks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;

use super::Intake;
use super::feed::Feed;
use super::relay::Relay;
use super::shape::Shape;
use super::stack::{Layer, Stack};
use crate::Result;
use crate::commit::{Claim, Fence};
use crate::dataset::{Array, Cell, Layout, Tiling};
use crate::plan::{Placed, Step};
use crate::source::Stored;

/// `steps`, which are in order, cut into the runs that share objects.
pub fn units<'a>(
    steps: &'a [Step],
    layout: &Layout,
) -> impl Iterator<Item = &'a [Step]> + Send + use<'a> {
    let length = layout.time_object();
    steps.chunk_by(move |a, b| a.slot / length == b.slot / length)
}

fn column(tiling: &Tiling, cell: Cell) -> [usize; 3] {
    let at: [usize; 3] = cell.into();
    std::array::from_fn(|i| at[i] / tiling.object[i])
}

/// The cells of a stack of `array` that are to hold just what another store does.
fn unchanged<'a>(
    array: Array,
    layers: &'a [Layer],
    steps: &'a [Step],
) -> BTreeMap<Cell, &'a Stored> {
    let plane = |layer: &'a Layer| Some((layer.placed.cell, layer.feed.unchanged()?));
    let coordinates = |step: &'a Step| {
        let mut offers = step.planes.iter().map(|plane| &plane.offer);
        let offer = offers.find(|offer| *offer.source.facts().grid == step.grid)?;
        Some((Cell::of_step(step.slot), offer.stored()?)).filter(|_| step.needs_coordinates)
    };
    match array {
        Array::Sky => layers.iter().filter_map(plane).collect(),
        _ => steps.iter().filter_map(coordinates).collect(),
    }
}

/// The stacks that write one unit of `steps`. Each is made only when it is reached.
pub fn stacks<'a>(
    intake: &'a Arc<Intake>,
    claim: &'a Arc<Claim>,
    steps: &'a [Step],
) -> impl Iterator<Item = Result<Arc<Stack>>> + Send + 'a {
    let journal = &*claim.journal;
    let layout = &journal.layout;
    let sky = layout.tiling(Array::Sky);
    let grids = steps
        .iter()
        .map(|step| Arc::new(step.grid.clone()))
        .collect_vec();
    let mut columns: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut counts: HashMap<_, Arc<AtomicUsize>> = HashMap::new();
    for (step, grid) in steps.iter().zip(&grids) {
        for plane in &step.planes {
            let count = counts.entry(plane.offer.source_key()).or_default();
            count.fetch_add(1, Relaxed);
            columns.entry(column(&sky, plane.cell)).or_default().push((
                step,
                grid.clone(),
                plane,
                count.clone(),
            ));
        }
        // Where another writer may have left tiles, a gap has to be written.
        if journal.is_contested(step.slot) {
            for gap in journal
                .claimed()
                .cells_of(step.slot)
                .filter(|cell| claim.takes(journal, Array::Sky, *cell))
            {
                columns.entry(column(&sky, gap)).or_default();
            }
        }
    }

    let stack = move |tiling: Tiling, column, layers: Vec<Layer>, grids| {
        let relay = Relay::new(tiling, column, &unchanged(tiling.array, &layers, steps));
        let feeds = layers.iter().map(|layer| &*layer.feed).collect_vec();
        let shape = match relay {
            Some(_) => Shape::relayed(&tiling, intake.budget)?,
            None => Shape::choose(&tiling, &feeds, intake.budget)?,
        };
        let stack = Stack {
            tiling,
            column,
            claim: claim.clone(),
            layers,
            grids,
            relay,
            shape,
            jobs_left: AtomicUsize::new(0),
        };
        stack.jobs_left.store(stack.jobs().count(), Relaxed);
        Ok(Arc::new(stack))
    };
    let planes = columns.into_iter().map(move |(column, planes)| {
        let is_alone = planes.len() == 1;
        let layer = |(step, grid, placed, unfinished): (&Step, _, &Placed, _)| Layer {
            feed: Arc::new(Feed::new(
                intake,
                placed.offer.clone(),
                grid,
                layout.dtype,
                layout.quantize,
                is_alone,
            )),
            placed: placed.clone(),
            time: step.time,
            unfinished,
        };
        stack(
            sky,
            column,
            planes.into_iter().map(layer).collect(),
            BTreeMap::new(),
        )
    });
    let drawn = steps
        .iter()
        .zip(grids)
        .filter(|(step, _)| step.needs_coordinates);
    let drawn: BTreeMap<_, _> = drawn.map(|(step, grid)| (step.slot, grid)).collect();
    let arrays = Array::COORDINATES
        .into_iter()
        .filter(|_| layout.sky_coordinates.is_some() && !drawn.is_empty())
        .collect_vec();
    let coordinates = arrays.into_iter().map(move |array| {
        stack(
            layout.tiling(array),
            column(&sky, Cell::of_step(steps[0].slot)),
            Vec::new(),
            drawn.clone(),
        )
    });
    planes.chain(coordinates)
}

impl Intake {
    /// Fails if the objects of `steps` cannot be written within the budget, judging by the fullest stack.
    pub fn check(self: &Arc<Self>, layout: &Layout, steps: &[Step]) -> Result<()> {
        let sky = layout.tiling(Array::Sky);
        let planes = steps.iter().flat_map(|step| {
            step.planes
                .iter()
                .map(move |plane| (column(&sky, plane.cell), (step, plane)))
        });
        let weight = |planes: &Vec<(&Step, &Placed)>| {
            (planes.len(), planes[0].1.offer.source.memory_for([1, 1]))
        };
        let Some(fullest) = planes.into_group_map().into_values().max_by_key(weight) else {
            return Ok(());
        };
        let feed = |(step, plane): (&Step, &Placed)| {
            Feed::new(
                self,
                plane.offer.clone(),
                Arc::new(step.grid.clone()),
                layout.dtype,
                None,
                false,
            )
        };
        let feeds = fullest.into_iter().map(feed).collect_vec();
        layout.images().try_for_each(|array| {
            let feeds = feeds.iter().filter(|_| array == Array::Sky).collect_vec();
            Shape::choose(&layout.tiling(array), &feeds, self.budget).map(drop)
        })
    }
}
