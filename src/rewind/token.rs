//! The token that stands for a plan, so that a request can do exactly what a preview showed.

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

use super::choose::{Operation, Record};
use crate::changes::Changes;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Change, Entry, GitChoice, RelPath, Tree};
use crate::plan::{OnConflict, Reversal};
use crate::protocol::rewind::Choices;
use crate::transaction::Reader;

/// The error for a token that stands for some other plan.
pub fn stale() -> Error {
    let message = "the session or the files have changed since the preview, so \
                   nothing was done; preview again";
    Error::new(ErrorKind::Stale, message)
}

/// The tokens that a request may give for one plan.
///
/// The person chooses after the preview, so each choice may have been at its default then. Each list
/// has a token for every such preview, and starts with the one in which the other choices were made.
pub struct Tokens {
    with_git_choice: Vec<String>,
    before_git_choice: Vec<String>,
}

impl Tokens {
    /// The tokens for the plans of several workspaces together.
    pub fn of_all(parts: &[Self]) -> Self {
        let join = |list_of: fn(&Self) -> &[String]| {
            let count = parts.first().map_or(0, |part| list_of(part).len());
            let joined = (0..count).map(|index| {
                let joined: String = parts.iter().map(|part| &*list_of(part)[index]).collect();
                blake3::hash(joined.as_bytes()).to_hex()[..32].to_owned()
            });
            joined.collect()
        };
        Self {
            with_git_choice: join(|part| &part.with_git_choice),
            before_git_choice: join(|part| &part.before_git_choice),
        }
    }

    /// The token for the request's own choices.
    pub fn as_chosen(&self) -> Option<String> {
        self.with_git_choice.first().cloned()
    }

    /// Whether `given` is from a preview that was made before the choice about git. It fails as
    /// stale if the token stands for some other plan.
    pub fn precedes_git_choice(&self, given: &String) -> Result<bool> {
        if self.with_git_choice.contains(given) {
            Ok(false)
        } else if self.before_git_choice.contains(given) {
            Ok(true)
        } else {
            Err(stale())
        }
    }
}

/// The paths of the conflicts that are written over under this choice.
pub fn overwritten(changes: &Changes, on_conflict: OnConflict) -> BTreeSet<String> {
    let overwrites = matches!(on_conflict, OnConflict::Overwrite | OnConflict::Markers);
    // The question whether to undo git is at the same path as a conflict in git, and does not count.
    let notes = changes.conflicts.iter();
    let notes = notes.filter(|note| overwrites && note.kind.can_be_overwritten());
    notes.map(|note| note.path.clone()).collect()
}

/// The token for all of a plan that a running job's own writes leave alone.
///
/// A job can write faster than anyone answers, and that is only more to take back. So this leaves out
/// the job's files, unless they are conflicts that are written over. It fits only the same choices.
pub fn apart_from_jobs(
    reader: Reader,
    operation: &Operation,
    changes: &Changes,
    on_conflict: OnConflict,
    keep: &[RelPath],
) -> String {
    let mut inputs = PlanInputs::of_request(reader, operation);
    let all = operation.files.iter().map(|reversal| &reversal.change);
    let is_jobs = |change: &&Change| {
        let calls = &reader.state.calls;
        change.call.is_some_and(|call| calls.job_of(call).is_some())
    };
    let of_jobs = all.clone().filter(is_jobs);
    let of_jobs: HashSet<_> = of_jobs.map(|change| &change.path).collect();
    let no_tree = Tree::default();
    let tree = reader.tree().unwrap_or(&no_tree);
    for Change { path, before, .. } in all.filter(|change| !of_jobs.contains(&change.path)) {
        inputs.add_entry(path, before);
        inputs.add_entry(path, &tree.get(path));
    }
    let paths = overwritten(changes, on_conflict);
    let notes = changes.conflicts.iter();
    for note in notes.filter(|note| paths.contains(&note.path)) {
        inputs.add(note);
    }
    let clashes = changes.clashes.iter();
    for clash in clashes.filter(|clash| paths.contains(&clash.path)) {
        inputs.add(clash);
    }
    inputs.token(on_conflict, keep, operation.keep_jobs, operation.git_choice)
}

