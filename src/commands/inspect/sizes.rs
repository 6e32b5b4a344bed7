//! What each array takes in storage, from one listing.

use std::collections::HashMap;

use futures::TryStreamExt;
use serde::Serialize;

use super::ArrayInfo;
use crate::Result;
use crate::storage::Store;

/// The objects that hold an array's values.
#[derive(Clone, Debug, Serialize)]
pub struct Sizes {
    /// How many there are.
    pub objects: usize,
    /// Their size in all.
    pub stored_bytes: u64,
    /// The size of the values in them over `stored_bytes`.
    pub ratio: Option<f64>,
    /// The smallest one's size.
    pub min: u64,
    /// The middle one's size.
    pub median: u64,
    /// The largest one's size.
    pub max: u64,
}

/// Gives each of `arrays` its sizes.
pub async fn measure(store: &Store, arrays: &mut [ArrayInfo]) -> Result<()> {
    let mut found: HashMap<String, Vec<u64>> = HashMap::new();
    found.extend(arrays.iter().map(|array| (array.name.clone(), Vec::new())));
    let mut listing = store.list("");
    while let Some(entry) = listing.try_next().await? {
        // A chunk's key may have folders of its own.
        let slashes = entry.key.match_indices('/').map(|(at, _)| (at, at + 1));
        for (end, rest) in slashes.chain([(0, 0)]) {
            let is_chunk = (entry.key[rest..].chars()).all(|it| "0123456789c./".contains(it));
            if let (true, Some(sizes)) = (is_chunk, found.get_mut(&entry.key[..end])) {
                sizes.push(entry.size);
                break;
            }
        }
    }
    for array in arrays {
        let mut sizes = found.remove(&array.name).unwrap_or_default();
        sizes.sort_unstable();
        let stored_bytes = sizes.iter().sum();
        // Chunks that were never written hold nothing, and must not pass for compression.
        let share = sizes.len() as f64 / array.object_count as f64;
        let ratio = array
            .bytes()
            .map(|bytes| bytes as f64 * share / stored_bytes as f64);
        let size_at = |rank: usize| sizes.get(rank).copied().unwrap_or(0);
        array.sizes = Some(Sizes {
            objects: sizes.len(),
            stored_bytes,
            ratio: ratio.filter(|ratio| ratio.is_finite()),
            min: size_at(0),
            median: size_at(sizes.len() / 2),
            max: size_at(sizes.len().saturating_sub(1)),
        });
    }
    Ok(())
}
