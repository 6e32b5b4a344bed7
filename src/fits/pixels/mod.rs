//! Byte ranges become pixels.

mod strided;

use std::ops::Range;

use bytes::Bytes;
use tokio::sync::OnceCell;

use self::strided::Strided;
use super::data::{Data, PIECE};
use super::hdu::BLOCK;
use super::stream::Stream;
use super::strides::{index, strides};
use super::tiles::Tiles;
use super::{Encoding, Hdu, Header, gzip};
use crate::{Error, Result, cpu::Cpu, sky::Window, storage::File};

/// A window of one plane in FITS order: `l` runs fastest, rows are packed, values are big-endian.
#[derive(Clone, Debug)]
pub struct Rows {
    pub window: Window,
    pub encoding: Encoding,
    /// With no alignment.
    pub bytes: Bytes,
}

/// How rows lie in the data unit.
#[derive(Debug)]
enum Layout {
    Contiguous,
    Strided(Strided),
    Tiles(Box<Tiles>),
}

impl Layout {
    fn of(hdu: &Hdu) -> Self {
        if let Some(tiling) = &hdu.tiling {
            return Self::Tiles(Box::new(Tiles::new(hdu, tiling)));
        }
        let strides = strides(hdu.lengths());
        match hdu.sky.map(|axis| strides[axis]) == [1, hdu.shape()[0]] {
            true => Self::Contiguous,
            false => Self::Strided(Strided::new(hdu)),
        }
    }
}

/// Reads the planes of one image, whatever its container. Calls may come at once and in any order.
/// Errors of `ErrorKind::Input` do not name the file.
#[derive(Debug)]
pub struct Reader {
    hdu: Hdu,
    header: Header,
    data: Data,
    layout: Layout,
    verified: OnceCell<()>,
}

impl Reader {
    /// Reads the header again; a small image comes with it in the same request.
    pub async fn open(file: &File, hdu: &Hdu, cpu: &Cpu) -> Result<Self> {
        let mut stream = Stream::new(file, hdu.gzipped, cpu);
        let header = hdu.read_header(&mut stream, hdu.held_length()).await?;
        Ok(Self {
            hdu: hdu.clone(),
            header,
            data: Data::new(stream, &hdu.data, hdu.datasum, cpu),
            layout: Layout::of(hdu),
            verified: OnceCell::new(),
        })
    }

    /// The image's header, as it would be without compression.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// Pieces that together cover all `l` of the rows `m`, exactly and in order.
    pub async fn rows(&self, plane: usize, m: Range<usize>) -> Result<Vec<Rows>> {
        let (hdu, data) = (&self.hdu, &self.data);
        let ([width, height], planes) = (hdu.shape(), hdu.planes());
        if plane as u64 >= planes || m.end > height {
            return Err(Error::usage(format!(
                "got rows {m:?} of plane {plane}, expected rows within 0..{height} of {planes} planes"
            )));
        }
        let row_bytes = hdu.band_bytes(1);
        let pieces = match &self.layout {
            _ if m.is_empty() => Vec::new(),
            Layout::Contiguous => {
                let first = index(&hdu.origin(plane), &strides(hdu.lengths())) / width;
                let offset = |row| ((first + row) * row_bytes) as u64;
                vec![data.read(offset(m.start)..offset(m.end)).await?]
            }
            Layout::Strided(strided) => vec![strided.rows(hdu, data, plane, m.clone()).await?],
            Layout::Tiles(tiles) => tiles.rows(hdu, data, plane, m.clone()).await?,
        };
        let mut end = m.start;
        let place = |bytes: Bytes| {
            let start = end;
            end += bytes.len() / row_bytes;
            Rows {
                window: Window {
                    l: 0..width,
                    m: start..end,
                },
                encoding: hdu.encoding(),
                bytes,
            }
        };
        Ok(pieces.into_iter().map(place).collect())
    }

    /// Checks DATASUM and gzip's CRC, once, reading only what `rows` has not already seen.
    pub async fn verify(&self) -> Result<()> {
        let padding = self.hdu.data.end.next_multiple_of(BLOCK) - self.hdu.data.end;
        let verify = || self.data.verify(padding);
        self.verified.get_or_try_init(verify).await.copied()
    }
}

impl Hdu {
    /// The most memory that `Reader::rows` needs at once for this many rows.
    pub fn memory_for(&self, rows: usize) -> usize {
        let rows = rows.min(self.shape()[1]);
        let band_bytes = self.band_bytes(rows);
        match Layout::of(self) {
            Layout::Contiguous => band_bytes,
            Layout::Strided(strided) => strided.memory_for(self, band_bytes),
            Layout::Tiles(tiles) => band_bytes + tiles.memory_for(self, rows),
        }
    }

    /// The memory that an open `Reader` holds by itself.
    pub fn memory_when_open(&self) -> usize {
        let cache = match Layout::of(self) {
            Layout::Contiguous => 0,
            Layout::Strided(strided) => strided.memory_when_open(self),
            Layout::Tiles(tiles) => tiles.memory_when_open(),
        };
        let inflater = match self.gzipped {
            true => gzip::memory(self.data.end as usize),
            false => 0,
        };
        // The header is held as it was read and as it was parsed.
        3 * self.header_length() + self.held_length() as usize + cache + inflater
    }

    /// The data fetched with the header: all of a small unit, or else a small table of tiles.
    fn held_length(&self) -> u64 {
        let table = self.tiling.as_ref().map(|tiling| tiling.table.length());
        [Some(self.data.end - self.data.start), table]
            .into_iter()
            .flatten()
            .find(|&length| length <= PIECE as u64)
            .unwrap_or(0)
    }
}
