//! One process's view of the simulated disk. Each call first passes the armed fault.

use std::io::{self, ErrorKind};
use std::panic::Location;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use super::content::Survival;
use super::volume::{Inode, Lookup, Volume};
use super::world::{Call, Fault, FlushSite, Held, OpenForWriting, World};
use crate::disk::helpers::absent_as_none;
use crate::disk::interface::{Access, Disk, File, Folder, Lock, OnSave, Watcher};
use crate::disk::parallel::locked;
use crate::model::{Attributes, Kind, Nanos, Stat};

#[derive(Clone)]
pub struct Process {
    pub(super) world: Arc<Mutex<World>>,
    pub(super) id: usize,
    pub(super) bystander: bool,
}

impl Process {
    /// A view of the same disk that no fault strikes.
    pub fn as_bystander(&self) -> Self {
        Self {
            bystander: true,
            ..self.clone()
        }
    }
}

/// An open file or folder.
struct Handle {
    process: Process,
    inode: Inode,
    number: usize,
}

impl Process {
    pub fn is_alive(&self) -> bool {
        locked(&self.world).alive[self.id]
    }

    /// `interrupted` does the part of the call that happens although a fault hits it.
    fn enter_or(
        &self,
        call: Call,
        interrupted: impl FnOnce(&mut Volume, Fault),
    ) -> io::Result<MutexGuard<'_, World>> {
        let interludes = locked(&self.world).due_interludes(self.id);
        for interlude in interludes {
            (interlude.act)();
        }
        let mut world = locked(&self.world);
        if !world.alive[self.id] {
            return Err(Fault::Kill.into());
        }
        world
            .admit(self.id, call)
            .inspect_err(|fault| interrupted(&mut world.volume, *fault))?;
        Ok(world)
    }

    fn call<T>(
        &self,
        call: Call,
        work: impl FnOnce(&mut Volume) -> io::Result<T>,
    ) -> io::Result<T> {
        work(&mut self.enter_or(call, |_, _| {})?.volume)
    }

    fn handle(&self, inode: Inode) -> Handle {
        let mut world = locked(&self.world);
        world.volume.set_placeholder(inode, false);
        world.handles += 1;
        Handle {
            process: self.clone(),
            inode,
            number: world.handles,
        }
    }

    /// A sync or a flush from `site`. `work` syncs, and returns the node whose device is then to be
    /// flushed, if any. If the call fails, `file` forgets some of its pending writes.
    fn flush(
        &self,
        site: FlushSite,
        file: Option<Inode>,
        work: impl FnOnce(&mut Volume) -> io::Result<Option<Inode>>,
    ) -> io::Result<()> {
        let mut world = self.enter_or(Call::Allocates, |volume, fault| {
            if let Some(file) = file.filter(|_| fault != Fault::Kill) {
                let mut survival = Survival::Random(volume.now.micros().0.cast_unsigned() as u32);
                volume.nodes[file].content.settle(&mut survival);
            }
        })?;
        let is_dropped = !self.bystander && {
            let mut flushes = locked(&world.flushes);
            flushes.seen.insert(site);
            flushes.dropped == Some(site)
        };
        if !is_dropped && let Some(inode) = work(&mut world.volume)? {
            let device = world.volume.device(inode);
            world.volume.empty_cache(device);
            locked(&world.flushes).full += usize::from(!self.bystander);
        }
        Ok(())
    }

    fn remove(&self, path: &Path, as_folder: bool) -> io::Result<()> {
        self.call(Call::Frees, |volume| {
            let lookup = volume.find(path, false)?;
            volume.check_removable(lookup.inode.ok_or(ErrorKind::NotFound)?, as_folder)?;
            volume.relink(&[(&lookup, None)])
        })
    }
}

fn real_folder(volume: &Volume, path: &Path) -> io::Result<Inode> {
    let inode = volume.existing(path, false)?;
    if volume.kind(inode) == Kind::Folder {
        Ok(inode)
    } else {
        Err(ErrorKind::NotADirectory.into())
    }
}

fn set_mode(volume: &mut Volume, inode: Inode, mode: u16) {
    volume.nodes[inode].stat.mode = mode;
    volume.touch(inode, false);
}

