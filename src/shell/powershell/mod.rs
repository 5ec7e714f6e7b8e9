//! Reading PowerShell, by translating it into the bash that does the same to files.
//!
//! So there is one [`Script`](super::Script) and one table of programs. `syntax` splits the text,
//! `value` works out its words, `cmdlets` binds those to parameters, and `files` picks the program.
//! The translation is never run. Whatever is not understood adds a program that may do anything.

mod cmdlets;
mod files;
mod syntax;
#[cfg(all(test, unix))]
mod tests;
mod value;

use std::collections::HashSet;

use super::arguments::lists;
use cmdlets::{Action, Argument};
use syntax::{Block, Command, Piece, Word};
use value::{Value, words};

const WILDCARDS: &str = "*?[]";
/// A program that is not in the table.
const UNKNOWN_PROGRAM: &str = "unknown-to-turnback";
/// A test for `find` which says that some of its files may be spared.
const SOME_OF_THEM: &str = " -true";
const KEYWORDS: &str = "if elseif else while do until try catch finally";
const DASHES: [char; 4] = ['-', '–', '—', '―'];

/// The script for bash that changes the same files as `text`.
pub fn to_bash(text: &str) -> String {
    let (block, is_understood) = syntax::parse(text);
    let mut translator = Translator {
        is_understood,
        known_variables: HashSet::new(),
        listing: None,
    };
    let script = translator.block(&block);
    if translator.is_understood {
        script
    } else {
        format!("{script}\n{UNKNOWN_PROGRAM}")
    }
}

struct Translator {
    is_understood: bool,
    /// The variables whose values the script spells out, in lower case.
    known_variables: HashSet<String>,
    /// The `find` for the files that were last listed.
    listing: Option<String>,
}

impl Translator {
    fn block(&mut self, block: &Block) -> String {
        let mut script = String::new();
        let mut separator = "";
        for (command, operator) in block {
            script.push_str(separator);
            script.push_str(&self.command(command));
            separator = operator;
        }
        if script.is_empty() {
            ":".into()
        } else {
            script
        }
    }

    fn command(&mut self, command: &Command) -> String {
        let mut text = self.statement(&command.arguments, command.is_call);
        for file in &command.outputs {
            let is_null =
                matches!(&file[..], [Piece::Variable(name)] if name.eq_ignore_ascii_case("null"));
            if !is_null {
                let inner = self.inner_blocks(std::iter::once(file));
                let path = self.values(file).pop().unwrap_or_else(Value::unknown);
                text.extend([" | ", &inner, "tee -- ", &path.into_path().quoted("")]);
            }
        }
        text
    }

    fn statement(&mut self, arguments: &[Vec<Word>], is_call: bool) -> String {
        if let [first, second, rest @ ..] = arguments
            && let [word] = &first[..]
            && let [Piece::Variable(name)] = &word[..]
            && bare(second) == Some("=")
        {
            return self.assignment(name, rest);
        }
        let keyword = arguments.first().and_then(|first| bare(first));
        let keyword = keyword.unwrap_or_default().to_lowercase();
        if keyword == "foreach"
            && let [_, head, body @ ..] = arguments
            && let Some([Piece::Group(head)]) = head.first().map(Vec::as_slice)
        {
            let head = self.loop_head(head);
            return format!("{head} | {}", self.branches(body));
        }
        if lists(KEYWORDS, &keyword) {
            return self.branches(arguments);
        }
        let inner = self.inner_blocks(arguments.iter().flatten());
        if is_call || starts_command(arguments) {
            return format!("{inner}{}", self.call(arguments));
        }
        let all = || arguments.iter().flatten();
        self.is_understood &= all().flatten().all(only_computes);
        let values: Vec<_> = all().flat_map(|word| self.values(word)).collect();
        if arguments.len() == 1 && !values.iter().any(Value::is_unknown) {
            self.listing = Some(format!("find{}", words(&values, "*?")));
        }
        format!("{inner}echo{}", words(&values, ""))
    }

