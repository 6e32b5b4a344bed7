//! Gives each plane its frequency and polarization index.

use std::collections::HashMap;
use std::fmt::Display;

use itertools::Itertools;

use super::cluster::{self, Cluster, Point};
use super::{Rules, steps};
use crate::dataset::Axes;
use crate::sky::{Hertz, Stokes};
use crate::source::Offer;
use crate::{Error, Result};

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
    let declared = &rules.grouping.frequencies;
    let tolerance = rules.grouping.frequency_tolerance.map(|it| it.0);
    let labels = bound_labels(&axes.frequencies, declared, tolerance);
    let clusters = cluster_frequencies(&offers, labels, tolerance);
    let mut members = vec![Vec::new(); clusters.len()];
    for offer in offers {
        members[cluster::find(&clusters, offer.labels().frequency.0)].push(offer);
    }

    let axis = &mut axes.frequencies;
    let stored: HashMap<u64, usize> = axis.iter().map(|it| it.0.to_bits()).zip(0..).collect();
    let mut placed = Vec::new();
    for (cluster, members) in clusters.iter().zip(members) {
        let index = match cluster.label {
            Some(label) => match stored.get(&label.to_bits()) {
                Some(&index) => Ok(index),
                None => append(axis, Hertz(label), &"--frequencies", rules),
            },
            None if declared.is_empty() => {
                append(axis, median(cluster, &members), &members[0], rules)
            }
            None => {
                let (file, label) = (&members[0], median(cluster, &members));
                Err(
                    Error::input(format!("{file}: {label} is not among --frequencies"))
                        .with_help("add it, or raise --frequency-tolerance"),
                )
            }
        };
        match index {
            Ok(index) => placed.extend(members.into_iter().map(|offer| (offer, index))),
            Err(problem) => problems.push(problem),
        }
    }
    with_polarizations(placed, &mut axes.polarizations)
}

/// The `stored` labels and the `declared` ones that are new, ascending.
fn bound_labels(stored: &[Hertz], declared: &[Hertz], tolerance: Option<f64>) -> Vec<f64> {
    let [stored, declared] = [stored, declared].map(|labels| {
        let values = labels.iter().map(|label| label.0);
        values.sorted_by(f64::total_cmp).collect_vec()
    });
    // A declared frequency that is near a stored one, and nearer than to its own neighbours, is that one.
    let is_stored = |label: f64| {
        let spacing = cluster::half_spacing(&declared, label, EPSILON);
        let reach = tolerance
            .unwrap_or(DEFAULT_TOLERANCE)
            .min(spacing)
            .max(EPSILON);
        let nearest = stored.get(stored.partition_point(|old| *old < label - reach));
        nearest.is_some_and(|old| *old <= label + reach)
    };
    let new = declared.iter().filter(|label| !is_stored(**label));
    stored.iter().merge(new).copied().collect()
}

/// Puts `label`, which comes from `origin`, at the end of `axis`. Returns its index.
fn append(
    axis: &mut Vec<Hertz>,
    label: Hertz,
    origin: &dyn Display,
    rules: &Rules,
) -> Result<usize> {
    if let Some(last) = axis.last()
        && label < *last
        && !rules.policy.allow_unsorted
    {
        let message = format!(
            "{origin}: {label} is not one of the store's frequencies, and lies below its last, {last}"
        );
        return Err(Error::conflict(message).with_help(
            "if it is a known channel, raise --frequency-tolerance; otherwise declare the axis with --frequencies when \
             creating a store, merge two stores with `fits2zarr copy`, or append with --allow-unsorted",
        ));
    }
    axis.push(label);
    Ok(axis.len() - 1)
}

/// Completes each plane's frequency index to a column, and extends `axis` as needed.
fn with_polarizations(planes: Vec<(Offer, usize)>, axis: &mut Vec<Stokes>) -> Vec<(Offer, Column)> {
    // I Q U V, then RR LL RL LR XX YY XY YX.
    let products = planes.iter().map(|(offer, _)| offer.labels().stokes);
    let new = products.unique().filter(|it| !axis.contains(it)).sorted();
    axis.extend(new);
    let column = |(offer, frequency): (Offer, usize)| {
        let at = axis.iter().position(|it| *it == offer.labels().stokes);
        (offer, [frequency, at.expect("every product was added")])
    };
    planes.into_iter().map(column).collect()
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
