//! The moments after a call or a turn, in which the agent's other hooks, such as a formatter, run.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::places::OpenCall;
use crate::model::{Change, Millis, Nanos, RelPath, TurnSeq};

/// The other hooks are taken to be done this long after turnback's own.
const LASTS: Duration = Duration::from_secs(10);
/// They run beside it, so they may be ahead by this much.
const HEAD_START: Duration = Duration::from_secs(2);
/// No more of a turn's files are remembered.
const MOST_FILES: usize = 1000;

/// What such hooks may work on. It concerns the newest turn alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Aftermath {
    /// The last call that may have written, if hooks reported it. It gets their changes.
    pub call: Option<OpenCall>,
    /// The files that the turn has written.
    pub files: BTreeSet<RelPath>,
    /// When that call ended, or after it the turn.
    pub(super) since: Millis,
}

impl Aftermath {
    pub(super) fn add_files(&mut self, turn: TurnSeq, changes: &[Change]) {
        let own = changes
            .iter()
            .filter(|change| change.turn == Some(turn) && change.after.is_file());
        let room = MOST_FILES.saturating_sub(self.files.len());
        self.files
            .extend(own.take(room).map(|change| change.path.clone()));
    }

    /// Whether there is anything for a hook to work on.
    pub fn has_files(&self) -> bool {
        self.call.is_some() && !self.files.is_empty()
    }

    /// Whether such hooks may be running at `time`.
    pub fn covers(&self, time: Nanos) -> bool {
        self.has_files() && Self::is_near(self.since.nanos(), time)
    }

    /// Whether the hooks of an end that turnback learns of at `end` may be running at `time`.
    pub fn is_near(end: Nanos, time: Nanos) -> bool {
        end - HEAD_START <= time && time <= end + LASTS
    }
}
