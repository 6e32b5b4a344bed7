//! The server: objects whose ETags are hashes of their content, as S3's are.

use std::collections::BTreeMap;
use std::fmt::Arguments;
use std::sync::{Arc, LazyLock, Mutex};

use bytes::Bytes;
use fits2zarr::dataset::JOURNAL_KEY;
use object_store::PutMode;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::promises::{Breach, Promises};
use crate::reader::ROOTS;

pub type Objects = BTreeMap<String, Bytes>;
pub type Shared = Arc<Mutex<Bucket>>;

/// What the bucket does to requests, so that it holds what a faulty protocol would have written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plant {
    /// New tiles are held back until the metadata has been written.
    MetadataFirst,
    /// The consolidated metadata is written without a condition.
    UnconditionalPublish,
    /// A refused swap of the journal is taken for the writer's own, whose reply was lost.
    SkippedReadBack,
    /// Tiles are created without a condition.
    UnfencedTiles,
}

#[derive(Default)]
pub struct Bucket {
    pub objects: Objects,
    /// As on MinIO, `If-Match` holds for a key that does not exist.
    pub matches_missing: bool,
    pub plant: Option<Plant>,
    held_back: Objects,
    pub promises: Promises,
    /// The first.
    pub breach: Option<Breach>,
    /// A hash of all that has happened.
    pub trace: u64,
}

pub fn e_tag(bytes: &[u8]) -> String {
    format!("\"{:016x}\"", xxh3_64(bytes))
}

impl Bucket {
    pub fn log(&mut self, event: Arguments) {
        static PRINTS: LazyLock<bool> = LazyLock::new(|| crate::setting("TRACE").is_some());
        let event = event.to_string();
        self.trace = xxh3_64_with_seed(event.as_bytes(), self.trace);
        if *PRINTS && self.breach.is_none() {
            println!("{event}");
        }
    }

    pub fn report(&mut self, verdict: Result<(), Breach>) {
        self.breach = self.breach.take().or(verdict.err());
    }

    /// Tells whether the condition held.
    pub fn put(&mut self, writer: usize, key: &str, bytes: &Bytes, mode: &PutMode) -> bool {
        let holds = match (mode, self.objects.get(key)) {
            (PutMode::Overwrite, _) | (PutMode::Create, None) => true,
            (PutMode::Create, Some(_)) => false,
            (PutMode::Update(_), None) => self.matches_missing,
            (PutMode::Update(expected), Some(old)) => expected.e_tag == Some(e_tag(old)),
        };
        let (tag, verdict) = (e_tag(bytes), if holds { "ok" } else { "refused" });
        self.log(format_args!("{writer} PUT {key} {tag} {verdict}"));
        let is_root = ROOTS.contains(&key);
        let is_new_tile = *mode == PutMode::Create
            && key.starts_with("SKY/")
            && key.ends_with(|last: char| last.is_ascii_digit());
        match self.plant {
            Some(Plant::MetadataFirst) if holds && is_new_tile => {
                self.held_back.insert(key.into(), bytes.clone());
            }
            Some(Plant::UnconditionalPublish) if is_root => self.set(key, Some(bytes.clone())),
            Some(Plant::UnfencedTiles) if is_new_tile => self.set(key, Some(bytes.clone())),
            Some(Plant::SkippedReadBack) if !holds && key == JOURNAL_KEY => {}
            _ if holds => self.set(key, Some(bytes.clone())),
            _ => return false,
        }
        if is_root {
            for (key, bytes) in std::mem::take(&mut self.held_back) {
                self.set(&key, Some(bytes));
            }
        }
        true
    }

    /// Changes one object, and holds what readers then see against the promises.
    pub fn set(&mut self, key: &str, bytes: Option<Bytes>) {
        if let Some(journal) = bytes.as_ref().filter(|_| key == JOURNAL_KEY) {
            self.log(format_args!("  {}", String::from_utf8_lossy(journal)));
        }
        match bytes {
            Some(bytes) => self.objects.insert(key.into(), bytes),
            None => self.objects.remove(key),
        };
        // A breach can leave the view half read.
        if self.breach.is_none() {
            let verdict = self.promises.after_change(&self.objects, key);
            self.report(verdict);
        }
    }
}
