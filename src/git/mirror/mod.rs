//! A copy of each `.git`, kept under protection, from which one that a call removes is put back.
//!
//! Git replaces a file by renaming another over it, so a hard link keeps the version that it was
//! made of. Only what people and scripts edit in place is copied.
//!
//! 1. `paths` says where a mirror lies, and which files of a `.git` it holds in which way.
//! 2. `update` brings the mirrors up to date before a call.
//! 3. `restore` drafts the writes that put a `.git` back, or remove it again.

mod paths;
pub(super) mod restore;
mod update;

pub use paths::{folder, holds_objects, holds_settings};
pub use update::update_all;
