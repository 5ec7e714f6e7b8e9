//! The third stage: planning the writes in git, in the workspace and outside it, as one [`Changes`].

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::choose::Operation;
use super::files;
use super::keep::Keep;
use crate::changes::Changes;
use crate::error::Result;
use crate::history::{displaced, drop_checkout};
use crate::log::event::JobRecord;
use crate::log::outside::shown;
use crate::model::{Change, GitChoice, Notice, NoticeKind, PathNote, PathNoteKind, RelPath};
use crate::plan::{OnConflict, Reversal};
use crate::protocol::rewind::Choices;
use crate::record::committed::is_committed;
use crate::record::jobs;
use crate::transaction::{Reader, Transaction};
use crate::{git, protect};

/// Plans all of an operation's writes in one workspace. The jobs in `stopping` are about to end.
pub fn plan(
    transaction: &mut Transaction,
    operation: &Operation,
    choices: &Choices,
    keep: &Keep,
    stopping: &[JobRecord],
) -> Result<Changes> {
    let location = transaction.location();
    let mut in_git = plan_git(transaction.reader(), operation, choices, &[])?;

    let reversals = without_checkouts(&location.root, operation, &in_git);
    let within_root = |folder: &PathBuf| RelPath::within(&location.root, folder);
    let mut left = keep.inside.clone();
    if operation.git_choice == Some(GitChoice::Undo) {
        left.extend(in_git.added_worktrees.iter().filter_map(within_root));
    }
    let mut limits = files::Limits {
        keep: &left,
        planned_elsewhere: planned_elsewhere(&location.root, location.top(), operation, &in_git),
        leaving: in_git
            .removed_repositories
            .iter()
            .filter_map(within_root)
            .collect(),
        stopping,
    };
    let mut changes = files::plan(transaction, operation, &reversals, choices, &limits)?;

    let pinned = plan_submodules(transaction.reader(), operation, &changes, &mut in_git)?;
    if !pinned.is_empty() {
        limits
            .planned_elsewhere
            .extend(pinned.iter().filter_map(within_root));
        changes = files::plan(transaction, operation, &reversals, choices, &limits)?;
    }

    let reader = transaction.reader();
    if !in_git.applied.git.is_empty() {
        let refusals = only_copies_in_git(reader, operation, choices, &changes)?;
        in_git.conflicts.extend(refusals);
    } else if !operation.is_redo() {
        in_git
            .notices
            .extend(still_committed(reader, operation, &changes));
    }

    let mut outside = Changes::default();
    if !operation.keep_files {
        outside = protect::plan::plan(&protect::plan::Request {
            location,
            store: transaction.store(),
            work: &operation.outside,
            on_conflict: choices.on_conflict,
            keep: &keep.outside,
            steps_inside: &changes.steps,
            ending: &|| jobs::pids_to_stop(stopping),
            deletes: operation.is_redo(),
        })?;
        outside.notices.extend(keep.notice.clone());
    }

    changes.unprotected = still_unprotected(&location.root, changes.unprotected, &in_git, &outside);
    changes.merge(in_git);
    changes
        .conflicts
        .sort_by(|one, other| one.path.cmp(&other.path));
    changes.merge(outside);

    Ok(changes)
}

fn plan_git(
    reader: Reader,
    operation: &Operation,
    choices: &Choices,
    displaced: &[Change],
) -> Result<Changes> {
    git::undo::plan(git::undo::Request {
        location: reader.location,
        log: reader.log,
        store: reader.store,
        tree: reader.tree(),
        histories: &operation.git,
        files: &operation.files,
        displaced,
        choice: operation.git_choice,
        on_conflict: choices.on_conflict,
        is_redo: operation.is_redo(),
    })
}

/// A conflict for each repository that would lose the only copy of a file which the plan for the
/// `files` leaves out: a kept one, or one whose removal counts as the person's.
fn only_copies_in_git(
    reader: Reader,
    operation: &Operation,
    choices: &Choices,
    files: &Changes,
) -> Result<Vec<PathNote>> {
    let first = operation.turns.iter().min();
    let first = first.and_then(|&turn| reader.state.turn(turn));
    let Some(first) = first.filter(|_| !operation.is_redo()) else {
        return Ok(Vec::new());
    };
    let mut displaced = displaced(reader.log, first.place, &files.steps)?;
    if choices.on_conflict == OnConflict::Fail {
        // These may still come back, since the person has yet to choose.
        let open: HashSet<_> = files.conflicts.iter().map(|note| &note.path).collect();
        displaced.retain(|change| !open.contains(&change.path.to_string()));
    }
    if displaced.is_empty() {
        return Ok(Vec::new());
    }
    let mut conflicts = plan_git(reader, operation, choices, &displaced)?.conflicts;
    conflicts.retain(|note| note.kind == PathNoteKind::GitBlocked);
    Ok(conflicts)
}

