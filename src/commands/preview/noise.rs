//! Every plane's noise beside that of its channel, from the stored statistics.

use itertools::Itertools;

use crate::Result;
use crate::commands::selection::Selected;
use crate::dataset::{Array, Dataset, Summary};
use crate::sky::{Hertz, Mjd, Stokes};

/// The noise in one polarization.
pub struct Noise {
    pub stokes: Stokes,
    /// The columns: each step's slot and time, in order of time.
    pub steps: Vec<(usize, Mjd)>,
    /// The rows: each channel's index and frequency, ascending.
    pub channels: Vec<(usize, Hertz)>,
    /// By row, then column: the binary logarithm of the RMS over the row's median. NaN for a gap.
    pub excess: Vec<Vec<f32>>,
}

impl Noise {
    /// `selected` has one polarization.
    pub async fn read(dataset: &Dataset, selected: &Selected, times: &[Mjd]) -> Result<Self> {
        let mut rms = Vec::with_capacity(selected.count());
        for cells in selected.batches(dataset) {
            let parse = |cell: &[u8]| Ok(Summary::parse(cell).rms as f32);
            rms.extend(dataset.sound_cells(Array::Stats, &cells, parse).await?);
        }
        let axes = &dataset.journal.axes;
        let steps = selected.slots.iter().map(|&slot| (slot, times[slot]));
        let steps = steps
            .enumerate()
            .sorted_by(|a, b| a.1.1.0.total_cmp(&b.1.1.0));
        let (columns, steps): (Vec<_>, Vec<_>) = steps.unzip();
        let channels = (selected.frequencies.iter()).map(|&at| (at, axes.frequencies[at]));
        let channels = channels
            .enumerate()
            .sorted_by(|a, b| a.1.1.0.total_cmp(&b.1.1.0));
        let (rows, channels): (Vec<_>, Vec<_>) = channels.unzip();
        let row = |&row: &usize| {
            columns
                .iter()
                .map(|at| rms[at * rows.len() + row])
                .collect()
        };
        let mut excess: Vec<Vec<f32>> = rows.iter().map(row).collect();
        // A cube has one step, and there a bad channel is what should stand out.
        let overall = (columns.len() == 1).then(|| median(&rms));
        for row in &mut excess {
            let usual = overall.unwrap_or_else(|| median(row));
            for rms in row {
                *rms = if *rms == usual {
                    0.0
                } else {
                    (*rms / usual).log2()
                };
            }
        }
        Ok(Self {
            stokes: axes.polarizations[selected.polarizations[0]],
            steps,
            channels,
            excess,
        })
    }
}

/// Of the numbers among `values`; the lower of two.
fn median(values: &[f32]) -> f32 {
    let mut values = values
        .iter()
        .copied()
        .filter(|it| !it.is_nan())
        .collect_vec();
    match values.len().checked_sub(1) {
        Some(last) => *values.select_nth_unstable_by(last / 2, f32::total_cmp).1,
        None => f32::NAN,
    }
}
