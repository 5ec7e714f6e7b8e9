//! Where an option leads. A plugin holds this as opaque JSON.

use serde::{Deserialize, Serialize};

use super::answers::Answers;
use super::rewind::Rewind;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Step {
    /// Lists a page of turns, by default the newest.
    Turns(Option<PageStart>),
    /// Offers what can be done with a turn.
    Turn(Picked),
    /// Shows a turn's diff, from this line on.
    Diff(Picked, usize),
    /// Lists a turn's files, from this position on.
    Files(Picked, usize),
    /// Asks the next open question, or else carries the rewind out.
    Rewind(Box<Rewind>, Answers),
    Cancel,
}

/// The newest turn of a page lies in `session`, before the turn `before`.
#[derive(Clone, Serialize, Deserialize)]
pub struct PageStart {
    pub session: String,
    pub before: Option<u64>,
}

/// A turn, and the page on which it was picked.
#[derive(Clone, Serialize, Deserialize)]
pub struct Picked {
    pub session: String,
    pub seq: u64,
    pub page: Option<PageStart>,
}

impl Step {
    /// Starts a rewind, about which nothing has been asked yet.
    pub fn start(rewind: Rewind) -> Self {
        Self::Rewind(rewind.into(), Answers::default())
    }
}
