//! One command: its wrappers, its program, and their rows in the table.

use super::arguments::{
    Arguments, Word, ends_with_option, gives_option, holds_variable, is_assignment, lists,
    past_options, past_value,
};
use super::dialect::Dialect;
use super::program::{Access, Condition, Effect, Program, Runs, row};
use super::programs::PROGRAMS;

const MAX_WRAPPERS: usize = 16;
/// How far into its arguments a launcher such as `docker run` is searched for its command.
const MAX_LAUNCHER_WORDS: usize = 200;
/// With one of these options, a test runner or a linter rewrites files.
const REWRITING: &str = "-u* --update* --fix* --write* --bless* --snapshot-update*";
/// The only options that may stand before a subcommand that reads. Git's `-c` can run anything.
const HARMLESS_FIRST_OPTIONS: &str = "-C --no-pager";

static UNKNOWN_PROGRAM: Program = row("");

/// A program behind its wrappers, as `rm a` is in `sudo nice -n 5 rm a`.
#[derive(Clone)]
pub struct Command {
    /// The outermost first.
    pub wrappers: Vec<Invocation>,
    pub program: Invocation,
}

/// A program or a wrapper with its words, and its row in the table.
#[derive(Clone)]
pub struct Invocation {
    pub row: &'static Program,
    /// From the program's name to the end of the command.
    pub words: Vec<Word>,
    /// The options whose value is the next word.
    pub with_values: &'static str,
    /// Where its arguments start, after its name and its subcommand.
    start: usize,
    /// Where they end, and the command that it runs starts.
    end: usize,
}

impl Command {
    pub fn new(words: &[Word]) -> Self {
        let mut wrappers = Vec::new();
        let mut program = Invocation::new(words);
        while matches!(program.row.runs, Runs::Command(_) | Runs::Detached) {
            if program.rest().is_empty() || wrappers.len() == MAX_WRAPPERS {
                program.row = &UNKNOWN_PROGRAM;
                break;
            }
            let inner = Invocation::new(program.rest());
            wrappers.push(std::mem::replace(&mut program, inner));
        }
        Self { wrappers, program }
    }

    /// The wrappers, and then the program.
    pub fn invocations(&self) -> impl Iterator<Item = &Invocation> {
        self.wrappers.iter().chain([&self.program])
    }

    /// The script in `sh -c SCRIPT`.
    pub fn script(&self) -> Option<&Word> {
        let (first, later) = self.program.rest().split_first()?;
        // PowerShell would take the later words for more of the script.
        let is_all = later.is_empty() || self.dialect() == Dialect::Bash;
        (is_all && self.program.row.runs == Runs::Script).then_some(first)
    }

    /// The language of its [script](Self::script).
    pub fn dialect(&self) -> Dialect {
        Dialect::of(Some(self.program.name()))
    }

    /// The test runner or other program that an interpreter or a launcher is given.
    pub fn launched(&self) -> Option<Invocation> {
        let rest = self.program.rest();
        match self.program.row.runs {
            Runs::File => Some(Invocation::new(rest)),
            Runs::Somewhere => {
                let mut tails = (0..rest.len().min(MAX_LAUNCHER_WORDS)).map(|at| &rest[at..]);
                let runner = tails.find(|tail| find_row(tail).0.effect == Effect::Tests);
                runner.map(Invocation::new)
            }
            _ => None,
        }
    }

    /// What it does to the workspace, leaving aside what its [script](Self::script) does.
    pub fn effect(&self) -> Effect {
        let reads = |invocation: &Invocation| invocation.effect() == Effect::Reads;
        match self.launched().map(|launched| launched.effect()) {
            Some(effect @ (Effect::Tests | Effect::Builds)) => effect,
            _ if reads(&self.program) && !self.wrappers.iter().all(reads) => Effect::Writes,
            _ => self.program.effect(),
        }
    }

    /// Whether a wrapper runs the program in another folder, as `env -C` does.
    pub fn changes_folder(&self) -> bool {
        self.wrappers.iter().any(|wrapper| {
            let own = Arguments::of(&wrapper.words[..wrapper.end], wrapper.with_values);
            own.has(wrapper.row.folder_options)
        })
    }

    /// Whether the program's words mean what they would without the wrappers.
    pub fn has_plain_wrappers(&self) -> bool {
        !self.changes_folder() && self.wrappers.iter().all(Invocation::meets_condition)
    }

    /// The words that may name files, and what it may do to those.
    pub fn file_words(&self) -> (Access, &[Word]) {
        let (access, words) = match self.wrappers.first() {
            Some(outermost) if !self.has_plain_wrappers() => (Access::Unknown, &outermost.words),
            _ => (self.program.row.access, &self.program.words),
        };
        (access, words.get(1..).unwrap_or_default())
    }
}

impl Invocation {
    fn new(words: &[Word]) -> Self {
        let (row, with_values, mut rest) = find_row(words);
        let start = words.len() - rest.len();
        rest = match row.runs {
            Runs::Nothing => &[],
            Runs::Somewhere => rest,
            _ => past_options(rest, with_values),
        };
        if let Runs::Command(operands) = row.runs {
            rest = past_options(rest.get(operands..).unwrap_or_default(), with_values);
            let assignments = rest.iter().take_while(|word| is_assignment(word));
            rest = &rest[assignments.count()..];
        }
        Self {
            row,
            words: words.to_vec(),
            with_values,
            start,
            end: words.len() - rest.len(),
        }
    }

    pub fn name(&self) -> &str {
        name_in(&self.words)
    }

