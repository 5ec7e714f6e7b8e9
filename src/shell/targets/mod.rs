//! The files and folders that a script visibly overwrites or deletes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::arguments::Arguments;
use super::command::{Command, Invocation};
use super::dialect::Dialect;
use super::expand::{LeftOut, Shell, UNKNOWN, matches_name};
use super::program::Targets;
use super::script::{Run, Script, Step};

/// Beyond so many targets, each further one counts as its whole folder.
const MAX_TARGETS: usize = 20_000;

/// A file or folder that is at stake.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Absolute.
    pub path: PathBuf,
    pub extent: Extent,
    /// All of that is overwritten or deleted. Otherwise it is only moved, or the command picks from it.
    pub is_sure: bool,
}

/// How much of a target is at stake.
#[derive(Clone, Debug, PartialEq)]
pub enum Extent {
    All,
    /// What git does not ignore.
    NotIgnored,
    /// What has one of these names, or lies in a folder that has.
    Named(Vec<String>),
    /// The same, in upper or lower case.
    NamedInAnyCase(Vec<String>),
    /// A worktree, together with what its repository keeps of it.
    Worktree,
}

impl Target {
    pub fn whole(path: PathBuf) -> Self {
        Self {
            path,
            extent: Extent::All,
            is_sure: true,
        }
    }
}

impl Extent {
    /// Whether it takes in the file with these names on the way down to it.
    pub fn takes_in<'a>(&self, mut names: impl Iterator<Item = &'a [u8]>) -> bool {
        match self {
            Self::Named(patterns) => {
                names.any(|name| patterns.iter().any(|pattern| matches_name(pattern, name)))
            }
            Self::NamedInAnyCase(patterns) => names.any(|name| {
                let matches = |pattern: &String| {
                    matches_name(&pattern.to_ascii_lowercase(), &name.to_ascii_lowercase())
                };
                patterns.iter().any(matches)
            }),
            _ => true,
        }
    }
}

impl Script {
    /// What it visibly overwrites or deletes, if it starts in `shell`.
    pub fn targets(&self, shell: Shell) -> Vec<Target> {
        let start = shell.clone();
        let (mut targets, in_zsh) = shell.in_bash_and_zsh(|shell| {
            let mut finder = Finder::new(shell);
            finder.script(self);
            finder.into_targets()
        });
        if let Some(mut others) = in_zsh {
            let known: HashSet<_> = targets.iter().map(|target| &target.path).collect();
            let has_folder =
                |path: &Path| path.parent().is_some_and(|folder| start.is_folder(folder));
            others.retain(|other| !known.contains(&other.path) && has_folder(&other.path));
            targets.append(&mut others);
        }
        targets
    }
}

/// Follows a script's steps as a shell would, and collects their targets.
pub(super) struct Finder<'a> {
    pub shell: Shell<'a>,
    pub targets: Vec<Target>,
    /// What takes in the targets that were too many to list. It may be far more than they are.
    left_out: LeftOut,
    /// Those of them that stand for a pattern whose matches are all overwritten or deleted.
    sure_left_out: LeftOut,
    /// What the last `find` would list, for an `xargs` after it.
    pub last_found: Vec<Target>,
    /// What the script's `mkdir` has named so far.
    made_folders: Vec<PathBuf>,
    /// The shells around the subshell that it is in.
    outer_shells: Vec<Shell<'a>>,
}

impl<'a> Finder<'a> {
    pub fn new(shell: Shell<'a>) -> Self {
        Self {
            shell,
            targets: Vec::new(),
            left_out: LeftOut::new(),
            sure_left_out: LeftOut::new(),
            last_found: Vec::new(),
            made_folders: Vec::new(),
            outer_shells: Vec::new(),
        }
    }

    fn script(&mut self, script: &Script) {
        self.shell.dialect = script.dialect;
        for step in script.steps() {
            self.step(step, script);
            for target in self.targets.drain(MAX_TARGETS.min(self.targets.len())..) {
                let folder = target.path.parent().unwrap_or(&target.path);
                self.left_out.insert((folder.into(), "*".into()));
            }
        }
    }

