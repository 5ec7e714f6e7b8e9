//! Beginning and ending turns.

mod append;
mod late_result;

pub use append::append;

use std::collections::BTreeSet;

use serde_json::json;

use super::baseline::first_snapshot::Need;
use super::call;
use super::capture::{capture, observe};
use super::expiry::expire_if_due;
use super::jobs;
use super::notices::{self, capture_failed};
use super::workspace::{put_back_by_others, put_back_in_other_workspaces};
use crate::error::{Error, Result};
use crate::history::{put_back_before, resumable};
use crate::home::check_id;
use crate::log::event::{Body, Continue, Empty, Message};
use crate::log::{OpenCall, State, Turn};
use crate::model::{Notice, NoticeKind};
use crate::protocol::record::{Origin, Prompt, TurnBegun, TurnEnded};
use crate::protocol::upkeep::Resumable;
use crate::scan::Reach;
use crate::transaction::Shared;
use crate::transaction::Transaction;

pub fn begin(session: &Shared, prompt: Prompt) -> Result<TurnBegun> {
    let mut data = json!({"text": prompt.text, "source": {"kind": "user"}});
    if let Some(id) = &prompt.id {
        check_id("a turn", id)?;
        data["id"] = id.clone().into();
    }
    if prompt.origin == Some(Origin::Notification)
        && let Some(continued) = continue_turn(
            session,
            prompt.id,
            prompt.ended_jobs.as_deref().unwrap_or_default(),
        )?
    {
        return Ok(continued);
    }
    if prompt.origin == Some(Origin::Unseen) {
        data["source"]["via"] = "turnback".into();
    }
    if let Some(request) = prompt.request_id {
        check_id("a request", &request)?;
        data["source"]["turnbackRequest"] = request.into();
    }
    if let Some(content) = prompt.content {
        data["content"] = content.into_recordable()?;
    }
    begin_with(session, &Message::from_user(data))
}

/// Takes in a notification. Returns `None` if it must begin a turn: there is none, or the newest is
/// undone for good.
fn continue_turn(
    session: &Shared,
    id: Option<String>,
    ended_jobs: &[String],
) -> Result<Option<TurnBegun>> {
    session.write(|transaction| {
        let ended = jobs::hosted_as(transaction.state(), ended_jobs);
        if !ended.is_empty() {
            observe(transaction, Reach::Changed)?;
            jobs::log_ends(transaction, &ended)?;
        }
        // An undo stops jobs, and the notice of that must not end the chance to redo.
        let can_redo = !transaction.state().rewinds.is_empty();
        let newest = transaction.state().turns.last();
        let Some(seq) = newest
            .filter(|turn| !turn.undone || can_redo)
            .map(|turn| turn.seq().0)
        else {
            return Ok(None);
        };
        if let Some(id) = id.filter(|id| !transaction.state().continued_as.contains(id)) {
            transaction.append(Body::Continue(Continue { id }))?;
        }
        Ok(Some(TurnBegun {
            seq,
            ..TurnBegun::default()
        }))
    })
}

fn begin_with(session: &Shared, message: &Message) -> Result<TurnBegun> {
    let begun = session.write_capturing(|transaction, failure| {
        let mut begun = TurnBegun::default();
        if begun_already(transaction.state(), message).is_none() {
            transaction.note_activity()?;
            close_turn(transaction, Reach::EverywhereWithNewScope, failure)?;
            if failure.is_none() {
                expire_if_due(transaction)?;
            }
            transaction.pin_scope()?;
            transaction.append(Body::Message(message.clone()))?;
        }
        let state = transaction.state();
        if let Some(turn) = begun_already(state, message).or(state.turns.last()) {
            begun.seq = turn.seq().0;
            begun.stayed.clone_from(&turn.stayed);
            begun.undone_elsewhere = put_back_by_others(transaction.location(), turn);
            let mut undone = BTreeSet::from_iter(put_back_before(transaction.log(), turn)?);
            undone.extend(begun.undone_elsewhere.iter().cloned());
            undone.extend(put_back_in_other_workspaces(transaction.location(), turn));
            let since_last_prompt = |seq| {
                let time = state.turn(seq).map(|earlier| earlier.time);
                seq < turn.seq() && time >= turn.previous_prompt
            };
            begun.entered = state.links.entered_by(since_last_prompt);
            begun.undone = undone.into_iter().collect();
        }
        begun.warn(notices::standing(transaction.reader()));
        begun.warn(notices::root_missing(transaction.reader()));
        begun.warn(failure.map(capture_failed));
        if transaction.state().stored_bytes() > transaction.settings().max_store_bytes() {
            let message = "this session alone is larger than `max_store_bytes`; start a new \
                           one, or exclude large files";
            begun.warn([Notice::new(NoticeKind::OverBudget, message)]);
        }
        notices::keep(transaction, &begun.notices)?;
        Ok(begun)
    })?;
    session.start_gc_if_due();
    Ok(begun)
}

/// The turn that this very message has begun, if it comes a second time. A prompt's id is free
/// again once its turn is undone, but a request is never carried out twice.
fn begun_already<'a>(state: &'a State, message: &Message) -> Option<&'a Turn> {
    let by_request = message.request().and_then(|request| {
        let mut turns = state.turns.iter();
        turns.rfind(|turn| turn.request.as_deref() == Some(request))
    });
    let by_id = || state.turn_named(message.id()?).filter(|turn| !turn.undone);
    by_request.or_else(by_id)
}

pub fn end(session: &Shared) -> Result<TurnEnded> {
    if !session.location().is_stored()? {
        return Ok(TurnEnded::default());
    }
    session.write_capturing(|transaction, failure| {
        call::follow_other_hooks(transaction);
        close_turn(transaction, Reach::Everywhere, failure)?;
        transaction.append(Body::TurnEnd(Empty {}))?;
        let state = transaction.state();
        let last = state.last_turn().map(Turn::seq);
        let mut ended = TurnEnded {
            entered: state.links.entered_by(|turn| Some(turn) == last),
            ..TurnEnded::default()
        };
        ended.warn(failure.map(capture_failed));
        notices::keep(transaction, &ended.notices)?;
        Ok(ended)
    })
}

/// Marks the session as finished, and returns its summary.
pub fn finish(session: &Shared) -> Result<Option<Resumable>> {
    session.require_stored()?;
    session.write(|transaction| {
        if !transaction.state().finished {
            transaction.append(Body::Finish(Empty {}))?;
        }
        resumable(transaction.log(), &transaction.settings().test_commands)
    })
}

/// Sweeps the whole workspace, and closes the calls that do not outlive their turn.
fn close_turn(transaction: &mut Transaction, reach: Reach, failure: Option<&Error>) -> Result<()> {
    capture(transaction, reach, None, Need::Paths(&[]), failure)?;
    let open = transaction.state().calls.open.iter();
    let closing: Vec<_> = open
        .filter(|call| !call::outlives_turn(transaction.reader(), call))
        .map(OpenCall::seq)
        .collect();
    call::abandon(transaction, &closing, failure.is_some())
}
