//! The journal's state machine, and the driver that claims, writes and publishes by it.
//!
//! `state` and `hold` decide and do no I/O. The rest carries their decisions out.

mod claim;
mod hold;
mod ledger;
mod objects;
mod prepare;
mod publish;
pub mod state;

pub use claim::Claim;
pub use hold::Hold;
pub use ledger::Ledger;
pub use objects::{Fence, Scope};
