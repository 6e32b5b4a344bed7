//! When to try again, and when to give up.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;

use super::failure::Failure;
use super::in_task;
use super::throttle::Throttle;
use super::transport::STALL;
use crate::Result;
use crate::storage::Location;
use crate::storage::requests::Meter;

/// How long one request, or all of them, may keep failing.
const PATIENCE: Duration = Duration::from_secs(55);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Attempts at what looks like a mistake in the settings. Their pauses come to under a second.
const QUICK_TRIES: u32 = 5;

/// The policy for one server, shared by all requests to it.
pub(in crate::storage) struct Retry {
    throttle: Throttle,
    health: Mutex<Health>,
    meter: Meter,
}

#[derive(Default)]
struct Health {
    ever_connected: bool,
    /// The first and the latest failure since the last success.
    outage: Option<(Instant, Instant)>,
}

impl Retry {
    pub fn new(meter: &Meter) -> Arc<Self> {
        Arc::new(Self {
            throttle: Throttle::new(),
            health: Mutex::default(),
            meter: meter.clone(),
        })
    }

    /// Calls `attempt` until it succeeds or fails for good. Errors name `subject`.
    pub async fn run<T, F>(
        self: &Arc<Self>,
        subject: Location,
        attempt: impl Fn() -> F + Send + 'static,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Failure>> + Send,
    {
        let this = self.clone();
        in_task(async move {
            // Time spent waiting for a turn is no sign of a fault, and does not count.
            let mut wasted = Duration::ZERO;
            let (mut pause, mut doubts) = (FIRST_PAUSE, 0);
            loop {
                let permit = this.throttle.admit().await;
                let start = Instant::now();
                let failure = match attempt().await {
                    Ok(value) => {
                        permit.succeeded();
                        *this.health() = Health {
                            ever_connected: true,
                            outage: None,
                        };
                        return Ok(value);
                    }
                    Err(failure) => failure,
                };
                if matches!(failure, Failure::Overloaded(_)) {
                    permit.overloaded();
                }
                drop(permit);
                let took = start.elapsed().min(STALL);
                wasted += took;
                let again = match &failure {
                    Failure::Unreachable(_) if !this.health().ever_connected => {
                        doubts += 1;
                        doubts < QUICK_TRIES && wasted < LONGEST_PAUSE
                    }
                    Failure::Doubtful(_) => {
                        doubts += 1;
                        doubts < QUICK_TRIES
                    }
                    Failure::Passing(_)
                    | Failure::Mangled(_)
                    | Failure::Overloaded(_)
                    | Failure::Unreachable(_)
                    | Failure::Unknown(_) => this.outage(&failure, took).max(wasted) < PATIENCE,
                    _ => false,
                };
                if !again {
                    return Err(failure.into_error().about(&subject));
                }
                tracing::debug!("{subject}: {failure}; trying again");
                this.meter.count(|requests| requests.retries += 1);
                let jittered = pause.mul_f64(0.5 + fastrand::f64() / 2.0);
                tokio::time::sleep(jittered).await;
                wasted += jittered;
                pause = (pause * 2).min(LONGEST_PAUSE);
            }
        })
        .await
    }

    /// Records a failure, and says for how long nothing has succeeded. So the requests that
    /// follow one that gave up do not each wait their own minute.
    fn outage(&self, failure: &Failure, took: Duration) -> Duration {
        let now = Instant::now();
        let start = now - took;
        let mut health = self.health();
        let ongoing = |&(_, latest): &(_, _)| start.duration_since(latest) < 2 * STALL;
        let (first, latest) = health.outage.filter(ongoing).unwrap_or((start, start));
        if latest - first < LONGEST_PAUSE && now - first >= LONGEST_PAUSE {
            tracing::warn!("{failure}; still trying, for up to a minute");
        }
        *health = Health {
            ever_connected: true,
            outage: Some((first, now)),
        };
        now - first
    }

    fn health(&self) -> MutexGuard<'_, Health> {
        self.health.lock().expect("arithmetic does not panic")
    }
}
