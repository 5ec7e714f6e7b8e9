//! The paths that a renamed thing has had.

use crate::model::{Entry, EventSeq, RelPath, TurnSeq};

/// The time that a thing has spent at one path.
pub struct Stay {
    pub path: RelPath,
    /// `None` for where it was to begin with.
    pub arrived: Option<EventSeq>,
    /// `None` for where it is now.
    pub left: Option<EventSeq>,
}

/// The renames of one thing.
pub struct Journey {
    pub identity: u64,
    /// Where it was to begin with, and what it was there.
    pub origin: RelPath,
    pub original: Entry,
    /// Where it is now.
    pub end: RelPath,
    /// The turn whose call first renamed it.
    pub turn: Option<TurnSeq>,
    pub stays: Vec<Stay>,
}
