//! What a result tells beside its success: words for a person, and a kind for a program.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::generated::is_regenerable;

/// A warning, with a kind that programs can match on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Notice {
    /// What it is about.
    pub kind: NoticeKind,
    /// In words, for a person.
    pub message: String,
}

impl Notice {
    /// The same notice, as one about the workspace at `root`.
    pub(crate) fn in_root(&self, root: &std::path::Path) -> Self {
        Self::new(
            self.kind,
            format!("in {}: {}", root.display(), self.message),
        )
    }

    /// A notice of a program's own, to be shown beside the library's.
    pub fn new(kind: NoticeKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }
}

/// What a [`Notice`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum NoticeKind {
    /// A settings file, or one of its keys, cannot be used.
    Settings,
    /// The session records no files, because its root is too wide or too large.
    NotRecording,
    /// The session has recorded nothing yet.
    NothingRecorded,
    /// The root has been deleted or moved.
    RootMissing,
    /// A call declares a path outside the root.
    OutsideRoot,
    /// A call declares a path that is not recorded, or starts in one.
    PathNotRecorded,
    /// A call is about to destroy something valuable that is not recorded, or could not be saved first.
    NotSaved,
    /// The workspace could not be recorded, so some changes may not be taken back.
    CaptureFailed,
    /// A call ended after turnback had closed it.
    CallClosed,
    /// Git's index cannot be read, so its files count as untracked.
    GitIndexUnreadable,
    /// Git's `HEAD` has moved since a turn began that version 0.1.0 recorded.
    HeadMoved,
    /// The turns added to git, and that stays since no [`GitChoice`](crate::GitChoice) was made.
    GitStays,
    /// Work in git stays, as was chosen or since it cannot be taken back.
    GitKept,
    /// A commit that was taken back is on a remote too.
    OnRemote,
    /// The turn that is to be brought back builds on another that is undone.
    BuildsOnUndone,
    /// A background job still runs.
    JobNotStopped,
    /// Background jobs stay stopped, although their turns are redone or were not undone after all.
    JobsStopped,
    /// A path was edited after a crash, so the recovery left it as it is.
    RollbackIncomplete,
    /// What is stored exceeds the size budget.
    OverBudget,
    /// An old session could not be removed.
    CleanupFailed,
    /// An agent's hook failed. Only the command reports this.
    HookFailed,

    /// An agent's hooks should be installed again. Only the command reports this.
    HooksOutdated,
    /// The turns also worked in another workspace, which the operation leaves as it is.
    OtherWorktree,
    /// A kind from a later version of turnback.
    #[serde(other)]
    Other,
}

/// A path, and why it is listed as a conflict or as unprotected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct PathNote {
    /// Relative to the root. A path [outside](PathNoteKind::Outside) it is absolute.
    pub path: String,
    /// In words, for a person.
    pub reason: String,
    /// The same, for a program.
    #[serde(default)]
    pub kind: PathNoteKind,
    /// It is a conflict about a repository's state, and the path is that repository's `.git`.
    #[serde(default, rename = "inGit", skip_serializing_if = "std::ops::Not::not")]
    pub in_git: bool,
}

impl PathNote {
    /// Sorted by path, with one note for each.
    pub(crate) fn sorted(mut notes: Vec<Self>) -> Vec<Self> {
        notes.sort_by(|one, other| one.path.cmp(&other.path));
        notes.dedup_by(|one, other| one.path == other.path);
        notes
    }
}

/// Lines that were changed again after the change that is to be taken back.
///
/// Each text has at most 20 lines and 4,000 characters, and then ends with `…`. A byte that is not
/// UTF-8 is written as in a path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Clash {
    /// Relative to the root.
    pub path: String,
    /// Where they start in the file as it was found, counting from 1.
    pub line: u64,
    /// What is there now.
    pub current: String,
    /// What the operation would put there.
    pub wanted: String,
}

/// Why a [`PathNote`] lists its path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum PathNoteKind {
    /// It was changed afterwards, in a way that cannot be merged.
    ChangedSince,
    /// The file was both renamed and edited, and only the earlier of those is to go back. As a
    /// conflict, overwriting does that, and keeps the later one.
    Renamed,
    /// The change may not be the agent's.
    Doubt,
    /// Something else has taken its place, or the place of its folder.
    Obstructed,
    /// A stored version of it is missing or damaged.
    VersionLost,
    /// An ignore rule matches it.
    Ignored,
    /// It is not recorded, but a tool can make it again, as with a cache or build output.
    Regenerable,
    /// It lies outside the root.
    Outside,
    /// It is a database or a part of one, and some part is not recorded.
    Database,
    /// Another process has it open for writing or has locked it, or it is a database that is open.
    InUse,
    /// The settings exclude it.
    Excluded,
    /// It is untracked and over the size limit, or it is a huge file that is nearly all holes.
    TooLarge,
    /// It cannot be read, or it is only in the cloud.
    Unreadable,
    /// It is a pipe, a socket or a device.
    Special,
    /// It is git's own data. As a conflict, it asks for a [`GitChoice`](crate::GitChoice).
    Git,
    /// Git cannot be taken back as things are. [Keeping](crate::GitChoice::Keep) it settles that.
    GitBlocked,
    /// It is turnback's own store.
    Store,
    /// It may be the only copy of something that was not recorded.
    OnlyCopy,
    /// The workspace could not be recorded before the call.
    CaptureFailed,
    /// Its name is one that turnback never writes.
    ReservedName,
    /// This user may not change it.
    NotPermitted,
    /// A kind from another version of turnback.
    #[default]
    #[serde(other)]
    Other,
}

impl PathNoteKind {
    /// Whether [overwriting](crate::OnConflict::Overwrite) settles a conflict of this kind.
    pub fn can_be_overwritten(self) -> bool {
        !matches!(
            self,
            Self::VersionLost | Self::NotPermitted | Self::InUse | Self::Git | Self::GitBlocked
        )
    }
}

/// A [`PathNote`] that has no path yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub kind: PathNoteKind,
    pub text: Cow<'static, str>,
}

impl Reason {
    pub fn new(kind: PathNoteKind, text: impl Into<Cow<'static, str>>) -> Self {
        Self {
            kind,
            text: text.into(),
        }
    }

    pub fn only_copy() -> Self {
        let text = "it may be the only copy of something that was not recorded";
        Self::new(PathNoteKind::OnlyCopy, text)
    }

    pub fn at(&self, path: &impl ToString) -> PathNote {
        let path = path.to_string();
        let kind = match self.kind {
            PathNoteKind::Ignored if is_regenerable(&path) => PathNoteKind::Regenerable,
            kind => kind,
        };
        PathNote {
            path,
            reason: self.text.to_string(),
            kind,
            in_git: false,
        }
    }
}
