//! Beginning and ending calls, and closing those whose end never came.

use std::path::PathBuf;
use std::time::Duration;

use super::agent;
use super::attribute;
use super::birth_mark;
use super::capture::{capture, capture_for_call, observe_head_start};
use super::describe::{Described, rewritten};
use super::ending::Ending;
use super::first_snapshot::Need;
use super::jobs;
use super::notices::{self, capture_failed};
use super::probes;
use super::target_changes;
use super::targets;
use super::unsaved;
use crate::attribution::{HeadStart, Run};
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::history::call_result;
use crate::home::{Location, check_id};
use crate::log::event::{Body, CallBegin, CallEnd, CallStatus, JobRecord, Watched};
use crate::log::{OpenCall, State};
use crate::model::{CallSeq, EventSeq, Nanos, Notice, NoticeKind, RelPath, TurnSeq};
use crate::protocol::call::{Call, CallBegun, CallEnded, End};
use crate::scan::Reach;
use crate::shell::verdict_of_output;
use crate::transaction::Shared;
use crate::transaction::{Reader, Transaction};

const BEGAN_TOO_LATE: &str =
    "a call cannot be undone, since its tool may have started before the workspace was saved";

pub fn begin(session: &Shared, call: &Call, description: &Described) -> Result<CallBegun> {
    check_id("a call", &call.id)?;
    check_request_id(call.request_id.as_deref())?;
    check_request_id(call.holder.as_deref())?;
    let Described {
        event: described,
        outside,
        to_probe,
        ..
    } = description;
    if !session.location().is_stored()? {
        return Err(no_turn());
    }

    session.write_capturing(|transaction, failure| {
        let is_this_request = |open: &&OpenCall| {
            described.request.is_some() && open.begin.request == described.request
        };
        if let Some(open) = transaction.state().calls.open.iter().find(is_this_request) {
            let failure = Error::new(ErrorKind::Io, "its capture failed");
            let failure = open.begin.capture_failed.then_some(&failure);
            return Ok(answer(
                transaction.reader(),
                open.place.seq,
                &open.begin,
                outside,
                failure,
            ));
        }

        let mut event = described.clone();
        refuse_if_open(transaction.state(), &event.id)?;
        event.turn = turn_to_join(transaction.state(), call, event.is_read_only())?;
        event.named_turn = call.turn.is_some();
        transaction.note_activity()?;
        let names_any_path = !event.is_read_only() || !outside.is_empty();
        let is_protecting =
            transaction.settings().protects() || transaction.state().files.protection.is_some();
        let mut gaps = outside.clone();
        let mut to_probe = to_probe.clone();
        if let Some((made, passed)) = call.made.zip(call.passed) {
            let head_start = HeadStart::new(event.clone(), made.file_clock, passed);
            if let Some(agent) = event
                .agent
                .as_mut()
                .filter(|_| head_start.since == made.file_clock)
            {
                agent.clock = made.process_clock;
            }
            transaction.head_start = Some(head_start);
        }
        if !event.is_read_only() || (is_protecting && names_any_path) {
            capture_for_call(transaction, event.paths.as_deref(), None, failure)?;
            event.capture_failed = failure.is_some();
        }
        if is_protecting && names_any_path && failure.is_none() && transaction.tree().is_some() {
            gaps = protect_call(transaction, description, &mut event, &mut to_probe)?;
        } else if names_any_path && failure.is_none() {
            gaps.extend(warn_of_losses(transaction.reader(), description, &event));
        }
        if event.is_read_only() {
            transaction.skip_flush();
        } else if call
            .deadline
            .is_some_and(|time| transaction.now() > time.nanos().micros())
        {
            event.capture_failed = true;
            gaps.push(Notice::new(NoticeKind::NotSaved, BEGAN_TOO_LATE));
        }
        event.arguments = description.arguments(transaction.tree());
        event.probes = probes::before_call(transaction, &to_probe);
        if !event.is_read_only() {
            follow(transaction, call, description, &event);
        }
        event.holder.clone_from(&call.holder);
        if call.detached != Some(true) && call.holder.is_none() {
            event.holder = Some(transaction.recorder().presence.announce()?);
        }
        event.began = transaction.now();
        transaction.head_start.take_if(|it| it.held.is_empty());
        let since = transaction.head_start.as_ref().map(|it| it.since);
        birth_mark::renew(transaction.reader());
        let file_clock = since.unwrap_or_else(|| transaction.location().disk().file_clock());
        event.file_clock = file_clock.micros();
        let begun = answer(
            transaction.reader(),
            transaction.state().next_seq,
            &event,
            &gaps,
            failure,
        );
        transaction.append(Body::CallBegin(event))?;
        observe_head_start(transaction, CallSeq(begun.seq))?;
        notices::keep(transaction, &begun.notices)?;
        Ok(begun)
    })
}

