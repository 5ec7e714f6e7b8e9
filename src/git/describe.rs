//! Saying in git's own terms what some changes did, and whether they only added to the repository.

use std::collections::BTreeMap;

use super::config::{self, Key};
use super::names::{OPERATIONS, short_name};
use super::read::index::is_unmerged;
use crate::model::{GitChange, GitKey, Move, RelPath, branch_of};
use crate::protocol::rewind::GitWork;

const ACTIONS_LISTED: usize = 8;

/// One thing that was done in a repository.
#[derive(Clone, Debug, PartialEq)]
pub struct GitAction {
    /// Such as "made 2 commits on main".
    pub words: String,
    /// It only adds to the repository. The files can then go back while it stays, and git's state
    /// still makes sense.
    pub only_adds: bool,
    /// How many commits it has made.
    pub commits: usize,
    /// The id of the newest of those.
    pub last_commit: Option<String>,
}

/// An action such as a commit, which can stay when the files go back.
fn addition(words: String) -> GitAction {
    GitAction {
        words,
        only_adds: true,
        commits: 0,
        last_commit: None,
    }
}

/// An action such as a switch or a rebase, about which the person must be asked.
fn alteration(words: String) -> GitAction {
    GitAction {
        words,
        only_adds: false,
        commits: 0,
        last_commit: None,
    }
}

/// The words for having added the worktree at `folder`.
pub fn added_worktree(folder: &str) -> String {
    format!("added the worktree {folder}")
}

fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

/// What was done in the repository at `top`, as results tell it. Returns `None` if nothing was.
pub fn summary(top: &RelPath, actions: &[GitAction]) -> Option<GitWork> {
    let mut actions: Vec<&GitAction> = actions.iter().collect();
    let unlisted = actions.len().saturating_sub(ACTIONS_LISTED);
    if unlisted > 0 {
        // What stops an undo must not be cut off.
        actions.sort_by_key(|action| action.only_adds);
    }
    let listed = actions.iter().take(ACTIONS_LISTED);
    let mut did: Vec<String> = listed.map(|action| action.words.clone()).collect();
    if unlisted > 0 {
        did.push(format!("and did {unlisted} more things"));
    }
    (!did.is_empty()).then(|| GitWork {
        path: top.join(b".git").to_string(),
        did,
        commits: actions.iter().map(|action| action.commits).sum(),
        last_commits: actions
            .iter()
            .filter_map(|action| action.last_commit.clone())
            .collect(),
        only_commits: actions.iter().all(|action| action.commits > 0),
    })
}

/// Work in the repository at `top` that is told in these words, and holds no commit.
pub fn other_work(top: &RelPath, did: Vec<String>) -> GitWork {
    GitWork {
        path: top.join(b".git").to_string(),
        did,
        commits: 0,
        only_commits: false,
        last_commits: Vec::new(),
    }
}

/// The actions that some changes amount to. `net` has one change for each key.
pub fn actions(net: &BTreeMap<&str, GitChange>) -> Vec<GitAction> {
    let head = net.get(&*GitKey::Head.text());
    let renames = renames(net);
    let is_renamed = |key: &str| {
        renames
            .iter()
            .any(|(old, new)| old.key == key || new.key == key)
    };
    let follows_rename = |head: &GitChange| renames.iter().any(|(old, new)| leads(head, old, new));
    let switch = head.filter(|head| !follows_rename(head));
    let mut actions = switch.map(|head| of_head(head, net)).unwrap_or_default();
    for (old, new) in &renames {
        let (from, to) = (short_name(&old.key), short_name(&new.key));
        actions.push(alteration(format!("renamed the branch {from} to {to}")));
        if old.before != new.after {
            actions.extend(of_moves(new, to));
        }
    }
    let new_head = head.and_then(|head| branch_of(head.after.as_deref()?));
    for change in net.values() {
        match change.key() {
            GitKey::Ref(_) if is_renamed(&change.key) => {}
            GitKey::Ref(name) => actions.extend(of_ref(change, new_head == Some(name))),
            GitKey::Stash => actions.extend(of_stash(change)),
            GitKey::Worktree(_) => {
                actions.push(alteration(match (&change.before, &change.after) {
                    (None, Some(folder)) => added_worktree(folder),
                    (Some(folder), None) => format!("removed the worktree {folder}"),
                    _ => "moved a worktree".into(),
                }));
            }
            GitKey::Repository if change.after.is_some() => {
                actions.push(addition("brought back the repository".into()));
            }
            GitKey::Repository => actions.push(addition("removed the repository".into())),
            GitKey::Config(_) | GitKey::WorktreeConfig(_) | GitKey::Sparse | GitKey::Hashed(_) => {
                let action = of_setting(change, net);
                actions.extend(action.filter(|action| !actions.contains(action)));
            }
            GitKey::Head | GitKey::Staged(_) | GitKey::File(_) | GitKey::Reflog(_) => {}
        }
    }
    let has_operation = OPERATIONS.iter().find_map(|(marker, name)| {
        let key = GitKey::File(marker).text();
        let mut concerned = net.values().filter(|change| change.key.starts_with(&key));
        let change = concerned.next()?;
        Some(if change.key != key {
            format!("went on with a {name}")
        } else if change.after.is_some() {
            format!("left a {name} in progress")
        } else {
            format!("ended a {name} that was in progress")
        })
    });
    let explains_index = has_operation.is_some()
        || head.is_some()
        || actions.contains(&sparse_checkout())
        || net
            .values()
            .any(|change| change.how.iter().any(|how| *how != Move::Create));
    let unmerged = staged(net)
        .filter(|change| is_unmerged(change.after.as_deref()))
        .count();
    if let Some(words) = has_operation {
        actions.push(alteration(words));
    } else if unmerged > 0 {
        actions.push(alteration(format!(
            "left {} unmerged",
            counted(unmerged, "file", "files")
        )));
    } else if !explains_index && staged(net).next().is_some() {
        let files = counted(staged(net).count(), "file", "files");
        actions.push(addition(format!("changed what is staged for {files}")));
    }
    actions
}

