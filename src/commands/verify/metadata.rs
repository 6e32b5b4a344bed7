//! Checks the Zarr documents and the label chunks against the journal.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::future::try_join_all;
use itertools::{Itertools, chain};
use serde_json::Value;

use crate::dataset::metadata::{Documents, documents, label_values, root_keys};
use crate::dataset::{Array, Dataset, Extent, Journal, indices};
use crate::{ErrorKind, Result};

/// The longest value quoted in a message.
const QUOTED: usize = 60;

/// A message for each object that is wrong.
///
/// A writer publishes one document after another, and may be killed between them. So each may show
/// any extent from what was published before it was read to what was committed after.
pub async fn check(dataset: &Dataset) -> Result<Vec<String>> {
    let Some(least) = dataset.journal.published else {
        return Ok(Vec::new());
    };
    let keys = json_of(&dataset.journal, least)?.into_keys().collect_vec();
    let found = try_join_all(keys.iter().map(|key| dataset.store.get(key))).await?;
    let journal = Dataset::open(&dataset.store, &dataset.cpu).await?.journal;
    let mut faults = Vec::new();
    let mut visible = least;
    for (key, found) in keys.iter().zip(found) {
        let fault = match found.map(|object| serde_json::from_slice::<Value>(&object.bytes)) {
            None => Some("it is missing".to_owned()),
            Some(Err(error)) => Some(format!("it is not JSON: {error}")),
            Some(Ok(found)) => {
                let shown = shown_extent(key, &found, least, journal.committed);
                if key == root_keys(journal.layout.zarr_format)[0] {
                    visible = shown;
                }
                let expected = json_of(&journal, shown)?.remove(key).unwrap_or_default();
                difference(
                    "",
                    &found,
                    &serde_json::from_slice(&expected).unwrap_or_default(),
                )
            }
        };
        faults.extend(fault.map(|fault| format!("{key}: {fault}")));
    }
    let shown = &showing(&journal, visible);
    let labels = Array::LABELS.map(|array| check_labels(dataset, shown, array));
    faults.extend(try_join_all(labels).await?.concat());
    Ok(faults)
}

fn showing(journal: &Journal, committed: Extent) -> Journal {
    Journal {
        committed,
        ..journal.clone()
    }
}

/// The documents of a store that shows `extent`, by key.
fn json_of(journal: &Journal, extent: Extent) -> Result<BTreeMap<String, Bytes>> {
    let Documents {
        loose, group, root, ..
    } = documents(&showing(journal, extent), None)?;
    Ok(chain!(loose, group, root).collect())
}

/// The extent from `least` to `most` that is nearest to the one in the document at `key`.
fn shown_extent(key: &str, document: &Value, least: Extent, most: Extent) -> Extent {
    let folder = key.split_once('/').map(|(folder, _)| folder);
    let array = Array::all().find(|array| Some(array.name()) == folder);
    let shape = [
        "/shape",
        "/metadata/SKY~1.zarray/shape",
        "/consolidated_metadata/metadata/SKY/shape",
    ];
    let shape = shape.into_iter().find_map(|path| document.pointer(path));
    let length = |position: usize, least: usize, most: usize| {
        let dimensions = array.unwrap_or(Array::Sky).dimensions();
        let rank = dimensions.iter().position(|&(at, _)| at == position);
        let length = rank.and_then(|rank| shape?[rank].as_u64());
        (length.unwrap_or(0) as usize).max(least).min(most)
    };
    Extent {
        steps: length(0, least.steps, most.steps),
        frequencies: length(1, least.frequencies, most.frequencies),
        polarizations: length(2, least.polarizations, most.polarizations),
    }
}

/// The first place where two documents differ.
fn difference(path: &str, found: &Value, expected: &Value) -> Option<String> {
    let quote = |value: Option<&Value>| match value.map(Value::to_string) {
        None => "nothing".to_owned(),
        Some(text) if text.chars().count() > QUOTED => format!("{text:.QUOTED$}..."),
        Some(text) => text,
    };
    let describe = |path: &str, found, expected| {
        let (found, expected) = (quote(found), quote(expected));
        Some(format!("got {found}{path}, expected {expected}"))
    };
    match (found, expected) {
        _ if found == expected => None,
        (Value::Object(found), Value::Object(expected)) => {
            expected.keys().chain(found.keys()).find_map(|key| {
                let path = match path {
                    "" => format!(" for {key}"),
                    _ => format!("{path} > {key}"),
                };
                match (found.get(key), expected.get(key)) {
                    (Some(found), Some(expected)) => difference(&path, found, expected),
                    (found, expected) => describe(&path, found, expected),
                }
            })
        }
        _ => describe(path, Some(found), Some(expected)),
    }
}

/// Values beyond the extent of `journal` may be those of a later publication.
async fn check_labels(dataset: &Dataset, journal: &Journal, array: Array) -> Result<Vec<String>> {
    let (tiling, values) = (dataset.tiling(array), label_values(journal, array));
    let counts = tiling.object_counts(journal.committed);
    let mut faults = Vec::new();
    for (chunk, expected) in indices(counts.map(|n| 0..n)).zip(values.chunks(tiling.chunk_bytes()))
    {
        let encoded = dataset.encoded_chunk(&tiling, chunk).await?;
        let fault = match encoded.map(|encoded| tiling.decode(&encoded)) {
            None => "the chunk is missing".to_owned(),
            Some(Ok(found)) if found.starts_with(expected) => continue,
            Some(Ok(_)) => "the labels are not those of the journal".to_owned(),
            Some(Err(error)) if error.kind() == ErrorKind::Damaged => error.message().to_owned(),
            Some(Err(error)) => return Err(error),
        };
        faults.push(format!("{}: {fault}", tiling.key(chunk)));
    }
    Ok(faults)
}
