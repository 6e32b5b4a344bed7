//! Turns folders, prefixes, globs and URLs into files.

mod bucket;
mod folder;
mod list;
mod pattern;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use futures::stream::{self, StreamExt};
use tokio::sync::OnceCell;

use super::backend::Stat;
use super::blocking::Blocking;
use super::file::Reader;
use super::location::{BucketId, Place};
use super::remote::{Bucket, Download, Web};
use super::requests::Meter;
use super::{Access, File, Location, Requests, SavedFile};
use crate::{Error, ErrorKind, Result};

/// Inputs that are looked up at once.
const LOOKUPS: usize = 64;

/// How a file came to be among the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FoundBy {
    Folder,
    Glob,
    Name,
}

/// Finds input files, sharing one client among all that lie in one bucket or host.
pub struct Finder {
    access: Access,
    meter: Meter,
    blocking: Blocking,
    buckets: Mutex<BTreeMap<BucketId, Arc<OnceCell<Arc<Bucket>>>>>,
    hosts: Mutex<BTreeMap<String, Arc<Web>>>,
}

/// What one input came to.
#[derive(Default)]
struct Findings {
    files: Vec<Found>,
    problems: Vec<Error>,
}

struct Found {
    file: File,
    by: FoundBy,
    /// The device and inode, by which two paths to one local file are known.
    inode: Option<(u64, u64)>,
}

impl Finder {
    pub fn new(access: Access) -> Self {
        Self {
            access,
            meter: Meter::default(),
            blocking: Blocking::default(),
            buckets: Mutex::default(),
            hosts: Mutex::default(),
        }
    }

    /// What this finder and its files have asked for so far.
    pub fn requests(&self) -> Requests {
        self.meter.total()
    }

    /// Every file that `inputs` (folders, prefixes, files, globs, URLs) name, once each, sorted by location.
    /// Zarr stores below a folder are not entered: `prune` says which folder names to pass over.
    /// An input that names nothing goes into the second list, with its error.
    pub async fn find(
        &self,
        inputs: &[Location],
        prune: fn(&str) -> bool,
    ) -> Result<(Vec<(File, FoundBy)>, Vec<Error>)> {
        let mut all = Findings::default();
        let lookups =
            stream::iter(0..inputs.len()).map(|index| self.find_one(&inputs[index], prune));
        let mut lookups = lookups.buffered(LOOKUPS);
        while let Some(findings) = lookups.next().await {
            match findings {
                Ok(findings) => {
                    all.files.extend(findings.files);
                    all.problems.extend(findings.problems);
                }
                Err(error) if error.kind() == ErrorKind::Input => all.problems.push(error),
                Err(error) => return Err(error),
            }
        }
        Ok((once_each(all.files), all.problems))
    }

    /// The locations in a list file, one a line.
    pub async fn read_list(&self, list: &Location) -> Result<Vec<Location>> {
        let bytes = match list.as_path().map(ToOwned::to_owned) {
            // Read as a stream, since it may be a pipe.
            Some(path) => self
                .blocking
                .run(move || list::read_local(&path))
                .await?
                .into(),
            None => match self.find_one(list, |_| true).await?.files.as_slice() {
                [
                    Found {
                        file,
                        by: FoundBy::Name,
                        ..
                    },
                ] => file.read(0..list::LIMIT + 1).await?,
                _ => return Err(Error::input("is not a file").about(list)),
            },
        };
        list::parse(&bytes).map_err(|error| error.about(list))
    }

    /// Makes no request.
    pub async fn restore(&self, saved: SavedFile) -> Result<File> {
        let (location, stat) = saved.into_parts()?;
        self.file(location, stat).await
    }

    async fn find_one(&self, input: &Location, prune: fn(&str) -> bool) -> Result<Findings> {
        let findings = match &input.0 {
            Place::Disk(path) => {
                let (path, blocking, meter) =
                    (path.clone(), self.blocking.clone(), self.meter.clone());
                self.blocking
                    .run(move || folder::find(&path, prune, &blocking, &meter))
                    .await?
            }
            Place::Bucket(id, key) => {
                bucket::find(&self.bucket(id).await?, key, prune, &self.meter).await?
            }
            Place::Web(url) => {
                self.meter.count_get(0);
                let missing = || {
                    Error::input("the server has no such file")
                        .about(input)
                        .with_help("check the URL")
                };
                let stat = self.host(url)?.stat(input).await?.ok_or_else(missing)?;
                let file = self.file(input.clone(), stat).await?;
                Findings {
                    files: vec![Found {
                        file,
                        by: FoundBy::Name,
                        inode: None,
                    }],
                    problems: Vec::new(),
                }
            }
        };
        if findings.files.is_empty() && findings.problems.is_empty() {
            return Err(Error::no_images("no files found")
                .about(input)
                .with_help("check the location"));
        }
        Ok(findings)
    }

    async fn file(&self, location: Location, stat: Stat) -> Result<File> {
        let reader = match &location.0 {
            Place::Disk(_) => Reader::Disk(self.blocking.clone()),
            Place::Bucket(id, _) => Reader::Bucket(self.bucket(id).await?),
            Place::Web(url) => Reader::Web(Download::new(
                self.host(url)?,
                location.clone(),
                stat.clone(),
            )),
        };
        Ok(File::new(location, stat, reader, self.meter.clone()))
    }

    async fn bucket(&self, id: &BucketId) -> Result<Arc<Bucket>> {
        let cell = self
            .buckets
            .lock()
            .expect("a map does not panic")
            .entry(id.clone())
            .or_default()
            .clone();
        cell.get_or_try_init(|| Bucket::open(id, &self.access, &self.meter))
            .await
            .cloned()
    }

    fn host(&self, url: &url::Url) -> Result<Arc<Web>> {
        let mut hosts = self.hosts.lock().expect("a map does not panic");
        let origin = url.origin().ascii_serialization();
        if !hosts.contains_key(&origin) {
            hosts.insert(origin.clone(), Web::open(&self.meter)?);
        }
        Ok(hosts[&origin].clone())
    }
}

/// Of the ways to one file, keeps the most deliberate. A link under another name counts as
/// another file, because names can carry a time or a frequency.
fn once_each(mut found: Vec<Found>) -> Vec<(File, FoundBy)> {
    let identity = |a: &Found, b: &Found| match (a.inode, b.inode) {
        (None, None) => a.file.location().cmp(b.file.location()),
        _ => (a.inode, a.file.name()).cmp(&(b.inode, b.file.name())),
    };
    found.sort_by(|a, b| {
        identity(a, b)
            .then(b.by.cmp(&a.by))
            .then_with(|| a.file.location().cmp(b.file.location()))
    });
    found.dedup_by(|a, b| identity(a, b).is_eq());
    found.sort_by(|a, b| a.file.location().cmp(b.file.location()));
    found
        .into_iter()
        .map(|found| (found.file, found.by))
        .collect()
}

impl fmt::Debug for Finder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Finder").field(&self.access).finish()
    }
}
