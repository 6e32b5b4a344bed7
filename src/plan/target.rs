//! Whether a plan adds to what is at the output, or replaces it.

use std::fmt::Display;

use itertools::Itertools;

use super::Request;
use crate::dataset::{Array, Digest, Journal, Layout, Mirror, Rebuild};
use crate::{Error, ErrorKind, Result};

/// What is at the output.
#[derive(Clone, Debug)]
pub enum Found {
    Nothing,
    /// Another program's store with these arrays, which is to be rebuilt.
    Foreign(Vec<String>),
    Store(Box<Journal>),
}

impl Found {
    pub(super) fn journal(&self) -> Option<&Journal> {
        match self {
            Self::Store(journal) => Some(journal),
            Self::Nothing | Self::Foreign(_) => None,
        }
    }

    fn arrays_to_clear(&self) -> Option<Vec<String>> {
        match self {
            Self::Nothing => None,
            Self::Foreign(arrays) => Some(arrays.clone()),
            Self::Store(journal) => {
                let ours = Array::all().map(|array| array.name().to_owned());
                let left = journal.to_clear().unwrap_or_default().iter().cloned();
                Some(ours.chain(left).unique().collect())
            }
        }
    }
}

/// The output, as one request sees it.
pub struct Target<'a> {
    request: &'a Request,
    name: &'a dyn Display,
    found: &'a Found,
    /// The store that the output mirrors and the one that the request does, if both do.
    marks: Option<(Mirror, Mirror)>,
    /// Whether the output is a mirror whose source was rebuilt. It holds nothing of its own, and follows.
    follows: bool,
    /// What tells this rebuild from any other, if the request is one.
    rebuild: Option<Digest>,
}

impl<'a> Target<'a> {
    pub fn new(request: &'a Request, name: &'a dyn Display, found: &'a Found) -> Self {
        let rules = &request.rules;
        let marks = found
            .journal()
            .and_then(|old| old.mirror)
            .zip(request.mirror);
        let follows = marks.is_some_and(|(had, now)| had.id == now.id && had.epoch < now.epoch);
        let options = (&rules.layout, &rules.grouping, request.mirror);
        let rebuild =
            (rules.policy.rebuild || follows).then(|| Digest::of(&(request.identities(), options)));
        Self {
            request,
            name,
            found,
            marks,
            follows,
            rebuild,
        }
    }

    /// The journal to add to; `None` if the store starts afresh.
    pub fn kept(&self) -> Result<Option<&'a Journal>> {
        let resumes = |journal: &Journal| {
            let begun = journal.rebuild.as_ref().map(|begun| begun.plan);
            self.rebuild.is_none_or(|plan| begun == Some(plan))
        };
        let kept = self
            .found
            .journal()
            .filter(|journal| !journal.is_vacant() && resumes(journal));
        // A delete cannot be fenced, so no run deletes that was not told to.
        if kept.is_some_and(|journal| journal.to_clear().is_some())
            && self.rebuild.is_none()
            && self.marks.is_none_or(|(had, now)| had != now)
        {
            let message = format!("{} is being rebuilt", self.name);
            return Err(Error::new(ErrorKind::Retryable, message)
                .with_help("wait for the run with --rebuild, or if it is dead run it again"));
        }
        Ok(kept)
    }

    /// The journal of an empty store with `layout`, in place of what is there.
    pub fn restarted(&self, layout: Layout) -> Result<Journal> {
        let old = self.found.journal();
        let mut start = match old {
            Some(old) => old.restarted(layout),
            None => Journal::new(layout),
        };
        start.mirror = self.request.mirror;
        if let Some(plan) = self.rebuild {
            if let Some(old) = old
                && !self.follows
            {
                self.refuse_foreign_claims(old)?;
            }
            let to_clear = self.found.arrays_to_clear();
            start.rebuild = Some(Rebuild { plan, to_clear });
        }
        Ok(start)
    }

    fn refuse_foreign_claims(&self, journal: &Journal) -> Result<()> {
        let (name, identities) = (self.name, self.request.identities());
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
}
