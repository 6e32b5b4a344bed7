//! What becomes of each plane of a step.

use std::fmt::Display;

use itertools::Itertools;

use super::channels::Column;
use super::decide::Place;
use super::steps::Group;
use super::{Coverage, HeldPlane, HeldStep, Placed, Plan, Request, Step, grids};
use crate::dataset::{Cell, indices};
use crate::report;
use crate::sky::Mjd;
use crate::source::Offer;

/// How many of a step's gaps its notice names.
const GAPS_NAMED: usize = 4;

impl Plan {
    /// Adds what `group` calls for at `place`. `end` is the first slot that is free.
    pub(super) fn add_step(
        &mut self,
        request: &Request,
        group: &Group,
        place: Place,
        end: &mut usize,
    ) {
        let (slot, held) = (place.slot().unwrap_or(*end), place.held());
        let time = held.map_or(group.time, |step| step.time);
        let (wanted, stored) = self.sort_planes(request, group, place, slot, time);
        let step = self.admit(request, group, slot, held, wanted);
        let gaps = self.gaps(group, held);
        if step.as_ref().is_some_and(|step| !step.amends) && !gaps.is_empty() {
            self.note_gaps(time, &gaps);
        }
        self.coverage.push(Coverage {
            time,
            new: step.as_ref().map_or(0, |step| step.planes.len()),
            stored,
            gaps,
        });
        if step.is_some() || stored > 0 {
            self.last_slot = self.last_slot.max(Some(slot));
        }
        match step {
            Some(step) if step.amends => self.amendments.push(step),
            Some(step) => {
                *end = (*end).max(slot + 1);
                self.appends.push(step);
            }
            None => {}
        }
    }

    /// Sorts the planes of `group` into those to write, to compare and to refuse.
    /// Returns those to write, and how many the store has.
    fn sort_planes<'a>(
        &mut self,
        request: &Request,
        group: &'a Group,
        place: Place,
        slot: usize,
        time: Mjd,
    ) -> (Vec<&'a (Offer, Column)>, usize) {
        let journal = &self.basis.start;
        let is_done = matches!(place, Place::Job(_))
            && journal.flight(slot).is_some_and(|job| job.is_done(slot));
        let is_repair = request.damaged.is_some();
        let may_add =
            slot >= journal.committed.steps || request.rules.policy.fill_gaps || is_repair;
        let (mut wanted, mut stored) = (Vec::new(), 0);
        for rivals in group.planes.chunk_by(|a, b| a.1 == b.1) {
            let present = place.held().and_then(|step| step.plane(rivals[0].1));
            let is_present = |(offer, _): &&(Offer, Column)| {
                Some(offer.identity()) == present.and_then(HeldPlane::source)
            };
            let plane = rivals
                .iter()
                .find_or_first(is_present)
                .expect("a chunk is not empty");
            let placed = placed(plane, slot, time);
            if is_repair && !request.repairs(placed.cell) {
                stored += usize::from(present.is_some());
                continue;
            }
            let others = rivals.iter().filter(|rival| !std::ptr::eq(*rival, plane));
            self.twins
                .extend(others.map(|other| (plane.0.clone(), other.0.clone())));
            match present {
                Some(HeldPlane::Stored(record)) => {
                    self.matched.push((placed, *record));
                    match is_repair {
                        true => wanted.push(plane),
                        false => stored += 1,
                    }
                }
                Some(HeldPlane::Damaged(_)) if is_repair => wanted.push(plane),
                Some(HeldPlane::Damaged(error)) => self.problems.push((**error).clone()),
                None if is_done => stored += 1,
                _ if may_add || is_present(&plane) => wanted.push(plane),
                _ => self.late.push(placed.offer),
            }
        }
        (wanted, stored)
    }

    /// The columns that neither `group` nor the store has.
    fn gaps(&self, group: &Group, held: Option<&HeldStep>) -> Vec<Column> {
        let extent = self.basis.axes.extent(1);
        let is_gap = |column: &Column| {
            let offered = group.planes.binary_search_by_key(column, |plane| plane.1);
            offered.is_err() && held.is_none_or(|step| step.plane(*column).is_none())
        };
        let columns = indices([0..extent.frequencies, 0..extent.polarizations]);
        columns.filter(is_gap).collect()
    }

    fn note_gaps(&mut self, time: Mjd, gaps: &[Column]) {
        let axes = &self.basis.axes;
        let name = |&[f, p]: &Column| format!("{} {}", axes.frequencies[f], axes.polarizations[p]);
        let lacking = match gaps.len() {
            0..=GAPS_NAMED => gaps.iter().map(name).join(", "),
            all => report::count(all, "plane"),
        };
        let step = format!("{time} ({lacking})");
        self.notices
            .add("steps lack planes, which read as NaN", step);
    }

    /// The step that writes those of `planes` that the store can hold.
    pub(super) fn admit(
        &mut self,
        request: &Request,
        group: &Group,
        slot: usize,
        held: Option<&HeldStep>,
        planes: Vec<&(Offer, Column)>,
    ) -> Option<Step> {
        let journal = &self.basis.start;
        let reference =
            grids::reference(planes.iter().map(|(offer, _)| offer), &journal.layout.grid)?;
        let (time, amends) = (
            held.map_or(group.time, |step| step.time),
            slot < journal.committed.steps,
        );
        // A step of which this run rewrites every plane may have a corrected pointing.
        let is_replaced = |(column, plane): &(Column, HeldPlane)| {
            matches!(plane, HeldPlane::Claimed { .. })
                && planes.binary_search_by_key(column, |plane| plane.1).is_ok()
        };
        let bound = held
            .filter(|step| amends || !step.planes.iter().all(is_replaced))
            .and_then(|step| step.grid.clone());
        let pointing: &dyn Display = if bound.is_some() {
            &"the stored step"
        } else {
            &reference.source
        };
        let needs_coordinates = !amends
            || held.is_some_and(|step| {
                step.planes
                    .iter()
                    .all(|(_, plane)| !matches!(plane, HeldPlane::Stored(_)))
            });
        let grid =
            bound.unwrap_or_else(|| reference.facts().grid.with_axes_of(&journal.layout.grid));

        let mut admitted = Vec::new();
        for plane in planes {
            let source = &plane.0.source;
            match grids::check(&plane.0, &grid, pointing, &journal.layout, &request.rules) {
                Ok(resampled) => {
                    if resampled {
                        self.notices.add("resampled onto the step's grid", source);
                    }
                    if source.facts().dtype > journal.layout.dtype {
                        self.notices.add("rounded to 32-bit floats", source);
                    }
                    admitted.push(placed(plane, slot, time));
                }
                Err(problem) => self.problems.push(problem),
            }
        }
        (!admitted.is_empty()).then_some(Step {
            slot,
            time,
            grid,
            amends,
            needs_coordinates,
            planes: admitted,
        })
    }
}

fn placed((offer, [frequency, polarization]): &(Offer, Column), slot: usize, time: Mjd) -> Placed {
    Placed {
        offer: offer.clone(),
        cell: Cell::from([slot, *frequency, *polarization]),
        identity: offer.identity(),
        offset: (offer.labels().time.seconds_since(time) * 1e6).round() as i64,
    }
}
