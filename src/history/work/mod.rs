//! All that some turns or calls have done, gathered in one pass over the log.
//!
//! Undo, revert, the timeline and a call's result all start from a [`Work`], so they agree on what
//! happened. Changes lie in three places, with a module each: `files`, `git` and `outside`. Each
//! has one function that picks the selected changes, and one that says which are in doubt.

mod calls;
mod files;
mod git;
mod outside;
mod probes;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::checkouts::drop_checkout;
use super::selection::{NetChanges, Selection};
use crate::attribution::Evidence;
use crate::error::Result;
use crate::log::event::{Body, Event, JobRecord, Restore, Rewind};
use crate::log::{Log, State, Turn};
use crate::model::{CallSeq, Millis, PathNote, TurnSeq};
use crate::plan::renamed_paths;

pub use calls::CallRun;
use calls::CallRuns;
pub use files::FileChanges;
use files::PersonsNewFiles;
pub use git::GitChanges;
pub use outside::{OutsideChanges, OutsideReversals};
use probes::ProbedChanges;

/// What the log says of a [`Selection`].
pub struct Work {
    /// The message that began it, if it starts with a turn.
    pub prompt: String,
    pub calls: CallRuns,
    /// The changes in the recorded workspace.
    pub files: FileChanges,
    pub git: GitChanges,
    /// The changes to protected targets outside the recorded workspace.
    pub outside: OutsideChanges,
    /// The background jobs that the selected turns left running.
    pub jobs: Vec<JobRecord>,
    /// Why captures failed. Each reason is listed once.
    pub failures: Vec<String>,
    probed: ProbedChanges,
    evidence: Evidence,
}

impl Work {
    /// Reads the selected work. The calls in `closing` count as never ended.
    pub fn read(log: &Log, selection: &Selection, closing: &[CallSeq]) -> Result<Self> {
        let mut work = Self::since(selection.began(log.state()), closing);
        let mut is_over = false;
        let mut new_files = PersonsNewFiles::default();
        log.each_event(selection.start(), |event| {
            is_over |= selection.ends_at(&event);
            if is_over {
                return;
            }
            if event.seq >= selection.after() {
                work.evidence.add(&event);
            }
            new_files.add(&event);
            work.add(event, selection);
        })?;
        work.finish(log.state(), selection, &new_files);
        Ok(work)
    }

    /// Reads the work of each of `turns` apart, still in one pass. Both are oldest first.
    pub fn of_each(log: &Log, turns: &[&Turn]) -> Result<Vec<Self>> {
        let Some(first) = turns.first() else {
            return Ok(Vec::new());
        };
        let mut by_turn = BTreeMap::new();
        for turn in turns {
            let work = Self::since(turn.time, &[]);
            by_turn.insert(turn.seq(), (work, Selection::of_turn(turn)));
        }
        let mut turn_of_call = HashMap::new();
        let mut new_files = PersonsNewFiles::default();
        log.each_event(first.place, |event| {
            new_files.add(&event);
            let under_way = log.state().turn_at(event.seq).map(Turn::seq);
            if let Some((work, _)) = under_way.and_then(|turn| by_turn.get_mut(&turn)) {
                work.evidence.add(&event);
            }
            let turns = turns_concerned(&event, &mut turn_of_call);
            // Only an event that concerns several turns is copied.
            let copies = std::iter::repeat_n(event, turns.len());
            for (turn, event) in turns.iter().zip(copies) {
                if let Some((work, selection)) = by_turn.get_mut(turn) {
                    work.add(event, selection);
                }
            }
        })?;
        let finish = |(mut work, selection): (Self, Selection)| {
            work.finish(log.state(), &selection, &new_files);
            work
        };
        Ok(by_turn.into_values().map(finish).collect())
    }

    fn since(began: Millis, closing: &[CallSeq]) -> Self {
        Self {
            prompt: String::new(),
            calls: CallRuns::closing(closing),
            files: FileChanges::default(),
            git: GitChanges::since(began),
            outside: OutsideChanges::default(),
            jobs: Vec::new(),
            failures: Vec::new(),
            probed: ProbedChanges::default(),
            evidence: Evidence::since(began),
        }
    }

