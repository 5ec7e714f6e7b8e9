//! What the person has answered so far about one rewind, and which preview they saw.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
use turnback::{GitChoice, OnConflict, Outcome, PathNote};

use super::rewind::Rewind;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answers {
    pub seen: Option<Seen>,
    pub are_turns_confirmed: bool,
    pub git: Option<GitChoice>,
    /// The choice for each conflict, by its path.
    pub conflicts: BTreeMap<String, OnConflict>,
    /// Every other conflict is kept, whether it was shown or not.
    pub keeps_rest: bool,
    pub is_file_by_file: bool,
}

/// The preview from which the last question came.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// The answer about git under which it was made.
    pub git: Option<GitChoice>,
    token: Option<String>,
}

impl Seen {
    /// While a job runs, its writes can change the plan's token faster than anyone answers. What
    /// the questions show then stands in for the token.
    pub fn of(preview: &Outcome, git: Option<GitChoice>) -> Self {
        let token = if preview.jobs.is_empty() {
            preview.plan.clone()
        } else {
            let shown = json!([
                preview.turns,
                preview.git,
                preview.conflicts,
                preview.clashes
            ]);
            Some(blake3::hash(shown.to_string().as_bytes()).to_string())
        };
        Self { git, token }
    }
}

impl Answers {
    /// These answers, and `choice` for each of the conflicts.
    pub fn with(&self, conflicts: &[&PathNote], choice: OnConflict) -> Self {
        let mut answers = self.clone();
        let chosen = conflicts.iter().map(|note| (note.path.clone(), choice));
        answers.conflicts.extend(chosen);
        answers
    }

    pub fn is_open(&self, conflict: &PathNote) -> bool {
        !self.conflicts.contains_key(&conflict.path)
    }

    /// The choice by which conflicts are written. One operation can have only one.
    pub fn way_of_writing(&self) -> Option<OnConflict> {
        let mut choices = self.conflicts.values().copied();
        choices.find(|choice| *choice != OnConflict::Keep)
    }

    /// Answers the open ones among `conflicts`, if the person has chosen to keep all the rest.
    pub fn keep_rest<'a>(&mut self, conflicts: impl Iterator<Item = &'a PathNote>) {
        for note in conflicts.filter(|_| self.keeps_rest) {
            let choice = self.conflicts.entry(note.path.clone());
            choice.or_insert(OnConflict::Keep);
        }
    }

    /// The rewind with all these answers as its choices.
    pub fn applied_to(&self, rewind: &Rewind) -> Rewind {
        let mut rewind = with_git(rewind, self.git);
        if let Some(choice) = self.way_of_writing() {
            let kept = self.conflicts.iter().filter(|(_, own)| **own != choice);
            rewind.keep.extend(kept.map(|(path, _)| path.clone()));
            rewind.on_conflict = Some(choice);
        } else if !self.conflicts.is_empty() {
            rewind.on_conflict = Some(OnConflict::Keep);
        }
        rewind
    }
}

/// The rewind with an answer about git, if there is one.
pub fn with_git(rewind: &Rewind, git: Option<GitChoice>) -> Rewind {
    Rewind {
        git: git.or(rewind.git),
        ..rewind.clone()
    }
}
