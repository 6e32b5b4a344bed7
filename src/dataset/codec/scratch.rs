//! Working buffers that each thread keeps, so that they stay in its cache and need no clearing.

use std::cell::RefCell;

const CACHE_LINE: usize = 64;
/// Larger buffers are freed after use.
const MAX_KEPT: usize = 2 << 20;

thread_local! {
    static IDLE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// A buffer on loan until it is dropped.
pub(super) struct Scratch(Vec<u8>);

impl Scratch {
    pub fn take() -> Self {
        Self(IDLE.with_borrow_mut(Vec::pop).unwrap_or_default())
    }

    /// Garbage that starts on a cache line. Asking for the same length again gives the same bytes.
    pub fn bytes(&mut self, length: usize) -> &mut [u8] {
        if self.0.len() < length + CACHE_LINE {
            self.0 = vec![0; length + CACHE_LINE];
        }
        let start = self.0.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        &mut self.0[start..][..length]
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.0.len() <= MAX_KEPT {
            IDLE.with_borrow_mut(|idle| idle.push(std::mem::take(&mut self.0)));
        }
    }
}
