//! Following a command into the text that it runs: a script, a patch, or a project's tasks.

use serde_json::Value;

use super::{Walk, add, is_for_other_package, names_git, pattern_of};
use crate::shell::arguments::{Arguments, is_assignment, lists, past_options};
use crate::shell::command::{Command, Invocation};
use crate::shell::dialect::Dialect;
use crate::shell::expand::{UNKNOWN, matches_name};
use crate::shell::literals::{is_path, written_literals};
use crate::shell::makefile::rules_for;
use crate::shell::script::Script;

/// The most files and inner scripts that are read for one command. It ends any recursion too.
const MAX_TEXTS: usize = 32;

impl Walk<'_, '_> {
    /// Counts a text that is about to be read. Returns whether it may be.
    fn may_read(&mut self) -> bool {
        self.texts += 1;
        self.found.is_known &= self.texts <= MAX_TEXTS;
        self.texts <= MAX_TEXTS
    }

    pub(super) fn read(&mut self, word: &str) -> Option<String> {
        let path = self.finder.shell.path(word).filter(|_| self.may_read())?;
        let made = self.made_files.get(&path).cloned();
        made.or_else(|| (self.read_file)(&path))
    }

    /// Follows a script in a shell of its own. `parameters` are the values of `$0`, `$1` and so on.
    pub(super) fn script_in_own_shell(
        &mut self,
        text: &str,
        dialect: Dialect,
        parameters: &[String],
    ) {
        if !self.may_read() {
            return;
        }
        let outer = self.finder.shell.clone();
        for (index, value) in parameters.iter().take(10).enumerate() {
            let variables = &mut self.finder.shell.variables;
            variables.insert(index.to_string(), vec![value.clone()]);
        }
        self.script(&Script::parse_as(text, dialect));
        self.finder.shell = outer;
    }

    pub(super) fn shell_script(&mut self, program: &Invocation, input: Option<&str>) {
        let words = past_options(program.arguments().all, "-o -O -euo -eo");
        let text = match words.first() {
            Some(file) if file.ends_with("/activate") => return,
            Some(file) => self.read(file),
            None => input.map(String::from),
        };
        match text {
            Some(text) => self.script_in_own_shell(&text, Dialect::Bash, words),
            None => self.give_up(),
        }
    }

    pub(super) fn other_script(&mut self, program: &Invocation, input: Option<&str>) {
        let all = program.words.get(1..).unwrap_or_default();
        let words = past_options(all, "-W -X -r --require --import");
        let options = &all[..all.len() - words.len()];
        let has = |listed| options.iter().any(|option| lists(listed, option));
        let text = match words.iter().find(|word| *word != "run") {
            Some(code) if has("-c -e -E -p --eval") => Some(code.clone()),
            Some(file) if !has("-") && is_test_file(file) => {
                self.found.builds = true;
                self.found.is_known &= words.len() == 1 || words[1..] == ["-v"];
                return;
            }
            Some(file) if !has("-") => self.read(file),
            _ => input.map(String::from),
        };
        // Under a watcher it counts as a development server, which runs the project's code too.
        self.found.is_known &= self.watcher_depth > 0 && text.is_some();
        self.other_text(&text.unwrap_or_default());
    }

    /// Follows the command that a watcher runs. `options` may have that as their value.
    pub(super) fn watcher(&mut self, program: &Invocation, options: &str) {
        let arguments = program.arguments();
        let words = past_options(arguments.all, program.with_values);
        let joined = match words {
            [command] => command.clone(),
            _ => quoted(words.iter().map(String::as_str)),
        };
        let is_source = |word: &String| {
            let extension = word.rsplit_once('.').map(|(_, extension)| extension);
            extension.is_some_and(|it| lists("cjs cts js jsx mjs mts py ts tsx", it))
        };
        let text = match arguments.values(options).pop() {
            Some(command) if command.contains(' ') => command.into(),
            Some(name) => format!("{name} {}", quoted(arguments.operands.iter().copied())),
            None if words.first().is_some_and(is_source) => format!("node {joined}"),
            None => joined,
        };
        self.watcher_depth += 1;
        self.script_in_own_shell(&text, Dialect::Bash, &[]);
        self.watcher_depth -= 1;
    }

