//! Finding the agent that has started this process.

/// The agent's process: the nearest ancestor that is not just a shell or a wrapper around this
/// command.
#[cfg(target_os = "linux")]
pub fn find() -> Option<u32> {
    use procfs::process::Process;
    const MOST_WRAPPERS: usize = 8;
    let parent_of = |process: &Process| Process::new(process.stat().ok()?.ppid).ok();
    let ancestors = std::iter::successors(parent_of(&Process::myself().ok()?), parent_of);
    let mut ancestors = ancestors.take(MOST_WRAPPERS);
    ancestors
        .find(|process| !is_wrapper(process))?
        .pid
        .try_into()
        .ok()
}

#[cfg(target_os = "linux")]
fn is_wrapper(process: &procfs::process::Process) -> bool {
    const NAMES: &str = "sh bash dash zsh fish ksh timeout time flock uv uvx";
    const OWN_WORDS: [&str; 3] = ["turnback hook ", "turnback serve", "exec turnback"];
    // A script goes by its own name, so its interpreter is asked for.
    let arguments = process.cmdline().unwrap_or_default();
    let program = arguments
        .first()
        .and_then(|program| program.rsplit('/').next());
    let line = arguments.join(" ");
    // A launcher is given this command's words. An agent may be too, but within a prompt.
    let launches_this = OWN_WORDS.iter().any(|words| line.contains(words))
        && arguments.iter().skip(1).all(|word| !word.contains(' '));
    // A shell without arguments is the person's, and wraps nothing.
    (arguments.len() > 1 && NAMES.split(' ').any(|name| Some(name) == program)) || launches_this
}

/// Finds none, since only Linux tells what a process writes.
#[cfg(not(target_os = "linux"))]
pub fn find() -> Option<u32> {
    None
}
