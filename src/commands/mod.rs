//! The commands: each a short function over the other modules, with its options and its report.

mod options;
mod selection;

pub use options::{Connection, Resources};
pub use selection::{Interval, Selection};
