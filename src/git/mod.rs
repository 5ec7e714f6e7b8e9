//! Git: reading a repository's state, saying what has changed in it, and taking that back.
//!
//! In the order in which they come into play:
//!
//! 1. `read` gives a repository's state as a table of keys and values. `record` compares it with
//!    the last one, and the differences are logged as [`GitChange`](crate::model::GitChange)s.
//!    `config` reads and edits the configuration, and keeps secrets out of that table.
//!    `borrow` copies the index's table from another session, where that is still current.
//! 2. `mirror` keeps a copy of the whole `.git` under protection, in case a call removes it.
//! 3. `history` holds the logged changes that an undo concerns, and `net` sums them up.
//! 4. `describe` puts them in words, and says whether they only added to the repository.
//! 5. `undo` plans the writes that take them back: refs, the index, the stash, worktrees and
//!    settings.
//!
//! `reftable` reads and writes refs for these stages, where git keeps them in that format.
//!
//! All files are reached through the [`Disk`](crate::disk::Disk), so the simulator can stand in for
//! them. Nothing here writes to a repository: `undo` returns areas for the journal.

mod borrow;
mod config;
mod describe;
mod history;
pub mod mirror;
mod names;
mod net;
mod read;
mod record;
pub mod reftable;
pub mod undo;

pub use describe::{actions, added_worktree, summary};
pub use history::{Histories, History};
pub use net::{added_worktrees, net_changes, without_other_worktrees};
#[cfg(any(test, fuzzing))]
pub use read::index;
pub use read::{Layout, WatchCache, table, worktree_of};
pub use record::{observe, store_again};
