//! What differs from before a turn, whoever changed it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::error::Result;
use crate::log::{Log, Place};
use crate::model::{Change, Entry, RelPath, Step};
use crate::protocol::rewind::FileChange;

/// For each path that has changed since some turn began, one change from its state then to its
/// latest.
#[derive(Default)]
pub struct Account {
    changes: BTreeMap<RelPath, Change>,
    /// The paths that an earlier turn's job or subagent has changed since.
    pub of_earlier_turns: BTreeSet<RelPath>,
}

impl Account {
    /// Sums up every change from `start` on: the agent's, the person's and turnback's own.
    pub fn since(log: &Log, start: Place) -> Result<Self> {
        let mut account = Self::default();
        log.each_event(start, |event| {
            for change in event.changes().iter().filter(|_| event.seq > start.seq) {
                account.add(&change.path, &change.before, &change.after);
                if change.turn.is_some_and(|turn| turn < start.seq.as_turn()) {
                    account.of_earlier_turns.insert(change.path.clone());
                }
            }
        })?;
        Ok(account)
    }

    /// The account as it will be once these steps are taken.
    pub fn after(mut self, steps: &[Step]) -> Self {
        for Step { path, old, new } in steps {
            self.add(path, old, new);
        }
        self
    }

    fn add(&mut self, path: &RelPath, before: &Entry, after: &Entry) {
        let first = || Change::new(path.clone(), before.clone(), Entry::Absent);
        self.changes.entry(path.clone()).or_insert_with(first).after = after.clone();
    }

    /// The changes of the paths whose state at the start is known, sorted by path. Some may have
    /// changed back.
    pub fn recorded(&self) -> impl Iterator<Item = &Change> {
        let hid_its_contents = |folder: RelPath| {
            let change = self.changes.get(&folder);
            change.is_some_and(|change| change.before.unlisted_child().is_skipped())
        };
        self.changes.values().filter(move |change| {
            !change.before.is_skipped() && !change.path.ancestors().any(hid_its_contents)
        })
    }

    /// The recorded files, links and folders that differ, sorted by path.
    pub fn differences(&self) -> impl Iterator<Item = (&RelPath, FileChange)> {
        self.recorded().filter_map(|change| {
            let (path, before, after) = (&change.path, &change.before, &change.after);
            // Of a file that has left the scope, only another size shows a change.
            let has_other_size = after.size().is_some_and(|size| Some(size) != before.size());
            if after.is_skipped() && !(before.is_file() && has_other_size) {
                return None;
            }
            let file = FileChange::of_file(path, before, after);
            Some((path, file.or(FileChange::of_folder(path, before, after))?))
        })
    }

    /// The recorded paths to which something unrecorded has been moved.
    pub fn moved_into_scope(&self) -> Vec<RelPath> {
        let unrecorded = self
            .changes
            .values()
            .filter(|change| change.before.is_skipped());
        let moved: HashSet<u64> = unrecorded
            .filter(|change| change.before.identity() != change.after.identity())
            .filter_map(|change| change.before.identity())
            .collect();
        let has_moved = |entry: &Entry| entry.identity().is_some_and(|id| moved.contains(&id));
        let arrivals = self.recorded().filter(|change| has_moved(&change.after));
        arrivals.map(|change| change.path.clone()).collect()
    }
}
