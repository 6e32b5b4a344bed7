//! Finds the metadata of every array in a Zarr store.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use futures::{StreamExt, TryStreamExt, future, stream};
use regex_lite::{Captures, Regex};
use serde_json::Value;

use crate::dataset::{Format, Journal, metadata};
use crate::storage::Store;
use crate::{Error, Result};

const CONCURRENT_READS: usize = 32;

/// A string, or what Python writes for a number that JSON lacks.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#).expect("the pattern is valid")
});

/// A store's arrays.
pub struct Found {
    pub format: Format,
    pub consolidated: bool,
    /// By path, with the attributes inside in either format.
    pub arrays: BTreeMap<String, Value>,
}

/// The arrays as readers see them once all that is committed is published.
pub fn of_journal(journal: &Journal) -> Result<Found> {
    let (key, root) = &metadata::documents(journal, None)?.root[0];
    Ok(consolidated(&parse(key, root)?).expect("the root is consolidated"))
}

/// Without consolidated metadata, only a listing tells which arrays there are.
pub async fn find(store: &Store) -> Result<Found> {
    let read = async |key: String| {
        let Some(object) = store.get(&key).await? else {
            return Result::Ok(None);
        };
        let document = parse(&key, &object.bytes).map_err(|error| error.about(store.location()))?;
        Ok(Some((key, document)))
    };
    let roots = [".zmetadata", "zarr.json", ".zgroup", ".zarray", ".zattrs"];
    let roots = future::try_join_all(roots.map(|key| read(key.into()))).await?;
    let mut documents: BTreeMap<_, _> = roots.into_iter().flatten().collect();
    if let Some(found) = documents.values().find_map(consolidated) {
        return Ok(found);
    }
    if documents.is_empty() {
        return Err(
            Error::input(format!("there is no Zarr store at {}", store.location())).with_help(
                "give the folder that holds .zgroup or zarr.json; its name often ends in .zarr",
            ),
        );
    }
    let format = match documents.contains_key("zarr.json") {
        true => Format::V3,
        false => Format::V2,
    };
    let is_one_array = arrays_in(format, documents.clone()).contains_key("");
    if !is_one_array {
        let is_document = |key: &str| {
            let names = ["/zarr.json", "/.zarray", "/.zattrs"];
            names.iter().any(|name| key.ends_with(name))
        };
        let listed = store.list("").map_ok(|entry| entry.key);
        let keys = listed.try_filter(|key| future::ready(is_document(key)));
        let reads = stream::iter(keys.try_collect::<Vec<_>>().await?).map(read);
        let members: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        documents.extend(members.into_iter().flatten());
    }
    Ok(Found {
        format,
        consolidated: is_one_array,
        arrays: arrays_in(format, documents),
    })
}

fn parse(key: &str, bytes: &[u8]) -> Result<Value> {
    let quote = |token: &Captures| match token.get(1) {
        Some(number) => format!("\"{}\"", number.as_str()),
        None => token[0].to_owned(),
    };
    serde_json::from_slice(bytes)
        .or_else(|_| {
            serde_json::from_str(&TOKEN.replace_all(&String::from_utf8_lossy(bytes), quote))
        })
        .map_err(|error| Error::damaged(format!("{key} is not JSON: {error}")))
}

fn consolidated(root: &Value) -> Option<Found> {
    let (format, members, suffix) = match root.get("zarr_consolidated_format") {
        Some(_) => (Format::V2, root.get("metadata")?, ""),
        None => (
            Format::V3,
            root.pointer("/consolidated_metadata/metadata")?,
            "/zarr.json",
        ),
    };
    let members = members.as_object()?.iter();
    let documents = members.map(|(key, document)| (format!("{key}{suffix}"), document.clone()));
    Some(Found {
        format,
        consolidated: true,
        arrays: arrays_in(format, documents.collect()),
    })
}

fn arrays_in(format: Format, documents: BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    let array = |(key, document): (&String, &Value)| {
        let (path, file) = key.rsplit_once('/').unwrap_or(("", key));
        let mut array = document.as_object()?.clone();
        match (format, file) {
            (Format::V3, "zarr.json") if document["node_type"] == "array" => {}
            (Format::V2, ".zarray") => {
                let attributes = documents.get(&format!("{}.zattrs", key.strip_suffix(file)?));
                array.extend(attributes.map(|it| ("attributes".into(), it.clone())));
            }
            _ => return None,
        }
        Some((path.to_owned(), array.into()))
    };
    documents.iter().filter_map(array).collect()
}
