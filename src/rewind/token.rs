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

/// The tokens that a request may give for one plan.
pub struct Tokens {
    as_chosen: String,
    /// A preview with the default choices serves for any, since the person chooses after it.
    by_default: String,
}

impl Tokens {
    /// The tokens for the plans of several workspaces together.
    pub fn of_all(parts: &[Self]) -> Self {
        let join = |token_of: fn(&Self) -> &str| {
            let joined: String = parts.iter().map(token_of).collect();
            blake3::hash(joined.as_bytes()).to_hex()[..32].to_owned()
        };
        Self {
            as_chosen: join(|part| &part.as_chosen),
            by_default: join(|part| &part.by_default),
        }
    }

    /// The token for the request's choices. It fails as stale if the request has a token of its own
    /// that does not fit.
    pub fn checked(self, choices: &Choices) -> Result<String> {
        match &choices.plan {
            Some(given) if *given != self.as_chosen && *given != self.by_default => Err(stale()),
            _ => Ok(self.as_chosen),
        }
    }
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

    /// The tokens for the plan under the request's choices, and under the default ones.
    pub fn tokens(
        &self,
        settings: &Settings,
        operation: &Operation,
        choices: &Choices,
        keep: &[RelPath],
    ) -> Tokens {
        let git = operation.git_choice;
        let default_git = if operation.is_redo() {
            git
        } else {
            settings.git
        };
        Tokens {
            as_chosen: self.token(choices.on_conflict, keep, operation.keep_jobs, git),
            by_default: self.token(OnConflict::Fail, &[], false, default_git),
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
