//! Finding out what the running system can do, by trying it.

use std::io;
use std::path::Path;

use serde::Serialize;

use super::interface::{Disk, FlushKind};
use super::real::RealDisk;
use super::{process, system};
use crate::error::IoContext;

/// What this machine offers that turnback can do without, but not as well.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Abilities {
    /// The system counts what each process writes.
    pub process_counters: bool,
    /// The best flush that the file system has.
    pub flush: FlushKind,
    /// Two files can trade places in one step.
    pub atomic_exchange: bool,
}

impl Abilities {
    /// Tries each in a scratch `folder`, and leaves two files there.
    pub fn try_in(folder: &Path) -> io::Result<Self> {
        let disk: &dyn Disk = &RealDisk;
        let (one, other) = (folder.join("one"), folder.join("other"));
        disk.overwrite(&one, b"1")?;
        disk.overwrite(&other, b"2")?;
        let file = std::fs::File::options().write(true).open(&one);
        let flush = file.and_then(|file| system::flush(&file, &one));
        let meter = disk.write_meter(process::own_pid(), process::clock(), folder);
        Ok(Self {
            process_counters: meter.is_some(),
            flush: flush.context("flush", &one)?,
            // Some file systems take an exchange for a rename.
            atomic_exchange: disk.exchange(&one, &other)?
                && disk.read(&one, 1)?.as_deref() == Some(b"2"),
        })
    }

    /// Whether a trial in one folder says nothing of the other, which is on another file system.
    pub fn may_differ(one: &Path, other: &Path) -> bool {
        let device = |folder| {
            let folder = RealDisk.canonical(folder).ok()?;
            Some(RealDisk.stat(&folder).ok()??.device)
        };
        device(one)
            .zip(device(other))
            .is_some_and(|(one, other)| one != other)
    }

    /// The name and version of the system.
    #[cfg(target_os = "linux")]
    pub fn system() -> String {
        let read = |path| std::fs::read_to_string(path).unwrap_or_default();
        let kernel = format!("Linux {}", read("/proc/sys/kernel/osrelease").trim());
        let release = read("/etc/os-release");
        let mut lines = release.lines();
        match lines.find_map(|line| line.strip_prefix("PRETTY_NAME=")) {
            Some(name) => format!("{}, {kernel}", name.trim_matches('"')),
            None => kernel,
        }
    }

    /// The name and version of the system.
    #[cfg(not(target_os = "linux"))]
    pub fn system() -> String {
        sysinfo::System::long_os_version().unwrap_or_else(|_| std::env::consts::OS.into())
    }
}
