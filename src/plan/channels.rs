//! Gives each plane its frequency and polarization index.

use std::collections::HashMap;

use itertools::Itertools;

use super::cluster::{self, Cluster, Point};
use super::{Rules, steps};
use crate::Error;
use crate::dataset::Axes;
use crate::sky::Hertz;
use crate::source::Offer;

/// OVRO-LWA's subbands jitter by up to 23 kHz.
const DEFAULT_TOLERANCE: f64 = 25e3;
/// Frequencies this close, in Hz, are equal.
const EPSILON: f64 = 1e-3;

/// The `[frequency, polarization]` indices of a plane.
pub type Column = [usize; 2];

/// Extends `axes` with the channels of `offers`, and gives back those that have a place there.
pub fn assign(
    offers: Vec<Offer>,
    axes: &mut Axes,
    rules: &Rules,
    problems: &mut Vec<Error>,
) -> Vec<(Offer, Column)> {
    let (stored, declared) = (axes.frequencies.clone(), &rules.grouping.frequencies);
    let mut add = |label: Hertz, what: &dyn std::fmt::Display, problems: &mut Vec<Error>| {
        let highest = axes
            .frequencies
            .last()
            .filter(|last| label < **last && !rules.policy.allow_unsorted);
        if let Some(highest) = highest {
            let message = format!(
                "{what}: {label} is not one of the store's frequencies, and lies below its last, {highest}"
            );
            problems.push(Error::conflict(message).with_help(
                "if it is a known channel, raise --frequency-tolerance; otherwise declare the axis with --frequencies when \
                 creating a store, merge two stores with `fits2zarr copy`, or append with --allow-unsorted",
            ));
            return None;
        }
        axes.frequencies.push(label);
        Some(axes.frequencies.len() - 1)
    };

    let tolerance = rules
        .grouping
        .frequency_tolerance
        .map(|tolerance| tolerance.0);
    let [old, new] = [&stored, declared].map(|labels| {
        labels
            .iter()
            .map(|label| label.0)
            .sorted_by(f64::total_cmp)
            .collect_vec()
    });
    // A declared frequency that is near a stored one, and nearer than to its own neighbours, is that one.
    let is_stored = |label: &&Hertz| {
        let spacing = cluster::half_spacing(&new, label.0, EPSILON);
        let reach = tolerance
            .unwrap_or(DEFAULT_TOLERANCE)
            .min(spacing)
            .max(EPSILON);
        let nearest = old.get(old.partition_point(|old| *old < label.0 - reach));
        nearest.is_some_and(|old| *old <= label.0 + reach)
    };
    let labels = stored
        .iter()
        .chain(declared.iter().filter(|label| !is_stored(label)));
    let clusters = cluster_frequencies(
        &offers,
        labels
            .map(|label| label.0)
            .sorted_by(f64::total_cmp)
            .collect(),
        tolerance,
    );
    let positions: HashMap<_, _> = stored
        .iter()
        .enumerate()
        .map(|(at, label)| (label.0.to_bits(), at))
        .collect();
    let mut members = vec![Vec::new(); clusters.len()];
    for offer in offers {
        members[cluster::find(&clusters, offer.labels().frequency.0)].push(offer);
    }

    let mut placed = Vec::new();
    for (cluster, members) in clusters.iter().zip(members) {
        let index = match cluster.label {
            Some(label) => positions
                .get(&label.to_bits())
                .copied()
                .or_else(|| add(Hertz(label), &"--frequencies", problems)),
            None if declared.is_empty() => add(median(cluster, &members), &members[0], problems),
            None => {
                let message = format!(
                    "{}: {} is not among --frequencies",
                    members[0],
                    median(cluster, &members)
                );
                problems.push(
                    Error::input(message).with_help("add it, or raise --frequency-tolerance"),
                );
                None
            }
        };
        placed.extend(index.into_iter().cartesian_product(members));
    }

    // I Q U V, then RR LL RL LR XX YY XY YX.
    let products = placed
        .iter()
        .map(|(_, offer)| offer.labels().stokes)
        .unique();
    let new = products
        .filter(|stokes| !axes.polarizations.contains(stokes))
        .sorted()
        .collect_vec();
    axes.polarizations.extend(new);
    let column = |(frequency, offer): (usize, Offer)| {
        let polarization = axes
            .polarizations
            .iter()
            .position(|stokes| *stokes == offer.labels().stokes);
        (
            offer,
            [frequency, polarization.expect("every product was added")],
        )
    };
    placed.into_iter().map(column).collect()
}

/// Planes of one moment are distinct channels, and so are those of one name stamp close in time.
fn cluster_frequencies(offers: &[Offer], labels: Vec<f64>, tolerance: Option<f64>) -> Vec<Cluster> {
    let reach = |most: f64| tolerance.unwrap_or(most.clamp(0.0, DEFAULT_TOLERANCE));
    let bound = |&value: &f64| Point {
        value,
        key: None,
        reach: reach(cluster::half_spacing(&labels, value, EPSILON)),
    };
    let mut points = labels.iter().map(bound).collect_vec();
    let mut first_times = HashMap::new();
    for offer in offers {
        let (facts, plane) = (offer.facts(), offer.labels());
        let first = facts
            .name_time
            .map(|stamp| *first_times.entry(stamp.0.to_bits()).or_insert(plane.time));
        let moment = first
            .filter(|first| plane.time.seconds_since(*first).abs() <= steps::DEFAULT_TOLERANCE);
        points.push(Point {
            value: plane.frequency.0,
            key: Some((moment.unwrap_or(plane.time).0.to_bits(), plane.stokes)),
            reach: reach(
                facts
                    .channel_width
                    .map_or(f64::INFINITY, |width| width.0.abs() / 2.0),
            ),
        });
    }
    cluster::cluster(points, EPSILON, 2.0)
}

/// The middle value, moved if need be to within reach of every other.
fn median(cluster: &Cluster, members: &[Offer]) -> Hertz {
    let mut values = members
        .iter()
        .map(|offer| offer.labels().frequency.0)
        .collect_vec();
    let middle = (values.len() - 1) / 2;
    let median = *values.select_nth_unstable_by(middle, f64::total_cmp).1;
    Hertz(
        median
            .max(cluster.max - cluster.reach)
            .min(cluster.min + cluster.reach),
    )
}
