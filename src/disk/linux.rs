//! What only Linux offers: flushing a whole file system, hints to the page cache, and file events
//! that can be trusted.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::fs::{Advice, fadvise};
use rustix::io::{Errno, ReadWriteFlags, preadv2};

use crate::model::Nanos;

/// Further into a file than this, the system reads ahead by itself.
const READ_AHEAD: u64 = 512 << 10;
/// The magic numbers of ext2 to ext4, XFS, Btrfs, F2FS, ZFS, bcachefs, tmpfs and overlayfs.
const LOCAL_FILE_SYSTEMS: [u32; 8] = [
    0xEF53,
    0x5846_5342,
    0x9123_683E,
    0xF2F5_2010,
    0x2FC1_2FC1,
    0xCA45_1A4E,
    0x0102_1994,
    0x794C_7630,
];

pub fn flush_volume(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(File::open(path)?)?)
}

pub fn start_writeback(file: &File, offset: u64, length: u64) {
    let _ = fadvise(file, offset, length.try_into().ok(), Advice::DontNeed);
}

pub fn start_reading(files: impl Iterator<Item = File>) {
    let mut files = files.peekable();
    // Asking for files that are in memory only costs time. If the first is, its neighbours mostly
    // are too.
    if files.peek().is_some_and(must_be_fetched) {
        for file in files {
            let _ = fadvise(file, 0, READ_AHEAD.try_into().ok(), Advice::WillNeed);
        }
    }
}

fn must_be_fetched(file: &File) -> bool {
    let mut byte = [0];
    let buffers = &mut [io::IoSliceMut::new(&mut byte)];
    preadv2(file, buffers, 0, ReadWriteFlags::NOWAIT) == Err(Errno::AGAIN)
}

pub fn file_clock() -> Nanos {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::RealtimeCoarse);
    Nanos(
        now.tv_sec
            .saturating_mul(1_000_000_000)
            .saturating_add(now.tv_nsec),
    )
}

/// Whether every change below `path` passes through this kernel, and so raises an event.
pub fn reports_every_change(path: &Path) -> bool {
    rustix::fs::statfs(path).is_ok_and(|volume| is_local(&volume))
}

/// Whether a file event for `folder` really comes, and at once. The trial only opens the folder, so
/// no program that watches for changes takes notice.
pub fn events_arrive(folder: &Path) -> io::Result<bool> {
    let queue = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
    inotify::add_watch(&queue, folder, WatchFlags::OPEN)?;
    File::open(folder)?;
    let waiting_bytes = rustix::io::ioctl_fionread(&queue)?;
    // Closing a queue takes some milliseconds.
    std::thread::Builder::new().spawn(move || drop(queue))?;
    Ok(waiting_bytes > 0)
}

pub fn is_local(volume: &rustix::fs::StatFs) -> bool {
    u32::try_from(volume.f_type).is_ok_and(|magic| LOCAL_FILE_SYSTEMS.contains(&magic))
}