impl Disk for Process {
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>> {
        self.call(Call::Reads, |volume| {
            absent_as_none(volume.existing(path, false).map(|inode| volume.stat(inode)))
        })
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        let lookup = self.call(Call::Reads, |volume| volume.find(path, true))?;
        lookup
            .inode
            .map(|_| lookup.path)
            .ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn folder(&self, path: &Path) -> io::Result<Box<dyn Folder>> {
        Ok(Box::new(self.handle(
            self.call(Call::Reads, |volume| real_folder(volume, path))?,
        )))
    }

    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        let exists = || locked(&self.world).volume.existing(path, true).is_ok();
        let inode = if access == Access::Create || (access == Access::Ensure && !exists()) {
            self.call(Call::Allocates, |volume| {
                volume.create(path, Kind::File, 0o600)
            })?
        } else {
            self.call(Call::Reads, |volume| volume.existing(path, true))?
        };
        if access != Access::Read && locked(&self.world).volume.kind(inode) == Kind::Folder {
            return Err(ErrorKind::IsADirectory.into());
        }
        let handle = self.handle(inode);
        if access != Access::Read {
            locked(&self.world).writers.push(OpenForWriting {
                inode,
                handle: handle.number,
                process: self.id,
                keeps_others_out: false,
            });
        }
        Ok(Box::new(handle))
    }

    fn make_folder(&self, path: &Path) -> io::Result<()> {
        self.call(Call::Allocates, |volume| {
            volume.create(path, Kind::Folder, 0o700).map(drop)
        })
    }

