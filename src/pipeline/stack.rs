//! The images that share objects, and the jobs that write them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;

use super::Writer;
use super::budget::Grant;
use super::feed::Feed;
use super::relay::Relay;
use super::shape::{Shape, windows};
use crate::Result;
use crate::commit::{Claim, Scope};
use crate::dataset::{Array, Cell, Entry, Index, Tiling, indices};
use crate::plan::Placed;
use crate::sky::{Grid, Mjd, Window};

/// A plane of a stack.
pub struct Layer {
    pub placed: Placed,
    pub time: Mjd,
    pub feed: Arc<Feed>,
    /// How many planes of its source the unit has yet to finish.
    pub unfinished: Arc<AtomicUsize>,
}

/// All that one unit writes into the objects at one time, frequency and polarization index of an array.
pub struct Stack {
    pub tiling: Tiling,
    pub column: [usize; 3],
    pub claim: Arc<Claim>,
    /// The planes, if the array is `SKY`.
    pub layers: Vec<Layer>,
    /// The grids of the steps, if the array is a sky coordinate.
    pub grids: BTreeMap<usize, Arc<Grid>>,
    /// Set if the chunks need only be moved.
    pub relay: Option<Relay>,
    pub shape: Shape,
    pub jobs_left: AtomicUsize,
}

impl Stack {
    /// The windows of its jobs.
    pub fn jobs(&self) -> impl Iterator<Item = Window> + Send + use<> {
        windows(&Window::whole(self.tiling.plane), self.shape.job)
    }

    /// Whether each job is one download, during which it needs no memory for its objects.
    pub fn downloads_once(&self) -> bool {
        matches!(&self.layers[..], [only] if only.placed.offer.source.is_remote())
            && self.relay.is_none()
            && self.shape.band == self.shape.job
    }

    /// Writes the objects of `window`. The job that ends last returns the planes' entries.
    pub async fn run(
        self: Arc<Self>,
        writer: Arc<Writer>,
        window: Window,
        memory: Grant,
    ) -> Result<Vec<(Cell, Entry)>> {
        // Making the entries may read pixels again, in the memory that the objects had.
        let _memory = match &self.relay {
            Some(relay) => {
                let output = memory.output.claim().await;
                self.pass_on(&writer, &window, relay).await?;
                output
            }
            None => self.draw(&writer, &window, memory).await?,
        };
        writer
            .monitor
            .advance((window.area() * self.layers.len() * self.tiling.element.size()) as u64);

        if self.jobs_left.fetch_sub(1, AcqRel) > 1 {
            return Ok(Vec::new());
        }
        if let Some(relay) = &self.relay {
            relay.origin.confirm().await?;
        }
        let entries = self.layers.iter().map(|layer| self.entry(&writer, layer));
        stream::iter(entries.collect_vec())
            .buffered(self.shape.reads)
            .try_collect()
            .await
    }

    /// The objects of `window`, each with room for its chunks.
    pub(super) fn objects(&self, window: &Window) -> Vec<(Index, Vec<Option<Bytes>>)> {
        let along = |range: &std::ops::Range<usize>, i: usize| {
            range.start / self.tiling.object[i]..range.end.div_ceil(self.tiling.object[i])
        };
        let [t, f, p] = self.column;
        indices([along(&window.l, 3), along(&window.m, 4)])
            .map(|[l, m]| ([t, f, p, l, m], vec![None; self.tiling.chunks_per_object()]))
            .collect()
    }

    /// Writes the objects of `window` from chunks that need no decoding.
    async fn pass_on(&self, writer: &Writer, window: &Window, relay: &Relay) -> Result<()> {
        let pass_on = |(object, mut chunks): (_, Vec<_>)| async move {
            relay.fetch(object, &mut chunks).await?;
            self.upload(writer, object, chunks).await
        };
        stream::iter(self.objects(window).into_iter().map(pass_on).collect_vec())
            .buffer_unordered(self.shape.uploads)
            .try_collect()
            .await
    }

    pub(super) async fn upload(
        &self,
        writer: &Writer,
        object: Index,
        chunks: Vec<Option<Bytes>>,
    ) -> Result<()> {
        let cells =
            |cell: Cell| self.tiling.array == Array::Sky || self.grids.contains_key(&cell.slot);
        let scope = Scope {
            fence: &*self.claim,
            cells: &cells,
            repair: writer.repairs,
        };
        writer
            .ledger
            .write(self.tiling, object, chunks, scope)
            .await
    }
}
