//! Looking at what happened: the timeline, versions and diffs.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::rewind::{Action, FileChange, GitWork};
use super::turn::TurnState;
use crate::log::event::CallStatus;
use crate::model::{EventSeq, PathNote, TestResult, TurnSeq, path_to_text};

/// A turn, with what it did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnInfo {
    /// The id of its session.
    #[serde(default)]
    pub session: String,
    /// The seq of its user message.
    pub seq: u64,
    /// The host's id for that message.
    pub id: Option<String>,
    /// The prompt.
    pub text: String,
    /// When it began, in milliseconds since 1970.
    pub time: i64,
    /// Whether the model still sees it.
    pub state: TurnState,
    /// Its net changes to files and links.
    pub files: Vec<FileChange>,
    /// Its net changes to folders.
    pub folders: Vec<FileChange>,
    /// What it changed that undo cannot take back.
    pub unprotected: Vec<PathNote>,
    /// The files at a call's targets beyond the recorded workspace, which
    /// [protection](crate::Options::protect) covers. A path outside the root is absolute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<FileChange>,
    /// What it did in git.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub git: Vec<GitWork>,
    /// Its calls, in the order in which they began.
    pub calls: Vec<CallInfo>,
}

impl TurnInfo {
    /// Whether it changed anything that undo can take back.
    pub fn has_changes(&self) -> bool {
        !(self.files.is_empty()
            && self.folders.is_empty()
            && self.outside.is_empty()
            && self.git.is_empty())
    }
}

/// Where a turn stands, without what it did. See [`Session::outline`](crate::Session::outline).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnOutline {
    /// The seq of its user message.
    pub seq: u64,
    /// The host's id for that message.
    pub id: Option<String>,
    /// Whether it is undone.
    pub state: TurnState,
    /// Whether an undo has taken its messages off the surface. One of the files alone does not.
    pub is_hidden: bool,
}

/// Which turns [`Session::turn_page`](crate::Session::turn_page) lists. By default, all.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Page {
    pub(crate) limit: Option<usize>,
    pub(crate) before: Option<TurnSeq>,
    pub(crate) search: Option<String>,
    pub(crate) all_sessions: bool,
}

impl Page {
    /// The newest `limit` turns. The limit must be at least 1.
    pub fn newest(limit: usize) -> Self {
        Self {
            limit: Some(limit),
            ..Self::default()
        }
    }

    /// Only the turns whose prompts hold each of these words, in any case.
    pub fn search(self, words: impl Into<String>) -> Self {
        Self {
            search: Some(words.into()),
            ..self
        }
    }

    /// Lists the turns of every session of the workspace, by time. Such a list has one page, so it
    /// takes no [`Page::before`].
    pub fn all_sessions(self, all_sessions: bool) -> Self {
        Self {
            all_sessions,
            ..self
        }
    }

    /// Leaves out the turn with this seq and all later ones. Pass [`TurnPage::earlier`].
    pub fn before(self, seq: u64) -> Self {
        Self {
            before: Some(TurnSeq(seq)),
            ..self
        }
    }
}

/// The result of [`Session::turn_page`](crate::Session::turn_page).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TurnPage {
    /// Oldest first.
    pub turns: Vec<TurnInfo>,
    /// If there are earlier turns, the seq to pass to [`Page::before`] for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub earlier: Option<u64>,
}

/// A tool call.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallInfo {
    /// The seq of its `call/begin`, which names it in a diff or a revert.
    pub seq: u64,
    /// The host's id for it.
    pub id: String,
    /// The tool's name.
    pub tool: Option<String>,
    /// Its arguments, in at most 200 characters.
    pub summary: String,
    /// When it began, in milliseconds since 1970.
    pub time: i64,
    /// How it ended.
    pub status: CallStatus,
    /// How many files and links it changed.
    pub changes: u64,
    /// How its tests ended, if it ran any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestResult>,
    /// The checkpoint that it reached.
    pub checkpoint: Option<Checkpoint>,
}

/// A point worth returning to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Checkpoint {
    /// What was reached.
    pub kind: CheckpointKind,
    /// The seq of the `call/end` that reached it.
    pub seq: u64,
    /// When, in milliseconds since 1970.
    pub time: i64,
    /// The call's tool.
    pub tool: Option<String>,
    /// The call's arguments, in at most 200 characters.
    pub summary: String,
}

