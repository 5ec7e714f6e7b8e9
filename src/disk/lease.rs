//! Linux's file leases, which tell whether a file is open elsewhere, and keep others from opening it.
#![expect(unsafe_code, reason = "rustix does not offer these system calls")]

use std::ffi::c_int;
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use libc::{F_SETLEASE, fcntl};
use rustix::process::{FlockType, Signal};

use super::linux::is_local;

/// The `libc` crate lacks this one.
const F_SETSIG: c_int = 10;
/// A program that saves a file closes it within a moment. The pauses add up to half a second.
const PAUSES_MS: [u64; 6] = [1, 4, 15, 50, 130, 300];

fn control(file: impl AsFd, command: c_int, argument: c_int) -> io::Result<()> {
    // SAFETY: The descriptor is open, and both commands of this module take one integer.
    match unsafe { fcntl(file.as_fd().as_raw_fd(), command, argument) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}

fn take(file: impl AsFd, kind: FlockType) -> io::Result<()> {
    // The holder gets a signal when someone opens the file. The usual one would end the process,
    // whereas this one is ignored.
    control(&file, F_SETSIG, Signal::URG.as_raw())?;
    control(file, F_SETLEASE, kind as c_int)
}

/// Takes a lease, and gives it up at once. Linux refuses a read lease while anyone has the file
/// open for writing, and a write lease while anyone else has it open at all. Only its owner may ask.
pub fn try_out(file: impl AsFd, kind: FlockType) -> io::Result<()> {
    take(&file, kind)?;
    control(file, F_SETLEASE, FlockType::Unlocked as c_int)
}

fn is_open_for_writing(file: &File) -> bool {
    match try_out(file, FlockType::ReadLock) {
        Ok(()) => false,
        // A network file system gives the same answer for reasons of its own.
        Err(error) => {
            error.kind() == io::ErrorKind::WouldBlock
                && rustix::fs::fstatfs(file).is_ok_and(|volume| is_local(&volume))
        }
    }
}

/// Whether the file is this process's standard output or error, as after `turnback undo >file`.
fn is_own_output(file: &File) -> io::Result<bool> {
    let inode = |stat: Metadata| (stat.dev(), stat.ino());
    let wanted = inode(file.metadata()?);
    let is_wanted = |stream| std::fs::metadata(stream).map(inode).ok() == Some(wanted);
    Ok(["/proc/self/fd/1", "/proc/self/fd/2"]
        .into_iter()
        .any(is_wanted))
}

pub fn stays_open_for_writing(file: &File) -> bool {
    for pause in PAUSES_MS {
        if !is_open_for_writing(file) || is_own_output(file).unwrap_or(false) {
            return false;
        }
        std::thread::sleep(Duration::from_millis(pause));
    }
    is_open_for_writing(file)
}

pub fn keep_others_out(file: &File) -> bool {
    take(file, FlockType::WriteLock).is_ok()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_writer_is_seen_until_it_closes_the_file() {
        let (writer, path) = tempfile::NamedTempFile::new().unwrap().into_parts();
        let reader = File::open(&path).unwrap();
        assert!(!keep_others_out(&writer));
        assert!(is_open_for_writing(&reader));
        assert!(stays_open_for_writing(&reader), "its own counts too");

        let mut cat = Command::new("cat");
        let mut other = cat.stdin(Stdio::piped()).stdout(writer).spawn().unwrap();
        drop(cat);
        assert!(stays_open_for_writing(&reader));
        other.wait().unwrap();
        assert!(!stays_open_for_writing(&reader));
    }
}
