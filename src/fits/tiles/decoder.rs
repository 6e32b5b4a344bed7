//! One compressed tile becomes the bytes that it would have in an uncompressed image.

use std::io::Read;

use flate2::bufread::MultiGzDecoder;

use super::dither::{self, Scaling};
use super::table::{Entry, Storage};
use super::tiling::{Codec, Quantization, Tiling};
use super::{Fault, library, rice};
use crate::fits::columns::integer;
use crate::fits::{Encoding, Sample};

type Result<T> = std::result::Result<T, Fault>;

const WRONG_LENGTH: &str = "its length does not match its pixels";

/// Decodes the tiles of one image, reusing its buffers.
#[derive(Clone, Debug)]
pub struct Decoder {
    codec: Codec,
    quantization: Option<Quantization>,
    encoding: Encoding,
    integers: Vec<i32>,
}

impl Decoder {
    pub fn new(tiling: &Tiling, encoding: Encoding) -> Self {
        Self {
            codec: tiling.codec,
            quantization: tiling.quantization,
            encoding,
            integers: Vec::new(),
        }
    }

    /// The memory for each pixel of a tile that decoding needs besides its input and output.
    pub fn scratch_per_pixel(&self) -> usize {
        let size = self.encoding.sample.size().max(4);
        match self.codec {
            Codec::Rice { .. } | Codec::None => size,
            Codec::Gzip | Codec::ShuffledGzip | Codec::Plio => 2 * size,
            Codec::Hcompress { .. } => 17,
        }
    }

    /// Fills `out`, which has the size of the tile at `index` in the table.
    pub fn decode(
        &mut self,
        index: usize,
        entry: &Entry,
        tile: &[u8],
        out: &mut [u8],
    ) -> Result<()> {
        let sample = self.encoding.sample;
        let pixels = out.len() / sample.size();
        match (entry.storage, self.codec) {
            (Storage::Raw, _) => return self.copy(tile, None, out),
            (Storage::Gzipped, _) => return self.copy(&inflate(tile, pixels)?, None, out),
            (_, Codec::Rice { block, bytes }) => {
                self.integers.resize(pixels, 0);
                rice::decode(tile, block, bytes, &mut self.integers)?;
            }
            (_, Codec::Hcompress { smooth }) => {
                self.integers = library::hcompress(tile, pixels, smooth, sample)?;
            }
            (_, Codec::Plio) => self.integers = library::plio(tile, pixels, self.encoding)?,
            (_, Codec::Gzip | Codec::ShuffledGzip | Codec::None) => {
                let bytes = match self.codec {
                    Codec::Gzip => inflate(tile, pixels)?,
                    Codec::ShuffledGzip => unshuffle(&inflate(tile, pixels)?, pixels)?,
                    _ => tile.to_vec(),
                };
                if self.quantization.is_none() {
                    return self.copy(&bytes, entry.blank, out);
                }
                let values = bytes.chunks_exact(width(&bytes, pixels)?);
                self.integers.clear();
                self.integers
                    .extend(values.map(|value| integer(value) as i32));
            }
        }
        match self.quantization {
            Some(method) => dither::restore(&self.integers, scaling(method, index, entry), out),
            None => self.store(
                self.integers.iter().map(|&value| value.into()),
                entry.blank,
                out,
            ),
        }
        Ok(())
    }

    /// Copies big-endian pixels, which some writers store wider or narrower than ZBITPIX says.
    fn copy(&self, bytes: &[u8], blank: Option<i64>, out: &mut [u8]) -> Result<()> {
        let sample = self.encoding.sample;
        let width = width(bytes, out.len() / sample.size())?;
        let keeps_blanks = sample.is_float() || blank.is_none() || blank == self.encoding.blank;
        match (sample, width) {
            _ if width == sample.size() && keeps_blanks => out.copy_from_slice(bytes),
            (Sample::F32, 8) => {
                let values = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&value| f64::from_be_bytes(value));
                fill(out, values.map(|value| (value as f32).to_be_bytes()));
            }
            (Sample::F64, 4) => {
                let values = bytes
                    .as_chunks()
                    .0
                    .iter()
                    .map(|&value| f32::from_be_bytes(value));
                fill(out, values.map(|value| f64::from(value).to_be_bytes()));
            }
            (Sample::F32 | Sample::F64, _) => return Err(WRONG_LENGTH),
            _ => self.store(bytes.chunks_exact(width).map(integer), blank, out),
        }
        Ok(())
    }

    /// Writes integers, with the image's BLANK in place of the tile's own `blank`.
    fn store(&self, values: impl Iterator<Item = i64>, blank: Option<i64>, out: &mut [u8]) {
        let (from, to) = blank.zip(self.encoding.blank).unwrap_or_default();
        let values = values.map(|value| if value == from { to } else { value });
        match self.encoding.sample.size() {
            1 => fill(out, values.map(|value| [value as u8])),
            2 => fill(out, values.map(|value| (value as i16).to_be_bytes())),
            4 => fill(out, values.map(|value| (value as i32).to_be_bytes())),
            _ => fill(out, values.map(i64::to_be_bytes)),
        }
    }
}

fn scaling(method: Quantization, index: usize, entry: &Entry) -> Scaling {
    let (seed, keeps_zero) = match method {
        Quantization::Plain => (None, false),
        Quantization::Dithered { seed, keeps_zero } => {
            (Some(seed.wrapping_add(index as i64)), keeps_zero)
        }
    };
    Scaling {
        scale: entry.scale,
        zero: entry.zero,
        blank: entry.blank.and_then(|blank| blank.try_into().ok()),
        seed,
        keeps_zero,
    }
}

fn fill<const SIZE: usize>(out: &mut [u8], values: impl Iterator<Item = [u8; SIZE]>) {
    for (out, value) in out.as_chunks_mut().0.iter_mut().zip(values) {
        *out = value;
    }
}

/// The bytes of each of the `pixels` values in `bytes`.
fn width(bytes: &[u8], pixels: usize) -> Result<usize> {
    ([1, 2, 4, 8].into_iter())
        .find(|width| width * pixels == bytes.len())
        .ok_or(WRONG_LENGTH)
}

fn inflate(tile: &[u8], pixels: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity((4 * pixels).min(4 * tile.len()));
    let mut decoder = MultiGzDecoder::new(tile).take(8 * pixels as u64 + 1);
    decoder
        .read_to_end(&mut bytes)
        .map_err(|_| "its gzip data are corrupt")?;
    Ok(bytes)
}

/// GZIP_2 stores the first byte of every value, then the second, and so on.
fn unshuffle(planes: &[u8], pixels: usize) -> Result<Vec<u8>> {
    fn interleave<const WIDTH: usize>(planes: &[u8], pixels: usize) -> Vec<u8> {
        let planes: [&[u8]; WIDTH] = std::array::from_fn(|byte| &planes[byte * pixels..][..pixels]);
        let values = (0..pixels).map(|pixel| planes.map(|plane| plane[pixel]));
        values.collect::<Vec<_>>().into_flattened()
    }
    Ok(match width(planes, pixels)? {
        1 => planes.to_vec(),
        2 => interleave::<2>(planes, pixels),
        4 => interleave::<4>(planes, pixels),
        _ => interleave::<8>(planes, pixels),
    })
}
