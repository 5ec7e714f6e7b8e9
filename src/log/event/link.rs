//! The event that ties a turn to one in another workspace.

use std::ops::Not;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{TurnSeq, path_from_text};

/// Says that a turn here and a turn of the same conversation in another workspace are one. Both logs
/// hold such an event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub turn: TurnSeq,
    /// The other workspace.
    pub root: String,
    pub other_turn: TurnSeq,
    /// The turn began in the other workspace.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub began_there: bool,
}

impl Link {
    pub fn root(&self) -> PathBuf {
        path_from_text(&self.root).unwrap_or_default()
    }
}
