//! A repository's state: reading it, saying what has changed in it, and taking that back.
//!
//! The state is a table of keys and values. All files are reached through the [`Disk`], so the
//! simulator can stand in for them. Nothing here writes to a repository: `rewrite` and `worktree`
//! return areas for the journal.
//!
//! [`Disk`]: crate::disk::Disk

mod describe;
mod history;
pub mod index;
mod layout;
pub mod mirror;
mod net;
mod read;
mod reflog;
mod reverse;
mod rewrite;
pub mod table;
mod watch;
pub mod worktree;

pub use describe::{GitAction, actions, short_name, summary};
pub use history::{Histories, History, UndoRedoPair, Values};
pub use layout::Layout;
pub use net::{net_changes, without_other_worktrees};
pub use read::{Part, Reading, read};
pub use reflog::explain;
pub use reverse::reverse;
pub use rewrite::{objects_needed, rewrite};
pub use watch::{Watch, WatchCache};
