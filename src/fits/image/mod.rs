//! What a file holds, as far as its headers say.

mod axes;
mod beam_table;
mod beams;
mod date;
mod labels;
mod name;
mod note;
mod plane_header;
mod spectral;
mod time;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::axes::Axes;
use self::beams::Beams;
pub use self::name::{Product, has_fits_suffix, product_of};
pub use self::note::Note;
use super::encoding::count;
use super::{Encoding, Hdu, Header, Sample, Scanner, read_grid};
use crate::sky::{Beam, Dtype, Grid, Hertz, Mjd, Stokes};
use crate::storage::File;
use crate::{Error, Result};

/// Where a plane's time comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum TimeFrom {
    /// The header, and the file's name only where the header has none.
    #[default]
    Header,
    /// The stamp in the file's name.
    Name,
}

/// How files are read.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    /// An index from 0, or an EXTNAME.
    pub hdu: Option<String>,
    /// For files that give none.
    pub time: Option<Mjd>,
    /// For files that give none.
    pub frequency: Option<Hertz>,
    pub time_from: TimeFrom,
    pub ignore_checksum: bool,
}

/// One plane's labels.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plane {
    pub time: Mjd,
    pub frequency: Hertz,
    pub stokes: Stokes,
    pub beam: Option<Beam>,
}

/// A file's image. It keeps no header text: a plan holds 100,000 of these in 256 MiB.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub hdu: Hdu,
    pub grid: Grid,
    /// In the file's order; `Reader` takes an index into this.
    pub planes: Vec<Plane>,
    /// The width of a channel, where the header gives one.
    pub channel_width: Option<Hertz>,
    /// The time stamp in the file's name.
    pub name_time: Option<Mjd>,
    /// The narrowest type that loses nothing.
    pub dtype: Dtype,
    pub units: Option<Arc<str>>,
    pub telescope: Option<Arc<str>>,
    pub object: Option<Arc<str>>,
    pub observer: Option<Arc<str>>,
    /// At least the length of any `plane_header(..).to_text(usize::MAX)`.
    pub header_bytes: usize,
    /// The same without HISTORY and COMMENT cards.
    pub value_bytes: usize,
    pub notes: Vec<Note>,
}

/// Reads and checks all that can be checked without reading pixels. Errors do not name the file.
pub async fn describe(file: &File, options: &Options) -> Result<Image> {
    let mut scanner = Scanner::new(file);
    let (hdu, header) = scanner.image(options.hdu.as_deref()).await?;
    let axes = Axes::new(&header, hdu.lengths());
    let sky = axes.sky()?;
    let mut hdu = hdu.with_sky_axes(sky)?;
    if options.ignore_checksum {
        hdu = hdu.ignoring_checksum();
    }
    axes.refuse_foreign(sky)?;
    let grid = read_grid(&header, sky, hdu.shape())?;

    let mut notes = Vec::new();
    let labels = labels::read(&header, &axes, file.name(), options, &mut notes)?;
    refuse_scaled_cells(&header, &grid, &labels.frequencies)?;
    // A cube of times keeps its beams as a cube of frequencies does.
    let channel_axis = [axes.spectral(), axes.time()]
        .into_iter()
        .flatten()
        .find(|axis| axis.length > 1);
    let extent = [channel_axis, axes.stokes()].map(|axis| axis.map_or(1, |axis| axis.length));
    let beams = Beams::read(&header, &mut scanner, extent, &mut notes).await?;
    let plane = |plane| {
        let origin = hdu.origin(plane);
        let at = |axis: Option<&axes::Axis>| axis.map_or(0, |axis| axis.index_in(&origin));
        Plane {
            time: labels.times[at(axes.time())],
            frequency: labels.frequencies[at(axes.spectral())],
            stokes: labels.stokes[at(axes.stokes())],
            beam: beams.at([at(channel_axis), at(axes.stokes())]),
        }
    };

    let text = |key| header.text(key).filter(|text| !text.is_empty());
    let numbered_beams = header.keys().filter_map(beams::channel_of).count();
    let [value_bytes, header_bytes] =
        header.text_lengths(numbered_beams, plane_header::MOST_ADDED_CARDS);
    Ok(Image {
        planes: (0..hdu.planes() as usize).map(plane).collect(),
        dtype: dtype(hdu.encoding()),
        hdu,
        grid,
        channel_width: labels.channel_width,
        name_time: labels.name_time,
        units: text("BUNIT").map(Arc::from),
        telescope: text("TELESCOP").map(Arc::from),
        object: text("OBJECT").map(Arc::from),
        observer: text("OBSERVER").map(Arc::from),
        header_bytes,
        value_bytes,
        notes,
    })
}

/// MIRIAD can shrink the pixels of a cube with its wavelength, so that each channel has a grid of its own.
fn refuse_scaled_cells(header: &Header, grid: &Grid, frequencies: &[Hertz]) -> Result<()> {
    let (first, last) = (frequencies[0].0, frequencies[frequencies.len() - 1].0);
    let reach = |axis: usize| {
        let origin = grid.wcs().crpix[axis];
        (origin - 1.0).max(grid.shape()[axis] as f64 - origin)
    };
    let shift = (first - last).abs() / first.min(last) * reach(0).max(reach(1));
    if shift > 0.5 && header.text("CELLSCAL").as_deref() == Some("1/F") {
        return Err(Error::input(format!(
            "CELLSCAL is '1/F', so the edges of its channels lie up to {shift:.1} pixels apart"
        ))
        .with_help("give all channels one pixel size with MIRIAD's `regrid options=noscale`"));
    }
    Ok(())
}

/// The grid of a plane's header as the store holds it.
pub fn grid_of(header: &Header) -> Result<Grid> {
    let shape = [count(header, "NAXIS1")?, count(header, "NAXIS2")?];
    read_grid(header, [1, 2], shape)
}

/// The time in a plane's header as the store holds it.
pub fn time_of(header: &Header) -> Option<Mjd> {
    date::observed(header).ok()
}

fn dtype(encoding: Encoding) -> Dtype {
    // Far enough from zero, neighbouring integers would round to one 32-bit float.
    let is_resolved = (encoding.zero / encoding.scale).abs() < f64::from(1 << 22);
    match encoding.sample {
        Sample::F32 => Dtype::Float32,
        Sample::U8 | Sample::I16 if is_resolved => Dtype::Float32,
        _ => Dtype::Float64,
    }
}