/// Says so if somebody else has since committed a change that the plan for the `files` takes back.
fn still_committed(reader: Reader, operation: &Operation, files: &Changes) -> Option<Notice> {
    let mut histories = operation.git.by_repository.values();
    if !histories.any(git::History::has_others_commit) {
        return None;
    }
    let edits = files.steps.iter();
    let edits = edits.filter(|step| step.old.content() != step.new.content());
    let held = edits.filter(|step| is_committed(reader, &step.path, &step.old));
    let mut paths = held.map(|step| &step.path);
    let changes = match (paths.next()?, paths.count()) {
        (path, 0) => format!("change to {path}"),
        (_, more) => format!("changes to {} files", more + 1),
    };
    let message = format!("a later commit stays, and still holds the {changes}");
    Some(Notice::new(NoticeKind::GitKept, message))
}

/// Sees to the submodules that `changes` rename, which takes writes in git. Adds those writes, or else
/// the question whether to make them. If git is to stay, returns the places that must not move.
fn plan_submodules(
    reader: Reader,
    operation: &Operation,
    changes: &Changes,
    in_git: &mut Changes,
) -> Result<Vec<PathBuf>> {
    let last_undo = reader.state.rewinds.last();
    let redoes_files_alone =
        operation.is_redo() && last_undo.is_some_and(|undo| undo.git != Some(GitChoice::Undo));
    let Some(renaming) = changes.renaming.as_ref().filter(|_| !redoes_files_alone) else {
        return Ok(Vec::new());
    };
    let tops = reader.state.git.repositories.keys();
    let writes = git::undo::follow_renames(reader.location, tops, renaming)?;
    let can_choose = !operation.git.by_repository.is_empty();
    match operation.git_choice {
        Some(GitChoice::Undo) => in_git.merge(writes),
        None if can_choose && !writes.areas.is_empty() => {
            in_git.can_undo_git |= in_git.conflicts.is_empty();
            let text = "the agent moved a submodule; choose whether to undo git too, or to keep it";
            in_git.add_git_conflict(RelPath::ROOT, PathNoteKind::Git, text.into());
        }
        _ => return Ok(writes.whole_repositories),
    }
    Ok(Vec::new())
}

/// The operation's changes to files, without those that came with an added worktree. That goes
/// whole, or stays as the call that added it left it.
pub fn without_checkouts<'a>(
    root: &Path,
    operation: &'a Operation,
    in_git: &Changes,
) -> Cow<'a, [Reversal]> {
    let mut reversals = Cow::from(&operation.files);
    let worktrees = in_git.new_worktrees();
    for worktree in worktrees.filter_map(|folder| RelPath::within(root, folder)) {
        drop_checkout(reversals.to_mut(), &worktree, |reversal| &reversal.change);
    }
    reversals
}

/// The places in the workspace that the plans for git and for protected targets write in.
fn planned_elsewhere(
    root: &Path,
    top: &Path,
    operation: &Operation,
    in_git: &Changes,
) -> Vec<RelPath> {
    let targets = operation.outside.targets.iter();
    let wholes = in_git.new_worktrees().chain(&in_git.whole_repositories);
    let places = targets.map(|target| target.below_top().under(top));
    let places = places.chain(wholes.cloned());
    places
        .filter_map(|place| RelPath::within(root, &place))
        .collect()
}

/// The notes on what the workspace's plan cannot take back, without those that another plan covers.
fn still_unprotected(
    root: &Path,
    mut notes: Vec<PathNote>,
    in_git: &Changes,
    outside: &Changes,
) -> Vec<PathNote> {
    let mut written_outside = HashSet::new();
    if let Some(written) = &outside.applied.outside {
        let paths = written.changes.iter().map(|change| &change.path);
        written_outside.extend(paths.map(|path| shown(&written.root, path)));
    }
    notes.retain(|note| {
        let place = root.join(&note.path);
        let mut wholes = in_git.new_worktrees().chain(&in_git.whole_repositories);
        !written_outside.contains(&note.path)
            && !in_git.given_back.contains(&place)
            && !wholes.any(|folder| place.starts_with(folder))
    });
    for note in &mut notes {
        if in_git.held_by_git.contains(&root.join(&note.path)) {
            note.reason += "; git has its only copy, which returns if you choose to undo git too";
        }
    }
    PathNote::sorted(notes)
}
