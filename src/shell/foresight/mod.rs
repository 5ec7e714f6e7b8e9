//! What a script will change, as far as its text and the scripts that it runs tell.
//!
//! A pattern that is too wide makes the person's saves look like the agent's, while a missing one
//! only raises a question. So whatever is unsure is left out, and makes the script unknown.

mod git;
mod outputs;
mod scripts;
#[cfg(all(test, unix))]
mod tests;

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use super::arguments::lists;
use super::command::{Command, Invocation};
use super::expand::{Shell, UNKNOWN, literal};
use super::file_text::prints_its_arguments;
use super::program::{Changes, Effect, Runs, Targets};
use super::script::{Pipeline, Script, Step};
use super::targets::{Extent, Finder, Target};
use crate::model::path_to_text;

/// The most patterns of each kind.
const MAX_PATTERNS: usize = 256;
/// The most steps that are followed, in all scripts together.
const MAX_STEPS: usize = 2000;
/// With these options alone, `find` takes every file that has one of the names.
const PLAIN_FIND: &str =
    "-name -type -o -or -delete -exec -print -print0 -depth -i -e -E -f -r -rf";

/// What a script will change. The patterns are absolute, in git's wildmatch syntax, and each also
/// covers all that lies below its matches.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Foresight {
    /// What it, or a script that it runs, names as written, created, removed or renamed.
    pub writes: Vec<String>,
    /// Those of `writes` that a build is told to make, and makes again if it watches.
    pub outputs: Vec<String>,
    /// What a formatter or a fixer may rewrite.
    pub formats: Vec<String>,
    /// Where it writes some files, without saying which.
    pub scope: Vec<String>,
    /// Where git removes the untracked files.
    pub cleans: Vec<String>,
    /// Whether git writes the worktree.
    pub checks_out: bool,
    /// Whether it runs tests, a build or an installer, which have their usual outputs.
    pub builds: bool,
    /// Whether the fields above account for all that it changes in the project.
    pub is_known: bool,
    /// Whether a daemon, a container or another user's process may write for it.
    pub delegates: bool,
    /// Whether it may change git's refs, index or stash, or remove `.git`.
    pub writes_git: bool,
    /// The programs that it leaves in the background, each with its first argument.
    pub background_programs: Vec<String>,
    /// Those of `writes` that are written from the background.
    pub background_writes: Vec<String>,
}

impl Script {
    /// What it will change if it starts in `shell`. This looks at the disk, so ask before it runs.
    pub fn foresee(&self, shell: Shell, read_file: &dyn Fn(&Path) -> Option<String>) -> Foresight {
        let (mut found, in_zsh) = shell.in_bash_and_zsh(|shell| self.walk(shell, read_file));
        for pattern in in_zsh.into_iter().flat_map(|other| other.writes) {
            found.is_known &= add(&mut found.writes, pattern);
        }
        found
    }

    fn walk(&self, shell: Shell, read_file: &dyn Fn(&Path) -> Option<String>) -> Foresight {
        let mut walk = Walk {
            finder: Finder::new(shell),
            read_file,
            found: Foresight::default(),
            made_files: HashMap::new(),
            steps: 0,
            texts: 0,
            background_depth: 0,
            script_depth: 0,
            watcher_depth: 0,
            searched: Vec::new(),
            has_changed_stash: false,
        };
        walk.found.is_known = true;
        walk.script(self);
        walk.found
    }
}

/// Follows a script, and those that it runs.
struct Walk<'a, 'r> {
    finder: Finder<'a>,
    read_file: &'r dyn Fn(&Path) -> Option<String>,
    found: Foresight,
    /// The files that it has filled from here-documents, and may go on to run.
    made_files: HashMap<PathBuf, String>,
    /// How many steps it has followed.
    steps: usize,
    /// How many files and inner scripts it has read.
    texts: usize,
    /// How many times over the current step has been sent to the background.
    background_depth: usize,
    /// How many of the project's scripts deep the current step is.
    script_depth: usize,
    /// How many watchers run the current step.
    watcher_depth: usize,
    /// Where the current pipeline has searched for files.
    searched: Vec<PathBuf>,
    /// Whether the stash may no longer be as it is on the disk.
    has_changed_stash: bool,
}

