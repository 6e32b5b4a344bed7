//! The store's arrays, chunk shapes, codecs and metadata, and reading them back.

pub mod chunks;
pub mod codec;
pub mod shard;