    /// Follows each command that `concurrently` is given. `npm:NAME` stands for a package's script.
    pub(super) fn commands(&mut self, program: &Invocation) {
        for text in program.arguments().operands {
            match text.split_once(':') {
                Some(("bun" | "npm" | "pnpm" | "yarn", name)) => self.package_scripts(name),
                _ => self.script_in_own_shell(text, Dialect::Bash, &[]),
            }
        }
    }

    /// Follows the scripts in `package.json` whose names match a pattern, such as `lint:*`.
    pub(super) fn package_scripts(&mut self, pattern: &str) {
        let manifest = self.read("package.json").unwrap_or_default();
        let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let mut names: Vec<_> = scripts.map(|(name, _)| name.as_str()).collect();
        names.retain(|name| matches_name(pattern, name.as_bytes()));
        self.found.is_known &= !names.is_empty();
        for name in names {
            self.script_in_own_shell(&quoted(["npm", "run", name]), Dialect::Bash, &[]);
        }
    }

    /// Adds the paths that a script in another language names as written.
    fn other_text(&mut self, text: &str) {
        self.found.writes_git |= names_git(text);
        for literal in written_literals(text) {
            let Some(path) = self.finder.shell.path(&literal.pattern) else {
                continue;
            };
            if !literal.pattern.contains('*') {
                if literal.is_sure || self.exists(&path) {
                    self.name_file(&literal.pattern);
                }
            } else if let Some(here) = self.finder.shell.path(".").filter(|_| literal.is_sure) {
                let pattern = literal.pattern.trim_start_matches("./");
                let pattern = match pattern.chars().next() {
                    Some('/') => pattern.into(),
                    Some('*') => format!("{}/**/{pattern}", pattern_of(&here)),
                    _ => format!("{}/{pattern}", pattern_of(&here)),
                };
                if literal.is_wide() {
                    add(&mut self.found.scope, pattern);
                } else {
                    self.name(pattern);
                }
            }
        }
    }

    /// Follows a program that is not in the table, if it is one of the project's scripts.
    pub(super) fn unknown_program(&mut self, command: &Command) {
        let program = &command.program;
        let first = program.words.first().map_or("", String::as_str);
        let is_module = command
            .wrappers
            .last()
            .is_some_and(|last| last.name() == "python");
        let text = match first {
            _ if is_module => self.read(&format!("{}.py", first.replace('.', "/"))),
            _ if first.contains('/') => self.read(first),
            "tsc" => {
                // Otherwise it writes JavaScript among the sources.
                let settings = self.read("tsconfig.json").unwrap_or_default();
                self.found.builds = true;
                self.found.is_known &= settings.contains("\"outDir\"");
                return;
            }
            _ => None,
        };
        let text = text.unwrap_or_default();
        let interpreter = text.lines().next().filter(|line| line.starts_with("#!"));
        let mut names = interpreter.unwrap_or_default().split(['/', ' ']);
        if names.any(|name| lists("sh bash dash zsh", name))
            || (first.rsplit('.').next() == Some("sh") && !text.is_empty())
        {
            self.script_in_own_shell(&text, Dialect::Bash, &program.words);
        } else {
            self.give_up();
            self.other_text(&text);
        }
    }

    /// Follows `npm run NAME` and the like. `builds` says whether the name is that of a build.
    pub(super) fn package_script(&mut self, program: &Invocation, builds: bool) {
        let all = program.words.get(1..).unwrap_or_default();
        let mut words = past_options(all, "");
        if words
            .first()
            .is_some_and(|word| lists("run run-script", word))
        {
            words = past_options(&words[1..], "");
        }
        let Some((name, arguments)) = words.split_first() else {
            // Yarn alone installs.
            self.found.builds = true;
            return;
        };
        let name = if name == "t" { "test" } else { name };
        let is_followed = !is_for_other_package(program) && !lists("vite next", program.name());
        let manifest = is_followed.then(|| self.read("package.json")).flatten();
        let manifest: Value =
            serde_json::from_str(&manifest.unwrap_or_default()).unwrap_or_default();
        let script = |stage: &str| manifest["scripts"][format!("{stage}{name}")].as_str();
        let Some(main) = script("") else {
            if is_path(name) && is_followed {
                self.other_script(program, None);
            }
            self.found.is_known &= builds;
            return;
        };
        let arguments = arguments
            .iter()
            .map(String::as_str)
            .filter(|word| *word != "--");
        let main = format!("{main} {}", quoted(arguments));
        for text in [script("pre"), Some(&main), script("post")]
            .into_iter()
            .flatten()
        {
            self.script_in_own_shell(text, Dialect::Bash, &[]);
        }
    }

