//! Undo, redo, revert and restore, and their outcome.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::call::Job;
use super::turn::{Suggestion, TurnRef};
use crate::model::{
    Clash, Entry, EventSeq, GitChoice, Notice, PathNote, RelPath, TurnSeq, path_to_text,
};
use crate::plan::OnConflict;

/// The choices that undo, redo, revert and restore have in common.
#[derive(Clone)]
pub(crate) struct Choices {
    pub dry_run: bool,
    pub on_conflict: OnConflict,
    pub keep: Vec<String>,
    pub force: bool,
    pub plan: Option<String>,
}

/// Defines the request for one of the four operations: its own fields, and the common choices.
macro_rules! operation {
    ($(#[$doc:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[must_use]
        pub struct $name {
            $($(#[$attribute])* pub(crate) $field: Option<$type>,)*
            dry_run: Option<bool>,
            on_conflict: Option<OnConflict>,
            keep: Option<Vec<String>>,
            force: Option<bool>,
            plan: Option<String>,
        }

        impl $name {
            /// Only says what would happen.
            pub fn dry_run(self, dry_run: bool) -> Self {
                Self { dry_run: Some(dry_run), ..self }
            }

            /// What to do about conflicts. By default nothing is changed if there is one.
            pub fn on_conflict(self, choice: OnConflict) -> Self {
                Self { on_conflict: Some(choice), ..self }
            }

            /// Leaves a file or folder as it is. The path is absolute or relative to the root.
            pub fn keep(mut self, path: impl AsRef<Path>) -> Self {
                self.keep.get_or_insert_default().push(path_to_text(path));
                self
            }

            /// Goes ahead even while another live process holds a call open.
            pub fn force(self, force: bool) -> Self {
                Self { force: Some(force), ..self }
            }

            /// Does exactly what the preview with this [`Outcome::plan`] showed, or fails as
            /// [`Stale`](crate::ErrorKind::Stale). Any choice that the preview left open can
            /// be made now, unless the one about git would overwrite something that it did not show.
            pub fn plan(self, token: impl Into<String>) -> Self {
                Self { plan: Some(token.into()), ..self }
            }

            pub(crate) fn choices(&self) -> Choices {
                Choices {
                    dry_run: self.dry_run.unwrap_or_default(),
                    on_conflict: self.on_conflict.unwrap_or_default(),
                    keep: self.keep.clone().unwrap_or_default(),
                    force: self.force.unwrap_or_default(),
                    plan: self.plan.clone(),
                }
            }
        }
    };
}

operation! {
    /// Takes back a turn and all later ones: their messages, their file changes and their
    /// background jobs.
    Undo {
        seq: TurnSeq, id: String, keep_files: bool, keep_context: bool, keep_jobs: bool,
        git: GitChoice, also: Vec<String>, #[serde(skip)] is_observed: bool,
    }
}

impl Undo {
    /// The newest turn that is not undone.
    pub fn last_turn() -> Self {
        Self::default()
    }

    /// The visible turn with this seq.
    pub fn turn(seq: u64) -> Self {
        Self {
            seq: Some(TurnSeq(seq)),
            ..Self::default()
        }
    }

    /// The visible turn that began with this [`Prompt::id`](crate::Prompt::id).
    pub fn turn_id(id: impl Into<String>) -> Self {
        Self {
            id: Some(id.into()),
            ..Self::default()
        }
    }

    /// Rewinds the context alone.
    pub fn keep_files(self, keep: bool) -> Self {
        Self {
            keep_files: Some(keep),
            ..self
        }
    }

    /// Takes back the files alone. The turns count as undone, but their messages stay visible.
    pub fn keep_context(self, keep: bool) -> Self {
        Self {
            keep_context: Some(keep),
            ..self
        }
    }

    /// What to do about the work in git. By default the setting `git` decides. Without that, git
    /// stays as it is, and anything but an addition to it is a conflict.
    pub fn git(self, choice: GitChoice) -> Self {
        Self {
            git: Some(choice),
            ..self
        }
    }

    /// Returns a file or folder to how it was before the first turn, whoever has changed it. The
    /// path is absolute or relative to the root, and `.` is all of [`Outcome::left`]. May be repeated.
    ///
    /// Straight after an undo, and with no turn named, this completes that undo and takes no further
    /// turn. So does [`GitChoice::Undo`], if that undo has left work in git.
    pub fn also(mut self, path: impl AsRef<Path>) -> Self {
        self.also.get_or_insert_default().push(path_to_text(path));
        self
    }

    /// Says that another process has just [prepared](crate::Session::prepare) the session, so that
    /// the workspace need not be swept for [`Outcome::left`].
    #[doc(hidden)]
    pub fn already_prepared(self, is_prepared: bool) -> Self {
        Self {
            is_observed: Some(is_prepared),
            ..self
        }
    }

    /// Lets background jobs run on.
    pub fn keep_jobs(self, keep: bool) -> Self {
        Self {
            keep_jobs: Some(keep),
            ..self
        }
    }
}

operation! {
    /// Takes back the newest undo, or brings back the files of any undone turn.
    Redo { seq: EventSeq, }
}

impl Redo {
    /// Takes back the newest undo: its messages and its files.
    pub fn new() -> Self {
        Self::default()
    }

    /// Brings back the file changes of the undone turn or call with this seq, and keeps later work.
    /// It shows no message again, and is a turn of its own.
    pub fn of(seq: u64) -> Self {
        Self {
            seq: Some(EventSeq(seq)),
            ..Self::default()
        }
    }
}

operation! {
    /// Takes back some file changes and keeps later work. It hides no message, and is a turn of its
    /// own.
    Revert { seq: EventSeq, after: EventSeq, to_green: bool, paths: Vec<String>, git: GitChoice, }
}

impl Revert {
    /// The changes of the turn, the call or the [`Version`](crate::Version) with this seq.
    pub fn of(seq: u64) -> Self {
        Self {
            seq: Some(EventSeq(seq)),
            ..Self::default()
        }
    }

    /// The agent's changes since the turn or the call with this seq.
    pub fn after(seq: u64) -> Self {
        Self {
            after: Some(EventSeq(seq)),
            ..Self::default()
        }
    }

    /// The agent's changes since the last call in which tests passed. This fails if later work was
    /// tested with an unknown result.
    pub fn to_green() -> Self {
        Self {
            to_green: Some(true),
            ..Self::default()
        }
    }

    /// What to do about the work in git. By default the setting `git` decides. Without that, git
    /// stays as it is, and anything but an addition to it is a conflict.
    pub fn git(self, choice: GitChoice) -> Self {
        Self {
            git: Some(choice),
            ..self
        }
    }

    /// Limits it to a file or folder, absolute or relative to the root. May be repeated.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.get_or_insert_default().push(path_to_text(path));
        self
    }
}

operation! {
    /// Brings back an earlier version of some paths, whoever changed them since. It is a turn of
    /// its own. A folder loses what has been added to it since.
    Restore { before: EventSeq, paths: Vec<String>, }
}

impl Restore {
    /// The versions just before the event `seq`: a turn, a call, an undo or a
    /// [`Version`](crate::Version).
    pub fn before(seq: u64) -> Self {
        Self {
            before: Some(EventSeq(seq)),
            ..Self::default()
        }
    }

    /// Adds a file or folder, absolute or relative to the root. At least one is needed.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.get_or_insert_default().push(path_to_text(path));
        self
    }
}

/// What an undo, redo, revert or restore did, or would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outcome {
    /// Whether anything was done.
    pub status: OutcomeStatus,
    /// The session's id.
    pub session: String,
    /// The event appended: `surface/rewind` by undo, `surface/restore` by redo, and else the new
    /// turn.
    pub seq: Option<u64>,
    /// The turns hidden, shown again or reverted.
    pub turns: Vec<TurnRef>,
    /// Set if it concerns only this call of the turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<u64>,
    /// Set if it completes the undo with this seq, and takes no further turn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completes: Option<u64>,
    /// Where an undo or a redo finds no file to write: the turn that the person may mean.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub suggestion: Option<Suggestion>,
    /// The files and links written or deleted.
    pub files: Vec<FileChange>,
    /// The folders made or removed, or given other permissions. The root is `.`.
    pub folders: Vec<FileChange>,
    /// What is renamed. `files` and `folders` list it too, as deleted and created.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub moved: Vec<Moved>,
    /// The files at a call's targets outside the recorded workspace, which
    /// [protection](crate::Options::protect) covers. A path outside the root is absolute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<FileChange>,
    /// The work in git that is taken back, or that a redo brings back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<GitWork>,
    /// After an undo: each recorded file, link and folder that still differs from before its first
    /// turn, apart from the conflicts that were kept. The action is what has happened to it since.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<FileChange>,
    /// The paths in `left` that are the logs of an earlier turn's jobs, and so no news.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub job_logs: Vec<String>,
    /// The paths in `left` that an earlier turn's job or subagent has changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_work: Vec<String>,
    /// The paths whose later changes could not be merged, or that may not be the agent's.
    pub conflicts: Vec<PathNote>,
    /// The lines behind those conflicts: up to 5 places in each file, and about 100 in all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub clashes: Vec<Clash>,
    /// What would let it go ahead. Set exactly if conflicts have stopped it or, in a preview, would.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub choices: Option<ConflictChoices>,
    /// What the turns changed that cannot be taken back.
    pub unprotected: Vec<PathNote>,
    /// The processes stopped, and the jobs that the host should stop.
    pub jobs: Vec<Job>,
    /// Things the person should know.
    pub warnings: Vec<String>,
    /// The same warnings, each with its kind.
    #[serde(default)]
    pub notices: Vec<Notice>,
    /// A token for exactly this plan.
    pub plan: Option<String>,
}

