//! Groups planes into time steps, and finds those steps in the store.

use std::collections::HashSet;

use itertools::Itertools;

use super::channels::Column;
use super::cluster::{self, Point};
use super::{Grouping, Held, HeldStep};
use crate::Error;
use crate::sky::Mjd;
use crate::source::Offer;

/// In seconds: well above the spread of one snapshot's subbands, and below half OVRO-LWA's cadence.
pub const DEFAULT_TOLERANCE: f64 = 3.0;
/// Times this close, in seconds, are equal.
pub const EPSILON: f64 = 1e-5;

/// The planes of one snapshot.
#[derive(Clone, Debug)]
pub struct Group {
    /// The earliest of their times.
    pub time: Mjd,
    /// How far, in seconds, a stored step may be and still be this one.
    pub reach: f64,
    /// By column. Two may have the same.
    pub planes: Vec<(Offer, Column)>,
}

impl Group {
    /// Its planes, without their columns.
    pub fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.planes.iter().map(|(offer, _)| offer)
    }

    /// The column of each plane, ascending.
    pub fn columns(&self) -> impl Iterator<Item = Column> {
        self.planes.iter().map(|(_, column)| *column)
    }
}

impl Grouping {
    fn given_tolerance(&self) -> Option<f64> {
        self.time_tolerance
            .map(|tolerance| tolerance.0.as_secs_f64())
    }

    /// How far, in seconds, a stored step can be from a group and still hold one of its planes.
    pub fn search_radius(&self) -> f64 {
        2.0 * self.given_tolerance().unwrap_or(DEFAULT_TOLERANCE) + EPSILON
    }

    /// The tolerance for a value whose neighbours, distinct from it, are `sorted`.
    fn reach(&self, sorted: &[f64], value: f64) -> f64 {
        let fitted = || cluster::half_spacing(sorted, value, EPSILON).clamp(0.0, DEFAULT_TOLERANCE);
        self.given_tolerance().unwrap_or_else(fitted)
    }
}

/// The snapshots among `planes`, ascending. Two planes of one column are two snapshots.
pub fn group(planes: Vec<(Offer, Column)>, grouping: &Grouping) -> Vec<Group> {
    let origin = planes
        .first()
        .map_or(Mjd(0.0), |(offer, _)| offer.step_time());
    let seconds = |offer: &Offer| offer.step_time().seconds_since(origin);
    let mut points = Vec::with_capacity(planes.len());
    for (column, mut times) in planes
        .iter()
        .map(|(offer, column)| (*column, seconds(offer)))
        .into_group_map()
    {
        times.sort_by(f64::total_cmp);
        points.extend(times.iter().map(|&value| Point {
            value,
            key: Some(column),
            reach: grouping.reach(&times, value),
        }));
    }
    let clusters = cluster::cluster(points, EPSILON, 1.0);
    let empty = |cluster: &cluster::Cluster| Group {
        time: Mjd(f64::INFINITY),
        reach: cluster.reach,
        planes: Vec::new(),
    };
    let mut groups = clusters.iter().map(empty).collect_vec();
    for (offer, column) in planes {
        let group = &mut groups[cluster::find(&clusters, seconds(&offer))];
        group.time = Mjd(group.time.0.min(offer.step_time().0));
        group.planes.push((offer, column));
    }
    groups
        .iter_mut()
        .for_each(|group| group.planes.sort_by_key(|(_, column)| *column));
    groups
}

/// Files that share a name stamp and no column may be one deep image or several snapshots.
pub fn ambiguities(groups: &[Group], grouping: &Grouping) -> Vec<Error> {
    if grouping.time_tolerance.is_some() {
        return Vec::new();
    }
    let planes = groups.iter().flat_map(|group| {
        group
            .planes
            .iter()
            .map(move |(offer, column)| (group.time, offer, column))
    });
    let stamped = planes.filter_map(|plane| Some((plane.1.facts().name_time?.0.to_bits(), plane)));
    let ambiguity = |(_, planes): (_, Vec<(Mjd, &Offer, &Column)>)| {
        let (first, last) = (planes.first()?, planes.last()?);
        let is_one_image = planes
            .iter()
            .map(|(time, _, column)| (time.0.to_bits(), column))
            .dedup()
            .map(|plane| plane.1)
            .all_unique();
        let seconds = last.0.seconds_since(first.0);
        (seconds > 0.0 && is_one_image).then(|| {
            let message = format!("{} and {} share the time in their names, but their headers are {seconds:.1} s apart", first.1, last.1);
            Error::input(message).with_help(
                "if they are one step, use --time-from name or a --time-tolerance that spans them; \
                 if they are not, give a smaller --time-tolerance",
            )
        })
    };
    stamped
        .into_group_map()
        .into_iter()
        .sorted_by_key(|(stamp, _)| *stamp)
        .filter_map(ambiguity)
        .collect()
}

/// For each group, the index in `held.steps` of the step that it is part of.
pub fn locate(groups: &[Group], held: &Held, grouping: &Grouping) -> Vec<Option<usize>> {
    let nearby = |group| near(group, &held.steps, grouping.search_radius());
    let known = |group| {
        let is_it = |&(at, seconds): &(usize, f64)| {
            seconds <= EPSILON || shares_a_plane(group, &held.steps[at])
        };
        nearby(group).into_iter().find(is_it).map(|(at, _)| at)
    };
    let mut found = groups.iter().map(known).collect_vec();
    let mut taken = HashSet::new();
    for (group, at) in groups.iter().zip(&found) {
        taken.extend(at.iter().copied().flat_map(|at| cells(group, at)));
    }

    // A group that the store has no plane of joins a step close by that has room for all of it.
    let stored = held.times.iter().map(|it| it.0 * Mjd::DAY).collect_vec();
    for (group, found) in groups.iter().zip(&mut found) {
        if found.is_some() {
            continue;
        }
        let has_room = |&(at, seconds): &(usize, f64)| {
            let step = &held.steps[at];
            let reach = grouping.reach(&stored, step.time.0 * Mjd::DAY);
            let is_free =
                |cell: (usize, Column)| !taken.contains(&cell) && step.offset(cell.1).is_none();
            seconds <= group.reach.min(reach) + EPSILON && cells(group, at).all(is_free)
        };
        *found = nearby(group).into_iter().find(has_room).map(|(at, _)| at);
        taken.extend(found.iter().flat_map(|&at| cells(group, at)));
    }
    found
}

/// The index and the distance of each of `steps` within `radius` seconds of `group`, the nearest first.
fn near(group: &Group, steps: &[HeldStep], radius: f64) -> Vec<(usize, f64)> {
    let seconds = |step: &HeldStep| step.time.seconds_since(group.time);
    let first = steps.partition_point(|step| seconds(step) < -radius);
    (first..steps.len())
        .map(|at| (at, seconds(&steps[at])))
        .take_while(|(_, seconds)| *seconds <= radius)
        .map(|(at, seconds)| (at, seconds.abs()))
        .sorted_by(|a, b| a.1.total_cmp(&b.1))
        .collect()
}

/// Whether `step` has a plane with the column and the very time of one in `group`.
fn shares_a_plane(group: &Group, step: &HeldStep) -> bool {
    group.planes.iter().any(|(offer, column)| {
        let seconds = offer.labels().time.seconds_since(step.time);
        step.offset(*column)
            .is_some_and(|offset| (seconds - offset as f64 / 1e6).abs() <= EPSILON)
    })
}

/// The places that `group` would take in the held step with the index `at`.
fn cells(group: &Group, at: usize) -> impl Iterator<Item = (usize, Column)> {
    group.columns().map(move |column| (at, column))
}
