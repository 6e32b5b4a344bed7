//! Plain web servers, which can only be read.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use http::header::{ACCEPT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, ETAG, LAST_MODIFIED, RANGE};

use super::download::Cursor;
use super::failure::{Failure, storage_error};
use super::retry::Retry;
use super::settings::variable;
use super::{collect, reply, transport};
use crate::storage::backend::{Backend, Span, Stat};
use crate::storage::location::Place;
use crate::storage::requests::Meter;
use crate::storage::{Content, Entry, Expect, Location, Object, Put, Version};
use crate::{Error, Result};

/// Starts the version of a file whose server gives neither an ETag nor a date.
const UNKNOWN: &str = "unknown ";

/// One host.
pub struct Web {
    client: reqwest::Client,
    pub(super) retry: Arc<Retry>,
    /// Downloads that the next read of their file may carry on, oldest first.
    pub(super) paused: Mutex<Vec<Cursor>>,
}

/// The start of a server's answer.
pub(super) struct Reply {
    /// `None` if the server ignored the range and is sending the whole file.
    pub range: Option<Range<u64>>,
    size: Option<u64>,
    /// The ETag, or failing that the date.
    validator: Option<String>,
    modified: SystemTime,
    pub body: transport::Body,
}

impl Web {
    pub(in crate::storage) fn open(meter: &Meter) -> Result<Arc<Self>> {
        let ca_bundle = variable("AWS_CA_BUNDLE").map(PathBuf::from);
        // Even an http:// URL may lead on to https://.
        let client = transport::client(reqwest::Client::builder(), true, ca_bundle.as_deref())?;
        Ok(Arc::new(Self {
            client,
            retry: Retry::new(meter),
            paused: Mutex::default(),
        }))
    }

    /// Asks for one byte, because signed URLs and some archives refuse HEAD.
    pub(in crate::storage) async fn stat(
        self: &Arc<Self>,
        file: &Location,
    ) -> Result<Option<Stat>> {
        self.run(file, Span::Range(0..1), |reply, _| async move {
            let (version, modified) = (reply.version(), reply.modified);
            let size = match (reply.size, reply.range) {
                (Some(size), Some(_)) => {
                    // Read to its end, the connection can be used again.
                    reply.body.take(2).try_for_each(async |_| Ok(())).await?;
                    size
                }
                (Some(size), None) => size,
                (None, _) => {
                    reply
                        .body
                        .try_fold(0, async |size, piece| Ok(size + piece.len() as u64))
                        .await?
                }
            };
            Ok(Stat {
                size,
                version,
                modified,
            })
        })
        .await
    }

    async fn run<T, F>(
        self: &Arc<Self>,
        file: &Location,
        span: Span,
        read: fn(Reply, Span) -> F,
    ) -> Result<Option<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send + 'static,
    {
        let (this, location) = (self.clone(), file.clone());
        let attempt = move || {
            let (this, file, span) = (this.clone(), location.clone(), span.clone());
            async move {
                let reply = match this.ask(&file, &span).await {
                    Err(Failure::PastEnd) => this.ask(&file, &Span::All).await,
                    reply => reply,
                };
                match reply {
                    Err(Failure::Missing) => Ok(None),
                    reply => read(reply?, span).await.map(Some),
                }
            }
        };
        self.retry.run(file.clone(), attempt).await
    }

