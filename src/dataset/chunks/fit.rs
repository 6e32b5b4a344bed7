//! Chooses chunk lengths that hold about a given number of elements.
//!
//! The results are dask's, so the order of the floating-point operations matters.

/// How much larger than asked a chunk may be, if that keeps previous chunks whole.
const TOLERANCE: f64 = 1.25;
/// Lengths settle in a few rounds; this bounds the search in case rounding makes them cycle.
const MAX_ROUNDS: usize = 1000;

pub(super) struct Axis {
    pub size: usize,
    /// The previous chunk length, from 1 to `size`.
    pub previous: usize,
    /// `None` until it is chosen. A length beyond `size` counts in full against the elements.
    pub length: Option<usize>,
}

impl Axis {
    /// The median length of the previous chunks, the short last one included.
    fn median(&self) -> f64 {
        match self.size.div_ceil(self.previous) {
            2 => self.size as f64 / 2.0,
            _ => self.previous as f64,
        }
    }

    /// Rounds down to whole previous chunks, or to whole elements if less than one fits.
    fn round_down(&self, length: f64) -> usize {
        match length as usize {
            length if length < self.previous => length.max(1),
            length => length - length % self.previous,
        }
    }
}

/// The elements that the chosen lengths span, and the indices of the other axes.
fn survey(axes: &[Axis]) -> (f64, Vec<usize>) {
    let chosen = axes.iter().filter_map(|axis| axis.length);
    let open = (0..axes.len()).filter(|&i| axes[i].length.is_none());
    (chosen.map(|n| n as f64).product(), open.collect())
}

/// Gives the open axes one length, after those too short for it have been taken whole.
pub(super) fn share_evenly(axes: &mut [Axis], elements: f64) {
    let (chosen, open) = survey(axes);
    let side = (elements / chosen).powf(1.0 / open.len() as f64);
    let is_short = |axis: &Axis| (axis.size as f64) < side;
    if open.iter().any(|&i| is_short(&axes[i])) {
        for axis in axes.iter_mut().filter(|axis| is_short(axis)) {
            axis.length.get_or_insert(axis.size);
        }
        share_evenly(axes, elements);
    } else {
        for i in open {
            axes[i].length = Some(side as usize);
        }
    }
}

/// Grows or shrinks the previous chunks by one factor along all open axes.
pub(super) fn scale_previous(axes: &mut [Axis], elements: f64) {
    let (mut chosen, mut open) = survey(axes);
    // The lengths that the factor applies to; 1 for the axes that `chosen` accounts for.
    let start = |axis: &Axis| axis.length.map_or(axis.median(), |_| 1.0);
    let mut bases: Vec<f64> = axes.iter().map(start).collect();
    let room = |chosen: f64, bases: &[f64]| elements / chosen / bases.iter().product::<f64>();
    let mut factor = room(chosen, &bases);
    let shrinking = factor < 1.0;

    for _ in 0..MAX_ROUNDS {
        let count = open.len();
        let share = 1.0 / count as f64;
        open.retain(|&i| {
            let axis = &mut axes[i];
            let ideal = bases[i] * factor.powf(share);
            let whole = ideal > axis.size as f64;
            let split = shrinking || axis.previous as f64 > ideal * TOLERANCE.powf(share);
            let length = if whole || (!split && ideal == axis.size as f64) {
                axis.size
            } else if split {
                axis.round_down(ideal)
            } else {
                axis.round_down(ideal).max(axis.previous)
            };
            axis.length = Some(length);
            if whole {
                chosen *= axis.size as f64;
                bases[i] = 1.0;
            }
            if shrinking {
                bases[i] = length as f64;
            }
            !(whole || (split && ideal < 1.0))
        });
        let last = std::mem::replace(&mut factor, room(chosen, &bases));
        if open.len() == count && factor == last {
            break;
        }
    }
}