    fn into_targets(self) -> Vec<Target> {
        let wider = self.left_out.into_iter().map(|(path, name)| Target {
            is_sure: self.sure_left_out.contains(&(path.clone(), name.clone())),
            path,
            extent: match self.shell.dialect {
                Dialect::Bash => Extent::Named(vec![name]),
                Dialect::PowerShell => Extent::NamedInAnyCase(vec![name]),
            },
        });
        wider.chain(self.targets).collect()
    }

    pub fn step(&mut self, step: &Step, script: &Script) {
        match step {
            Step::Run(run) => self.run(run, script),
            Step::Assign(name, word) => {
                let values = self.shell.expand_unsplit(word);
                self.shell.variables.insert(name.clone(), values);
            }
            Step::Each(name, words) => {
                let values = self.expand(&words.written);
                self.shell.variables.insert(name.clone(), values);
            }
            Step::Write(files) => {
                let file = files.written.get(..1).unwrap_or_default();
                self.add(&self.expand(file), &Extent::All);
            }
            Step::Read(_) | Step::Input(_) | Step::EnterBackground | Step::LeaveBackground => {}
            Step::EnterSubshell => self.outer_shells.push(self.shell.clone()),
            Step::LeaveSubshell => {
                self.shell = self.outer_shells.pop().unwrap_or(self.shell.clone());
            }
        }
    }

    pub fn expand(&self, written: &[String]) -> Vec<String> {
        self.shell.expand_all(written)
    }

    fn add(&mut self, words: &[impl AsRef<str>], extent: &Extent) {
        self.add_as(words, extent, true);
    }

    /// Adds targets that may well survive the command.
    fn add_unsure(&mut self, words: &[impl AsRef<str>], extent: &Extent) {
        self.add_as(words, extent, false);
    }

    fn add_as(&mut self, words: &[impl AsRef<str>], extent: &Extent, is_sure: bool) {
        if words.iter().any(|word| word.as_ref() == UNKNOWN) {
            for (folder, name) in self.shell.take_left_out() {
                // A bare `*` may stand for a few names in the folder.
                if is_sure && *extent == Extent::All && name != "*" {
                    self.sure_left_out.insert((folder.clone(), name.clone()));
                }
                self.left_out.insert((folder, name));
            }
        }
        let paths = words
            .iter()
            .filter_map(|word| self.shell.path(word.as_ref()));
        self.targets.extend(paths.map(|path| Target {
            path,
            extent: extent.clone(),
            is_sure,
        }));
    }

    fn run(&mut self, run: &Run, script: &Script) {
        // A variable may hold the program, or a part of an inner script.
        let command = Command::new(&self.expand(&run.written));
        let outer = self.move_for(&command);
        match &run.inner {
            Some(inner) if command.script() == Some(&inner.text) => self.script(inner),
            _ if let Some(inner) = script.parse_inner(&command) => self.script(&inner),
            _ => self.program(&command.program),
        }
        if let Some(outer) = outer {
            self.shell = outer;
        }
    }

