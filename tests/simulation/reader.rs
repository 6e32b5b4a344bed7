//! Reads a store as any Zarr reader would, with none of the crate's code.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde_json::Value;

use crate::bucket::Objects;

/// The consolidated metadata of each format.
pub const ROOTS: [&str; 2] = ["zarr.json", ".zmetadata"];

/// The arrays that the consolidated metadata shows.
#[derive(Default)]
pub struct View(pub BTreeMap<String, Array>);

/// The values in C order, and the keys that were asked for to get them.
pub struct Array {
    pub metadata: Value,
    pub shape: Vec<usize>,
    pub numbers: Vec<f64>,
    pub texts: Vec<String>,
    keys: BTreeSet<String>,
}

#[derive(Clone, Copy)]
enum Element {
    Float(usize),
    Text(usize),
}

impl View {
    /// Reads again what a change to `key` bears on. Tells whether there was any such thing.
    pub fn update(&mut self, objects: &Objects, key: &str) -> Result<bool, String> {
        if !ROOTS.contains(&key) {
            let Some((name, array)) = self.0.iter_mut().find(|it| it.1.keys.contains(key)) else {
                return Ok(false);
            };
            *array = Array::read(objects, name, array.metadata.clone())?;
            return Ok(true);
        }
        let mut old = std::mem::take(&mut self.0);
        let mut lengths = BTreeMap::new();
        for (name, metadata, dimensions) in members(objects)? {
            let array = match old.remove(&name) {
                Some(array) if array.metadata == metadata => array,
                _ => Array::read(objects, &name, metadata)?,
            };
            for (dimension, length) in dimensions.into_iter().zip_eq(&array.shape) {
                if lengths.entry(dimension).or_insert(*length) != length {
                    return Err(format!("{name} disagrees with another array on a length"));
                }
            }
            self.0.insert(name, array);
        }
        Ok(true)
    }
}

/// Each array's name, metadata and dimensions.
fn members(objects: &Objects) -> Result<Vec<(String, Value, Vec<String>)>, String> {
    let Some(root) = ROOTS.iter().find_map(|key| objects.get(*key)) else {
        return Ok(Vec::new());
    };
    let root: Value = serde_json::from_slice(root).map_err(|error| error.to_string())?;
    let documents = &root.get("consolidated_metadata").unwrap_or(&root)["metadata"];
    let member = |(key, document): (&String, &Value)| {
        let (name, dimensions) = match key.strip_suffix("/.zarray") {
            Some(name) => (
                name,
                &documents[format!("{name}/.zattrs")]["_ARRAY_DIMENSIONS"],
            ),
            None => (key.as_str(), document.get("dimension_names")?),
        };
        let dimensions = dimensions.as_array()?.iter().map(Value::to_string);
        Some((name.to_owned(), document.clone(), dimensions.collect()))
    };
    let documents = documents.as_object().ok_or("the root has no members")?;
    Ok(documents.iter().filter_map(member).collect())
}

pub fn lengths(list: &Value) -> Vec<usize> {
    let list = list.as_array().expect("a shape is a list").iter();
    list.map(|length| length.as_u64().unwrap() as usize)
        .collect()
}

fn element(metadata: &Value) -> Element {
    let kind = metadata.get("dtype").unwrap_or(&metadata["data_type"]);
    match kind.as_str() {
        Some("<f4" | "float32") => Element::Float(4),
        Some("<f8" | "float64") => Element::Float(8),
        Some(text) => {
            let letter = if text.starts_with("<U") { 4 } else { 1 };
            Element::Text(letter * text[2..].parse::<usize>().unwrap())
        }
        None => Element::Text(kind["configuration"]["length_bytes"].as_u64().unwrap() as usize),
    }
}

