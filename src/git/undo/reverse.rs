//! Working out what a repository should hold once some changes are taken back. It reads no file.

use std::collections::BTreeMap;

use super::stash;
use crate::git::history::{History, Values, needs_its_commit};
use crate::git::names::{OPERATIONS, short_name};
use crate::git::net::net_changes;
use crate::model::{GitChange, GitKey, branch_of};

#[derive(Default)]
pub struct Reversed {
    /// From the current values to the wanted ones.
    pub changes: Vec<GitChange>,
    /// What has been changed since, and would be overwritten.
    pub clashes: Vec<String>,
    /// Why nothing may be written, whatever the person chooses.
    pub refusal: Option<String>,
}

/// Takes the chosen changes back from the values `now`, newest first.
///
/// Only those to `keys` count. `other_heads` has the value of HEAD in each other worktree.
pub fn reverse<'a>(
    history: &History,
    keys: impl Iterator<Item = &'a str>,
    now: &Values,
    other_heads: &Values,
) -> Reversed {
    let mut wanted: BTreeMap<&str, Option<String>> = BTreeMap::new();
    for key in keys {
        wanted.insert(key, now.get(key).cloned());
    }
    let mut reversed = Reversed::default();
    for change in history.chosen.iter().rev() {
        let Some(value) = wanted.get_mut(&*change.key) else {
            continue;
        };
        if change.key() == GitKey::Stash {
            *value = stash::put_back(change, value.as_deref());
            continue;
        }
        if *value != change.after && *value != change.before {
            reversed.clashes.extend(clash(change.key()));
        }
        value.clone_from(&change.before);
    }
    for (key, after) in wanted
        .into_iter()
        .filter(|(key, after)| now.get(*key) != after.as_ref())
    {
        reversed.changes.push(GitChange {
            reflog: match after {
                None => now
                    .get(&GitKey::Reflog(key).text())
                    .filter(|log| !log.is_empty())
                    .cloned(),
                Some(_) if now.contains_key(key) => None,
                Some(_) => history.chosen_at(key).find_map(|it| it.reflog.clone()),
            },
            key: key.into(),
            before: now.get(key).cloned(),
            after,
            ..GitChange::default()
        });
    }
    if !reversed.changes.is_empty() {
        reversed
            .clashes
            .extend(moves_under_head(history, &reversed.changes, now));
        reversed.refusal = why_refused(history, &reversed.changes, now, other_heads);
    }
    reversed.clashes.sort();
    reversed.clashes.dedup();
    reversed
}

/// Says that somebody else has changed `key` since, where that matters.
fn clash(key: GitKey) -> Option<String> {
    Some(match key {
        GitKey::Head => "HEAD has moved since".into(),
        GitKey::Ref(name) => format!(
            "{} has moved since, and its later commits would be left only in the reflog",
            short_name(name)
        ),
        GitKey::Staged(path) => format!("{path} has been staged or committed since"),
        GitKey::Worktree(name) => format!("the worktree {name} has moved since"),
        GitKey::Config(name) | GitKey::WorktreeConfig(name) => {
            format!("the setting {name} has been changed since")
        }
        GitKey::Sparse => "the sparse checkout has been changed since".into(),
        // Git rewrites these by the way, and the refs tell whether an operation has gone on.
        GitKey::File(_)
        | GitKey::Stash
        | GitKey::Repository
        | GitKey::Reflog(_)
        | GitKey::Hashed(_) => return None,
    })
}

/// The clashes that arise if HEAD's commit has moved since. The index and an operation's files fit
/// the commit that was checked out then, and no other.
fn moves_under_head(history: &History, changes: &[GitChange], now: &Values) -> Vec<String> {
    if !changes.iter().any(needs_its_commit) {
        return Vec::new();
    }
    let head = changes.iter().find(|change| change.key() == GitKey::Head);
    let heads = [
        now.get(&GitKey::Head.text()),
        head.and_then(|head| head.after.as_ref()),
    ];
    let moved = heads
        .into_iter()
        .flatten()
        .filter(|head| history.has_moved_under(head));
    moved
        .map(|head| {
            format!(
                "{} has moved since, and the earlier index would not fit it",
                short_name(head)
            )
        })
        .collect()
}