/// The renamed branches, each as the change that deletes the old name and the one that makes the new.
///
/// The new branch is at the old one's commit, or was when HEAD went from one to the other.
fn renames<'a>(net: &'a BTreeMap<&str, GitChange>) -> Vec<(&'a GitChange, &'a GitChange)> {
    let head = net.get(&*GitKey::Head.text());
    let branches = || net.values().filter(|it| it.is_of_branch());
    let mut made: Vec<_> = branches().filter(|it| it.before.is_none()).collect();
    let mut renames = Vec::new();
    for old in branches().filter(|it| it.after.is_none()) {
        let has_head = |new: &&GitChange| {
            head.is_some_and(|head| leads(head, old, new) && head.how == [Move::Stay])
        };
        let same_commit = || made.iter().position(|new| new.after == old.before);
        if let Some(index) = made.iter().position(has_head).or_else(same_commit) {
            renames.push((old, made.remove(index)));
        }
    }
    renames
}

/// Whether a change of HEAD leads from the branch `old` to the branch `new`.
fn leads(head: &GitChange, old: &GitChange, new: &GitChange) -> bool {
    head.before.as_deref().and_then(branch_of) == Some(&old.key)
        && head.after.as_deref().and_then(branch_of) == Some(&new.key)
}

fn staged<'a>(net: &'a BTreeMap<&str, GitChange>) -> impl Iterator<Item = &'a GitChange> {
    net.values()
        .filter(|change| matches!(change.key(), GitKey::Staged(_)))
}

fn of_head(head: &GitChange, net: &BTreeMap<&str, GitChange>) -> Vec<GitAction> {
    let before = head.before.as_deref().unwrap_or("nothing");
    let after = head.after.as_deref().unwrap_or("nothing");
    if branch_of(before).is_none() && branch_of(after).is_none() && !head.how.contains(&Move::Other)
    {
        return of_moves(head, "the detached HEAD");
    }
    let branch = branch_of(after).and_then(|name| net.get(name));
    let is_new = branch.is_some_and(|branch| branch.before.is_none());
    let (from, to) = (short_name(before), short_name(after));
    vec![if is_new && head.how.iter().all(|how| *how == Move::Stay) {
        addition(format!("switched from {from} to the new branch {to}"))
    } else {
        alteration(format!("switched from {from} to {to}"))
    }]
}

