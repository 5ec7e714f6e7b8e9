//! Reftable, the format in which git can keep refs and reflogs instead of a file for each.
//!
//! A repository then has a *stack* of tables in its `reftable` folder, and so has each linked
//! worktree for its own refs. `tables.list` names them, oldest first. A table never changes: an
//! update adds one, whose records hide the older ones with the same key. Now and then git merges some.
//!
//! 1. `record` has the values in a table, `decode` searches one table, and `encode` makes one.
//! 2. `stack` reads all of a folder's tables as one.
//! 3. `update` collects changes, and turns them into one more table.
//! 4. `draft` makes steps for the journal of that.
//!
//! Refs and reflogs go in and out as the text that their files would have, so the code that works
//! with them need not know how they are kept. The format is described in git's
//! `Documentation/technical/reftable.adoc`.

mod decode;
mod draft;
mod encode;
mod record;
mod stack;
mod update;

pub use draft::RefDraft;
pub use stack::{LIST, Stack};
#[cfg(any(test, fuzzing))]
pub use {decode::without_times, update::Update};
