//! The Zarr documents and label chunks that show a journal's committed extent to readers.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde_json::{Map, Value, json};

use super::{
    Array, Element, Extent, FORMAT_VERSION, Format, Journal, Layout, Tiling, indices, shard,
};
use crate::sky::Dtype;
use crate::{Result, fits};

/// The objects of a publication, in stages. Each stage is complete before the next begins.
#[derive(Clone, Debug, Default)]
pub struct Documents {
    /// The chunks of [`Array::LABELS`].
    pub labels: Vec<(String, Bytes)>,
    /// What readers without consolidated metadata use.
    pub loose: Vec<(String, Bytes)>,
    /// `.zgroup`, which makes a new store appear to those readers.
    pub group: Vec<(String, Bytes)>,
    /// The consolidated metadata: the commit.
    pub root: Vec<(String, Bytes)>,
}

impl Documents {
    /// The stages in order.
    pub fn stages(&self) -> [&[(String, Bytes)]; 4] {
        [&self.labels, &self.loose, &self.group, &self.root]
    }
}

/// The keys in the root that belong to a store of `format`, consolidated metadata first.
pub fn root_keys(format: Format) -> &'static [&'static str] {
    match format {
        Format::V2 => &[".zmetadata", ".zgroup", ".zattrs"],
        Format::V3 => &["zarr.json"],
    }
}

/// What differs between a store that shows `shown` and one that shows `journal.committed`.
pub fn documents(journal: &Journal, shown: Option<Extent>) -> Result<Documents> {
    let layout = &journal.layout;
    let changed = |tiling: &Tiling| {
        shown.is_none_or(|shown| tiling.shape(shown) != tiling.shape(journal.committed))
    };
    let mut documents = Documents::default();
    let mut consolidated = BTreeMap::new();
    for tiling in layout.arrays().map(|array| layout.tiling(array)) {
        let name = tiling.array.name();
        let files = match layout.zarr_format {
            Format::V2 => vec![
                (
                    ".zarray",
                    v2_array(&tiling, journal.committed),
                    changed(&tiling),
                ),
                (
                    ".zattrs",
                    v2_attributes(layout, tiling.array),
                    shown.is_none(),
                ),
            ],
            Format::V3 => vec![(
                "zarr.json",
                v3_array(layout, &tiling, journal.committed),
                changed(&tiling),
            )],
        };
        for (file, document, is_new) in files {
            let key = format!("{name}/{file}");
            if is_new {
                documents
                    .loose
                    .push((key.clone(), stamped(&document, journal)));
            }
            consolidated.insert(
                if file == "zarr.json" {
                    name.to_owned()
                } else {
                    key
                },
                document,
            );
        }
        if Array::LABELS.contains(&tiling.array) && changed(&tiling) {
            documents.labels.extend(label_chunks(journal, &tiling)?);
        }
    }
    add_root(&mut documents, journal, consolidated, shown.is_none());
    Ok(documents)
}

/// A group with no arrays, which hides a store while it is rebuilt.
pub fn empty_group(journal: &Journal) -> Documents {
    let mut documents = Documents::default();
    add_root(&mut documents, journal, BTreeMap::new(), true);
    documents
}

fn add_root(
    documents: &mut Documents,
    journal: &Journal,
    mut members: BTreeMap<String, Value>,
    is_new: bool,
) {
    let attributes = json!({
        "fits_wcs_header": fits::wcs_header(&journal.layout.grid).to_text(usize::MAX),
        "fits2zarr": {"format_version": FORMAT_VERSION},
    });
    let root = match journal.layout.zarr_format {
        Format::V2 => {
            let group = json!({"zarr_format": 2});
            if is_new {
                documents
                    .loose
                    .push((".zattrs".into(), stamped(&attributes, journal)));
                documents
                    .group
                    .push((".zgroup".into(), stamped(&group, journal)));
            }
            members.extend([(".zattrs".into(), attributes), (".zgroup".into(), group)]);
            json!({"metadata": members, "zarr_consolidated_format": 1})
        }
        Format::V3 => json!({
            "zarr_format": 3,
            "node_type": "group",
            "attributes": attributes,
            "consolidated_metadata": {"kind": "inline", "must_understand": false, "metadata": members},
        }),
    };
    documents.root.push((
        root_keys(journal.layout.zarr_format)[0].into(),
        stamped(&root, journal),
    ));
}

/// Within an epoch shapes only grow, so no document recurs. Across epochs one could, and with it
/// the ETag that a paused publisher holds. The epoch therefore follows in binary, as white space.
fn stamped(document: &Value, journal: &Journal) -> Bytes {
    let stamp = format!("{:b}", journal.epoch)
        .replace('0', "\n")
        .replace('1', " ");
    format!("{document:#}{stamp}").into()
}