    /// Enters the folder in which a command runs. Returns the shell to go back to after it, if any.
    pub fn move_for(&mut self, command: &Command) -> Option<Shell<'a>> {
        let git_folders = command.program.git_folders();
        let is_elsewhere = command.changes_folder() || !git_folders.is_empty();
        let outer = (is_elsewhere || command.script().is_some()).then(|| self.shell.clone());
        if command.changes_folder() {
            self.shell.folder.clear();
        }
        for folder in git_folders {
            self.enter(Some(folder));
        }
        outer
    }

    pub fn program(&mut self, program: &Invocation) {
        let arguments = program.arguments();
        let operands = &arguments.operands[..];
        let or_here = if operands.is_empty() {
            &["."]
        } else {
            operands
        };
        let is_dry_run = arguments.has("-n --dry-run");
        let all = &Extent::All;
        match program.row.targets {
            Targets::LeavesFolder => self.enter(Some(UNKNOWN)),
            Targets::EntersFolder if arguments.options.contains(&"-") => self.enter(Some(UNKNOWN)),
            Targets::EntersFolder => self.enter(operands.first().copied()),
            Targets::MakesFolders => {
                let folders = operands.iter().filter_map(|word| self.shell.path(word));
                self.made_folders.extend(folders);
            }
            Targets::Copy | Targets::Move => self.copy(program),
            Targets::Rsync if !is_dry_run => self.copy(program),
            Targets::ValuesOf(options) => self.add(&arguments.values(options), all),
            Targets::Sqlite if !only_queries(&arguments) => {
                self.add(operands.get(..1).unwrap_or_default(), all);
            }
            Targets::Find => self.find(&arguments),
            Targets::Xargs if destroys_operands(&Command::new(program.rest()).program) => {
                self.targets.append(&mut self.last_found);
            }
            Targets::GitClean if is_dry_run => {}
            Targets::GitClean => self.git_clean(&arguments, or_here),
            Targets::GitStash if arguments.has("-a --all") => self.add_unsure(&["."], all),
            Targets::GitStash if arguments.has("-u --include-untracked") => {
                self.add_unsure(&["."], &Extent::NotIgnored);
            }
            Targets::GitWorktree => self.add_unsure(operands, &Extent::Worktree),
            Targets::GitPaths => self.add_unsure(or_here, all),
            _ if destroys_operands(program) => self.add(operands, all),
            _ => {}
        }
    }

    fn git_clean(&mut self, arguments: &Arguments, paths: &[&str]) {
        let extent = if arguments.has("-x -X") {
            Extent::All
        } else {
            Extent::NotIgnored
        };
        if arguments.has("-e --exclude*") {
            self.add_unsure(paths, &extent);
        } else {
            self.add(paths, &extent);
        }
    }

    /// Follows a `cd`. One that fails leaves the shell where it is, and the script goes on there.
    pub fn enter(&mut self, folder: Option<&str>) {
        let home = self.shell.expand("~");
        let path = folder
            .or(home.first().map(String::as_str))
            .and_then(|folder| self.shell.path(folder));
        let Some(path) = path else {
            self.shell.folder.clear();
            return;
        };
        let is_made = self.made_folders.iter().any(|made| made.starts_with(&path));
        if is_made || self.shell.is_folder(&path) {
            self.shell.folder = path;
        }
    }

    /// Adds where the copies go, and their sources if those are removed.
    fn copy(&mut self, program: &Invocation) {
        let arguments = program.arguments();
        let is_rsync = program.row.targets == Targets::Rsync;
        let mut sources = arguments.operands.clone();
        let by_option = arguments.values("-t --target-directory").pop();
        let destination = by_option.filter(|_| !is_rsync).or_else(|| sources.pop());
        if let Some(destination) = destination.and_then(|word| self.shell.path(word)) {
            self.add_copies(program, &sources, &destination);
        }
        if program.row.targets == Targets::Move || arguments.has("--remove-source*") {
            self.add_unsure(&sources, &Extent::All);
        }
    }

    fn add_copies(&mut self, program: &Invocation, sources: &[&str], destination: &Path) {
        let arguments = program.arguments();
        let slash_means_contents = program.row.targets == Targets::Rsync
            || (program.name() == "cp" && cfg!(target_os = "macos"));
        for source in sources {
            if *source == UNKNOWN && self.shell.has_left_out() {
                self.left_out.insert((destination.into(), "*".into()));
            }
            let is_contents = source.ends_with("/.")
                || matches!(*source, "." | "./")
                || (source.ends_with('/') && slash_means_contents)
                || arguments.has("-T --no-target*");
            let entries = self
                .shell
                .path(source)
                .and_then(|folder| self.shell.disk.list(&folder).ok());
            let names = match entries {
                _ if !self.shell.is_folder(destination) => vec![PathBuf::new()],
                _ if !is_contents => vec![source.into()],
                Some(entries) if !arguments.has("--del*") => entries,
                _ => vec![PathBuf::new()],
            };
            for name in names {
                let path = destination.join(name.file_name().unwrap_or_default());
                let empties_folders = arguments.has("--del*") && !arguments.has("--exclude*");
                self.targets.push(Target {
                    is_sure: empties_folders || !self.shell.is_folder(&path),
                    ..Target::whole(path.components().collect())
                });
            }
        }
    }

    fn find(&mut self, arguments: &Arguments) {
        let words = arguments.all.iter().map(String::as_str);
        let mut starts: Vec<&str> = words
            .skip_while(|word| matches!(*word, "-L" | "-H" | "-P"))
            .take_while(|word| !word.starts_with(['-', '(', '!']))
            .collect();
        if starts.is_empty() {
            starts.push(".");
        }
        let earlier = self.targets.len();
        let extent = extent_of_find(arguments);
        if has_unknown_test(arguments, &extent) {
            self.add_unsure(&starts, &extent);
        } else {
            self.add(&starts, &extent);
        }
        let mut commands = arguments
            .all
            .split(|word| word == "-exec" || word == "-execdir")
            .skip(1);
        let deletes = arguments.options.contains(&"-delete");
        if !deletes && !commands.any(|words| destroys_operands(&Command::new(words).program)) {
            self.last_found = self.targets.split_off(earlier);
        }
    }
}

