//! Completing the last undo: taking back what it has left, and no further turn.
//!
//! It is logged as an undo that hides nothing, and names the one that it completes. The two are
//! one entry on the redo stack.

use std::path::PathBuf;

use super::choose::{Operation, Record};
use super::parts::Part;
use super::workspaces::{OWN, Workspaces};
use crate::error::{Error, Remedy, Result};
use crate::git;
use crate::history::{Account, Selection, UndoWrites};
use crate::log::event::Rewind;
use crate::log::{ActiveRewind, State, Turn};
use crate::model::{GitChoice, RelPath};
use crate::plan::OnConflict;
use crate::protocol::rewind::Undo;
use crate::transaction::Reader;

/// The newest undo that can be redone, and the first turn that it took.
fn last_undo(state: &State) -> Option<(&ActiveRewind, &Turn)> {
    let last = state.rewinds.last()?;
    Some((last, state.turn(*last.turns.first()?)?))
}

/// The first turn of the last undo in each of its workspaces, if the request is to complete that.
///
/// With `also` it always is, so that a mistyped path never costs a turn. With git alone it is only
/// if work in git was left, so that asking twice takes back two turns.
pub fn find(workspaces: &mut Workspaces, undo: &Undo) -> Result<Vec<(usize, Turn)>> {
    let has_also = undo.also.as_ref().is_some_and(|named| !named.is_empty());
    let may_complete = has_also || undo.git == Some(GitChoice::Undo);
    if undo.seq.is_some() || undo.id.is_some() || !may_complete {
        return Ok(Vec::new());
    }
    let own = workspaces.reader(OWN).state;
    if last_undo(own).is_none() {
        let follows_an_undo = own.turns.last().is_some_and(|turn| turn.undone);
        if follows_an_undo && has_also {
            return Err(refusal("work has gone on since the last undo"));
        }
        return Ok(Vec::new());
    }
    let mut completes = has_also;
    let mut firsts = Vec::new();
    for index in workspaces.of_last_undo()? {
        let reader = workspaces.reader(index);
        if let Some((last, first)) = last_undo(reader.state) {
            completes = completes || asks_for_git_left(reader, undo, last, first)?;
            firsts.push((index, first.clone()));
        }
    }
    if !completes {
        workspaces.notices.clear();
        firsts.clear();
    }
    Ok(firsts)
}

/// Chooses what the last undo has left in git, if that is asked for. The files come from `also`.
pub fn choose(
    reader: Reader,
    undo: &Undo,
    also: &[RelPath],
    is_alone: bool,
) -> Result<Option<Operation>> {
    // Settling may have found new work of a call, which leaves nothing to complete.
    let Some((last, first)) = last_undo(reader.state) else {
        return Ok(None);
    };
    let takes_git = asks_for_git_left(reader, undo, last, first)?;
    let account = Account::since(reader.log, first.place)?;
    // To name the root is also to ask for git, and for what is left in the workspaces below it.
    let may_be_empty = |path: &RelPath| path.is_root() && (takes_git || !is_alone);
    for named in also.iter().filter(|path| !may_be_empty(path)) {
        if !account.differences().any(|(path, _)| named.covers(path)) {
            return Err(refusal(&format!(
                "the last undo has left nothing at {named}"
            )));
        }
    }

    let mut operation = work_in_git(reader, last, first)?;
    if takes_git {
        operation.git_choice = Some(GitChoice::Undo);
    } else {
        // A question that has been answered is not asked again.
        let keeps = |choice: &GitChoice| *choice == GitChoice::Keep;
        operation.git_choice = undo.git.filter(keeps).or(last.git.filter(keeps));
        operation.outside.reversals.clear();
        operation.outside.targets.clear();
    }
    Ok(Some(operation))
}

/// Fails if completing the last undo would remove a worktree in which that undo has written. One
/// redo could not both bring the worktree back and write in it.
pub fn require_redoable(parts: &[Part]) -> Result<()> {
    let Some(first) = parts.first() else {
        return Ok(());
    };
    let (operation, reader) = (&first.operation, first.transaction.reader());
    let removed = &first.changes.added_worktrees;
    let completes = matches!(&operation.record, Record::Undo(rewind) if rewind.completes.is_some());
    let takes_git = operation.git_choice == Some(GitChoice::Undo) && !removed.is_empty();
    let Some(last) = reader
        .state
        .rewinds
        .last()
        .filter(|_| completes && takes_git)
    else {
        return Ok(());
    };
    let written = UndoWrites::read(reader.log, last)?.files.into_iter();
    let written = written.map(|write| write.change.path.under(&reader.location.root));
    let others = parts[1..].iter().map(|part| part.location().root.clone());
    let is_removed = |place: PathBuf| removed.iter().any(|folder| place.starts_with(folder));
    if written.chain(others).any(is_removed) {
        return Err(Error::invalid(
            "the last undo has written in a worktree that would go, so nothing was done; redo \
             first, and then take back the turn and git together",
        ));
    }
    Ok(())
}

fn refusal(why: &str) -> Error {
    let message = format!("{why}, so nothing was done; to take back a further turn, name it");
    Error::invalid(message).with_remedy(Remedy::ListTurns)
}

/// The undone turns' work in git, with the targets that they saved in git's own data.
fn work_in_git(reader: Reader, last: &ActiveRewind, first: &Turn) -> Result<Operation> {
    let record = Record::Undo(Rewind::completing(last.place.seq, first.seq()));
    let selection = Selection::of_turns(first, last.turns.clone());
    let work = Operation::of_work(reader, record, &selection, &[])?;
    let mut outside = work.outside;

    outside
        .reversals
        .retain(|saved| saved.change.path.is_in_git());
    outside
        .targets
        .retain(|target| target.below_top().is_in_git());
    Ok(Operation {
        turns: last.turns.clone(),
        git: work.git,
        outside,
        ..Operation::of_files(work.record, Vec::new())
    })
}

/// Whether the request takes back git, and the last undo has left work there that still stands.
fn asks_for_git_left(
    reader: Reader,
    undo: &Undo,
    last: &ActiveRewind,
    first: &Turn,
) -> Result<bool> {
    if undo.git != Some(GitChoice::Undo) || last.git == Some(GitChoice::Undo) {
        return Ok(false);
    }
    let work = work_in_git(reader, last, first)?;
    let if_kept = git::undo::plan(git::undo::Request {
        location: reader.location,
        log: reader.log,
        store: reader.store,
        tree: reader.tree(),
        histories: &work.git,
        files: &[],
        displaced: &[],
        choice: Some(GitChoice::Keep),
        on_conflict: OnConflict::Fail,
        is_redo: false,
    })?;
    Ok(!if_kept.git_left.is_empty() || !work.outside.reversals.is_empty())
}
