//! Input files, pinned to one content.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::backend::{Span, Stat};
use super::blocking::Blocking;
use super::location::Place;
use super::remote::{Bucket, Download};
use super::requests::Meter;
use super::{Location, Version, disk};
use crate::{Error, Result};

/// One input file, pinned to the content it had when it was found. Small and cheap to clone.
/// `Display` is its full location without secrets.
#[derive(Clone)]
pub struct File(Arc<Inner>);

struct Inner {
    location: Location,
    name: Box<str>,
    stat: Stat,
    reader: Reader,
    meter: Meter,
}

#[derive(Clone)]
pub(super) enum Reader {
    Disk(Blocking),
    Bucket(Arc<Bucket>),
    Web(Arc<Download>),
}

/// A [`File`] as a saved plan holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedFile {
    location: String,
    size: u64,
    version: Version,
    /// Seconds and nanoseconds since 1970.
    modified: (i64, u32),
}

impl SavedFile {
    pub(super) fn into_parts(self) -> Result<(Location, Stat)> {
        let Self {
            location,
            size,
            version,
            modified,
        } = self;
        let modified = chrono::DateTime::from_timestamp(modified.0, modified.1)
            .unwrap_or_default()
            .into();
        Ok((
            location.parse()?,
            Stat {
                size,
                version,
                modified,
            },
        ))
    }
}

impl File {
    pub(super) fn new(location: Location, stat: Stat, reader: Reader, meter: Meter) -> Self {
        let name = location.name().into();
        Self(Arc::new(Inner {
            location,
            name,
            stat,
            reader,
            meter,
        }))
    }

    pub fn location(&self) -> &Location {
        &self.0.location
    }

    /// The base name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn size(&self) -> u64 {
        self.0.stat.size
    }

    /// Changes whenever the content may have: the ETag, or on disk the size, mtime and ctime.
    pub fn version(&self) -> &Version {
        &self.0.stat.version
    }

    pub fn modified(&self) -> SystemTime {
        self.0.stat.modified
    }

    /// Exactly `range`, clipped to the size. A file that changed or vanished is `ErrorKind::Input`.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let range = Span::Range(range).within(self.size());
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let length = range.end - range.start;
        let bytes = match (&self.0.reader, &self.0.location.0) {
            (Reader::Disk(blocking), Place::Disk(path)) => {
                let (path, version) = (path.clone(), self.version().clone());
                blocking
                    .run(move || disk::read_input(&path, range, &version))
                    .await?
            }
            (Reader::Bucket(bucket), Place::Bucket(_, key)) => {
                let object = bucket
                    .get(key, Span::Range(range), Some(self.version()))
                    .await?;
                object.map(|object| object.bytes)
            }
            (Reader::Web(download), _) => download.read(range).await?,
            _ => unreachable!("a file's reader is made from its location"),
        };
        let bytes = bytes.filter(|bytes| bytes.len() as u64 == length).ok_or_else(|| {
            Error::input("changed or vanished after it was found")
                .about(self)
                .with_help("run again once it is complete; --settle waits for files that are still arriving")
        })?;
        self.0.meter.count_get(bytes.len());
        Ok(bytes)
    }

    pub fn save(&self) -> Result<SavedFile> {
        let modified = match self.modified().duration_since(SystemTime::UNIX_EPOCH) {
            Ok(age) => (age.as_secs() as i64, age.subsec_nanos()),
            Err(before) => (-(before.duration().as_secs() as i64), 0),
        };
        Ok(SavedFile {
            location: self.location().save()?,
            size: self.size(),
            version: self.version().clone(),
            modified,
        })
    }
}

impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.location(), f)
    }
}

impl fmt::Debug for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("File").field(self.location()).finish()
    }
}
