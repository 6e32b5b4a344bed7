//! The retry policy, on a paused clock.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use futures::future::join_all;
use tokio::time::{Instant, sleep};

use super::*;
use crate::storage::remote::{Failure, Retry};
use crate::storage::requests::Meter;
use crate::{ErrorKind, Result};

/// Answers in 100 ms, and refuses what exceeds its capacity.
#[derive(Default)]
struct Busy {
    capacity: AtomicUsize,
    in_flight: AtomicUsize,
}

async fn ask(retry: &Arc<Retry>, server: &Arc<Busy>, count: usize) -> Result<()> {
    let requests = (0..count).map(|_| {
        let server = server.clone();
        retry.run(subject(), move || {
            let server = server.clone();
            async move {
                let fits = server.in_flight.fetch_add(1, Relaxed) < server.capacity.load(Relaxed);
                sleep(Duration::from_millis(100)).await;
                server.in_flight.fetch_sub(1, Relaxed);
                fits.then_some(()).ok_or(Failure::Overloaded("503".into()))
            }
        })
    });
    join_all(requests).await.into_iter().collect()
}

fn subject() -> Location {
    "s3://bucket/key".parse().unwrap()
}

async fn seconds(work: impl Future<Output = ()>) -> f64 {
    let start = Instant::now();
    work.await;
    start.elapsed().as_secs_f64()
}

#[tokio::test(start_paused = true)]
async fn throttling_lowers_concurrency_and_recovers() {
    fastrand::seed(1);
    let (meter, server) = (Meter::default(), Arc::new(Busy::default()));
    let retry = Retry::new(&meter);
    let run = async |capacity, count| {
        server.capacity.store(capacity, Relaxed);
        seconds(async { ask(&retry, &server, count).await.unwrap() }).await
    };
    assert!(run(usize::MAX, 2000).await < 0.11, "no limit at first");

    // 80 s at full capacity: waiting for a turn must not count against a request.
    run(8, 64).await;
    let before = meter.total().retries;
    assert!(run(8, 6400).await < 120.0);
    assert!(meter.total().retries - before < 640, "{:?}", meter.total());

    run(usize::MAX, 6400).await;
    assert!(
        run(usize::MAX, 100).await < 0.11,
        "the limit has grown back"
    );
}

#[tokio::test(start_paused = true)]
async fn an_outage_ends_in_a_minute_however_many_wait() {
    let (retry, server) = (Retry::new(&Meter::default()), Arc::new(Busy::default()));
    let fail = async |count| {
        assert_eq!(
            ask(&retry, &server, count).await.unwrap_err().kind(),
            ErrorKind::Retryable
        )
    };
    assert!((50.0..75.0).contains(&seconds(fail(100)).await));
    assert!(
        seconds(fail(1)).await < 1.0,
        "the next request does not wait again"
    );
    sleep(Duration::from_secs(600)).await;
    assert!(seconds(fail(1)).await > 50.0, "a later one does");
}

#[tokio::test(start_paused = true)]
async fn a_refused_connection_fails_at_once_only_at_the_start() {
    let retry = Retry::new(&Meter::default());
    let refused = async || {
        let attempt = || async { Err::<(), _>(Failure::Unreachable("refused".into())) };
        assert_eq!(
            retry.run(subject(), attempt).await.unwrap_err().message(),
            "s3://bucket/key: refused"
        );
    };
    assert!(seconds(refused()).await < 1.0);
    retry.run(subject(), || async { Ok(()) }).await.unwrap();
    assert!((50.0..65.0).contains(&seconds(refused()).await));
}
