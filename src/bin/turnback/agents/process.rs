//! Finding the agent that has started this process.

/// The agent's process: the parent, or its parent if that is only a shell around this command.
#[cfg(target_os = "linux")]
pub fn find() -> Option<u32> {
    use procfs::process::Process;
    let parent_of = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
    let parent = parent_of(&Process::myself().ok()?)?;
    let is_shell = matches!(&*parent.stat().ok()?.comm, "sh" | "bash" | "dash" | "zsh");
    let agent = if is_shell {
        parent_of(&parent)?
    } else {
        parent
    };
    agent.pid.try_into().ok()
}

/// Finds none, since only Linux tells what a process writes.
#[cfg(not(target_os = "linux"))]
pub fn find() -> Option<u32> {
    None
}
