//! Making the verdicts agree on changes that are one act, so that undo never takes back half of it.
//!
//! A file is recorded each time it is saved during a call. So one act, such as writing a temporary
//! file and renaming it, may be logged as several changes, each with evidence of its own.

use std::collections::HashMap;
use std::time::Duration;

use crate::model::{Activity, Change, Nanos, RelPath, Verdict, sqlite};

/// A file that is gone again within this time was a temporary one.
const TEMPORARY: Duration = Duration::from_millis(250);

/// All that one call may have changed, oldest first, with a verdict for each change.
pub struct Agreement<'a> {
    pub changes: &'a [&'a Change],
    pub verdicts: &'a mut [Verdict],
    /// When the call's tool started, if it had to wait.
    pub started: Option<Nanos>,
}

fn stronger(one: Verdict, other: Verdict) -> Verdict {
    std::cmp::max_by_key(other, one, |verdict| verdict.strength())
}

/// The pairs of changes in which an inode leaves one path and arrives at another.
pub fn renames(changes: &[&Change]) -> Vec<(usize, usize)> {
    let moves = changes.iter().enumerate();
    let moves = moves.filter(|(_, change)| change.before.identity() != change.after.identity());
    let departures: HashMap<u64, usize> = moves
        .clone()
        .filter_map(|(index, change)| Some((change.before.identity()?, index)))
        .collect();
    let pair = |(to, change): (usize, &&Change)| {
        let from = *departures.get(&change.after.identity()?)?;
        (changes[from].path != change.path).then_some((from, to))
    };
    moves.filter_map(pair).collect()
}

impl Agreement<'_> {
    pub fn reach(&mut self, renames: &[(usize, usize)]) {
        self.within_new_files();
        if !renames.is_empty() {
            self.across_renames(renames);
            self.within_new_files();
        }
        self.within_databases();
        self.folders_with_their_contents();
    }

    /// Whether there is evidence that the agent did not make a change, and not just none that it did.
    fn speaks_for_person(&self, index: usize) -> bool {
        let Change {
            activity,
            at,
            early,
            ..
        } = self.changes[index];
        let is_early = self
            .started
            .is_some_and(|started| at.is_some_and(|at| at.nanos() < started));
        *activity == Some(Activity::Idle) || is_early || early.is_some()
    }

    fn time_between(&self, earlier: usize, later: usize) -> Duration {
        let time_of = |index: usize| self.changes[index].at.unwrap_or_default().nanos();
        time_of(later).since(time_of(earlier))
    }

    /// A file that is new in this call has one author, unless the evidence says otherwise. Else undo
    /// could bring back a temporary file, or leave the first version of a build's output.
    fn within_new_files(&mut self) {
        let mut by_path: HashMap<&RelPath, Vec<usize>> = HashMap::new();
        for (index, change) in self.changes.iter().enumerate() {
            by_path.entry(&change.path).or_default().push(index);
        }
        for indexes in by_path.into_values() {
            let [first, .., last] = indexes[..] else {
                continue;
            };
            if !self.changes[first].before.is_absent() {
                continue;
            }
            if indexes
                .iter()
                .any(|&index| self.verdicts[index] == Verdict::Agent)
            {
                for index in indexes {
                    if !self.speaks_for_person(index) {
                        self.verdicts[index] = Verdict::Agent;
                    }
                }
            } else if self.changes[last].after.is_absent()
                && self.time_between(first, last) < TEMPORARY
            {
                // Whoever made it has most likely removed it, as an editor does its backup.
                self.verdicts[last] = self.verdicts[first];
            }
        }
    }

    fn across_renames(&mut self, renames: &[(usize, usize)]) {
        for &(from, to) in renames {
            // An editor saves by writing a new file and renaming that at once.
            let shared = if self.changes[to].activity == Some(Activity::Idle) {
                self.verdicts[to]
            } else {
                stronger(self.verdicts[from], self.verdicts[to])
            };
            (self.verdicts[from], self.verdicts[to]) = (shared, shared);
        }
    }

    fn within_databases(&mut self) {
        let mains: Vec<RelPath> = self
            .changes
            .iter()
            .map(|change| sqlite::main_file(&change.path))
            .collect();
        let parts = mains
            .iter()
            .zip(self.changes)
            .filter(|(main, change)| **main != change.path);
        let mut shared: HashMap<&RelPath, Verdict> =
            parts.map(|(main, _)| (main, Verdict::Person)).collect();
        for (main, &verdict) in mains.iter().zip(&*self.verdicts) {
            shared
                .entry(main)
                .and_modify(|shared| *shared = stronger(*shared, verdict));
        }
        for (main, verdict) in mains.iter().zip(&mut *self.verdicts) {
            *verdict = shared.get(main).copied().unwrap_or(*verdict);
        }
    }

    /// A folder that comes or goes does so with what is in it.
    fn folders_with_their_contents(&mut self) {
        let is_folder = |change: &Change| change.before.is_folder() != change.after.is_folder();
        let folders = self.changes.iter().filter(|change| is_folder(change));
        let mut contents: HashMap<&RelPath, Option<Verdict>> =
            folders.map(|folder| (&folder.path, None)).collect();
        if contents.is_empty() {
            return;
        }
        for (change, &verdict) in self.changes.iter().zip(&*self.verdicts) {
            if is_folder(change) && verdict != Verdict::Agent {
                continue;
            }
            for folder in change.path.ancestors() {
                if let Some(shared) = contents.get_mut(&folder) {
                    *shared = Some(stronger(shared.unwrap_or(verdict), verdict));
                }
            }
        }
        for (change, verdict) in self.changes.iter().zip(&mut *self.verdicts) {
            if is_folder(change) && *verdict != Verdict::Agent {
                *verdict = contents
                    .get(&change.path)
                    .copied()
                    .flatten()
                    .unwrap_or(*verdict);
            }
        }
    }
}
