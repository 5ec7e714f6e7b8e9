//! Bringing back the files of an undone turn, as a turn of its own.

use std::collections::HashSet;

use super::operation::Operation;
use super::perform;
use super::schedule::Record;
use super::settle::settle_calls;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::history::{Selection, Work, newest_turn, turn_page};
use crate::model::{Change, EventSeq, Notice, NoticeKind, PathNoteKind, Reason};
use crate::plan::Reversal;
use crate::protocol::review::{Author, Page, TurnInfo};
use crate::protocol::rewind::{Choices, Outcome, OutcomeStatus, Redo};
use crate::protocol::turn::Suggestion;
use crate::record::capture::observe;
use crate::record::workspace;
use crate::scan::Reach;
use crate::transaction::Shared;
use crate::transaction::Transaction;

const MAX_TURNS_TRIED: usize = 8;

pub fn bring_back(session: &Shared, seq: EventSeq, choices: &Choices) -> Result<Outcome> {
    let mut outcome = write_again(session, seq, choices)?;
    if outcome.status != OutcomeStatus::Done && !outcome.conflicts.is_empty() {
        let paths: HashSet<_> = outcome.conflicts.iter().map(|note| &note.path).collect();
        let is_basis = |turn: &TurnInfo| {
            let is_earlier = turn.session == outcome.session && turn.seq < seq.0;
            is_earlier
                && turn.state.is_undone()
                && turn.files.iter().any(|file| paths.contains(&file.path))
        };
        if let Some(basis) = session
            .read(|reader| newest_turn(reader.log, is_basis))?
            .flatten()
        {
            let message = format!(
                "turn {} changed these files earlier, and is undone too; bring it back first",
                basis.seq
            );
            outcome.warn([Notice::new(NoticeKind::BuildsOnUndone, message)]);
        }
    }
    Ok(outcome)
}

/// The newest undone turn whose changes are not there.
pub fn suggest(session: &Shared) -> Result<Option<Suggestion>> {
    match find_suggestion(session) {
        // A preview logs what it has seen, and that write may have been cut short.
        Err(error) if error.kind() == ErrorKind::Io => Err(error),
        found => Ok(found.unwrap_or_default()),
    }
}

fn find_suggestion(session: &Shared) -> Result<Option<Suggestion>> {
    let mut already_back = Vec::new();
    while already_back.len() < MAX_TURNS_TRIED {
        let is_own = |id: &str| id == session.location().id;
        let found = workspace::suggest(session, |turn| {
            turn.has_changes()
                && turn.state.is_undone()
                && !(is_own(&turn.session) && already_back.contains(&turn.seq))
        })?;
        let Some(turn) = found.as_ref().filter(|turn| is_own(&turn.session)) else {
            return Ok(found);
        };
        let preview = write_again(
            session,
            EventSeq(turn.seq),
            &Redo::new().dry_run(true).choices(),
        )?;
        if preview.status != OutcomeStatus::Nothing {
            return Ok(found);
        }
        already_back.push(turn.seq);
    }
    Ok(None)
}

fn write_again(session: &Shared, seq: EventSeq, choices: &Choices) -> Result<Outcome> {
    session.require_stored()?;
    perform::run(session, choices, |transaction| {
        let selection = Selection::of_event(transaction.log(), seq)?;
        let mut turns = selection
            .turns()
            .iter()
            .filter_map(|&turn| transaction.state().turn(turn));
        if !turns.any(|turn| turn.undone) {
            let error = Error::new(ErrorKind::NoTurn, format!("{seq} is not undone"));
            return Err(error.with_remedy(Remedy::ListTurns));
        }
        settle_calls(transaction, choices, None)?;
        observe(transaction, Reach::Changed)?;
        let record = Record::Turn {
            by: Author::Redo,
            words: format!(
                "Brought back the changes of the undone {} {seq}",
                selection.noun()
            ),
        };
        let mut operation = Operation::new(record, opposites(transaction, &selection)?);
        operation.turns = selection.turns().to_vec();
        operation.call = selection.one_call();
        name_what_stays(transaction, seq, &mut operation)?;
        Ok(Some(operation))
    })
}

/// To make a change again is to take back its opposite.
fn opposites(transaction: &Transaction, selection: &Selection) -> Result<Vec<Reversal>> {
    let made = Work::read(transaction.log(), selection, &[])?.files.timed;
    let Some(end) = made.last().map(|last| last.seq.next()) else {
        return Ok(Vec::new());
    };
    // Undo stopped at what was not recorded, so what came before that was never taken back.
    let mut left_by_undo = HashSet::new();
    let mut reversals = Vec::new();
    for timed in made.into_iter().rev() {
        let Change {
            path,
            before,
            after,
            ..
        } = timed.change;
        if before.is_skipped() || after.is_skipped() {
            left_by_undo.insert(path);
        } else if !left_by_undo.contains(&path) {
            reversals.push(Reversal::certain(Change::new(path, after, before), end));
        }
    }
    Ok(reversals)
}

/// Only the recorded workspace is written.
fn name_what_stays(
    transaction: &Transaction,
    seq: EventSeq,
    operation: &mut Operation,
) -> Result<()> {
    let mut page = turn_page(
        transaction.log(),
        &Page::newest(1).before(seq.next().0),
        &[],
    )?;
    let Some(turn) = page.turns.pop().filter(|turn| turn.seq == seq.0) else {
        return Ok(());
    };
    let reason = Reason::new(
        PathNoteKind::Outside,
        "only files in the recorded workspace are brought back",
    );
    operation.unrecorded = turn
        .outside
        .iter()
        .map(|file| reason.at(&file.path))
        .collect();
    for work in turn.git {
        let message = format!(
            "the turn also {}; {} stays as it is",
            work.did.join(", "),
            work.path
        );
        operation
            .notices
            .push(Notice::new(NoticeKind::GitKept, message));
    }
    Ok(())
}
