//! Which processes have a file open.

use std::fmt;
use std::path::PathBuf;

use super::process;

pub struct User {
    /// The file that it has open.
    pub file: PathBuf,
    /// `None` if the process is hidden from this one, as outside a container.
    pub pid: Option<u32>,
    pub writes_or_locks: bool,
    /// It is this program, and the file is its standard output or error.
    pub is_own_output: bool,
}

impl User {
    pub fn writer(file: PathBuf, pid: Option<u32>) -> Self {
        Self {
            file,
            pid,
            writes_or_locks: true,
            is_own_output: false,
        }
    }
}

impl fmt::Display for User {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pid.and_then(process::find) {
            Some(process) if process.pid == process::own_pid() => {
                write!(out, "this program ({})", process.name)
            }
            Some(process) => out.write_str(&process::title(process.pid)),
            None => out.write_str("another process"),
        }
    }
}

/// Only a lock shows a process here.
#[cfg(all(unix, not(target_os = "linux")))]
pub fn users_of(files: &[PathBuf]) -> Vec<User> {
    use super::guest;
    let lock_holder = |path: &PathBuf| {
        let pid = guest::with_file(path, |file| Ok(guest::lock_holder(file))).ok()??;
        Some(User::writer(path.clone(), pid.try_into().ok()))
    };
    files.iter().filter_map(lock_holder).collect()
}

#[cfg(target_os = "linux")]
pub use linux::{may_be_open, users_of};

#[cfg(target_os = "linux")]
mod linux {
    use std::collections::{HashMap, HashSet};
    use std::io;
    use std::os::unix::fs::MetadataExt;
    use std::path::{Path, PathBuf};

    use procfs::process::{FDPermissions, FDTarget, all_processes};
    use rustix::process::FlockType;

    use super::User;
    use crate::disk::{guest, lease};

    fn try_lease(path: &Path, kind: FlockType) -> io::Result<()> {
        guest::with_file(path, move |file| lease::try_out(file, kind))
    }

    pub fn may_be_open(path: &Path) -> bool {
        try_lease(path, FlockType::WriteLock).is_err()
    }

    /// Descriptors show this user's processes, and locks show anyone's. A lease tells of a writer
    /// that shows in neither way, such as one that has only mapped the file.
    pub fn users_of(files: &[PathBuf]) -> Vec<User> {
        let mut users = with_descriptors(files);
        users.extend(with_locks(files));
        let writers = users.iter().filter(|user| user.writes_or_locks);
        let explained: HashSet<_> = writers.map(|user| user.file.clone()).collect();
        let has_writer = |file: &&PathBuf| {
            let lease = try_lease(file, FlockType::ReadLock);
            // The list of all locks may skip one while others come and go.
            let lock = || guest::with_file(file, |file| Ok(guest::lock_holder(file)));
            lease.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
                || matches!(lock(), Ok(Some(_)))
        };
        let others = files.iter().filter(|file| !explained.contains(*file));
        let hidden = others.filter(has_writer);
        users.extend(hidden.map(|file| User::writer(file.clone(), None)));
        users
    }

    fn with_locks(files: &[PathBuf]) -> Vec<User> {
        let mut holders = HashMap::new();
        for lock in procfs::locks().unwrap_or_default() {
            let device = rustix::fs::makedev(lock.devmaj, lock.devmin);
            let pid = lock.pid.and_then(|pid| u32::try_from(pid).ok());
            // The list has leases too, which a file server takes for its readers.
            if !matches!(lock.lock_type, procfs::LockType::Other(_)) {
                holders.entry((device, lock.inode)).or_insert(pid);
            }
        }
        let holder = |file: &PathBuf| {
            let stat = file.symlink_metadata().ok()?;
            let pid = *holders.get(&(stat.dev(), stat.ino()))?;
            Some(User::writer(file.clone(), pid))
        };
        files.iter().filter_map(holder).collect()
    }

    fn with_descriptors(files: &[PathBuf]) -> Vec<User> {
        let mut by_shown_name = HashMap::new();
        for file in files {
            // A process that holds a deleted file still acts on the names beside it.
            let mut deleted = file.clone().into_os_string();
            deleted.push(" (deleted)");
            by_shown_name.extend([(file.clone(), file), (deleted.into(), file)]);
        }
        let own_program = std::env::current_exe().ok();
        let mut users = Vec::new();
        for process in all_processes().into_iter().flatten().flatten() {
            for open in process.fd().into_iter().flatten().flatten() {
                if let FDTarget::Path(shown) = &open.target
                    && let Some(&file) = by_shown_name.get(shown)
                {
                    let writes = open.mode().contains(FDPermissions::WRITE);
                    let is_output = matches!(open.fd, 1 | 2);
                    users.push(User {
                        file: file.clone(),
                        pid: process.pid.try_into().ok(),
                        writes_or_locks: writes && shown == file,
                        is_own_output: is_output && process.exe().ok() == own_program,
                    });
                }
            }
        }
        users
    }
}
