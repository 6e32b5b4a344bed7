//! Locations, credentials, retries and compare-and-swap. Knows neither FITS nor Zarr.
//!
//! A [`Store`] reads and writes the objects under one [`Location`]; a [`Finder`] turns locations into input
//! [`File`]s. Beneath both lie the file system (`disk`) and everything reached over a network (`remote`).

mod access;
mod backend;
mod blocking;
mod disk;
mod file;
mod find;
mod location;
mod probe;
mod remote;
mod requests;
mod store;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub use access::{Access, Server};
pub use file::{File, SavedFile};
pub use find::{Finder, FoundBy};
pub use location::Location;
pub(crate) use probe::test_conditions;
pub use requests::Requests;
pub use store::Store;

/// Tells one content of an object from another: an ETag, or what stands for one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Version(pub Arc<str>);

/// An object as read for compare-and-swap.
#[derive(Clone, Debug)]
pub struct Object {
    pub bytes: Bytes,
    pub version: Version,
}

/// One row of a listing. The key is relative to the store's root.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: String,
    pub size: u64,
}

/// What must hold for a write to happen.
#[derive(Clone, Debug)]
pub enum Expect {
    Absent,
    Version(Version),
    Anything,
}

/// What an object holds, which decides its HTTP headers and when it is synced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// Durable after the next [`Store::sync`].
    Chunk,
    /// JSON; durable on return; caches must revalidate it.
    Metadata,
}

/// How a conditional write ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Put {
    Written,
    /// The condition failed, or the reply was lost: read the object back to learn what it holds.
    Refused,
}

const SCRATCH: &str = ".fits2zarr-tmp-";

/// Whether `key` is a probe object or a temporary file of this module's, a crashed run's included.
pub fn is_scratch(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    // NFS renames a file that is replaced while open to `.nfs` and a number.
    let nfs = |number: &str| number.len() >= 16 && number.bytes().all(|b| b.is_ascii_hexdigit());
    name.starts_with(SCRATCH) || name == disk::LOCK || name.strip_prefix(".nfs").is_some_and(nfs)
}

/// A name for which [`is_scratch`] holds, and that no other writer picks.
pub(crate) fn scratch_name() -> String {
    format!("{SCRATCH}{:016x}", fastrand::u64(..))
}
