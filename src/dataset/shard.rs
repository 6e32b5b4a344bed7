//! Zarr v3 shards: encoded chunks, then their index with a CRC-32C.
#![allow(unused_variables)]

use std::ops::Range;

use bytes::Bytes;

use crate::Result;

/// The parts of a shard, with no copy. `chunks` are in C order; a salt is a gap that no entry points to.
pub fn assemble(chunks: Vec<Option<Bytes>>, salt: Option<u64>) -> Vec<Bytes> {
    todo!()
}

/// The length of the index at the end of a shard of `count` chunks.
pub fn index_len(count: usize) -> usize {
    todo!()
}

/// Where each chunk lies. A wrong length or checksum is `ErrorKind::Damaged`.
pub fn read_index(index: &[u8], count: usize) -> Result<Vec<Option<Range<u64>>>> {
    todo!()
}

/// The `codecs` of a sharded array whose chunks have `chunk_shape` and use `inner`.
pub fn v3_codecs(chunk_shape: &[usize], inner: serde_json::Value) -> serde_json::Value {
    todo!()
}