    /// The commands in the brackets of these words, as the start of a pipeline.
    fn inner_blocks<'w>(&mut self, words: impl Iterator<Item = &'w Word>) -> String {
        let mut text = String::new();
        for piece in words.flatten() {
            if let Piece::Group(block) | Piece::Braces(block) = piece {
                text.extend(["{ ", &self.block(block), "; } | "]);
            }
        }
        text
    }

    /// The conditions and bodies of an `if` or the like. None of them is sure to run.
    fn branches(&mut self, arguments: &[Vec<Word>]) -> String {
        for argument in arguments {
            let is_keyword =
                bare(argument).is_some_and(|word| lists(KEYWORDS, &word.to_lowercase()));
            let is_block = |piece| matches!(piece, &Piece::Group(_) | &Piece::Braces(_));
            self.is_understood &= is_keyword || argument.iter().flatten().all(is_block);
        }
        let inner = self.inner_blocks(arguments.iter().flatten());
        format!("if :; then {inner}:; fi")
    }

    /// The `$file in …` of a `foreach`, which gives the variable each value.
    fn loop_head(&mut self, head: &Block) -> String {
        if let [(first, _), later @ ..] = &head[..]
            && let [variable, _, source @ ..] = &first.arguments[..]
            && let Some([Piece::Variable(name)]) = variable.first().map(Vec::as_slice)
        {
            self.is_understood &= first.outputs.is_empty();
            let mut stages = vec![self.assignment(name, source)];
            stages.extend(later.iter().map(|(command, _)| self.command(command)));
            return stages.join(" | ");
        }
        UNKNOWN_PROGRAM.into()
    }

    fn assignment(&mut self, name: &str, source: &[Vec<Word>]) -> String {
        let is_chained = source
            .get(1)
            .is_some_and(|second| bare(second) == Some("="));
        if is_chained {
            return UNKNOWN_PROGRAM.into();
        }
        let command = self.statement(source, false);
        let values = self.result(source);
        let name = name.to_lowercase();
        if let Some(name) = name.strip_prefix("env:").filter(|name| is_name(name)) {
            let value = values
                .first()
                .map_or(String::new(), |value| value.quoted(""));
            return format!("{{ {command}; {}={value}; }}", name.to_uppercase());
        }
        // `${C:\a} = 1` writes that file.
        if !is_name(&name) {
            self.is_understood = false;
            return command;
        }
        if values.is_empty() || values.iter().any(Value::is_unknown) {
            self.known_variables.remove(&name);
            return command;
        }
        // A loop is how a variable gets several values.
        let each = format!("for ps_{name} in{}; do :; done", words(&values, "*?"));
        self.known_variables.insert(name);
        format!("{{ {command}; {each}; }}")
    }

    /// A cmdlet or a program with its arguments.
    fn call(&mut self, all: &[Vec<Word>]) -> String {
        let Some((first, arguments)) = all.split_first() else {
            return UNKNOWN_PROGRAM.into();
        };
        if is_braces(first) {
            return ":".into();
        }
        let name = self.list(first).pop().and_then(|name| name.as_text());
        let name = name.unwrap_or_else(|| UNKNOWN_PROGRAM.into());
        let lower = name.to_lowercase();
        let values: Vec<_> = arguments.iter().flat_map(|list| self.list(list)).collect();
        let Some(cmdlet) = cmdlets::find(&lower) else {
            // These mean something else to bash, or are other programs on Windows.
            let is_other = lists(". set sort.exe", &lower) || values.contains(&Value::text("--%"));
            let program = match lower.rsplit_once('.') {
                _ if is_other => UNKNOWN_PROGRAM,
                _ if name.contains('/') => &name,
                Some((stem, "exe" | "cmd")) => stem,
                _ => &lower,
            };
            return format!(
                "{}{}",
                Value::text(program).quoted(""),
                words(&values, "*?")
            );
        };
        match cmdlet.action {
            Action::Reads(program) => {
                // It may filter what has been listed.
                if let Some(listing) = &mut self.listing
                    && !listing.ends_with(SOME_OF_THEM)
                {
                    listing.push_str(SOME_OF_THEM);
                }
                let is_last = |list: &Vec<Word>| {
                    bare(list).is_some_and(|word| word.eq_ignore_ascii_case("-last"))
                };
                let program = if arguments.iter().any(is_last) {
                    "tail"
                } else {
                    program
                };
                format!("{program}{}", words(&values, "*?"))
            }
            Action::RunsBlocks => {
                self.is_understood &= arguments.iter().all(|list| is_braces(list));
                "grep".into()
            }
            action => {
                let arguments = arguments.iter().map(|list| self.argument(list));
                let bound = cmdlet.bind(arguments.collect());
                self.file_command(action, &bound)
            }
        }
    }

    fn argument(&self, list: &[Word]) -> Argument {
        if let [first, later @ ..] = list
            && let [Piece::Bare(text), pieces @ ..] = &first[..]
            && let Some(parameter) = text.strip_prefix(DASHES)
            && parameter.starts_with(char::is_alphabetic)
        {
            return match parameter.split_once(':') {
                Some((name, "")) if pieces.is_empty() => {
                    Argument::Parameter(name.into(), Some(Vec::new()))
                }
                Some((name, start)) => {
                    let mut value = Value::text(start);
                    value.append(&self.joined(pieces));
                    let values = [vec![value], self.list(later)].concat();
                    Argument::Parameter(name.into(), Some(values))
                }
                None => Argument::Parameter(parameter.into(), None),
            };
        }
        Argument::Values(self.list(list))
    }

    fn list(&self, list: &[Word]) -> Vec<Value> {
        list.iter().flat_map(|word| self.values(word)).collect()
    }

    fn values(&self, word: &[Piece]) -> Vec<Value> {
        match word {
            [Piece::Group(block)] if let [(command, _)] = &block[..] => {
                self.result(&command.arguments)
            }
            // A property, an index, or the arguments that `@name` holds.
            [
                Piece::Variable(_) | Piece::Group(_) | Piece::Quoted(_),
                Piece::Bare(text),
                ..,
            ] if text.starts_with(['.', '[']) => vec![Value::unknown()],
            [Piece::Bare(text), ..] if text.starts_with('@') && !text.contains('/') => {
                vec![Value::unknown()]
            }
            _ => vec![self.joined(word)],
        }
    }

    fn joined(&self, pieces: &[Piece]) -> Value {
        let mut value = Value::default();
        for piece in pieces {
            value.append(&match piece {
                Piece::Bare(text) | Piece::Quoted(text) => Value::text(text),
                Piece::Variable(name) => self.variable(&name.to_lowercase()),
                Piece::Group(_) | Piece::Braces(_) => Value::unknown(),
            });
        }
        value
    }

    fn variable(&self, name: &str) -> Value {
        match name.strip_prefix("env:") {
            Some(name) if is_name(name) => Value::variable(&name.to_uppercase()),
            _ if lists("home pwd", name) => Value::variable(&name.to_uppercase()),
            _ if self.known_variables.contains(name) => Value::variable(&format!("ps_{name}")),
            _ => Value::unknown(),
        }
    }

    /// What a statement gives, if it is a list of values or a `Join-Path`.
    fn result(&self, arguments: &[Vec<Word>]) -> Vec<Value> {
        let is_join = |name: &str| name.eq_ignore_ascii_case("join-path");
        let is_option = |list: &Vec<Word>| bare(list).is_some_and(|word| word.starts_with(DASHES));
        match arguments {
            [list] if !starts_command(arguments) => self.list(list),
            [name, parts @ ..]
                if bare(name).is_some_and(is_join) && !parts.iter().any(is_option) =>
            {
                let parts = parts.iter().flat_map(|part| self.list(part));
                Vec::from_iter(parts.reduce(|folder, name| folder.join(&name)))
            }
            _ => vec![Value::unknown()],
        }
    }
}

