//! The token that stands for a plan, so that a request can do exactly what a preview showed.
//!
//! It is a hash of all that the plan depends on, and of the person's choices. A job can write faster
//! than anyone answers, and that is only more to take back. So while one runs, the token has a second
//! half that its writes leave alone. Either half may fit.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::choose::Record;
use super::files::concerned_paths;
use super::parts::Part;
use super::plan::without_checkouts;
use crate::changes::Changes;
use crate::error::{Error, ErrorKind, Result};
use crate::log::event::JobRecord;
use crate::model::{Change, Entry, RelPath, is_by_product};
use crate::plan::{OnConflict, Reversal};

/// A set of the choices that a preview has left at their defaults, one bit for each.
type LeftOpen = u8;
const NONE: LeftOpen = 0;
const ON_CONFLICT: LeftOpen = 1;
const KEEP: LeftOpen = 2;
const KEEP_JOBS: LeftOpen = 4;
const GIT: LeftOpen = 8;
const ALL: LeftOpen = ON_CONFLICT | KEEP | KEEP_JOBS | GIT;

/// The error for a token that stands for some other plan.
pub fn stale() -> Error {
    let message = "the session or the files have changed since the preview, so \
                   nothing was done; preview again";
    Error::new(ErrorKind::Stale, message)
}

/// Returns the token for the parts' plans. Fails as stale if the `given` one stands for others.
pub fn check(
    parts: &mut [Part],
    given: Option<&str>,
    stopping: &[JobRecord],
    has_running_job: bool,
) -> Result<String> {
    let inputs = Inputs::of(parts, Inputs::add_plan);
    let second_half = has_running_job
        .then(|| Inputs::of(parts, Inputs::add_plan_apart_from_jobs).token(parts, NONE));
    let mut token = inputs.token(parts, NONE);
    token.extend(second_half.iter().map(|half| format!("-{half}")));
    let Some(given) = given else {
        return Ok(token);
    };
    let (given_first, given_second) = given.split_once('-').unwrap_or((given, ""));
    if second_half.as_deref() == Some(given_second) {
        return Ok(token);
    }
    // The person chooses after the preview, so any choice may have been at its default then.
    let left_open = (NONE..=ALL).find(|&open| inputs.token(parts, open) == given_first);
    if left_open.ok_or_else(stale)? & GIT != 0 {
        for part in parts {
            let shown = part.plan_before_git_choice(stopping)?;
            require_shown(&part.changes, &shown, part.choices.on_conflict)?;
        }
    }
    Ok(token)
}

/// The paths of the conflicts that are written over under this choice.
pub fn overwritten(changes: &Changes, on_conflict: OnConflict) -> BTreeSet<String> {
    let overwrites = matches!(on_conflict, OnConflict::Overwrite | OnConflict::Markers);
    // The question whether to undo git is at the same path as a conflict in git, and does not count.
    let notes = changes.conflicts.iter();
    let notes = notes.filter(|note| overwrites && note.kind.can_be_overwritten());
    notes.map(|note| note.path.clone()).collect()
}

/// Fails as stale if `changes` overwrite a file or a conflict that is not in `shown`.
///
/// For example, the agent has switched branch, and the person has committed since. Their commit is a
/// conflict only once git is to be taken back, so an earlier "overwrite" was no answer to it.
fn require_shown(changes: &Changes, shown: &Changes, on_conflict: OnConflict) -> Result<()> {
    let unseen_conflicts = &overwritten(changes, on_conflict) - &overwritten(shown, on_conflict);
    let unseen_conflict = unseen_conflicts.first();
    let written: HashSet<_> = shown.steps.iter().map(|step| &step.path).collect();
    let mut steps = changes.steps.iter();
    let unseen_step =
        steps.find(|step| step.old.is_file_or_link() && !written.contains(&step.path));
    let unseen = match (unseen_conflict, unseen_step) {
        (Some(path), _) => format!("a conflict in {path}"),
        (None, Some(step)) => format!("a change to {}", step.path),
        (None, None) => return Ok(()),
    };
    let message = format!(
        "the choice about git brings up {unseen} that the preview did not show, so nothing was \
         done; preview again with that choice"
    );
    Err(Error::new(ErrorKind::Stale, message))
}

/// A hash of what some plans depend on, apart from the person's choices.
#[derive(Clone)]
struct Inputs(blake3::Hasher);

impl Inputs {
    fn of(parts: &[Part], add_plan: fn(&mut Self, &Part)) -> Self {
        let mut inputs = Self(blake3::Hasher::new());
        for part in parts {
            inputs.add_request(part);
            add_plan(&mut inputs, part);
        }
        inputs
    }

