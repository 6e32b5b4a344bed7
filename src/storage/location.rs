//! Where something is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use object_store::ObjectStore;
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::{Error, Result};

/// A local path, `s3://bucket/prefix`, an `http(s)://` URL, or a prefix in a caller's own `ObjectStore`.
/// `Display` and `Debug` never show a password or a query string.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(pub(super) Place);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Disk(PathBuf),
    /// The key is literal, with no slash at either end.
    Bucket(BucketId, String),
    Web(Arc<Url>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum BucketId {
    S3(Arc<str>),
    Custom(Custom),
}

/// A caller's store, equal only to itself.
#[derive(Clone)]
pub(super) struct Custom(pub Arc<dyn ObjectStore>);

impl Location {
    /// A prefix in any `object_store` store.
    pub fn in_store(store: Arc<dyn ObjectStore>, prefix: &str) -> Self {
        let key = prefix.trim_matches('/').to_owned();
        Self(Place::Bucket(BucketId::Custom(Custom(store)), key))
    }

    /// The location of `name` inside this one.
    pub fn join(&self, name: &str) -> Self {
        let name = name.trim_matches('/');
        if name.is_empty() {
            return self.clone();
        }
        Self(match &self.0 {
            Place::Disk(path) => Place::Disk(path.join(name)),
            Place::Bucket(id, key) if key.is_empty() => Place::Bucket(id.clone(), name.to_owned()),
            Place::Bucket(id, key) => Place::Bucket(id.clone(), format!("{key}/{name}")),
            Place::Web(url) => edit(url, |path| {
                path.extend(name.split('/'));
            }),
        })
    }

    /// The last path segment, ignoring a trailing slash.
    pub fn name(&self) -> String {
        let last = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        match &self.0 {
            Place::Disk(path) => path
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            Place::Bucket(_, key) => last(key),
            Place::Web(url) => percent_decode_str(&last(url.path().trim_end_matches('/')))
                .decode_utf8_lossy()
                .into(),
        }
    }

    /// The location that holds this one.
    pub fn parent(&self) -> Self {
        Self(match &self.0 {
            Place::Disk(path) => return path.parent().unwrap_or(path).into(),
            Place::Bucket(id, key) => {
                let parent = key.rsplit_once('/').map_or("", |(parent, _)| parent);
                Place::Bucket(id.clone(), parent.to_owned())
            }
            Place::Web(url) => edit(url, |path| {
                path.pop();
            }),
        })
    }

    /// The path, if this is on a file system.
    pub fn as_path(&self) -> Option<&Path> {
        match &self.0 {
            Place::Disk(path) => Some(path),
            _ => None,
        }
    }

    /// Whether this is an `http(s)://` URL, which can be read but not listed or written.
    pub fn is_web(&self) -> bool {
        matches!(self.0, Place::Web(_))
    }

    /// Text that parses back to this location in any working directory.
    pub fn save(&self) -> Result<String> {
        let refuse =
            |why: &str| Error::usage(format!("cannot be saved in a plan: {why}")).about(self);
        match &self.0 {
            Place::Disk(path) => {
                let path = std::path::absolute(path).map_err(|error| refuse(&error.to_string()))?;
                // A URL can spell the bytes of a name that is not UTF-8.
                let url = || {
                    Url::from_file_path(&path)
                        .expect("the path is absolute")
                        .into()
                };
                Ok(path.to_str().map_or_else(url, str::to_owned))
            }
            Place::Bucket(BucketId::Custom(_), _) => {
                Err(refuse("only this process knows the store"))
            }
            Place::Web(url) if may_hold_secret(url) => {
                Err(refuse("its password or query string may be a secret")
                    .with_help("give each task the same --from-list in place of a saved plan"))
            }
            _ => Ok(self.to_string()),
        }
    }
}

pub(super) fn may_hold_secret(url: &Url) -> bool {
    url.query().is_some() || url.password().is_some() || !url.username().is_empty()
}

fn edit(url: &Url, change: impl FnOnce(&mut url::PathSegmentsMut<'_>)) -> Place {
    let mut url = url.clone();
    change(
        url.path_segments_mut()
            .expect("HTTP URLs have paths")
            .pop_if_empty(),
    );
    Place::Web(url.into())
}

fn parse_s3(rest: &str) -> Result<Place> {
    let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    if rest.contains('@') && bucket.contains([':', '@'])
        || bucket.trim_matches('.').is_empty()
        || !bucket.chars().all(allowed)
    {
        // The text is not repeated: people put keys there.
        return Err(Error::usage("an s3:// location lacks a valid bucket name")
            .with_help("write s3://BUCKET/PREFIX, and give keys by AWS_* variables or --profile"));
    }
    // Scripts that join paths often double a slash.
    let segments: Vec<_> = key
        .split('/')
        .filter(|segment| !segment.is_empty())
        .collect();
    Ok(Place::Bucket(
        BucketId::S3(bucket.into()),
        segments.join("/"),
    ))
}

impl FromStr for Location {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let url =
            || Url::parse(text).map_err(|error| Error::usage(format!("invalid URL: {error}")));
        let split = text.split_once(":/").filter(|(scheme, _)| {
            !scheme.is_empty()
                && scheme
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '+')
        });
        let Some((scheme, rest)) = split else {
            return match text {
                "" => Err(Error::usage("a location is empty")),
                path => Ok(Path::new(path).into()),
            };
        };
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix('/')) {
            ("s3", Some(rest)) => parse_s3(rest).map(Self),
            ("http" | "https", Some(_)) => Ok(Self(Place::Web(url()?.into()))),
            ("file", _) => url()?.to_file_path().map(Self::from).map_err(|()| {
                Error::usage("a file:// URL names a host").with_help("write file:///absolute/path")
            }),
            _ => {
                let slashes = if rest.starts_with('/') { "//" } else { "/" };
                Err(
                    Error::usage(format!("unknown kind of location: {scheme}:{slashes}"))
                        .with_help("use a local path, s3://, http:// or https://"),
                )
            }
        }
    }
}

impl From<PathBuf> for Location {
    fn from(path: PathBuf) -> Self {
        Self(Place::Disk(if path.as_os_str().is_empty() {
            ".".into()
        } else {
            path
        }))
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        path.to_owned().into()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Disk(path) => path.display().fmt(f),
            Place::Bucket(id, key) => {
                match id {
                    BucketId::S3(bucket) => write!(f, "s3://{bucket}")?,
                    BucketId::Custom(store) => write!(f, "{store:?}")?,
                }
                write!(f, "{}{key}", if key.is_empty() { "" } else { "/" })
            }
            Place::Web(url) => {
                write!(
                    f,
                    "{}://{}",
                    url.scheme(),
                    &url[Position::BeforeHost..Position::AfterPath]
                )
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl Ord for Custom {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        Arc::as_ptr(&self.0)
            .addr()
            .cmp(&Arc::as_ptr(&other.0).addr())
    }
}

impl PartialOrd for Custom {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Custom {}
