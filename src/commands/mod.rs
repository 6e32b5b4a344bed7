//! The commands: each a short function over the other modules, with its options and its report.

mod options;

pub use options::{Connection, Resources};
