//! Zarr v3 shards: encoded chunks, then their index with a CRC-32C.

use std::ops::Range;

use bytes::Bytes;
use serde_json::json;

use crate::{Error, Result};

/// The offset and the length of a chunk that is not there.
const ABSENT: u64 = u64::MAX;
const ENTRY_LEN: usize = 16;
const CHECKSUM_LEN: usize = 4;

/// The parts of a shard, with no copy. `chunks` are in C order; a salt is a gap that no entry points to.
pub fn assemble(chunks: Vec<Option<Bytes>>, salt: Option<u64>) -> Vec<Bytes> {
    let mut tail = Vec::with_capacity(size_of::<u64>() + index_len(chunks.len()));
    tail.extend(salt.into_iter().flat_map(u64::to_le_bytes));
    let gap = tail.len();
    let mut end = 0;
    for chunk in &chunks {
        let entry = chunk.as_ref().map_or([ABSENT; 2], |chunk| {
            let offset = end;
            end += chunk.len() as u64;
            [offset, chunk.len() as u64]
        });
        tail.extend(entry.into_iter().flat_map(u64::to_le_bytes));
    }
    tail.extend(crc32c::crc32c(&tail[gap..]).to_le_bytes());
    chunks.into_iter().flatten().chain([tail.into()]).collect()
}

/// The length of the index at the end of a shard of `count` chunks.
pub fn index_len(count: usize) -> usize {
    count.saturating_mul(ENTRY_LEN).saturating_add(CHECKSUM_LEN)
}

/// Where each chunk lies. A wrong length or checksum is `ErrorKind::Damaged`.
pub fn read_index(index: &[u8], count: usize) -> Result<Vec<Option<Range<u64>>>> {
    if index.len() != index_len(count) {
        return Err(Error::damaged(format!(
            "got a shard index of {} bytes, expected {}",
            index.len(),
            index_len(count)
        )));
    }
    let (entries, checksum) = index.split_at(index.len() - CHECKSUM_LEN);
    if checksum != crc32c::crc32c(entries).to_le_bytes() {
        return Err(Error::damaged("the shard index fails its checksum"));
    }
    let entries = entries.as_chunks().0.as_chunks::<2>().0.iter();
    entries
        .map(|entry| match entry.map(u64::from_le_bytes) {
            [ABSENT, ABSENT] => Ok(None),
            [offset, length] => match offset.checked_add(length) {
                Some(end) => Ok(Some(offset..end)),
                None => Err(Error::damaged(format!(
                    "the shard index has an impossible chunk of {length} bytes at {offset}"
                ))),
            },
        })
        .collect()
}

/// The `codecs` of a sharded array whose chunks have `chunk_shape` and use `inner`.
pub fn v3_codecs(chunk_shape: &[usize], inner: serde_json::Value) -> serde_json::Value {
    json!([{
        "name": "sharding_indexed",
        "configuration": {
            "chunk_shape": chunk_shape,
            "codecs": inner,
            "index_codecs": [
                {"name": "bytes", "configuration": {"endian": "little"}},
                {"name": "crc32c"},
            ],
            "index_location": "end",
        },
    }])
}
