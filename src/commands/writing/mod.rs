//! What `convert` and `copy` share: planning against a store, and carrying the plan out.

mod agreement;
pub(super) mod compare;
mod ending;
mod report;
mod session;
mod strictness;
pub(super) mod survey;

pub(super) use self::ending::{Leftover, late_error};
pub use self::report::WriteReport;
pub(super) use self::session::{Session, gracefully, open_target};
pub(super) use self::strictness::{Strictness, nothing_readable};
