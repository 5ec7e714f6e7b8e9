//! Other processes: telling them apart, and stopping them.

use std::path::PathBuf;

use crate::model::shorten;

#[derive(Clone, Debug)]
pub struct Process {
    pub pid: u32,
    pub name: String,
    pub parent: u32,
    pub group: Option<u32>,
    /// Differs from that of any other process that has had, or will have, this pid.
    pub started: String,
    /// By the [`clock`].
    pub start_time: u64,
}

impl PartialEq for Process {
    fn eq(&self, other: &Self) -> bool {
        self.pid == other.pid && self.started == other.started
    }
}

/// How messages name a process: by its pid and the start of its command, as in `process 7 (node
/// app.js)`. The system's own name for it may be that of a thread, such as Node's `MainThread`.
pub fn title(pid: u32) -> String {
    const LONGEST_COMMAND: usize = 60;
    let arguments = launch_of(pid).map(|launch| launch.arguments);
    let command = match arguments.as_deref() {
        Some([program, rest @ ..]) => {
            // Only a script is named. Any other argument may be a password.
            let is_script = |word: &&String| {
                let is_plain = |letter: char| letter.is_alphanumeric() || "/._-".contains(letter);
                !word.starts_with('-') && word.contains(['.', '/']) && word.chars().all(is_plain)
            };
            let words = std::iter::once(program).chain(rest.first().filter(is_script));
            let names: Vec<_> = words.filter_map(|word| word.rsplit('/').next()).collect();
            Some(names.join(" "))
        }
        _ => find(pid).map(|process| process.name),
    };
    match command.map(|command| shorten(&command, LONGEST_COMMAND)) {
        Some(command) => format!("process {pid} ({command})"),
        None => format!("process {pid}"),
    }
}

/// How a process was started. Only Linux tells.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Empty for a moment while it starts another program.
    pub arguments: Vec<String>,
    pub folder: Option<PathBuf>,
    /// The pid of its session's leader.
    pub session: u32,
    pub has_terminal: bool,
    /// It is a copy of its parent, as a subshell is.
    pub is_fork: bool,
}

pub use system::{all, clock, files_open_for_writing, find, find_again, launch_of};

/// What tells this process's pid namespace from others. Only Linux has them.
pub fn namespace() -> Option<u64> {
    #[cfg(target_os = "linux")]
    return rustix::fs::stat("/proc/self/ns/pid")
        .ok()
        .map(|stat| stat.st_ino);
    #[cfg(not(target_os = "linux"))]
    None
}

/// This process's pid, as the other functions here have it. In a pid namespace that shows the `/proc`
/// of another one, that is not the pid that it knows itself by.
pub fn own_pid() -> u32 {
    #[cfg(target_os = "linux")]
    if let Ok(own) = procfs::process::Process::myself() {
        return own.pid.cast_unsigned();
    }
    std::process::id()
}

/// A process, its parent, and so on.
pub fn ancestry(all: &[Process], pid: u32) -> Vec<u32> {
    let parent_of = |pid: &u32| Some(all.iter().find(|process| process.pid == *pid)?.parent);
    // A reused pid could make a circle.
    std::iter::successors(Some(pid), parent_of)
        .take(all.len() + 1)
        .collect()
}

/// Asks a process to end, or with `kill` ends it.
#[cfg(unix)]
pub fn stop(pid: u32, kill: bool) {
    use rustix::process::Signal;
    send(pid, if kill { Signal::KILL } else { Signal::TERM });
    // A process that is paused acts on a signal only once it goes on.
    send(pid, Signal::CONT);
}

/// Keeps a process from starting others, until [`stop`] is called for it.
#[cfg(unix)]
pub fn pause(pid: u32) {
    send(pid, rustix::process::Signal::STOP);
}

/// Windows has no such signal.
#[cfg(windows)]
pub fn pause(_pid: u32) {}

#[cfg(unix)]
fn send(pid: u32, signal: rustix::process::Signal) {
    use rustix::process::{Pid, kill_process};
    // The pid would mean some other process.
    if own_pid() != std::process::id() {
        return;
    }
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        let _ = kill_process(pid, signal);
    }
}

/// Windows has no way to ask a process without a window to end, so both attempts end it.
#[cfg(windows)]
#[expect(unsafe_code, reason = "these are system calls")]
pub fn stop(pid: u32, _kill: bool) {
    use windows_sys::Win32::Foundation::CloseHandle;
    use windows_sys::Win32::System::Threading::{OpenProcess, PROCESS_TERMINATE, TerminateProcess};
    // SAFETY: The handle is used only if it was opened, and is closed once.
    unsafe {
        let process = OpenProcess(PROCESS_TERMINATE, 0, pid);
        if !process.is_null() {
            TerminateProcess(process, 1);
            CloseHandle(process);
        }
    }
}

/// The start time is counted in ticks since boot here, so setting the clock does not move it.
#[cfg(target_os = "linux")]
mod system {
    use std::path::PathBuf;
    use std::sync::LazyLock;

    use procfs::process::{FDPermissions, FDTarget, StatFlags};

    use super::{Launch, Process};

    static BOOT: LazyLock<String> =
        LazyLock::new(|| procfs::sys::kernel::random::boot_id().unwrap_or_default());

