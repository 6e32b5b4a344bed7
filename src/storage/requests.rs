//! Counts of what was asked of a back end.

use std::ops::Add;
use std::sync::{Arc, Mutex};

use serde::Serialize;

/// Requests made and bytes moved. A request that is sent again counts once, and in `retries`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Requests {
    /// Reads of an object's bytes or size.
    pub gets: u64,
    pub puts: u64,
    /// Pages of listings.
    pub lists: u64,
    /// Objects deleted.
    pub deletes: u64,
    pub retries: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

impl Add for Requests {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gets: self.gets + other.gets,
            puts: self.puts + other.puts,
            lists: self.lists + other.lists,
            deletes: self.deletes + other.deletes,
            retries: self.retries + other.retries,
            bytes_read: self.bytes_read + other.bytes_read,
            bytes_written: self.bytes_written + other.bytes_written,
        }
    }
}

/// A running total that its clones share.
#[derive(Clone, Debug, Default)]
pub(super) struct Meter(Arc<Mutex<Requests>>);

impl Meter {
    pub fn count(&self, change: impl FnOnce(&mut Requests)) {
        change(&mut self.0.lock().expect("counting does not panic"));
    }

    pub fn count_get(&self, bytes: usize) {
        self.count(|requests| {
            requests.gets += 1;
            requests.bytes_read += bytes as u64;
        });
    }

    pub fn total(&self) -> Requests {
        *self.0.lock().expect("counting does not panic")
    }
}
