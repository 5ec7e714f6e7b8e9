//! What the library asks of a file system. The real disk and the simulated one both provide it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::git::GitFacts;
use super::users::User;
use crate::model::{Attributes, Nanos, RelPath, Stat};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Read and write a file that exists.
    Update,
    /// Read and write a new file that only its owner can open. Fails if the name is taken.
    Create,
    /// `Update` if the file exists, else `Create`.
    Ensure,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lock {
    Shared,
    Exclusive,
}

/// The best flush that a file system has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FlushKind {
    /// It also empties the drive's cache.
    Full,
    /// Only a plain `fsync`.
    Plain,
    /// None at all.
    Refused,
}

/// An open file. Closing it, or dying, releases its lock.
pub trait File: Send + Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;
    /// Writes all of `bytes`. After an error any prefix of them may have been written.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn stat(&self) -> io::Result<Stat>;
    /// How much space it takes, if the system tells.
    fn allocated(&self) -> Option<u64> {
        None
    }
    fn set_len(&self, length: u64) -> io::Result<()>;
    fn set_mode(&self, mode: u16) -> io::Result<()>;
    fn set_modified(&self, time: Nanos) -> io::Result<()>;
    /// None where the file system keeps none.
    fn attributes(&self) -> io::Result<Attributes>;
    /// Without a value, removes it.
    fn set_attribute(&self, name: &str, value: Option<&[u8]>) -> io::Result<()>;
    /// Hands all that [`File::flush`] covers to the drive. It is durable after the next flush of
    /// anything on the same device.
    #[track_caller]
    fn sync(&self) -> io::Result<()>;
    /// Makes the content and length durable.
    #[track_caller]
    fn flush_data(&self) -> io::Result<()>;
    /// Makes the content, length, mode, owner and attributes durable.
    #[track_caller]
    fn flush(&self) -> io::Result<()>;
    /// Lets the system start writing a range out, so that a later flush has less to wait for.
    fn start_writeback(&self, _offset: u64, _length: u64) {}
    fn lock(&self, lock: Lock) -> io::Result<()>;
    /// False if someone else holds the lock.
    fn try_lock(&self) -> io::Result<bool>;
    fn unlock(&self) -> io::Result<()>;
    /// Whether another program has the file open for writing, even after a short wait. Ask through
    /// a handle that only reads. It is false where the system does not tell.
    fn stays_open_for_writing(&self) -> bool {
        false
    }
    /// Makes whoever opens the file wait until this handle is closed. Returns false if the file is
    /// open elsewhere, or the system cannot do that.
    fn keep_others_out(&self) -> bool {
        false
    }
}

/// An open folder. Names are looked up relative to it, and links are never followed.
pub trait Folder: Sync {
    fn names(&self) -> io::Result<Vec<Vec<u8>>>;
    /// The folder's own.
    fn attributes(&self) -> io::Result<Attributes>;
    fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>>;
    fn open(&self, name: &[u8]) -> io::Result<Box<dyn File>>;
    /// The bytes and attributes of a file that has just had this stat. The caller bounds its size.
    fn read(&self, name: &[u8], stat: &Stat) -> io::Result<(Vec<u8>, Attributes)> {
        let file = self.open(name)?;
        Ok((file.bytes(0, stat.size)?, file.attributes()?))
    }
    fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>>;
    /// Lets the system start fetching these regular files, so that reading them has less to wait
    /// for.
    fn start_reading(&self, _names: &mut dyn Iterator<Item = &[u8]>) {}
}

