//! The third stage: planning the writes in git, in the workspace and outside it, as one [`Changes`].

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::choose::Operation;
use super::files;
use super::keep::Keep;
use crate::changes::Changes;
use crate::error::Result;
use crate::history::drop_checkout;
use crate::log::event::JobRecord;
use crate::log::outside::shown;
use crate::model::{GitChoice, PathNote, RelPath};
use crate::plan::Reversal;
use crate::protocol::rewind::Choices;
use crate::record::jobs;
use crate::transaction::Transaction;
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
    let mut in_git = git::undo::plan(git::undo::Request {
        location,
        log: transaction.log(),
        store: transaction.store(),
        tree: transaction.tree(),
        histories: &operation.git,
        files: &operation.files,
        choice: operation.git_choice,
        on_conflict: choices.on_conflict,
        is_redo: operation.is_redo(),
    })?;

    let reversals = without_checkouts(&location.root, operation, &in_git);
    let within_root = |folder: &PathBuf| RelPath::within(&location.root, folder);
    let mut left = keep.inside.clone();
    if operation.git_choice == Some(GitChoice::Undo) {
        left.extend(in_git.added_worktrees.iter().filter_map(within_root));
    }
    let limits = files::Limits {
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

    if let Some(renaming) = &changes.renaming {
        let tops = transaction.state().git.repositories.keys();
        in_git.merge(git::undo::follow_renames(location, tops, renaming)?);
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