    /// Follows the rules that `make` is asked for. `builds` says whether its goal is a build.
    pub(super) fn make(&mut self, program: &Invocation, builds: bool) {
        let all = program.words.get(1..).unwrap_or_default();
        let arguments = Arguments::of(all, "-C -f -I -l --directory --file");
        let outer = self.finder.shell.clone();
        for folder in arguments.values("-C --directory") {
            self.finder.enter(Some(folder));
        }
        let file = arguments.values("-f --file").pop().unwrap_or("Makefile");
        let text = program
            .name()
            .ends_with("make")
            .then(|| self.read(file))
            .flatten();
        let mut goals = arguments.operands;
        goals.retain(|word| !is_assignment(word));
        let rules = rules_for(&text.unwrap_or_default(), &goals);
        self.found.is_known &= builds || !rules.is_empty();
        let mut lines = Vec::new();
        for (target, recipe) in rules {
            if is_path(&target) && !recipe.is_empty() {
                self.name_file(&target);
            }
            for line in recipe {
                let line = with_usual_program(line);
                // Any other program in one of make's variables is a compiler, if this is a build.
                if !(builds && line.starts_with('$')) {
                    let line = line.replace("$@", &target).replace("$(", "${");
                    lines.push(format!("(\n{}\n)", with_shell_variables(&line)));
                }
            }
        }
        self.script_in_own_shell(&lines.join("\n"), Dialect::Bash, &[]);
        self.finder.shell = outer;
    }

    /// Adds the files that a patch names.
    pub(super) fn patch(&mut self, program: &Invocation, input: Option<&str>) {
        self.give_up();
        let arguments = program.arguments();
        if arguments.has("--cached --check --directory --dry-run --stat -d") {
            return;
        }
        let file = arguments
            .values("-i --input")
            .pop()
            .or(arguments.operands.last().copied());
        let text = input
            .map(String::from)
            .or_else(|| self.read(file.unwrap_or(UNKNOWN)));
        let text = text.unwrap_or_default();
        let lines: Vec<_> = text.lines().collect();
        for pair in lines.windows(2) {
            if let Some((old, new)) = pair[0]
                .strip_prefix("--- ")
                .zip(pair[1].strip_prefix("+++ "))
            {
                for (header, side) in [(old, "a/"), (new, "b/")] {
                    let path = header.split('\t').next().unwrap_or(header);
                    self.name_file(path.strip_prefix(side).unwrap_or(path));
                }
            }
        }
    }
}

/// Words as a shell would be given them. If one is not known, neither is the result.
fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    shlex::try_join(words).unwrap_or_else(|_| "$(:)".into())
}

/// A line of a recipe, in which each of make's variables is one that the shell does not know.
fn with_shell_variables(line: &str) -> String {
    let line = line.replace("$<", "${}").replace("$^", "${}");
    let mut parts = line.split("${");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        text += "${unknown_to_the_shell}";
        text += part.split_once([')', '}']).map_or("", |(_, rest)| rest);
    }
    text.replace("$$", "$")
}

fn is_test_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let stem = name.rsplit_once('.').map_or("", |(stem, _)| stem);
    let endings = ["_test", ".test", "_spec", ".spec"];
    lists("test tests", stem)
        || stem.starts_with("test_")
        || endings.iter().any(|end| stem.ends_with(end))
}

/// A line of a recipe, with a variable such as `$(RM)` at its start replaced by its usual value.
fn with_usual_program(line: String) -> String {
    let variable = line
        .strip_prefix("$(")
        .and_then(|rest| rest.split_once(") "));
    let spelled_out = variable.and_then(|(name, arguments)| {
        let program = name.to_lowercase();
        let is_usual = lists("bash cp mv node perl python rm ruby sed sh", &program);
        is_usual.then(|| format!("{program} {arguments}"))
    });
    spelled_out.unwrap_or(line)
}