    fn make_link(&self, target: &[u8], path: &Path) -> io::Result<()> {
        self.call(Call::Allocates, |volume| {
            let link = volume.create(path, Kind::Link, 0o777)?;
            volume.nodes[link].target = target.to_vec();
            Ok(())
        })
    }

    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(Call::Allocates, |volume| {
            match (volume.existing(from, false)?, volume.find(to, false)?) {
                (inode, to) if to.inode.is_none() => volume.relink(&[(&to, Some(inode))]),
                _ => Err(ErrorKind::AlreadyExists.into()),
            }
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.call(Call::Allocates, |volume| {
            let from = volume.find(from, false)?;
            let to = volume.find(to, false)?;
            let moved = from.inode.ok_or(ErrorKind::NotFound)?;
            let lies_in = |lookup: &Lookup, folder: Inode| {
                lookup
                    .path
                    .ancestors()
                    .skip(1)
                    .any(|above| volume.existing(above, false).ok() == Some(folder))
            };
            if to.inode == Some(moved) && !volume.is_same_entry(&from, &to) {
                // A rename between two names of one file does nothing.
                return Ok(());
            } else if lies_in(&to, moved) {
                return Err(ErrorKind::InvalidInput.into());
            } else if to.inode.is_some_and(|replaced| lies_in(&from, replaced)) {
                return Err(ErrorKind::DirectoryNotEmpty.into());
            } else if let Some(replaced) = to.inode.filter(|&replaced| replaced != moved) {
                volume.check_removable(replaced, volume.kind(moved) == Kind::Folder)?;
            }
            volume.relink(&[(&from, None), (&to, Some(moved))])
        })
    }

    fn rename_unless_taken(&self, from: &Path, to: &Path) -> io::Result<()> {
        if locked(&self.world).volume.traits.renames_plainly {
            return self.rename(from, to);
        }
        self.call(Call::Allocates, |volume| {
            let (from, to) = (volume.find(from, false)?, volume.find(to, false)?);
            match (from.inode, to.inode) {
                (None, _) => Err(ErrorKind::NotFound.into()),
                (_, Some(_)) => Err(ErrorKind::AlreadyExists.into()),
                (moved, None) => volume.relink(&[(&from, None), (&to, moved)]),
            }
        })
    }

    fn exchange(&self, staged: &Path, target: &Path) -> io::Result<bool> {
        if locked(&self.world).volume.traits.renames_plainly {
            return Ok(false);
        }
        self.call(Call::Allocates, |volume| {
            let (one, other) = (volume.find(staged, false)?, volume.find(target, false)?);
            one.inode.and(other.inode).ok_or(ErrorKind::NotFound)?;
            volume.relink(&[(&one, other.inode), (&other, one.inode)])?;
            Ok(true)
        })
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.remove(path, false)
    }

    fn remove_folder(&self, path: &Path) -> io::Result<()> {
        self.remove(path, true)
    }

    fn set_folder_mode(&self, path: &Path, mode: u16) -> io::Result<()> {
        self.call(Call::Frees, |volume| {
            set_mode(volume, real_folder(volume, path)?, mode);
            Ok(())
        })
    }

    // There is one user, who is not root.
    fn try_set_owner(&self, _path: &Path, _uid: u32, _gid: u32) {}

    fn sync_folder(&self, path: &Path) -> io::Result<()> {
        self.flush(Location::caller(), None, |volume| {
            volume.sync(volume.existing(path, true)?);
            Ok(None)
        })
    }

    fn flush_folder(&self, path: &Path) -> io::Result<()> {
        self.flush(Location::caller(), None, |volume| {
            let folder = volume.existing(path, true)?;
            volume.sync(folder);
            Ok(Some(folder))
        })
    }

    fn flush_volume(&self, path: &Path) -> io::Result<()> {
        self.flush(Location::caller(), None, |volume| {
            let given = volume.existing(path, true)?;
            for inode in 0..volume.nodes.len() {
                if volume.device(inode) == volume.device(given) {
                    volume.sync(inode);
                }
            }
            Ok(Some(given))
        })
    }

    fn can_flush_volume(&self, count: usize) -> bool {
        count >= 2 && locked(&self.world).volume.traits.flushes_in_bulk
    }

    fn now(&self) -> Nanos {
        locked(&self.world).volume.now
    }

    fn file_clock(&self) -> Nanos {
        self.now()
    }

    fn dates_by_inode(&self, _folder: &Path) -> bool {
        locked(&self.world).volume.traits.backdates_birth
    }

    fn folds_names(&self, _folder: &Path) -> bool {
        locked(&self.world).volume.traits.folds_names
    }

    fn order_of(&self, count: usize) -> Option<Vec<usize>> {
        let seed = locked(&self.world).volume.traits.order;
        let mut order: Vec<_> = (0..count).collect();
        order.sort_by_key(|&index| {
            crate::model::hash::combine([seed.into(), count as u64, index as u64])
        });
        (seed != 0).then_some(order)
    }

    fn watcher(&self, _root: &Path, _store: &Path, _on_save: OnSave) -> Option<Box<dyn Watcher>> {
        locked(&self.world).events.as_ref()?;
        Some(Box::new(self.clone()))
    }

    fn is_parallel(&self) -> bool {
        false
    }
}

impl Handle {
    fn entry(&self, volume: &Volume, name: &[u8], kind: Kind) -> io::Result<Inode> {
        let inode = volume.child(self.inode, name).ok_or(ErrorKind::NotFound)?;
        if volume.kind(inode) == kind {
            Ok(inode)
        } else {
            Err(ErrorKind::InvalidInput.into())
        }
    }

    fn take(&self, lock: Lock) -> io::Result<bool> {
        let mut world = self.process.enter_or(Call::Reads, |_, _| {})?;
        world.locks.retain(|held| held.handle != self.number);
        let shared = |held: &Held| held.lock == Lock::Shared && lock == Lock::Shared;
        let free = world
            .locks
            .iter()
            .all(|held| held.inode != self.inode || shared(held));
        let held = Held {
            inode: self.inode,
            handle: self.number,
            process: self.process.id,
            lock,
        };
        world.locks.extend(free.then_some(held));
        Ok(free)
    }
}

impl Folder for Handle {
    fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        self.process.call(Call::Reads, |volume| {
            Ok(volume.nodes[self.inode]
                .entries
                .values()
                .rev()
                .map(|(name, _)| name.clone())
                .collect())
        })
    }

    fn attributes(&self) -> io::Result<Attributes> {
        File::attributes(self)
    }

    fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        self.process.call(Call::Reads, |volume| {
            let inode = if name.is_empty() {
                Some(self.inode)
            } else {
                volume.child(self.inode, name)
            };
            Ok(inode.map(|inode| volume.stat(inode)))
        })
    }

    fn open(&self, name: &[u8]) -> io::Result<Box<dyn File>> {
        Ok(Box::new(
            self.process.handle(
                self.process
                    .call(Call::Reads, |volume| self.entry(volume, name, Kind::File))?,
            ),
        ))
    }

    fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        self.process.call(Call::Reads, |volume| {
            Ok(volume.nodes[self.entry(volume, name, Kind::Link)?]
                .target
                .clone())
        })
    }
}

