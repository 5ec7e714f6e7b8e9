//! What ties together the parts of an operation that spans several workspaces.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::text::path_from_text;

/// One undo or redo in several workspaces. Each one's journal and event carry this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Joint {
    /// No other operation of these sessions has this id.
    pub id: String,
    /// The workspaces. The operation has happened once the log of the first one holds it.
    pub roots: Vec<String>,
}

impl Joint {
    pub fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let roots = self.roots.iter();
        roots.filter_map(|root| path_from_text(root).ok())
    }
}