/// Why `changes` may not be written, whatever the person chooses.
fn why_refused(
    history: &History,
    changes: &[GitChange],
    now: &Values,
    other_heads: &Values,
) -> Option<String> {
    let is_changed = |key: &str| changes.iter().any(|change| change.key == key);
    let by_others = net_changes(&history.others);
    for (marker, name) in OPERATIONS {
        let key = GitKey::File(marker).text();
        if now.contains_key(&key) && by_others.contains_key(&*key) && !is_changed(&key) {
            return Some(format!(
                "a {name} has been begun since; finish it or abort it first"
            ));
        }
    }
    let stays = |worktree: &&String| !is_changed(&GitKey::Worktree(worktree).text());
    for branch in other_heads
        .iter()
        .filter(|(name, _)| stays(name))
        .filter_map(|(_, head)| branch_of(head))
    {
        let is_wanted = |change: &GitChange| {
            change.key() == GitKey::Head
                && change.after.as_deref().and_then(branch_of) == Some(branch)
        };
        if is_changed(branch) || changes.iter().any(is_wanted) {
            return Some(format!(
                "{} is checked out in another worktree",
                short_name(branch)
            ));
        }
    }
    let returning = changes
        .iter()
        .filter(|change| matches!(change.key(), GitKey::Ref(_)) && change.before.is_none());
    for GitChange { key, .. } in returning {
        let inside = format!("{key}/");
        let below = now
            .range(inside.clone()..)
            .map(|(name, _)| &**name)
            .take_while(|name| name.starts_with(&inside));
        let above = key
            .match_indices('/')
            .map(|(end, _)| &key[..end])
            .filter(|name| now.contains_key(*name));
        if let Some(other) = below.chain(above).find(|name| !is_changed(name)) {
            return Some(format!(
                "{} is in the way of {}",
                short_name(other),
                short_name(key)
            ));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(key: &str, before: &str, after: &str) -> GitChange {
        let value = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        GitChange {
            key: key.into(),
            before: value(before),
            after: value(after),
            ..GitChange::default()
        }
    }

    fn reversed(chosen: GitChange, now: &[(&str, &str)]) -> Reversed {
        let history = History {
            chosen: vec![chosen],
            ..History::default()
        };
        let now = now
            .iter()
            .map(|(key, value)| ((*key).into(), (*value).into()));
        let now = now.collect();
        reverse(
            &history,
            history.standing(&now).into_keys(),
            &now,
            &Values::new(),
        )
    }

    #[test]
    fn a_later_stash_stays_and_a_dropped_one_returns_to_its_place() {
        let chosen = change("stash", "a\nb\nc\n", "a\nc\nd\n");
        let changes = reversed(chosen, &[("stash", "a\nc\nd\ne\n")]).changes;
        assert_eq!(changes[0].after.as_deref(), Some("a\nb\nc\ne\n"));
    }

    #[test]
    fn a_ref_that_has_moved_clashes_unless_it_is_back_already() {
        let at = |now| reversed(change("refs/heads/x", "1", "2"), &[("refs/heads/x", now)]);
        assert!(at("3").clashes[0].starts_with("x has moved since"));
        assert!(at("2").clashes.is_empty() && at("1").changes.is_empty());
    }

    #[test]
    fn a_branch_does_not_return_where_a_later_one_is_in_its_way() {
        let refusal = reversed(change("refs/heads/x", "1", ""), &[("refs/heads/x/y", "2")]).refusal;
        assert_eq!(refusal.as_deref(), Some("x/y is in the way of x"));
    }
}
