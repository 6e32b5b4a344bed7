//! The second half of planning: a slot for each step.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::steps::{self, Group};
use super::{Draft, Held, HeldStep, Plan, Request, job};
use crate::Error;
use crate::source::Offer;

/// Where a group of planes goes.
#[derive(Clone, Copy, Debug)]
pub enum Place<'a> {
    /// Into a step that is committed or claimed.
    Held(&'a HeldStep),
    /// Into this slot of an array job.
    Job(usize),
    /// After all that is claimed.
    End,
    /// Nowhere: it is refused, deferred or merged into another.
    Nowhere,
}

impl<'a> Place<'a> {
    pub fn held(self) -> Option<&'a HeldStep> {
        match self {
            Self::Held(step) => Some(step),
            Self::Job(_) | Self::End | Self::Nowhere => None,
        }
    }

    pub fn slot(self) -> Option<usize> {
        match self {
            Self::Held(step) => Some(step.slot),
            Self::Job(slot) => Some(slot),
            Self::End | Self::Nowhere => None,
        }
    }
}

impl Draft<'_> {
    /// The plan, given what the store holds.
    pub fn decide(self, held: &Held) -> Plan {
        let Self {
            request,
            basis,
            mut groups,
            problems,
            notices,
        } = self;
        let mut plan = Plan {
            basis,
            problems,
            notices,
            appends: Vec::new(),
            amendments: Vec::new(),
            job_times: Vec::new(),
            matched: Vec::new(),
            twins: Vec::new(),
            late: Vec::new(),
            deferred: Vec::new(),
            coverage: Vec::new(),
            last_slot: None,
        };
        let places = plan.place(request, &mut groups, held);
        let time_object = plan.basis.start.layout.time_object();
        let mine = request.share.map_or(0..groups.len(), |share| {
            share.of(places.iter().map(|place| place.slot()), time_object)
        });
        let mut end = plan
            .basis
            .job
            .as_ref()
            .map_or(0, |job| job.slots.end)
            .max(plan.basis.start.claimed().steps);
        for (at, (group, place)) in groups.iter().zip(places).enumerate() {
            match place {
                Place::Nowhere => {}
                _ if mine.contains(&at) => plan.add_step(request, group, place, &mut end),
                // Another task's fault stops this one too, before anything is claimed.
                Place::Job(slot) => {
                    drop(plan.admit(request, group, slot, None, group.planes.iter().collect()))
                }
                Place::Held(_) | Place::End => {}
            }
        }
        plan.appends.sort_by_key(|step| step.slot);
        plan.amendments.sort_by_key(|step| step.slot);
        plan.problems = plan
            .problems
            .into_iter()
            .unique_by(|problem| problem.message().to_owned())
            .collect();
        plan
    }
}

impl Plan {
    fn place<'a>(
        &mut self,
        request: &Request,
        groups: &mut [Group],
        held: &'a Held,
    ) -> Vec<Place<'a>> {
        let journal = &self.basis.start;
        let digest = (request.share.is_some() || journal.jobs().next().is_some())
            .then(|| job::digest(groups));
        let found = steps::locate(groups, held, &request.rules.grouping);
        let mut places = found
            .iter()
            .map(|at| at.map_or(Place::End, |at| Place::Held(&held.steps[at])))
            .collect_vec();
        self.basis.job = journal.jobs().find(|job| job.plan == digest).cloned();
        for (at, slot) in self.job_slots() {
            if slot >= journal.committed.steps {
                places[at] = Place::Job(slot);
            }
        }
        merge_by_step(groups, &mut places);
        self.hold_back(request, groups, held, &mut places);

        if let Some(digest) = digest
            && request.share.is_some()
            && self.basis.job.is_none()
        {
            let members = places.iter().positions(|it| matches!(it, Place::End));
            self.basis.job = job::new(digest, &self.basis.start, groups, &members.collect_vec());
            for (at, slot) in self.job_slots() {
                places[at] = Place::Job(slot);
            }
        }
        self.job_times = self.job_slots().map(|(at, _)| groups[at].time).collect();
        places
    }

    /// The index of each group that the array job has, with its slot.
    fn job_slots(&self) -> impl Iterator<Item = (usize, usize)> {
        self.basis.job.iter().flat_map(job::slots)
    }

    /// Takes away the places of the new steps that are refused, and of all from the first that is still arriving.
    fn hold_back(
        &mut self,
        request: &Request,
        groups: &[Group],
        held: &Held,
        places: &mut [Place],
    ) {
        let mut is_waiting = false;
        for (at, (group, place)) in groups.iter().zip(places).enumerate() {
            if !matches!(place, Place::End) {
                continue;
            }
            is_waiting |= self.is_arriving(request, group, at);
            if is_waiting {
                self.deferred.extend(group.offers().cloned());
            }
            if is_waiting || !self.may_append(request, group, held) {
                *place = Place::Nowhere;
            }
        }
    }

    /// Whether more files may come for a new step. Nothing tells when a store's first step is whole.
    fn is_arriving(&self, request: &Request, group: &Group, at: usize) -> bool {
        let extent = self.basis.axes.extent(1);
        let is_whole = group.columns().dedup().count() == extent.frequencies * extent.polarizations;
        let is_first = at == 0 && self.basis.start.claimed().steps == 0;
        let is_young = |offer: &Offer| request.young.contains(&offer.source_key());
        (is_first || !is_whole) && group.offers().any(is_young)
    }

    fn may_append(&mut self, request: &Request, group: &Group, held: &Held) -> bool {
        if request.damaged.is_some() {
            return false;
        }
        let (time, file) = (group.time, &group.planes[0].0.source);
        if let Some(job) = self
            .basis
            .start
            .jobs()
            .find(|job| job::overlaps(job, time, group.reach))
        {
            let [first, last] = job.span;
            self.problems.push(
                Error::conflict(format!("an array job with other inputs or options has claimed the steps from {first} to {last}"))
                    .with_help("give every task the same inputs, as `plan --save` does, or if that job is dead use `fits2zarr recover`"),
            );
            return false;
        }
        let Some(latest) = held.latest.filter(|latest| time <= *latest) else {
            return true;
        };
        self.basis.sorted &= !request.rules.policy.allow_unsorted;
        if !request.rules.policy.allow_unsorted {
            self.problems.push(
                Error::conflict(format!("{file}: its step at {time} is new, and earlier than the store's last at {latest}"))
                    .with_help("write it to a second store and merge the two with `fits2zarr copy`, or append it with --allow-unsorted"),
            );
        }
        request.rules.policy.allow_unsorted
    }
}

/// Moves the planes of all groups that belong to one held step into the first of them.
fn merge_by_step(groups: &mut [Group], places: &mut [Place]) {
    let mut firsts = BTreeMap::new();
    for (at, place) in places.iter_mut().enumerate() {
        let Place::Held(step) = *place else { continue };
        let first = *firsts.entry(step.slot).or_insert(at);
        if let Ok([first, group]) = groups.get_disjoint_mut([first, at]) {
            first.planes.append(&mut group.planes);
            first.planes.sort_by_key(|(_, column)| *column);
            *place = Place::Nowhere;
        }
    }
}
