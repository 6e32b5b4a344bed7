//! Joins values that lie close together, unless they are known to be distinct.

use std::collections::HashSet;
use std::hash::Hash;

use itertools::Itertools;

/// One value. Two with the same key are distinct, unless they are equal.
pub struct Point<K> {
    pub value: f64,
    /// `None` for a label that is already bound.
    pub key: Option<K>,
    /// How far it may lie from the values that it joins.
    pub reach: f64,
}

/// Values that have been joined.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cluster {
    pub min: f64,
    pub max: f64,
    pub reach: f64,
    /// The bound label among them.
    pub label: Option<f64>,
}

impl Cluster {
    fn join(self, above: Self) -> Self {
        Self {
            min: self.min,
            max: above.max,
            reach: self.reach.min(above.reach),
            label: self.label.or(above.label),
        }
    }
}

/// The clusters of `points`, ascending. The smallest gaps close first. Values within `epsilon` are
/// equal, and a cluster with no label spans at most `stretch` times its reach.
pub fn cluster<K: Eq + Hash>(
    mut points: Vec<Point<K>>,
    epsilon: f64,
    stretch: f64,
) -> Vec<Cluster> {
    points.sort_by(|a, b| a.value.total_cmp(&b.value));
    let mut atoms: Vec<(Cluster, HashSet<Option<K>>)> = Vec::new();
    for Point { value, key, reach } in points {
        let point = Cluster {
            min: value,
            max: value,
            reach,
            label: key.is_none().then_some(value),
        };
        match atoms
            .last_mut()
            .filter(|(atom, _)| value - atom.min <= epsilon)
        {
            Some((atom, keys)) => {
                *atom = atom.join(point);
                keys.insert(key);
            }
            None => atoms.push((point, HashSet::from([key]))),
        }
    }

    let gaps = atoms
        .iter()
        .tuple_windows()
        .map(|(below, above)| above.0.min - below.0.max);
    let gaps = gaps
        .enumerate()
        .sorted_by(|a, b| a.1.total_cmp(&b.1))
        .collect_vec();
    // A cluster is a run of atoms, kept at the first. Each end of the run points to the other.
    let mut other_end = (0..atoms.len()).collect_vec();
    let mut runs = atoms.into_iter().map(Some).collect_vec();
    for (at, gap) in gaps {
        let (first, last) = (other_end[at], other_end[at + 1]);
        let [Some(below), Some(above)] = runs
            .get_disjoint_mut([first, at + 1])
            .expect("runs do not overlap")
        else {
            unreachable!("each gap closes once");
        };
        let both = below.0.join(above.0);
        let is_near = match both.label {
            Some(label) => (label - both.min).max(both.max - label) <= both.reach + epsilon,
            None => {
                gap <= both.reach + epsilon && both.max - both.min <= stretch * both.reach + epsilon
            }
        };
        if is_near && below.1.is_disjoint(&above.1) {
            if below.1.len() < above.1.len() {
                std::mem::swap(&mut below.1, &mut above.1);
            }
            below.1.extend(above.1.drain());
            below.0 = both;
            runs[at + 1] = None;
            (other_end[first], other_end[last]) = (last, first);
        }
    }
    runs.into_iter()
        .flatten()
        .map(|(cluster, _)| cluster)
        .collect()
}

/// The index of the cluster that `value` went into.
pub fn find(clusters: &[Cluster], value: f64) -> usize {
    clusters.partition_point(|cluster| cluster.max < value)
}

/// Half the distance from `value` to the nearest in `sorted` that is not within `epsilon` of it.
pub fn half_spacing(sorted: &[f64], value: f64, epsilon: f64) -> f64 {
    let below = sorted[..sorted.partition_point(|other| *other < value - epsilon)].last();
    let above = sorted.get(sorted.partition_point(|other| *other <= value + epsilon));
    let distances = below
        .into_iter()
        .chain(above)
        .map(|other| (other - value).abs());
    // Short of half, so that a value midway joins neither side.
    distances.fold(f64::INFINITY, f64::min) / 2.0 - 2.0 * epsilon
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spans(points: &[(f64, Option<u8>)], stretch: f64) -> Vec<(f64, f64)> {
        let points = points.iter().map(|&(value, key)| Point {
            value,
            key,
            reach: 3.0,
        });
        cluster(points.collect(), 1e-6, stretch)
            .iter()
            .map(|cluster| (cluster.min, cluster.max))
            .collect()
    }

    #[test]
    fn values_with_one_key_stay_apart() {
        let points = [
            (0.0, Some(0)),
            (0.4, Some(1)),
            (1.0, Some(0)),
            (1.3, Some(1)),
        ];
        assert_eq!(spans(&points, 1.0), [(0.0, 0.4), (1.0, 1.3)]);
    }

    #[test]
    fn a_chain_of_small_gaps_does_not_span_more_than_the_reach() {
        let points = [(0.0, Some(0)), (2.0, Some(1)), (4.1, Some(2))];
        assert_eq!(spans(&points, 1.0), [(0.0, 2.0), (4.1, 4.1)]);
        assert_eq!(spans(&points, 2.0), [(0.0, 4.1)]);
    }

    #[test]
    fn labels_never_join_and_reach_both_ways() {
        let points = [
            (-2.9, Some(0)),
            (0.0, None),
            (2.0, Some(1)),
            (4.5, None),
            (7.6, Some(2)),
        ];
        assert_eq!(spans(&points, 1.0), [(-2.9, 2.0), (4.5, 4.5), (7.6, 7.6)]);
    }
}
