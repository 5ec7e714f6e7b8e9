//! Programs that a job may start, and that then serve the person too. Undo never stops them.

use crate::disk::process::{self, Process};

/// Terminal multiplexers, editors, browsers with what opens them, and daemons that all of a user's
/// commands share.
const NAMES: &str = "tmux screen zellij \
    code codium cursor emacs gvim idea sublime_text zed zed-editor \
    brave chrome chromium chromium-browse firefox firefox-bin firefox-esr msedge xdg-open \
    adb gpg-agent sccache ssh-agent watchman";
/// What such daemons have among their arguments, where their name is only that of an interpreter.
const MAIN_CLASSES: [&str; 2] = [".GradleDaemon", ".KotlinCompileDaemon"];

/// Whether a process may hold other work than the job's.
pub fn is_shared(process: &Process) -> bool {
    let launch = process::launch_of(process.pid);
    let arguments = launch.map(|launch| launch.arguments).unwrap_or_default();
    is_shared_program(&process.name, &arguments)
}

fn is_shared_program(name: &str, arguments: &[String]) -> bool {
    let name = name.to_lowercase();
    // As in `tmux: server` and `Code.exe`.
    let name = name.split([':', '.']).next().unwrap_or_default();
    let is_main_class = |word: &String| MAIN_CLASSES.iter().any(|class| word.ends_with(class));
    let is_headless = arguments.iter().any(|word| word.contains("-headless"));
    (NAMES.split(' ').any(|shared| shared == name) && !is_headless)
        || (name == "java" && arguments.iter().any(is_main_class))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_program_is_known_by_its_name_or_its_class() {
        for (name, argument, is_shared) in [
            ("tmux: server", "new", true),
            ("Code.exe", ".", true),
            ("chrome", "http://localhost", true),
            ("chrome", "--headless=new", false),
            ("java", "org.gradle.launcher.daemon.GradleDaemon", true),
            ("java", "org.gradle.wrapper.GradleWrapperMain", false),
            ("codegen", "tmux", false),
            ("", "", false),
        ] {
            let found = is_shared_program(name, &[argument.into()]);
            assert_eq!(found, is_shared, "{name} {argument}");
        }
    }
}
