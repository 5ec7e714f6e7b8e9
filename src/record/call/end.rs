//! Ending a call, and closing those whose end never came.

use super::check_request_id;
use super::probes;
use crate::attribution::{Run, Timing};
use crate::error::{Error, ErrorKind, Result};
use crate::history::call_result;
use crate::log::event::{Body, CallBegin, CallEnd, CallStatus, JobRecord, Watched};
use crate::log::{OpenCall, State};
use crate::model::{CallSeq, Nanos, Notice, NoticeKind};
use crate::protocol::call::{CallEnded, End};
use crate::record::agent;
use crate::record::attribute;
use crate::record::baseline::first_snapshot::Need;
use crate::record::capture::{capture, capture_for_call};
use crate::record::describe::rewritten;
use crate::record::ending::Ending;
use crate::record::jobs;
use crate::record::notices;
use crate::record::target_changes;
use crate::scan::Reach;
use crate::shell::verdict_of_output;
use crate::transaction::Shared;
use crate::transaction::{Reader, Transaction};

/// Captures what a call has changed, and logs its end. A request that comes again gets the same answer.
pub fn end(session: &Shared, end: &End) -> Result<CallEnded> {
    check_request_id(end.request_id.as_deref())?;
    let jobs = jobs::identify(end.jobs.as_deref().unwrap_or_default())?;
    if !session.location().is_stored()? {
        return Err(unknown_call(&end.id));
    }
    // This is read before the wait for the lock.
    let reported = session.location().disk().now();
    session.write_capturing(|transaction, failure| {
        log_end(transaction, end, jobs.clone(), reported, failure)
    })
}

fn log_end(
    transaction: &mut Transaction,
    end: &End,
    jobs: Vec<JobRecord>,
    reported: Nanos,
    failure: Option<&Error>,
) -> Result<CallEnded> {
    let state = transaction.state();
    let mut earlier_ends = state.calls.requested_ends.iter();
    if let Some((_, call)) = earlier_ends.find(|(id, _)| Some(id) == end.request_id.as_ref()) {
        return result_of(transaction.reader(), call);
    }
    let is_meant =
        |call: &&OpenCall| call.begin.id == end.id && end.call.is_none_or(|seq| seq == call.seq());
    let open = state.calls.open.iter().find(is_meant);
    let was_closed = open.is_none();
    let call = open.or_else(|| state.calls.abandoned.iter().rfind(is_meant));
    let mut call = call.ok_or_else(|| unknown_call(&end.id))?.clone();

    transaction.note_activity()?;
    if !was_closed && let Some(event) = rewritten(transaction.location(), &call, end)? {
        transaction.append(Body::Rewritten(event))?;
        let mut open = transaction.state().calls.open.iter();
        call = open
            .find(|open| open.seq() == call.seq())
            .cloned()
            .unwrap_or(call);
    }
    let captures = !was_closed && !call.begin.is_read_only();
    let ending = Ending::of(transaction.reader(), &call, end, reported);
    let reader = transaction.reader();
    let has_job_already = reader.state.calls.job_of(call.seq()).is_some();
    let left = if end.refused == Some(true) && jobs.is_empty() {
        jobs::Left::default()
    } else if end.may_run_on == Some(true) {
        jobs::left_by(reader, &call, jobs, true)?.or_in_host(reader, &call)
    } else {
        jobs::left_by(reader, &call, jobs, false)?
    };
    let sweeps = reader.config.sweeps_after_calls;
    let watched = watched_until_now(reader, &call.begin).filter(|_| captures && !sweeps);
    if captures && sweeps {
        capture(
            transaction,
            Reach::Everywhere,
            Some(&ending),
            Need::Paths(&[]),
            failure,
        )?;
    } else if captures {
        capture_for_call(
            transaction,
            call.begin.paths.as_deref(),
            Some(&ending),
            failure,
        )?;
    }
    if !was_closed && end.refused != Some(true) {
        probes::log_changes(transaction, &call)?;
        target_changes::log(transaction, &call, Some(&ending))?;
    }
    let revised = if !was_closed && may_revise(transaction.state(), &call) {
        attribute::revise(transaction.reader(), &call, &ending)?
    } else {
        Vec::new()
    };
    if call.begin.is_read_only() && left.records.is_empty() {
        transaction.skip_flush();
    }
    let output = end.output.as_deref().filter(|_| !call.begin.is_read_only());
    let tests = output.and_then(verdict_of_output);
    transaction.append(Body::CallEnd(CallEnd {
        call: call.seq(),
        status: status_of(end),
        jobs: left.records,
        goes_on: left.goes_on,
        capture_failed: captures && failure.is_some(),
        started: None,
        run: ending.run.finished(),
        revised,
        watched,
        tests,
        request: end.request_id.clone(),
    }))?;

    jobs::watch(transaction.reader());

    let mut ended = result_of(transaction.reader(), &call)?;
    if was_closed && !has_job_already {
        let message = format!(
            "{} had been closed already; what it changed after that counts as the person's",
            call.title()
        );
        ended.warn([Notice::new(NoticeKind::CallClosed, message)]);
    }
    if let Some(error) = failure {
        let message = format!("what this call changed could not be recorded yet: {error}");
        ended.warn([Notice::new(NoticeKind::CaptureFailed, message)]);
    }
    notices::keep(transaction, &ended.notices)?;
    Ok(ended)
}

