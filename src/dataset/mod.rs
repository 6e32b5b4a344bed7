//! The store's arrays, chunk shapes, codecs and metadata, and reading them back.

mod array;
mod axes;
pub mod chunks;
pub mod codec;
mod entry;
mod fetch;
mod journal;
mod layout;
pub mod metadata;
mod pixels;
mod reader;
pub mod shard;
mod tiling;
mod window;

pub use array::{Array, Element};
pub use axes::{Axes, Cell, Extent};
pub use entry::{Changes, Digest, Entry, Record, Summary, text_of};
pub use journal::{
    FORMAT_VERSION, Flight, JOURNAL_KEY, Job, Journal, Mirror, PlaneClaim, Rebuild, StepClaim,
};
pub use layout::{Format, Layout};
pub use pixels::{Decoded, Flaw};
pub use reader::Dataset;
pub use tiling::{Index, Tiling, indices};
