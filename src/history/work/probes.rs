//! The selected changes to unrecorded paths. Probes tell of them, and nothing can take them back.

use std::collections::BTreeMap;

use crate::attribution::Evidence;
use crate::history::selection::Selection;
use crate::log::event::{Unrecorded, UnrecordedChange};
use crate::model::{EventSeq, PathNote};

/// For each probed path, one change from its first state to its last.
#[derive(Default)]
pub struct ProbedChanges(BTreeMap<String, UnrecordedChange>);

impl ProbedChanges {
    pub fn add(&mut self, seq: EventSeq, logged: Unrecorded, selection: &Selection) {
        let is_selected = selection.has_work(seq, Some(logged.turn), Some(logged.call));
        if !is_selected || !selection.has_every_path() {
            return;
        }
        for change in logged.changes {
            let after = change.after.clone();
            self.0.entry(change.path.clone()).or_insert(change).after = after;
        }
    }

    /// A note for each path that has ended up changed.
    pub fn notes(&self, evidence: &Evidence) -> Vec<PathNote> {
        let mut notes = Vec::new();
        for change in self.0.values() {
            let is_new = change.born.is_some_and(|born| !evidence.is_older(born));
            let came_and_went = is_new && change.after.is_absent();
            if change.before != change.after && !came_and_went {
                let why = change.before.why_skipped().or(change.after.why_skipped());
                notes.extend(why.map(|why| why.reason().at(&change.path)));
            }
        }
        notes
    }
}
