//! What a plan for git is made from.

use crate::git::history::Histories;
use crate::home::Location;
use crate::log::Log;
use crate::model::{Change, Entry, GitChoice, PathNoteKind, RelPath, Tree};
use crate::plan::{OnConflict, Reversal};
use crate::store::Store;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub location: &'a Location,
    pub log: &'a Log,
    pub store: &'a Store,
    pub tree: Option<&'a Tree>,
    /// The work to take back, and what has happened since.
    pub histories: &'a Histories,
    /// The changes to files that go back along with it.
    pub files: &'a [Reversal],
    /// The changes that took away a recorded file of the person's, and that do not go back.
    pub displaced: &'a [Change],
    pub choice: Option<GitChoice>,
    pub on_conflict: OnConflict,
    /// The work is what an undo wrote.
    pub is_redo: bool,
}

impl Request<'_> {
    /// What the log last told of a path in the workspace.
    pub(super) fn known(&self, path: &RelPath) -> Entry {
        let entry = self.tree.map(|tree| tree.get(path).into_owned());
        entry.unwrap_or_default()
    }

    /// Whether git is written in spite of a conflict of this kind.
    pub(super) fn overwrites(&self, kind: PathNoteKind) -> bool {
        self.on_conflict == OnConflict::Overwrite && kind.can_be_overwritten()
    }

    /// Whether any recorded file goes back in the worktree at `top`.
    pub(super) fn has_files_in(&self, top: &RelPath) -> bool {
        self.files.iter().any(|Reversal { change, .. }| {
            top.covers(&change.path) && (change.before.is_recorded() || change.after.is_recorded())
        })
    }
}
