//! The library's only door to files, locks, clocks and other processes.

mod abilities;
mod flush;
mod folding;
mod fork;
#[cfg(unix)]
mod fsync;
mod git;
mod guest;
mod helpers;
mod inode_order;
mod interface;
#[cfg(target_os = "linux")]
mod lease;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "linux")]
mod meter;
#[cfg(not(target_os = "linux"))]
mod not_linux;
mod parallel;
pub mod process;
mod read_errors;
mod real;
mod real_file;
mod real_folder;
#[cfg(unix)]
mod rights;
#[cfg(any(test, fuzzing))]
pub mod sim;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
mod users;
mod walk;
mod watch;

pub use abilities::Abilities;
pub use flush::FlushBatch;
pub use fork::ProcessBound;
pub use git::{GitFacts, IndexedFiles, StoredFile};
pub use guest::{assume_no_posix_locks, isolate};
pub use helpers::{absent_as_none, is_absent};
pub use inode_order::MadeSince;
pub use interface::{
    Access, Disk, File, FlushKind, Folder, Hints, Lock, OnSave, Sample, Watcher, WriteMeter,
    Written,
};
pub use parallel::locked;
pub use read_errors::may_pass;
pub use real::RealDisk;
pub use system::native;
pub use users::User;
pub use walk::Walk;
