//! What one scan is asked to do.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::model::{Nanos, RelPath};

/// Folders that are nested deeper are not recorded.
pub const MAX_DEPTH: usize = 256;

/// How much of the workspace a scan looks at.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach<'a> {
    /// Everywhere, and whatever has left the scope is no longer recorded. This is for the start of
    /// a turn, since one call may ignore a file and the next delete it.
    EverywhereWithNewScope,
    Everywhere,
    /// Wherever something may have changed. That is everywhere, unless a watcher knows of every change.
    Changed,
    /// The same, but events that may be late will do. A write in place may then be left for a later scan.
    Hinted,
    /// These paths, which the open calls have declared, and those that are to be checked next time.
    /// Where a watcher knows of every change, this is the same as `Changed`.
    Declared(&'a [RelPath]),
    /// Only the files that have just been saved. The watcher's hints stay for the next scan.
    Saved(&'a BTreeSet<RelPath>),
    /// The forced paths alone.
    Forced,
}

pub struct ScanRequest<'a> {
    pub reach: Reach<'a>,
    /// Paths that are about to be written. They are read and stored, whatever the rules and the
    /// stat cache say.
    pub forced: &'a BTreeSet<RelPath>,
    /// The file clock when the oldest open call began, if any is open.
    pub calls_since: Option<Nanos>,
    /// Says of an unseen folder whether to leave it for a later scan.
    pub may_put_off: &'a (dyn Fn(&RelPath) -> bool + Sync),
    /// Files are only told to `on_read`, and not read.
    pub only_measures: bool,
    /// Is told the size of each file before it is read. An error from it ends the scan.
    pub on_read: &'a (dyn Fn(u64) -> Result<()> + Sync),
}
