//! The data of the events that tell of paths outside the known tree.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::{AbsPath, CallSeq, Change, Content, RelPath, TurnSeq};
use crate::store::Extent;

/// What was saved of a call's targets before it ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub targets: BTreeSet<AbsPath>,
    /// An object that lists what was at and below them.
    pub listing: Content,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<Extent>,
}

/// Changes at and below some targets, by a call or by turnback.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outside {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<TurnSeq>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub call: Option<CallSeq>,
    /// Where the workspace was.
    pub root: AbsPath,
    pub targets: BTreeSet<AbsPath>,
    /// Their paths are [below the top](AbsPath::below_top) of the file system.
    pub changes: Vec<Change>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pack: Option<Extent>,
}

impl Outside {
    /// The versions before and after.
    pub fn contents(&self) -> impl Iterator<Item = Content> {
        let sides = self
            .changes
            .iter()
            .flat_map(|change| [&change.before, &change.after]);
        sides.filter_map(crate::model::Entry::content)
    }
}

/// Whether the path of a change is one of `targets`, or lies below one.
pub fn is_targeted(targets: &BTreeSet<AbsPath>, path: &RelPath) -> bool {
    AbsPath::from_top(path.clone()).is_in_any(targets)
}

/// The path of a change, as results [show](AbsPath::shown) it.
pub fn shown(root: &AbsPath, path: &RelPath) -> String {
    AbsPath::from_top(path.clone()).shown(root)
}