    fn add(&mut self, Event { seq, time, body }: Event, selection: &Selection) {
        match body {
            Body::Message(message) if seq == selection.after() => self.prompt = message.text(),
            Body::CallBegin(begin) => self.calls.begin(seq.as_call(), time, begin),
            Body::CallEnd(mut end) => {
                let call = self.calls.get(end.call);
                if call.is_some_and(|call| selection.has_turn(call.begin.turn)) {
                    self.jobs.append(&mut end.jobs);
                }
                self.calls.end(seq, time, &end);
            }
            Body::Observed(mut logged) => {
                // What belongs to no turn is the person's.
                logged.changes.retain(|change| change.turn.is_some());
                self.files.add(seq, logged, &self.calls, selection);
            }
            Body::Written(logged) => {
                self.git.add_file_writing(seq, time, selection);
                self.files.add(seq, logged, &self.calls, selection);
            }
            Body::Rewind(Rewind { joint: Some(_), .. })
            | Body::Restore(Restore { joint: Some(_), .. }) => {
                self.git.add_file_writing(seq, time, selection);
            }
            Body::Git(seen) => self.git.add_seen(seq, seen, selection),
            Body::Outside(logged) => self.outside.add(seq, logged, selection),
            Body::Intent(_) => self.git.add_intent(time),
            Body::Applied(applied) => {
                self.git
                    .add_written(seq, time, applied.turn, applied.git, selection);
                if let Some(logged) = applied.outside {
                    self.outside.add(seq, logged, selection);
                }
            }
            Body::Unrecorded(logged) => self.probed.add(seq, logged, selection),
            Body::Failed(failure) if !self.failures.contains(&failure.reason) => {
                self.failures.push(failure.reason);
            }
            _ => {}
        }
    }

    /// Adds what is only known once all events are in.
    fn finish(&mut self, state: &State, selection: &Selection, new_files: &PersonsNewFiles) {
        self.files
            .finish(state, &self.calls, &self.evidence, selection, new_files);
    }

    /// Drops the files that came with an added worktree, and the folders that were made for it.
    pub fn drop_checkouts(&mut self) {
        for place in self.git.added_worktrees() {
            // The log has the worktree's absolute path, and the relative one of its `.git`.
            let marks = self
                .files
                .iter()
                .filter(|change| change.path.name() == b".git");
            let tops = marks.map(|change| change.path.parent());
            let tops =
                tops.filter(|top| !top.is_root() && place.ends_with(top.under(Path::new(""))));
            let Some(top) = tops.max_by_key(|top| top.as_bytes().len()) else {
                continue;
            };
            let adding_call = drop_checkout(&mut self.files.timed, &top, |timed| &timed.change);
            self.files.timed.retain(|timed| {
                timed.change.call != adding_call || !timed.change.path.covers(&top)
            });
        }
    }

    /// The unrecorded paths that the calls named and changed.
    pub fn unrecorded(&self) -> Vec<PathNote> {
        self.probed.notes(&self.evidence)
    }

    /// All that an undo would have to leave as it is. `net` sums up [`Work::files`].
    pub fn unprotected(&self, net: &NetChanges) -> Vec<PathNote> {
        let mut notes = self.unrecorded();
        for change in net.changes() {
            notes.extend(change.why_unprotected().map(|why| why.at(&change.path)));
        }
        let renamed = renamed_paths(net.changes());
        let renamed: HashSet<_> = renamed.iter().map(ToString::to_string).collect();
        let is_renamed = |path: &str| {
            let ends = path.match_indices('/').map(|(end, _)| end);
            ends.chain([path.len()])
                .any(|end| renamed.contains(&path[..end]))
        };
        notes.retain(|note| !self.evidence.was_saved(&note.path) && !is_renamed(&note.path));
        notes.extend(self.outside.unsaved());
        PathNote::sorted(notes)
    }
}

/// The turns whose work an event tells of. `turn_of_call` learns each call that begins.
fn turns_concerned(
    event: &Event,
    turn_of_call: &mut HashMap<CallSeq, TurnSeq>,
) -> BTreeSet<TurnSeq> {
    let turn = match &event.body {
        Body::Observed(logged) | Body::Written(logged) => {
            let changes = logged.changes.iter();
            return changes.filter_map(|change| change.turn).collect();
        }
        Body::Message(_) => Some(event.seq.as_turn()),
        Body::CallBegin(begin) => {
            turn_of_call.insert(event.seq.as_call(), begin.turn);
            Some(begin.turn)
        }
        Body::CallEnd(end) => turn_of_call.get(&end.call).copied(),
        Body::Git(seen) => seen.turn,
        Body::Applied(applied) => applied.turn,
        Body::Outside(logged) => logged.turn,
        Body::Unrecorded(logged) => Some(logged.turn),
        _ => None,
    };
    turn.into_iter().collect()
}