/// What a checkpoint marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum CheckpointKind {
    /// A call ran tests, and they passed.
    TestPass,
    /// Two write or edit calls in a row succeeded.
    EditBurst,
}

/// One change to a file. Its `seq` names it in a diff or a revert, and restoring before it brings
/// back what it replaced.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Version {
    /// The id of the session that recorded it.
    #[serde(default)]
    pub session: String,
    /// The event that recorded the change.
    pub seq: u64,
    /// When it was recorded, in milliseconds since 1970.
    pub time: i64,
    /// Relative to the root.
    pub path: String,
    /// It is a folder that came or went empty, or got other permissions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_folder: bool,
    /// What happened.
    pub action: Action,
    /// Who did it.
    pub by: Author,
    /// If a revert of one turn or call did it, the number of that turn or call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reverts: Option<u64>,
    /// The turn that it belongs to.
    pub turn: Option<u64>,
    /// That turn's prompt, in at most 200 characters.
    pub prompt: Option<String>,
    /// The size of the file that it replaced, if that is recorded.
    pub size_before: Option<u64>,
    /// The size of the file that it left, if that is recorded.
    pub size_after: Option<u64>,
}

/// Who made a [`Version`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Author {
    /// A call.
    Agent,
    /// Anything but a call or turnback.
    Person,
    /// An undo.
    Undo,
    /// A redo.
    Redo,
    /// A revert.
    Revert,
    /// A restore.
    Restore,
}

/// Which changes to show. By default, those of the last turn that changed a file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[must_use]
pub struct Diff {
    pub(crate) seq: Option<EventSeq>,
    pub(crate) through: Option<TurnSeq>,
    pub(crate) paths: Option<Vec<String>>,
    pub(crate) binary: Option<bool>,
    pub(crate) stat: Option<bool>,
    pub(crate) context: Option<u32>,
}

impl Diff {
    /// The changes of the newest turn that is not undone and changed a file, or one of the
    /// [paths](Diff::path) if any are given.
    pub fn last_turn() -> Self {
        Self::default()
    }

    /// The changes of the turn, the call or the [`Version`] with this seq.
    pub fn of(seq: u64) -> Self {
        Self {
            seq: Some(EventSeq(seq)),
            ..Self::default()
        }
    }

    /// Extends it over the later turns up to and including `seq`. Undone ones in between are left
    /// out.
    pub fn through(self, seq: u64) -> Self {
        Self {
            through: Some(TurnSeq(seq)),
            ..self
        }
    }

    /// Limits it to a file or folder, absolute or relative to the root. May be repeated.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.get_or_insert_default().push(path_to_text(path));
        self
    }

    /// Includes the bytes of binary files, which `git apply` needs. By default they are only named,
    /// UTF-16 with a byte order mark is shown as text, and other text that is not UTF-8 has its stray
    /// bytes written as in a path.
    pub fn binary(self, binary: bool) -> Self {
        Self {
            binary: Some(binary),
            ..self
        }
    }

    /// How many unchanged lines are shown around each change. The default is 3.
    pub fn context(self, lines: u32) -> Self {
        Self {
            context: Some(lines),
            ..self
        }
    }

    /// Counts the lines, and leaves each patch empty.
    pub fn stat(self, stat: bool) -> Self {
        Self {
            stat: Some(stat),
            ..self
        }
    }
}

/// How one file or link changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FileDiff {
    /// Relative to the root.
    pub path: String,
    /// Its earlier path, if it was renamed.
    pub from: Option<String>,
    /// What happened.
    pub action: Action,
    /// It is not text or is larger than 16 MiB, so no lines are counted. With [`Diff::binary`], any
    /// file that is not UTF-8 is binary.
    pub binary: bool,
    /// Lines added.
    pub added: u64,
    /// Lines removed.
    pub removed: u64,
    /// Its part of a unified diff in git's format.
    pub patch: String,
    /// The root of the other workspace that holds it, if one does. A revert here does not reach it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workspace: Option<String>,
}
