//! The images that share objects, and the jobs that write them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};

use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio::sync::OwnedSemaphorePermit;

use super::Writer;
use super::chunk::{self, Painter};
use super::feed::Feed;
use super::relay::Relay;
use super::shape::{Shape, windows};
use crate::Result;
use crate::commit::{Claim, Scope};
use crate::dataset::{Array, Cell, Digest, Entry, Index, Record, Summary, Tiling, indices};
use crate::plan::Placed;
use crate::sky::{Coordinate, Grid, Mjd, Window};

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

/// A band's pixels, with the memory that they take.
struct Band {
    window: Window,
    painters: BTreeMap<Cell, Painter>,
    _memory: Arc<Option<OwnedSemaphorePermit>>,
}

impl Stack {
    /// The windows of its jobs.
    pub fn jobs(&self) -> impl Iterator<Item = Window> + Send + use<> {
        windows(&Window::whole(self.tiling.plane), self.shape.job)
    }

    /// Writes the objects of `window`. The job that ends last returns the planes' entries.
    pub async fn run(
        self: Arc<Self>,
        writer: Arc<Writer>,
        window: Window,
        mut memory: OwnedSemaphorePermit,
    ) -> Result<Vec<(Cell, Entry)>> {
        let input = Arc::new(memory.split(self.shape.input >> 10));
        let along = |range: &std::ops::Range<usize>, i: usize| {
            range.start / self.tiling.object[i]..range.end.div_ceil(self.tiling.object[i])
        };
        let objects = indices([along(&window.l, 3), along(&window.m, 4)]);
        let [t, f, p] = self.column;
        let mut objects = objects
            .map(|[l, m]| ([t, f, p, l, m], vec![None; self.tiling.chunks_per_object()]))
            .collect_vec();

        let mut bands = windows(&window, self.shape.band).collect_vec();
        let last = bands.pop().expect("a job has a band");
        for band in bands {
            let band = self.read(&writer, band, input.clone()).await?;
            try_join_all(
                objects
                    .iter_mut()
                    .map(|(object, chunks)| self.encode(&writer, band.clone(), *object, chunks)),
            )
            .await?;
        }
        let band = self.read(&writer, last, input).await?;
        let finish = |(object, chunks)| self.finish_object(&writer, band.clone(), object, chunks);
        let uploads = objects.into_iter().map(finish).collect_vec();
        drop(band);
        stream::iter(uploads)
            .buffer_unordered(self.shape.uploads)
            .try_collect::<()>()
            .await?;
        writer
            .monitor
            .advance((window.area() * self.layers.len() * self.tiling.element.size()) as u64);

        let mut entries = Vec::new();
        if self.jobs_left.fetch_sub(1, AcqRel) == 1 {
            if let Some(relay) = &self.relay {
                relay.origin.confirm().await?;
            }
            let each = self
                .layers
                .iter()
                .map(|layer| self.finish_layer(&writer, layer))
                .collect_vec();
            entries = stream::iter(each)
                .buffered(self.shape.reads)
                .try_collect()
                .await?;
        }
        Ok(entries)
    }

    async fn read(
        &self,
        writer: &Writer,
        window: Window,
        memory: Arc<Option<OwnedSemaphorePermit>>,
    ) -> Result<Arc<Band>> {
        let mut painters = match self.read_together(&window).await? {
            Some(painters) => painters,
            None => {
                let layers = self.layers.iter().filter(|_| self.relay.is_none());
                let reads = layers.map(|layer| self.read_layer(writer, layer, &window));
                let reads = stream::iter(reads.collect_vec()).buffer_unordered(self.shape.reads);
                reads.try_collect().await?
            }
        };
        let which = if self.tiling.array == Array::Declination {
            Coordinate::Declination
        } else {
            Coordinate::RightAscension
        };
        painters.extend(self.grids.iter().map(|(&slot, grid)| {
            (
                Cell::of_step(slot),
                Painter::Coordinate(grid.clone(), which),
            )
        }));
        Ok(Arc::new(Band {
            window,
            painters,
            _memory: memory,
        }))
    }