/// The text of an argument that has no quote, variable or bracket.
fn bare(list: &[Word]) -> Option<&str> {
    match list {
        [word] if let [Piece::Bare(text)] = &word[..] => Some(text),
        _ => None,
    }
}

fn is_braces(list: &[Word]) -> bool {
    matches!(list, [word] if matches!(word[..], [Piece::Braces(_)]))
}

/// Whether a statement starts with the name of a command, and so is no expression.
fn starts_command(arguments: &[Vec<Word>]) -> bool {
    let first = arguments.iter().flatten().flatten().next();
    matches!(first, Some(Piece::Bare(text))
        if !text.starts_with(['-', '!', '[', '@']) && text.parse::<f64>().is_err())
}

/// Whether a piece of an expression is sure to change nothing. An assignment to a property may
/// write a file, and so may a cast such as `[IO.StreamWriter]'a'`.
fn only_computes(piece: &Piece) -> bool {
    let Piece::Bare(text) = piece else {
        return true;
    };
    let is_harmless =
        |character: char| character.is_alphanumeric() || "._+-*/%![]".contains(character);
    let mut indexes = text.split('[').skip(1);
    text.chars().all(is_harmless)
        && indexes
            .all(|index| index.starts_with(|first: char| first.is_ascii_digit() || first == '-'))
        && !text.contains("++")
        && !text.contains("--")
}

fn is_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name
            .chars()
            .all(|next| next.is_ascii_alphanumeric() || next == '_')
}
