//! Locations, credentials, retries and compare-and-swap. Knows neither FITS nor Zarr.
#![allow(unused_variables, dead_code)]

use std::{fmt, ops::Range, sync::Arc};

use bytes::Bytes;
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use crate::Result;

/// A local path, `s3://bucket/prefix`, an `http(s)://` URL, or a prefix in a caller's own `ObjectStore`.
/// `Display` and `Debug` never show a password or a query string.
#[derive(Clone, Debug)]
pub struct Location(String);

impl Location {
    /// A prefix in any `object_store` store.
    pub fn in_store(store: Arc<dyn object_store::ObjectStore>, prefix: &str) -> Self {
        todo!()
    }
    /// The location of `name` inside this one.
    pub fn join(&self, name: &str) -> Self {
        todo!()
    }
    /// The last path segment, ignoring a trailing slash.
    pub fn name(&self) -> String {
        todo!()
    }
    /// The location that holds this one.
    pub fn parent(&self) -> Self {
        todo!()
    }
}
impl std::str::FromStr for Location {
    type Err = crate::Error;
    fn from_str(text: &str) -> Result<Self> {
        todo!()
    }
}
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}

/// How to reach one side's buckets. What is not set is found as the AWS CLI finds it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Access {
    pub profile: Option<String>,
    pub endpoint_url: Option<String>,
    pub region: Option<String>,
    pub anonymous: bool,
}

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

/// The objects under one location. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Store(Arc<()>);

impl Store {
    /// Makes no request and creates nothing.
    pub async fn open(location: &Location, access: &Access) -> Result<Self> {
        todo!()
    }
    /// Checks conditions itself by reading first, for servers that ignore them.
    pub fn single_writer(self) -> Self {
        todo!()
    }
    pub fn location(&self) -> &Location {
        todo!()
    }
    /// `None` if there is no such object. The version can go into [`Expect::Version`].
    pub async fn get(&self, key: &str) -> Result<Option<Object>> {
        todo!()
    }
    /// Exactly `range`, or `None` if there is no such object; an object too short is `ErrorKind::Damaged`.
    pub async fn get_range(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        todo!()
    }
    /// The last `length` bytes (all, if the object is shorter).
    pub async fn get_suffix(&self, key: &str, length: u64) -> Result<Option<Bytes>> {
        todo!()
    }
    /// The object's size.
    pub async fn size(&self, key: &str) -> Result<Option<u64>> {
        todo!()
    }
    /// Writes the concatenation of `parts`, atomically.
    pub async fn put(
        &self,
        key: &str,
        parts: Vec<Bytes>,
        expect: Expect,
        content: Content,
    ) -> Result<Put> {
        todo!()
    }
    /// Makes every chunk written through this store so far durable.
    pub async fn sync(&self) -> Result<()> {
        todo!()
    }
    /// Everything under the folder `prefix` ("" is the root), recursively, in no order.
    pub fn list(&self, prefix: &str) -> BoxStream<'static, Result<Entry>> {
        todo!()
    }
    /// Absent keys are no error. Folders left empty go too.
    pub async fn delete(&self, keys: Vec<String>) -> Result<()> {
        todo!()
    }
    /// Refuses a server that ignores conditional writes. Leaves nothing behind.
    pub async fn probe(&self) -> Result<()> {
        todo!()
    }
}

/// Whether `key` is a probe object or a temporary file of this module's, a crashed run's included.
pub fn is_scratch(key: &str) -> bool {
    todo!()
}

/// One input file, pinned to the content it had when it was found. Small and cheap to clone.
/// `Display` is its full location without secrets.
#[derive(Clone, Debug)]
pub struct File(Arc<()>);

/// A [`File`] as a saved plan holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedFile {}

impl File {
    /// The base name.
    pub fn name(&self) -> &str {
        todo!()
    }
    pub fn size(&self) -> u64 {
        todo!()
    }
    /// Changes whenever the content may have: the ETag, or on disk the size, mtime and ctime.
    pub fn version(&self) -> &Version {
        todo!()
    }
    pub fn modified(&self) -> std::time::SystemTime {
        todo!()
    }
    /// Exactly `range`, clipped to the size. A file that changed or vanished is `ErrorKind::Input`.
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        todo!()
    }
    pub fn save(&self) -> Result<SavedFile> {
        todo!()
    }
}
impl fmt::Display for File {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        todo!()
    }
}

/// How a file came to be among the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FoundBy {
    Folder,
    Glob,
    Name,
}

/// Finds input files, sharing one client among all that lie in one bucket or host.
#[derive(Debug)]
pub struct Finder(());

impl Finder {
    pub fn new(access: Access) -> Self {
        todo!()
    }
    /// Every file that `inputs` (folders, prefixes, files, globs, URLs) name, once each, sorted by location.
    /// Zarr stores below a folder are not entered: `prune` says which folder names to pass over.
    /// An input that names nothing goes into the second list, with its error.
    pub async fn find(
        &self,
        inputs: &[Location],
        prune: fn(&str) -> bool,
    ) -> Result<(Vec<(File, FoundBy)>, Vec<crate::Error>)> {
        todo!()
    }
    /// The locations in a list file, one a line.
    pub async fn read_list(&self, list: &Location) -> Result<Vec<Location>> {
        todo!()
    }
    /// Makes no request.
    pub async fn restore(&self, saved: SavedFile) -> Result<File> {
        todo!()
    }
}
