//! Reading files, and naming their versions.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use bytes::Bytes;

use super::error::{absent_is_none, input_error};
use crate::Result;
use crate::storage::backend::{Span, Stat};
use crate::storage::{Object, Version};

fn modified(metadata: &Metadata) -> SystemTime {
    metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH)
}

/// Inode numbers recur, but each swap gives its file a later mtime than the one it replaces.
fn object_version(metadata: &Metadata) -> Version {
    let age = modified(metadata)
        .duration_since(SystemTime::UNIX_EPOCH)
        .unwrap_or_default();
    Version(
        format!(
            "{}-{:x}-{:x}",
            age.as_nanos(),
            metadata.ino(),
            metadata.len()
        )
        .into(),
    )
}

/// The mtime in an object's version.
pub(super) fn time_of(version: &Version) -> Option<SystemTime> {
    let nanoseconds = version.0.split('-').next()?.parse().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::from_nanos(nanoseconds))
}

/// Opens before it asks, because NFS refreshes its cached attributes on opening.
fn open(path: &Path) -> io::Result<(File, Stat)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_dir() {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let (size, version) = (metadata.len(), object_version(&metadata));
    Ok((
        file,
        Stat {
            size,
            version,
            modified: modified(&metadata),
        },
    ))
}

pub(super) fn object_stat(path: &Path) -> io::Result<Stat> {
    Ok(open(path)?.1)
}

pub(super) fn object(path: &Path, span: &Span) -> io::Result<Object> {
    let (file, stat) = open(path)?;
    Ok(Object {
        bytes: read_range(&file, span.within(stat.size))?,
        version: stat.version,
    })
}

/// The version holds the ctime, which no program can set back, and nothing that differs between hosts.
pub fn input_stat(metadata: &Metadata) -> Stat {
    let version = format!(
        "{:x}-{:x}.{:x}-{:x}.{:x}",
        metadata.len(),
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.ctime(),
        metadata.ctime_nsec()
    );
    Stat {
        size: metadata.len(),
        version: Version(version.into()),
        modified: modified(metadata),
    }
}

/// `None` if the file is gone or no longer has `version`.
pub fn read_input(path: &Path, range: Range<u64>, version: &Version) -> Result<Option<Bytes>> {
    let read = || {
        let file = File::open(path)?;
        let bytes = read_range(&file, range)?;
        // Checked afterwards, so that a write during the read is seen too.
        Ok((input_stat(&file.metadata()?).version == *version).then_some(bytes))
    };
    Ok(absent_is_none(read())
        .map_err(|error| input_error(path, &error))?
        .flatten())
}

/// Reads into memory that is not zeroed first. Stops early at the end of the file.
fn read_range(file: &File, range: Range<u64>) -> io::Result<Bytes> {
    let length = (range.end - range.start) as usize;
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(length)?;
    while buffer.len() < length {
        let offset = range.start + buffer.len() as u64;
        match rustix::io::pread(file, rustix::buffer::spare_capacity(&mut buffer), offset) {
            Ok(0) => break,
            Ok(_) | Err(rustix::io::Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
    buffer.truncate(length);
    Ok(buffer.into())
}
