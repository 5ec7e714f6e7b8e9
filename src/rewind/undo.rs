//! Undo and redo: which changes each takes back.

use super::bring_back::{self, bring_back};
use super::operation::Operation;
use super::perform::{self, stale};
use super::schedule::Record;
use super::settle::settle_calls;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::history::{Selection, UndoWrites};
use crate::log::{State, Turn};
use crate::model::{GitChoice, Notice, NoticeKind};
use crate::protocol::rewind::{Outcome, OutcomeStatus, Redo, Undo};
use crate::record::workspace;
use crate::transaction::Shared;
use crate::transaction::Transaction;

pub fn undo(session: &Shared, undo: &Undo) -> Result<Outcome> {
    let mut outcome = undo_turns(session, undo)?;
    let is_empty = outcome.files.is_empty()
        && outcome.folders.is_empty()
        && outcome.outside.is_empty()
        && outcome.git.is_empty();
    let is_explained = !outcome.conflicts.is_empty()
        || !outcome.unprotected.is_empty()
        || undo.keep_files == Some(true);
    if is_empty && !is_explained {
        // The undo has been done, so a failure here must not hide its outcome.
        let last = workspace::last_change(session).unwrap_or_default();
        let undone = &outcome.turns;
        outcome.suggestion = last.filter(|last| {
            last.session != outcome.session || undone.iter().all(|turn| turn.seq != last.seq)
        });
    }
    Ok(outcome)
}

fn undo_turns(session: &Shared, undo: &Undo) -> Result<Outcome> {
    if !session.location().is_stored()? {
        // Naming a turn is an error here too.
        find_turn(&State::default(), undo)?;
    }
    if undo.keep_files == Some(true) && undo.keep_context == Some(true) {
        return Err(Error::invalid(
            "with both the files and the context kept, there is nothing to undo",
        ));
    }
    let choices = undo.choices();
    perform::run(session, &choices, |transaction| {
        let turn = match find_turn(transaction.state(), undo) {
            Ok(Some(turn)) => turn.clone(),
            Ok(None) => return Ok(None),
            Err(_) if choices.plan.is_some() => return Err(stale()),
            Err(error) => return Err(error),
        };
        let closing = settle_calls(transaction, &choices, Some(turn.seq()))?;
        let Some(mut rewind) = transaction.state().rewind_from(turn.seq()) else {
            return Err(Error::damaged(format!(
                "turn {} is missing from the surface",
                turn.seq()
            )));
        };
        if undo.keep_context == Some(true) {
            rewind = rewind.of_files_alone();
        }
        let selection = Selection::turns_from(transaction.state(), &turn);
        let mut operation =
            Operation::reversing(transaction, Record::Undo(rewind), &selection, &closing)?;
        operation.turns = selection.turns().to_vec();
        operation.notices.extend(head_notice(transaction, &turn));
        operation.keep_files = undo.keep_files.unwrap_or_default();
        // The context alone can go back whatever has happened in git.
        if !operation.keep_files || undo.git == Some(GitChoice::Undo) {
            operation.git.choice = undo.git.or(transaction.settings().git);
        } else {
            operation.git.histories.by_repository.clear();
        }
        operation.keep_jobs = undo.keep_jobs.unwrap_or_default();
        Ok(Some(operation))
    })
}

/// The first turn to undo. Returns `None` if the last one is meant and there is none.
fn find_turn<'a>(state: &'a State, undo: &Undo) -> Result<Option<&'a Turn>> {
    let missing = |name: String| {
        Error::new(ErrorKind::NoTurn, format!("{name} is no visible turn"))
            .with_remedy(Remedy::ListTurns)
    };
    let turn = match (undo.seq, &undo.id) {
        (Some(_), Some(_)) => {
            return Err(Error::invalid(
                "name the turn by its seq or by its id, not both",
            ));
        }
        (Some(seq), None) => state.turn(seq).ok_or_else(|| missing(seq.to_string()))?,
        (None, Some(id)) => state
            .turn_named(id)
            .ok_or_else(|| missing(format!("{id:?}")))?,
        (None, None) => match state.last_turn() {
            Some(turn) => turn,
            None => return Ok(None),
        },
    };
    let seq = turn.seq();
    if turn.undone {
        return Err(Error::new(
            ErrorKind::NoTurn,
            format!("{seq} is no visible turn: it is undone already"),
        )
        .with_remedy(Remedy::Redo(seq.0)));
    }
    if turn.compacted {
        let message = format!(
            "compaction has replaced the message of turn {seq}, so only its files can be taken back"
        );
        return Err(Error::new(ErrorKind::Compacted, message).with_remedy(Remedy::Revert(seq.0)));
    }
    Ok(Some(turn))
}

/// Format 1 tells no more of git than this.
fn head_notice(transaction: &Transaction, turn: &Turn) -> Option<Notice> {
    let then = turn.head.as_ref()?;
    let now = transaction
        .reader()
        .scanner
        .git_head()
        .filter(|now| now != then)?;
    let message = format!(
        "git's HEAD has moved from {then} to {now}; undo restores files and leaves HEAD where it is"
    );
    Some(Notice::new(NoticeKind::HeadMoved, message))
}

pub fn redo(session: &Shared, redo: &Redo) -> Result<Outcome> {
    if let Some(seq) = redo.seq {
        return bring_back(session, seq, &redo.choices());
    }
    let mut outcome = redo_newest(session, redo)?;
    if outcome.status == OutcomeStatus::Nothing {
        outcome.suggestion = bring_back::suggest(session)?;
    }
    Ok(outcome)
}

/// Takes back what the newest undo wrote.
fn redo_newest(session: &Shared, redo: &Redo) -> Result<Outcome> {
    let choices = redo.choices();
    perform::run(session, &choices, |transaction| {
        if !transaction.state().rewinds.is_empty() {
            // This may find new work of a call, which leaves nothing to redo.
            settle_calls(transaction, &choices, None)?;
        }
        let Some(rewind) = transaction.state().rewinds.last() else {
            return Ok(None);
        };
        let writes = UndoWrites::read(transaction.log(), rewind)?;
        let mut operation = Operation::new(Record::Redo(rewind.place.seq), writes.files);
        operation.turns.clone_from(&rewind.turns);
        operation.git.choice = Some(GitChoice::Undo);
        operation.git.is_redo = true;
        operation.beyond = writes.outside;
        operation.git.histories = writes.git;
        Ok(Some(operation))
    })
}
