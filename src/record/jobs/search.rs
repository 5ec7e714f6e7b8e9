//! Finding the processes that a call's command has left running.
//!
//! Undo kills what is found here, so a process must pass three tests. It was born during the call.
//! It visibly runs the call's command or a part of it, which the agent's own servers, hooks and
//! lasting shell do not. And it is the agent's descendant, or an orphan that nobody else can have left.

use std::path::Path;
use std::time::Duration;

use super::shared_programs::is_shared;
use crate::disk::process::{self, Launch, Process};
use crate::log::event::Agent;
use crate::model::ELLIPSIS;
use crate::shell::{Dialect, Script};

/// A process shows no arguments while it starts a program. It is asked this often.
const ATTEMPTS: usize = 20;
const PAUSE: Duration = Duration::from_millis(2);

/// What the processes of one command look like.
pub struct Likeness {
    text: Outline,
    /// Those of its programs of whose words the log has left out some text.
    shortened: Vec<Outline>,
    /// The words of each program that it runs. Those that a shell expands match no process.
    programs: Vec<Vec<String>>,
    /// The first words of each program that it sends to the background.
    background: Vec<Vec<String>>,
}

impl Likeness {
    /// `background` has the programs that the command, or a script of it, sends to the background.
    pub fn of(command: &str, dialect: Dialect, background: &[String]) -> Self {
        let programs = Script::parse_as(command, dialect).command_words();
        let lines = programs.iter().map(|program| program.join(" "));
        let shortened = lines.filter(|line| line.contains(ELLIPSIS));
        Self {
            text: Outline::of(command),
            shortened: shortened.map(|line| Outline::of(&line)).collect(),
            programs: programs.iter().map(|program| words(program)).collect(),
            background: background.chunks(1).map(words).collect(),
        }
    }

    /// Whether a process with these arguments is a shell that was given the command, or else one of
    /// the command's programs. The first words will do for an orphan, which is no server of the
    /// agent's.
    fn fits(&self, arguments: &[String], is_orphan: bool) -> bool {
        let scripts = shell_scripts(arguments);
        if !scripts.is_empty() {
            return scripts.iter().any(|script| self.text.is_in(script));
        }
        let shown = words(arguments);
        let is_shown = |program: &[String], is_whole: bool| match program {
            [] => false,
            // An interpreter may stand before it.
            [name] => shown.len() <= 3 && shown.ends_with(program) && !is_shell(name),
            _ if is_whole => shown.ends_with(program),
            _ => contains(&shown, program),
        };
        self.programs.iter().any(|program| is_shown(program, true))
            || self
                .shortened
                .iter()
                .any(|program| program.starts(arguments))
            || (is_orphan
                && self
                    .background
                    .iter()
                    .any(|program| is_shown(program, false)))
    }
}

/// The [`tokens`] of a logged text, in the pieces between which an ellipsis stands for more.
struct Outline(Vec<Vec<String>>);

impl Outline {
    fn of(text: &str) -> Self {
        // A text that was cut for its length may end in half a token.
        let cut = text.strip_suffix(ELLIPSIS);
        let text = cut.map_or(text, |cut| cut.trim_end_matches(char::is_alphanumeric));
        let pieces = text.split(ELLIPSIS).map(tokens);
        Self(pieces.filter(|piece| !piece.is_empty()).collect())
    }

    /// Whether `text` has all the pieces, in their order.
    fn is_in(&self, text: &str) -> bool {
        let all = tokens(text);
        let rest = self.0.iter().try_fold(&all[..], |rest, piece| {
            let start = rest.windows(piece.len()).position(|part| part == piece)?;
            Some(&rest[start + piece.len()..])
        });
        !self.0.is_empty() && rest.is_some()
    }

    /// Whether it is the outline of these arguments, from their program on.
    fn starts(&self, arguments: &[String]) -> bool {
        let program = tokens(arguments.first().map_or("", String::as_str));
        let name = self.0.first().and_then(|piece| piece.first());
        name.is_some_and(|name| program.contains(name)) && self.is_in(&arguments.join(" "))
    }
}

fn is_shell(word: &str) -> bool {
    let name = base_name(word);
    matches!(name, "sh" | "bash" | "dash" | "zsh") || Dialect::of(Some(name)) == Dialect::PowerShell
}

