//! What an operation's choices mean for the targets beyond the known tree.

use super::beyond_plan::{self, BeyondPlan, BeyondRequest};
use super::git_plan::GitRequest;
use super::operation::Operation;
use super::schedule::Record;
use crate::error::Result;
use crate::home::Location;
use crate::log::beyond::shown;
use crate::model::{GitChoice, Notice, NoticeKind, RelPath, Step, path_from_text};
use crate::protocol::rewind::Choices;
use crate::transaction::Transaction;

/// The path from the top of the file system, if `text` names changes outside the workspace.
pub fn kept_beyond(location: &Location, operation: &Operation, text: &str) -> Option<RelPath> {
    let place = location
        .disk()
        .resolve(&location.root.join(path_from_text(text).ok()?))
        .ok()?;
    let path =
        RelPath::within(location.top(), &place).filter(|_| !place.starts_with(&location.root))?;
    operation
        .beyond
        .reversals
        .iter()
        .any(|reversal| path.covers(&reversal.change.path))
        .then_some(path)
}

pub fn plan_beyond(
    transaction: &Transaction,
    operation: &Operation,
    choices: &Choices,
    keep: &[RelPath],
    main_steps: &[Step],
) -> Result<BeyondPlan> {
    if operation.keep_files {
        return Ok(BeyondPlan::default());
    }
    let location = transaction.location();
    let root = location.root_from_top();
    let mut kept: Vec<_> = keep.iter().map(|path| root.join(path.as_bytes())).collect();
    kept.extend(
        choices
            .keep
            .iter()
            .filter_map(|text| kept_beyond(location, operation, text)),
    );
    let (left_in_git, notices) = targets_left_in_git(&root, operation);
    kept.extend(left_in_git);
    let request = BeyondRequest {
        work: &operation.beyond,
        on_conflict: choices.on_conflict,
        keep: &kept,
        main_steps,
        deletes: matches!(operation.record, Record::Redo(_)),
    };
    let plan = beyond_plan::plan(transaction, &request)?;
    Ok(BeyondPlan { notices, ..plan })
}

/// Targets in git's own data go back only along with git. In a removed repository they come back
/// with the whole of it.
fn targets_left_in_git(root: &RelPath, operation: &Operation) -> (Vec<RelPath>, Vec<Notice>) {
    let GitRequest {
        histories, choice, ..
    } = &operation.git;
    let changes = operation
        .beyond
        .reversals
        .iter()
        .map(|reversal| &reversal.change);
    let mut left = Vec::new();
    let mut notices = Vec::new();
    for target in &operation.beyond.targets {
        let is_in_this = |top: &RelPath| root.join(top.join(b".git").as_bytes()).covers(target);
        let is_worktrees = target.name() == b"worktrees" && !target.is_writable(false);
        let is_part = root.covers(target) && !target.is_writable(false) && !is_worktrees;
        let mut repositories = histories.by_repository.iter();
        let is_removed =
            repositories.any(|(top, history)| history.removed.is_some() && is_in_this(top));
        if is_part && is_removed {
            left.push(target.clone());
        } else if (is_part || is_worktrees) && *choice != Some(GitChoice::Undo) {
            left.push(target.clone());
            if is_part
                && notices.is_empty()
                && changes.clone().any(|change| target.covers(&change.path))
            {
                let kind = if choice.is_none() {
                    NoticeKind::GitStays
                } else {
                    NoticeKind::GitKept
                };
                let message = format!(
                    "the agent changed {}, which comes back only if you choose to undo git too",
                    shown(root, target)
                );
                notices.push(Notice::new(kind, message));
            }
        }
    }
    (left, notices)
}
