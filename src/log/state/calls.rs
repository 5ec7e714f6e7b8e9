//! What the events so far say of a session's calls.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::aftermath::Aftermath;
use super::job::RunningJob;
use super::places::{OpenCall, Place};
use crate::log::event::format2::{self, LateStarts};
use crate::log::event::{
    CallBegin, CallEnd, CallStatus, ChangeSet, Event, Revision, Rewritten, Watched,
};
use crate::model::{CallSeq, EventSeq, Micros, Millis, Nanos, TurnSeq};

/// How many of the calls that turnback has closed may still get their late end.
const ABANDONED_KEPT: usize = 256;
/// How many jobs without a known process are followed. A host may never tell of their end.
const HOSTED_JOBS_KEPT: usize = 64;
/// How many ends of calls may be requested a second time.
const ENDS_KEPT: usize = 16;

/// The calls that are open, and the ended ones that something may still refer to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calls {
    pub open: Vec<OpenCall>,
    /// Calls that have ended, and whose jobs are not known to have. Oldest first.
    pub jobs: Vec<RunningJob>,
    pub aftermath: Aftermath,
    /// Calls whose capture failed at their end. The next observation holds their changes.
    pub uncaptured: Vec<OpenCall>,
    /// Calls that have ended since the last whole sweep. It may yet find a change of theirs.
    pub watched: Vec<(OpenCall, Watched)>,
    /// Calls that turnback has closed, and whose real end may still arrive.
    pub abandoned: VecDeque<OpenCall>,
    /// The revised verdicts, by the event that they concern, oldest first.
    revisions: BTreeMap<EventSeq, Vec<Revision>>,
    /// Only the verdicts of format 2 depend on this.
    late_starts: LateStarts,
    /// The turn that each subagent works for.
    pub subagents: BTreeMap<String, TurnSeq>,
    /// The last few calls to end, each with the id of the request that ended it.
    pub requested_ends: VecDeque<(String, OpenCall)>,
    /// The last call to end was a successful edit that is not yet part of a burst.
    after_one_edit: bool,
    /// Each `call/end` that completed two successful edits in a row, in order.
    pub edit_bursts: Vec<EventSeq>,
}

impl Calls {
    /// The newest call whose file events may still be under way at `time`.
    pub fn awaiting_events(&self, time: Nanos) -> Option<&OpenCall> {
        let mut ended = self.watched.iter();
        Some(&ended.rfind(|(_, end)| end.awaits_events(time))?.0)
    }

    pub(super) fn begin(&mut self, place: Place, begin: &CallBegin) {
        // From here on, an end with this id means the new call.
        self.abandoned.retain(|call| call.begin.id != begin.id);
        let subagent = begin.subagent.clone();
        self.subagents.extend(subagent.map(|id| (id, begin.turn)));
        let command_hash = OpenCall::hash_of_command(&begin.arguments);
        let begin = CallBegin {
            arguments: Value::Null,
            ..begin.clone()
        };
        self.open.push(OpenCall {
            place,
            begin,
            command_hash,
            has_changes: false,
            run: None,
        });
    }

    /// Adds what the command that really ran will do to what was foreseen of the first one.
    pub(super) fn rewrite(&mut self, rewritten: &Rewritten) {
        let Some(call) = self
            .open
            .iter_mut()
            .find(|call| call.seq() == rewritten.call)
        else {
            return;
        };
        let begin = &mut call.begin;
        if begin.is_read_only() {
            // Nothing was captured before it.
            begin.capture_failed = true;
        }
        begin.paths = None;
        begin.named.extend_from_slice(&rewritten.named);
        begin.runs_git |= rewritten.runs_git;
        let mut command = rewritten.command.clone();
        command.writes.extend(
            begin
                .command
                .take()
                .into_iter()
                .flat_map(|first| first.writes),
        );
        begin.command = Some(Box::new(command));
    }

    /// The job that `call` has left, if that may still run.
    pub fn job_of(&self, call: CallSeq) -> Option<&RunningJob> {
        self.jobs.iter().find(|job| job.call.seq() == call)
    }

    /// The jobs that may write.
    pub fn writing_jobs(&self) -> impl DoubleEndedIterator<Item = &RunningJob> {
        let jobs = self.jobs.iter();
        jobs.filter(|job| !job.call.begin.is_read_only())
    }

