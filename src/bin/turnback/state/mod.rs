//! The small files that the command keeps in the home folder and in sessions' stores.
//!
//! All are written through [`file`], so none is ever seen half written.

pub mod aliases;
pub mod conversation;
pub mod file;
pub mod hook_failures;
pub mod host_mark;
pub mod launches;

pub use file::make_private_folders;
