//! Objects, named by their hash and kept in packs.
//!
//! New objects are appended to the last pack. The log records each pack's length, and only after
//! the pack is flushed. Bytes past that length are ignored, so nothing is ever built on bytes that
//! may not last.

mod batch;
mod bundle;
mod compact;
mod objects;
mod pack;
mod prefetched;
mod put;
mod read;
mod record;

pub use compact::{Dropped, Needed, SealedPack};
pub use objects::Store;
pub use pack::{Extent, is_pack_file, total_length};
pub use put::{PutError, hash_file, is_one_piece};

pub const VERSION: u32 = 2;
