//! Putting what a command is foreseen to do into the call's event, by the workspace's own paths.

use std::path::Path;

use crate::disk::Disk;
use crate::home::Location;
use crate::log::event::{CallBegin, CommandEffects};
use crate::model::RelPath;
use crate::shell::{Script, Shell, literal};

/// A longer script is not read.
const MAX_SCRIPT: u64 = 256 << 10;

/// The shell in which a command starts.
pub fn shell_in<'a>(disk: &'a dyn Disk, folder: &Path) -> Shell<'a> {
    Shell::new(disk, folder, &|name| std::env::var(name).ok())
}

/// Fills in what `script` will write if it starts in `folder`. The scripts that it runs are read
/// for that, and only the paths that they name are kept. Returns whether
/// [`CallBegin::named`] then has all the files that it writes.
pub fn foresee(location: &Location, script: &Script, folder: &Path, event: &mut CallBegin) -> bool {
    let disk = location.disk();
    let folder = disk.resolve(folder).unwrap_or_else(|_| folder.to_owned());
    let foresight = script.foresee(shell_in(disk, &folder), &|path| read_script(disk, path));
    let mut effects = CommandEffects {
        is_known: foresight.is_known,
        builds: foresight.builds,
        checks_out: foresight.checks_out,
        delegates: foresight.delegates,
        adds_worktree_in: event.arguments["addsWorktreeIn"].as_str().map(String::from),
        outputs: globs(location, &foresight.outputs),
        formats: globs(location, &foresight.formats),
        scope: globs(location, &foresight.scope),
        cleans: globs(location, &foresight.cleans),
        background_programs: foresight.background_programs,
        ..CommandEffects::default()
    };
    for pattern in &foresight.writes {
        match Coverage::of(location, pattern) {
            Coverage::Path(path) => event.named.push(path),
            Coverage::Glob(glob) => effects.writes.push(glob),
            // That would give every save to the command.
            Coverage::Everywhere => effects.is_known = false,
            Coverage::Outside => {}
        }
    }
    for pattern in &foresight.background_writes {
        match Coverage::of(location, pattern) {
            Coverage::Path(path) => effects.background_writes.push(literal(&path.to_string())),
            Coverage::Glob(glob) => effects.background_writes.push(glob),
            Coverage::Everywhere | Coverage::Outside => {}
        }
    }
    let names_all = effects.is_known
        && foresight.scope.is_empty()
        && event.named.len() == foresight.writes.len();
    event.runs_git = foresight.writes_git;
    // Other tools have an argument named `command` too, so only a shell's is taken at its word.
    event.command = event.is_shell().then(|| Box::new(effects));
    names_all
}

/// The globs, relative to the root, for what absolute patterns cover of the workspace.
fn globs(location: &Location, patterns: &[String]) -> Vec<String> {
    let glob = |pattern: &String| match Coverage::of(location, pattern) {
        Coverage::Path(path) => Some(literal(&path.to_string())),
        Coverage::Glob(glob) => Some(glob),
        Coverage::Everywhere => Some("*".into()),
        Coverage::Outside => None,
    };
    patterns.iter().filter_map(glob).collect()
}

fn read_script(disk: &dyn Disk, path: &Path) -> Option<String> {
    let path = disk.resolve(path).ok()?;
    // Opening a pipe would wait for ever.
    disk.stat(&path).ok()?.filter(crate::model::Stat::is_file)?;
    let bytes = disk.read(&path, MAX_SCRIPT).ok()??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// What an absolute glob covers of the workspace.
enum Coverage {
    Path(RelPath),
    /// Relative to the root.
    Glob(String),
    Everywhere,
    Outside,
}

impl Coverage {
    fn of(location: &Location, pattern: &str) -> Self {
        let (plain, rest) = split_at_wildcard(pattern);
        let Ok(start) = location.disk().resolve(Path::new(&plain)) else {
            return Self::Everywhere;
        };
        match (RelPath::within(&location.root, &start), rest) {
            (None, _) if location.root.starts_with(&start) => Self::Everywhere,
            (None, _) => Self::Outside,
            (Some(path), "") if path.is_root() => Self::Everywhere,
            (Some(path), "") => Self::Path(path),
            (Some(path), rest) if path.is_root() => Self::Glob(rest.into()),
            (Some(path), rest) => Self::Glob(format!("{}/{rest}", literal(&path.to_string()))),
        }
    }
}

/// Parts a glob into the names before the first one with a wildcard, unescaped, and the rest.
fn split_at_wildcard(pattern: &str) -> (String, &str) {
    let mut plain = String::new();
    let (mut plain_length, mut rest) = (0, pattern);
    let mut characters = pattern.char_indices();
    while let Some((index, character)) = characters.next() {
        match character {
            '*' | '?' | '[' => {
                plain.truncate(plain_length);
                return (plain, rest);
            }
            '\\' => plain.extend(characters.next().map(|(_, escaped)| escaped)),
            '/' => {
                plain.push('/');
                (plain_length, rest) = (plain.len(), &pattern[index + 1..]);
            }
            _ => plain.push(character),
        }
    }
    (plain, "")
}