/// The values of one of [`Array::LABELS`], before chunking.
pub fn label_values(journal: &Journal, array: Array) -> Vec<u8> {
    let width = journal.layout.tiling(array).element.size() / 4;
    let floats = |values: Vec<f64>| bytemuck::cast_slice(&values).to_vec();
    let texts = |names: Vec<String>| {
        let padded = names
            .iter()
            .flat_map(|name| name.chars().chain(std::iter::repeat('\0')).take(width));
        padded
            .flat_map(|letter| u32::from(letter).to_le_bytes())
            .collect()
    };
    let axes = journal.axes.within(journal.committed);
    match array {
        Array::Frequency => floats(axes.frequencies.iter().map(|hertz| hertz.0).collect()),
        Array::Polarization => texts(axes.polarizations.iter().map(ToString::to_string).collect()),
        Array::L => floats(journal.layout.grid.axis(0)),
        Array::M => floats(journal.layout.grid.axis(1)),
        Array::BeamParam => texts(Array::BEAM_PARAMS.map(String::from).into()),
        Array::Stat => texts(Array::STATS.map(String::from).into()),
        _ => unreachable!("{array:?} holds no labels"),
    }
}

fn label_chunks(journal: &Journal, tiling: &Tiling) -> Result<Vec<(String, Bytes)>> {
    let values = label_values(journal, tiling.array);
    let objects = indices(
        tiling
            .object_counts(journal.committed)
            .map(|count| 0..count),
    );
    let encode = |(object, values): (_, &[u8])| {
        let mut raw = tiling.blank_chunk();
        raw[..values.len()].copy_from_slice(values);
        let parts = tiling.pack(vec![Some(tiling.encode(&raw)?)], Some(journal.epoch));
        Ok((tiling.key(object), parts.concat().into()))
    };
    objects
        .zip(values.chunks(tiling.chunk_bytes()))
        .map(encode)
        .collect()
}

fn dimension_names(array: Array) -> Value {
    array.dimensions().iter().map(|&(_, name)| name).collect()
}

fn attributes(layout: &Layout, array: Array) -> Map<String, Value> {
    let frame = layout.grid.frame();
    let attributes = match array {
        Array::Sky => json!({
            "units": layout.units.as_deref().unwrap_or_default(),
            "telescope": layout.telescope.as_deref().unwrap_or_default(),
            "object_name": layout.object_name.as_deref().unwrap_or_default(),
            "observer": layout.observer.as_deref().unwrap_or_default(),
            "coordinates": layout.sky_coordinates.map(|_| Array::COORDINATES.map(Array::name).join(" ")),
        }),
        Array::RightAscension | Array::Declination => {
            json!({"units": "deg", "frame": frame.name, "equinox": frame.equinox})
        }
        // "days since ..." would make xarray decode the values, and readers expect numbers.
        Array::Time => json!({"units": "d", "format": "mjd", "scale": "utc"}),
        Array::Frequency => json!({"units": "Hz"}),
        Array::L | Array::M => json!({"units": "rad", "frame": frame.name}),
        Array::Beam => json!({"units": "rad"}),
        _ => json!({}),
    };
    let pairs = attributes.as_object().into_iter().flatten();
    pairs
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn v2_attributes(layout: &Layout, array: Array) -> Value {
    let mut attributes = attributes(layout, array);
    attributes.insert("_ARRAY_DIMENSIONS".into(), dimension_names(array));
    attributes.into()
}

fn v2_array(tiling: &Tiling, extent: Extent) -> Value {
    // xarray masks the fill value, which would turn empty text into NaN objects.
    let (dtype, fill_value) = match tiling.element {
        Element::Float(dtype) => (format!("<f{}", dtype.size()), json!("NaN")),
        Element::Bytes(width) => (format!("|S{width}"), Value::Null),
        Element::Text(width) => (format!("<U{width}"), Value::Null),
    };
    json!({
        "zarr_format": 2,
        "shape": tiling.own(tiling.shape(extent)),
        "chunks": tiling.own(tiling.chunk),
        "dtype": dtype,
        "fill_value": fill_value,
        "order": "C",
        "filters": null,
        "compressor": tiling.codec.v2_compressor(),
        "dimension_separator": ".",
    })
}

fn v3_array(layout: &Layout, tiling: &Tiling, extent: Extent) -> Value {
    let text = |name: &str| json!({"name": name, "configuration": {"length_bytes": tiling.element.size()}});
    let (data_type, fill_value) = match tiling.element {
        Element::Float(Dtype::Float32) => (json!("float32"), "NaN"),
        Element::Float(Dtype::Float64) => (json!("float64"), "NaN"),
        Element::Bytes(_) => (text("null_terminated_bytes"), ""),
        Element::Text(_) => (text("fixed_length_utf32"), ""),
    };
    let codecs = tiling.codec.v3_codecs(tiling.element.shuffle_size());
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": tiling.own(tiling.shape(extent)),
        "data_type": data_type,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": tiling.own(tiling.object)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": fill_value,
        "codecs": if tiling.sharded { shard::v3_codecs(&tiling.own(tiling.chunk), codecs) } else { codecs },
        "attributes": attributes(layout, tiling.array),
        "dimension_names": dimension_names(tiling.array),
    })
}
