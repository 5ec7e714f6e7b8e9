//! The requests and results that exist only in the protocol, because the session's own methods
//! take plain arguments or return plain lists.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::record::Event;
use super::review::{FileDiff, Page, TurnOutline, TurnPage, Version};
use super::turn::TurnRef;
use super::upkeep::{Resumable, SessionInfo};
use crate::model::{EventSeq, TurnSeq, path_to_text};

macro_rules! without_params {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $name {}
    )*};
}

without_params! {
    /// Asks for [`Session::prepare`](crate::Session::prepare).
    Prepare,
    /// Asks for [`Session::end_turn`](crate::Session::end_turn).
    EndTurn,
    /// Asks for [`Session::surface`](crate::Session::surface).
    GetSurface,
    /// Asks for [`Session::outline`](crate::Session::outline).
    GetOutline,
    /// Asks for [`Session::status`](crate::Session::status).
    GetStatus,
    /// Asks for [`Session::sessions`](crate::Session::sessions).
    ListSessions,
}

/// The result of [`GetOutline`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Outline {
    /// Oldest first.
    pub turns: Vec<TurnOutline>,
}

/// Asks for the turns, a file's versions, or all events.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ListLog {
    pub(crate) path: Option<String>,
    pub(crate) events: Option<bool>,
    pub(crate) limit: Option<usize>,
    pub(crate) before: Option<TurnSeq>,
    pub(crate) search: Option<String>,
    pub(crate) all: Option<bool>,
}

impl ListLog {
    /// As [`Session::turn_page`](crate::Session::turn_page).
    pub fn turns(page: Page) -> Self {
        Self {
            limit: page.limit,
            before: page.before,
            search: page.search,
            all: Some(page.all_sessions),
            ..Self::default()
        }
    }

    /// As [`Session::versions`](crate::Session::versions).
    pub fn versions(path: impl AsRef<Path>) -> Self {
        Self {
            path: Some(path_to_text(path)),
            ..Self::default()
        }
    }

    /// Whether it asks for the versions of a path.
    #[doc(hidden)]
    pub fn is_for_versions(&self) -> bool {
        self.path.is_some()
    }

    /// As [`Session::all_versions`](crate::Session::all_versions).
    pub fn all_versions(path: impl AsRef<Path>) -> Self {
        Self {
            all: Some(true),
            ..Self::versions(path)
        }
    }

    /// As [`Session::events`](crate::Session::events).
    pub fn events() -> Self {
        Self {
            events: Some(true),
            ..Self::default()
        }
    }
}

/// Asks for [`Session::read_before`](crate::Session::read_before), of at most 64 MiB.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReadVersion {
    pub(crate) path: String,
    pub(crate) before: EventSeq,
}

impl ReadVersion {
    /// The version of `path` from just before the event `seq`.
    pub fn new(path: impl AsRef<Path>, seq: u64) -> Self {
        Self {
            path: path_to_text(path),
            before: EventSeq(seq),
        }
    }
}

/// Asks about the unfinished sessions of the workspace. By default, it lists them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub(crate) id: Option<String>,
    pub(crate) dismiss: Option<bool>,
}

impl Resume {
    /// Asks for one session's summary, and marks that session as finished.
    pub fn session(id: impl Into<String>) -> Self {
        Self {
            id: Some(id.into()),
            dismiss: None,
        }
    }

    /// Only marks a session as finished.
    pub fn dismiss(id: impl Into<String>) -> Self {
        Self {
            id: Some(id.into()),
            dismiss: Some(true),
        }
    }
}

/// The first snapshot has been taken.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Prepared {}

/// The result of appending an event.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Appended {
    /// The event's number.
    pub seq: u64,
}

/// Some events of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Events {
    /// In order.
    pub events: Vec<Event>,
}

/// The result of a [`Diff`](crate::Diff).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FileDiffs {
    /// Sorted by path.
    pub files: Vec<FileDiff>,
    /// The turn that was chosen, if none was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnRef>,
}

/// The result of [`ListSessions`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Sessions {
    /// The last used first.
    pub sessions: Vec<SessionInfo>,
}

/// The result of [`ReadVersion`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Bytes {
    /// The file's bytes, or the link's target.
    pub base64: String,
}

/// The result of [`ListLog`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
#[non_exhaustive]
pub enum Logged {
    /// For [`ListLog::turns`].
    Turns(TurnPage),
    /// For [`ListLog::versions`].
    #[non_exhaustive]
    Versions {
        /// Oldest first.
        versions: Vec<Version>,
    },
    /// For [`ListLog::events`].
    Events(Events),
}

/// The result of [`Resume`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged)]
#[non_exhaustive]
pub enum Resumed {
    /// The sessions that can be resumed.
    #[non_exhaustive]
    Offered {
        /// The last used first.
        sessions: Vec<Resumable>,
    },
    /// For [`Resume::session`].
    Summary(Resumable),
    /// For [`Resume::dismiss`].
    #[non_exhaustive]
    Dismissed {
        /// The session's id.
        session: String,
    },
}