/// A file system and its clock.
///
/// Only `open` and `canonical` follow a link in the last place of a path.
pub trait Disk: Send + Sync {
    /// `None` if nothing is there.
    fn stat(&self, path: &Path) -> io::Result<Option<Stat>>;
    fn canonical(&self, path: &Path) -> io::Result<PathBuf>;
    fn folder(&self, path: &Path) -> io::Result<Box<dyn Folder>>;
    /// Closing a file that was opened to read or update releases no POSIX lock of this process.
    fn open(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>>;
    /// Opens a log or a pack. Nobody takes POSIX locks on those, so this may be quicker to use.
    fn open_own(&self, path: &Path, access: Access) -> io::Result<Box<dyn File>> {
        self.open(path, access)
    }
    /// Makes a folder that only its owner can enter.
    fn make_folder(&self, path: &Path) -> io::Result<()>;
    fn make_link(&self, target: &[u8], path: &Path) -> io::Result<()>;
    /// Makes a link to a folder that need not exist yet. Only Windows has two kinds of link.
    fn make_folder_link(&self, target: &[u8], path: &Path) -> io::Result<()> {
        self.make_link(target, path)
    }
    fn hard_link(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Renames, but fails with `AlreadyExists` if `to` is taken. Where the file system cannot
    /// promise that, it is a plain rename.
    fn rename_unless_taken(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Makes two entries trade places in one step. Returns false, with nothing changed, if the file
    /// system cannot.
    fn exchange(&self, staged: &Path, target: &Path) -> io::Result<bool>;
    /// Gives the file `to` the access list of `from`, on the systems where that is no extended
    /// attribute.
    fn copy_access_list(&self, _from: &Path, _to: &Path) -> io::Result<()> {
        Ok(())
    }
    fn remove_file(&self, path: &Path) -> io::Result<()>;
    fn remove_folder(&self, path: &Path) -> io::Result<()>;
    fn set_folder_mode(&self, path: &Path, mode: u16) -> io::Result<()>;
    /// Asks the system's backups to leave a folder out, where there is a way to.
    fn exclude_from_backups(&self, _folder: &Path) {}
    /// Changes the owner where that is permitted.
    fn try_set_owner(&self, path: &Path, uid: u32, gid: u32);
    /// Why this user could not make, replace or remove what is at `path`, if there is a reason.
    fn why_unchangeable(&self, _path: &Path) -> Option<&'static str> {
        None
    }
    /// Whether this user may give a file to this group.
    fn may_set_group(&self, _group: u32) -> bool {
        true
    }
    /// False if [`Disk::users_of`] would find no writer of this file. It costs far less.
    fn may_be_open(&self, _file: &Path) -> bool {
        false
    }
    /// The processes that have one of these files open, as far as they can be seen.
    fn users_of(&self, _files: &[PathBuf]) -> Vec<User> {
        Vec::new()
    }
    /// The process that holds the lock on this file, as far as that can be told.
    fn holder_of(&self, file: &Path) -> User {
        User::writer(file.into(), None)
    }
    /// As [`File::sync`], for all that [`Disk::flush_folder`] covers.
    #[track_caller]
    fn sync_folder(&self, path: &Path) -> io::Result<()>;
    /// Makes a folder's entries, mode and attributes durable.
    #[track_caller]
    fn flush_folder(&self, path: &Path) -> io::Result<()>;
    /// Makes everything durable on the file system that holds `path`. Call it only if
    /// `can_flush_volume` says so.
    #[track_caller]
    fn flush_volume(&self, path: &Path) -> io::Result<()>;
    /// Whether `count` flushes are better done as one `flush_volume`.
    fn can_flush_volume(&self, count: usize) -> bool;
    fn now(&self) -> Nanos;
    /// The clock that stamps files. No file changed from here on gets an earlier time.
    fn file_clock(&self) -> Nanos;
    /// Whether, on the volume of `folder`, birth times can be set back but inode numbers are expected
    /// to rise. [`MadeSince`](super::MadeSince) checks that they do.
    fn dates_by_inode(&self, _folder: &Path) -> bool {
        false
    }
    /// Whether two names in `folder` or below it may reach one entry.
    fn folds_names(&self, folder: &Path) -> bool;
    /// Whether `a` and `A` are two such names.
    fn folds_case(&self, folder: &Path) -> bool {
        self.folds_names(folder)
    }
    /// The last name of `path` as its folder holds it, if that can be told without a listing.
    fn stored_name(&self, _path: &Path) -> Option<std::ffi::OsString> {
        None
    }
    /// Whether work may be spread over threads. A simulation says no, so that it repeats exactly.
    fn is_parallel(&self) -> bool;
    /// The order in which one thread takes `count` pieces of parallel work, if not as they come.
    fn order_of(&self, _count: usize) -> Option<Vec<usize>> {
        None
    }
    /// Reads the repository whose worktree is `path`; `None` if it is no worktree.
    fn git(&self, _path: &Path) -> Option<GitFacts> {
        None
    }
    /// A watcher for `root`, which may keep a file in `store`. `None` where events cannot be
    /// trusted.
    fn watcher(&self, _root: &Path, _store: &Path, _on_save: OnSave) -> Option<Box<dyn Watcher>> {
        None
    }
    /// A meter for the process `pid` and its descendants, which work in `root`. Those that start
    /// after `since`, by [`clock`](super::process::clock), are tools. `None` where the system does not
    /// tell.
    fn write_meter(&self, _pid: u32, _since: u64, _root: &Path) -> Option<Box<dyn WriteMeter>> {
        None
    }
    /// Whether writing a new file in `folder` always shows as [`Written::dirtied`].
    fn counts_dirtied_pages(&self, _folder: &Path) -> bool {
        false
    }
}

/// Measures what an agent's processes write.
pub trait WriteMeter: Send {
    /// What they have written since the last sample. `None` once the agent has ended.
    fn sample(&mut self) -> Option<Sample>;
    /// Counts a process that has left the agent's tree, and its descendants, among the agent's.
    fn adopt(&mut self, pid: u32);
}

/// What an agent's processes have written between two samples.
#[derive(Default)]
pub struct Sample {
    /// By the processes that it has started.
    pub tools: Written,
    /// By its own process.
    pub agent: Written,
    /// A tool is running, or one has just ended.
    pub runs_tool: bool,
    /// Whether an adopted process or a descendant of one wrote anything, or may have.
    pub job_wrote: bool,
    /// The inodes in the workspace that tools have open for writing.
    pub open_files: Vec<u64>,
}

/// What some processes have written.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Written {
    /// To any file, pipe or terminal.
    pub bytes: u64,
    /// They have changed a page of some file that was clean before.
    pub dirtied: bool,
    /// One of them could not be measured, and may have written anything.
    pub hidden: bool,
}

impl Written {
    pub fn add(&mut self, more: Self) {
        self.bytes += more.bytes;
        self.dirtied |= more.dirtied;
        self.hidden |= more.hidden;
    }
}

/// Is told, on a watcher's thread, of each path that is saved or renamed.
pub type OnSave = Arc<dyn Fn(&RelPath) + Send + Sync>;

/// Where things have changed since a watcher was last asked.
pub enum Hints {
    /// At or below these paths, and nowhere else. Each has the time at which its last event came.
    At(BTreeMap<RelPath, Nanos>),
    Anywhere,
}

/// Follows the file events of some folders, as hints about where to look.
pub trait Watcher: Send + Sync {
    /// Watches one folder, without those below it. Returns whether the watch is new.
    fn watch(&self, folder: &RelPath, device: u64) -> bool;
    /// Whether some folder cannot be watched, as past the system's limit or on a network mount.
    fn is_incomplete(&self) -> bool;
    /// Whether an event may come after the drain that should have had it, or never.
    fn may_be_late(&self) -> bool;
    /// Waits for every event raised before this call, and hands them over. Returns `None` if this
    /// watcher is of no more use.
    fn drain(&mut self) -> Option<Hints>;
}
