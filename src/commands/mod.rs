//! The commands: each a short function over the other modules, with its options and its report.

mod check;
mod options;
mod selection;

pub use check::{CheckOptions, CheckReport, Trial, check};
pub use options::{Connection, Resources};
pub use selection::{Interval, Selection};
