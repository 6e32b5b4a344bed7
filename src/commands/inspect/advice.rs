//! What makes a layout slow or costly in a bucket.

use bytesize::ByteSize;

use super::ArrayInfo;

/// Below this, waiting for an object takes longer than its transfer.
const SMALL_OBJECT: u64 = 1 << 20;
/// So few small objects do no harm.
const FEW_OBJECTS: u64 = 1000;
const LARGE_CHUNK: u64 = 128 << 20;

/// Advice on the store, and on its largest array, which is the first.
pub fn on(arrays: &[ArrayInfo], consolidated: bool) -> Vec<String> {
    let mut advice = Vec::new();
    if !consolidated {
        advice.push(
            "without consolidated metadata, every reader must list the store and read each array's \
             documents; zarr.consolidate_metadata adds it"
                .to_owned(),
        );
    }
    let Some(array) = arrays.first() else {
        return advice;
    };
    let (name, objects) = (&array.name, array.object_count);
    let size = array.object_bytes().unwrap_or(SMALL_OBJECT);
    if size < SMALL_OBJECT && objects > FEW_OBJECTS {
        advice.push(format!(
            "{name} has {objects} objects of at most {}, and each costs a request; `fits2zarr copy` \
             makes larger ones with --chunks, or packs them with --zarr-format 3 --shards",
            ByteSize(size)
        ));
    }
    if size > LARGE_CHUNK && array.shards.is_none() {
        advice.push(format!(
            "reading one value of {name} decodes a chunk of {}; `fits2zarr copy` makes smaller ones \
             with --chunks",
            ByteSize(size)
        ));
    }
    advice
}
