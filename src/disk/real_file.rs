//! An open file of the running system.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use super::guest::Handle;
use super::helpers::fill_with;
use super::interface::{File, Lock};
use super::system;
use crate::error::IoContext;
use crate::model::{Attributes, Nanos, Stat};

pub struct RealFile {
    handle: Handle,
    /// Empty for a workspace file opened by a sweep, whose caller names it.
    path: PathBuf,
    may_be_locked: AtomicBool,
}

impl RealFile {
    pub fn boxed(handle: Handle, path: PathBuf) -> Box<dyn File> {
        Box::new(Self {
            handle,
            path,
            may_be_locked: AtomicBool::new(false),
        })
    }

    /// Runs `work` on the file, and names the `action` in its error.
    fn run<T: Send + 'static>(
        &self,
        action: &'static str,
        work: impl FnOnce(&std::fs::File) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.context(self.handle.with(work), action)
    }

    fn context<T>(&self, result: io::Result<T>, action: &'static str) -> io::Result<T> {
        if self.path.as_os_str().is_empty() {
            result
        } else {
            result.context(action, &self.path)
        }
    }
}

impl Drop for RealFile {
    // Closing is not enough. A child process that another thread is starting shares the lock
    // until it has started.
    fn drop(&mut self) {
        if *self.may_be_locked.get_mut() {
            let _ = self.unlock();
        }
    }
}

impl File for RealFile {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        if let Some(file) = self.handle.local() {
            return self.context(system::read_at(file, buffer, offset), "read");
        }
        let length = buffer.len();
        let bytes = self.run("read", move |file| bytes_at(file, length, offset))?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        Ok(bytes.len())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let write = move |file: &std::fs::File, bytes: &[u8]| {
            #[cfg(target_os = "linux")]
            let _own = super::meter::OwnWrite::begin();
            system::write_at(file, bytes, offset)
        };
        if let Some(file) = self.handle.local() {
            return self.context(write(file, bytes), "write");
        }
        let bytes = bytes.to_vec();
        self.run("write", move |file| write(file, &bytes))
    }

    fn stat(&self) -> io::Result<Stat> {
        self.run("stat", system::stat_file)
    }

    #[cfg(unix)]
    fn allocated(&self) -> Option<u64> {
        let metadata = self.handle.with(std::fs::File::metadata).ok()?;
        Some(std::os::unix::fs::MetadataExt::blocks(&metadata).saturating_mul(512))
    }

    fn set_len(&self, length: u64) -> io::Result<()> {
        self.run("truncate", move |file| file.set_len(length))
    }

    fn set_mode(&self, mode: u16) -> io::Result<()> {
        self.run("set the mode of", move |file| system::set_mode(file, mode))
    }

    fn set_modified(&self, time: Nanos) -> io::Result<()> {
        let time = SystemTime::UNIX_EPOCH + time.since(Nanos(0));
        self.run("set the time of", move |file| file.set_modified(time))
    }

    fn attributes(&self) -> io::Result<Attributes> {
        self.run("read the attributes of", |file| system::attributes(file))
    }

    fn set_attribute(&self, name: &str, value: Option<&[u8]>) -> io::Result<()> {
        let (name, value) = (name.to_owned(), value.map(<[u8]>::to_vec));
        self.run("set an attribute of", move |file| {
            system::set_attribute(file, &name, value.as_deref())
        })
    }

    fn sync(&self) -> io::Result<()> {
        let path = self.path.clone();
        self.run("flush", move |file| system::sync(file, &path))
    }

    fn flush_data(&self) -> io::Result<()> {
        self.run("flush", system::flush_data)
    }

    fn flush(&self) -> io::Result<()> {
        let path = self.path.clone();
        self.run("flush", move |file| system::flush(file, &path).map(drop))
    }

    fn start_writeback(&self, offset: u64, length: u64) {
        if let Some(file) = self.handle.local() {
            system::start_writeback(file, offset, length);
        }
    }

    fn lock(&self, lock: Lock) -> io::Result<()> {
        self.may_be_locked.store(true, Relaxed);
        loop {
            let result = self.handle.with(match lock {
                Lock::Shared => std::fs::File::lock_shared,
                Lock::Exclusive => std::fs::File::lock,
            });
            match result {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return self.context(result, "lock"),
            }
        }
    }

    fn try_lock(&self) -> io::Result<bool> {
        self.may_be_locked.store(true, Relaxed);
        self.run("lock", |file| match file.try_lock() {
            Ok(()) => Ok(true),
            Err(std::fs::TryLockError::WouldBlock) => Ok(false),
            Err(std::fs::TryLockError::Error(error)) => Err(error),
        })
    }

    fn unlock(&self) -> io::Result<()> {
        self.run("unlock", std::fs::File::unlock)
    }

    #[cfg(target_os = "linux")]
    fn stays_open_for_writing(&self) -> bool {
        let ask = |file: &std::fs::File| Ok(super::lease::stays_open_for_writing(file));
        self.handle.with(ask).unwrap_or(false)
    }

    #[cfg(target_os = "linux")]
    fn keep_others_out(&self) -> bool {
        let take = |file: &std::fs::File| Ok(super::lease::keep_others_out(file));
        self.handle.with(take).unwrap_or(false)
    }
}

/// Up to `length` bytes from `offset`.
pub fn bytes_at(file: &std::fs::File, length: usize, offset: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length];
    let filled = fill_with(&mut bytes, |rest, filled| {
        system::read_at(file, rest, offset + filled)
    })?;
    bytes.truncate(filled);
    Ok(bytes)
}