/// Fails as stale if `changes` overwrite a file or a conflict that is not in `shown`.
///
/// For example, the agent has switched branch, and the person has committed since. Their commit is a
/// conflict only once git is to be taken back, so an earlier "overwrite" was no answer to it.
pub fn require_shown(changes: &Changes, shown: &Changes, on_conflict: OnConflict) -> Result<()> {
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

/// A hash of all that a plan depends on, apart from the person's choices.
#[derive(Clone)]
pub struct PlanInputs(blake3::Hasher);

impl PlanInputs {
    /// `concerned` are the paths in the workspace on whose current state the plan depends.
    pub fn new(
        reader: Reader,
        operation: &Operation,
        concerned: &BTreeSet<RelPath>,
        changes: &Changes,
    ) -> Self {
        let mut inputs = Self::of_request(reader, operation);
        inputs.add(&changes.found_outside);
        for Reversal { change, doubt, .. } in &operation.files {
            inputs.add_entry(&change.path, &change.before);
            inputs.add(doubt.is_some());
        }
        let no_tree = Tree::default();
        let tree = reader.tree().unwrap_or(&no_tree);
        for path in concerned {
            let entry = tree.get(path);
            inputs.add_entry(path, &entry);
            // What a folder holds decides whether it can go. The outermost folder covers the rest.
            if entry.is_folder() && !path.ancestors().any(|above| concerned.contains(&above)) {
                for (path, entry) in tree.below(path) {
                    inputs.add_entry(&path, entry);
                }
            }
        }
        inputs
    }

    /// What is asked for, and the state of the repositories that it concerns.
    fn of_request(reader: Reader, operation: &Operation) -> Self {
        let mut inputs = Self(blake3::Hasher::new());
        match &operation.record {
            Record::Undo(rewind) => {
                inputs.add(("undo", rewind.start, rewind.end, rewind.completes));
            }
            Record::Redo(seq) => inputs.add(("redo", seq)),
            Record::Turn { words, .. } => inputs.add((words, reader.state.turns.len())),
        }
        for top in operation.git.by_repository.keys() {
            inputs.add(reader.state.git.repositories.get(top));
        }
        inputs
    }

    fn add(&mut self, value: impl Serialize) {
        self.0
            .update(&serde_json::to_vec(&value).unwrap_or_default());
    }

    /// Adds a path with its entry. A change inside something unrecorded does not change the plan.
    fn add_entry(&mut self, path: &RelPath, entry: &Entry) {
        let entry = if entry.is_skipped() {
            None
        } else {
            Some(entry)
        };
        self.add((path, entry));
    }

    /// The tokens for the plan, where `default_git` is the choice about git if none is made.
    pub fn tokens(
        &self,
        default_git: Option<GitChoice>,
        operation: &Operation,
        choices: &Choices,
        keep: &[RelPath],
    ) -> Tokens {
        let all_with = |git| {
            let mut tokens = Vec::new();
            for on_conflict in [choices.on_conflict, OnConflict::Fail] {
                for keep in [keep, &[]] {
                    for keep_jobs in [operation.keep_jobs, false] {
                        tokens.push(self.token(on_conflict, keep, keep_jobs, git));
                    }
                }
            }
            tokens
        };
        Tokens {
            with_git_choice: all_with(operation.git_choice),
            before_git_choice: all_with(default_git),
        }
    }

    fn token(
        &self,
        on_conflict: OnConflict,
        keep: &[RelPath],
        keep_jobs: bool,
        git: Option<GitChoice>,
    ) -> String {
        let mut with_choices = self.clone();
        with_choices.add((on_conflict, keep, keep_jobs, git));
        with_choices.0.finalize().to_hex()[..32].to_owned()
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
