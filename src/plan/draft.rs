//! The first half of planning: what the inputs call for, and the journal to build on.

use std::fmt::Display;

use itertools::Itertools;

use super::steps::{self, Group};
use super::target::{Found, Target};
use super::{Basis, Request, channels, layout};
use crate::dataset::{Array, Axes, Cell, Journal};
use crate::report::Notices;
use crate::sky::Mjd;
use crate::{Error, Result};

/// The inputs as steps and channels.
#[derive(Debug)]
pub struct Draft<'a> {
    pub(super) request: &'a Request,
    pub(super) basis: Basis,
    pub(super) groups: Vec<Group>,
    pub(super) problems: Vec<Error>,
    pub(super) notices: Notices,
}

impl<'a> Draft<'a> {
    /// Groups the planes of `request` for the store called `name`. Fails if none has a place.
    pub fn new(request: &'a Request, name: &dyn Display, found: &Found) -> Result<Self> {
        let (rules, copied) = (&request.rules, request.copied.as_ref());
        let target = Target::new(request, name, found);
        let kept = target.kept()?;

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
                layout::confirm(name, &journal.layout, shape, &rules.layout, copied)?;
                journal.clone()
            }
            None if groups.is_empty() => {
                Error::any_of(problems)?;
                return Err(Error::input("there is no plane to store"));
            }
            None => {
                let layout = layout::choose(&groups, &axes, &rules.layout, copied, &mut notices)?;
                target.restarted(layout)?
            }
        };
        let basis = Basis {
            start,
            seen: found.journal().map(|journal| journal.revision),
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
