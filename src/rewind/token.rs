//! The token that stands for a plan, so that a request can do exactly what a preview showed.

use std::collections::BTreeSet;

use serde::Serialize;

use super::choose::{Operation, Record};
use crate::changes::Changes;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Entry, GitChoice, RelPath, Tree};
use crate::plan::{OnConflict, Reversal};
use crate::protocol::rewind::Choices;
use crate::settings::Settings;
use crate::transaction::Reader;

/// The error for a token that stands for some other plan.
pub fn stale() -> Error {
    let message = "the session or the files have changed since the preview, so \
                   nothing was done; preview again";
    Error::new(ErrorKind::Stale, message)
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

    /// The token for the plan under the request's choices. It fails as stale if the request has a
    /// token of its own that does not fit.
    pub fn checked_token(
        &self,
        settings: &Settings,
        operation: &Operation,
        choices: &Choices,
        keep: &[RelPath],
    ) -> Result<String> {
        let git = operation.git_choice;
        let token = self.token(choices.on_conflict, keep, operation.keep_jobs, git);
        // A preview with the default choices serves for any, since the person chooses after it.
        let default_git = if operation.is_redo() {
            git
        } else {
            settings.git
        };
        let default_token = self.token(OnConflict::Fail, &[], false, default_git);
        match &choices.plan {
            Some(given) if *given != token && *given != default_token => Err(stale()),
            _ => Ok(token),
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
