//! Keeps the latest decoded blocks of an image, for layouts where a block serves many reads.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

/// The memory that a cache may hold, unless one block alone is larger.
pub const CACHE_BYTES: usize = 64 << 20;
/// What an entry costs besides its block.
const ENTRY_BYTES: usize = 192;

/// Cells by key, oldest out first. Whoever gets an empty cell fills it.
#[derive(Debug)]
pub struct Cache<Cell> {
    capacity: usize,
    entries: Mutex<Entries<Cell>>,
}

#[derive(Debug, Default)]
struct Entries<Cell> {
    cells: HashMap<usize, Arc<Cell>>,
    order: VecDeque<usize>,
}

impl<Cell: Default> Cache<Cell> {
    /// For blocks of at most `block_bytes`.
    pub fn new(block_bytes: usize) -> Self {
        Self {
            capacity: capacity(block_bytes),
            entries: Mutex::default(),
        }
    }

    /// The cell for `key`.
    pub fn cell(&self, key: usize) -> Arc<Cell> {
        let mut entries = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        let Entries { cells, order } = &mut *entries;
        if !cells.contains_key(&key) {
            if order.len() == self.capacity {
                cells.remove(&order.pop_front().expect("the capacity is not 0"));
            }
            order.push_back(key);
        }
        Arc::clone(cells.entry(key).or_default())
    }
}

/// The most memory that a cache holds for an image of `blocks` blocks of `block_bytes`.
pub fn memory(block_bytes: usize, blocks: usize) -> usize {
    capacity(block_bytes).min(blocks) * (block_bytes + ENTRY_BYTES)
}

fn capacity(block_bytes: usize) -> usize {
    (CACHE_BYTES / (block_bytes + ENTRY_BYTES)).max(1)
}