/// The choices that would settle the conflicts of an [`Outcome`]. One that is known to be refused is
/// left out.
///
/// Ask again with one from each list that is not empty, and with the choices already made. Ask about
/// git first, since taking git back can bring up further conflicts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConflictChoices {
    /// Values for [`Undo::git`] or [`Revert::git`]. Empty if git needs no choice, and for a redo.
    pub git: Vec<GitChoice>,
    /// Values for [`Undo::on_conflict`] and the like. Each one settles all conflicts, except the
    /// [question about git](crate::PathNoteKind::Git).
    pub on_conflict: Vec<OnConflict>,
}

/// Whether an operation was carried out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum OutcomeStatus {
    /// It was, durably.
    Done,
    /// There was nothing to do.
    #[default]
    Nothing,
    /// It was a dry run. There may be conflicts.
    Preview,
    /// Conflicts stopped it, and nothing changed.
    Conflict,
}

/// What was done in one repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
#[serde(rename_all = "camelCase")]
pub struct GitWork {
    /// Its `.git`, relative to the root.
    pub path: String,
    /// In words, such as `switched from main to stable` and `made 2 commits on stable`.
    pub did: Vec<String>,
    /// How many commits were made.
    #[serde(default)]
    pub commits: usize,
    /// Nothing else was done.
    #[serde(default)]
    pub only_commits: bool,
    /// The id of the newest commit that was made on each branch.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub last_commits: Vec<String>,
}

