//! What the command keeps in the home folder, beside the library's sessions.

pub mod aliases;
pub mod conversation;
pub mod file;
pub mod hook_failures;
pub mod host_mark;
mod private_folder;
pub mod worktrees;

pub use private_folder::make_private_folders;
