//! Telling the files that came with a new worktree from the work that was then done in it.
//!
//! They go when the worktree goes, and stay when it stays, so they are no changes of their own.

use crate::model::{CallSeq, Change, RelPath};

/// Drops what made the added `worktree`: the work in it up to the end of the call that checked out
/// its first file. Returns that call.
pub fn drop_checkout<T>(
    items: &mut Vec<T>,
    worktree: &RelPath,
    change_of: impl Fn(&T) -> &Change,
) -> Option<CallSeq> {
    let is_inside = |change: &Change| worktree.covers(&change.path);
    let mut changes = items.iter().map(&change_of);
    let first_file = changes.find(|change| is_inside(change) && change.after.is_file_or_link());
    let adding_call = first_file.and_then(|change| change.call);
    items.retain(|item| {
        let change = change_of(item);
        !is_inside(change) || (adding_call.is_some() && change.call > adding_call)
    });
    adding_call
}
