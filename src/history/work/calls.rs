//! The calls in a stretch of the log: when each ran, and how it ended.

use std::collections::{BTreeMap, HashSet};

use crate::log::event::{CallBegin, CallEnd, CallStatus, ToolRun};
use crate::model::{CallSeq, EventSeq, Millis, TestResult};

pub struct CallRun {
    pub begin: CallBegin,
    /// When its beginning was logged.
    pub time: Millis,
    /// Its first end. The real end of a call that turnback has closed changes nothing here.
    pub ending: Option<LoggedEnd>,
}

pub struct LoggedEnd {
    pub seq: EventSeq,
    pub time: Millis,
    pub status: CallStatus,
    pub run: Option<ToolRun>,
    /// What a summary of tests in its output said.
    pub tests: Option<TestResult>,
}

#[derive(Default)]
pub struct CallRuns {
    runs: BTreeMap<CallSeq, CallRun>,
    /// The calls that turnback has had to close, or is about to. Some may have begun earlier.
    never_ended: HashSet<CallSeq>,
}

impl CallRuns {
    pub(super) fn closing(closing: &[CallSeq]) -> Self {
        Self {
            runs: BTreeMap::new(),
            never_ended: closing.iter().copied().collect(),
        }
    }

    pub(super) fn begin(&mut self, call: CallSeq, time: Millis, begin: CallBegin) {
        let run = CallRun {
            begin,
            time,
            ending: None,
        };
        self.runs.insert(call, run);
    }

    pub(super) fn end(&mut self, seq: EventSeq, time: Millis, end: &CallEnd) {
        // A tool whose process was found is known to have run.
        if end.status == CallStatus::Abandoned && end.goes_on.is_none() {
            self.never_ended.insert(end.call);
        }
        if let Some(run) = self.runs.get_mut(&end.call) {
            run.ending.get_or_insert(LoggedEnd {
                seq,
                time,
                status: end.status,
                run: end.run,
                tests: end.tests,
            });
        }
    }

    /// The call with this seq, unless it began before the stretch that was read.
    pub fn get(&self, call: CallSeq) -> Option<&CallRun> {
        self.runs.get(&call)
    }

    /// Whether turnback closed the call, because its end did not come.
    pub fn never_ended(&self, call: CallSeq) -> bool {
        self.never_ended.contains(&call)
    }

    /// Each call, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = (CallSeq, &CallRun)> {
        self.runs.iter().map(|(call, run)| (*call, run))
    }
}