    /// Its arguments after the subcommand, without the command that it runs.
    pub fn arguments(&self) -> Arguments<'_> {
        Arguments::of(&self.words[self.start..self.end], self.with_values)
    }

    /// The words of whatever it [runs](Runs).
    pub fn rest(&self) -> &[Word] {
        &self.words[self.end..]
    }

    /// The folders that `git -C` is given.
    pub fn git_folders(&self) -> Vec<&str> {
        let Some(arguments) = self.words.get(1..).filter(|_| self.name() == "git") else {
            return Vec::new();
        };
        let options = arguments.len() - past_options(arguments, self.with_values).len();
        Arguments::of(&arguments[..options], self.with_values).values("-C")
    }

    /// Whether it starts with the words of `phrase`, with any options in between.
    pub fn invokes(&self, phrase: &str) -> bool {
        let (name, subcommand) = phrase.trim().split_once(' ').unwrap_or((phrase.trim(), ""));
        self.words.split_first().is_some_and(|(first, arguments)| {
            (name == first || name == base_name(first))
                && !name.is_empty()
                && past_subcommand(arguments, subcommand, self.with_values, true).is_some()
        })
    }

    /// Whether a daemon or the like does its work. The program's own row speaks for subcommands.
    pub fn delegates(&self) -> bool {
        let own_row = || find_row(self.words.get(..1).unwrap_or_default()).0;
        self.row.delegates || own_row().delegates
    }

    pub fn effect(&self) -> Effect {
        let holds = match self.row.effect {
            Effect::Reads => self.surely_reads(),
            Effect::Tests | Effect::Builds => {
                !self.words.iter().any(|word| gives_option(word, REWRITING))
            }
            Effect::Prepares | Effect::Writes => true,
        };
        if holds && self.meets_condition() {
            self.row.effect
        } else {
            Effect::Writes
        }
    }

    fn meets_condition(&self) -> bool {
        let mut words = self.words[self.start..self.end].iter();
        match self.row.condition {
            Condition::Always => true,
            Condition::Without(options) => !words.any(|word| gives_option(word, options)),
            Condition::Only(allowed) => words.all(|word| lists(allowed, word)),
            Condition::Check(check) => check(&self.arguments()),
        }
    }

    /// Whether nothing can make a reader do more than its row says. Nothing is recorded of a call
    /// that only reads, so this takes no chances.
    fn surely_reads(&self) -> bool {
        let is_the_systems = self.words.first().is_some_and(|path| {
            let folder = path.rsplit_once('/').map(|(folder, _)| folder);
            matches!(folder, None | Some("/bin" | "/usr/bin"))
        });
        let before_subcommand = &self.words[..self.start.saturating_sub(1)];
        let first_options = Arguments::of(before_subcommand, self.with_values).options;
        let is_harmless = |option: &&str| lists(HARMLESS_FIRST_OPTIONS, option);
        let has_list = matches!(
            self.row.condition,
            Condition::Without(_) | Condition::Only(_)
        );
        let may_hide_more = match self.row.runs {
            // A new `PATH` would choose the program.
            Runs::Command(_) => self.arguments().all.iter().any(|word| is_assignment(word)),
            // The input could hold any option.
            Runs::ForEachInput => {
                let inner = Self::new(self.rest());
                inner.row.runs != Runs::Nothing
                    || !matches!(inner.row.condition, Condition::Always)
                    || inner.effect() != Effect::Reads
            }
            // So could a variable.
            _ => has_list && self.words.iter().any(|word| holds_variable(word)),
        };
        is_the_systems && first_options.iter().all(is_harmless) && !may_hide_more
    }
}

/// Looks a command up. Returns its row, its options with values, and what follows its subcommand.
fn find_row(words: &[Word]) -> (&'static Program, &'static str, &[Word]) {
    let name = name_in(words);
    let arguments = words.get(1..).unwrap_or_default();
    let rows = PROGRAMS.iter().filter(|row| lists(row.names, name));
    let (own, with_subcommands): (Vec<_>, Vec<_>) =
        rows.partition(|row| row.subcommands.is_empty());
    let own = own.first().copied().unwrap_or(&UNKNOWN_PROGRAM);
    for row in with_subcommands {
        let is_task = matches!(row.effect, Effect::Tests | Effect::Builds);
        for subcommand in row.subcommands.split(',') {
            if let Some(rest) = past_subcommand(arguments, subcommand, own.with_values, is_task) {
                return (row, own.with_values, rest);
            }
        }
    }
    (own, own.with_values, arguments)
}

/// The arguments after `subcommand`, if they start with it. Options may stand in between, as in
/// `cargo +nightly test`. A task may also follow `clean` or a setting, and `test:unit` is a `test`.
fn past_subcommand<'a>(
    mut arguments: &'a [Word],
    subcommand: &str,
    with_values: &str,
    is_task: bool,
) -> Option<&'a [Word]> {
    for wanted in subcommand.split_whitespace() {
        loop {
            let (word, after) = arguments.split_first()?;
            arguments = after;
            let is_variant = is_task && word.split(':').next() == Some(wanted);
            if is_variant || ends_with_option(word, wanted) {
                break;
            } else if word.starts_with(['-', '+']) {
                arguments = past_value(word, after, with_values);
            } else if !(is_task && (word == "clean" || is_assignment(word))) {
                return None;
            }
        }
    }
    Some(arguments)
}

/// The name under which the table knows a command's program.
fn name_in(words: &[Word]) -> &str {
    let name = words.first().map_or("", |program| base_name(program));
    match name.trim_end_matches(|last: char| last.is_ascii_digit() || last == '.') {
        "python" | "py" => "python",
        _ => name,
    }
}

fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}
