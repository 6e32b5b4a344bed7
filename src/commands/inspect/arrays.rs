//! An array's metadata, of either Zarr format, as one description.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Value, json};
use zarrs::metadata::v2::ArrayMetadataV2;
use zarrs::metadata::v3::ArrayMetadataV3;

use super::Sizes;
use crate::report::Notices;

/// One array of any Zarr store.
#[derive(Clone, Debug, Default, Serialize)]
pub struct ArrayInfo {
    /// Its path in the store.
    pub name: String,
    /// Empty where they have no names.
    pub dimensions: Vec<String>,
    /// The length of each dimension.
    pub shape: Vec<u64>,
    /// The smallest piece that can be read.
    pub chunks: Vec<u64>,
    /// The piece in one object, if that is several chunks.
    pub shards: Option<Vec<u64>>,
    /// How many chunks cover the shape.
    pub chunk_count: u64,
    /// How many objects cover the shape.
    pub object_count: u64,
    /// As the metadata spells it.
    pub dtype: String,
    /// As `--codec` spells it, with any filters before it.
    pub codec: String,
    /// Bytes per value, if that is fixed.
    pub item_size: Option<u64>,
    /// What a listing showed.
    pub sizes: Option<Sizes>,
}

fn product(lengths: impl IntoIterator<Item = u64>) -> u64 {
    lengths.into_iter().fold(1, u64::saturating_mul)
}

impl ArrayInfo {
    /// The size of all values before encoding.
    pub(super) fn bytes(&self) -> Option<u64> {
        Some(product(self.shape.iter().copied()).saturating_mul(self.item_size?))
    }

    /// The size of one object's values before encoding.
    pub(super) fn object_bytes(&self) -> Option<u64> {
        let object = self.shards.as_ref().unwrap_or(&self.chunks);
        Some(product(object.iter().copied()).saturating_mul(self.item_size?))
    }

    fn count(&self, piece: &[u64]) -> u64 {
        let lengths = self.shape.iter().zip(piece);
        product(lengths.map(|(length, piece)| length.div_ceil(*piece.max(&1))))
    }
}

/// The arrays, largest first. One whose metadata makes no sense becomes a notice.
pub fn describe(documents: BTreeMap<String, Value>, notices: &mut Notices) -> Vec<ArrayInfo> {
    let mut arrays = Vec::new();
    for (name, document) in documents {
        let array = match document["zarr_format"].as_u64() {
            Some(2) => serde_json::from_value(document).map(v2),
            _ => serde_json::from_value(document).and_then(v3),
        };
        match array {
            Ok(array) => arrays.push(ArrayInfo {
                name,
                chunk_count: array.count(&array.chunks),
                object_count: array.count(array.shards.as_ref().unwrap_or(&array.chunks)),
                ..array
            }),
            Err(error) => notices.add(format!("the metadata is not understood ({error})"), name),
        }
    }
    arrays.sort_by_key(|array| Reverse((array.shape.len() > 4, array.bytes())));
    arrays
}

/// Each named dimension with the length that the first array to have it gives it.
pub fn dimensions(arrays: &[ArrayInfo]) -> Vec<(String, u64)> {
    let all = arrays
        .iter()
        .flat_map(|it| it.dimensions.iter().zip(&it.shape));
    let all = all.unique_by(|(name, _)| *name);
    all.map(|(name, length)| (name.clone(), *length)).collect()
}

fn names(names: &Value) -> Vec<String> {
    serde_json::from_value(names.clone()).unwrap_or_default()
}

fn v2(array: ArrayMetadataV2) -> ArrayInfo {
    let dtype = array.dtype.to_string();
    // NumPy's spelling: byte order, kind, size, and for times a unit.
    let size = dtype
        .get(2..)
        .and_then(|rest| rest.split('[').next()?.parse::<u64>().ok());
    let per_unit = if dtype.get(1..2) == Some("U") { 4 } else { 1 };
    let codecs = array.filters.iter().flatten().chain(&array.compressor);
    ArrayInfo {
        dimensions: (array.attributes.get("_ARRAY_DIMENSIONS")).map_or(Vec::new(), names),
        chunks: array.chunks.iter().map(|length| length.get()).collect(),
        codec: spell(codecs.map(|codec| (codec.id().to_owned(), json!(codec.configuration())))),
        item_size: size.map(|size| size.saturating_mul(per_unit)),
        shape: array.shape,
        dtype,
        ..ArrayInfo::default()
    }
}

fn v3(array: ArrayMetadataV3) -> serde_json::Result<ArrayInfo> {
    let shape_in = |settings: &Value| serde_json::from_value(settings["chunk_shape"].clone());
    let object = shape_in(&json!(array.chunk_grid.configuration()))?;
    let sharding = array
        .codecs
        .iter()
        .find(|it| it.name() == "sharding_indexed");
    let (chunks, shards, codecs) = match sharding.map(|codec| json!(codec.configuration())) {
        Some(inner) => {
            let codecs = serde_json::from_value(inner["codecs"].clone())?;
            (shape_in(&inner)?, Some(object), codecs)
        }
        None => (object, None, array.codecs),
    };
    let dtype = array.data_type.name();
    let bits = dtype
        .trim_start_matches(char::is_alphabetic)
        .parse::<u64>()
        .ok();
    let length = json!(array.data_type.configuration())["length_bytes"].as_u64();
    let codecs = codecs.iter().filter(|codec| codec.name() != "bytes");
    Ok(ArrayInfo {
        dimensions: names(&json!(array.dimension_names)),
        codec: spell(codecs.map(|codec| (codec.name().to_owned(), json!(codec.configuration())))),
        item_size: match dtype {
            "bool" => Some(1),
            "numpy.datetime64" | "numpy.timedelta64" => Some(8),
            _ => length.or(bits.map(|bits| bits.div_ceil(8))),
        },
        dtype: dtype.to_owned(),
        shape: array.shape,
        chunks,
        shards,
        ..ArrayInfo::default()
    })
}

fn spell(codecs: impl Iterator<Item = (String, Value)>) -> String {
    let spell = |(name, settings): (String, Value)| match (&settings["cname"], &settings["level"]) {
        (Value::String(inner), _) => {
            let shuffle = match &settings["shuffle"] {
                Value::String(word) => word,
                number => match number.as_i64() {
                    Some(0) => "noshuffle",
                    Some(1) => "shuffle",
                    Some(2) => "bitshuffle",
                    _ => "autoshuffle",
                },
            };
            format!("{name}-{inner}:{}:{shuffle}", settings["clevel"])
        }
        (_, Value::Number(level)) => format!("{name}:{level}"),
        _ => name,
    };
    let text = codecs.map(spell).join(" + ");
    if text.is_empty() { "none".into() } else { text }
}
