//! What an operation will write, and what stands in its way.
//!
//! The files, git and the paths outside the workspace are planned apart. Each plan gives one
//! [`Changes`], and the three are merged before anything is reported or written.

mod choices;

use std::collections::HashMap;
use std::path::PathBuf;

use crate::apply::Drafted;
use crate::log::event::Applied;
use crate::model::{
    Clash, Entry, Notice, ObjectId, PathNote, PathNoteKind, Reason, RelPath, Rename, Step, Tree,
};
use crate::protocol::rewind::{GitWork, Moved};

pub use choices::Conflicts;

/// How the writes in the recorded workspace are made, if some are renames.
pub struct Renaming {
    pub renames: Vec<Rename>,
    /// The same, as results tell them.
    pub moved: Vec<Moved>,
    /// The other writes, which are made while the renamed things are parked.
    pub steps: Vec<Step>,
    /// What is around those then.
    pub tree: Tree,
}

impl Renaming {
    /// Where the renames take what is now at `path`.
    pub fn path_after(&self, path: &RelPath) -> RelPath {
        let parking = self.renames.iter().map(|one| (&one.from, &one.via));
        let placing = self.renames.iter().rev().map(|one| (&one.via, &one.to));
        let mut path = path.clone();
        for (from, to) in parking.chain(placing) {
            if from.covers(&path) {
                path = to.join_path(path.relative_to(from));
            }
        }
        path
    }
}

#[derive(Default)]
pub struct Changes {
    /// What becomes of each path in the recorded workspace, sorted by path. Only a rename changes
    /// one that is not recorded.
    pub steps: Vec<Step>,
    pub renaming: Option<Renaming>,
    /// The results of merges that those write, which are not in the store yet.
    pub merged: HashMap<ObjectId, Vec<u8>>,
    /// The writes in git, and outside the recorded workspace.
    pub areas: Vec<Drafted>,
    /// The event that will tell of those.
    pub applied: Applied,
    /// The work in git that they take back, in words.
    pub git_work: Vec<GitWork>,
    /// The work in git that stays.
    pub git_left: Vec<GitWork>,

    pub conflicts: Vec<PathNote>,
    /// The lines behind those conflicts.
    pub clashes: Vec<Clash>,
    /// What has changed and cannot be taken back.
    pub unprotected: Vec<PathNote>,
    pub notices: Vec<Notice>,
    /// The operation is a redo, so keeping its conflicts leaves git as it is too.
    pub takes_no_git_choice: bool,
    /// A conflict asks for a choice about git, and choosing to undo it would not be refused.
    pub can_undo_git: bool,

    /// The worktrees that the work added. Each goes whole or stays whole.
    pub added_worktrees: Vec<PathBuf>,
    /// The added worktrees that the agent is still in. They stay, whatever is chosen about git.
    pub occupied_worktrees: Vec<PathBuf>,
    /// The unrecorded files that come back from git's objects.
    pub given_back: Vec<PathBuf>,
    /// Those that would, if git were taken back too.
    pub held_by_git: Vec<PathBuf>,
    /// Each `.git` that is written whole.
    pub whole_repositories: Vec<PathBuf>,
    /// Those of them that are removed.
    pub removed_repositories: Vec<PathBuf>,
    /// What is now at the paths outside the recorded workspace, on which the plan depends.
    pub found_outside: Vec<(RelPath, Entry)>,
}

impl Changes {
    /// Adds the changes of another place after these.
    pub fn merge(&mut self, other: Self) {
        self.steps.extend(other.steps);
        self.renaming = self.renaming.take().or(other.renaming);
        self.merged.extend(other.merged);
        self.areas.extend(other.areas);
        self.applied.git.extend(other.applied.git);
        self.applied.outside = self.applied.outside.take().or(other.applied.outside);
        self.git_work.extend(other.git_work);
        self.git_left.extend(other.git_left);
        self.conflicts.extend(other.conflicts);
        self.clashes.extend(other.clashes);
        self.unprotected.extend(other.unprotected);
        self.notices.extend(other.notices);
        self.takes_no_git_choice |= other.takes_no_git_choice;
        self.can_undo_git |= other.can_undo_git;
        self.added_worktrees.extend(other.added_worktrees);
        self.occupied_worktrees.extend(other.occupied_worktrees);
        self.given_back.extend(other.given_back);
        self.held_by_git.extend(other.held_by_git);
        self.whole_repositories.extend(other.whole_repositories);
        self.removed_repositories.extend(other.removed_repositories);
        self.found_outside.extend(other.found_outside);
    }

    /// Adds a conflict about the state of the repository whose worktree is at `top`.
    pub fn add_git_conflict(&mut self, top: &RelPath, kind: PathNoteKind, text: String) {
        self.conflicts.push(PathNote {
            in_git: true,
            ..Reason::new(kind, text).at(&top.join(b".git"))
        });
    }

    /// The folders of all the worktrees that the work added, whether they go or stay.
    pub fn new_worktrees(&self) -> impl Iterator<Item = &PathBuf> {
        self.added_worktrees.iter().chain(&self.occupied_worktrees)
    }

    pub fn has_conflict(&self, kind: PathNoteKind) -> bool {
        self.conflicts.iter().any(|note| note.kind == kind)
    }

    pub fn writes_nothing(&self) -> bool {
        self.steps.is_empty() && self.areas.is_empty()
    }
}