impl Walk<'_, '_> {
    fn script(&mut self, script: &Script) {
        self.found.is_known &= script.is_whole;
        self.finder.shell.dialect = script.dialect;
        for pipeline in &script.pipelines {
            self.searched.clear();
            let mut input = self.input_of(pipeline);
            for step in &pipeline.0 {
                self.steps += 1;
                match step {
                    _ if self.steps > MAX_STEPS => return self.give_up(),
                    Step::Run(run) => {
                        let command = Command::new(&self.finder.expand(&run.written));
                        let outer = self.finder.move_for(&command);
                        let mut wrappers = command.wrappers.iter();
                        let detaches = wrappers.any(|wrapper| wrapper.row.runs == Runs::Detached);
                        self.background_depth += usize::from(detaches);
                        self.note_if_in_background(&command.program);
                        self.command(&command, run.command.script(), input.as_deref());
                        self.background_depth -= usize::from(detaches);
                        if let Some(outer) = outer {
                            self.finder.shell = outer;
                        }
                    }
                    Step::Write(files) => {
                        for word in self
                            .finder
                            .expand(files.written.get(..1).unwrap_or_default())
                        {
                            self.name_file(&word);
                            let is_copy = pipeline.runs().all(|run| run.written == ["cat"]);
                            let path = self.finder.shell.path(&word).filter(|_| is_copy);
                            self.made_files
                                .extend(path.and_then(|path| Some((path, input.take()?))));
                        }
                    }
                    Step::EnterBackground => self.background_depth += 1,
                    Step::LeaveBackground => self.background_depth -= 1,
                    _ => self.finder.step(step, script),
                }
            }
        }
    }

    fn note_if_in_background(&mut self, program: &Invocation) {
        if self.background_depth > 0 {
            // These words are logged, so they must be no text for a file.
            let count = if prints_its_arguments(program) { 1 } else { 2 };
            let words = program.words.iter().take(count).map(String::as_str);
            let known: Vec<_> = words.take_while(|word| !word.contains(UNKNOWN)).collect();
            add(&mut self.found.background_programs, known.join(" "));
        }
    }

    /// The text that a here-document or a redirection gives to a pipeline.
    fn input_of(&mut self, pipeline: &Pipeline) -> Option<String> {
        pipeline.0.iter().find_map(|step| match step {
            Step::Input(text) => Some(text.clone()),
            Step::Read(files) => {
                let takes_text = |changes| {
                    matches!(
                        changes,
                        Changes::Patches | Changes::ShellScript | Changes::OtherScript
                    )
                };
                pipeline
                    .runs()
                    .find(|run| takes_text(run.command.program.row.changes))?;
                self.read(files.unquoted.first()?)
            }
            _ => None,
        })
    }

