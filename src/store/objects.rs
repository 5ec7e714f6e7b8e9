//! A session's store: which packs it has, and when new objects become readable and durable.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::batch::Batch;
use super::pack::{Extent, Pack};
use super::prefetched::Prefetched;
use crate::disk::{Disk, File};
use crate::error::{Error, Result};

/// One session's objects.
///
/// Adding them takes three steps: `put` them, from any thread; [`Store::finish_batch`], which
/// makes them readable; and [`Store::flush`], after which the log may mention them.
pub struct Store {
    pub(super) disk: Arc<dyn Disk>,
    pub(super) folder: PathBuf,
    pub(super) packs: Vec<Pack>,
    pub(super) batch: Batch,
    pub(super) prefetched: Mutex<Prefetched>,
    unflushed_packs: Vec<Arc<dyn File>>,
    /// A pack has been made or linked since the last flush.
    folder_changed: bool,
}

impl Store {
    /// The store in `folder`, with the packs that its log lists.
    pub fn open(disk: Arc<dyn Disk>, folder: &Path, extents: &[Extent]) -> Self {
        Self {
            batch: Batch::new(disk.clone(), folder, extents.last().copied()),
            disk,
            folder: folder.to_owned(),
            packs: extents.iter().copied().map(Pack::new).collect(),
            prefetched: Mutex::default(),
            unflushed_packs: Vec::new(),
            folder_changed: false,
        }
    }

    /// Makes the store hold exactly these packs, and drops an unfinished batch.
    pub fn reset_to(&mut self, extents: &[Extent]) {
        self.batch.abandon();
        let pairs = self.packs.iter().zip(extents);
        let unchanged = pairs
            .take_while(|(pack, extent)| pack.extent == **extent)
            .count();
        self.packs.truncate(unchanged);
        // Each operation must read back what is on the disk now, not what once was.
        self.prefetched = Mutex::default();
        for pack in &mut self.packs {
            pack.forget_bundles();
            pack.reopen(&*self.disk, &self.folder);
        }
        self.packs
            .extend(extents[unchanged..].iter().copied().map(Pack::new));
        self.start_batch();
    }

    /// Closes the packs until the next [`Store::reset_to`]. A session shares the packs of those
    /// before it, so idle sessions would hold ever more descriptors.
    pub fn close_packs(&mut self) {
        self.packs.iter_mut().for_each(Pack::close);
    }

    /// Gives back the space of an unfinished batch, before the store is dropped.
    pub fn abandon_batch(&self) {
        self.batch.abandon();
    }

    fn start_batch(&mut self) {
        let last_pack = self.packs.last().map(|pack| pack.extent);
        self.batch = Batch::new(self.disk.clone(), &self.folder, last_pack);
    }

    /// Shares the sealed packs of the store in `other`, by hard links. This store must be empty.
    pub fn link_packs(&mut self, other: &Path, extents: &[Extent]) -> Result<()> {
        for extent in extents {
            let path = extent.path(&self.folder);
            self.disk.discard(&path)?;
            self.disk.hard_link(&extent.path(other), &path)?;
        }
        self.reset_to(extents);
        self.folder_changed = true;
        for pack in &self.packs {
            if !pack.contents(&*self.disk, &self.folder)?.whole {
                let path = pack.extent.path(&self.folder);
                return Err(
                    Error::damaged(format!("{} is damaged", path.display())).with_path(&path)
                );
            }
        }
        Ok(())
    }

    /// A second handle on what the store holds now. That never changes, so it needs no lock.
    pub fn reader(&self) -> Self {
        Self::open(self.disk.clone(), &self.folder, &self.extents())
    }

    pub fn extents(&self) -> Vec<Extent> {
        self.packs.iter().map(|pack| pack.extent).collect()
    }

    /// Makes what was put readable. Returns the pack that grew, for the log to record.
    /// With `seal`, that pack takes no more objects, and other sessions may share it.
    pub fn finish_batch(&mut self, seal: bool) -> Result<Option<Extent>> {
        let earlier_slots = || match self.packs.last() {
            Some(pack) => Ok(&pack.contents(&*self.disk, &self.folder)?.slots[..]),
            None => Ok(&[][..]),
        };
        let finished = self.batch.finish(seal, earlier_slots);
        let Some(written) = finished.inspect_err(|_| self.batch.abandon())? else {
            return Ok(None);
        };
        match self.packs.last_mut() {
            Some(pack) if !written.is_new_file => pack.grow(written.extent, written.slots),
            _ => self.packs.push(Pack::with_slots(
                written.extent,
                written.file.clone(),
                written.slots,
            )),
        }
        self.unflushed_packs.push(written.file);
        self.folder_changed |= written.is_new_file;
        self.start_batch();
        Ok(Some(written.extent))
    }

    /// Makes every finished batch durable.
    pub fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.folder_changed) {
            // A pack's flush also serves for its folder, once that is synced.
            let flushed = if self.unflushed_packs.is_empty() {
                self.disk.flush_folder(&self.folder)
            } else {
                self.disk.sync_folder(&self.folder)
            };
            flushed.map_err(Error::flush)?;
        }
        for pack in self.unflushed_packs.drain(..) {
            pack.flush_data().map_err(Error::flush)?;
        }
        Ok(())
    }
}
