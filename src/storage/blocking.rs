//! Keeps blocking calls off the async threads.

use std::panic::resume_unwind;
use std::sync::{Arc, LazyLock};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

/// Enough to hide a network file system's latency, and few enough that copies from the page cache do not thrash.
static THREADS: LazyLock<usize> = LazyLock::new(|| {
    std::thread::available_parallelism()
        .map_or(1, usize::from)
        .max(8)
});

/// A queue served by a bounded number of threads, which start on demand.
///
/// The caller's own pool has no such bound: over hours it gathers threads, each with an allocator's cache.
#[derive(Clone)]
pub(super) struct Blocking(Arc<Pool>);

/// A runtime of which only the blocking threads are used.
struct Pool(Option<Runtime>);

impl Default for Blocking {
    fn default() -> Self {
        let runtime = Builder::new_current_thread()
            .max_blocking_threads(*THREADS)
            .thread_name("blocking")
            .build()
            .expect("a runtime without drivers asks nothing of the system");
        Self(Arc::new(Pool(Some(runtime))))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Blocking {
    /// Queues `work` at once. It is skipped if the future is dropped before its turn.
    pub fn run<T: Send + 'static, F: FnOnce() -> T + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = T> + use<T, F> {
        let pool = self.0.clone();
        let runtime = pool.0.as_ref().expect("only dropping takes the runtime");
        let caller = Handle::current();
        let job = AbortOnDropHandle::new(runtime.spawn_blocking(move || {
            // Timers and sockets that `work` makes belong to the caller's runtime.
            let _context = caller.enter();
            work()
        }));
        async move {
            let _alive = pool;
            job.await
                .unwrap_or_else(|failure| resume_unwind(failure.into_panic()))
        }
    }
}
