//! Chooses a new store's layout, and holds the options against an existing one's.

use std::fmt::Display;

use bytesize::ByteSize;
use itertools::Itertools;

use super::shapes::Shaper;
use super::steps::Group;
use super::{LayoutOptions, Shards, grids};
use crate::dataset::codec::Codec;
use crate::dataset::{Axes, Format, Layout, Tiling};
use crate::fits::HEADER_GROWTH;
use crate::report::Notices;
use crate::sky::Dtype;
use crate::source::Offer;
use crate::{Error, Result};

/// Room for the headers and names of later files.
const MIN_HEADER_WIDTH: usize = 8192;
const MIN_NAME_WIDTH: usize = 256;
/// An append rewrites the table chunks that it touches, so they stay small.
const TABLE_STEPS: usize = 64;
const TABLE_FREQUENCIES: std::ops::RangeInclusive<usize> = 16..=64;
const HEADER_CHUNK_BYTES: usize = 2 << 20;

/// The layout for a store of `groups`, which is not empty. What `options` leave open follows `copied`.
pub fn choose(
    groups: &[Group],
    axes: &Axes,
    options: &LayoutOptions,
    copied: Option<&Layout>,
    notices: &mut Notices,
) -> Result<Layout> {
    let offers = || groups.iter().flat_map(Group::offers);
    let finest = grids::finest(offers()).expect("there is a plane");
    let first = grids::reference(groups[0].offers(), finest).expect("there is a plane");
    let facts = first.facts();
    let grid = facts.grid.with_axes_of(finest);
    let widest = offers().map(|offer| offer.facts().dtype).max();
    let dtype = options.dtype.or(widest).unwrap_or(Dtype::Float32);

    let [l, m] = grid.shape();
    let (frequencies, polarizations) = (axes.frequencies.len(), axes.polarizations.len());
    let shaper = Shaper {
        shape: [groups.len(), frequencies, polarizations, l, m],
        item_size: dtype.size(),
        copied: copied.map(|layout| layout.chunks),
    };
    let chunks = shaper.chunks(options)?;
    let zarr_format = format_for(options, copied)?;
    let alike = copied.filter(|layout| layout.zarr_format == zarr_format);
    let shards = match (&options.shards, alike) {
        _ if zarr_format == Format::V2 => None,
        (Some(shards), _) => shaper.shards(shards, chunks)?,
        (None, Some(layout)) if layout.chunks == chunks || layout.shards.is_none() => layout.shards,
        (None, _) => shaper.shards(&Shards::Plane, chunks)?,
    };
    let codec = codec_for(options, copied)?;

    let mut sky_coordinates = None;
    if !options.no_sky_coords && copied.is_none_or(|layout| layout.sky_coordinates.is_some()) {
        match grid.coordinate_dtype() {
            Ok(dtype) => sky_coordinates = Some(dtype),
            Err(why) => notices.add(
                format!("the store gets no RA and Dec, since {why}"),
                &first.source,
            ),
        }
    }

    let header_width = header_width(offers(), copied);
    let channels = frequencies.clamp(*TABLE_FREQUENCIES.start(), *TABLE_FREQUENCIES.end());
    let table_chunks = [TABLE_STEPS, channels, polarizations];
    let name_widths = offers().map(|offer| offer.name().len());
    let layout = Layout {
        zarr_format,
        dtype,
        chunks,
        shards,
        codec,
        quantize: options.quantize.or(copied.and_then(|it| it.quantize)),
        sky_coordinates,
        table_chunks,
        header_chunks: header_chunks(table_chunks, header_width),
        header_width,
        name_width: name_widths.fold(MIN_NAME_WIDTH, usize::max),
        units: facts.units.map(String::from),
        telescope: facts.telescope.map(String::from),
        object_name: facts.object.map(String::from),
        observer: facts.observer.map(String::from),
        grid,
    };
    if !layout.is_sound() {
        let shape = shards.unwrap_or(chunks);
        let limit = ByteSize(Tiling::MAX_OBJECT_BYTES as u64).display().si();
        let message = format!("got objects of shape {shape:?}, expected at most {limit} each");
        return Err(Error::usage(message).with_help("choose smaller chunks or shards"));
    }
    Ok(layout)
}

fn format_for(options: &LayoutOptions, copied: Option<&Layout>) -> Result<Format> {
    let wants_shards = !matches!(options.shards, None | Some(Shards::None));
    match options.zarr_format {
        Some(Format::V2) if wants_shards => {
            Err(Error::usage("Zarr 2 has no shards").with_help("use --zarr-format 3"))
        }
        Some(format) => Ok(format),
        None if wants_shards => Ok(Format::V3),
        None => Ok(copied.map(|layout| layout.zarr_format).unwrap_or_default()),
    }
}