/// Whether a program overwrites or removes the files that it is given.
pub(super) fn destroys_operands(program: &Invocation) -> bool {
    match program.row.targets {
        Targets::Operands | Targets::Move => true,
        Targets::OperandsWith(options) => program.arguments().has(options),
        Targets::OperandsWithout(options) => !program.arguments().has(options),
        _ => false,
    }
}

/// Whether a `find` picks its files by more than `extent` tells.
fn has_unknown_test(arguments: &Arguments, extent: &Extent) -> bool {
    let words = arguments.all.iter().map(String::as_str);
    let mut tests = words.take_while(|word| !word.starts_with("-exec"));
    tests.any(|word| match word {
        "-name" | "-iname" | "-o" | "-or" => *extent == Extent::All,
        "-type" => arguments.values("-type") != ["f"],
        "-delete" | "-print" | "-print0" | "-depth" | "-mindepth" => false,
        _ => word.starts_with(['-', '!']),
    })
}

fn extent_of_find(arguments: &Arguments) -> Extent {
    let has = |option: &str| arguments.all.iter().any(|word| word == option);
    let names = arguments.values("-name -iname");
    let alternatives = arguments
        .all
        .iter()
        .filter(|word| *word == "-o" || *word == "-or");
    // Each alternative needs a name of its own, as in `-name a -o -name b`.
    let is_all_named = names.len() > alternatives.count();
    let names = names.into_iter().map(String::from).collect();
    if !is_all_named || has("-not") || has("!") || has("-prune") {
        Extent::All
    } else if has("-iname") {
        Extent::NamedInAnyCase(names)
    } else {
        Extent::Named(names)
    }
}

/// Whether a `sqlite3` is given statements, and they all only read.
fn only_queries(arguments: &Arguments) -> bool {
    let given = arguments.operands.iter().skip(1);
    let mut statements = given.flat_map(|text| text.split([';', '\n'])).peekable();
    let reads = |statement: &str| {
        let verb = statement.split_whitespace().next().unwrap_or("select");
        let verb = verb.to_ascii_lowercase();
        ["select", ".schema", ".tables", ".dump", ".headers", ".mode"].contains(&verb.as_str())
    };
    arguments.options.contains(&"-readonly")
        || (statements.peek().is_some() && statements.all(reads))
}

#[cfg(all(test, unix))]
mod tests;