/// Whether the end of a call may change a verdict that is logged already.
fn may_revise(state: &State, call: &OpenCall) -> bool {
    // What git has removed shows in its index, which is logged after the files.
    let command = call.begin.command.as_ref();
    let checks_out = command.is_some_and(|command| command.checks_out);
    // So does what the person's git has written meanwhile.
    let has_git_changed = state.git.last_event.min(state.last_change) > call.place.seq;
    call.has_changes || checks_out || has_git_changed
}

/// The times by which a later sweep tells a call's writes, if its end may go by file events.
fn watched_until_now(reader: Reader, call: &CallBegin) -> Option<Watched> {
    let (file_clock, now) = (reader.disk().file_clock(), reader.disk().now());
    // Where events may be late, getting one does not show that a write came after the call.
    let file_clock = if reader.scanner.is_watching() {
        file_clock
    } else {
        now
    };
    reader.scanner.follows_events().then(|| Watched {
        file_clock: file_clock.micros(),
        ended: now.micros(),
        // Declared paths are looked at, whatever the events say.
        events_may_be_late: !reader.scanner.is_watching() && call.paths.is_none(),
    })
}

fn result_of(reader: Reader, call: &OpenCall) -> Result<CallEnded> {
    Ok(CallEnded {
        entered: reader
            .state
            .links
            .entered_by(|turn| turn == call.begin.turn),
        ..call_result(reader.log, call)?
    })
}

fn status_of(end: &End) -> CallStatus {
    match (end.refused, end.failed, end.status_unknown) {
        (Some(true), ..) => CallStatus::Refused,
        (_, Some(true), _) => CallStatus::Failed,
        (.., Some(true)) => CallStatus::Unknown,
        _ => CallStatus::Succeeded,
    }
}

fn unknown_call(id: &str) -> Error {
    Error::new(
        ErrorKind::UnknownCall,
        format!("no open call has the id {id:?}; begin it first"),
    )
}

/// Whether a call stays open past the end of its turn, since its tool may still be working.
pub fn outlives_turn(reader: Reader, call: &OpenCall) -> bool {
    let begin = &call.begin;
    // A tool whose processes can be found goes on as a job instead.
    let is_no_job =
        || jobs::left_by(reader, call, Vec::new(), true).is_ok_and(|left| left.records.is_empty());
    let agent = begin.agent.as_ref();
    ((begin.named_turn || begin.guarded) && jobs::is_held(reader, call))
        || (begin.subagent.is_some() && agent.is_some_and(agent::is_alive))
        || (begin.may_outlast && agent.and_then(agent::running_tool).is_some() && is_no_job())
}

/// Closes calls whose end never came. One whose command still runs goes on as a job.
/// Observe the workspace first, or say that this failed.
pub fn abandon(
    transaction: &mut Transaction,
    calls: &[CallSeq],
    capture_failed: bool,
) -> Result<()> {
    probe_open_calls(transaction, calls)?;
    for call in transaction.state().calls.open.clone() {
        if !calls.contains(&call.seq()) {
            continue;
        }
        // Its changes may have been logged a few at a time, and only now are seen together.
        let ending = Ending {
            call: call.seq(),
            run: Run::Unfinished,
            timing: Timing::default(),
            output: None,
        };
        let revised = if call.has_changes {
            attribute::revise(transaction.reader(), &call, &ending)?
        } else {
            Vec::new()
        };
        let mut left = jobs::left_by(transaction.reader(), &call, Vec::new(), true)?;
        if call.begin.guarded {
            left = left.or_in_host(transaction.reader(), &call);
        }
        let end = CallEnd {
            call: call.seq(),
            status: CallStatus::Abandoned,
            jobs: left.records,
            goes_on: left.goes_on,
            capture_failed,
            started: None,
            run: None,
            revised,
            watched: None,
            tests: None,
            request: None,
        };
        transaction.append(Body::CallEnd(end))?;
    }
    jobs::watch(transaction.reader());
    Ok(())
}

/// Logs what these open calls have done so far to the unrecorded paths that they name.
pub fn probe_open_calls(transaction: &mut Transaction, calls: &[CallSeq]) -> Result<()> {
    for call in transaction.state().calls.open.clone() {
        if calls.contains(&call.seq()) {
            probes::log_changes(transaction, &call)?;
            target_changes::log(transaction, &call, None)?;
        }
    }
    Ok(())
}
