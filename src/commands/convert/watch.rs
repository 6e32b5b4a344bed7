//! Follows a telescope that is still observing.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use tokio::time::{Instant, sleep};

use super::ConvertOptions;
use crate::allocator::Frugal;
use crate::commands::gather::{Gathered, Gatherer};
use crate::commands::writing::{Session, WriteReport, late_error};
use crate::dataset::Digest;
use crate::source::{FitsSource, Source};
use crate::storage::File;
use crate::{Error, ErrorKind, Monitor, Result};

const DEFAULT_SETTLE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A large listing is not repeated more often than takes this share of the time.
const LISTING_SHARE: u32 = 4;
const BLOCKED_WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// One content of one file.
fn key(file: &File) -> Digest {
    Digest::of(&(file.to_string(), file.version()))
}

/// What a file has come to.
enum State {
    /// Its step has not been written.
    Waiting(FitsSource),
    /// It cannot be read, perhaps because it is half written.
    Unreadable(Box<Error>),
    /// It has been stored or reported.
    Done,
}

struct Watcher<'a> {
    session: Session,
    gatherer: Gatherer<'a>,
    options: ConvertOptions,
    /// The files of the last listing, each with the time that it arrived.
    files: HashMap<Digest, (SystemTime, State)>,
    has_polled: bool,
    /// The inputs that named nothing in the last listing.
    absent: Vec<Error>,
    warned: Option<Instant>,
}

/// Appends steps as they become whole, until it is cancelled or meets a fault that will not pass.
pub async fn watch(
    session: Session,
    gatherer: Gatherer<'_>,
    options: &ConvertOptions,
    monitor: &Monitor,
) -> Result<WriteReport> {
    let mut watcher = Watcher {
        session,
        gatherer,
        options: options.clone(),
        files: HashMap::new(),
        has_polled: false,
        absent: Vec::new(),
        warned: None,
    };
    let _frugal = Frugal::begin();
    tracing::info!("watching for files");
    loop {
        let started = Instant::now();
        let polled = monitor.unless_cancelled(watcher.poll()).await;
        let next = started + POLL_INTERVAL.max(started.elapsed() * LISTING_SHARE);
        let result = match polled {
            Ok(()) => watcher.append().await,
            failure => failure,
        };
        match result {
            Err(error) if error.kind() == ErrorKind::Retryable => {
                tracing::warn!("trying again: {error}")
            }
            result => result?,
        }
        let pause = async {
            sleep(next.saturating_duration_since(Instant::now())).await;
            Ok(())
        };
        monitor.unless_cancelled(pause).await?;
    }
}

impl Watcher<'_> {
    /// Describes the files that are new or changed, and forgets those that are gone.
    async fn poll(&mut self) -> Result<()> {
        let (listed, absent) = self.gatherer.find().await?;
        absent
            .iter()
            .filter(|error| !self.absent.contains(error))
            .for_each(|error| tracing::warn!("waiting: {}", error.message()));
        self.absent = absent;
        let mut listed: HashMap<_, _> = (listed.into_iter())
            .map(|found| (key(&found.0), found))
            .collect();
        self.files.retain(|key, _| listed.remove(key).is_some());
        let new = listed.into_values().collect_vec();
        let unused = new
            .iter()
            .filter(|(_, reason)| reason.is_some())
            .map(|(file, _)| (file.clone(), State::Done))
            .collect_vec();

        let mut gathered = Gathered::default();
        self.gatherer.describe(new, &mut gathered).await?;
        self.session.notify(gathered.notices);
        let waiting = gathered
            .sources
            .into_iter()
            .map(|source| (source.file.clone(), State::Waiting(source)));
        let unreadable = gathered
            .bad
            .into_iter()
            .map(|(file, error)| (file, State::Unreadable(error.into())));
        // A copy may keep its old modification time, and a server's clock may be off.
        let now = SystemTime::now();
        let arrival = |file: &File| match self.has_polled {
            true => now,
            false => file.modified().min(now),
        };
        let new = itertools::chain!(waiting, unreadable, unused)
            .map(|(file, state)| (key(&file), (arrival(&file), state)));
        self.files.extend(new.collect_vec());
        self.has_polled = true;
        Ok(())
    }

    async fn append(&mut self) -> Result<()> {
        let settle = self
            .options
            .settle
            .map_or(DEFAULT_SETTLE, |settle| settle.0);
        let (mut waiting, mut bad) = (Vec::new(), Vec::new());
        for (arrival, state) in self.files.values_mut() {
            let is_young = arrival.elapsed().unwrap_or_default() < settle;
            match state {
                State::Waiting(source) => waiting.push((is_young, source.clone())),
                State::Unreadable(error) if !is_young => {
                    bad.push((**error).clone());
                    *state = State::Done;
                }
                State::Unreadable(_) | State::Done => {}
            }
        }
        self.session.triage(bad);
        if waiting.is_empty() {
            return Ok(());
        }
        let mut request = self.options.request();
        waiting.sort_by_cached_key(|(_, source)| source.to_string());
        waiting
            .into_iter()
            .for_each(|(is_young, source)| request.add(is_young, source));
        let result = self.session.store(&mut request, Vec::new()).await;
        self.options.rules.policy.rebuild = request.rules.policy.rebuild;
        let leftover = result?;

        leftover
            .late
            .iter()
            .for_each(|offer| tracing::error!("{}", late_error(offer)));
        if let Some(blocker) = leftover.blocker.filter(|_| {
            self.warned
                .is_none_or(|at| at.elapsed() > BLOCKED_WARNING_INTERVAL)
        }) {
            self.warned = Some(Instant::now());
            tracing::error!(
                "new steps wait behind another run's: {blocker}; if that run is dead, use `fits2zarr recover`"
            );
        }
        let deferred: HashSet<_> = leftover
            .deferred
            .iter()
            .map(|offer| offer.source.identity(0))
            .collect();
        for (_, state) in self.files.values_mut() {
            if matches!(state, State::Waiting(source) if !deferred.contains(&source.identity(0))) {
                *state = State::Done;
            }
        }
        Ok(())
    }
}