/// Has the threads that gather evidence follow the call's tool.
fn follow(transaction: &mut Transaction, call: &Call, description: &Described, event: &CallBegin) {
    let location = transaction.location();
    let is_resident = transaction.reader().config.watch;
    let first_save_after = transaction.reader().config.quick_tool / 5;
    let mut open_calls = transaction.state().calls.open.iter();
    let is_only_writer = open_calls.all(|open| open.begin.is_read_only());
    let recorder = transaction.recorder();
    if is_only_writer {
        // It may have gone on for a job or a hook. Starting afresh spares a short call its work.
        recorder.saves.rest();
    }
    // A process that begins a call for another one to run, and watches no files, is about to end.
    let stays = call.detached != Some(true) || recorder.scanner.is_watching();
    let agent = event.agent.as_ref().filter(|_| stays);
    if let Some(agent) = agent {
        recorder
            .monitor
            .watch(location.home.shared_disk(), agent, &location.root);
    }
    let is_watching = recorder.scanner.is_watching();
    if is_resident && !is_watching {
        recorder.saves.poll.add(at_stake(location, description));
    }
    // A command may also overwrite what it does not name.
    let polls_widely = is_resident && !recorder.scanner.follows_events() && event.paths.is_none();
    if polls_widely {
        recorder.saves.wide_poll.add([RelPath::default()]);
    }
    let polls = polls_widely || !recorder.saves.poll.is_empty();
    if agent.is_some() || recorder.scanner.follows_events() || polls {
        recorder.saves.start(first_save_after, is_watching);
    }
    jobs::watch(transaction.reader());
}

/// The paths in the workspace that a call declares, or that its command is known to write or destroy.
fn at_stake(location: &Location, description: &Described) -> Vec<RelPath> {
    if let Some(declared) = &description.event.paths {
        return declared.clone();
    }
    let targets = description.targets(location.disk());
    let places = targets
        .iter()
        .flat_map(|target| location.places_of(&target.path).unwrap_or_default());
    let inside = places.filter_map(|place| RelPath::within(&location.root, &place));
    inside
        .chain(description.event.named.iter().cloned())
        .collect()
}

/// Has those threads follow the hooks that run at a turn's end, in a process that stays.
pub fn follow_other_hooks(transaction: &mut Transaction) {
    let location = transaction.location();
    let aftermath = &transaction.state().calls.aftermath;
    let call = aftermath.call.as_ref().filter(|_| aftermath.has_files());
    let agent = call.and_then(|call| call.begin.agent.clone());
    let recorder = transaction.recorder();
    if let Some(agent) = agent
        && recorder.scanner.is_watching()
        && !recorder.monitor.is_watching(agent.pid)
    {
        recorder
            .monitor
            .watch(location.home.shared_disk(), &agent, &location.root);
        recorder.saves.start(Duration::ZERO, true);
    }
}

/// Saves what the call may destroy. Returns a notice for whatever could not be saved.
fn protect_call(
    transaction: &mut Transaction,
    description: &Described,
    event: &mut CallBegin,
    to_probe: &mut Vec<PathBuf>,
) -> Result<Vec<Notice>> {
    let location = transaction.location();
    let mut notices = Vec::new();
    if event.paths.is_none() {
        notices = targets::update_mirrors(transaction)?;
    }
    let saved = targets::save(transaction, &description.targets(location.disk()))?;
    event.saved = saved.outside;
    notices.extend(saved.notice);
    // What is saved is compared in full, and needs no probe.
    to_probe.retain(|path| {
        let path = location.disk().resolve(path).unwrap_or_default();
        !saved
            .places
            .iter()
            .any(|place| path.starts_with(place) || place.starts_with(&path))
    });
    Ok(notices)
}

/// Names the valuable files that the call destroys unrecorded. Edits of one file are named once a turn.
fn warn_of_losses(reader: Reader, description: &Described, event: &CallBegin) -> Option<Notice> {
    let targets = description.targets(reader.disk());
    let turn_began = reader.state.turn(event.turn)?.time.nanos();
    let warning = unsaved::warning(reader, targets, turn_began)?;
    let is_repeated_edit = event.paths.is_some() && reader.state.warnings.contains(&warning);
    (!is_repeated_edit).then_some(warning)
}

fn check_request_id(id: Option<&str>) -> Result<()> {
    id.map_or(Ok(()), |id| check_id("a request", id))
}

