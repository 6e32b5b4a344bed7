//! Array jobs: the one claim that all tasks share, and each task's part.

use std::ops::Range;

use itertools::Itertools;
use rangemap::RangeSet;

use super::steps::Group;
use crate::dataset::{Digest, Job, Journal};
use crate::sky::Mjd;

/// Part `index` of `count`, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Share {
    /// Less than `count`.
    pub index: usize,
    /// The number of tasks.
    pub count: usize,
}

impl Share {
    /// The share's range of all the steps, whose slots are given. Steps of one object stay together.
    pub(super) fn of(
        self,
        slots: impl Iterator<Item = Option<usize>>,
        time_object: usize,
    ) -> Range<usize> {
        let objects = slots
            .map(|slot| slot.map(|slot| slot / time_object))
            .dedup_with_count();
        let lengths = objects.map(|(length, _)| length).collect_vec();
        let edge = |index: usize| {
            lengths[..(index as u128 * lengths.len() as u128 / self.count as u128) as usize]
                .iter()
                .sum()
        };
        edge(self.index)..edge(self.index + 1)
    }
}

/// Equal for two runs only if they put the same planes in the same places.
pub fn digest(groups: &[Group]) -> Digest {
    let step = |group: &Group| {
        let planes = group
            .planes
            .iter()
            .map(|(offer, column)| (column, offer.identity()));
        Digest::of(&(group.time, planes.collect_vec()))
    };
    Digest::of(&groups.iter().map(step).collect_vec())
}

/// The claim of a job whose steps with the indices `members` follow all that `journal` has claimed.
pub fn new(plan: Digest, journal: &Journal, groups: &[Group], members: &[usize]) -> Option<Job> {
    let first = journal.claimed().steps;
    Some(Job {
        plan: Some(plan),
        slots: first..first + members.len(),
        members: members.iter().map(|&at| at..at + 1).collect(),
        span: [
            groups[*members.first()?].time,
            groups[*members.last()?].time,
        ],
        salt: None,
        labelled: false,
        done: RangeSet::new(),
    })
}

/// The index of each of the job's steps, with its slot.
pub fn slots(job: &Job) -> impl Iterator<Item = (usize, usize)> {
    job.members.iter().cloned().flatten().zip(job.slots.clone())
}

/// Whether a step at `time` could be one of the job's.
pub fn overlaps(job: &Job, time: Mjd, reach: f64) -> bool {
    time.seconds_since(job.span[0]) >= -reach && time.seconds_since(job.span[1]) <= reach
}
