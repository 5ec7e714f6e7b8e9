//! Redo: taking back the newest undo, or bringing back the files of any undone turn.

use std::collections::{HashMap, HashSet};

use super::choose::{Operation, Record};
use super::settle::Purpose;
use super::workspaces::{OWN, Workspaces, left_as_it_is};
use super::{report, run, run_across};
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::history::{Selection, UndoWrites, Work, newest_turn};
use crate::log::{Log, State};
use crate::model::{Change, EventSeq, GitChoice, Notice, NoticeKind, PathNoteKind, Reason};
use crate::plan::{Reversal, renamed_paths};
use crate::protocol::review::{Author, TurnInfo};
use crate::protocol::rewind::{Choices, GitWork, Outcome, OutcomeStatus, Redo};
use crate::protocol::turn::Suggestion;
use crate::record::workspace;
use crate::transaction::{Reader, Shared};

const MAX_TURNS_TRIED: usize = 8;

pub fn redo(session: &Shared, redo: &Redo) -> Result<Outcome> {
    let choices = redo.choices();
    if let Some(seq) = redo.seq {
        return bring_back(session, seq, &choices);
    }
    let find = |workspaces: &mut Workspaces| {
        if workspaces.reader(OWN).state.rewinds.is_empty() {
            return Ok(Vec::new());
        }
        let spanned = workspaces.of_last_undo()?.into_iter();
        Ok(spanned.map(|index| (index, Purpose::Redo, ())).collect())
    };
    let mut outcome = run_across(session, &choices, find, |transaction, (), _| {
        choose_newest_undo(transaction.log())
    })?;
    if outcome.status == OutcomeStatus::Nothing {
        outcome.suggestion = suggest(session)?;
    }
    Ok(outcome)
}

/// Chooses what the newest undo wrote.
fn choose_newest_undo(log: &Log) -> Result<Option<Operation>> {
    // Settling may have found new work of a call, which leaves nothing to redo.
    let Some(undo) = log.state().rewinds.last() else {
        return Ok(None);
    };
    let writes = UndoWrites::read(log, undo)?;
    Ok(Some(Operation {
        turns: undo.turns.clone(),
        git: writes.git,
        git_choice: Some(GitChoice::Undo),
        outside: writes.outside,
        notices: report::stay_stopped(log, undo.place)?,
        ..Operation::of_files(Record::Redo(undo.place.seq), writes.files)
    }))
}

/// Brings back the files of the undone turn or call `seq`, as a turn of its own.
fn bring_back(session: &Shared, seq: EventSeq, choices: &Choices) -> Result<Outcome> {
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
            .read(|reader| newest_turn(reader.location, reader.log, is_basis))?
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
fn suggest(session: &Shared) -> Result<Option<Suggestion>> {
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
    let find = |reader: Reader| {
        let selection = Selection::of_event(reader.log, seq)?;
        if !selection.has_undone_turn(reader.state) {
            let error = Error::new(
                ErrorKind::NoTurn,
                format!("{} {seq} is not undone", selection.noun()),
            );
            return Err(error.with_remedy(Remedy::ListTurns));
        }
        Ok(Some((Purpose::NewTurn, selection)))
    };
    run(session, choices, find, |transaction, selection, _| {
        let noun = selection.noun();
        let record = Record::Turn {
            by: Author::Redo,
            words: format!("Brought back the changes of the undone {noun} {seq}"),
            reverts: None,
        };
        let mut work = Work::read(transaction.log(), &selection, &[])?;
        // Without its `.git`, a worktree would come back as a heap of files.
        work.drop_checkouts();
        let mut operation = Operation::of_files(record, opposites(&work));
        operation.turns = selection.turns().to_vec();
        operation.call = selection.one_call();
        name_what_stays(transaction.state(), &selection, work, &mut operation);
        Ok(Some(operation))
    })
}

/// The opposites of the selected changes. Taking those back makes the changes again.
fn opposites(work: &Work) -> Vec<Reversal> {
    let made = &work.files.timed;
    let Some(end) = made.last().map(|last| last.seq.next()) else {
        return Vec::new();
    };
    // Undo stopped at what was not recorded, so what came before that was never taken back.
    let mut left_by_undo = HashSet::new();
    let mut reversals: Vec<Reversal> = Vec::new();
    let mut latest = HashMap::new();
    let net = work.files.net();
    let renamed = renamed_paths(net.changes());
    for timed in made.iter().rev() {
        let Change {
            path,
            before,
            after,
            ..
        } = timed.change.clone();
        if (before.is_skipped() || after.is_skipped()) && !renamed.contains(&path) {
            left_by_undo.insert(path);
            continue;
        }
        if left_by_undo.contains(&path) {
            continue;
        }
        // Changes that follow each other count as one, so that a chain of renames is one rename.
        let later = latest
            .get(&path)
            .and_then(|&index: &usize| reversals.get_mut(index));
        if let Some(later) = later.filter(|later| later.change.after == after) {
            later.change.after = before;
        } else {
            latest.insert(path.clone(), reversals.len());
            reversals.push(Reversal::certain(Change::new(path, after, before), end));
        }
    }
    reversals
}

/// Names what is not brought back: the work outside the recorded workspace, in git, and in other
/// workspaces.
fn name_what_stays(state: &State, selection: &Selection, work: Work, operation: &mut Operation) {
    let text = "only files in the recorded workspace are brought back";
    let reason = Reason::new(PathNoteKind::Outside, text);
    let outside = work.outside.files().into_iter();
    operation.unrecorded = outside.map(|file| reason.at(&file.path)).collect();
    for GitWork { did, path, .. } in work.git.into_summary() {
        let (noun, did) = (selection.noun(), did.join(", "));
        let message = format!("the {noun} also {did}; {path} stays as it is");
        operation
            .notices
            .push(Notice::new(NoticeKind::GitKept, message));
    }
    for root in state.links.entered_by(|turn| selection.has_turn(turn)) {
        let why = "this covers one workspace; do the same there";
        operation.notices.push(left_as_it_is(&root, why));
    }
}
