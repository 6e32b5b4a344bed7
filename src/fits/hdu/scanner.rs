//! Walks a file's headers to its image, and on to the tables after it.

use bytes::Bytes;
use itertools::Itertools;

use super::Hdu;
use super::unit::{FIRST_READ, Kind, Unit};
use crate::fits::Header;
use crate::fits::limits::{self, MAX_HDUS, MAX_TABLE_BYTES};
use crate::fits::stream::Stream;
use crate::{Error, Result, cpu::Cpu, storage::File};

/// The first bytes of what is often found under a FITS name.
const OTHER_FORMATS: &[(&[u8], &str)] = &[
    (b"BZh", "a bzip2 file"),
    (b"\xfd7zXZ", "an xz file"),
    (b"\x28\xb5\x2f\xfd", "a zstd file"),
    (b"\x1f\x9d", "a Unix compress (.Z) file"),
    (b"\x1f\x8b", "a file gzipped twice"),
    (b"PK\x03\x04", "a zip archive"),
    (b"\x89HDF", "an HDF5 file"),
    (b"version https://git-lfs", "a Git LFS pointer"),
    (b"<", "an HTML or XML page"),
];

/// Finds the units of one file with few and small requests.
#[derive(Debug)]
pub struct Scanner {
    stream: Stream,
    /// Where the unit after the image would start.
    after_image: u64,
}

impl Scanner {
    /// Makes no request.
    pub fn new(file: &File) -> Self {
        Self {
            stream: Stream::new(file, false, &Cpu::inline()),
            after_image: 0,
        }
    }

    /// The first image of two or more axes, or the one that `which` names by index or EXTNAME,
    /// and its header as it would be without compression.
    pub async fn image(&mut self, which: Option<&str>) -> Result<(Hdu, Header)> {
        check_is_fits(&self.stream.detect(FIRST_READ, &Cpu::inline()).await?)?;
        let mut primary = Bytes::new();
        let mut passed = Vec::new();
        let mut start = 0;
        while let Some(unit) = self.unit(start, passed.len()).await? {
            let index = passed.len();
            let is_image = matches!(unit.kind, Kind::Image | Kind::CompressedImage);
            start = unit.end(&self.stream)?;
            let is_wanted = which.map_or(is_image, |which| {
                which.parse() == Ok(index) || unit.is_named(which)
            });
            if is_wanted && is_image {
                self.after_image = start;
                return Hdu::new(&unit, &primary, self.stream.is_gzipped());
            }
            if is_wanted {
                let kind = unit.kind.name();
                return Err(Error::input(format!("HDU {index} is {kind}, not an image"))
                    .with_help("leave out --hdu to take the first image"));
            }
            passed.push(unit.kind);
            if index == 0 {
                primary = unit.cards;
            }
        }
        Err(match which {
            Some(which) => Error::input(format!(
                "there is no HDU {which:?}: the file's last is HDU {}",
                passed.len() - 1
            ))
            .with_help("give --hdu an index from 0 or an EXTNAME, or leave it out"),
            None => Error::input(format!(
                "the file holds no image, only {}",
                passed.iter().map(|kind| kind.name()).unique().join(" and ")
            )),
        })
    }

    /// The header and data of the first binary table called `extname` after the image.
    pub async fn table(&mut self, extname: &str) -> Result<Option<(Header, Bytes)>> {
        let mut start = self.after_image;
        if self.stream.ends_at(start).await? {
            return Ok(None);
        }
        let mut passed = 0;
        while let Some(unit) = self.unit(start, passed).await? {
            start = unit.end(&self.stream)?;
            if unit.kind == Kind::BinaryTable && unit.is_named(extname) {
                let length = unit.data.end - unit.data.start;
                limits::check(length, MAX_TABLE_BYTES, format_args!("bytes in {extname}"))?;
                return Ok(Some((
                    unit.header,
                    self.stream.read_exact(unit.data).await?,
                )));
            }
            passed += 1;
        }
        Ok(None)
    }

    /// Whether the file has data in any unit but `image` and a table of its beams.
    pub async fn has_data_beside(&mut self, image: &Hdu) -> Result<bool> {
        self.stream.detect(FIRST_READ, &Cpu::inline()).await?;
        let (mut start, mut passed) = (0, 0);
        while !self.stream.ends_at(start).await?
            && let Some(unit) = self.unit(start, passed).await?
        {
            if start != image.position() && !unit.data.is_empty() && !unit.is_named("BEAMS") {
                return Ok(true);
            }
            (start, passed) = (unit.end(&self.stream)?, passed + 1);
        }
        Ok(false)
    }

    async fn unit(&mut self, start: u64, passed: usize) -> Result<Option<Unit>> {
        let unit = Unit::read(&mut self.stream, start).await?;
        if unit.is_some() {
            limits::check(passed as u64 + 1, MAX_HDUS, "HDUs")?;
        }
        Ok(unit)
    }
}

fn check_is_fits(head: &[u8]) -> Result<()> {
    if head.starts_with(b"SIMPLE") {
        return Ok(());
    }
    let other = OTHER_FORMATS
        .iter()
        .find(|(magic, _)| head.starts_with(magic));
    Err(Error::input(match other {
        _ if head.is_empty() => "not a FITS file: it is empty".to_owned(),
        Some((_, format)) => format!("not a FITS file: it looks like {format}"),
        None => "not a FITS file: it does not start with a SIMPLE card".to_owned(),
    }))
}