    /// Adds what is asked for, and the state of the repositories that it concerns.
    fn add_request(&mut self, part: &Part) {
        let state = part.transaction.state();
        match &part.operation.record {
            Record::Undo(rewind) => self.add(("undo", rewind.start, rewind.end, rewind.completes)),
            Record::Redo(seq) => self.add(("redo", seq)),
            Record::Turn { words, .. } => self.add((words, state.turns.len())),
        }
        for top in part.operation.git.by_repository.keys() {
            self.add(state.git.repositories.get(top));
        }
    }

    /// Adds the changes to take back, and what is at their paths now.
    fn add_plan(&mut self, part: &Part) {
        self.add(&part.changes.found_outside);
        for Reversal { change, doubt, .. } in &part.operation.files {
            self.add_entry(&change.path, &change.before);
            self.add(doubt.is_some());
        }
        let tree = part.transaction.reader().tree_or_blank();
        let reversals = without_checkouts(&part.location().root, &part.operation, &part.changes);
        let concerned = concerned_paths(&reversals);
        for path in &concerned {
            let entry = tree.get(path);
            self.add_entry(path, &entry);
            // What a folder holds decides whether it can go. The outermost folder covers the rest.
            if entry.is_folder() && !path.ancestors().any(|above| concerned.contains(&above)) {
                for (path, entry) in tree.below(path) {
                    // Planning stores these, so one preview would make another's token stale.
                    if !is_by_product(&path, entry.is_any_folder()) {
                        self.add_entry(&path, entry);
                    }
                }
            }
        }
    }

    /// The same without the running jobs' files, unless those are conflicts that are written over.
    fn add_plan_apart_from_jobs(&mut self, part: &Part) {
        let reader = part.transaction.reader();
        let all = part.operation.files.iter().map(|reversal| &reversal.change);
        let is_jobs = |change: &&Change| {
            let calls = &reader.state.calls;
            change.call.is_some_and(|call| calls.job_of(call).is_some())
        };
        let of_jobs = all.clone().filter(is_jobs);
        let of_jobs: HashSet<_> = of_jobs.map(|change| &change.path).collect();
        for Change { path, before, .. } in all.filter(|change| !of_jobs.contains(&change.path)) {
            self.add_entry(path, before);
            self.add_entry(path, &reader.tree_or_blank().get(path));
        }
        let paths = overwritten(&part.changes, part.choices.on_conflict);
        let notes = part.changes.conflicts.iter();
        for note in notes.filter(|note| paths.contains(&note.path)) {
            self.add(note);
        }
        let clashes = part.changes.clashes.iter();
        for clash in clashes.filter(|clash| paths.contains(&clash.path)) {
            self.add(clash);
        }
    }

    fn add(&mut self, value: impl Serialize) {
        self.0
            .update(&serde_json::to_vec(&value).unwrap_or_default());
    }

    /// Adds a path with its entry. A change inside something unrecorded does not change the plan.
    fn add_entry(&mut self, path: &RelPath, entry: &Entry) {
        self.add((path, (!entry.is_skipped()).then_some(entry)));
    }

    /// The token of a preview that made the parts' choices, apart from those `left_open`.
    fn token(&self, parts: &[Part], left_open: LeftOpen) -> String {
        let is_made = |choice: LeftOpen| left_open & choice == 0;
        let mut all = self.clone();
        for part in parts {
            all.add(if is_made(ON_CONFLICT) {
                part.choices.on_conflict
            } else {
                OnConflict::Fail
            });
            all.add(if is_made(KEEP) {
                &part.keep.inside[..]
            } else {
                &[]
            });
            all.add(is_made(KEEP_JOBS) && part.operation.keep_jobs);
            all.add(if is_made(GIT) {
                part.operation.git_choice
            } else {
                part.default_git()
            });
        }
        all.0.finalize().to_hex()[..32].to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Clue, Owner, Step};

    fn deleting(paths: &[&str]) -> Changes {
        let mut changes = Changes::default();
        let link = Entry::Link {
            target: "target".into(),
            owner: Owner::default(),
            identity: Clue::default(),
        };
        changes.steps.extend(paths.iter().map(|path| Step {
            path: RelPath::new(*path).unwrap(),
            old: link.clone(),
            new: Entry::Absent,
        }));
        changes
    }

    #[test]
    fn a_file_that_the_preview_did_not_show_is_not_written() {
        let (fewer, more) = (deleting(&["a"]), deleting(&["a", "b"]));
        require_shown(&fewer, &more, OnConflict::Keep).unwrap();
        let error = require_shown(&more, &fewer, OnConflict::Keep).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Stale);
        assert!(error.to_string().contains("a change to b"), "{error}");
    }
}
