//! Reading a repository from its files, without running git.
//!
//! 1. `layout` finds its folders, and `format` checks that turnback knows what is in them.
//! 2. `cache` tells from a few stats whether a part of it needs reading at all.
//! 3. `state` reads HEAD, the refs, the stash and the worktrees, and `index` what is staged.
//!    `settings` reads the configuration, and `branch_logs` the reflogs of the branches.
//! 4. `table` stores the result, and compares it with the last one.
//! 5. `reflog` says how each ref that differs came to move.

pub mod branch_logs;
mod cache;
mod format;
pub mod index;
mod layout;
mod reflog;
mod settings;
mod state;
pub mod table;

pub use cache::{Watch, WatchCache};
pub use format::object_hash;
pub use layout::{Layout, MAX_FILE, head_in, unless_damaged, worktree_of};
pub use reflog::explain;
pub use state::{Part, Reading, packed_ref, read, remote_tips};
