//! What the planner is given.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Rules, Share};
use crate::dataset::{Cell, Digest, Layout, Mirror};
use crate::sky::Stokes;
use crate::source::{Offer, Source, source_key};

/// What a run has been asked to store.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub sources: Vec<Arc<dyn Source>>,
    pub rules: Rules,
    /// The part to do, if this is a task of an array job.
    pub share: Option<Share>,
    /// The keys of the sources whose steps may still be arriving.
    pub young: HashSet<usize>,
    /// The cells to write again, if this is a repair.
    pub damaged: Option<BTreeSet<Cell>>,
    /// The layout of the store that is being copied.
    pub copied: Option<Layout>,
    /// The store that all the planes come from, if the run mirrors one.
    pub mirror: Option<Mirror>,
    /// The polarizations to bind before any other, in order.
    pub polarizations: Vec<Stokes>,
}

impl Request {
    /// The request to store `sources`, all of which have arrived.
    pub fn new(rules: Rules, sources: impl IntoIterator<Item = impl Source + 'static>) -> Self {
        let mut request = Self {
            rules,
            ..Self::default()
        };
        for source in sources {
            request.add(false, source);
        }
        request
    }

    /// Adds a source, whose steps may still be arriving if it `is_young`.
    pub fn add(&mut self, is_young: bool, source: impl Source + 'static) {
        let source: Arc<dyn Source> = Arc::new(source);
        if is_young {
            self.young.insert(source_key(&source));
        }
        self.sources.push(source);
    }

    /// Whether this is a repair, and `cell` is among the damage.
    pub fn repairs(&self, cell: Cell) -> bool {
        self.damaged
            .as_ref()
            .is_some_and(|cells| cells.contains(&cell))
    }

    pub(super) fn offers(&self) -> impl Iterator<Item = Offer> {
        let planes = |source: &Arc<dyn Source>| 0..source.facts().planes.len();
        self.sources.iter().flat_map(move |source| {
            planes(source).map(|plane| Offer {
                source: source.clone(),
                plane,
            })
        })
    }

    pub(super) fn identities(&self) -> BTreeSet<Digest> {
        self.offers().map(|offer| offer.identity()).collect()
    }
}
