//! One run's connection to the bucket, with all that goes wrong on the way.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};
use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use fits2zarr::Monitor;
use fits2zarr::dataset::JOURNAL_KEY;
use fits2zarr::storage::is_scratch;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload,
    ObjectMeta, ObjectStore, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    Result,
};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::bucket::{Bucket, Shared, e_tag};
use crate::files::File;
use crate::schedule::{Fate, Mishap, delay};

/// The folder of the run's FITS files, which are read without faults.
pub const INPUT: &str = "in";
pub const STORE: &str = "sky.zarr";

#[derive(Clone)]
pub struct Client(Arc<Connection>);

pub struct Connection {
    pub writer: usize,
    bucket: Shared,
    inputs: BTreeMap<String, Bytes>,
    pub killed: CancellationToken,
    pub monitor: Monitor,
    state: Mutex<State>,
}

struct State {
    fate: Fate,
    paused_until: Instant,
    denies_a_tile: bool,
    /// Of the journal that the run read last.
    epoch: Option<u64>,
}

impl Deref for Client {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.0
    }
}

impl Client {
    pub fn new(writer: usize, bucket: &Shared, files: &[File], fate: Fate) -> Self {
        let input = |file: &File| (format!("{INPUT}/{file}"), file.bytes());
        Self(Arc::new(Connection {
            writer,
            bucket: bucket.clone(),
            inputs: files.iter().map(input).collect(),
            killed: CancellationToken::new(),
            monitor: Monitor::default(),
            state: Mutex::new(State {
                fate,
                paused_until: Instant::now(),
                denies_a_tile: false,
                epoch: None,
            }),
        }))
    }

    pub fn bucket(&self) -> MutexGuard<'_, Bucket> {
        self.bucket.lock().unwrap()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// Whether a fault of the network or the server strikes now.
    fn is_unlucky(&self) -> bool {
        fastrand::f64() < self.state().fate.fault_rate
    }

    /// A moment just before a request is sent or just before its reply is read.
    async fn moment(&self, key: &str, writes: bool) {
        let due = self.state().fate.due(key, writes);
        for mishap in due {
            let event = format_args!("{} {mishap:?} at {key}", self.writer);
            self.bucket().log(event);
            match mishap {
                Mishap::Kill => self.killed.cancel(),
                Mishap::Terminate => self.monitor.cancel(),
                Mishap::Pause(length) => self.state().paused_until = Instant::now() + length,
                Mishap::Deny => self.state().denies_a_tile = true,
            }
        }
        if self.killed.is_cancelled() {
            std::future::pending::<()>().await;
        }
        let until = self.state().paused_until;
        if until > Instant::now() {
            sleep_until(until).await;
        }
    }

    async fn request<T: Send + 'static>(
        &self,
        key: &str,
        writes: bool,
        serve: impl Fn(&mut Bucket) -> Result<T> + Clone + Send + 'static,
    ) -> Result<T> {
        self.moment(key, writes).await;
        let arrival = |after: Duration| {
            let (bucket, serve) = (self.bucket.clone(), serve.clone());
            async move {
                sleep(after).await;
                serve(&mut bucket.lock().unwrap())
            }
        };
        let mut latency = Duration::from_millis(fastrand::u64(1..20));
        let mut error = None;
        if self.is_unlucky() {
            match fastrand::u8(..6) {
                0 => return Err(failure("500 Internal Server Error")),
                1 => return Err(failure("503 Slow Down")),
                2 => error = Some(failure("the reply was lost")),
                3 => latency += Duration::from_millis(fastrand::u64(..3000)),
                4 => drop(tokio::spawn(arrival(delay()))),
                _ => {
                    tokio::spawn(arrival(delay()));
                    return Err(failure("the request timed out"));
                }
            }
        }
        // A write that has been sent arrives even if its sender dies.
        let reply = match writes {
            true => tokio::spawn(arrival(latency)).await.unwrap(),
            false => arrival(latency).await,
        };
        self.moment(key, writes).await;
        error.map_or(reply, Err)
    }

    async fn objects_under(self, folder: Path) -> Result<Vec<Result<ObjectMeta>>> {
        let folder = format!("{folder}/");
        let Some(prefix) = key_of(&folder).map(str::to_owned) else {
            let inputs = self.inputs.iter();
            return Ok(inputs.map(|(path, bytes)| Ok(meta(path, bytes))).collect());
        };
        let list = move |bucket: &mut Bucket| {
            let objects = bucket.objects.iter();
            Ok(objects
                .filter(|(key, _)| key.starts_with(&prefix))
                .map(|(key, bytes)| Ok(meta(&format!("{STORE}/{key}"), bytes)))
                .collect())
        };
        self.request(&folder, false, list).await
    }

    async fn delete_one(self, path: Path) -> Result<Path> {
        let key = key_of(path.as_ref()).expect("inputs are not deleted");
        let (writer, epoch, target) = (self.writer, self.state().epoch, key.to_owned());
        let delete = move |bucket: &mut Bucket| {
            // The limit that docs/commit.md states: nothing fences a delete that outlives the
            // clearing that it is part of. Such a delete is lost here.
            if is_scratch(&target) || !bucket.promises.has_cleared(epoch) {
                bucket.log(format_args!("{writer} DELETE {target}"));
                bucket.set(&target, None);
            }
            Ok(())
        };
        self.request(key, true, delete).await.map(|()| path)
    }
}

