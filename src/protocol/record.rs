//! Turns and events.

use std::ops::Not;

use serde::{Deserialize, Serialize};

use crate::log::SurfaceOp;
use crate::model::{EventSeq, Json, Notice};

/// The user message that begins a turn. Any string converts into one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[must_use]
pub struct Prompt {
    pub(crate) text: String,
    pub(crate) id: Option<String>,
    pub(crate) content: Option<Json>,
    pub(crate) origin: Option<Origin>,
    pub(crate) ended_jobs: Option<Vec<String>>,

    /// See [`Request::repeatable`](crate::protocol::Request::repeatable).
    pub(crate) request_id: Option<String>,
}

/// Where a prompt comes from, if not from the person.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(crate) enum Origin {
    Notification,
    Unseen,
}

impl Prompt {
    /// The id of the turn that is begun for a guarded call which finds none. Parallel calls share it.
    pub(crate) const MISSING: &'static str = "turnback-no-prompt";

    /// A message from the host itself, as when a background task has finished. The newest turn goes
    /// on. If that is undone, it can still be redone.
    pub fn notification(text: impl Into<String>) -> Self {
        Self {
            origin: Some(Origin::Notification),
            ..Self::new(text)
        }
    }

    /// Says in a [notification](Prompt::notification) that a [hosted](crate::Job::hosted) job has
    /// ended.
    pub fn ended_job(mut self, id: impl Into<String>) -> Self {
        self.ended_jobs.get_or_insert_default().push(id.into());
        self
    }

    /// Begins a turn for work that no message was seen for. The model gets no news at that point,
    /// so [`TurnBegun::undone`] is repeated at the next prompt.
    pub fn unseen(text: impl Into<String>) -> Self {
        Self {
            origin: Some(Origin::Unseen),
            ..Self::new(text)
        }
    }

    /// A message with this text.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            id: None,
            content: None,
            origin: None,
            ended_jobs: None,
            request_id: None,
        }
    }

    /// The host's id for the message. If a turn with this id stands, beginning another returns
    /// that turn.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self {
            id: Some(id.into()),
            ..self
        }
    }

    /// The message in the host's own form, kept as the event's `data.content`.
    pub fn content(self, content: Json) -> Self {
        Self {
            content: Some(content),
            ..self
        }
    }
}

impl<T: Into<String>> From<T> for Prompt {
    fn from(text: T) -> Self {
        Self::new(text)
    }
}

/// The result of [`Session::begin_turn`](crate::Session::begin_turn).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnBegun {
    /// The seq of the turn's user message, which names the turn.
    pub seq: u64,
    /// The files that undo, redo, revert and restore have left changed since the previous prompt.
    /// A `.git` stands for its repository's state. A host that cannot rewind its context should
    /// tell the model of them.
    pub undone: Vec<String>,
    /// Those of them that another session put back. Every host should tell the model of these.
    #[serde(
        default,
        rename = "undoneElsewhere",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub undone_elsewhere: Vec<String>,
    /// What the undos since the previous prompt have left of the agent's work, in words: a commit,
    /// an unrecorded file, installed packages, a job. Every host should tell the model of these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stayed: Vec<String>,
    /// Things the person should know.
    pub warnings: Vec<String>,
    /// The same warnings, each with its kind.
    #[serde(default)]
    pub notices: Vec<Notice>,
    /// The other workspaces that the turns since the previous prompt have entered.
    #[serde(skip)]
    pub(crate) entered: std::collections::BTreeSet<std::path::PathBuf>,
}

/// The result of [`Session::end_turn`](crate::Session::end_turn).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct TurnEnded {
    /// Things the person should know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The same warnings, each with its kind.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<Notice>,
    /// The other workspaces that the turn has entered.
    #[serde(skip)]
    pub(crate) entered: std::collections::BTreeSet<std::path::PathBuf>,
}

/// How far a first snapshot has come. See [`Options::on_progress`](crate::Options::on_progress).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The files read so far.
    pub files: u64,
    /// Their total size.
    pub bytes: u64,
}

/// An event for [`Session::append`](crate::Session::append).
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[must_use]
pub struct NewEvent {
    #[serde(rename = "type")]
    pub(crate) kind: String,
    pub(crate) data: Json,
    pub(crate) surface_op: Option<SurfaceOp>,
    pub(crate) source_event_seqs: Option<Vec<EventSeq>>,
    pub(crate) ignorable: Option<bool>,
}

impl NewEvent {
    /// `kind` is `user/message`, `assistant/message` or `tool/result`, or else the event must be
    /// ignorable.
    pub fn new(kind: impl Into<String>, data: Json) -> Self {
        Self {
            kind: kind.into(),
            data,
            surface_op: None,
            source_event_seqs: None,
            ignorable: None,
        }
    }

    /// Puts the message in place of the visible ones from `start` to `end`, rather than after them
    /// all.
    pub fn replacing(self, start: u64, end: u64) -> Self {
        Self {
            surface_op: Some(SurfaceOp::Replace { start, end }),
            ..self
        }
    }

    /// Marks an event of the host's own type, which never reaches the surface.
    pub fn ignorable(self, ignorable: bool) -> Self {
        Self {
            ignorable: Some(ignorable),
            ..self
        }
    }
}

/// An event in the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// Its type, such as `user/message`.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its number, from 0 and without gaps.
    pub seq: u64,
    /// Milliseconds since 1970.
    pub time: i64,
    /// What it says.
    pub data: Json,
    /// For a message, how it entered the surface.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub surface_op: Option<SurfaceOp>,
    /// For a replacement, the messages that it replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_event_seqs: Option<Vec<u64>>,
    /// Whether a reader that does not know the type may skip it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub ignorable: bool,
    /// For a tool's result: it came after its turn was undone, so only a redo shows it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub late: bool,
}

/// The result of [`Session::status`](crate::Session::status).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Status {
    /// The session's id.
    pub session: String,
    /// The workspace's folder.
    pub root: String,
    /// The folder that holds the log and the recorded files, once something is recorded.
    pub store: String,
    /// The seqs of the messages that the model sees, in order.
    pub surface: Vec<u64>,
    /// The seqs of the undos that can be redone, oldest first.
    pub active_rewinds: Vec<u64>,
    /// The ids of the calls that have not ended.
    pub open_calls: Vec<String>,
    /// How many events the log holds.
    pub event_count: u64,
    /// About how many files are recorded.
    #[serde(default)]
    pub files: u64,
    /// Whether this process follows the workspace through file events, rather than by sweeping it.
    pub watching: bool,
    /// Things the person should know.
    pub warnings: Vec<String>,
    /// The same warnings, each with its kind.
    #[serde(default)]
    pub notices: Vec<Notice>,
}
