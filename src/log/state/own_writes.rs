//! What the events so far say of turnback's own writes in the workspace.

use serde::{Deserialize, Serialize};

use super::places::Place;
use crate::model::{ObjectId, RelPath};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct OwnWrites {
    /// The last event in which turnback wrote files.
    pub last: Option<Place>,
    /// The last one in which it wrote outside the known tree.
    pub(super) last_applied: Option<Place>,
    /// The one journal whose areas may be written.
    pub intended_journal: Option<ObjectId>,
    /// What a recovery could not roll back. It is reported until the next turn or undo.
    pub left_by_recovery: Vec<RelPath>,
}
