//! What a session knows of the other workspaces that its turns have worked in.

use std::collections::BTreeSet;
use std::ops::Not;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::model::{Joint, TurnSeq, path_from_text};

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Links {
    /// Oldest first.
    pub all: Vec<Link>,
    /// The id of the last undo or redo that spanned several workspaces.
    pub last_joint: Option<String>,
    /// The workspaces of such operations since the last prompt.
    pub written_in: BTreeSet<String>,
}

impl Links {
    pub(super) fn add_joint(&mut self, joint: Option<&Joint>) {
        if let Some(joint) = joint {
            self.last_joint = Some(joint.id.clone());
            self.written_in.extend(joint.roots.iter().cloned());
        }
    }

    /// The workspaces that these turns went on to, from this one.
    pub fn entered_by(&self, is_meant: impl Fn(TurnSeq) -> bool) -> BTreeSet<PathBuf> {
        let links = self.all.iter();
        let links = links.filter(|link| !link.began_there && is_meant(link.turn));
        links.map(Link::root).collect()
    }
}
