//! What every write in the workspace needs: where to write, folders' rights, and the last flushes.

use std::collections::BTreeSet;
use std::path::Path;

use super::access;
use super::inspect::Inspector;
use super::journal::Journal;
use super::unstored::Unstored;
use crate::disk::{Access, Disk, FlushBatch};
use crate::error::{Error, Result};
use crate::model::{Entry, Owner, RelPath, Stat};
use crate::store::Store;

/// Writes in the workspace at `root`, with the bytes from `unstored` or else from `store`.
pub struct Writer<'a> {
    pub disk: &'a dyn Disk,
    pub root: &'a Path,
    pub store: &'a Store,
    /// Where a rollback keeps a copy of what it overwrites, if the store does not have those bytes.
    pub rescue_folder: &'a Path,
    pub unstored: &'a Unstored,
}

impl<'a> Writer<'a> {
    pub fn inspector(&self) -> Inspector<'a> {
        Inspector {
            disk: self.disk,
            root: self.root,
        }
    }

    /// Makes the root as `entry`, if it is gone. Returns whether it was.
    pub fn provide_root(&self, entry: &Entry) -> Result<bool> {
        let is_gone = self.disk.stat(self.root)?.is_none();
        if is_gone {
            self.disk.make_folders(self.root)?;
            self.finish_folder(RelPath::ROOT, entry)?;
        }
        Ok(is_gone)
    }

    pub(super) fn set_owner(&self, path: &Path, stat: &Stat, (user, group): Owner) {
        if stat.owner() != (user, group) {
            self.disk.try_set_owner(path, user, group);
        }
    }

    /// Gives a folder its owner, attributes and mode, now that its entries are in place.
    pub(super) fn finish_folder(&self, path: &RelPath, new: &Entry) -> Result<bool> {
        let Entry::Folder { mode, owner, .. } = *new else {
            return Ok(true);
        };
        let Some(stat) = self.inspector().stat(path)?.filter(Stat::is_folder) else {
            return Ok(false);
        };
        let path = path.under(self.root);
        self.set_owner(&path, &stat, owner);
        if self.disk.folder(&path)?.attributes()?.only_recorded() != *new.attributes() {
            let folder = self.disk.open(&path, Access::Read)?;
            // As with its mode, a folder that belongs to someone else keeps what it has.
            access::unless_refused(access::set_recorded(&*folder, new.attributes()))?;
        }
        self.disk.set_folder_mode(&path, mode)?;
        Ok(true)
    }

    pub fn flush_above_root(&self) -> Result<()> {
        let Some(parent) = self.root.parent() else {
            return Ok(());
        };
        self.disk.flush_upwards(parent).map_err(Error::flush)
    }

    /// Flushes every folder that leads to a step or a lock. The tool that made one may never have
    /// flushed it.
    pub fn flush_folders(&self, journal: &Journal, locks: &[RelPath]) -> Result<()> {
        let mut folders = BTreeSet::from([RelPath::default()]);
        folders.extend(locks.iter().flat_map(RelPath::ancestors));
        for step in &journal.steps {
            folders.extend(step.path.ancestors());
            if step.old.is_folder() || step.new.is_folder() {
                folders.insert(step.path.clone());
            }
        }
        self.flush_each(folders)
    }

    /// Flushes those of `folders` that are there.
    pub fn flush_each(&self, folders: BTreeSet<RelPath>) -> Result<()> {
        let batch = FlushBatch::new(self.disk, folders.len());
        // An innermost folder comes first, and so gets the full flush. It is sure to be writable.
        for folder in folders.into_iter().rev() {
            if let Some(stat) = self.inspector().stat(&folder)?.filter(Stat::is_folder) {
                let path = folder.under(self.root);
                batch.add(path, &stat).map_err(Error::flush)?;
            }
        }
        batch.finish().map_err(Error::flush)
    }
}
