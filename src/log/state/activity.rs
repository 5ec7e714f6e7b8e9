//! When a session was last used, by a clock that orders it among the workspace's sessions.

use serde::{Deserialize, Serialize};

use crate::model::Millis;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LastActivity {
    /// How far the clock has been set back in all, in milliseconds.
    pub clock_offset: i64,
    /// When a turn last began, or a call last began or ended, with the clock's offset.
    pub last_recorded: Millis,
    /// The same, or when an undo or a redo last happened.
    pub last_active: Millis,
}
