//! Which tiles hold some rows of a plane, and where in each tile they are.

use std::ops::Range;

use super::decoder::Decoder;
use super::table::Entry;
use super::tiling::Tiling;
use crate::fits::Hdu;
use crate::fits::data::Data;
use crate::fits::strides::{Rectangle, index, strides};
use crate::{Error, Result, sky::Window};

/// One tile, as seen from one plane.
#[derive(Clone, Debug)]
pub struct Tile {
    /// Its row in the table, from 0.
    pub index: usize,
    pub entry: Entry,
    /// The part of the plane that it holds.
    pub window: Window,
    /// The bytes of all its pixels, those of other planes too.
    pub length: usize,
    /// The index of the window's first pixel, and the `[l, m]` strides from there.
    first: usize,
    strides: [usize; 2],
    size: usize,
}

impl Tile {
    /// The tiles that hold the rows `m` of `plane`, with `l` running fastest.
    pub async fn locate(
        hdu: &Hdu,
        tiling: &Tiling,
        data: &Data,
        plane: usize,
        m: &Range<usize>,
    ) -> Result<Vec<Self>> {
        let (lengths, shape, [l_axis, m_axis]) = (hdu.lengths(), &tiling.shape, hdu.sky);
        let counts: Vec<usize> = (lengths.iter().zip(shape))
            .map(|(all, one)| all.div_ceil(*one))
            .collect();
        let (mut within, mut place, mut extent) = (hdu.origin(plane), Vec::new(), Vec::new());
        for (axis, within) in within.iter_mut().enumerate() {
            place.push(*within / shape[axis]);
            extent.push(shape[axis].min(lengths[axis] - place[axis] * shape[axis]));
            *within %= shape[axis];
        }

        let grid = strides(&counts);
        let places = itertools::iproduct!(
            m.start / shape[m_axis]..m.end.div_ceil(shape[m_axis]),
            0..counts[l_axis]
        );
        let first = index(&place, &grid);
        let index_of = |(m, l)| first + l * grid[l_axis] + m * grid[m_axis];
        let rows: Vec<_> = places
            .clone()
            .map(|place| tiling.table.row(index_of(place)))
            .collect();
        let rows = data.read_each(&rows).await?;

        let size = hdu.encoding().sample.size();
        let side =
            |axis: usize, at: usize| at * shape[axis]..lengths[axis].min((at + 1) * shape[axis]);
        let mut tiles = Vec::with_capacity(rows.len());
        for (place, row) in places.zip(rows) {
            let window = Window {
                l: side(l_axis, place.1),
                m: side(m_axis, place.0),
            };
            (extent[l_axis], extent[m_axis]) = (window.l.len(), window.m.len());
            let (strides, pixels) = (strides(&extent), extent.iter().product::<usize>());
            let entry = tiling.table.entry(&row, pixels);
            tiles.push(Self {
                index: index_of(place),
                entry: entry.map_err(|why| corrupt(index_of(place), why))?,
                window,
                length: pixels * size,
                first: index(&within, &strides),
                strides: [strides[l_axis], strides[m_axis]],
                size,
            });
        }
        Ok(tiles)
    }

    /// All the tile's pixels.
    pub fn decode(&self, decoder: &mut Decoder, compressed: &[u8]) -> Result<Vec<u8>> {
        let mut pixels = vec![0; self.length];
        self.decode_into(decoder, compressed, &mut pixels)?;
        Ok(pixels)
    }

    /// Decodes the tile into its place among `out`, the pixels of the whole rows `band`.
    pub fn decode_in_place(
        &self,
        decoder: &mut Decoder,
        compressed: &[u8],
        band: &Window,
        out: &mut [u8],
    ) -> Result<()> {
        let width = band.l.len();
        let is_whole_rows = self.window.l == band.l
            && self.window.area() * self.size == self.length
            && (self.window.m.len() == 1 || self.strides == [1, width])
            && (band.m.start <= self.window.m.start && self.window.m.end <= band.m.end);
        if is_whole_rows {
            let start = (self.window.m.start - band.m.start) * width * self.size;
            return self.decode_into(decoder, compressed, &mut out[start..][..self.length]);
        }
        self.place(&self.decode(decoder, compressed)?, band, out);
        Ok(())
    }

    /// Copies those of the tile's `pixels` that lie in `band` to `out`, the pixels of the band.
    pub fn place(&self, pixels: &[u8], band: &Window, out: &mut [u8]) {
        let Some(Window { l, m }) = self.window.intersect(band) else {
            return;
        };
        let rectangle = Rectangle {
            shape: [l.len(), m.len()],
            strides: self.strides,
            width: band.l.len(),
            size: self.size,
        };
        let from = self.first + (m.start - self.window.m.start) * self.strides[1];
        let to = (m.start - band.m.start) * band.l.len() + l.start;
        rectangle.copy(&pixels[from * self.size..], &mut out[to * self.size..]);
    }

    fn decode_into(&self, decoder: &mut Decoder, compressed: &[u8], out: &mut [u8]) -> Result<()> {
        let decoded = decoder.decode(self.index, &self.entry, compressed, out);
        decoded.map_err(|why| corrupt(self.index, why))
    }
}

fn corrupt(index: usize, why: &str) -> Error {
    Error::input(format!("compressed tile {} is damaged: {why}", index + 1))
        .with_help("copy or compress the file again")
}