impl Array {
    fn read(objects: &Objects, name: &str, metadata: Value) -> Result<Self, String> {
        let (prefix, object) = match metadata.get("chunks") {
            Some(chunks) => ("", lengths(chunks)),
            None => (
                "c.",
                lengths(&metadata["chunk_grid"]["configuration"]["chunk_shape"]),
            ),
        };
        let sharding = Some(&metadata["codecs"][0])
            .filter(|codec| codec["name"] == "sharding_indexed")
            .map(|codec| &codec["configuration"]);
        let chunk = sharding.map_or(object.clone(), |it| lengths(&it["chunk_shape"]));
        let codec = match metadata.get("compressor") {
            Some(compressor) => compressor["id"].as_str(),
            None => sharding.unwrap_or(&metadata)["codecs"][1]["name"].as_str(),
        };
        let (shape, element) = (lengths(&metadata["shape"]), element(&metadata));
        let (Element::Float(size) | Element::Text(size)) = element;
        let per_object = chunk.iter().product::<usize>();
        let (chunk_bytes, per_object) = (
            per_object * size,
            object.iter().product::<usize>() / per_object,
        );

        let (mut numbers, mut texts, mut keys) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut decoded = BTreeMap::new();
        for index in shape
            .iter()
            .map(|length| 0..*length)
            .multi_cartesian_product()
        {
            let (mut which, mut rank, mut at) = ([0; 5], 0, 0);
            for (i, n) in index.iter().enumerate() {
                which[i] = n / object[i];
                rank = rank * (object[i] / chunk[i]) + n % object[i] / chunk[i];
                at = at * chunk[i] + n % chunk[i];
            }
            let raw = decoded.entry((which, rank)).or_insert_with(|| {
                let key = format!("{name}/{prefix}{}", which[..index.len()].iter().format("."));
                let stored = match (objects.get(&key), sharding) {
                    (Some(shard), Some(_)) => in_shard(shard, per_object, rank),
                    (stored, _) => Some(stored.map(|stored| &stored[..])),
                };
                keys.insert(key);
                match stored? {
                    Some(stored) => decode(codec, stored, chunk_bytes).map(Some),
                    None => Some(None),
                }
            });
            let raw = raw
                .as_ref()
                .ok_or_else(|| format!("{name} is unreadable at {index:?}"))?;
            match (element, raw.as_ref().map(|raw| &raw[at * size..][..size])) {
                (Element::Float(_), None) => numbers.push(f64::NAN),
                (Element::Float(4), Some(bytes)) => {
                    numbers.push(f32::from_le_bytes(bytes.try_into().unwrap()).into())
                }
                (Element::Float(_), Some(bytes)) => {
                    numbers.push(f64::from_le_bytes(bytes.try_into().unwrap()))
                }
                (Element::Text(_), None) => return Err(format!("{name} lacks {index:?}")),
                (Element::Text(_), Some(bytes)) => texts.push(text(bytes)),
            }
        }
        Ok(Self {
            metadata,
            shape,
            numbers,
            texts,
            keys,
        })
    }
}

/// ASCII, in bytes or in UTF-32, padded with zeros.
fn text(bytes: &[u8]) -> String {
    let words = bytes.chunks(4).take_while(|word| word[0] != 0).count();
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(4 * words)]);
    text.split('\0').collect()
}

/// `None` if the shard is damaged, and `Some(None)` if it leaves the chunk out.
fn in_shard(shard: &[u8], count: usize, rank: usize) -> Option<Option<&[u8]>> {
    let (index, checksum) = shard[shard.len().checked_sub(16 * count + 4)?..].split_at(16 * count);
    (crc32c::crc32c(index).to_le_bytes() == checksum).then_some(())?;
    let word = |at: usize| u64::from_le_bytes(index.as_chunks().0[2 * rank + at]);
    match word(0) {
        u64::MAX => Some(None),
        start => shard
            .get(start as usize..(start + word(1)) as usize)
            .map(Some),
    }
}

fn decode(codec: Option<&str>, stored: &[u8], length: usize) -> Option<Vec<u8>> {
    let raw = match codec {
        None => stored.to_vec(),
        Some("zstd") => zstd::bulk::decompress(stored, length).ok()?,
        Some("blosc") => {
            let (mut raw, mut stated) = (vec![0u8; length], 0);
            let (from, to) = (stored.as_ptr().cast(), raw.as_mut_ptr().cast());
            // SAFETY: the frame is validated against its length before it is read, and at most
            // `length` bytes are written.
            let is_whole = unsafe {
                blosc_src::blosc_cbuffer_validate(from, stored.len(), &mut stated) == 0
                    && blosc_src::blosc_decompress_ctx(from, to, length, 1) as usize == length
            };
            is_whole.then_some(raw)?
        }
        Some(other) => unreachable!("no schedule uses {other}"),
    };
    (raw.len() == length).then_some(raw)
}
