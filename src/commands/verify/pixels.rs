//! Checks `SKY` against the planes' checksums.

use std::sync::{Arc, Mutex};

use itertools::{Itertools, izip};

use super::{Examiner, Fault, Plane};
use crate::Result;
use crate::dataset::{Array, Decoded, Record};
use crate::sky::Window;
use crate::tile::Tally;

/// Reads every pixel of `planes`.
pub async fn check(examiner: &Examiner<'_>, planes: &mut [Plane]) -> Result<()> {
    let Examiner { dataset, .. } = examiner;
    let cells = planes.iter().map(|plane| plane.cell).collect_vec();
    // Each plane's tally, and how many pixels went into it.
    let sums = Arc::new(Mutex::new(vec![(Tally::without_noise(), 0); cells.len()]));
    let (shared, monitor) = (sums.clone(), examiner.monitor.clone());
    let add = move |chunk: Decoded| {
        chunk.for_each(|at, tile| {
            let mut tally = Tally::without_noise();
            tally.add(tile);
            monitor.advance((tile.window.area() * tile.dtype.size()) as u64);
            let sum = &mut shared.lock().expect("no holder panics")[at];
            sum.0.merge(tally);
            sum.1 += tile.window.area() as u64;
        });
    };
    let whole = Window::whole(dataset.journal.layout.grid.shape());
    let flaws = dataset.scan(Array::Sky, &cells, &whole, examiner.memory, add);
    let flaws = flaws.await?;
    let sums = std::mem::take(&mut *sums.lock().expect("no holder panics"));
    for (plane, flaw, (tally, area)) in izip!(planes, flaws, sums) {
        let found = tally.finish();
        plane.signs += usize::from(found.nan_count != area);
        let message = match (flaw, plane.record) {
            (Some(flaw), _) if !(flaw.absent && plane.is_gap()) => flaw.message,
            (_, Ok(Some(record))) if record.checksum.0 != found.checksum => {
                Record::WRONG_PIXELS.to_owned()
            }
            (_, Ok(None)) if found.nan_count != area => {
                "there are pixels, but no record of a plane".to_owned()
            }
            _ => continue,
        };
        plane.faults.push(Fault::new(Array::Sky, message));
    }
    Ok(())
}
