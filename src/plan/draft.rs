//! The first half of planning: what the inputs call for, and the journal to build on.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use itertools::Itertools;

use super::steps::{self, Group};
use super::{Basis, Rules, Share, channels, layout};
use crate::dataset::{Array, Axes, Cell, Digest, Journal, Layout, Mirror, Rebuild};
use crate::report::Notices;
use crate::sky::{Mjd, Stokes};
use crate::source::{Offer, Source, source_key};
use crate::{Error, ErrorKind, Result};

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

/// What is at the output.
#[derive(Clone, Debug)]
pub enum Found {
    Nothing,
    /// Another program's store with these arrays, which is to be rebuilt.
    Foreign(Vec<String>),
    Store(Box<Journal>),
}

/// The inputs as steps and channels.
#[derive(Debug)]
pub struct Draft<'a> {
    pub(super) request: &'a Request,
    pub(super) basis: Basis,
    pub(super) groups: Vec<Group>,
    pub(super) problems: Vec<Error>,
    pub(super) notices: Notices,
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

    fn offers(&self) -> impl Iterator<Item = Offer> {
        let planes = |source: &Arc<dyn Source>| 0..source.facts().planes.len();
        self.sources.iter().flat_map(move |source| {
            planes(source).map(|plane| Offer {
                source: source.clone(),
                plane,
            })
        })
    }

    fn identities(&self) -> BTreeSet<Digest> {
        self.offers().map(|offer| offer.identity()).collect()
    }
}

impl<'a> Draft<'a> {
    /// Groups the planes of `request` for the store called `name`. Fails if none has a place.
    pub fn new(request: &'a Request, name: &dyn std::fmt::Display, found: &Found) -> Result<Self> {
        let rules = &request.rules;
        let old = match found {
            Found::Store(journal) => Some(&**journal),
            Found::Nothing | Found::Foreign(_) => None,
        };
        // A mirror holds nothing of its own, and follows its source's rebuild.
        let marks = old.and_then(|old| old.mirror).zip(request.mirror);
        let follows = marks.is_some_and(|(had, now)| had.id == now.id && had.epoch < now.epoch);
        let options = (&rules.layout, &rules.grouping, request.mirror);
        let rebuild =
            (rules.policy.rebuild || follows).then(|| Digest::of(&(request.identities(), options)));
        let resumes = |journal: &Journal| {
            rebuild.is_none_or(|plan| {
                journal
                    .rebuild
                    .as_ref()
                    .is_some_and(|begun| begun.plan == plan)
            })
        };
        let kept = old.filter(|journal| !journal.is_vacant() && resumes(journal));
        // A delete cannot be fenced, so no run deletes that was not told to.
        if kept.is_some_and(|journal| journal.to_clear().is_some())
            && rebuild.is_none()
            && marks.is_none_or(|(had, now)| had != now)
        {
            return Err(
                Error::new(ErrorKind::Retryable, format!("{name} is being rebuilt"))
                    .with_help("wait for the run with --rebuild, or if it is dead run it again"),
            );
        }

        let (mut problems, mut notices) = (Vec::new(), Notices::default());
        let mut axes = kept.map_or_else(Axes::default, |journal| journal.axes.clone());
        let products = axes.polarizations.iter().chain(&request.polarizations);
        axes.polarizations = products.copied().unique().collect();
        let mut planes =
            channels::assign(request.offers().collect(), &mut axes, rules, &mut problems);
        // A repair adds no channel.
        if let Some(journal) = kept.filter(|_| request.damaged.is_some()) {
            planes.retain(|(_, [f, p])| journal.claimed().contains(Cell::from([0, *f, *p])));
            (axes, problems) = (journal.axes.clone(), Vec::new());
        }
        let groups = steps::group(planes, &rules.grouping);
        problems.extend(steps::ambiguities(&groups, &rules.grouping));

        let start = match kept {
            Some(journal) => {
                let mut shape = journal.layout.tiling(Array::Sky).shape(journal.claimed());
                shape[0] = shape[0].max(1);
                layout::confirm(
                    name,
                    &journal.layout,
                    shape,
                    &rules.layout,
                    request.copied.as_ref(),
                )?;
                journal.clone()
            }
            None if groups.is_empty() => {
                return Err(Error::any_of(problems)
                    .err()
                    .unwrap_or(Error::input("there is no plane to store")));
            }
            None => {
                let layout = layout::choose(
                    &groups,
                    &axes,
                    &rules.layout,
                    request.copied.as_ref(),
                    &mut notices,
                )?;
                let mut start = old.map_or_else(
                    || Journal::new(layout.clone()),
                    |old| old.restarted(layout.clone()),
                );
                start.mirror = request.mirror;
                if let Some(plan) = rebuild {
                    old.filter(|_| !follows)
                        .map_or(Ok(()), |old| refuse_foreign_claims(name, old, request))?;
                    start.rebuild = Some(Rebuild {
                        plan,
                        to_clear: arrays_to_clear(found),
                    });
                }
                start
            }
        };
        let seen = old.map(|journal| journal.revision);
        let basis = Basis {
            start,
            seen,
            axes,
            sorted: true,
            mirror: request.mirror,
            job: None,
        };
        Ok(Self {
            request,
            basis,
            groups,
            problems,
            notices,
        })
    }

    /// The journal that the plan builds on.
    pub fn journal(&self) -> &Journal {
        &self.basis.start
    }

    /// The times of the steps, ascending.
    pub fn times(&self) -> Vec<Mjd> {
        self.groups.iter().map(|group| group.time).collect()
    }
}

fn arrays_to_clear(found: &Found) -> Option<Vec<String>> {
    match found {
        Found::Nothing => None,
        Found::Foreign(arrays) => Some(arrays.clone()),
        Found::Store(journal) => {
            let left = journal.to_clear().unwrap_or_default().iter().cloned();
            Some(
                Array::all()
                    .map(|array| array.name().to_owned())
                    .chain(left)
                    .unique()
                    .collect(),
            )
        }
    }
}

fn refuse_foreign_claims(
    name: &dyn std::fmt::Display,
    journal: &Journal,
    request: &Request,
) -> Result<()> {
    let identities = request.identities();
    let mut sources = journal
        .step_claims()
        .flat_map(|step| &step.planes)
        .filter_map(|plane| plane.source);
    if journal.jobs().next().is_none() && sources.all(|source| identities.contains(&source)) {
        return Ok(());
    }
    Err(Error::conflict(format!(
        "cannot rebuild {name} while another run's steps are in flight"
    ))
    .with_help("let that run finish, or if it is dead use `fits2zarr recover`"))
}