    /// Returns `None` if the process has ended, even if nobody has reaped it.
    fn describe(process: &procfs::process::Process) -> Option<Process> {
        let stat = process.stat().ok()?;
        if matches!(stat.state, 'Z' | 'X') {
            return None;
        }
        Some(Process {
            pid: stat.pid.cast_unsigned(),
            name: stat.comm,
            parent: stat.ppid.cast_unsigned(),
            group: stat.pgrp.try_into().ok(),
            started: format!("{}+{}", BOOT.trim(), stat.starttime),
            start_time: stat.starttime,
        })
    }

    pub fn clock() -> u64 {
        let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
        let millis = (now.tv_sec * 1000 + now.tv_nsec / 1_000_000).cast_unsigned();
        millis * procfs::ticks_per_second() / 1000
    }

    pub fn find(pid: u32) -> Option<Process> {
        describe(&open(pid)?)
    }

    /// The process that had this pid and start, also if that was its pid in an inner namespace.
    pub fn find_again(pid: u32, started: &str) -> Option<Process> {
        let has_started_then = |process: &Process| process.started == started;
        let has_inner_pid = |process: &Process| {
            let pids = open(process.pid).and_then(|process| process.status().ok()?.nspid);
            pids.is_some_and(|pids| pids.contains(&pid.cast_signed()))
        };
        let in_inner_namespace = || {
            all()
                .into_iter()
                .filter(has_started_then)
                .find(has_inner_pid)
        };
        find(pid)
            .filter(has_started_then)
            .or_else(in_inner_namespace)
    }

    fn open(pid: u32) -> Option<procfs::process::Process> {
        procfs::process::Process::new(pid.try_into().ok()?).ok()
    }

    pub fn launch_of(pid: u32) -> Option<Launch> {
        let process = open(pid)?;
        let stat = process.stat().ok()?;
        Some(Launch {
            arguments: process.cmdline().ok()?,
            folder: process.cwd().ok(),
            session: stat.session.cast_unsigned(),
            has_terminal: stat.tty_nr != 0,
            is_fork: stat.flags & StatFlags::PF_FORKNOEXEC.bits() != 0,
        })
    }

    pub fn files_open_for_writing(pid: u32) -> Vec<PathBuf> {
        let descriptors = open(pid).and_then(|process| process.fd().ok());
        let descriptors = descriptors.into_iter().flatten().flatten();
        descriptors
            .filter(|descriptor| descriptor.mode().contains(FDPermissions::WRITE))
            .filter_map(|descriptor| match descriptor.target {
                FDTarget::Path(path) => Some(path),
                _ => None,
            })
            .collect()
    }

    pub fn all() -> Vec<Process> {
        let Ok(processes) = procfs::process::all_processes() else {
            return Vec::new();
        };
        processes
            .flatten()
            .filter_map(|process| describe(&process))
            .collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

    use super::Process;

    fn read(which: ProcessesToUpdate) -> Option<System> {
        let mut system = System::new().ok()?;
        system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing());
        Some(system)
    }

    fn list(which: ProcessesToUpdate) -> Vec<Process> {
        let Some(system) = read(which) else {
            return Vec::new();
        };
        // Windows keeps the pid of a parent that has ended, and may have given that pid to a
        // younger process.
        let parent = |child: &sysinfo::Process| {
            let parent = system
                .process(child.parent()?)
                .filter(|parent| parent.start_time() <= child.start_time())?;
            Some(parent.pid().as_u32())
        };
        let living = system
            .processes()
            .values()
            .filter(|process| process.status() != ProcessStatus::Zombie);
        let process = |process: &sysinfo::Process| {
            let pid = process.pid().as_u32();
            let started = process.start_time().to_string();
            Process {
                pid,
                name: process.name().to_string_lossy().into(),
                parent: parent(process).unwrap_or(0),
                group: group(pid),
                started,
                start_time: process.start_time(),
            }
        };
        living.map(process).collect()
    }

    #[cfg(unix)]
    fn group(pid: u32) -> Option<u32> {
        let pid = rustix::process::Pid::from_raw(pid.try_into().ok()?)?;
        rustix::process::getpgid(Some(pid))
            .ok()?
            .as_raw_nonzero()
            .get()
            .try_into()
            .ok()
    }

    #[cfg(windows)]
    fn group(_pid: u32) -> Option<u32> {
        None
    }

    pub fn clock() -> u64 {
        let now = std::time::UNIX_EPOCH.elapsed();
        now.unwrap_or_default().as_secs()
    }

    pub fn find(pid: u32) -> Option<Process> {
        list(ProcessesToUpdate::Some(&[Pid::from_u32(pid)])).pop()
    }

    pub fn find_again(pid: u32, started: &str) -> Option<Process> {
        find(pid).filter(|process| process.started == started)
    }

    pub fn launch_of(_pid: u32) -> Option<super::Launch> {
        None
    }

    pub fn files_open_for_writing(_pid: u32) -> Vec<std::path::PathBuf> {
        Vec::new()
    }

    pub fn all() -> Vec<Process> {
        list(ProcessesToUpdate::All)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    #[test]
    fn a_process_is_named_by_its_command_and_not_by_its_thread() {
        let folder = tempfile::tempdir().unwrap();
        let script = folder.path().join("server.sh");
        std::fs::write(&script, "printf MainThread >/proc/$$/comm; echo; read end").unwrap();
        let mut command = Command::new("sh");
        command.arg(script).arg("password");
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
        let title = super::title(child.id());
        child.wait().unwrap();
        assert_eq!(title, format!("process {} (sh server.sh)", child.id()));
    }
}
