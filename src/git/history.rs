//! What has happened in the repositories since some work began. The log's readers fill this in.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use super::names::short_name;
use super::net::net_changes;
use crate::model::{
    AbsPath, Area, Change, Entry, GitChange, GitKey, Move, Nanos, RelPath, branch_of,
};
use crate::plan::Reversal;

/// A repository's state by [`GitKey`], or as much of it as matters.
pub type Values = BTreeMap<String, String>;

/// The history of each repository since the chosen work began.
#[derive(Default)]
pub struct Histories {
    /// By the top of each one's worktree.
    pub by_repository: BTreeMap<RelPath, History>,
    /// The targets outside the recorded workspace that the chosen calls saved.
    pub saved_targets: BTreeSet<AbsPath>,
    /// What was at each path that the chosen work changed, when it began. Empty if it left git alone.
    pub starts: BTreeMap<RelPath, Entry>,
    /// When the chosen work began.
    pub since: Nanos,
    /// When its calls ran, when its hooks and jobs wrote, and when turnback did. What changed at other
    /// times is the person's.
    pub busy: Vec<RangeInclusive<Nanos>>,
}

impl Histories {
    /// Fills in [`Self::starts`] from the work's changes to files, oldest first.
    pub fn note_starts<'a>(&mut self, changes: impl Iterator<Item = &'a Change>) {
        if self
            .by_repository
            .values()
            .all(|history| history.chosen.is_empty())
        {
            return;
        }
        for change in changes {
            let start = self.starts.entry(change.path.clone());
            start.or_insert_with(|| change.before.clone());
        }
    }

    /// Adds to [`Self::busy`] the moments at which the work surely wrote a file.
    pub fn note_writes(&mut self, files: &[Reversal]) {
        const PRECISION: Duration = Duration::from_micros(1);
        let sure = files
            .iter()
            .filter(|it| it.doubt.is_none() && it.change.after.is_file());
        let times = sure.filter_map(|it| Some(it.change.at?.nanos()));
        self.busy
            .extend(times.map(|at| at - PRECISION..=at + PRECISION));
    }

    pub fn is_busy_at(&self, time: Nanos) -> bool {
        self.busy.iter().any(|period| period.contains(&time))
    }
}

/// The history of one repository. Each list is oldest first.
#[derive(Default)]
pub struct History {
    /// The changes to take back.
    pub chosen: Vec<GitChange>,
    /// The adding of each worktree that stays, because the agent is still in it.
    pub occupied: Vec<GitChange>,
    /// Everybody else's changes, apart from those to the index.
    pub others: Vec<GitChange>,
    /// How many of those came before the first chosen change that fits only one commit.
    pub(super) earlier_others: Option<usize>,
    /// What HEAD was at the start, if it has changed since.
    pub first_head: Option<String>,
    /// Somebody else may have moved HEAD to another commit.
    pub(super) has_left_commit: bool,
    /// Some chosen change may not be its call's.
    pub in_doubt: bool,
    /// The identity of the repository, if the chosen calls went on to remove it.
    pub removed: Option<u64>,
    /// Each time since that an undo has put the removed repository back, and a redo has followed.
    pub undo_redo_pairs: Vec<UndoRedoPair>,
    /// The steps of an undo that has put it back, until a redo follows.
    pub(super) unpaired_undo: Option<Area>,
}

/// The steps by which an undo put a removed repository back, and a redo removed it again.
pub struct UndoRedoPair {
    pub undo: Area,
    pub redo: Area,
}

impl History {
    /// Adds changes to take back. `removed` is the repository's identity if it went with them.
    pub fn add_chosen(&mut self, changes: Vec<GitChange>, removed: Option<u64>) {
        // After a removal, any changes are to some other repository in its place.
        if self.removed.is_none() {
            self.note_first_head(&changes);
            if changes.iter().any(needs_its_commit) {
                self.earlier_others.get_or_insert(self.others.len());
            }
            self.chosen.extend(changes);
            self.removed = removed;
        }
    }

    /// Adds changes that are to stay.
    pub fn add_others(&mut self, mut changes: Vec<GitChange>) {
        if self.removed.is_none() {
            self.note_first_head(&changes);
            self.has_left_commit |= leaves_commit(&changes);
            changes.retain(|change| !matches!(change.key(), GitKey::Staged(_)));
            self.others.extend(changes);
        }
    }

