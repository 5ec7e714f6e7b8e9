//! The last stage: telling in an [`Outcome`] what an operation does.

use std::collections::HashSet;
use std::path::Path;

use super::choose::{Operation, Record};
use super::left::add_once;
use super::token::stale;
use crate::apply::Inspector;
use crate::changes::Changes;
use crate::error::Result;
use crate::history::turn_refs;
use crate::home::Location;
use crate::log::event::Body;
use crate::log::outside::shown;
use crate::log::{Log, Place};
use crate::model::{Entry, Notice, NoticeKind, PathNoteKind, Reason, Step};
use crate::protocol::call::Job;
use crate::protocol::rewind::{Choices, FileChange, Outcome, OutcomeStatus};
use crate::record::notices;
use crate::transaction::Reader;

/// The outcome if there is nothing to do. A request with a token expected something, and is stale.
pub fn nothing(
    location: &Location,
    choices: &Choices,
    notices: impl IntoIterator<Item = Notice>,
) -> Result<Outcome> {
    if choices.plan.is_some() {
        return Err(stale());
    }
    let mut outcome = Outcome {
        session: location.id.clone(),
        ..Outcome::default()
    };
    outcome.warn(notices);
    Ok(outcome)
}

pub fn nothing_recorded(location: &Location) -> Notice {
    let root = location.root.display();
    let message = format!("this session has recorded nothing in {root}");
    Notice::new(NoticeKind::NothingRecorded, message)
}

/// An outcome that says what the operation concerns, and not yet what it writes.
pub fn begin(reader: Reader, operation: &Operation) -> Result<Outcome> {
    let mut outcome = Outcome {
        session: reader.location.id.clone(),
        turns: turn_refs(reader.log, &operation.turns)?,
        call: operation.call.map(|call| call.0),
        ..Outcome::default()
    };
    outcome.warn(notices::standing(reader));
    outcome.warn(operation.notices.clone());
    Ok(outcome)
}

/// If the operation is an undo, notes in its event which `jobs` it stops, for a redo to tell.
pub fn note_stopped(operation: &mut Operation, jobs: &[Job]) {
    let Record::Undo(rewind) = &mut operation.record else {
        return;
    };
    for job in jobs {
        if let Job::Process { command, .. } = job {
            add_once(&mut rewind.stopped, command.clone().unwrap_or_default());
        }
    }
}

/// A warning for each job that the undo at `place` stopped, since a redo starts none.
pub fn stay_stopped(log: &Log, place: Place) -> Result<Vec<Notice>> {
    let Some(Body::Rewind(undo)) = log.events_at([place])?.pop().map(|event| event.body) else {
        return Ok(Vec::new());
    };
    let warning = |command: &String| {
        let message = format!("a job that the undo stopped stays stopped: {command}");
        Notice::new(
            NoticeKind::JobsStopped,
            message.trim_end_matches([':', ' ']),
        )
    };
    Ok(undo.stopped.iter().map(warning).collect())
}

/// Adds what is written, and what stands in the way, to an outcome that has its status already.
pub fn describe(changes: &Changes, outcome: &mut Outcome) {
    outcome.conflicts.clone_from(&changes.conflicts);
    outcome.clashes.clone_from(&changes.clashes);
    outcome.unprotected.clone_from(&changes.unprotected);
    if outcome.status == OutcomeStatus::Conflict {
        return;
    }
    outcome.warn(changes.notices.clone());
    outcome.git.clone_from(&changes.git_work);
    if let Some(renaming) = &changes.renaming {
        outcome.moved.clone_from(&renaming.moved);
    }
    let renames = changes.renaming.iter().flat_map(|it| &it.renames);
    let tops: HashSet<_> = renames.map(|rename| Some(rename.identity)).collect();
    for Step { path, old, new } in &changes.steps {
        // Something unrecorded that only goes along with its folder is not listed.
        let is_carried = |entry: &Entry| entry.is_skipped() && !tops.contains(&entry.identity());
        if is_carried(old) || is_carried(new) {
            continue;
        }
        let is_file = |entry: &Entry| !entry.is_absent() && !entry.is_any_folder();
        outcome
            .files
            .extend(FileChange::of(is_file, path, old, new));
        outcome
            .folders
            .extend(FileChange::of(Entry::is_any_folder, path, old, new));
    }
    if let Some(written) = &changes.applied.outside {
        for change in &written.changes {
            let file = FileChange::of_file(&change.path, &change.before, &change.after);
            let path = shown(&written.root, &change.path);
            outcome
                .outside
                .extend(file.map(|file| FileChange { path, ..file }));
        }
    }
}

/// Lists as unprotected each folder that has not taken its new mode or owner. One that belongs to
/// someone else does not, and that is no error.
pub fn add_refused_folders(
    location: &Location,
    root: &Path,
    steps: &[Step],
    outcome: &mut Outcome,
) {
    let inspector = Inspector {
        disk: location.disk(),
        root,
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
            .at(&location.shown_from(root, &step.path.to_string()));
            outcome.folders.retain(|folder| folder.path != note.path);
            outcome.unprotected.push(note);
        }
    }
}

/// The first `limit` of the `paths` in one line, and how many more there are.
pub fn join_first(mut paths: Vec<String>, limit: usize) -> String {
    if paths.len() > limit {
        let more = paths.split_off(limit).len();
        paths.push(format!("and {more} more"));
    }
    paths.join(", ")
}
