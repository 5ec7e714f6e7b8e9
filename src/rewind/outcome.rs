//! Telling what the plans of an operation do.

use super::beyond_plan::BeyondPlan;
use super::git_plan::GitPlan;
use super::schedule::Plans;
use crate::apply::Inspector;
use crate::home::Location;
use crate::log::beyond::shown;
use crate::model::{Change, PathNote, PathNoteKind, Reason, Step};
use crate::plan::Plan;
use crate::protocol::rewind::{FileChange, Outcome, OutcomeStatus};

/// The outcome has its status already.
pub fn describe(location: &Location, plans: &Plans, outcome: &mut Outcome) {
    describe_files(&plans.files, outcome);
    describe_git(location, &plans.git, outcome);
    describe_beyond(&plans.beyond, outcome);
    let in_git = plans.git.conflicts.iter().map(|(path, _)| path.to_string());
    let in_git: Vec<_> = in_git.collect();
    for note in &mut outcome.conflicts {
        note.in_git = in_git.contains(&note.path);
    }
}

fn describe_beyond(plan: &BeyondPlan, outcome: &mut Outcome) {
    outcome.conflicts.extend_from_slice(&plan.conflicts);
    if let Some(written) = plan
        .written
        .as_ref()
        .filter(|_| outcome.status != OutcomeStatus::Conflict)
    {
        let mut paths = std::collections::HashSet::new();
        for Change {
            path,
            before,
            after,
            ..
        } in &written.changes
        {
            let name = shown(&written.root, path);
            let file = FileChange::of_file(path, before, after);
            outcome.outside.extend(file.map(|file| FileChange {
                path: name.clone(),
                ..file
            }));
            paths.insert(name);
        }
        outcome
            .unprotected
            .retain(|note| !paths.contains(&note.path));
    }
    outcome.unprotected.extend_from_slice(&plan.unprotected);
    if outcome.status != OutcomeStatus::Conflict {
        outcome.warn(plan.notices.clone());
    }
}

fn describe_files(plan: &Plan, outcome: &mut Outcome) {
    outcome.conflicts = plan
        .conflicts
        .iter()
        .map(|(path, reason)| reason.at(path))
        .collect();
    outcome.clashes.clone_from(&plan.clashes);
    outcome
        .clashes
        .retain(|clash| outcome.conflicts.iter().any(|note| note.path == clash.path));
    let left = plan.unprotected.iter().map(|(path, why)| why.at(path));
    outcome.unprotected = PathNote::sorted(left.chain(outcome.unprotected.drain(..)).collect());
    if outcome.status == OutcomeStatus::Conflict {
        return;
    }
    for Step { path, old, new } in &plan.steps {
        outcome.files.extend(FileChange::of_file(path, old, new));
        outcome
            .folders
            .extend(FileChange::of_folder(path, old, new));
    }
}

fn describe_git(location: &Location, git: &GitPlan, outcome: &mut Outcome) {
    if outcome.status == OutcomeStatus::Conflict {
        return;
    }
    outcome.warn(git.notices.clone());
    outcome.git.clone_from(&git.work);
    // Worktrees and repositories are told of as a whole.
    let is_in_worktree = |note: &PathNote| {
        let place = location.root.join(&note.path);
        git.worktrees
            .iter()
            .chain(&git.repositories)
            .any(|folder| place.starts_with(folder))
    };
    outcome.unprotected.retain(|note| !is_in_worktree(note));
}

/// A folder that belongs to someone else takes no new mode or owner, and that is no error.
pub fn report_refused_folders(location: &Location, steps: &[Step], outcome: &mut Outcome) {
    let inspector = Inspector {
        disk: location.disk(),
        root: &location.root,
    };
    for step in steps {
        if inspector
            .entry(&step.path, &[])
            .is_ok_and(|found| found != step.new)
        {
            let note = Reason::new(
                PathNoteKind::NotPermitted,
                "its mode, owner or attributes could not be set",
            )
            .at(&step.path);
            outcome.folders.retain(|folder| folder.path != note.path);
            outcome.unprotected.push(note);
        }
    }
}
