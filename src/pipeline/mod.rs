//! Reads, encodes and uploads within a memory budget.
//!
//! A [`Writer`] claims steps and cuts them into stacks: the planes that share objects. A stack is
//! cut into jobs, which run at once as far as the budget allows. Finished steps are committed in order.

mod band;
mod budget;
pub mod chunk;
mod entry;
mod feed;
mod intake;
mod relay;
mod shape;
mod stack;
mod tables;
mod together;
mod unit;
mod writer;

pub use self::intake::Intake;
pub use self::writer::Writer;
