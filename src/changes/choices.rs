//! Which choices would settle some conflicts. Every front shows these, and works out none itself.

use super::Changes;
use crate::model::{GitChoice, PathNote, PathNoteKind};
use crate::plan::OnConflict;
use crate::protocol::rewind::ConflictChoices;

/// All that decides which choices there are.
#[derive(Default)]
pub struct Conflicts<'a> {
    notes: Vec<&'a PathNote>,
    /// Lines of some text file clash, so markers could be written.
    has_clashes: bool,
    /// A redo takes no choice about git, so keeping its conflicts leaves git as it is too.
    is_redo: bool,
    /// No choice about git has been made, and nothing would refuse to take it back.
    can_undo_git: bool,
}

impl<'a> Conflicts<'a> {
    /// The conflicts of these plans together.
    pub fn of(plans: impl Iterator<Item = &'a Changes>) -> Self {
        let mut all = Self::default();
        for changes in plans {
            all.notes.extend(&changes.conflicts);
            all.has_clashes |= !changes.clashes.is_empty();
            all.is_redo |= changes.takes_no_git_choice;
            all.can_undo_git |= changes.can_undo_git;
        }
        all
    }

    /// Whether `choice` lets the operation go ahead in spite of this conflict.
    fn settles(&self, choice: OnConflict, note: &PathNote) -> bool {
        match choice {
            OnConflict::Fail => false,
            OnConflict::Overwrite => note.kind.can_be_overwritten(),
            OnConflict::Keep | OnConflict::Markers => !note.in_git || self.is_redo,
        }
    }

    /// The choices that are still needed once `given` is made. Returns `None` if that settles all.
    pub fn choices(&self, given: OnConflict) -> Option<ConflictChoices> {
        let is_open = |note: &&PathNote| !self.settles(given, note);
        let takes_git_choice = |note: &&PathNote| note.in_git && !self.is_redo;
        let (for_git, others): (Vec<_>, Vec<_>) =
            self.notes.iter().copied().partition(takes_git_choice);
        let is_git_open = for_git.iter().any(is_open);
        let are_others_open = others.iter().any(is_open);
        if !is_git_open && !are_others_open {
            return None;
        }

        let mut choices = ConflictChoices::default();
        // Where overwriting has settled git and not the files, the next choice may unsettle it.
        if !for_git.is_empty() {
            choices.git.push(GitChoice::Keep);
            choices
                .git
                .extend(self.can_undo_git.then_some(GitChoice::Undo));
        }
        // The question whether to undo git is answered beside a choice about the files. Any other
        // conflict in git would refuse a choice that does not settle it too.
        let is_git_a_question = for_git.iter().all(|note| note.kind == PathNoteKind::Git);
        for choice in [OnConflict::Keep, OnConflict::Markers, OnConflict::Overwrite] {
            let settles_all =
                |notes: &[&PathNote]| notes.iter().all(|note| self.settles(choice, note));
            let helps = settles_all(&others)
                && (settles_all(&for_git) || (are_others_open && is_git_a_question));
            if helps && (choice != OnConflict::Markers || self.has_clashes) {
                choices.on_conflict.push(choice);
            }
        }
        Some(choices)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::PathNoteKind::{ChangedSince, Git, GitBlocked, InUse};
    use crate::model::Reason;
    use OnConflict::{Fail, Keep, Overwrite};

    /// The facts, the kinds of the conflicts in git and in files, the choice made, and those offered.
    type Row = (&'static str, Kinds, Kinds, OnConflict, Option<&'static str>);
    type Kinds = &'static [PathNoteKind];

    #[rustfmt::skip]
    const ROWS: &[Row] = &[
        ("", &[], &[], Fail, None),
        ("", &[], &[ChangedSince], Keep, None),
        ("", &[], &[ChangedSince], Fail, Some("[] [Keep, Overwrite]")),
        ("clashes", &[], &[ChangedSince], Fail, Some("[] [Keep, Markers, Overwrite]")),
        ("", &[], &[ChangedSince, InUse], Fail, Some("[] [Keep]")),
        ("", &[], &[InUse], Overwrite, Some("[] [Keep]")),
        ("undoable", &[Git], &[], Fail, Some("[Keep, Undo] []")),
        ("", &[Git], &[], Fail, Some("[Keep] []")),
        ("undoable", &[Git], &[ChangedSince], Fail, Some("[Keep, Undo] [Keep, Overwrite]")),
        ("undoable", &[Git], &[ChangedSince], Keep, Some("[Keep, Undo] []")),
        ("", &[GitBlocked], &[], Overwrite, Some("[Keep] []")),
        ("", &[ChangedSince], &[], Keep, Some("[Keep] [Overwrite]")),
        ("", &[ChangedSince], &[], Overwrite, None),
        ("", &[ChangedSince], &[InUse], Overwrite, Some("[Keep] []")),
        ("clashes", &[ChangedSince], &[ChangedSince], Fail, Some("[Keep] [Overwrite]")),
        ("", &[GitBlocked], &[ChangedSince], Fail, Some("[Keep] []")),
        ("redo", &[ChangedSince], &[], Fail, Some("[] [Keep, Overwrite]")),
        ("redo", &[GitBlocked], &[ChangedSince], Fail, Some("[] [Keep]")),
        ("redo", &[GitBlocked], &[], Keep, None),
    ];

    #[test]
    fn only_choices_that_help_are_offered() {
        for row @ &(facts, in_git, in_files, given, expected) in ROWS {
            let note = |kind: &PathNoteKind, in_git| PathNote {
                in_git,
                ..Reason::new(*kind, "").at(&"")
            };
            let mut notes: Vec<_> = in_git.iter().map(|kind| note(kind, true)).collect();
            notes.extend(in_files.iter().map(|kind| note(kind, false)));
            let conflicts = Conflicts {
                notes: notes.iter().collect(),
                has_clashes: facts == "clashes",
                is_redo: facts == "redo",
                can_undo_git: facts == "undoable",
            };
            let offered = conflicts
                .choices(given)
                .map(|choices| format!("{:?} {:?}", choices.git, choices.on_conflict));
            assert_eq!(offered.as_deref(), expected, "{row:?}");
        }
    }
}
