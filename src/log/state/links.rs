//! What a session knows of the other workspaces that its turns have worked in.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::log::event::Link;
use crate::model::{Joint, TurnSeq};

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
