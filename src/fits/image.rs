//! What a file holds, as far as its headers say.
#![allow(unused_variables)]

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Hdu, Header};
use crate::Result;
use crate::sky::{Beam, Dtype, Grid, Hertz, Mjd, Stokes};
use crate::storage::File;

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

/// Something to report about a file that is used. The text is the same for every such file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Note {
    TimeFromName,
    FrequencyFromName,
}
impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        todo!()
    }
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

impl Image {
    /// The header of one plane as stored, from [`super::Reader::header`]: sky axes first, every other axis
    /// of length 1 and placed at this plane, its own beam, floats of `dtype`, no scaling or checksum cards.
    pub fn plane_header(&self, header: &Header, plane: usize, dtype: Dtype) -> Header {
        todo!()
    }
}

/// Reads and checks all that can be checked without reading pixels. Errors do not name the file.
pub async fn describe(file: &File, options: &Options) -> Result<Image> {
    todo!()
}

/// Whether a file found in a folder looks like FITS.
pub fn has_fits_suffix(name: &str) -> bool {
    todo!()
}

/// What WSClean's naming says a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Product {
    /// A restored `-image`.
    Image,
    /// The `-image` of all channels together (`-MFS-`).
    Combined,
    /// `-dirty`, `-psf`, `-model`, `-residual` and the like.
    Auxiliary,
    /// A name that says none of these.
    Unmarked,
}

pub fn product_of(name: &str) -> Product {
    todo!()
}