impl File for Handle {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.process.call(Call::Reads, |volume| {
            if let Some(error) = volume.nodes[self.inode].read_error {
                return Err(error.into());
            }
            io::Read::read(
                &mut volume.nodes[self.inode]
                    .content
                    .visible
                    .get(offset as usize..)
                    .unwrap_or(&[]),
                buffer,
            )
        })
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let write = |volume: &mut Volume, bytes: &[u8]| {
            volume.nodes[self.inode]
                .content
                .write(offset as usize, bytes);
            volume.touch(self.inode, true);
        };
        let mut world = self.process.enter_or(Call::Allocates, |volume, _| {
            write(volume, &bytes[..bytes.len() / 2]);
        })?;
        write(&mut world.volume, bytes);
        Ok(())
    }

    fn stat(&self) -> io::Result<Stat> {
        self.process
            .call(Call::Reads, |volume| Ok(volume.stat(self.inode)))
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        self.process.call(Call::Frees, |volume| {
            volume.nodes[self.inode].content.set_len(length as usize);
            volume.touch(self.inode, true);
            Ok(())
        })
    }

    fn set_mode(&self, mode: u16) -> io::Result<()> {
        self.process.call(Call::Frees, |volume| {
            set_mode(volume, self.inode, mode);
            Ok(())
        })
    }

    fn attributes(&self) -> io::Result<Attributes> {
        self.process.call(Call::Reads, |volume| {
            let attributes = volume.nodes[self.inode].attributes.clone();
            Ok(attributes.into_iter().collect())
        })
    }

    fn set_modified(&self, time: Nanos) -> io::Result<()> {
        self.process.call(Call::Frees, |volume| {
            volume.touch(self.inode, false);
            let stat = &mut volume.nodes[self.inode].stat;
            stat.mtime = time;
            if stat.birth_can_change {
                stat.born = stat.born.min(Some(time));
            }
            Ok(())
        })
    }

    fn set_attribute(&self, name: &str, value: Option<&[u8]>) -> io::Result<()> {
        self.process.call(Call::Allocates, |volume| {
            let attributes = &mut volume.nodes[self.inode].attributes;
            attributes.remove(name);
            attributes.extend(value.map(|value| (name.to_owned(), value.to_vec())));
            volume.touch(self.inode, false);
            Ok(())
        })
    }

    fn sync(&self) -> io::Result<()> {
        self.process
            .flush(Location::caller(), Some(self.inode), |volume| {
                volume.sync(self.inode);
                Ok(None)
            })
    }

    fn flush_data(&self) -> io::Result<()> {
        self.process
            .flush(Location::caller(), Some(self.inode), |volume| {
                volume.nodes[self.inode].content.sync();
                Ok(Some(self.inode))
            })
    }

    fn flush(&self) -> io::Result<()> {
        self.process
            .flush(Location::caller(), Some(self.inode), |volume| {
                volume.sync(self.inode);
                Ok(Some(self.inode))
            })
    }

    // One process runs at a time here, so a lock that is taken would be waited for for ever.
    fn lock(&self, lock: Lock) -> io::Result<()> {
        if self.take(lock)? {
            Ok(())
        } else {
            Err(ErrorKind::Deadlock.into())
        }
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.take(Lock::Exclusive)
    }

    fn unlock(&self) -> io::Result<()> {
        locked(&self.process.world)
            .locks
            .retain(|held| held.handle != self.number);
        Ok(())
    }

    fn stays_open_for_writing(&self) -> bool {
        let world = locked(&self.process.world);
        world.live_writers().any(|open| open.inode == self.inode)
    }

    fn keep_others_out(&self) -> bool {
        let mut world = locked(&self.process.world);
        let is_alone = world
            .live_writers()
            .all(|open| open.inode != self.inode || open.handle == self.number);
        for open in &mut world.writers {
            open.keeps_others_out |= is_alone && open.handle == self.number;
        }
        is_alone
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        let _ = self.unlock();
        let mut world = locked(&self.process.world);
        world.writers.retain(|open| open.handle != self.number);
    }
}
