//! Reads the journal, and changes it by compare-and-swap.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};
use tokio::time::Instant;

use crate::cpu::Cpu;
use crate::dataset::{JOURNAL_KEY, Journal};
use crate::storage::{Content, Expect, Put, Store, Version};
use crate::{Error, ErrorKind, Result};

/// A swap that loses this often in a row is given up.
const MAX_LOSSES: u32 = 60;
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// One run's access to a store's journal and objects.
#[derive(Debug)]
pub struct Ledger {
    pub store: Store,
    pub cpu: Cpu,
    /// Kibibytes for objects that are being merged.
    pub(super) merging: Semaphore,
    pub(super) merging_limit: usize,
    /// Keeps a run from racing with itself.
    turn: Mutex<()>,
    retries: AtomicU64,
    /// Whether this run has worked on a store that had steps, or on a rebuild.
    has_stake: AtomicBool,
}

/// Spreads out the writers who race for one object.
pub(super) struct Race<'a> {
    ledger: &'a Ledger,
    losses: u32,
    started: Instant,
}

impl Race<'_> {
    /// Waits a random time, longer after each loss and where a round trip is long.
    pub async fn lost(&mut self, key: &str) -> Result<()> {
        self.losses += 1;
        self.ledger.retries.fetch_add(1, Relaxed);
        if self.losses > MAX_LOSSES {
            let message = format!(
                "other writers keep changing {}",
                self.ledger.store.location().join(key)
            );
            return Err(Error::new(ErrorKind::Retryable, message)
                .with_help("run again, or with fewer tasks at once"));
        }
        let window = self.started.elapsed().max(MIN_PAUSE) * (1 << self.losses.min(12));
        tokio::time::sleep(window.min(MAX_PAUSE).mul_f64(fastrand::f64())).await;
        self.started = Instant::now();
        Ok(())
    }
}

impl Ledger {
    /// `merging` is the memory for objects that have to be read before they are replaced.
    pub fn new(store: Store, cpu: Cpu, merging: usize) -> Self {
        let merging_limit = (merging >> 10).clamp(1, u32::MAX as usize);
        Self {
            store,
            cpu,
            merging: Semaphore::new(merging_limit),
            merging_limit,
            turn: Mutex::new(()),
            retries: AtomicU64::new(0),
            has_stake: AtomicBool::new(false),
        }
    }

    /// How many swaps have had to be tried again.
    pub fn retries(&self) -> u64 {
        self.retries.load(Relaxed)
    }

    pub(super) fn race(&self) -> Race<'_> {
        Race {
            ledger: self,
            losses: 0,
            started: Instant::now(),
        }
    }

    async fn fetch(&self) -> Result<Option<(Journal, Version)>> {
        let Some(object) = self.store.get(JOURNAL_KEY).await? else {
            return Ok(None);
        };
        let journal =
            Journal::parse(&object.bytes).map_err(|error| error.about(self.store.location()))?;
        Ok(Some((journal, object.version)))
    }

    /// The journal as it is now, which must still be in `epoch`.
    pub async fn read(&self, epoch: u64) -> Result<Journal> {
        let journal = self.fetch().await?.map(|(journal, _)| journal);
        self.within(epoch, journal).inspect(|it| self.note(it))
    }

    fn note(&self, journal: &Journal) {
        let is_stake = journal.committed.steps > 0 || journal.rebuild.is_some();
        self.has_stake.fetch_or(is_stake, Relaxed);
    }

    fn within(&self, epoch: u64, journal: Option<Journal>) -> Result<Journal> {
        match journal {
            Some(journal) if journal.epoch == epoch => Ok(journal),
            // Any run may begin a store again whose first claims were given back.
            Some(_) if !self.has_stake.load(Relaxed) => Err(Error::store_changed()),
            _ => Err(Error::conflict(format!(
                "{} was rebuilt or deleted during this run",
                self.store.location()
            ))),
        }
    }

    /// Swaps the journal for the next revision that `derive` makes of it, unless that changes nothing.
    pub(super) async fn swap<T>(
        &self,
        derive: impl Fn(Option<&Journal>) -> Result<(Journal, T)>,
    ) -> Result<(Arc<Journal>, T)> {
        let _turn = self.turn.lock().await;
        let swapped = self.swap_in_turn(derive).await;
        swapped.inspect(|(journal, _)| self.note(journal))
    }

    async fn swap_in_turn<T>(
        &self,
        derive: impl Fn(Option<&Journal>) -> Result<(Journal, T)>,
    ) -> Result<(Arc<Journal>, T)> {
        let mut race = self.race();
        let mut refused = None;
        loop {
            let (current, version) = self.fetch().await?.unzip();
            if let Some((sent, result)) =
                refused.take_if(|(sent, _)| Some(&*sent) == current.as_ref())
            {
                return Ok((Arc::new(sent), result));
            }
            let (next, result) = derive(current.as_ref())?;
            if let Some(current) = current.filter(|current| current.next() == next) {
                return Ok((Arc::new(current), result));
            }
            let expect = version.map_or(Expect::Absent, Expect::Version);
            match self
                .store
                .put(
                    JOURNAL_KEY,
                    vec![next.to_bytes().into()],
                    expect,
                    Content::Metadata,
                )
                .await?
            {
                Put::Written => return Ok((Arc::new(next), result)),
                Put::Refused => refused = Some((next, result)),
            }
            race.lost(JOURNAL_KEY).await?;
        }
    }

    /// Applies `change` to the journal, which must still be in `epoch`.
    pub async fn change<T>(
        &self,
        epoch: u64,
        change: impl Fn(&mut Journal) -> Result<T>,
    ) -> Result<(Arc<Journal>, T)> {
        self.swap(|current| {
            let mut next = self.within(epoch, current.map(Journal::next))?;
            change(&mut next).map(|result| (next, result))
        })
        .await
    }
}
