//! An array of Zarr 2 as xarray writes it.

use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::dataset::codec::Codec;
use crate::dataset::{indices, text_of};
use crate::storage::Store;
use crate::{Error, Result};

const CONCURRENT_READS: usize = 32;
/// The most that an array other than `SKY`, or a chunk of one, may hold.
const MAX_BYTES: usize = 1 << 30;

#[derive(Debug, Deserialize)]
struct Metadata {
    shape: Vec<usize>,
    chunks: Vec<usize>,
    dtype: String,
    compressor: Value,
    fill_value: Value,
    order: String,
    filters: Option<Vec<Value>>,
    dimension_separator: Option<String>,
}

/// An array's description.
#[derive(Debug)]
pub struct Array {
    store: Store,
    name: &'static str,
    pub dimensions: Vec<String>,
    pub shape: Vec<usize>,
    pub chunks: Vec<usize>,
    pub dtype: String,
    pub codec: Codec,
    /// Whether a chunk that is absent stands for NaN.
    pub fills_nan: bool,
    pub attributes: Value,
}

impl Array {
    /// `None` if the store has no such array.
    pub async fn find(store: &Store, name: &'static str) -> Result<Option<Self>> {
        let refuse = |what: String| Error::input(what).about(store.location().join(name));
        let document = async |file: &str| {
            let Some(object) = store.get(&format!("{name}/{file}")).await? else {
                return Ok(Value::Null);
            };
            // Python writes a bare NaN, which is no JSON.
            let text = String::from_utf8_lossy(&object.bytes).replace(": NaN", ": null");
            serde_json::from_str(&text).map_err(|error| refuse(format!("{file}: {error}")))
        };
        let (metadata, attributes): (Value, Value) =
            futures::try_join!(document(".zarray"), document(".zattrs"))?;
        let metadata = Option::<Metadata>::deserialize(metadata);
        let Some(it) = metadata.map_err(|error| refuse(format!(".zarray: {error}")))? else {
            return Ok(None);
        };
        let dimensions = Vec::<String>::deserialize(&attributes["_ARRAY_DIMENSIONS"]);
        let dimensions = dimensions.unwrap_or_default();
        // A Blosc chunk says itself how it was compressed.
        let codec = match (&it.compressor, it.compressor["id"].as_str()) {
            (Value::Null, _) => "none",
            (_, Some(id @ ("blosc" | "zstd"))) => id,
            (other, _) => return Err(refuse(format!("got {other}, expected Blosc or zstd"))),
        };
        let is_plain = it.order == "C"
            && it.filters.is_none_or(|filters| filters.is_empty())
            && it.dimension_separator.is_none_or(|it| it == ".")
            && [it.chunks.len(), dimensions.len()] == [it.shape.len(); 2]
            && !it.chunks.contains(&0);
        if !is_plain {
            let expected = "named dimensions in C order, no filters, and dots in the chunks' names";
            return Err(refuse(format!("expected {expected}")));
        }
        Ok(Some(Self {
            store: store.clone(),
            name,
            dimensions,
            shape: it.shape,
            chunks: it.chunks,
            dtype: it.dtype,
            codec: codec.parse()?,
            fills_nan: it.fill_value == "NaN",
            attributes,
        }))
    }

    /// An error that names the array.
    pub fn refuse(&self, what: impl std::fmt::Display) -> Error {
        Error::input(what).about(self.store.location().join(self.name))
    }

    /// All of an array of 64-bit floats, in C order.
    pub async fn floats(&self) -> Result<Vec<f64>> {
        if self.dtype != "<f8" {
            return Err(self.refuse(format!("got the type {}, expected <f8", self.dtype)));
        }
        Ok(bytemuck::pod_collect_to_vec(
            &self.read(&f64::NAN.to_le_bytes()).await?,
        ))
    }

    /// All of an array of ASCII text, in C order.
    pub async fn texts(&self) -> Result<Vec<String>> {
        let width = |prefix| self.dtype.strip_prefix(prefix)?.parse::<u16>().ok();
        let (letter, width) = match (width("|S"), width("<U")) {
            (Some(width @ 1..), _) => (1, usize::from(width)),
            (_, Some(width @ 1..)) => (4, usize::from(width)),
            _ => return Err(self.refuse(format!("got the type {}, expected text", self.dtype))),
        };
        let bytes = self.read(&vec![0; letter * width]).await?;
        let letters = bytes.into_iter().step_by(letter).collect_vec();
        Ok(letters.chunks(width).map(text_of).collect())
    }

    /// `blank` is the value in a chunk that is absent.
    async fn read(&self, blank: &[u8]) -> Result<Vec<u8>> {
        let (size, rank) = (blank.len(), self.shape.len());
        let bytes = |lengths: &[usize]| {
            let bytes = lengths
                .iter()
                .try_fold(size, |bytes, &n| bytes.checked_mul(n.max(1)));
            let too_large = || self.refuse("expected at most 4 dimensions and 1 GiB");
            bytes
                .filter(|&bytes| rank <= 4 && bytes <= MAX_BYTES)
                .ok_or_else(too_large)
        };
        let (_, chunk_bytes) = (bytes(&self.shape)?, bytes(&self.chunks)?);
        let padded = |lengths: &[usize]| -> [usize; 4] {
            std::array::from_fn(|i| lengths.get(i).copied().unwrap_or(1))
        };
        let (shape, chunks) = (padded(&self.shape), padded(&self.chunks));
        let mut values = blank.repeat(shape.iter().product());
        let read = |chunk: [usize; 4]| async move {
            let key = format!("{}/{}", self.name, chunk[..rank.max(1)].iter().join("."));
            let decode = |object: crate::storage::Object| {
                let raw = self.codec.decode(&object.bytes, chunk_bytes);
                raw.map_err(|error| error.about(self.store.location().join(&key)))
            };
            Result::<_>::Ok((chunk, self.store.get(&key).await?.map(decode).transpose()?))
        };
        let all = indices::<4>(std::array::from_fn(|i| 0..shape[i].div_ceil(chunks[i])));
        let mut reads = stream::iter(all)
            .map(read)
            .buffered(CONCURRENT_READS)
            .boxed();
        while let Some((chunk, raw)) = reads.try_next().await? {
            let places = indices::<4>(std::array::from_fn(|i| {
                chunk[i] * chunks[i]..(chunk[i] + 1) * chunks[i]
            }));
            for (place, value) in places.zip(raw.unwrap_or_default().chunks(size)) {
                if (0..4).all(|i| place[i] < shape[i]) {
                    let at = (0..4).fold(0, |at, i| at * shape[i] + place[i]);
                    values[at * size..][..size].copy_from_slice(value);
                }
            }
        }
        Ok(values)
    }
}
