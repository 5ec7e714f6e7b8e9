//! The moments after a call or a turn, in which the agent's other hooks, such as a formatter, run.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::places::OpenCall;
use crate::model::{Change, Millis, Nanos, RelPath, TurnSeq};

/// The other hooks are taken to be done this long after turnback's own.
const LASTS: Duration = Duration::from_secs(10);
/// They run beside it, so they may be ahead by this much.
const HEAD_START: Duration = Duration::from_secs(2);
/// No more of a turn's files are remembered.
const MOST_FILES: usize = 1000;

/// What such hooks may work on, since the newest turn began. An earlier turn's subagent may be
/// working too.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Aftermath {
    /// Each turn's last call that may have written, if hooks reported it, in the order of their
    /// ends. These get the hooks' changes.
    pub calls: Vec<OpenCall>,
    /// The files that have been written, each with the turn that did so last.
    pub files: BTreeMap<RelPath, TurnSeq>,
    /// When the last of those calls ended, or after it the turn.
    pub(super) since: Millis,
}

impl Aftermath {
    pub(super) fn add_call(&mut self, call: OpenCall, ended: Millis) {
        self.calls.retain(|last| last.begin.turn != call.begin.turn);
        self.calls.push(call);
        self.since = ended;
    }

    /// Notes the files that the turns which are `at_work` have written.
    pub(super) fn add_files(&mut self, changes: &[Change], at_work: impl Fn(TurnSeq) -> bool) {
        for change in changes.iter().filter(|change| change.after.is_file()) {
            if let Some(turn) = change.turn.filter(|&turn| at_work(turn))
                && (self.files.len() < MOST_FILES || self.files.contains_key(&change.path))
            {
                self.files.insert(change.path.clone(), turn);
            }
        }
    }

    /// The call that gets a hook's change to `path`: that of the turn which wrote the file last,
    /// or else the last of all.
    pub fn call_for(&self, path: &RelPath) -> Option<&OpenCall> {
        let writer = self.files.get(path);
        let mut calls = self.calls.iter();
        calls.rfind(|call| writer.is_none_or(|&turn| turn == call.begin.turn))
    }

    /// Whether there is anything for a hook to work on.
    pub fn has_files(&self) -> bool {
        !self.calls.is_empty() && !self.files.is_empty()
    }

    /// Whether such hooks may be running at `time`.
    pub fn covers(&self, time: Nanos) -> bool {
        self.has_files() && Self::is_near(self.since.nanos(), time)
    }

    /// Whether the hooks of an end that turnback learns of at `end` may be running at `time`.
    pub fn is_near(end: Nanos, time: Nanos) -> bool {
        end - HEAD_START <= time && time <= end + LASTS
    }
}
