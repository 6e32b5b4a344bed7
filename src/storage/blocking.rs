//! Keeps blocking calls off the async threads.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};

/// Enough to hide a network file system's latency, and few enough that copies from the page cache do not thrash.
static THREADS: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .max(8)
});

/// A queue served by a bounded number of tokio's blocking threads.
///
/// A semaphore would be shorter, but a waiting future that its owner stops polling would keep its permit.
#[derive(Clone, Default)]
pub(super) struct Blocking(Arc<Mutex<Queue>>);

#[derive(Default)]
struct Queue {
    jobs: VecDeque<Box<dyn FnOnce() + Send>>,
    threads: usize,
}

impl Blocking {
    /// Queues `work` at once. It is skipped if the future is dropped before its turn.
    pub fn run<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = T> + use<T, F> {
        let (sender, receiver) = tokio::sync::oneshot::channel();
        let mut queue = self.queue();
        queue.jobs.push_back(Box::new(move || {
            if !sender.is_closed() {
                drop(sender.send(catch_unwind(AssertUnwindSafe(work))));
            }
        }));
        if queue.threads < *THREADS {
            queue.threads += 1;
            drop(queue);
            let this = self.clone();
            tokio::task::spawn_blocking(move || {
                while let Some(job) = this.next() {
                    job();
                }
            });
        }
        async {
            match receiver.await {
                Ok(result) => result.unwrap_or_else(|panic| resume_unwind(panic)),
                // The runtime is shutting down, and is about to drop this task too.
                Err(_) => std::future::pending().await,
            }
        }
    }

    fn next(&self) -> Option<Box<dyn FnOnce() + Send>> {
        let mut queue = self.queue();
        let job = queue.jobs.pop_front();
        queue.threads -= usize::from(job.is_none());
        job
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().expect("no job runs under the lock")
    }
}
