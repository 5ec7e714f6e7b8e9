//! The selected changes to protected targets outside the recorded workspace.

use std::collections::{BTreeMap, BTreeSet};

use super::calls::CallRuns;
use crate::error::{Error, Result};
use crate::history::selection::Selection;
use crate::log::outside::{Outside, is_targeted, shown};
use crate::model::{AbsPath, Change, Doubt, EventSeq, PathNote, Reason, Verdict};
use crate::plan::Reversal;
use crate::protocol::rewind::FileChange;

/// The events with selected changes outside the recorded workspace, oldest first.
#[derive(Default)]
pub struct OutsideChanges(Vec<(EventSeq, Outside)>);

/// Changes outside the recorded workspace that are to be taken back.
#[derive(Default)]
pub struct OutsideReversals {
    /// Their paths are [below the top](AbsPath::below_top), each at or below a target.
    pub reversals: Vec<Reversal>,
    pub targets: BTreeSet<AbsPath>,
}

impl OutsideChanges {
    /// Keeps an event if it is selected.
    pub(super) fn add(&mut self, seq: EventSeq, mut logged: Outside, selection: &Selection) {
        logged
            .changes
            .retain(|change| change.verdict != Some(Verdict::Person));
        if selection.has_every_path() && selection.has_work(seq, logged.turn, logged.call) {
            self.0.push((seq, logged));
        }
    }

    /// The changes as undo takes them back, each with any doubt about whose it is.
    pub fn into_reversals(self, calls: &CallRuns) -> Result<OutsideReversals> {
        let mut reversals = OutsideReversals::default();
        for (seq, logged) in self.0 {
            let mut doubt = None;
            if let Some(call) = logged.call {
                let saved = calls.get(call).and_then(|run| run.begin.saved.as_ref());
                if saved.is_none_or(|saved| saved.targets != logged.targets) {
                    return Err(unnamed());
                }
                doubt = calls.never_ended(call).then_some(Doubt::Interrupted);
            }
            reversals.add(seq, logged, doubt)?;
        }
        Ok(reversals)
    }

    /// Each change that a call made, with its path as results show it.
    fn of_calls(&self) -> impl Iterator<Item = (String, &Change)> {
        let events = self.0.iter().filter(|(_, logged)| logged.call.is_some());
        events.flat_map(|(_, logged)| {
            let changes = logged.changes.iter();
            changes.map(|change| (shown(&logged.root, &change.path), change))
        })
    }

    /// The saved files that calls have changed, sorted by path.
    pub fn files(&self) -> Vec<FileChange> {
        let mut actions = BTreeMap::new();
        for (path, change) in self.of_calls() {
            if why_unsaved(change).is_none()
                && let Some(file) = FileChange::of_file(&change.path, &change.before, &change.after)
            {
                actions.entry(path).or_insert(file.action);
            }
        }
        let file = |(path, action)| FileChange { path, action };
        actions.into_iter().map(file).collect()
    }

    /// The paths that calls have changed, and that were not saved.
    pub(super) fn unsaved(&self) -> impl Iterator<Item = PathNote> {
        self.of_calls()
            .filter_map(|(path, change)| Some(why_unsaved(change)?.at(&path)))
    }
}

fn why_unsaved(change: &Change) -> Option<Reason> {
    let why = change.before.why_skipped().or(change.after.why_skipped())?;
    Some(why.reason())
}

impl OutsideReversals {
    /// Adds the changes of an event. One at a path that is no target must never be written.
    pub fn add(&mut self, seq: EventSeq, logged: Outside, doubt: Option<Doubt>) -> Result<()> {
        for change in logged.changes {
            if !is_targeted(&logged.targets, &change.path) {
                return Err(unnamed());
            }
            let doubt = change
                .verdict
                .and_then(Verdict::doubt)
                .or(doubt)
                .map(Doubt::reason);
            self.reversals.push(Reversal { change, seq, doubt });
        }
        self.targets.extend(logged.targets);
        Ok(())
    }
}

fn unnamed() -> Error {
    Error::damaged("the log has a change outside the workspace that no call named")
}
