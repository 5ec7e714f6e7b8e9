//! Threads that have a table of descriptors to themselves.
//!
//! On Linux a POSIX lock belongs to the table through which it was taken. So nothing that such a
//! thread closes can end a lock of the host's, whenever the host takes it.
#![expect(unsafe_code, reason = "rustix does not offer these system calls")]

use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Sender, channel, sync_channel};
use std::thread;

use rustix::fs::{Mode, OFlags};

use super::{Way, host_may_lock};
use crate::disk::fork::PerProcess;
use crate::disk::locked;

/// Enough for each thread of a sweep. Any more end when they are given back.
const MAX_IDLE: usize = 16;

/// Gets the place for the one file that its thread has open.
type Job = Box<dyn FnOnce(&mut Option<File>) + Send>;

static IDLE: PerProcess<Mutex<Vec<Sender<Job>>>> = PerProcess::new();
/// The kernel is older than 5.9, or a sandbox forbids the call.
static IS_REFUSED: AtomicBool = AtomicBool::new(false);

fn is_wanted() -> bool {
    host_may_lock() && !IS_REFUSED.load(Relaxed)
}

fn new_thread() -> thread::Builder {
    thread::Builder::new().name("turnback-file".into())
}

/// Gives this thread an empty table. Returns `None` if the system refuses.
fn leave_shared_table() -> Option<()> {
    // SAFETY: The set is filled before it is read. `close_range` closes only this thread's new
    // copies of the descriptors, and the thread uses none of the originals afterwards.
    let result = unsafe {
        // A signal handler of the host's would write to a descriptor that means another file here.
        let mut all = std::mem::zeroed();
        libc::sigfillset(&raw mut all);
        libc::pthread_sigmask(libc::SIG_BLOCK, &raw const all, std::ptr::null_mut());
        let flags = libc::CLOSE_RANGE_UNSHARE;
        libc::syscall(libc::SYS_close_range, 0_u32, u32::MAX, flags)
    };
    if result != 0 {
        IS_REFUSED.store(true, Relaxed);
        return None;
    }
    // No file may get the number of a standard stream, or a panic's message would be written to it.
    for _ in 0..3 {
        let placeholder = rustix::fs::open("/", OFlags::PATH, Mode::empty()).ok()?;
        let _ = placeholder.into_raw_fd();
    }
    Some(())
}

/// Returns `None`, without running `work`, if no isolated thread is wanted or can be had.
pub fn run_on_new_thread<R: Send>(work: &(impl Fn() -> R + Sync)) -> Option<R> {
    if !is_wanted() {
        return None;
    }
    thread::scope(|scope| {
        let isolated = || leave_shared_table().map(|()| work());
        let ended = new_thread().spawn_scoped(scope, isolated).ok()?.join();
        ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// An isolated thread, for one user at a time. Dropping it gives the thread back.
pub struct Worker(Sender<Job>);

impl Worker {
    /// Returns `None` if no isolated thread is wanted or can be had.
    pub fn borrow() -> Option<Self> {
        if !is_wanted() {
            return None;
        }
        let idle = locked(IDLE.get(Mutex::default)).pop();
        idle.or_else(Self::start).map(Self)
    }

    fn start() -> Option<Sender<Job>> {
        let (started, start) = sync_channel(1);
        let serve = move || {
            leave_shared_table()?;
            let (sender, jobs) = channel::<Job>();
            started.send(sender).ok()?;
            let mut file = None;
            for job in jobs {
                job(&mut file);
            }
            Some(())
        };
        new_thread().spawn(serve).ok()?;
        start.recv().ok()
    }

    /// Runs `job` on the thread, and waits for it.
    pub fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Option<File>) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        let (answer, answers) = sync_channel(1);
        let _ = self
            .0
            .send(Box::new(move |file| drop(answer.send(job(file)))));
        answers.recv().map_err(io::Error::other)?
    }

    pub fn open(self, path: &Path, way: Way) -> io::Result<Descriptor> {
        let path = path.to_owned();
        self.run(move |file| way.open(&path).map(|opened| *file = Some(opened)))?;
        Ok(Descriptor(self))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let mut idle = locked(IDLE.get(Mutex::default));
        if idle.len() < MAX_IDLE {
            idle.push(self.0.clone());
        }
    }
}

/// A file that is open on an isolated thread.
pub struct Descriptor(Worker);

impl Descriptor {
    pub fn with<R: Send + 'static>(
        &self,
        work: impl FnOnce(&File) -> io::Result<R> + Send + 'static,
    ) -> io::Result<R> {
        self.0
            .run(|file| work(file.as_ref().ok_or(io::ErrorKind::NotFound)?))
    }
}

impl Drop for Descriptor {
    // This waits for the close, since a lease that is taken next would see the file as open.
    fn drop(&mut self) {
        let _ = self.0.run(|file| {
            *file = None;
            Ok(())
        });
    }
}