    async fn read_layer(
        &self,
        writer: &Writer,
        layer: &Layer,
        window: &Window,
    ) -> Result<(Cell, Painter)> {
        let patch = match self.shape.rows {
            Some(rows) => layer.feed.read_cropped(window, rows).await,
            None => layer.feed.read(window).await,
        };
        let patch = patch.inspect_err(|error| writer.suspect(&layer.placed.offer, error))?;
        Ok((layer.placed.cell, Painter::Plane(layer.feed.clone(), patch)))
    }

    /// Fills in those of an object's `chunks` that lie in `band`.
    async fn encode(
        &self,
        writer: &Writer,
        band: Arc<Band>,
        object: Index,
        chunks: &mut [Option<Bytes>],
    ) -> Result<()> {
        if let Some(relay) = &self.relay {
            return relay.fetch(object, chunks).await;
        }
        let tiling = self.tiling;
        let is_inside = |(_, chunk): &(usize, Index)| {
            tiling.window_of(*chunk).intersect(&band.window).is_some()
        };
        let encode = |(rank, chunk)| {
            let band = band.clone();
            writer.intake.cpu.run(move || {
                chunk::encode(&tiling, chunk, &band.painters).map(|encoded| (rank, encoded))
            })
        };
        let work = tiling
            .chunks_of(object)
            .enumerate()
            .filter(is_inside)
            .map(encode)
            .collect_vec();
        for (rank, encoded) in try_join_all(work).await? {
            chunks[rank] = encoded;
        }
        Ok(())
    }

    async fn finish_object(
        &self,
        writer: &Writer,
        band: Arc<Band>,
        object: Index,
        mut chunks: Vec<Option<Bytes>>,
    ) -> Result<()> {
        self.encode(writer, band, object, &mut chunks).await?;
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

    async fn finish_layer(&self, writer: &Writer, layer: &Layer) -> Result<(Cell, Entry)> {
        let Placed {
            offer,
            cell,
            identity,
            offset,
        } = &layer.placed;
        let suspect = |error: &_| writer.suspect(offer, error);
        let (checksum, summary) = match offer.stored().filter(|_| self.relay.is_some()) {
            Some(stored) => (stored.record.checksum, stored.summary),
            None => {
                let [l, m] = self.shape.band;
                let statistics = layer
                    .feed
                    .audited([l, self.shape.rows.unwrap_or(m)])
                    .await?;
                let summary = Summary {
                    min: statistics.min,
                    max: statistics.max,
                    rms: statistics.rms,
                    nan_count: statistics.nan_count as f64,
                    quantization_step: 0.0,
                };
                (Digest(statistics.checksum), summary)
            }
        };
        if layer.unfinished.fetch_sub(1, AcqRel) == 1 {
            layer.feed.verify().await.inspect_err(suspect)?;
        }
        let provenance = layer.feed.provenance().await.inspect_err(suspect)?;
        let journal = &self.claim.journal;
        let mut header = provenance
            .header
            .to_text(usize::MAX)
            .expect("any header fits");
        if header.len() > journal.layout.header_width {
            writer.notice(
                "headers lose HISTORY and COMMENT cards to fit the store",
                &offer.source,
            );
            let too_long =
                || crate::Error::conflict(format!("{offer}: its header is too long for the store"));
            header = provenance
                .header
                .to_text(journal.layout.header_width)
                .ok_or_else(too_long)?;
        }
        let mut entry = Entry {
            beam: offer.labels().beam,
            summary: Summary {
                quantization_step: provenance.quantization_step,
                ..summary
            },
            header,
            source_file: offer.source.name(offer.plane).to_owned(),
            record: Record {
                checksum,
                source: *identity,
                changes: provenance.changes,
                offset: *offset,
                seal: 0,
            },
        };
        entry.record.seal = entry.seal(
            layer.time,
            journal.axes.frequencies[cell.frequency],
            journal.axes.polarizations[cell.polarization],
        );
        Ok((*cell, entry))
    }
}
