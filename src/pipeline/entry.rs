//! What the tables are to say of a plane whose pixels have been written.

use std::sync::atomic::Ordering::AcqRel;

use super::Writer;
use super::stack::{Layer, Stack};
use crate::dataset::{Cell, Digest, Entry, Record, Summary};
use crate::plan::Placed;
use crate::{Error, Result};

impl Stack {
    /// Makes the checks that need all of a plane's pixels to have been seen.
    pub(super) async fn entry(&self, writer: &Writer, layer: &Layer) -> Result<(Cell, Entry)> {
        let Placed {
            offer,
            cell,
            identity,
            offset,
        } = &layer.placed;
        let suspect = |error: &_| writer.suspect(offer, error);
        let (checksum, summary) = match offer.stored().filter(|_| self.relay.is_some()) {
            Some(stored) => (stored.record.checksum, stored.summary),
            None => {
                let [l, m] = self.shape.band;
                let statistics = layer
                    .feed
                    .audited([l, self.shape.rows.unwrap_or(m)])
                    .await?;
                let summary = Summary {
                    min: statistics.min,
                    max: statistics.max,
                    rms: statistics.rms,
                    nan_count: statistics.nan_count as f64,
                    quantization_step: 0.0,
                };
                (Digest(statistics.checksum), summary)
            }
        };
        if layer.unfinished.fetch_sub(1, AcqRel) == 1 {
            layer.feed.verify().await.inspect_err(suspect)?;
        }
        let provenance = layer.feed.provenance().await.inspect_err(suspect)?;
        let journal = &self.claim.journal;
        let too_long = || Error::conflict(format!("{offer}: its header is too long for the store"));
        let header =
            (provenance.header.to_text(journal.layout.header_width)).ok_or_else(too_long)?;
        if !provenance.header.fits_whole(journal.layout.header_width) {
            writer.notice(
                "headers lose HISTORY and COMMENT cards to fit the store",
                &offer.source,
            );
        }
        let mut entry = Entry {
            beam: offer.labels().beam,
            summary: Summary {
                quantization_step: provenance.quantization_step,
                ..summary
            },
            header,
            source_file: offer.source.name(offer.plane).to_owned(),
            record: Record {
                checksum,
                source: *identity,
                changes: provenance.changes,
                offset: *offset,
                seal: 0,
            },
        };
        entry.record.seal = entry.seal(
            layer.time,
            journal.axes.frequencies[cell.frequency],
            journal.axes.polarizations[cell.polarization],
        );
        Ok((*cell, entry))
    }
}