fn codec_for(options: &LayoutOptions, copied: Option<&Layout>) -> Result<Codec> {
    if let Some(q) = options.quantize.filter(|q| !(q.is_finite() && *q > 0.0)) {
        return Err(Error::usage(format!(
            "got --quantize {q}, expected a positive number such as 4"
        )));
    }
    let codec = options
        .codec
        .or(options.quantize.map(|_| Codec::for_quantized()))
        .or(copied.map(|layout| layout.codec));
    Ok(codec.unwrap_or_default())
}

fn header_width<'a>(offers: impl Iterator<Item = &'a Offer>, copied: Option<&Layout>) -> usize {
    let lengths = offers.map(|offer| offer.facts().header_bytes);
    let longest = lengths.max().unwrap_or(0);
    match copied {
        Some(layout) if longest <= layout.header_width => layout.header_width,
        _ => (longest + longest / 4 + HEADER_GROWTH).max(MIN_HEADER_WIDTH),
    }
}

/// The `chunks` of the other tables, cut along time first until headers of `width` fit in one.
fn header_chunks(mut chunks: [usize; 3], width: usize) -> [usize; 3] {
    for at in 0..3 {
        let others: usize = chunks[at + 1..].iter().product();
        chunks[at] = (HEADER_CHUNK_BYTES / width / others).clamp(1, chunks[at]);
    }
    chunks
}

/// Refuses options that ask for another layout than the one of the store called `name`, whose `SKY` has `shape`.
pub fn confirm(
    name: &dyn Display,
    layout: &Layout,
    shape: [usize; 5],
    options: &LayoutOptions,
    copied: Option<&Layout>,
) -> Result<()> {
    let shaper = Shaper {
        shape,
        item_size: layout.dtype.size(),
        copied: copied.map(|layout| layout.chunks),
    };
    let lengths = |shape: &[usize]| shape.iter().join(" x ");
    let mut problems = Vec::new();
    let mut differ = |flag: &str, has: String, asked: Option<String>| {
        problems.extend(asked.map(|asked| {
            Error::conflict(format!("{name} has {has}, but {flag} asks for {asked}"))
                .with_help(format!("leave out {flag} to append, make a new store with `fits2zarr copy`, or replace this one with --rebuild"))
        }));
    };
    fn other<T: PartialEq + Display>(asked: Option<T>, has: Option<T>) -> Option<String> {
        asked
            .filter(|asked| Some(asked) != has.as_ref())
            .map(|asked| asked.to_string())
    }

    let chunks = shaper.chunks(options)?;
    let side = options
        .chunk_lm
        .filter(|_| chunks[3..] != layout.chunks[3..]);
    differ(
        "--chunk-lm",
        format!("{} tiles", lengths(&layout.chunks[3..])),
        side.map(|side| side.to_string()),
    );
    let asked = options.chunks.as_ref().filter(|_| chunks != layout.chunks);
    differ(
        "--chunks",
        format!("chunks of {}", lengths(&layout.chunks)),
        asked.map(|_| lengths(&chunks)),
    );
    let describe = |shards: Option<[usize; 5]>| {
        shards.map_or("no shards".into(), |shape| {
            format!("shards of {}", lengths(&shape))
        })
    };
    let shards = options
        .shards
        .as_ref()
        .map(|shards| shaper.shards(shards, layout.chunks))
        .transpose()?;
    differ(
        "--shards",
        describe(layout.shards),
        other(shards.map(describe), Some(describe(layout.shards))),
    );
    differ(
        "--zarr-format",
        format!("Zarr format {}", layout.zarr_format),
        other(options.zarr_format, Some(layout.zarr_format)),
    );
    differ(
        "--codec",
        format!("the codec {}", layout.codec),
        other(options.codec, Some(layout.codec)),
    );
    let has = layout.quantize.map_or("exact pixels".into(), |q| {
        format!("pixels quantised with Q = {q}")
    });
    differ("--quantize", has, other(options.quantize, layout.quantize));
    differ(
        "--dtype",
        format!("{} pixels", layout.dtype),
        other(options.dtype, Some(layout.dtype)),
    );
    let drops = options.no_sky_coords && layout.sky_coordinates.is_some();
    differ(
        "--no-sky-coords",
        "RA and Dec".into(),
        drops.then(|| "none".into()),
    );
    Error::any_of(problems)
}
