//! Summing up a series of changes to a repository.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::model::{GitChange, GitKey, path_from_text};

/// For each key, one change from its first value to its last, unless they are the same.
pub fn net_changes(changes: &[GitChange]) -> BTreeMap<&str, GitChange> {
    let mut net = BTreeMap::new();
    for change in changes {
        let sum = net.entry(&*change.key).or_insert_with(|| GitChange {
            key: change.key.clone(),
            before: change.before.clone(),
            ..GitChange::default()
        });
        sum.after.clone_from(&change.after);
        sum.how.extend(&change.how);
    }
    net.retain(|_, sum| sum.before != sum.after);
    net
}

/// The folders of the worktrees that these changes have added, and not removed again.
pub fn added_worktrees<'a>(changes: impl Iterator<Item = &'a GitChange>) -> Vec<PathBuf> {
    let of_worktrees = changes.filter(|change| matches!(change.key(), GitKey::Worktree(_)));
    let of_worktrees: Vec<_> = of_worktrees.cloned().collect();
    let net = net_changes(&of_worktrees).into_values();
    let added = net.filter(|change| change.before.is_none());
    added
        .filter_map(|change| path_from_text(&change.after?).ok())
        .collect()
}

/// Leaves out the branches that moved in another worktree, unless these changes added that one.
pub fn without_other_worktrees(mut changes: Vec<GitChange>) -> Vec<GitChange> {
    let added = changes.iter().filter_map(|change| match change.key() {
        GitKey::Worktree(name) if change.before.is_none() => Some(name.to_owned()),
        _ => None,
    });
    let added: Vec<String> = added.collect();
    changes.retain(|change| {
        change
            .elsewhere
            .as_ref()
            .is_none_or(|name| added.contains(name))
    });
    changes
}
