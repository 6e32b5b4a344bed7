//! Reads a job's pixels band by band, and encodes them.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use tokio::sync::OwnedSemaphorePermit;

use super::Writer;
use super::budget::Grant;
use super::chunk::{self, Painter};
use super::shape::windows;
use super::stack::{Layer, Stack};
use crate::Result;
use crate::dataset::{Array, Cell, Index};
use crate::sky::{Coordinate, Window};

/// A band's pixels, with the memory that they take.
struct Band {
    window: Window,
    painters: BTreeMap<Cell, Painter>,
    _memory: Arc<OwnedSemaphorePermit>,
}

impl Stack {
    /// Writes the objects of `window` from pixels, and returns the memory that they took.
    pub(super) async fn draw(
        &self,
        writer: &Writer,
        window: &Window,
        Grant { input, output }: Grant,
    ) -> Result<OwnedSemaphorePermit> {
        let input = Arc::new(input);
        let mut objects = self.objects(window);
        let mut bands = windows(window, self.shape.band).collect_vec();
        let last = bands.pop().expect("a job has a band");
        for band in bands {
            let band = self.read(writer, band, input.clone()).await?;
            try_join_all(
                objects
                    .iter_mut()
                    .map(|(object, chunks)| self.encode(writer, band.clone(), *object, chunks)),
            )
            .await?;
        }
        let band = self.read(writer, last, input).await?;
        let output = output.claim().await;
        let finish = |(object, mut chunks): (_, Vec<_>)| {
            let band = band.clone();
            async move {
                self.encode(writer, band, object, &mut chunks).await?;
                self.upload(writer, object, chunks).await
            }
        };
        let uploads = objects.into_iter().map(finish).collect_vec();
        // The pixels go with the last encoding, not with the last upload.
        drop(band);
        stream::iter(uploads)
            .buffer_unordered(self.shape.uploads)
            .try_collect::<()>()
            .await?;
        Ok(output)
    }

    async fn read(
        &self,
        writer: &Writer,
        window: Window,
        memory: Arc<OwnedSemaphorePermit>,
    ) -> Result<Arc<Band>> {
        let mut painters = match self.read_together(&window).await? {
            Some(painters) => painters,
            None => {
                let reads = self
                    .layers
                    .iter()
                    .map(|layer| self.read_layer(writer, layer, &window));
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
}
