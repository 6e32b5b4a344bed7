//! The memory budget, and the sources that are open.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use super::budget::Budget;
use crate::Result;
use crate::cpu::Cpu;
use crate::source::{Opened, Source, source_key};

type Slot = Arc<OnceCell<Arc<dyn Opened>>>;

/// What reading planes needs.
pub struct Intake {
    pub cpu: Cpu,
    /// Bytes for jobs: three quarters of the memory. Open sources and merged objects share the rest.
    pub(super) budget: usize,
    pub(super) jobs: Budget,
    /// The most recently used last.
    open: Mutex<VecDeque<(Arc<dyn Source>, Slot)>>,
}

impl Intake {
    /// Stays within `memory` bytes.
    pub fn new(cpu: Cpu, memory: usize) -> Arc<Self> {
        let budget = (memory / 4 * 3).min((u32::MAX as usize) << 10);
        Arc::new(Self {
            cpu,
            budget,
            jobs: Budget::new(budget),
            open: Mutex::default(),
        })
    }

    /// An eighth of the memory.
    pub fn spare(&self) -> usize {
        self.budget / 6
    }

    /// Opens `source`, unless it is still open from an earlier call.
    pub async fn open(&self, source: &Arc<dyn Source>) -> Result<Arc<dyn Opened>> {
        self.slot(source)
            .get_or_try_init(|| source.open(&self.cpu))
            .await
            .cloned()
    }

    fn slot(&self, source: &Arc<dyn Source>) -> Slot {
        let mut open = self.open.lock().expect("no panic holds the lock");
        let at = open
            .iter()
            .rposition(|(other, _)| source_key(other) == source_key(source));
        let entry = at.and_then(|at| open.remove(at)).unwrap_or_else(|| {
            let mut room = self.spare().saturating_sub(source.memory_when_open());
            let fits = |(other, _): &&(Arc<dyn Source>, Slot)| {
                room.checked_sub(other.memory_when_open().max(16 << 10))
                    .inspect(|left| room = *left)
                    .is_some()
            };
            let evicted = open.len() - open.iter().rev().take_while(fits).count();
            open.drain(..evicted);
            (source.clone(), Slot::default())
        });
        open.push_back(entry.clone());
        entry.1
    }

    /// Closes all sources.
    pub fn close(&self) {
        self.open.lock().expect("no panic holds the lock").clear();
    }
}
