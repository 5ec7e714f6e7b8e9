//! Running a command so that it behaves as if turnback were not there.

pub use system::{command_for, exit_like, run};

#[cfg(unix)]
mod system {
    use std::ffi::OsStr;
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::process::ExitStatusExt;
    use std::path::Path;
    use std::process::{Command, ExitCode, ExitStatus};

    use rustix::process::{Pid, Signal, WaitOptions, kill_process, wait};
    use signal_hook::consts::{
        SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2,
    };
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithOrigin;

    pub fn command_for(program: &OsStr, _folder: &Path) -> Command {
        Command::new(program)
    }

    /// Runs the command, and outlives the signals that end it, so that its changes are still recorded.
    pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
        // A signal that is ignored, as under `nohup`, must stay so for the command.
        let passed = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter();
        let passed = passed.filter(|&signal| !is_ignored(signal));
        let mut signals = SignalsInfo::<WithOrigin>::new(passed.chain([SIGCHLD]))?;
        // Then what the command leaves running becomes a child of this process, and can be found.
        #[cfg(target_os = "linux")]
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
        let child = Pid::from_child(&command.spawn()?);
        for origin in &mut signals {
            while let Some((pid, status)) = wait(WaitOptions::NOHANG)? {
                if pid == child {
                    return Ok(ExitStatus::from_raw(status.as_raw()));
                }
            }
            // The terminal's keys reach the command by themselves.
            let from_keys = matches!(origin.signal, SIGINT | SIGQUIT)
                && origin.process.is_none_or(|sender| is_terminal(sender.pid));
            if origin.signal != SIGCHLD
                && !from_keys
                && let Some(signal) = Signal::from_named_raw(origin.signal)
            {
                let _ = kill_process(child, signal);
            }
        }
        Err(io::ErrorKind::Interrupted.into())
    }

    #[expect(unsafe_code, reason = "this is a system call")]
    fn is_ignored(signal: i32) -> bool {
        // SAFETY: All zeros are a valid action. Without a new action, the call only fills it in.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
                && action.sa_sigaction == libc::SIG_IGN
        }
    }

    /// Whether the sender of a signal is the program that shows this process's terminal.
    ///
    /// Linux names no sender for a key, but macOS names that program. It lies outside the terminal's
    /// session, and its keys reach only the foreground.
    #[expect(unsafe_code, reason = "these are system calls")]
    fn is_terminal(sender: i32) -> bool {
        let is_outside_and_this_in_front = |terminal: File| {
            // SAFETY: They take only numbers, and the descriptor is open.
            unsafe {
                (sender == 0 || libc::getsid(sender) != libc::getsid(0))
                    && libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp()
            }
        };
        cfg!(target_os = "macos") && File::open("/dev/tty").is_ok_and(is_outside_and_this_in_front)
    }

    pub fn exit_like(status: ExitStatus) -> ExitCode {
        // A shell stops its script only if the command died of the signal.
        if let Some(signal @ (SIGHUP | SIGINT | SIGTERM | SIGPIPE)) = status.signal() {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        let code = status.code().unwrap_or(128 + status.signal().unwrap_or(0));
        u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from)
    }
}

#[cfg(windows)]
mod system {
    use std::process::{Command, ExitCode, ExitStatus};

    use std::ffi::OsStr;
    use std::path::Path;

    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

    /// Finds a program as a shell would, so `npm` finds `npm.cmd`.
    pub fn command_for(program: &OsStr, folder: &Path) -> Command {
        let found = which::which_in(program, std::env::var_os("PATH"), folder);
        Command::new(found.unwrap_or_else(|_| program.into()))
    }

    /// Runs the command, and outlives Ctrl-C, which reaches it by itself, so that its changes are
    /// still recorded.
    #[expect(unsafe_code, reason = "this is a system call")]
    pub fn run(command: &mut Command) -> std::io::Result<ExitStatus> {
        extern "system" fn ignore(_event: u32) -> i32 {
            1
        }
        // SAFETY: The handler touches nothing, and lives as long as the program.
        unsafe { SetConsoleCtrlHandler(Some(ignore), 1) };
        command.status()
    }

    /// Exits with the command's code, which has 32 bits here.
    pub fn exit_like(status: ExitStatus) -> ExitCode {
        std::process::exit(status.code().unwrap_or(1))
    }
}

/// The processes that the command started and that still run.
#[cfg(target_os = "linux")]
pub fn left_running() -> Vec<u32> {
    let Ok(processes) = procfs::process::all_processes() else {
        return Vec::new();
    };
    processes
        .filter_map(|process| process.ok()?.stat().ok())
        .filter(|stat| stat.ppid.cast_unsigned() == std::process::id() && stat.state != 'Z')
        .filter(|stat| !is_gits_upkeep(stat))
        .map(|stat| stat.pid.cast_unsigned())
        .collect()
}

/// Whether a process is one that git leaves by itself, as after each commit. Those change no file of
/// the workspace.
#[cfg(target_os = "linux")]
fn is_gits_upkeep(stat: &procfs::process::Stat) -> bool {
    const UPKEEP: [&str; 4] = [
        "maintenance",
        "gc",
        "fsmonitor--daemon",
        "credential-cache--daemon",
    ];
    if stat.comm != "git" {
        return false;
    }
    let Ok(process) = procfs::process::Process::new(stat.pid) else {
        return true;
    };
    let arguments = process.cmdline().unwrap_or_default();
    if let Some(command) = arguments.get(1) {
        return UPKEEP.contains(&command.as_str());
    }
    // A process shows no arguments while it ends, but also while it starts.
    let ending = procfs::process::StatFlags::PF_EXITING.bits();
    let goes_on = process.stat().is_ok_and(|now| now.flags & ending == 0);
    !goes_on
}

/// Finds none, since only Linux hands orphans to this process.
#[cfg(not(target_os = "linux"))]
pub fn left_running() -> Vec<u32> {
    Vec::new()
}
