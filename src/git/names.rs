//! Git's names for the things in a repository, and people's.

use crate::model::{GitKey, branch_of};

const SHORT_ID: usize = 8;

/// The ref whose reflog holds the stash.
pub const STASH: &str = "refs/stash";

/// Two files in a worktree's own folder.
pub const WORKTREE_CONFIG: &str = "config.worktree";
/// The setting by which a submodule's data names its folder.
pub const WORKTREE_KEY: &str = "core.worktree";
pub const SPARSE_PATTERNS: &str = "info/sparse-checkout";

/// Each operation that can be left in progress, after the file or folder that shows that it is.
pub const OPERATIONS: [(&str, &str); 8] = [
    ("rebase-merge/", "rebase"),
    ("rebase-apply/", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer/", "series of cherry-picks or reverts"),
    ("BISECT_LOG", "bisection"),
    ("SQUASH_MSG", "squashed merge"),
];

/// A ref, or a value of HEAD, as a person calls it.
pub fn short_name(name: &str) -> &str {
    let name = branch_of(name).unwrap_or(name);
    let short = name
        .strip_prefix(GitKey::BRANCHES)
        .or(name.strip_prefix(GitKey::TAGS));
    let id = name.get(..SHORT_ID).filter(|_| !name.starts_with("refs/"));
    short.or(id).unwrap_or(name)
}