    /// Follows a command. `inner` is the script in its `sh -c`, as it is written.
    fn command(&mut self, command: &Command, inner: Option<&String>, input: Option<&str>) {
        let program = &command.program;
        self.found.delegates |= command.invocations().any(Invocation::delegates);
        if let Some(text) = command.script() {
            let text = inner.filter(|_| text == UNKNOWN).unwrap_or(text);
            return self.script_in_own_shell(text, command.dialect(), &[]);
        }
        let effect = match command.effect() {
            Effect::Writes => program.effect(),
            effect => effect,
        };
        let builds = matches!(effect, Effect::Tests | Effect::Builds);
        self.found.builds |= builds;
        let only_edits_scope = self.scope_edits(program);
        self.name_targets(program, only_edits_scope);
        if effect == Effect::Reads {
            return self.note_searched(program);
        }
        if !builds {
            let mut words = program.words.iter();
            self.found.writes_git |= program.row.writes_git || words.any(|word| names_git(word));
        }
        // A server is told its own address. Any other program may have a local server write for it.
        let may_serve = matches!(
            program.row.changes,
            Changes::Outputs | Changes::PackageScript | Changes::Watches(_)
        );
        if !may_serve && program.words.iter().any(|word| is_local_address(word)) {
            self.found.delegates = true;
            self.give_up();
        }
        let arguments = program.arguments();
        let makes_outputs = matches!(program.row.changes, Changes::Outputs | Changes::Installs(_));
        self.name_outputs(program, builds || makes_outputs);
        self.script_depth += 1;
        match program.row.changes {
            Changes::PackageScript => self.package_script(program, builds),
            Changes::Recipes => self.make(program, builds),
            _ if builds || only_edits_scope => {}
            Changes::PackageScripts => {
                for pattern in arguments.operands {
                    self.package_scripts(pattern);
                }
            }
            Changes::Commands => self.commands(program),
            Changes::Watches(options) => self.watcher(program, options),
            Changes::Targets => self.found.is_known &= !does_more_than_targets(program),
            Changes::Creates => {
                let skipped = usize::from(!lists("mkdir touch", program.name()));
                self.found.is_known &= !arguments.has("-R");
                for word in arguments.operands.iter().skip(skipped) {
                    self.name_file(word);
                }
            }
            Changes::Outputs => self.found.builds = true,
            Changes::Installs(manifests) => self.install(program, manifests),
            Changes::Formats(options) | Changes::Fixes(options) => self.format(program, options),
            Changes::ChecksOut | Changes::Merges => self.check_out(program),
            Changes::Patches => self.patch(program, input),
            Changes::ShellScript => self.shell_script(program, input),
            Changes::OtherScript => self.other_script(program, input),
            Changes::Unknown => self.unknown_program(command),
        }
        self.script_depth -= 1;
    }

    /// Adds what a program visibly overwrites or deletes, unless that is a folder which it may
    /// change only in part. With `has_scope`, that accounts for the operands which are not known.
    fn name_targets(&mut self, program: &Invocation, has_scope: bool) {
        let kind = program.row.targets;
        let arguments = program.arguments();
        self.finder.program(program);
        if kind != Targets::Find {
            // It may filter what a `find` has listed.
            self.finder.last_found.clear();
        }
        let mut targets = std::mem::take(&mut self.finder.targets);
        if kind == Targets::Find && !arguments.options.iter().all(|word| lists(PLAIN_FIND, word)) {
            self.finder.last_found.clear();
            targets.clear();
        }
        if kind == Targets::GitPaths && arguments.has("--cached") {
            return;
        }
        // Some programs expand patterns themselves.
        let expands = kind == Targets::GitPaths || program.name() == "rimraf";
        let is_lost = |word: &&str| {
            (expands && word.contains('*'))
                || (!word.is_empty() && self.finder.shell.path(word).is_none())
        };
        let may_write =
            program.effect() != Effect::Reads && program.row.changes == Changes::Targets;
        let takes_paths = !matches!(kind, Targets::None | Targets::ValuesOf(_));
        if may_write && takes_paths && !has_scope && arguments.operands.iter().any(is_lost) {
            self.give_up();
        }
        if let Targets::ValuesOf(options) = kind {
            arguments
                .values(options)
                .iter()
                .for_each(|word| self.name_file(word));
        }
        let takes_folders = matches!(kind, Targets::Operands | Targets::Move | Targets::GitPaths);
        for Target { path, extent, .. } in targets {
            match extent {
                Extent::Named(names) => {
                    for name in names {
                        self.name(format!("{}/**/{name}", pattern_of(&path)));
                    }
                }
                // The operands of `sed` include its script.
                _ if matches!(kind, Targets::OperandsWith(_)) && !self.exists(&path) => {}
                Extent::All if takes_folders || !self.finder.shell.is_folder(&path) => {
                    self.name(pattern_of(&path));
                }
                _ => self.give_up(),
            }
        }
    }

    fn install(&mut self, program: &Invocation, manifests: &str) {
        self.found.builds = true;
        let arguments = program.arguments();
        let only_fetches = program.words.iter().any(|word| lists("ci i install", word));
        if only_fetches && arguments.operands.is_empty() {
            return;
        }
        for name in manifests.split_whitespace() {
            // The manifest may be that of another package, or lie in a folder above.
            let path = self
                .finder
                .shell
                .path(name)
                .filter(|path| self.exists(path));
            self.found.is_known &= path.is_some() && !is_for_other_package(program);
            self.name_file(name);
        }
    }

