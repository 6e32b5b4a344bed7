//! Reads ranges of a file on a web server, whether or not the server has ranges.
//!
//! Without them the file can only be read from its start. Reads then take turns, lowest offset first, and each
//! carries on the download where the last one stopped.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use futures::TryStreamExt;

use super::failure::Failure;
use super::{Web, collect, in_task, transport};
use crate::Result;
use crate::storage::Location;
use crate::storage::backend::{Span, Stat};

/// Bytes kept behind a download's position, for reads that overlap the one before.
const BEHIND: u64 = 256 << 10;

/// A download that has come less far is cheap to repeat, so reading headers keeps no connection busy.
const WORTH_KEEPING: u64 = 256 << 10;

/// Paused downloads for each host.
const PAUSED: usize = 64;

pub struct Download {
    web: Arc<Web>,
    file: Location,
    stat: Stat,
    has_ranges: AtomicBool,
    turn: tokio::sync::Mutex<()>,
    /// Where the reads that wait for their turn start.
    waiting: Mutex<Vec<Weak<u64>>>,
}

/// A download of a whole file, part of the way through.
pub(super) struct Cursor {
    owner: Weak<Download>,
    body: transport::Body,
    /// The latest pieces, and where in the file they lie.
    pieces: VecDeque<Bytes>,
    held: Range<u64>,
}

impl Download {
    pub(in crate::storage) fn new(web: Arc<Web>, file: Location, stat: Stat) -> Arc<Self> {
        Arc::new(Self {
            web,
            file,
            stat,
            has_ranges: false.into(),
            turn: Default::default(),
            waiting: Mutex::default(),
        })
    }

    /// `None` if the file has changed or is gone.
    pub async fn read(self: &Arc<Self>, range: Range<u64>) -> Result<Option<Bytes>> {
        let place = Arc::new(range.start);
        if !self.has_ranges.load(Relaxed) {
            self.waiting
                .lock()
                .expect("a list does not panic")
                .push(Arc::downgrade(&place));
        }
        let this = self.clone();
        in_task(async move {
            let _turn = this.wait_for_turn(*place).await;
            let download = this.clone();
            let attempt = move || {
                let read = download.clone().read_once(range.clone());
                async move {
                    match read.await {
                        Err(Failure::Missing | Failure::Unmet | Failure::PastEnd) => Ok(None),
                        bytes => bytes.map(Some),
                    }
                }
            };
            let bytes = this.web.retry.run(this.file.clone(), attempt).await;
            drop(place);
            bytes
        })
        .await
    }

    async fn wait_for_turn(&self, start: u64) -> Option<tokio::sync::MutexGuard<'_, ()>> {
        loop {
            let turn = self.turn.lock().await;
            if self.has_ranges.load(Relaxed) {
                return None;
            }
            {
                let mut waiting = self.waiting.lock().expect("a list does not panic");
                waiting.retain(|other| other.strong_count() > 0);
                if waiting
                    .iter()
                    .filter_map(Weak::upgrade)
                    .all(|other| start <= *other)
                {
                    return Some(turn);
                }
            }
            drop(turn);
            tokio::task::yield_now().await;
        }
    }

    async fn read_once(self: Arc<Self>, range: Range<u64>) -> Result<Bytes, Failure> {
        let mut cursor = match self.resume(range.start) {
            Some(cursor) => cursor,
            None => {
                let reply = self
                    .web
                    .ask(&self.file, &Span::Range(range.clone()))
                    .await?;
                if !reply.matches(&self.stat) {
                    return Err(Failure::Unmet);
                }
                self.has_ranges.store(reply.range.is_some(), Relaxed);
                if reply.range.is_some() {
                    return collect(reply.body, range.end - range.start).await;
                }
                Cursor {
                    owner: Arc::downgrade(&self),
                    body: reply.body,
                    pieces: VecDeque::new(),
                    held: 0..0,
                }
            }
        };
        let bytes = cursor.read(range.clone()).await?;
        if (WORTH_KEEPING..self.stat.size).contains(&range.end) {
            let mut paused = self.web.paused.lock().expect("a list does not panic");
            if paused.len() == PAUSED {
                paused.remove(0);
            }
            paused.push(cursor);
        }
        Ok(bytes)
    }

    /// The paused download of this file that is nearest before `start`.
    fn resume(&self, start: u64) -> Option<Cursor> {
        let mut paused = self.web.paused.lock().expect("a list does not panic");
        paused.retain(|cursor| cursor.owner.strong_count() > 0);
        let usable = |cursor: &Cursor| {
            std::ptr::eq(cursor.owner.as_ptr(), self) && cursor.held.start <= start
        };
        let nearest = (0..paused.len())
            .filter(|&index| usable(&paused[index]))
            .max_by_key(|&index| paused[index].held.end)?;
        Some(paused.remove(nearest))
    }
}

impl Cursor {
    async fn read(&mut self, range: Range<u64>) -> Result<Bytes, Failure> {
        let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
        let mut take = |piece: &Bytes, offset: u64| {
            let clip =
                |position: u64| position.saturating_sub(offset).min(piece.len() as u64) as usize;
            bytes.extend_from_slice(&piece[clip(range.start)..clip(range.end)]);
            offset + piece.len() as u64
        };
        self.pieces
            .iter()
            .fold(self.held.start, |offset, piece| take(piece, offset));
        while self.held.end < range.end {
            let piece = self.body.try_next().await?;
            let piece = piece.ok_or_else(|| Failure::Passing("the download ended early".into()))?;
            self.held.end = take(&piece, self.held.end);
            self.pieces.push_back(piece);
            while let Some(oldest) = self.pieces.front()
                && self.held.start + oldest.len() as u64 + BEHIND <= self.held.end.min(range.end)
            {
                self.held.start += oldest.len() as u64;
                self.pieces.pop_front();
            }
        }
        Ok(bytes.into())
    }
}