/// The arguments after a shell's `-c`.
fn shell_scripts(arguments: &[String]) -> &[String] {
    let is_option =
        |word: &String| matches!(word.as_str(), "-c" | "-lc" | "-ic" | "-ec" | "-Command");
    let shell = arguments.iter().position(|word| is_shell(word));
    let rest = &arguments[shell.unwrap_or(arguments.len())..];
    rest.iter()
        .position(is_option)
        .map_or(&[], |option| &rest[option + 1..])
}

/// The runs of letters and digits in a script. Hosts quote a command, and redirect its input.
fn tokens(script: &str) -> Vec<String> {
    let script = script.replace("/dev/null", " ");
    let runs = script.split(|character: char| !character.is_alphanumeric());
    runs.filter(|run| !run.is_empty())
        .map(String::from)
        .collect()
}

/// Arguments without their folders. A program that sets its title puts them all in one.
fn words(arguments: &[String]) -> Vec<String> {
    let words = arguments
        .iter()
        .flat_map(|argument| argument.split_whitespace());
    words.map(|word| base_name(word).to_owned()).collect()
}

fn base_name(word: &str) -> &str {
    word.rsplit(['/', '\\']).next().unwrap_or(word)
}

fn contains(all: &[String], part: &[String]) -> bool {
    !part.is_empty() && all.windows(part.len()).any(|window| window == part)
}

/// One search for the processes of a call.
pub struct Search<'a> {
    pub agent: &'a Agent,
    pub root: &'a Path,
    pub own: Likeness,
    /// The agent may run the same command for another session, as a server does.
    pub may_have_other_workspaces: bool,
    /// The commands of the other open calls.
    pub others: Vec<Likeness>,
    /// The processes of other calls' jobs.
    pub taken: Vec<u32>,
}

impl Search<'_> {
    /// The topmost processes that the call has left running.
    pub fn run(&self) -> Vec<Process> {
        let all = process::all();
        let is_agent = |process: &Process| {
            process.pid == self.agent.pid && process.started == self.agent.started
        };
        if !all.iter().any(is_agent) {
            return Vec::new();
        }
        let mut spared = process::ancestry(&all, process::own_pid());
        spared.push(self.agent.pid);
        let newborn: Vec<(&Process, Launch)> = all
            .iter()
            .filter(|process| process.start_time >= self.agent.clock)
            .filter(|process| !spared.contains(&process.pid) && !self.taken.contains(&process.pid))
            .filter_map(|process| Some((process, settled_launch(process.pid)?)))
            .collect();
        let is_newborn = |pid: u32| newborn.iter().any(|(process, _)| process.pid == pid);
        let mut found = Vec::new();
        for (top, launch) in newborn
            .iter()
            .filter(|(process, _)| !is_newborn(process.parent))
        {
            let line = process::ancestry(&all, top.pid);
            let is_orphan = !line.contains(&self.agent.pid);
            let is_the_agents = if is_orphan {
                self.is_agents_orphan(&all, top, launch)
            } else {
                !self.is_of_other_workspace(launch)
            };
            if is_the_agents && !line.iter().any(|pid| self.taken.contains(pid)) {
                self.descend(&newborn, top, launch, is_orphan, &mut found);
            }
        }
        found
    }

    /// Adds `process` if it runs the command, or else those of its descendants that do.
    fn descend(
        &self,
        newborn: &[(&Process, Launch)],
        process: &Process,
        launch: &Launch,
        is_orphan: bool,
        found: &mut Vec<Process>,
    ) {
        let is_others = |other: &Likeness| other.fits(&launch.arguments, false);
        if self.others.iter().any(is_others) || is_shared(process) {
            return;
        }
        if self.own.fits(&launch.arguments, is_orphan) {
            return found.push(process.clone());
        }
        // A shell with some other script is a hook or a server. Only a shell that reads its commands,
        // or a sandbox around one, can have started this one.
        let is_lasting_shell = launch.arguments.iter().any(|word| is_shell(word));
        if !is_lasting_shell || !shell_scripts(&launch.arguments).is_empty() {
            return;
        }
        let found_before = found.len();
        for (child, launch) in newborn
            .iter()
            .filter(|(child, _)| child.parent == process.pid)
        {
            self.descend(newborn, child, launch, is_orphan, found);
        }
        // A subshell shows the arguments of the lasting shell, and would start the program again.
        if launch.is_fork && found.len() > found_before {
            found.truncate(found_before);
            found.push(process.clone());
        }
    }

    /// Whether a child of the agent works neither in this workspace nor in the agent's own folder.
    fn is_of_other_workspace(&self, launch: &Launch) -> bool {
        let agents_folder = || process::launch_of(self.agent.pid)?.folder;
        let folder = launch.folder.as_ref();
        self.may_have_other_workspaces
            && folder.is_some_and(|folder| !folder.starts_with(self.root))
            && launch.folder != agents_folder()
    }

    /// Whether a process in the workspace has lost its parent, and is from no terminal of the person's.
    fn is_agents_orphan(&self, all: &[Process], process: &Process, launch: &Launch) -> bool {
        let session_of = |pid| process::launch_of(pid).map(|launch| launch.session);
        // An orphan goes to the first process, or to one that has asked for its descendants' orphans.
        let is_adopted = process.parent == 1
            || (process::ancestry(all, self.agent.pid).contains(&process.parent)
                && session_of(process.parent) != Some(launch.session));
        let leaders_line = process::ancestry(all, launch.session);
        let has_other_leader = launch.session != process.pid && leaders_line.len() > 1;
        let is_in_own_session = session_of(self.agent.pid) == Some(launch.session)
            || leaders_line.contains(&self.agent.pid)
            || (!has_other_leader && !launch.has_terminal);
        let folder = launch.folder.as_ref();
        is_adopted
            && is_in_own_session
            && folder.is_some_and(|folder| folder.starts_with(self.root))
    }
}

