//! How a chunk's bytes are compressed.

mod blosc;
mod part;
mod scratch;
mod spelling;
#[cfg(test)]
mod tests;
mod zstd;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use self::blosc::{Blosc, Compressor, Shuffle};
pub use self::part::Part;
use self::scratch::Scratch;
use crate::{Error, Result};

/// How many bytes of rows are asked for at once. They stay in the L2 cache until they are encoded.
const STRIP_LEN: usize = 512 << 10;

/// Written as `blosc-zstd:3:bitshuffle`, `zstd:3` or `none`, in JSON too. The default is Blosc lz4, level 5, byte shuffle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Codec(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Blosc(Blosc),
    Zstd { level: u8 },
    None,
}

/// A chunk as `count` rows of `bytes` bytes, made of items of `item` bytes.
#[derive(Clone, Copy, Debug)]
pub struct RowShape {
    pub count: usize,
    pub bytes: usize,
    pub item: usize,
}

/// Takes a chunk's bytes in order.
type Sink<'a> = &'a mut dyn FnMut(&[u8]);

impl Default for Codec {
    fn default() -> Self {
        Self::blosc(Compressor::Lz4, 5, Shuffle::Byte)
    }
}

impl Codec {
    fn blosc(compressor: Compressor, level: u8, shuffle: Shuffle) -> Self {
        Self(Kind::Blosc(Blosc {
            compressor,
            level,
            shuffle,
        }))
    }

    /// What `--quantize` picks.
    pub fn for_quantized() -> Self {
        Self::blosc(Compressor::Zstd, 3, Shuffle::Bit)
    }

    /// For the small per-plane arrays, which are mostly text and padding. Always Blosc.
    pub fn for_tables() -> Self {
        Self::blosc(Compressor::Zstd, 1, Shuffle::None)
    }

    /// Encodes a chunk that `fill` supplies: it gets ascending ranges of whole rows, each once, with a buffer
    /// of just their size that is aligned to 8 bytes and holds garbage. The same input gives the same bytes.
    pub fn encode_rows(
        &self,
        shape: RowShape,
        fill: &mut dyn FnMut(Range<usize>, &mut [u8]),
    ) -> Result<Vec<u8>> {
        let length = shape.count.saturating_mul(shape.bytes);
        self.encode_from(length, shape.item, &mut |sink| {
            // A power of two suits the vectors of the kernels that fill the rows.
            let step = 1 << (STRIP_LEN / shape.bytes.max(1)).max(1).ilog2();
            let mut scratch = Scratch::take();
            for start in (0..shape.count).step_by(step) {
                let rows = start..shape.count.min(start + step);
                let strip = scratch.bytes(rows.len() * shape.bytes);
                fill(rows, strip);
                sink(strip);
            }
        })
    }

    /// Encodes a chunk that is already in memory.
    pub fn encode(&self, raw: &[u8], item: usize) -> Result<Vec<u8>> {
        self.encode_from(raw.len(), item, &mut |sink| sink(raw))
    }

    fn encode_from(
        &self,
        length: usize,
        item: usize,
        source: &mut dyn FnMut(Sink),
    ) -> Result<Vec<u8>> {
        let mut encoded = match self.0 {
            Kind::Blosc(blosc) => blosc.encode(length, item, source)?,
            Kind::Zstd { level } => zstd::encode(level, length, source)?,
            Kind::None => {
                let mut raw = allocate(length)?;
                source(&mut |bytes| raw.extend_from_slice(bytes));
                raw
            }
        };
        // A chunk that shrank a lot is cheap to move, and may wait long for its upload.
        if encoded.len() < encoded.capacity() / 2 {
            let mut small = Vec::with_capacity(encoded.len() + zstd::SALT_LEN);
            small.extend_from_slice(&encoded);
            encoded = small;
        }
        Ok(encoded)
    }

    /// The most memory that `encode_rows` uses beside its output, for a chunk of `raw` bytes
    /// whose rows are at most 512 KiB long. A longer row adds its own length.
    pub fn scratch(&self, raw: usize) -> usize {
        raw.min(STRIP_LEN)
            + match self.0 {
                Kind::Blosc(blosc) => blosc.scratch(raw),
                Kind::Zstd { level } => zstd::scratch(level, raw),
                Kind::None => 0,
            }
    }

    /// Anything but exactly `length` bytes is `ErrorKind::Damaged`.
    pub fn decode(&self, encoded: &[u8], length: usize) -> Result<Vec<u8>> {
        self.decode_range(encoded, length, 0..length)
    }

    /// The bytes `wanted` of a chunk of `length` bytes. Blosc decodes only the blocks that hold them.
    pub fn decode_range(
        &self,
        encoded: &[u8],
        length: usize,
        wanted: Range<usize>,
    ) -> Result<Vec<u8>> {
        match self.0 {
            Kind::Blosc(_) => blosc::decode(encoded, length, wanted),
            Kind::Zstd { .. } => {
                let mut raw = zstd::decode(encoded, length)?;
                raw.truncate(wanted.end);
                raw.drain(..wanted.start);
                raw.shrink_to_fit();
                Ok(raw)
            }
            Kind::None => {
                expect_length("a chunk", encoded.len(), length)?;
                Ok(encoded[wanted].to_vec())
            }
        }
    }

    /// Makes the bytes, and so the ETag, particular to `salt` without changing what any reader decodes.
    /// Replaces an earlier salt. `none` has no room for one and stays as it is, as do damaged bytes.
    pub fn salt(&self, encoded: &mut Vec<u8>, salt: u64) {
        match self.0 {
            Kind::Blosc(blosc) => blosc.salt(encoded, salt),
            Kind::Zstd { .. } => zstd::salt(encoded, salt),
            Kind::None => {}
        }
    }

    /// The salt, if there is one.
    pub fn salt_of(&self, encoded: &[u8]) -> Option<u64> {
        match self.0 {
            Kind::Blosc(_) => blosc::salt_of(encoded),
            Kind::Zstd { .. } => zstd::salt_of(encoded),
            Kind::None => None,
        }
    }
}

/// An empty vector with room for `length` bytes, which come from metadata or from a user.
fn allocate(length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length).map_err(|_| {
        Error::usage(format!("a chunk of {length} bytes does not fit in memory"))
            .with_help("choose smaller chunks")
    })?;
    Ok(bytes)
}

fn expect_length(what: &str, got: usize, expected: usize) -> Result<()> {
    if got == expected {
        return Ok(());
    }
    Err(Error::damaged(format!(
        "got {what} of {got} bytes, expected {expected}"
    )))
}