    fn format(&mut self, program: &Invocation, needed_options: &str) {
        let arguments = program.arguments();
        let is_asked = needed_options.is_empty() || arguments.has(needed_options);
        if !is_asked
            || arguments
                .options
                .iter()
                .any(|word| lists("--check --diff", word))
        {
            return;
        }
        let shell = &self.finder.shell;
        let paths = arguments
            .operands
            .iter()
            .filter_map(|word| shell.path(word));
        let mut paths: Vec<_> = paths.filter(|path| self.exists(path)).collect();
        let is_open = |word: &&str| word.contains(['*', '{', '\0']);
        if paths.is_empty()
            || paths.len() > MAX_PATTERNS / 4
            || arguments.operands.iter().any(is_open)
        {
            paths = Vec::from_iter(shell.path("."));
        }
        self.found.is_known &=
            !paths.is_empty() && matches!(program.row.changes, Changes::Formats(_));
        for path in paths {
            self.found.is_known &= add(&mut self.found.formats, pattern_of(&path));
        }
    }

    /// Adds the path that a word names, unless a folder is there already.
    fn name_file(&mut self, word: &str) {
        match self.finder.shell.path(word) {
            Some(path) if path.starts_with("/dev") || self.finder.shell.is_folder(&path) => {}
            Some(path) => self.name(pattern_of(&path)),
            None => self.give_up(),
        }
    }

    fn name(&mut self, pattern: String) {
        if pattern.contains(UNKNOWN) {
            return self.give_up();
        }
        self.found.writes_git |= pattern.split('/').any(|name| name == ".git");
        if self.background_depth > 0 {
            add(&mut self.found.background_writes, pattern.clone());
        }
        self.found.is_known &= add(&mut self.found.writes, pattern);
    }

    fn exists(&self, path: &Path) -> bool {
        self.finder.shell.disk.canonical(path).is_ok()
    }

    /// Notes that the script may do more than is foreseen.
    fn give_up(&mut self) {
        self.found.is_known = false;
    }
}

/// Adds a pattern to a list. Returns whether there was room.
fn add(patterns: &mut Vec<String>, pattern: String) -> bool {
    let has_room = patterns.len() < MAX_PATTERNS;
    if has_room && !patterns.contains(&pattern) {
        patterns.push(pattern);
    }
    has_room
}

/// The pattern that matches an absolute path alone.
fn pattern_of(path: &Path) -> String {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    let text = path_to_text(&plain);
    literal(&if cfg!(windows) {
        text.replace('\\', "/")
    } else {
        text
    })
}

/// Whether a program that usually writes only its targets is told to write something else.
fn does_more_than_targets(program: &Invocation) -> bool {
    let arguments = program.arguments();
    match program.row.targets {
        Targets::Find => {
            let mut commands = arguments.all.split(|word| word == "-exec").skip(1);
            !arguments.options.iter().all(|word| lists(PLAIN_FIND, word))
                || commands.any(|words| {
                    let inner = Command::new(words).program;
                    inner.row.runs != Runs::Nothing || !lists("cat grep rm sed wc", inner.name())
                })
        }
        _ => program.name() == "curl" && arguments.has("-O --remote-name*"),
    }
}

/// Whether a package manager is told to work on another package than that in its folder.
fn is_for_other_package(program: &Invocation) -> bool {
    const OPTIONS: &str = "-C -F -p -r -w --cwd --dir --directory --filter --manifest-path \
        --package --prefix --project --workspace --workspaces";
    let mut names = program
        .words
        .iter()
        .filter_map(|word| word.split('=').next());
    names.any(|name| lists(OPTIONS, name))
}

/// Whether git or its folder is named anywhere in a text, which may be a script.
fn names_git(text: &str) -> bool {
    let is_in_word = |character: char| character.is_alphanumeric() || character == '.';
    let mut words = text.split(|character| !is_in_word(character));
    words.any(|word| matches!(word, "git" | "git.exe" | ".git"))
}

fn is_local_address(word: &str) -> bool {
    let address = word.split_once("://").map_or(word, |(_, rest)| rest);
    let hosts = ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"];
    hosts.iter().any(|host| address.starts_with(host))
}
