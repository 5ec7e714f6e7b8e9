//! Accounting for what an undo leaves: all of it for the person, and the agent's part for the model.

use std::collections::HashSet;

use super::choose::{Operation, Record};
use crate::changes::Changes;
use crate::disk::process;
use crate::error::Result;
use crate::history::Account;
use crate::log::{RunningJob, Stayed};
use crate::model::{Entry, Generated, PathNoteKind, Reason, RelPath, Tree, TurnSeq};
use crate::protocol::call::Job;
use crate::protocol::rewind::{Action, FileChange, Outcome, OutcomeStatus};
use crate::record::jobs;
use crate::transaction::Reader;

/// The folders that hold installed packages. Other things that a tool can make again are no news.
const PACKAGE_FOLDERS: [&str; 5] = ["node_modules", ".venv", "venv", "site-packages", "vendor"];
/// The log names no more paths than this for one undo.
const MAX_PATHS: usize = 20;

/// If the operation is an undo, lists in the outcome what it leaves, and notes in its event what
/// stays of the agent's work.
pub fn account_for(
    reader: Reader,
    operation: &mut Operation,
    changes: &Changes,
    outcome: &mut Outcome,
) -> Result<()> {
    let Record::Undo(rewind) = &operation.record else {
        return Ok(());
    };
    let completes = rewind.completes;
    outcome.completes = completes.map(|seq| seq.0);
    let first = reader.state.turn(rewind.start);
    let Some(first) = first.filter(|_| outcome.status != OutcomeStatus::Conflict) else {
        return Ok(());
    };
    let account = Account::since(reader.log, first.place)?.after(&changes.steps);
    outcome.left = left(reader, &account, changes, outcome);
    outcome.job_logs = job_logs(reader, rewind.start, &outcome.left);
    let left = paths_of(&outcome.left);
    let earlier = account.of_earlier_turns.iter().map(RelPath::to_string);
    outcome.earlier_work = earlier.filter(|path| left.contains(&**path)).collect();

    let mut stayed = Stayed::default();
    let mut earlier = reader.state.stayed.iter();
    if let Some((_, earlier)) = earlier.find(|(undo, _)| Some(*undo) == completes) {
        stayed.clone_from(earlier);
        let written = paths_of(&outcome.files);
        stayed.paths.retain(|path| !written.contains(path.as_str()));
    }
    add_what_stays(reader, &mut stayed, &account, operation, changes);
    if let Record::Undo(rewind) = &mut operation.record {
        rewind.git = operation.git_choice;
        rewind.stayed = stayed;
    }
    Ok(())
}

fn paths_of(changes: &[FileChange]) -> HashSet<&str> {
    changes.iter().map(|change| change.path.as_str()).collect()
}

/// The differences, without the conflicts that are kept, and without new caches.
fn left(
    reader: Reader,
    account: &Account,
    changes: &Changes,
    outcome: &Outcome,
) -> Vec<FileChange> {
    let written = paths_of(&outcome.files);
    let conflicts = changes.conflicts.iter().map(|note| note.path.as_str());
    let kept: HashSet<_> = conflicts.filter(|path| !written.contains(path)).collect();
    let mut left = Vec::new();
    for (path, difference) in account.differences() {
        let is_no_news = kept.contains(difference.path.as_str())
            || (difference.action == Action::Create && is_cache(reader.tree_or_blank(), path));
        if !is_no_news && !is_in_new_worktree(reader, changes, path) {
            left.push(difference);
        }
    }
    left
}

/// Whether `path` is a tool's folder that ignores all that is in it, as `.ruff_cache` does.
fn is_cache(tree: &Tree, path: &RelPath) -> bool {
    let is_unrecorded = |(_, entry): (RelPath, &Entry)| entry.is_skipped();
    let generated = Generated::of_name(&String::from_utf8_lossy(path.name()));
    generated > Some(Generated::IfIgnored)
        && !tree.children(path).is_empty()
        && tree.below(path).all(is_unrecorded)
}

/// Those of the `left` paths that a job from before the turn `first` goes on writing as its log.
fn job_logs(reader: Reader, first: TurnSeq, left: &[FileChange]) -> Vec<String> {
    let changed = left.iter().filter(|change| change.action == Action::Modify);
    let jobs = reader.state.calls.jobs.iter();
    let earlier = jobs.filter(|job| job.call.begin.turn < first);
    let logs: HashSet<_> = earlier
        .flat_map(RunningJob::logs)
        .map(RelPath::to_string)
        .collect();
    let paths = changed.map(|change| change.path.clone());
    paths.filter(|path| logs.contains(path)).collect()
}

/// Whether `path` is in a worktree that the turns added. That goes or stays as a part of git, and is
/// named as such.
fn is_in_new_worktree(reader: Reader, changes: &Changes, path: &RelPath) -> bool {
    let place = path.under(&reader.location.root);
    changes
        .new_worktrees()
        .any(|folder| place.starts_with(folder))
}

fn add_what_stays(
    reader: Reader,
    stayed: &mut Stayed,
    account: &Account,
    operation: &Operation,
    changes: &Changes,
) {
    let in_git = changes.git_left.iter();
    stayed.git = in_git
        .map(|work| format!("{}: {}", work.path, work.did.join(", ")))
        .collect();

    for note in &changes.unprotected {
        let mut names = note.path.split('/');
        match names.find(|name| PACKAGE_FOLDERS.contains(name)) {
            Some(folder) => add_once(&mut stayed.packages, folder.into()),
            None if note.kind == PathNoteKind::Regenerable => {}
            None => add_once(&mut stayed.paths, note.path.clone()),
        }
    }
    // Whoever rewinds the context alone means the model to start afresh.
    let taken = operation.files.iter().filter(|_| !operation.keep_files);
    let files = taken.filter(|taken| !taken.change.after.is_folder());
    // To keep a change that is in doubt is to say that it is the person's own.
    let is_doubt = |reason: &Reason| reason.kind == PathNoteKind::Doubt;
    let files = files.filter(|taken| !taken.doubt.as_ref().is_some_and(is_doubt));
    let mut unwritten: HashSet<_> = files.map(|taken| &taken.change.path).collect();
    for step in &changes.steps {
        unwritten.remove(&step.path);
    }
    for (path, difference) in account.differences() {
        if unwritten.contains(path) && !is_in_new_worktree(reader, changes, path) {
            add_once(&mut stayed.paths, difference.path);
        }
    }

    for job in jobs::running(reader.state, &operation.jobs) {
        stayed.jobs.push(match job {
            Job::Process { pid, .. } => process::title(pid),
            Job::Hosted { id, .. } => format!("job {id}, unless it has been stopped since"),
        });
    }
}

pub fn add_once(list: &mut Vec<String>, item: String) {
    if list.len() < MAX_PATHS && !list.contains(&item) {
        list.push(item);
    }
}
