//! A bounded set of places from which inflating can resume.

use std::collections::VecDeque;

use super::cursor::Cursor;

/// The least distance between two marks, in inflated bytes.
pub const SPACING: usize = 128 << 10;
const MARKS: usize = 160;
const STOPS: usize = 32;
/// The most memory that the cursors take.
pub const MEMORY: usize = (MARKS + STOPS) * (44 << 10);

/// Marks lie densely near the latest read and ever more thinly away from it, so that reading a
/// file backwards inflates it only a few times over. Stops are where the latest reads ended, so
/// that several interleaved forward passes inflate nothing twice.
pub struct Checkpoints {
    /// Ascending. The first is the start of the file.
    marks: Vec<Cursor>,
    stops: VecDeque<Cursor>,
}

impl Checkpoints {
    pub fn new() -> Self {
        Self {
            marks: vec![Cursor::new()],
            stops: VecDeque::new(),
        }
    }

    /// The last known place at or before `offset`.
    pub fn before(&self, offset: u64) -> Cursor {
        (self.marks.iter().chain(&self.stops))
            .filter(|cursor| cursor.output <= offset)
            .max_by_key(|cursor| (cursor.output, cursor.input))
            .expect("the first mark is at 0")
            .clone()
    }

    /// Notes a place that a read passes.
    pub fn pass(&mut self, cursor: &Cursor) {
        let here = cursor.output;
        let next = self.marks.partition_point(|mark| mark.output <= here);
        if here - self.marks[next - 1].output < SPACING as u64 {
            return;
        }
        self.marks.insert(next, cursor.clone());
        if self.marks.len() > MARKS {
            let loss = |index: usize| {
                let gap = self.marks[index + 1].output - self.marks[index - 1].output;
                gap as f64 / self.marks[index].output.abs_diff(here) as f64
            };
            let least = (1..MARKS).min_by(|&a, &b| loss(a).total_cmp(&loss(b)));
            self.marks.remove(least.expect("there are inner marks"));
        }
    }

    /// Notes the place where a read ended.
    pub fn stop(&mut self, cursor: Cursor) {
        self.stops.truncate(STOPS - 1);
        self.stops.push_front(cursor);
    }
}
