//! Beginning a call: finding its turn, capturing and saving before it, and warning of what is not saved.

use std::path::PathBuf;

use super::check_request_id;
use super::follow::follow;
use super::probes;
use super::targets;
use super::unsaved;
use crate::attribution::HeadStart;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::home::check_id;
use crate::log::event::{Body, CallBegin};
use crate::log::{OpenCall, State};
use crate::model::{CallSeq, EventSeq, Notice, NoticeKind, RelPath, TurnSeq};
use crate::protocol::call::{Call, CallBegun};
use crate::record::attribute::birth_mark;
use crate::record::capture::{capture_for_call, observe_head_start};
use crate::record::describe::Described;
use crate::record::notices::{self, capture_failed};
use crate::transaction::Shared;
use crate::transaction::{Reader, Transaction};

const BEGAN_TOO_LATE: &str =
    "a call cannot be undone, since its tool may have started before the workspace was saved";

/// Captures the workspace, and logs that a call begins. A request that comes again gets the same answer.
pub fn begin(session: &Shared, call: &Call, description: &Described) -> Result<CallBegun> {
    check_id("a call", &call.id)?;
    check_request_id(call.request_id.as_deref())?;
    check_request_id(call.holder.as_deref())?;
    let (described, outside) = (&description.event, &description.outside);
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
        let mut to_probe = description.to_probe.clone();
        allow_for_head_start(transaction, call, &mut event);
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
        let command = event.command.as_ref();
        if command.is_some_and(|command| command.builds || !command.is_known) {
            to_probe.extend(probes::package_folders(transaction.reader()));
        }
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

/// Has the next capture hold back what the call's tool may have changed already, if it may be running.
fn allow_for_head_start(transaction: &mut Transaction, call: &Call, event: &mut CallBegin) {
    let Some((made, passed)) = call.made.zip(call.passed) else {
        return;
    };
    let head_start = HeadStart::new(event.clone(), made.file_clock, passed);
    if let Some(agent) = &mut event.agent
        && head_start.since == made.file_clock
    {
        agent.clock = made.process_clock;
    }
    transaction.head_start = Some(head_start);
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

/// The result of beginning a call. `outside` has a notice for each path that is outside the
/// workspace, or could not be saved.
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

/// The turn that a call belongs to: the one that it names, its subagent's, or else the newest.
pub fn turn_to_join(state: &State, call: &Call, is_read_only: bool) -> Result<TurnSeq> {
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

pub fn no_turn() -> Error {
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
