//! The third stage: planning the writes in git, in the workspace and outside it, as one [`Changes`].

use std::collections::HashSet;
use std::path::Path;

use super::choose::Operation;
use super::files;
use super::keep::Keep;
use super::token::PlanInputs;
use crate::changes::Changes;
use crate::error::Result;
use crate::log::event::JobRecord;
use crate::log::outside::shown;
use crate::model::{PathNote, RelPath};
use crate::protocol::rewind::Choices;
use crate::transaction::Transaction;
use crate::{git, protect};

/// Returns the changes, and the token that stands for them. The jobs in `stopping` are about to
/// end.
///
/// It fails as stale if the request has a token, and that stands for some other plan.
pub fn plan(
    transaction: &mut Transaction,
    operation: &Operation,
    choices: &Choices,
    keep: &Keep,
    stopping: &[JobRecord],
) -> Result<(Changes, String)> {
    let location = transaction.location();
    let in_git = git::undo::plan(git::undo::Request {
        location,
        log: transaction.log(),
        store: transaction.store(),
        histories: &operation.git,
        files: &operation.files,
        choice: operation.git_choice,
        on_conflict: choices.on_conflict,
        is_redo: operation.is_redo(),
    })?;

    // An added worktree goes whole or stays whole, so the plan for the files leaves it.
    let within_root = |folder: &_| RelPath::within(&location.root, folder);
    let worktrees = in_git.added_worktrees.iter().map(AsRef::as_ref);
    let worktrees: Vec<_> = worktrees.filter_map(within_root).collect();
    let mut concerned = files::concerned_paths(&operation.files);
    concerned.retain(|path| !path.is_in_any(&worktrees));
    let left = [&keep.inside[..], &worktrees].concat();
    let mut changes = files::plan(transaction, operation, choices, &left, &concerned, stopping)?;

    let mut outside = Changes::default();
    if !operation.keep_files {
        outside = protect::plan::plan(&protect::plan::Request {
            location,
            store: transaction.store(),
            work: &operation.outside,
            on_conflict: choices.on_conflict,
            keep: &keep.outside,
            steps_inside: &changes.steps,
            deletes: operation.is_redo(),
        })?;
        outside.notices.extend(keep.notice.clone());
        changes.unprotected.extend_from_slice(&operation.unrecorded);
    }

    changes.unprotected = still_unprotected(&location.root, changes.unprotected, &in_git, &outside);
    changes.merge(in_git);
    changes
        .conflicts
        .sort_by(|one, other| one.path.cmp(&other.path));
    changes.merge(outside);

    let inputs = PlanInputs::new(transaction.reader(), operation, &concerned, &changes);
    let token = inputs.checked_token(transaction.settings(), operation, choices, &keep.inside)?;
    Ok((changes, token))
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
        let mut wholes = in_git
            .added_worktrees
            .iter()
            .chain(&in_git.whole_repositories);
        !written_outside.contains(&note.path) && !wholes.any(|folder| place.starts_with(folder))
    });
    PathNote::sorted(notes)
}
