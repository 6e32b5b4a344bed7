//! Limits the requests in flight once a server has asked for fewer.

use std::sync::{Mutex, MutexGuard};

use tokio::sync::Notify;

/// What is left of the limit after a refusal.
const DECREASE: f64 = 0.7;

/// A refusal among fewer requests than this says little of the server's capacity, so cuts start from here.
const FEW: usize = 32;

/// No limit at first. Each round of refusals cuts it by a share; each round of successes adds one.
pub(super) struct Throttle {
    state: Mutex<State>,
    /// Keeps those who wait in order.
    line: tokio::sync::Mutex<()>,
    freed: Notify,
}

struct State {
    limit: f64,
    in_flight: usize,
    /// Counts the cuts, so that requests sent before one do not cause another.
    round: u64,
}

/// One request in flight.
pub(super) struct Permit<'a> {
    throttle: &'a Throttle,
    /// The requests in flight when this one was sent.
    crowd: usize,
    round: u64,
}

impl Throttle {
    pub fn new() -> Self {
        let state = Mutex::new(State {
            limit: f64::INFINITY,
            in_flight: 0,
            round: 0,
        });
        Self {
            state,
            line: tokio::sync::Mutex::new(()),
            freed: Notify::new(),
        }
    }

    pub async fn admit(&self) -> Permit<'_> {
        let _first = self.line.lock().await;
        loop {
            {
                let mut state = self.state();
                if (state.in_flight + 1) as f64 <= state.limit {
                    state.in_flight += 1;
                    return Permit {
                        throttle: self,
                        crowd: state.in_flight,
                        round: state.round,
                    };
                }
            }
            self.freed.notified().await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("arithmetic does not panic")
    }
}

impl Permit<'_> {
    pub fn succeeded(&self) {
        let mut state = self.throttle.state();
        state.limit += 1.0 / state.limit;
    }

    pub fn overloaded(&self) {
        let mut state = self.throttle.state();
        if state.round == self.round {
            state.round += 1;
            let crowd = self.crowd.max(state.in_flight).max(FEW);
            state.limit = (state.limit.min(crowd as f64) * DECREASE).max(1.0);
            tracing::debug!(
                "the server is overloaded: at most {} requests at once",
                state.limit as u64
            );
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.throttle.state().in_flight -= 1;
        self.throttle.freed.notify_one();
    }
}