    /// Adds what an undo or a redo wrote. That only matters once the repository has been removed.
    pub fn add_undo_or_redo(&mut self, changes: Vec<GitChange>) {
        if self.removed.is_none() {
            return;
        }
        let of_whole = changes
            .into_iter()
            .filter(|change| change.key() == GitKey::Repository);
        for area in of_whole.flat_map(|change| change.removed) {
            match self.unpaired_undo.take() {
                Some(undo) => self.undo_redo_pairs.push(UndoRedoPair { undo, redo: area }),
                None => self.unpaired_undo = Some(area),
            }
        }
    }

    /// The chosen changes to one key.
    pub fn chosen_at(&self, key: &str) -> impl Iterator<Item = &GitChange> {
        self.chosen.iter().filter(move |change| change.key == key)
    }

    /// Whether somebody else has made a commit since the chosen work began.
    pub fn has_others_commit(&self) -> bool {
        let in_this_worktree = self.others.iter().filter(|it| it.elsewhere.is_none());
        in_this_worktree
            .flat_map(|change| &change.how)
            .any(|how| matches!(how, Move::Commit | Move::Amend))
    }

    fn note_first_head(&mut self, changes: &[GitChange]) {
        if self.first_head.is_none() {
            let head = changes.iter().find(|change| change.key() == GitKey::Head);
            self.first_head = head.and_then(|head| head.before.clone());
        }
    }

    /// Describes the switch, if somebody else has checked out another branch since.
    pub fn switch_since(&self, now: &Values) -> Option<String> {
        let first = self.first_head.as_ref()?;
        let current = now
            .get(&GitKey::Head.text())
            .filter(|current| *current != first)?;
        let mut expected = first;
        for change in self
            .chosen
            .iter()
            .filter(|change| change.key() == GitKey::Head)
        {
            if change.before.as_ref() != Some(expected) {
                break;
            }
            expected = change.after.as_ref()?;
        }
        let (from, to) = (short_name(expected), short_name(current));
        let mut by_others = self
            .others
            .iter()
            .filter(|change| change.key() == GitKey::Head);
        let has_only_commits =
            by_others.all(|change| change.how.iter().all(|how| *how == Move::Commit));
        (expected != current && !has_only_commits)
            .then(|| format!("git has since been switched from {from} to {to}"))
    }

    /// The chosen changes, summed up, without those that somebody has taken back already.
    pub fn standing(&self, now: &Values) -> BTreeMap<&str, GitChange> {
        let mut net = net_changes(&self.chosen);
        // A merge that was concluded has left no more trace in these keys than one that was
        // aborted.
        if !now
            .get(&GitKey::Head.text())
            .is_some_and(|head| self.has_moved_under(head))
        {
            net.retain(|key, change| now.get(*key) != change.before.as_ref());
        }
        net
    }

    /// Whether somebody else alone has moved the commit that this value of HEAD leads to, since the
    /// chosen changes began to build on it.
    pub(super) fn has_moved_under(&self, head: &str) -> bool {
        let key = branch_of(head).map_or(GitKey::Head.text(), String::from);
        let later = &self.others[self.earlier_others.unwrap_or_default()..];
        !self.chosen.iter().any(|change| change.key == key)
            && net_changes(later).contains_key(&*key)
    }
}

/// Whether HEAD may have gone to another commit in these changes. With no entry in the reflog, any
/// switch seems to stay. So the branch must have been made for it, or the index be as it was.
fn leaves_commit(changes: &[GitChange]) -> bool {
    let Some(head) = changes.iter().find(|it| it.key() == GitKey::Head) else {
        return false;
    };
    let branch = head.after.as_deref().and_then(branch_of);
    let is_made =
        |it: &GitChange| Some(&*it.key) == branch && it.how.first() == Some(&Move::Create);
    let is_staged = |it: &GitChange| matches!(it.key(), GitKey::Staged(_));
    head.how != [Move::Stay] || (changes.iter().any(is_staged) && !changes.iter().any(is_made))
}

/// Whether a change fits only the commit that was checked out when it was made.
pub(super) fn needs_its_commit(change: &GitChange) -> bool {
    matches!(
        change.key(),
        GitKey::Head | GitKey::Staged(_) | GitKey::File(_)
    )
}
