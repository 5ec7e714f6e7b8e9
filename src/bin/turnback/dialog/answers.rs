//! What the person has answered so far about one rewind, and which preview they saw.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnback::{GitChoice, OnConflict, Outcome, PathNote};

use super::rewind::Rewind;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answers {
    pub seen: Option<Seen>,
    pub are_turns_confirmed: bool,
    pub git: Option<GitChoice>,
    /// The choice for each conflict, by its path.
    pub conflicts: BTreeMap<String, OnConflict>,
    pub is_file_by_file: bool,
}

/// The preview from which the last question came.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    /// The answer about git under which it was made.
    pub git: Option<GitChoice>,
    token: Option<String>,
    /// While a job runs: a hash of each conflict with its clashing lines, by its path.
    conflicts: BTreeMap<String, String>,
}

impl Seen {
    /// A running job can change the plan's token faster than anyone answers. What the questions
    /// show then stands in for it: the turns, the work in git, and each conflict.
    pub fn of(preview: &Outcome, git: Option<GitChoice>) -> Self {
        let mut seen = Self {
            git,
            token: preview.plan.clone(),
            conflicts: BTreeMap::new(),
        };
        if !preview.jobs.is_empty() {
            let in_git = preview.conflicts.iter().filter(|note| note.in_git);
            let in_git: Vec<_> = in_git.collect();
            seen.token = Some(hash(&json!([preview.turns, preview.git, in_git])));
            for note in &preview.conflicts {
                let clashes = preview.clashes.iter();
                let clashes: Vec<_> = clashes.filter(|clash| clash.path == note.path).collect();
                seen.conflicts
                    .insert(note.path.clone(), hash(&json!([note, clashes])));
            }
        }
        seen
    }

    /// Whether the `answers` that were given to it also hold for the same preview made `now`.
    pub fn still_holds(&self, now: &Outcome, answers: &Answers) -> bool {
        let now = Self::of(now, self.git);
        let is_unchanged = |path| self.conflicts.get(path) == now.conflicts.get(path);
        let mut conflicts = answers.conflicts.iter();
        self.token == now.token
            && conflicts.all(|(path, choice)| *choice == OnConflict::Keep || is_unchanged(path))
    }
}

fn hash(value: &Value) -> String {
    blake3::hash(value.to_string().as_bytes()).to_string()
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
