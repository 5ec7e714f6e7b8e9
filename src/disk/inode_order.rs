//! Dating files by their inode numbers, where birth times can be set back.
//!
//! APFS seems to number its inodes in rising order, but promises no such thing. To take an old file
//! for a new one would let an undo delete it. So the order is tried out each time that it is used.

use std::path::Path;

use super::interface::{Access, Disk};
use crate::model::Stat;

const PROBE_FILE: &str = "birth.probe";

/// The inodes that a volume has made from an earlier one on, and up to now.
pub struct MadeSince {
    earlier: Stat,
    /// The number of an inode that has just been made.
    newest: u64,
}

impl MadeSince {
    /// Makes and deletes a file in `scratch`, twice. Returns `None` unless that is on the volume of
    /// `earlier` and gets a higher number each time, which shows that a free number is not reused.
    pub fn find(disk: &dyn Disk, earlier: Stat, scratch: &Path) -> Option<Self> {
        if !disk.dates_by_inode(scratch) {
            return None;
        }
        let path = scratch.join(PROBE_FILE);
        disk.discard(&path).ok()?;
        let mut newest = earlier.inode;
        for _ in 0..2 {
            let probe = disk.open(&path, Access::Create).ok()?.stat().ok()?;
            disk.discard(&path).ok()?;
            if probe.device != earlier.device || probe.inode <= newest {
                return None;
            }
            newest = probe.inode;
        }
        Some(Self { earlier, newest })
    }

    /// Corrects the birth time of one of these inodes: it is no older than the earlier one.
    pub fn date(&self, mut stat: Stat) -> Stat {
        let is_between = self.earlier.inode < stat.inode && stat.inode < self.newest;
        if stat.device == self.earlier.device && is_between {
            stat.born = stat.born.max(self.earlier.born);
        }
        stat
    }
}
