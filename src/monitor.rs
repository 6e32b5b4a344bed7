//! Watches and stops a command from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use serde::Serialize;
use tokio_util::sync::CancellationToken;

use crate::{Error, Result};

/// A handle on one running command. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Monitor(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    cancelled: CancellationToken,
    done: AtomicU64,
    total: AtomicU64,
}

/// How far a command has come, in bytes of uncompressed pixels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Progress {
    /// What has been dealt with.
    pub done: u64,
    /// What is known to need dealing with; 0 while planning.
    pub total: u64,
}

impl Monitor {
    /// Asks the command to publish what is complete and end with `ErrorKind::Interrupted`.
    pub fn cancel(&self) {
        self.0.cancelled.cancel();
    }

    /// How far the command has come.
    pub fn progress(&self) -> Progress {
        Progress {
            done: self.0.done.load(Relaxed),
            total: self.0.total.load(Relaxed),
        }
    }

    /// Sets how much is left to do.
    pub(crate) fn expect(&self, bytes: u64) {
        self.0
            .total
            .store(self.0.done.load(Relaxed) + bytes, Relaxed);
    }

    pub(crate) fn advance(&self, bytes: u64) {
        self.0.done.fetch_add(bytes, Relaxed);
    }

    pub(crate) async fn cancelled(&self) {
        self.0.cancelled.cancelled().await;
    }

    /// Drops `work` when the command is cancelled.
    pub(crate) async fn unless_cancelled<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let result = self.0.cancelled.run_until_cancelled(work).await;
        result.unwrap_or_else(|| Err(Error::interrupted()))
    }
}