fn of_ref(change: &GitChange, is_switched_to: bool) -> Vec<GitAction> {
    let name = short_name(&change.key);
    if change.key.starts_with(GitKey::NOTES) {
        return vec![addition(format!("changed the notes in {}", change.key))];
    }
    if let Some(id) = change.key.strip_prefix(GitKey::REPLACEMENTS) {
        return vec![addition(format!(
            "changed what replaces the object {}",
            short_name(id)
        ))];
    }
    let is_tag = change.key.starts_with(GitKey::TAGS);
    let kind = if is_tag { "tag" } else { "branch" };
    if change.after.is_none() {
        return vec![alteration(format!("deleted the {kind} {name}"))];
    }
    let mut actions = of_moves(change, name);
    if change.before.is_none()
        && !is_switched_to
        && (is_tag || change.how.first() != Some(&Move::Commit))
    {
        actions.insert(0, addition(format!("made the {kind} {name}")));
    }
    let was_made_anew = change.before.is_some() && change.how.contains(&Move::Create);
    if was_made_anew || (change.before.is_some() && actions.is_empty()) {
        actions.insert(0, alteration(format!("moved the {kind} {name}")));
    }
    actions
}

/// A sparse checkout decides which files are there, so the files cannot go back without it.
fn sparse_checkout() -> GitAction {
    alteration("changed the sparse checkout".into())
}

/// The action for a change to a setting, unless another change explains it.
fn of_setting(change: &GitChange, net: &BTreeMap<&str, GitChange>) -> Option<GitAction> {
    let verb = |change: &GitChange, [comes, goes]: [&'static str; 2]| match (
        &change.before,
        &change.after,
    ) {
        (None, _) => comes,
        (_, None) => goes,
        _ => "changed",
    };
    let Some(key) = Key::of(change.key()) else {
        let GitKey::Hashed(path) = change.key() else {
            return Some(sparse_checkout());
        };
        return Some(addition(format!(
            "{} .git/{path}",
            verb(change, ["added", "removed"])
        )));
    };
    let branch = key.branch().and_then(|branch| net.get(&*branch));
    let comes_or_goes = |change: &GitChange| change.before.is_none() || change.after.is_none();
    let is_sparse = net.contains_key(&*GitKey::Sparse.text());
    Some(addition(match (key.section, key.subsection, key.name) {
        _ if branch.is_some_and(comes_or_goes) => return None,
        ("core", None, "sparsecheckout" | "sparsecheckoutcone") => return Some(sparse_checkout()),
        ("extensions", None, "worktreeconfig") | ("index", None, "sparse") if is_sparse => {
            return None;
        }
        ("branch", Some(name), "remote" | "merge") => format!("changed the upstream of {name}"),
        (kind @ ("remote" | "submodule"), Some(name), _) => {
            let url = net.get(&*GitKey::Config(&format!("{kind}.{name}.url")).text());
            let verb = url.map_or("changed", |url| verb(url, ["added", "removed"]));
            format!("{verb} the {kind} {name}")
        }
        (section, subsection, _) => {
            let name = config::spelling(change.after.as_ref().or(change.before.as_ref())?);
            let parts: Vec<&str> = [Some(section), subsection, Some(name)]
                .into_iter()
                .flatten()
                .collect();
            format!("{} {}", verb(change, ["set", "unset"]), parts.join("."))
        }
    }))
}

fn of_moves(change: &GitChange, name: &str) -> Vec<GitAction> {
    let moves = &change.how;
    let mut actions = Vec::new();
    let commits = moves.iter().filter(|how| **how == Move::Commit).count();
    for how in moves {
        let action = match how {
            Move::Create | Move::Stay => continue,
            Move::Commit => {
                let made = counted(commits, "commit", "commits");
                GitAction {
                    commits,
                    last_commit: change.after.clone().filter(|_| moves.last() == Some(how)),
                    ..addition(format!("made {made} on {name}"))
                }
            }
            Move::Amend => alteration(format!("amended a commit on {name}")),
            Move::Merge => alteration(format!("merged into {name}")),
            Move::Pull => alteration(format!("pulled into {name}")),
            Move::Rebase => alteration(format!("rebased {name}")),
            Move::Reset => alteration(format!("reset {name}")),
            Move::Other => alteration(format!("moved {name}")),
        };
        if !actions.contains(&action) {
            actions.push(action);
        }
    }
    actions
}

fn of_stash(change: &GitChange) -> Vec<GitAction> {
    let before = change.before.as_deref().unwrap_or_default();
    let after = change.after.as_deref().unwrap_or_default();
    let only_in = |one: &str, other: &str| {
        let count = one.lines().filter(|line| !other.contains(line)).count();
        (count > 0).then(|| counted(count, "stash", "stashes"))
    };
    let made = only_in(after, before).map(|stashes| addition(format!("made {stashes}")));
    let dropped = only_in(before, after).map(|stashes| alteration(format!("dropped {stashes}")));
    made.into_iter().chain(dropped).collect()
}
