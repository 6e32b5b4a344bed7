//! How well the store holds one plane, and one file.

use std::sync::Arc;

use itertools::{Itertools, izip};

use crate::dataset::{Changes, Dataset, Entry};
use crate::fits::{self, Header, Sample, Scanner};
use crate::pipeline::Intake;
use crate::sky::{Beam, Relation};
use crate::source::{FitsSource, Offer};
use crate::{ErrorKind, Result};

/// From here on, 64-bit floats cannot hold every integer.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// The ways in which the store's version differs, or why it has none.
pub type Verdict = Result<Vec<&'static str>, String>;

/// A file that cannot be read is not held, and stops nothing.
pub fn unless_unreadable(verdict: Result<Verdict>) -> Result<Verdict> {
    match verdict {
        Err(error) if error.kind() == ErrorKind::Input => Ok(Err(error.message().to_owned())),
        verdict => verdict,
    }
}

/// Reads all of a plane's pixels, and does to them what the store says was done.
pub async fn judge_plane(
    dataset: &Dataset,
    intake: &Arc<Intake>,
    source: &FitsSource,
    offer: &Offer,
    entry: &Entry,
) -> Result<Verdict> {
    let (layout, image) = (&dataset.journal.layout, &source.image);
    let other = |what: &str| Ok(Err(format!("the store has {what} in its place")));
    let grid = fits::grid_of(&Header::from_text(&entry.header))?;
    let changes = Changes {
        resampled: image.grid.relation_to(&grid) != Relation::Same,
        quantized: entry.summary.quantization_step > 0.0,
        narrowed: image.dtype > layout.dtype,
    };
    if changes.resampled && !entry.record.changes.resampled
        || image.grid.relation_to(&grid) == Relation::OtherField
    {
        return other("another grid");
    } else if !fits::same_units(image.units.as_deref(), layout.units.as_deref()) {
        return other("another unit");
    } else if !same_beams(offer.labels().beam, entry.beam) {
        return other("another beam");
    }
    let step = entry.summary.quantization_step;
    if intake
        .checksum(offer, grid.clone(), layout.dtype, step)
        .await?
        != entry.record.checksum
    {
        return other("other pixels");
    }

    let mut differences = changes.names().collect_vec();
    let largest = entry.summary.max.max(-entry.summary.min);
    if image.hdu.encoding().sample == Sample::I64 && largest >= EXACT_INTEGERS {
        differences.push("rounded to 64-bit floats");
    }
    let opened = intake.open(&offer.source).await?;
    let mut header = opened.provenance(offer.plane, layout.dtype).await?.header;
    if changes.resampled {
        fits::header_on_grid(&mut header, &grid);
    }
    if header.to_text(usize::MAX).as_ref() != Some(&entry.header) {
        differences.push("with other header cards");
    }
    Ok(Ok(differences))
}

/// An exported file has its beam in degrees, which may cost the last bit.
fn same_beams(a: Option<Beam>, b: Option<Beam>) -> bool {
    let angles = |beam: Beam| [beam.major, beam.minor, beam.pa];
    match a.zip(b) {
        Some((a, b)) => izip!(angles(a), angles(b)).all(|(a, b)| (a - b).abs() <= 1e-14 * a.abs()),
        None => a == b,
    }
}

/// A file is held no better than the worst of its planes.
pub async fn judge_file(source: &FitsSource, planes: Vec<Verdict>) -> Result<Verdict> {
    let (all, held) = (source.image.planes.len(), planes.iter().flatten().count());
    if held < all {
        let reason = planes.into_iter().filter_map(Result::err).min();
        let reason = reason
            .unwrap_or("the store has no plane at its time, frequency and polarization".into());
        return Ok(Err(match all {
            1 => reason,
            _ => format!(
                "{} of its {all} planes are not held: for one, {reason}",
                all - held
            ),
        }));
    }
    let mut differences = planes
        .into_iter()
        .flatten()
        .flatten()
        .sorted()
        .dedup()
        .collect_vec();
    let has_more = Scanner::new(&source.file)
        .has_data_beside(&source.image.hdu)
        .await;
    unless_unreadable(has_more.map(|has_more| {
        differences.extend(has_more.then_some("without the file's other HDUs"));
        Ok(differences)
    }))
}
