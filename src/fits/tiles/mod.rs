//! Tile-compressed images, as section 10 of the FITS standard defines them.

mod decoder;
mod dither;
mod library;
mod rice;
mod table;
mod tile;
mod tiling;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures::future::try_join_all;

use self::decoder::Decoder;
use self::tile::Tile;
pub use self::tiling::Tiling;
use super::Hdu;
use super::cache::{self, Cache};
use super::data::{Data, PIECE};
use crate::{Result, sky::Window};

/// The pixels that a worker decodes in one turn.
const TURN_PIXELS: usize = 512 << 10;
/// Tiles of one plane and at most this many rows are so cheap to decode twice that none is kept.
const THIN_ROWS: usize = 32;
/// The decoded bytes of thick tiles in work at once, unless one alone is larger.
const BATCH_BYTES: usize = 16 << 20;
/// The memory that keeps track of one tile during a read.
const TILE_OVERHEAD: usize = 512;

/// What is wrong with a tile.
type Fault = &'static str;
type Decoded = OnceLock<Result<Vec<u8>>>;

/// Reads rows from compressed tiles.
#[derive(Debug)]
pub struct Tiles {
    tiling: Tiling,
    decoder: Decoder,
    /// The bytes of a whole tile.
    tile_bytes: usize,
    /// For tiles that serve several bands or planes.
    cache: Option<Cache<Decoded>>,
}

impl Tiles {
    pub fn new(hdu: &Hdu, tiling: &Tiling) -> Self {
        let tile_bytes = tiling.shape.iter().product::<usize>() * hdu.encoding().sample.size();
        let is_thin = tiling.shape[hdu.sky[1]] <= THIN_ROWS
            && hdu.other_axes().all(|axis| tiling.shape[axis] == 1);
        Self {
            tiling: tiling.clone(),
            decoder: Decoder::new(tiling, hdu.encoding()),
            tile_bytes,
            cache: (!is_thin).then(|| Cache::new(tile_bytes)),
        }
    }

    pub fn memory_when_open(&self) -> usize {
        (self.cache.as_ref()).map_or(0, |_| {
            cache::memory(self.tile_bytes, self.tiling.table.rows)
        })
    }

    /// The memory for `rows` rows, besides their own.
    pub fn memory_for(&self, hdu: &Hdu, rows: usize) -> usize {
        let ([width, height], [l, m]) = (hdu.shape(), hdu.sky.map(|axis| self.tiling.shape[axis]));
        let tiles = width.div_ceil(l)
            * height
                .div_ceil(m)
                .min(rows.saturating_sub(1).div_ceil(m) + 1);
        let size = hdu.encoding().sample.size();
        let scratch = self.tile_bytes + self.tile_bytes / size * self.decoder.scratch_per_pixel();
        let (fetched, decoding) = match self.cache {
            Some(_) => (tiles.min(self.batch()), tiles.min(self.batch())),
            None => (tiles, tiles.min(rows / self.piece_rows(hdu) + 2)),
        };
        let stored = (hdu.data.end - hdu.data.start) as usize;
        let compressed = stored.min(fetched * self.tile_bytes + PIECE);
        tiles * TILE_OVERHEAD + compressed + decoding * scratch
    }

    /// The rows `m` of `plane`, in pieces of whole rows.
    pub async fn rows(
        &self,
        hdu: &Hdu,
        data: &Data,
        plane: usize,
        m: Range<usize>,
    ) -> Result<Vec<Bytes>> {
        let tiles = Tile::locate(hdu, &self.tiling, data, plane, &m).await?;
        let band = Window {
            l: 0..hdu.shape()[0],
            m,
        };
        match &self.cache {
            None => self.decode_thin(hdu, data, tiles, band).await,
            Some(cache) => Ok(vec![
                self.decode_thick(hdu, data, cache, &tiles, band).await?,
            ]),
        }
    }

    /// Fetches all `tiles` at once and gives each worker a piece of the band.
    async fn decode_thin(
        &self,
        hdu: &Hdu,
        data: &Data,
        tiles: Vec<Tile>,
        band: Window,
    ) -> Result<Vec<Bytes>> {
        let ranges: Vec<_> = tiles.iter().map(|tile| tile.entry.range.clone()).collect();
        let mut tiles = tiles
            .into_iter()
            .zip(data.read_each(&ranges).await?)
            .peekable();
        let step = self.piece_rows(hdu);
        let mut work = Vec::new();
        for piece in band.m.start / step..band.m.end.div_ceil(step) {
            let m = band.m.start.max(piece * step)..band.m.end.min((piece + 1) * step);
            let own: Vec<_> =
                std::iter::from_fn(|| tiles.next_if(|(tile, _)| tile.window.m.start < m.end))
                    .collect();
            let (length, mut decoder) = (hdu.band_bytes(m.len()), self.decoder.clone());
            let piece = Window {
                l: band.l.clone(),
                m,
            };
            work.push(data.cpu.run(move || {
                let mut out = vec![0; length];
                for (tile, compressed) in own {
                    tile.decode_in_place(&mut decoder, &compressed, &piece, &mut out)?;
                }
                Ok(Bytes::from(out))
            }));
        }
        try_join_all(work).await
    }

    /// Takes `tiles` a batch at a time, fetching and decoding those that the cache lacks.
    async fn decode_thick(
        &self,
        hdu: &Hdu,
        data: &Data,
        cache: &Cache<Decoded>,
        tiles: &[Tile],
        band: Window,
    ) -> Result<Bytes> {
        let mut out = vec![0; hdu.band_bytes(band.m.len())];
        for batch in tiles.chunks(self.batch()) {
            let batch: Vec<_> = batch
                .iter()
                .map(|tile| (tile.clone(), cache.cell(tile.index)))
                .collect();
            let missing = batch.iter().filter(|(_, cell)| cell.get().is_none());
            self.fill_cells(data, missing.cloned().collect()).await?;
            let band = band.clone();
            let place = move || -> Result<_> {
                for (tile, cell) in batch {
                    let pixels = cell.get().expect("every cell was filled");
                    tile.place(pixels.as_ref().map_err(Clone::clone)?, &band, &mut out);
                }
                Ok(out)
            };
            out = data.cpu.run(place).await?;
        }
        Ok(out.into())
    }

    async fn fill_cells(&self, data: &Data, tiles: Vec<(Tile, Arc<Decoded>)>) -> Result<()> {
        let ranges: Vec<_> = tiles
            .iter()
            .map(|(tile, _)| tile.entry.range.clone())
            .collect();
        let tiles: Vec<_> = tiles
            .into_iter()
            .zip(data.read_each(&ranges).await?)
            .collect();
        let mut work = Vec::new();
        for share in tiles.chunks(tiles.len().div_ceil(data.cpu.threads()).max(1)) {
            let (share, mut decoder) = (share.to_vec(), self.decoder.clone());
            work.push(data.cpu.run(move || {
                for ((tile, cell), compressed) in share {
                    cell.get_or_init(|| tile.decode(&mut decoder, &compressed));
                }
            }));
        }
        futures::future::join_all(work).await;
        Ok(())
    }

    /// The rows of one worker's turn: whole tiles, and whole blocks of the transposing kernel.
    fn piece_rows(&self, hdu: &Hdu) -> usize {
        let rows = TURN_PIXELS.div_ceil(hdu.shape()[0]).next_multiple_of(64);
        rows.next_multiple_of(self.tiling.shape[hdu.sky[1]])
    }

    fn batch(&self) -> usize {
        (BATCH_BYTES / self.tile_bytes).max(1)
    }
}
