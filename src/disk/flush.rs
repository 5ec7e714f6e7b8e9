//! Making many files and folders durable, with one full flush for each device.
//!
//! A *sync* is a plain `fsync`. On macOS it only hands the data to the drive, which may still lose
//! or reorder it. A *flush* also empties the drive's cache, so it makes durable all that was synced
//! on that device before. It takes 5 to 20 ms there. On Linux and Windows the two are one call.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::helpers::absent_as_none;
use super::interface::{Access, Disk, File};
use super::parallel::locked;
use crate::model::Stat;

/// The files and folders that one phase must make durable.
///
/// The first one on each device is held back, and the others are synced as they come. Flushing the
/// first one at the end then makes them all durable.
pub struct FlushBatch<'a> {
    disk: &'a dyn Disk,
    /// There are so many that it is quicker to sync none, and flush each whole file system.
    is_bulk: bool,
    held_back: Mutex<BTreeMap<u64, Member>>,
}

enum Member {
    Open(Box<dyn File>),
    File(PathBuf),
    Folder(PathBuf),
}

impl<'a> FlushBatch<'a> {
    /// A batch for about `count` files and folders.
    pub fn new(disk: &'a dyn Disk, count: usize) -> Self {
        Self {
            disk,
            is_bulk: disk.can_flush_volume(count),
            held_back: Mutex::default(),
        }
    }

    /// Adds the file or folder at `path`, which has this `stat`.
    #[track_caller]
    pub fn add(&self, path: PathBuf, stat: &Stat) -> io::Result<()> {
        let member = if stat.is_folder() {
            Member::Folder(path)
        } else {
            Member::File(path)
        };
        self.add_member(member, stat.device)
    }

    /// Adds a file that has just been written in `folder`. Its mode may forbid opening it again.
    #[track_caller]
    pub fn add_open(&self, file: Box<dyn File>, folder: &Path, stat: &Stat) -> io::Result<()> {
        let member = if self.is_bulk {
            Member::Folder(folder.to_owned())
        } else {
            Member::Open(file)
        };
        self.add_member(member, stat.device)
    }

    #[track_caller]
    fn add_member(&self, member: Member, device: u64) -> io::Result<()> {
        if let Entry::Vacant(first) = locked(&self.held_back).entry(device) {
            first.insert(member);
            return Ok(());
        }
        match member {
            _ if self.is_bulk => Ok(()),
            Member::Open(file) => file.sync(),
            Member::File(path) => self.disk.open(&path, Access::Read)?.sync(),
            Member::Folder(path) => self.disk.sync_folder(&path),
        }
    }

    /// Makes all that was added durable.
    #[track_caller]
    pub fn finish(self) -> io::Result<()> {
        let held_back = std::mem::take(&mut *locked(&self.held_back));
        for member in held_back.into_values() {
            match member {
                Member::Open(file) => file.flush(),
                Member::File(path) | Member::Folder(path) if self.is_bulk => {
                    self.disk.flush_volume(&path)
                }
                Member::File(path) => self.disk.open(&path, Access::Read)?.flush(),
                Member::Folder(path) => self.disk.flush_folder(&path),
            }?;
        }
        Ok(())
    }
}

impl dyn Disk + '_ {
    /// Makes `folder`, if it is there, and the way to it durable.
    ///
    /// Any of those folders may be new, made by a process that died before it flushed them. New
    /// folders all lie on one device, so one flush of the innermost serves.
    #[track_caller]
    pub fn flush_upwards(&self, folder: &Path) -> io::Result<()> {
        let mut innermost = folder;
        while let (None, Some(parent)) = (self.stat(innermost)?, innermost.parent()) {
            innermost = parent;
        }
        for above in innermost.ancestors().skip(1) {
            unless_out_of_reach(self.sync_folder(above))?;
        }
        unless_out_of_reach(self.flush_folder(innermost))
    }
}

/// Forgives the errors of a folder in which this user cannot have made anything, such as the
/// read-only `/` of macOS.
fn unless_out_of_reach(flushed: io::Result<()>) -> io::Result<()> {
    use ErrorKind::{PermissionDenied, ReadOnlyFilesystem};
    match absent_as_none(flushed) {
        Err(error) if matches!(error.kind(), PermissionDenied | ReadOnlyFilesystem) => Ok(()),
        flushed => flushed.map(drop),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_out_of_reach_is_forgiven_and_a_failing_one_is_not() {
        for (kind, is_forgiven) in [
            (ErrorKind::ReadOnlyFilesystem, true),
            (ErrorKind::PermissionDenied, true),
            (ErrorKind::NotFound, true),
            (ErrorKind::StorageFull, false),
            (ErrorKind::Other, false),
        ] {
            let result = unless_out_of_reach(Err(kind.into()));
            assert_eq!(result.is_ok(), is_forgiven, "{kind}");
        }
    }
}