fn key_of(path: &str) -> Option<&str> {
    path.strip_prefix(STORE)?.strip_prefix('/')
}

fn failure(what: &str) -> Error {
    Error::Generic {
        store: "simulation",
        source: what.into(),
    }
}

fn meta(path: &str, bytes: &Bytes) -> ObjectMeta {
    ObjectMeta {
        location: Path::parse(path).unwrap(),
        last_modified: Default::default(),
        size: bytes.len() as u64,
        e_tag: Some(e_tag(bytes)),
        version: None,
    }
}

#[async_trait]
impl ObjectStore for Client {
    async fn put_opts(
        &self,
        path: &Path,
        body: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let key = key_of(path.as_ref()).expect("inputs are not written");
        let (path, mode) = (path.to_string(), options.mode);
        if key.starts_with("SKY/") && std::mem::take(&mut self.state().denies_a_tile) {
            let source = "403 Forbidden".into();
            return Err(Error::PermissionDenied { path, source });
        } else if mode != PutMode::Overwrite && !is_scratch(key) && self.is_unlucky() {
            let source = "409 Conflict".into();
            return Err(Error::AlreadyExists { path, source });
        }
        let (writer, target, bytes) = (self.writer, key.to_owned(), Bytes::from(body));
        let put = move |bucket: &mut Bucket| Ok(bucket.put(writer, &target, &bytes, &mode));
        if !self.request(key, true, put).await? {
            let source = "412 Precondition Failed".into();
            return Err(Error::Precondition { path, source });
        }
        Ok(PutResult {
            e_tag: None,
            version: None,
            extensions: Default::default(),
        })
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let mut found = self.inputs.get(path.as_ref()).cloned();
        if let Some(key) = key_of(path.as_ref()) {
            let (writer, target) = (self.writer, key.to_owned());
            let get = move |bucket: &mut Bucket| {
                bucket.log(format_args!("{writer} GET {target}"));
                Ok((
                    bucket.objects.get(&target).cloned(),
                    bucket.promises.epoch(),
                ))
            };
            let (object, epoch) = self.request(key, false, get).await?;
            found = object;
            if key == JOURNAL_KEY {
                self.state().epoch = epoch;
            }
        }
        let bytes = found.ok_or_else(|| Error::NotFound {
            path: path.to_string(),
            source: "404 Not Found".into(),
        })?;
        let meta = meta(path.as_ref(), &bytes);
        options.check_preconditions(&meta)?;
        let range = match options.range {
            Some(range) => range.as_range(meta.size).map_err(|_| failure("416"))?,
            None => 0..meta.size,
        };
        let body = bytes.slice(range.start as usize..range.end as usize);
        Ok(GetResult {
            payload: GetResultPayload::Stream(stream::iter([Ok(body)]).boxed()),
            meta,
            range,
            attributes: Default::default(),
            extensions: Default::default(),
        })
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let deletes = paths.map_ok(move |path| this.clone().delete_one(path));
        deletes.try_buffered(64).boxed()
    }

    fn list(&self, folder: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let objects = self
            .clone()
            .objects_under(folder.cloned().unwrap_or_default());
        stream::once(objects)
            .map_ok(stream::iter)
            .try_flatten()
            .boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        unreachable!("listings are recursive")
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        unreachable!("an object goes up in one request")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        unreachable!("nothing is copied")
    }
}

impl Display for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("bucket")
    }
}

impl Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
