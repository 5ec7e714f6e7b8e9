//! Starting a process that outlives a hook, and ending it.

use std::io;
use std::process::{Child, Command, Stdio};

/// Starts a process that has none of this one's pipes. An agent waits for every process that holds
/// those of its hook.
pub fn spawn_detached(command: &mut Command) -> io::Result<Child> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    keep_descriptors_from_children();
    #[cfg(windows)]
    {
        use std::os::windows::process::CommandExt;

        use windows_sys::Win32::System::Threading::{
            CREATE_BREAKAWAY_FROM_JOB, CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS,
        };
        let flags = CREATE_NEW_PROCESS_GROUP | DETACHED_PROCESS;
        // An agent may end its hook's job object, and all in it. Not every job lets a process leave.
        match command
            .creation_flags(flags | CREATE_BREAKAWAY_FROM_JOB)
            .spawn()
        {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            spawned => return spawned,
        }
        command.creation_flags(flags);
    }
    command.spawn()
}

#[cfg(unix)]
pub fn kill(pid: u32) {
    use rustix::process::{Pid, Signal, kill_process};
    if let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) {
        let _ = kill_process(pid, Signal::KILL);
    }
}

#[cfg(windows)]
#[expect(unsafe_code, reason = "these are system calls")]
pub fn kill(pid: u32) {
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

/// Keeps this process's own three pipes from its children, which would inherit them even if they
/// are given others.
#[cfg(windows)]
#[expect(unsafe_code, reason = "this is a system call")]
fn keep_descriptors_from_children() {
    use std::os::windows::io::AsRawHandle;

    use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

    for handle in [
        io::stdin().as_raw_handle(),
        io::stdout().as_raw_handle(),
        io::stderr().as_raw_handle(),
    ] {
        // SAFETY: This only clears a flag, and fails for a handle that is not open.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

/// Keeps inherited pipes and locks from this process's children, which would hold them for hours.
#[cfg(unix)]
#[expect(
    unsafe_code,
    reason = "an inherited descriptor has no owner to borrow it from"
)]
fn keep_descriptors_from_children() {
    use std::fs;
    use std::os::fd::BorrowedFd;

    use rustix::io::{FdFlags, fcntl_setfd};

    for entry in fs::read_dir("/dev/fd").into_iter().flatten().flatten() {
        if let Some(Ok(number @ 3..)) = entry.file_name().to_str().map(str::parse) {
            // SAFETY: It is only given a flag that this program sets on all descriptors of its own.
            // That does no harm even if it has been closed meanwhile.
            let descriptor = unsafe { BorrowedFd::borrow_raw(number) };
            let _ = fcntl_setfd(descriptor, FdFlags::CLOEXEC);
        }
    }
}