/// A file, link or folder that is renamed, with all that lies in it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Moved {
    /// Its path before the operation.
    pub from: String,
    /// Its path afterwards.
    pub to: String,
    /// The paths at or below those two that are also written or deleted.
    pub written: Vec<String>,
}

/// What happened to a file, link or folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileChange {
    /// Relative to the root. In another workspace that does not lie below the root, it is absolute.
    pub path: String,
    /// What happened.
    pub action: Action,
}

/// A kind of change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Action {
    /// It was not there before.
    Create,
    /// Its bytes, target or permissions changed.
    Modify,
    /// It is not there afterwards.
    Delete,
    /// It was moved unchanged. Only in a [`FileDiff`](crate::FileDiff).
    Rename,
}

impl FileChange {
    /// What happened to a recorded file or link at `path`, if anything did.
    pub(crate) fn of_file(path: &RelPath, before: &Entry, after: &Entry) -> Option<Self> {
        Self::of(Entry::is_file_or_link, path, before, after)
    }

    /// What happened to a recorded folder at `path`, if anything did.
    pub(crate) fn of_folder(path: &RelPath, before: &Entry, after: &Entry) -> Option<Self> {
        Self::of(Entry::is_folder, path, before, after)
    }

    /// What happened at `path` to an entry of the kind that `counts`, if anything did.
    pub(crate) fn of(
        counts: fn(&Entry) -> bool,
        path: &RelPath,
        before: &Entry,
        after: &Entry,
    ) -> Option<Self> {
        if before == after || !(counts(before) || counts(after)) {
            return None;
        }
        // What only enters or leaves the scope is there both before and after.
        let is_there = |entry| counts(entry) || entry.is_skipped();
        let action = match (is_there(before), is_there(after)) {
            (false, _) => Action::Create,
            (_, false) => Action::Delete,
            _ => Action::Modify,
        };
        Some(Self {
            path: path.to_string(),
            action,
        })
    }
}
