//! The selected changes in the recorded workspace.

use std::collections::HashMap;
use std::path::Path;

use super::calls::CallRuns;
use crate::attribution::{Evidence, OtherSession, TimedChange, doubt_about, mark_only_copies};
use crate::history::selection::{NetChanges, Selection};
use crate::log::State;
use crate::log::event::{Body, ChangeSet, Event};
use crate::model::{Change, EventSeq, Micros, RelPath, TurnSeq, Verdict};
use crate::plan::Reversal;

#[derive(Default)]
pub struct FileChanges {
    /// Oldest first, with each only copy marked.
    pub timed: Vec<TimedChange>,
}

/// The files that the person has made, each with the events that found it new.
#[derive(Default)]
pub(super) struct PersonsNewFiles(HashMap<RelPath, Vec<EventSeq>>);

impl PersonsNewFiles {
    pub(super) fn add(&mut self, event: &Event) {
        let Body::Observed(logged) = &event.body else {
            return;
        };
        for change in &logged.changes {
            if change.turn.is_none() && change.before.is_absent() && change.after.is_file() {
                let events = self.0.entry(change.path.clone()).or_default();
                events.push(event.seq);
            }
        }
    }

    /// Whether a removal in doubt is that of a file which the person made since its call began,
    /// as an editor makes a temporary one.
    fn explain(&self, timed: &TimedChange) -> bool {
        let change = &timed.change;
        let is_meanwhile = |made: &EventSeq| {
            *made < timed.seq && change.call.is_some_and(|call| call < made.as_call())
        };
        change.after.is_absent()
            && change.verdict.and_then(Verdict::doubt).is_some()
            && self
                .0
                .get(&change.path)
                .is_some_and(|made| made.iter().any(is_meanwhile))
    }
}

impl FileChanges {
    /// Picks the selected changes from an event.
    pub(super) fn add(
        &mut self,
        seq: EventSeq,
        logged: ChangeSet,
        calls: &CallRuns,
        selection: &Selection,
    ) {
        for change in logged.changes {
            if !selection.has_change(seq, &change) {
                continue;
            }
            let begin = change.call.and_then(|call| Some(&calls.get(call)?.begin));
            let earliest = match change.call {
                Some(_) => begin.map_or(Micros::MIN, |begin| begin.began),
                None => logged.until,
            };
            // A host that holds its calls itself ends each one, unless it dies.
            let call_had_agent =
                begin.is_some_and(|begin| begin.agent.is_some() && begin.holder.is_none());
            self.timed.push(TimedChange {
                change,
                seq,
                period: earliest..=logged.until,
                call_had_agent,
                call_never_ended: false,
                overlapping_turn: None,
            });
        }
    }

    /// Adds what later events say of each change, and drops those at paths that are not selected.
    pub(super) fn finish(
        &mut self,
        state: &State,
        calls: &CallRuns,
        evidence: &Evidence,
        selection: &Selection,
        new_files: &PersonsNewFiles,
    ) {
        // This comes first, since where a file came from shows at other paths.
        let changes = self.timed.iter_mut().map(|timed| &mut timed.change);
        mark_only_copies(evidence, changes.collect());
        self.timed
            .retain(|timed| selection.has_path(&timed.change.path) && !new_files.explain(timed));

        let stays = |&turn: &TurnSeq| {
            !selection.has_turn(turn) && state.turn(turn).is_some_and(|turn| !turn.undone)
        };
        for timed in &mut self.timed {
            let Change { call, also, .. } = &timed.change;
            timed.call_never_ended = call.is_some_and(|call| calls.never_ended(call));
            timed.overlapping_turn = also.iter().map(|(turn, _)| *turn).find(stays);
        }
    }

    /// The changes as undo takes them back, each with any doubt about whose it is.
    pub fn into_reversals(self, root: &Path, others: &[OtherSession]) -> Vec<Reversal> {
        let reversal = |timed: TimedChange| Reversal {
            doubt: doubt_about(&timed, root, others),
            change: timed.change,
            seq: timed.seq,
        };
        self.timed.into_iter().map(reversal).collect()
    }

    /// Each change, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.timed.iter().map(|timed| &timed.change)
    }

    /// The changes summed up by path.
    pub fn net(&self) -> NetChanges {
        let mut net = NetChanges::default();
        self.iter().for_each(|change| net.add(change));
        net
    }
}