    pub(super) async fn ask(&self, file: &Location, span: &Span) -> Result<Reply, Failure> {
        let Place::Web(url) = &file.0 else {
            unreachable!("only URLs are given to a web server")
        };
        let request = self
            .client
            .get(url.as_str())
            .header(ACCEPT_ENCODING, "identity");
        let request = match span {
            Span::All => request,
            Span::Range(range) => {
                request.header(RANGE, format!("bytes={}-{}", range.start, range.end - 1))
            }
            Span::Suffix(length) => request.header(RANGE, format!("bytes=-{length}")),
        };
        let request = request
            .build()
            .map_err(|error| Failure::Final(storage_error(error.without_url(), "check the URL")))?;
        let (head, body) = transport::send(&self.client, request, Vec::new())
            .await?
            .into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let (range, size) = match head.status.as_u16() {
            200 => (
                None,
                header(CONTENT_LENGTH).and_then(|length| length.parse().ok()),
            ),
            206 => {
                let given = header(CONTENT_RANGE).and_then(content_range);
                let (range, size) = given
                    .filter(|(range, size)| *range == span.within(*size))
                    .ok_or_else(|| {
                        Failure::Doubtful(storage_error(
                            "the server sent another range than was asked for",
                            "download the file first",
                        ))
                    })?;
                (Some(range), Some(size))
            }
            _ => return Err(reply::from_web(head.status)),
        };
        let date = header(LAST_MODIFIED);
        let modified = date.and_then(|date| chrono::DateTime::parse_from_rfc2822(date).ok());
        let validator = header(ETAG).map(|tag| tag.trim_matches('"').to_owned());
        Ok(Reply {
            range,
            size,
            validator: validator.or(date.map(Into::into)),
            modified: modified.map_or(SystemTime::UNIX_EPOCH, Into::into),
            body,
        })
    }
}

fn content_range(header: &str) -> Option<(Range<u64>, u64)> {
    let (range, size) = header.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    Some((
        first.parse().ok()?..last.parse::<u64>().ok()?.checked_add(1)?,
        size.parse().ok()?,
    ))
}

impl Reply {
    /// With nothing to tell contents apart, no two looks at a file count as the same version.
    fn version(&self) -> Version {
        let unknown = || format!("{UNKNOWN}{:x}", fastrand::u64(..));
        Version(self.validator.clone().unwrap_or_else(unknown).into())
    }

    /// Whether this is still the file that `stat` describes, as far as can be told.
    pub fn matches(&self, stat: &Stat) -> bool {
        self.size.is_none_or(|size| size == stat.size)
            && (stat.version.0.starts_with(UNKNOWN)
                || self.validator.as_deref() == Some(&*stat.version.0))
    }

    async fn into_object(self, span: Span) -> Result<Object, Failure> {
        let version = self.version();
        let bytes = match self.range {
            Some(range) => collect(self.body, range.end - range.start).await?,
            None => {
                let all = match self.size {
                    Some(size) => collect(self.body, size).await?,
                    None => self.body.try_collect::<Vec<_>>().await?.concat().into(),
                };
                match span.within(all.len() as u64) {
                    range if range.end - range.start == all.len() as u64 => all,
                    range => Bytes::copy_from_slice(&all[range.start as usize..range.end as usize]),
                }
            }
        };
        Ok(Object { bytes, version })
    }
}

/// A store under a URL.
pub struct Site {
    web: Arc<Web>,
    root: Location,
}

impl Site {
    pub fn new(web: Arc<Web>, root: Location) -> Self {
        Self { web, root }
    }

    fn cannot(&self, action: &str) -> Error {
        Error::usage(format!("cannot {action} over plain HTTP"))
            .about(&self.root)
            .with_help(
                "for a bucket, write s3://BUCKET/PREFIX and give the server as --endpoint-url",
            )
    }
}

#[async_trait]
impl Backend for Site {
    async fn get(&self, key: &str, span: Span) -> Result<Option<Object>> {
        self.web
            .run(&self.root.join(key), span, Reply::into_object)
            .await
    }

    async fn stat(&self, key: &str) -> Result<Option<Stat>> {
        self.web.stat(&self.root.join(key)).await
    }

    async fn put(&self, _: &str, _: Vec<Bytes>, _: Expect, _: Content) -> Result<Put> {
        Err(self.cannot("write"))
    }

    fn list(&self, _: &str) -> BoxStream<'static, Result<Vec<Entry>>> {
        stream::iter([Err(self.cannot("list"))]).boxed()
    }

    async fn delete(&self, _: Vec<String>) -> Result<()> {
        Err(self.cannot("delete"))
    }
}