/// How a process was started, once it shows that. A kernel's thread, in session 0, never does.
fn settled_launch(pid: u32) -> Option<Launch> {
    for _ in 0..ATTEMPTS {
        let launch = process::launch_of(pid)?;
        if !launch.arguments.is_empty() {
            return Some(launch);
        }
        process::find(pid).filter(|process| process.parent > 2 || launch.session != 0)?;
        std::thread::sleep(PAUSE);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_for_powershell_is_read_as_that() {
        let likeness = Likeness::of(r"cd web; node .\src\serve.js", Dialect::PowerShell, &[]);
        for (arguments, fits) in [
            (r"node|.\src\serve.js", true),
            (
                r"C:\bin\pwsh.exe|-Command|cd web; node .\src\serve.js",
                true,
            ),
            (r"pwsh|-Command|.\hook.ps1 node .\src\serve.js", false),
        ] {
            let words: Vec<String> = arguments.split('|').map(String::from).collect();
            assert_eq!(likeness.fits(&words, false), fits, "{arguments}");
        }
    }

    #[test]
    fn a_process_fits_only_the_command_that_it_runs() {
        // A command, the arguments of a process with `|` between them, and whether that runs it.
        for (command, arguments, fits) in [
            ("npm run dev", "npm run dev", true),
            ("cd web && npm run dev", "node|/usr/bin/npm|run|dev", true),
            ("nohup ./serve.sh >log &", "/bin/sh|./serve.sh", true),
            (
                "A=1 python3 -m http.server 80",
                "python3|-m|http.server|80",
                true,
            ),
            (
                "echo 'a b'; make",
                "bash|-c|-l|. x && eval 'echo \"a b\"; make' </dev/null",
                true,
            ),
            (
                "while :; do date; done",
                "bwrap|--|/bin/bash|-lc|while :; do date; done",
                true,
            ),
            ("echo '…' >a; sleep 9", "sh|-c|echo x y >a; sleep 9", true),
            ("echo '…' >a; sleep 9", "sh|-c|sleep 9; echo x >a", false),
            ("make all; sle…", "sh|-c|make all; sleep 9", true),
            ("node -e \"put('…')\"", "/bin/node|-e|put('A/1')", true),
            ("echo '…' >a", "node|echo.js", false),
            ("sleep 1", "sleep|10", false),
            ("docker run $IMAGE", "docker|run|-i|mcp", false),
            ("make test", "make|test|more", false),
            ("make", "node|/lib/make/server.js", false),
            ("node $SCRIPT", "node|server.js", false),
            ("node server.js", "node|/tools/mcp.js", false),
            ("npx -y vite", "npm exec some-mcp", false),
            ("sleep 1; rm a", "sh|-c|sleep 1; prettier", false),
            ("bash build.sh", "bash|--norc", false),
            ("curl x | bash", "/bin/bash", false),
            ("", "sh|-c|", false),
        ] {
            let arguments: Vec<String> = arguments.split('|').map(String::from).collect();
            assert_eq!(
                Likeness::of(command, Dialect::Bash, &[]).fits(&arguments, false),
                fits,
                "{command}: {arguments:?}"
            );
        }
    }
}
