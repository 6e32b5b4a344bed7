//! How a chunk's bytes are compressed.
#![allow(unused_variables, dead_code)]

use std::{fmt, ops::Range, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// Written as `blosc-zstd:3:bitshuffle`, `zstd:3` or `none`, in JSON too. The default is Blosc lz4, level 5, byte shuffle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Codec(());

/// A chunk as `count` rows of `bytes` bytes, made of items of `item` bytes.
#[derive(Clone, Copy, Debug)]
pub struct RowShape {
    pub count: usize,
    pub bytes: usize,
    pub item: usize,
}

impl Codec {
    /// What `--quantize` picks.
    pub fn for_quantized() -> Self {
        todo!()
    }
    /// For the small per-plane arrays, which are mostly text and padding. Always Blosc.
    pub fn for_tables() -> Self {
        todo!()
    }
    /// Encodes a chunk that `fill` supplies: it gets ascending ranges of whole rows, each once, with a buffer
    /// of just their size that is aligned to 8 bytes and holds garbage. The same input gives the same bytes.
    pub fn encode_rows(
        &self,
        shape: RowShape,
        fill: &mut dyn FnMut(Range<usize>, &mut [u8]),
    ) -> Result<Vec<u8>> {
        todo!()
    }
    /// Encodes a chunk that is already in memory.
    pub fn encode(&self, raw: &[u8], item: usize) -> Result<Vec<u8>> {
        todo!()
    }
    /// The most memory that `encode_rows` uses beside its output, for a chunk of `raw` bytes.
    pub fn scratch(&self, raw: usize) -> usize {
        todo!()
    }
    /// Anything but exactly `length` bytes is `ErrorKind::Damaged`.
    pub fn decode(&self, encoded: &[u8], length: usize) -> Result<Vec<u8>> {
        todo!()
    }
    /// Makes the bytes, and so the ETag, particular to `salt` without changing what any reader decodes.
    /// Replaces an earlier salt. `none` has no room for one and stays as it is.
    pub fn salt(&self, encoded: &mut Vec<u8>, salt: u64) {
        todo!()
    }
    /// The salt, if there is one.
    pub fn salt_of(&self, encoded: &[u8]) -> Option<u64> {
        todo!()
    }
    /// The `compressor` of Zarr v2.
    pub fn v2_compressor(&self) -> serde_json::Value {
        todo!()
    }
    /// The `codecs` of Zarr v3, `bytes` included.
    pub fn v3_codecs(&self, item: usize) -> serde_json::Value {
        todo!()
    }
}
impl FromStr for Codec {
    type Err = Error;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}
impl fmt::Display for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}
