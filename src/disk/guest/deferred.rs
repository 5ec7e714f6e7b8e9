//! Keeping a descriptor open for as long as its file is locked.
//!
//! The next reader of that file gets the kept descriptor, so their number stays small. A lock that
//! another thread takes between the check and the close is still lost.
#![expect(unsafe_code, reason = "rustix does not offer this system call")]

use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Mutex;

use super::Way;
use crate::disk::fork::PerProcess;
use crate::disk::locked;

/// Each with the way in which it was opened.
static KEPT: PerProcess<Mutex<Vec<(File, Way)>>> = PerProcess::new();

/// An open file that is closed only once nobody has it locked.
pub struct Descriptor(Option<(File, Way)>);

impl Descriptor {
    pub fn open(path: &Path, way: Way) -> io::Result<Self> {
        let file = take_kept(path, way).map_or_else(|| way.open(path), Ok)?;
        Ok(Self(Some((file, way))))
    }

    pub fn file(&self) -> Option<&File> {
        self.0.as_ref().map(|(file, _)| file)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        let mut kept = locked(KEPT.get(Mutex::default));
        kept.extend(self.0.take());
        kept.retain(|(file, _)| lock_holder(file).is_some());
    }
}

fn take_kept(path: &Path, way: Way) -> Option<File> {
    let inode = |stat: io::Result<Metadata>| stat.ok().map(|stat| (stat.dev(), stat.ino()));
    let mut kept = locked(KEPT.get(Mutex::default));
    kept.first()?;
    let wanted = inode(match way {
        Way::Unfollowed => path.symlink_metadata(),
        Way::Read | Way::Update => path.metadata(),
    })?;
    let fits =
        |(file, opened): &(File, Way)| *opened == way && inode(file.metadata()) == Some(wanted);
    let index = kept.iter().position(fits)?;
    Some(kept.swap_remove(index).0)
}

/// The pid of a process that has a part of `file` locked, or a negative number if it is not known.
/// Unlike `F_GETLK`, this sees the locks of this process too.
pub fn lock_holder(file: &File) -> Option<i32> {
    // SAFETY: All zeros are a valid `flock`, which covers the whole file. The descriptor is open,
    // and the command takes a pointer to a `flock`.
    let (result, lock) = unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        let result = libc::fcntl(file.as_raw_fd(), libc::F_OFD_GETLK, &raw mut lock);
        (result, lock)
    };
    let unlocked: libc::c_short = libc::F_UNLCK as _;
    (result == 0 && lock.l_type != unlocked).then_some(lock.l_pid)
}

#[cfg(test)]
mod tests {
    use rustix::fs::{FlockOperation, fcntl_lock};

    use super::*;

    #[test]
    fn a_locked_file_keeps_one_descriptor_until_it_is_unlocked() {
        let host = tempfile::NamedTempFile::new().unwrap();
        let read = || drop(Descriptor::open(host.path(), Way::Unfollowed).unwrap());
        let inode = host.as_file().metadata().unwrap().ino();
        let kept = || {
            let kept = locked(KEPT.get(Mutex::default));
            let inodes = kept.iter().map(|(file, _)| file.metadata().unwrap().ino());
            inodes.filter(|kept| *kept == inode).count()
        };
        fcntl_lock(&host, FlockOperation::LockExclusive).unwrap();
        (0..3).for_each(|_| read());
        assert!(lock_holder(host.as_file()).is_some());
        assert_eq!(kept(), 1);

        fcntl_lock(&host, FlockOperation::Unlock).unwrap();
        read();
        assert_eq!(kept(), 0);
    }
}