/// The result of beginning a call. `outside` has a notice for each path that is outside the workspace, or could not be saved.
fn answer(
    reader: Reader,
    seq: EventSeq,
    call: &CallBegin,
    outside: &[Notice],
    failure: Option<&Error>,
) -> CallBegun {
    let mut begun = CallBegun {
        seq: seq.0,
        ..CallBegun::default()
    };
    begun.warn(outside.to_vec());
    if !call.is_read_only() {
        begun.warn(notices::root_missing(reader));
        report_gaps(reader, call, failure, &mut begun);
    }
    // Up to here, each warning is about something that the call may change unrecorded.
    begun.protected = begun.warnings.is_empty() && reader.state.files.disabled.is_none();
    begun.warn(notices::standing(reader));
    begun
}

fn refuse_if_open(state: &State, id: &str) -> Result<()> {
    if state.calls.open.iter().any(|open| open.begin.id == id) {
        let message = format!("a call with the id {id:?} is already open; end it first");
        return Err(Error::new(ErrorKind::CallOpen, message));
    }
    Ok(())
}

pub(super) fn turn_to_join(state: &State, call: &Call, is_read_only: bool) -> Result<TurnSeq> {
    let stands = |seq: &TurnSeq| state.turn(*seq).is_some_and(|turn| !turn.undone);
    let of_subagent = call
        .subagent
        .as_ref()
        .and_then(|id| state.calls.subagents.get(id));
    let Some(seq) = call.turn.or(of_subagent.copied().filter(stands)) else {
        let prompt = call.prompt.as_deref().filter(|_| !is_read_only);
        if prompt.is_some_and(|id| !is_current_prompt(state, id)) {
            return Err(no_turn());
        }
        return Ok(state.last_turn().ok_or_else(no_turn)?.seq());
    };
    if !stands(&seq) {
        let message = format!("{seq} is no turn that a call can join");
        return Err(Error::new(ErrorKind::NoTurn, message).with_remedy(Remedy::ListTurns));
    }
    Ok(seq)
}

/// Whether work for the prompt `id` belongs in the newest turn.
fn is_current_prompt(state: &State, id: &str) -> bool {
    let Some(newest) = state.turns.last().filter(|turn| !turn.undone) else {
        return false;
    };
    let is_known =
        state.turn_named(id).is_some() || state.continued_as.iter().any(|known| known == id);
    id.is_empty() || newest.id.is_none() || is_known
}

pub(super) fn no_turn() -> Error {
    Error::new(
        ErrorKind::NoTurn,
        "there is no turn for this call to join; begin a turn first",
    )
}

/// Warns of whatever the call may change that is not recorded.
fn report_gaps(reader: Reader, call: &CallBegin, failure: Option<&Error>, begun: &mut CallBegun) {
    let entered = reader.state.links.entered_by(|turn| turn == call.turn);
    let total_gap = match failure {
        Some(error) => Some(capture_failed(error)),
        None => reader
            .location
            .inner_worktree()
            .filter(|inner| !entered.contains(&inner.under(&reader.location.root)))
            .and_then(|inner| not_recorded(reader, &inner)),
    };
    if let Some(gap) = total_gap {
        let message = format!("this call cannot be undone, since {}", gap.message);
        begun.warn([Notice::new(gap.kind, &message)]);
        begun.failure = Some(message);
    }
    let is_saved = |path: &RelPath| {
        let from_top = reader.location.root_from_top().join(path);
        call.saved
            .as_ref()
            .is_some_and(|saved| saved.targets.contains(&from_top))
    };
    let unsaved = call.paths.iter().flatten().filter(|path| !is_saved(path));
    begun.warn(unsaved.filter_map(|path| not_recorded(reader, path)));
}

fn not_recorded(reader: Reader, path: &RelPath) -> Option<Notice> {
    let why = reader.tree()?.get(path).why_skipped()?;
    let message = format!("{path} is not recorded: {}", why.reason().text);
    Some(Notice::new(NoticeKind::PathNotRecorded, message))
}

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
    // What git has removed shows in its index, which is logged after the files.
    let checks_out = call
        .begin
        .command
        .as_ref()
        .is_some_and(|command| command.checks_out);
    // So does what the person's git has written meanwhile.
    let state = transaction.state();
    let has_git_changed = state.git.last_event.min(state.last_change) > call.place.seq;
    let revised = if (call.has_changes || checks_out || has_git_changed) && !was_closed {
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

/// Closes calls whose end never came. One whose command still runs goes on as a job. Observe the workspace first, or say that this failed.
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
