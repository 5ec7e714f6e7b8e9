//! Undo: taking back a turn and all later ones, in the context and in the files.

use super::choose::{Operation, Record};
use super::settle::Purpose;
use super::token::stale;
use super::workspaces::{OWN, Workspaces};
use super::{also, complete, run_across};
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::history::Selection;
use crate::log::{State, Turn};
use crate::model::{CallSeq, GitChoice, Notice, NoticeKind, RelPath};
use crate::protocol::rewind::{Outcome, Undo};
use crate::record::capture::observe_known;
use crate::record::workspace;
use crate::transaction::{Reader, Shared};

pub fn undo(session: &Shared, undo: &Undo) -> Result<Outcome> {
    if !session.location().is_stored()? {
        // Naming a turn is an error here too.
        find_turn(&State::default(), undo)?;
    }
    if undo.keep_files == Some(true) && undo.keep_context == Some(true) {
        return Err(Error::invalid(
            "with both the files and the context kept, there is nothing to undo",
        ));
    }
    let named = undo.also.as_deref().unwrap_or_default();
    if undo.keep_files == Some(true) && !named.is_empty() {
        return Err(Error::invalid(
            "with the files kept, no path can be returned too",
        ));
    }
    let choices = undo.choices();
    let find = |workspaces: &mut Workspaces| {
        let (firsts, completes) = match find_first_turns(workspaces, undo) {
            Err(_) if choices.plan.is_some() => return Err(stale()),
            found => found?,
        };
        let spanned: Vec<_> = firsts.iter().map(|(index, _)| *index).collect();
        let is_named = |index: &&usize| !workspaces.paths_for(**index, &spanned, named).is_empty();
        let is_alone = spanned.iter().filter(is_named).count() < 2;
        let mut concerns = Vec::new();
        for (index, first) in firsts {
            let also = workspaces.paths_for(index, &spanned, named);
            let target = Target {
                also: workspaces.reader(index).location.all_inside(&also)?,
                first,
                completes,
                is_alone,
                is_observed: index == OWN && undo.is_observed == Some(true),
            };
            concerns.push((index, Purpose::Undo(target.first.seq()), target));
        }
        Ok(concerns)
    };
    let mut outcome = run_across(session, &choices, find, |transaction, target, closed| {
        let also = &target.also;
        // The account includes what is on disk, and not yet in the log.
        if !target.is_observed || !also.is_empty() {
            observe_known(transaction)?;
        }
        let reader = transaction.reader();
        let mut operation = if target.completes {
            complete::choose(reader, undo, also, target.is_alone)?
        } else {
            Some(choose(reader, undo, &target.first, closed)?)
        };
        if let Some(operation) = operation.as_mut().filter(|_| !also.is_empty()) {
            also::add(reader, &target.first, also, operation)?;
        }
        Ok(operation)
    })?;
    if undo.keep_files != Some(true) && outcome.completes.is_none() {
        suggest_if_empty(session, &mut outcome);
    }
    Ok(outcome)
}

/// What a request is about in one workspace.
#[derive(Clone)]
struct Target {
    first: Turn,
    /// The last undo has taken the turns already.
    completes: bool,
    /// The further paths to return.
    also: Vec<RelPath>,
    /// The further paths lie in one workspace.
    is_alone: bool,
    /// Another process has just looked at the workspace.
    is_observed: bool,
}

/// The first turn in each workspace that the request spans, and whether it completes the last undo.
fn find_first_turns(
    workspaces: &mut Workspaces,
    undo: &Undo,
) -> Result<(Vec<(usize, Turn)>, bool)> {
    let undone = complete::find(workspaces, undo)?;
    if !undone.is_empty() {
        return Ok((undone, true));
    }
    match find_turn(workspaces.reader(OWN).state, undo)? {
        Some(first) => Ok((workspaces.of_turns(first)?, false)),
        None => Ok((Vec::new(), false)),
    }
}

/// Chooses the work of the turn `first`, and of every later one that is not undone.
fn choose(reader: Reader, undo: &Undo, first: &Turn, closed: &[CallSeq]) -> Result<Operation> {
    let Some(mut rewind) = reader.state.rewind_from(first.seq()) else {
        let message = format!("turn {} is missing from the surface", first.seq());
        return Err(Error::damaged(message));
    };
    if undo.keep_context == Some(true) {
        rewind = rewind.of_files_alone();
    }
    let selection = Selection::turns_from(reader.state, first);
    let mut operation = Operation::of_work(reader, Record::Undo(rewind), &selection, closed)?;
    operation.turns = selection.turns().to_vec();
    operation.notices.extend(head_notice(reader, first));
    operation.keep_files = undo.keep_files.unwrap_or_default();
    operation.keep_jobs = undo.keep_jobs.unwrap_or_default();
    operation.git_choice = undo.git.or(reader.settings.git);
    // The context alone can go back whatever has happened in git.
    if operation.keep_files && undo.git != Some(GitChoice::Undo) {
        operation.ignore_git();
    }
    Ok(operation)
}

/// Names the turn that the person may have meant, if the undo has found nothing to write.
fn suggest_if_empty(session: &Shared, outcome: &mut Outcome) {
    let is_empty = outcome.files.is_empty()
        && outcome.folders.is_empty()
        && outcome.outside.is_empty()
        && outcome.git.is_empty();
    let is_explained = !outcome.conflicts.is_empty() || !outcome.unprotected.is_empty();
    if is_empty && !is_explained {
        // The undo has been done, so a failure here must not hide its outcome.
        let last = workspace::last_change(session).unwrap_or_default();
        let undone = &outcome.turns;
        outcome.suggestion = last.filter(|last| {
            last.session != outcome.session || undone.iter().all(|turn| turn.seq != last.seq)
        });
    }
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
        (Some(seq), None) => state
            .turn(seq)
            .ok_or_else(|| missing(format!("number {seq}")))?,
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
        return Err(
            Error::new(ErrorKind::NoTurn, format!("turn {seq} is undone already"))
                .with_remedy(Remedy::Redo(seq.0)),
        );
    }
    if turn.compacted {
        let message = format!(
            "compaction has replaced the message of turn {seq}, so only its files can be taken back"
        );
        return Err(Error::new(ErrorKind::Compacted, message).with_remedy(Remedy::Revert(seq.0)));
    }
    Ok(Some(turn))
}

/// Says so if HEAD has moved since a turn of format 1 began. That format tells no more of git.
fn head_notice(reader: Reader, turn: &Turn) -> Option<Notice> {
    let then = turn.head.as_ref()?;
    let now = reader.scanner.git_head().filter(|now| now != then)?;
    let message = format!(
        "git's HEAD has moved from {then} to {now}; undo restores files and leaves HEAD where it is"
    );
    Some(Notice::new(NoticeKind::HeadMoved, message))
}
