//! Opening other people's files without releasing the POSIX locks of the host, the program that
//! embeds the library.
//!
//! Closing any descriptor of a file ends all of the process's `fcntl` locks on it, which corrupts
//! a database that the host has open. So every file that the library did not make is opened here.
//! Linux opens it on an [`isolated`] thread, whose closes end no lock of the host's. Where that
//! cannot be had, the close of a locked file is [`deferred`].

#[cfg(unix)]
mod deferred;
#[cfg(target_os = "linux")]
mod isolated;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[cfg(unix)]
pub use deferred::lock_holder;

use super::system::{self, RealFolder, native};

/// Locks on Windows belong to a handle, so there is nothing to protect there.
static HOST_MAY_LOCK: AtomicBool = AtomicBool::new(cfg!(unix));

/// Promises that nothing in this process takes POSIX locks, so files are opened and closed plainly.
pub fn assume_no_posix_locks() {
    HOST_MAY_LOCK.store(false, Relaxed);
}

pub fn host_may_lock() -> bool {
    HOST_MAY_LOCK.load(Relaxed)
}

/// How a file that exists is opened.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// For reading, unless it or its folder is a link.
    Unfollowed,
    Read,
    Update,
}

impl Way {
    fn open(self, path: &Path) -> io::Result<File> {
        let path = native(path);
        if self != Self::Unfollowed {
            let mut options = system::private_options();
            return options.read(true).write(self == Self::Update).open(path);
        }
        let (folder, name) =
            (path.parent().zip(path.file_name())).ok_or(io::ErrorKind::NotFound)?;
        RealFolder::open(folder)?.open_file(name.as_encoded_bytes())
    }
}

/// An open file.
pub enum Handle {
    Plain(File),
    #[cfg(unix)]
    Deferred(deferred::Descriptor),
    #[cfg(target_os = "linux")]
    Isolated(isolated::Descriptor),
}

impl Handle {
    /// Opens a file that the host may have locked.
    pub fn open(path: &Path, way: Way) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if let Some(worker) = isolated::Worker::borrow() {
            return worker.open(path, way).map(Self::Isolated);
        }
        #[cfg(unix)]
        if host_may_lock() {
            return deferred::Descriptor::open(path, way).map(Self::Deferred);
        }
        way.open(path).map(Self::Plain)
    }

    /// The file, if any thread may use it.
    #[cfg_attr(
        windows,
        allow(clippy::unnecessary_wraps, reason = "it is always so there")
    )]
    pub fn local(&self) -> Option<&File> {
        match self {
            Self::Plain(file) => Some(file),
            #[cfg(unix)]
            Self::Deferred(descriptor) => descriptor.file(),
            #[cfg(target_os = "linux")]
            Self::Isolated(_) => None,
        }
    }

    /// Runs `work` on a thread that may use the file. It must use no other open file.
    pub fn with<R: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        #[cfg(target_os = "linux")]
        if let Self::Isolated(descriptor) = self {
            return descriptor.with(work);
        }
        work(self.local().ok_or(io::ErrorKind::NotFound)?)
    }
}

/// Opens a file as [`Way::Unfollowed`], runs `work` on it, and closes it. That is one trip to
/// another thread, where a [`Handle`] makes one for each step.
pub fn with_file<R: Send + 'static>(
    path: &Path,
    work: impl FnOnce(&File) -> io::Result<R> + Send + 'static,
) -> io::Result<R> {
    #[cfg(target_os = "linux")]
    if let Some(worker) = isolated::Worker::borrow() {
        let path = path.to_owned();
        return worker.run(move |_| work(&Way::Unfollowed.open(&path)?));
    }
    Handle::open(path, Way::Unfollowed)?.with(work)
}

/// Runs optional work that opens and closes files by itself. Returns `None` if it fails, or if no
/// isolated thread can be had.
#[cfg(target_os = "linux")]
pub fn on_isolated_thread<R: Send + 'static>(
    work: impl FnOnce() -> io::Result<R> + Send + 'static,
) -> Option<R> {
    isolated::Worker::borrow()?.run(|_| work()).ok()
}

/// Runs code that opens and closes files by itself, such as gix. It must use no file that is open
/// already, and leave none open. Only Linux can protect the host's locks from such code.
pub fn isolate<R: Send>(work: impl Fn() -> R + Sync) -> R {
    #[cfg(target_os = "linux")]
    if let Some(result) = isolated::run_on_new_thread(&work) {
        return result;
    }
    work()
}
