//! The second half of planning: a slot for each step.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::steps::{self, Group};
use super::{Draft, Held, HeldStep, Plan, Request, job};
use crate::Error;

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

impl Place<'_> {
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
        for (at, slot) in self
            .basis
            .job
            .iter()
            .flat_map(job::slots)
            .filter(|(_, slot)| *slot >= journal.committed.steps)
        {
            places[at] = Place::Job(slot);
        }

        let mut firsts = BTreeMap::new();
        let mut is_waiting = false;
        for at in 0..groups.len() {
            match places[at] {
                Place::Held(step) => {
                    let first = *firsts.entry(step.slot).or_insert(at);
                    if let Ok([first, group]) = groups.get_disjoint_mut([first, at]) {
                        first.planes.append(&mut group.planes);
                        first.planes.sort_by_key(|(_, column)| *column);
                        places[at] = Place::Nowhere;
                    }
                }
                Place::End => {
                    is_waiting |= self.is_arriving(request, &groups[at], at);
                    if is_waiting {
                        self.deferred
                            .extend(groups[at].planes.iter().map(|(offer, _)| offer.clone()));
                    }
                    if is_waiting || !self.may_append(request, &groups[at], held) {
                        places[at] = Place::Nowhere;
                    }
                }
                Place::Job(_) | Place::Nowhere => {}
            }
        }

        if let Some(digest) = digest.filter(|_| request.share.is_some() && self.basis.job.is_none())
        {
            let members = places
                .iter()
                .positions(|place| matches!(place, Place::End))
                .collect_vec();
            self.basis.job = job::new(digest, &self.basis.start, groups, &members);
            for (at, slot) in self.basis.job.iter().flat_map(job::slots) {
                places[at] = Place::Job(slot);
            }
        }
        self.job_times = self
            .basis
            .job
            .iter()
            .flat_map(job::slots)
            .map(|(at, _)| groups[at].time)
            .collect();
        places
    }

    /// Whether more files may come for a new step. Nothing tells when a store's first step is whole.
    fn is_arriving(&self, request: &Request, group: &Group, at: usize) -> bool {
        let extent = self.basis.axes.extent(1);
        let is_whole = group
            .planes
            .iter()
            .map(|(_, column)| column)
            .dedup()
            .count()
            == extent.frequencies * extent.polarizations;
        let is_first = at == 0 && self.basis.start.claimed().steps == 0;
        (is_first || !is_whole)
            && group
                .planes
                .iter()
                .any(|(offer, _)| request.young.contains(&offer.source_key()))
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
