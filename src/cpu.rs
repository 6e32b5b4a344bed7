//! Keeps CPU work off the I/O threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use crate::{Error, Result};

/// A handle to the threads that decode and encode.
#[derive(Clone, Debug)]
pub struct Cpu(Option<Arc<rayon::ThreadPool>>);

impl Cpu {
    /// Starts `threads` workers; `None` follows the CPU affinity and the container's quota.
    pub fn new(threads: Option<usize>) -> Result<Self> {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or(0))
            .thread_name(|index| format!("cpu-{index}"))
            .build()
            .map(|pool| Self(Some(Arc::new(pool))))
            .map_err(|error| Error::usage(format!("cannot start worker threads: {error}")))
    }

    /// Works on the caller's thread, so that a simulation repeats exactly.
    pub fn inline() -> Self {
        Self(None)
    }

    /// How many pieces of work run at once.
    pub fn threads(&self) -> usize {
        self.0.as_ref().map_or(1, |pool| pool.current_num_threads())
    }

    /// Runs `work` on a worker, first come first served. Rayon's iterators inside it use the same workers.
    pub async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        let Some(pool) = &self.0 else { return work() };
        let (sender, receiver) = tokio::sync::oneshot::channel();
        pool.spawn_fifo(move || {
            if !sender.is_closed() {
                drop(sender.send(catch_unwind(AssertUnwindSafe(work))));
            }
        });
        receiver
            .await
            .expect("the pool outlives its handle's work")
            .unwrap_or_else(|panic| resume_unwind(panic))
    }
}