    /// Takes in what a capture has found.
    pub(super) fn observe(&mut self, found: &ChangeSet, newest_turn: Option<TurnSeq>) {
        self.uncaptured.clear();
        for job in &mut self.jobs {
            job.note_writes(&found.changes, found.until);
        }
        let has_call = |turn| self.open.iter().any(|call| call.begin.turn == turn);
        let at_work = |turn| Some(turn) == newest_turn || has_call(turn);
        self.aftermath.add_files(&found.changes, at_work);
    }

    /// Gives each change in a logged event its latest verdict.
    pub fn with_latest_verdicts(&self, mut event: Event) -> Event {
        format2::add_verdicts(&mut event, &self.late_starts);
        for revision in self.revisions.get(&event.seq).into_iter().flatten() {
            event.revise(revision);
        }
        event
    }

    /// Notes which open calls may have made some logged change.
    pub(super) fn note_changes(&mut self, may_be_of: impl Fn(CallSeq) -> bool) {
        for call in &mut self.open {
            call.has_changes = call.has_changes || may_be_of(call.seq());
        }
    }

    /// Notes that a change to a protected target of `call`, or of its job, is logged.
    pub(super) fn note_target_change(&mut self, call: Option<CallSeq>) {
        let jobs = self.jobs.iter_mut().map(|job| &mut job.call);
        for open in self.open.iter_mut().chain(jobs) {
            open.has_changes |= Some(open.seq()) == call;
        }
    }

    /// Takes in the end at `seq`. Returns false if its call was not open: the late end of an
    /// abandoned call only adds a status and jobs.
    pub(super) fn end(
        &mut self,
        seq: EventSeq,
        time: Millis,
        end: &CallEnd,
        stands: impl Fn(TurnSeq) -> bool,
    ) -> bool {
        let Some(index) = self.open.iter().position(|call| call.seq() == end.call) else {
            let index = self
                .abandoned
                .iter()
                .position(|call| call.seq() == end.call);
            if let Some(call) = index.and_then(|index| self.abandoned.remove(index)) {
                self.add_job(&call, time, end);
            }
            return false;
        };
        let mut call = self.open.remove(index);
        call.run = end.run;
        call.begin.probes = Vec::new();
        self.add_job(&call, time, end);
        if let Some(saved) = &mut call.begin.saved {
            saved.targets.clear();
        }
        let is_from_hooks = call.begin.holder.is_none() && end.run.is_some();
        if is_from_hooks && !call.begin.is_read_only() && stands(call.begin.turn) {
            self.aftermath.add_call(call.clone(), time);
        }
        for revision in &end.revised {
            let of_event = self.revisions.entry(revision.event).or_default();
            of_event.push(revision.clone());
        }
        let never = (end.status == CallStatus::Refused).then_some(Micros::MAX);
        if let Some(start) = never.or(end.started) {
            self.late_starts.insert(end.call, start);
        }
        if let Some(watched) = end.watched {
            self.watched.push((call.clone(), watched));
        }
        if let Some(request) = &end.request {
            self.requested_ends.truncate(ENDS_KEPT - 1);
            self.requested_ends
                .push_front((request.clone(), call.clone()));
        }
        let edited = end.status == CallStatus::Succeeded && call.begin.is_edit();
        if edited && self.after_one_edit {
            self.edit_bursts.push(seq);
        }
        self.after_one_edit = edited && !self.after_one_edit;
        if end.capture_failed && !call.begin.is_read_only() {
            self.uncaptured.push(call.clone());
        }
        if end.status == CallStatus::Abandoned {
            self.abandoned.push_back(call);
            if self.abandoned.len() > ABANDONED_KEPT {
                self.abandoned.pop_front();
            }
        }
        true
    }

    fn add_job(&mut self, call: &OpenCall, time: Millis, end: &CallEnd) {
        if let Some(goes_on) = end.goes_on.clone() {
            self.jobs.retain(|job| job.call.seq() != end.call);
            let job = RunningJob::new(call.clone(), end.jobs.clone(), goes_on, time);
            self.jobs.push(job);
        }
        let is_hosted = |job: &RunningJob| job.processes().next().is_none();
        if self.jobs.iter().filter(|job| is_hosted(job)).count() > HOSTED_JOBS_KEPT
            && let Some(oldest) = self.jobs.iter().position(is_hosted)
        {
            self.jobs.remove(oldest);
        }
    }
}
