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
    /// Sorts the planes of `group` into those to write, to compare and to refuse.
    pub(super) fn add_step(
        &mut self,
        request: &Request,
        group: &Group,
        place: Place,
        end: &mut usize,
    ) {
        let slot = place.slot().unwrap_or(*end);
        let held = match place {
            Place::Held(step) => Some(step),
            _ => None,
        };
        let journal = &self.basis.start;
        let (time, amends) = (
            held.map_or(group.time, |step| step.time),
            slot < journal.committed.steps,
        );
        let is_done = matches!(place, Place::Job(_))
            && journal.flight(slot).is_some_and(|job| job.is_done(slot));
        let may_fill = request.rules.policy.fill_gaps;
        let (mut wanted, mut stored) = (Vec::new(), 0);
        for rivals in group.planes.chunk_by(|a, b| a.1 == b.1) {
            let present = held.and_then(|step| step.plane(rivals[0].1));
            let is_present = |(offer, _): &&(Offer, Column)| {
                Some(offer.identity()) == present.and_then(HeldPlane::source)
            };
            let plane = rivals
                .iter()
                .find_or_first(is_present)
                .expect("a chunk is not empty");
            let placed = placed(plane, slot, time);
            let is_damaged = request
                .damaged
                .as_ref()
                .map(|cells| cells.contains(&placed.cell));
            if is_damaged == Some(false) {
                stored += usize::from(present.is_some());
                continue;
            }
            let is_damaged = is_damaged.is_some();
            let others = rivals.iter().filter(|rival| !std::ptr::eq(*rival, plane));
            self.twins
                .extend(others.map(|other| (plane.0.clone(), other.0.clone())));
            match present {
                Some(HeldPlane::Stored(record)) => {
                    self.matched.push((placed, *record));
                    if is_damaged {
                        wanted.push(plane)
                    } else {
                        stored += 1
                    }
                }
                Some(HeldPlane::Damaged(error)) if request.damaged.is_none() => {
                    self.problems.push((**error).clone())
                }
                Some(HeldPlane::Damaged(_)) => wanted.push(plane),
                None if is_done => stored += 1,
                _ if !amends || may_fill || is_damaged || is_present(&plane) => wanted.push(plane),
                _ => self.late.push(placed.offer),
            }
        }

        let step = self.admit(request, group, slot, held, wanted);
        let extent = self.basis.axes.extent(1);
        let is_gap = |column: &Column| {
            group
                .planes
                .binary_search_by_key(column, |plane| plane.1)
                .is_err()
                && held.is_none_or(|step| step.plane(*column).is_none())
        };
        let gaps = indices([0..extent.frequencies, 0..extent.polarizations])
            .filter(is_gap)
            .collect_vec();
        if step.as_ref().is_some_and(|step| !step.amends) && !gaps.is_empty() {
            let name = |&[frequency, polarization]: &Column| {
                format!(
                    "{} {}",
                    self.basis.axes.frequencies[frequency],
                    self.basis.axes.polarizations[polarization]
                )
            };
            let lacking = if gaps.len() <= GAPS_NAMED {
                gaps.iter().map(name).join(", ")
            } else {
                report::count(gaps.len(), "plane")
            };
            self.notices.add(
                "steps lack planes, which read as NaN",
                format!("{time} ({lacking})"),
            );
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
