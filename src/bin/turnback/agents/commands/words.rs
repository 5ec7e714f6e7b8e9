//! Reading `undo 7 keep` and its like.

use std::path::Path;

use turnback::{GitChoice, OnConflict};

use crate::agents::hosts::command_table::TABLE;
use crate::dialog::rewind::{Rewind, Target};
use crate::show::choices::{self, Choice};
use crate::terminal::plain;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Name {
    Undo,
    Redo,
    Turns,
}

/// What an undo is limited to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Only {
    Files,
    Conversation,
}

/// A command as the person typed it.
#[derive(Clone, Debug, PartialEq)]
pub struct Words {
    pub name: Name,
    pub turn: Option<u64>,
    /// The one file or folder to take back, relative to the root.
    pub file: Option<String>,
    pub only: Option<Only>,
    pub on_conflict: Option<OnConflict>,
    pub git: Option<GitChoice>,
    /// The paths to return too, relative to the root.
    pub also: Vec<String>,
    pub is_preview: bool,
}

impl Name {
    fn word(self) -> &'static str {
        match self {
            Self::Undo => "undo",
            Self::Redo => "redo",
            Self::Turns => "turns",
        }
    }

    /// The command with all the words that it takes.
    pub fn usage(self) -> String {
        let row = TABLE.commands.iter().find(|row| row.name == self.word());
        let line = format!("{} {}", self.word(), row.map_or("", |row| &row.hint));
        line.trim_end().into()
    }
}

/// Reads a command, or returns `None` if `line` starts with the name of none. The error names a
/// command that was given words that it does not take.
pub fn parse(line: &str) -> Option<Result<Words, Name>> {
    let mut given = line.split_whitespace();
    let first = given.next()?;
    let mut names = [Name::Undo, Name::Redo, Name::Turns].into_iter();
    let name = names.find(|name| name.word() == first)?;
    let mut words = Words::bare(name);
    while let Some(word) = given.next() {
        let is_understood = if name == Name::Undo && word == "also" {
            let first = given.next().and_then(|first| path(first, &mut given));
            first.map(|path| words.also.push(path)).is_some()
        } else if name != Name::Undo || is_keyword(word) {
            words.take(word)
        } else if words.also.is_empty() {
            path(word, &mut given).is_some_and(|file| words.file.replace(file).is_none())
        } else {
            let further = path(word, &mut given);
            further.map(|path| words.also.push(path)).is_some()
        };
        if !is_understood {
            return Some(Err(name));
        }
    }
    let takes_turns = words.only.is_some() || words.git.is_some() || !words.also.is_empty();
    if words.file.is_some() && takes_turns {
        return Some(Err(name));
    }
    Some(Ok(words))
}

/// Whether `undo` gives the word a meaning. A further path of that name must be in quotes.
fn is_keyword(word: &str) -> bool {
    Words::bare(Name::Undo).take(word)
}

/// Reads the path that starts with `first`: one word, or several between double quotes.
fn path<'a>(first: &str, given: &mut impl Iterator<Item = &'a str>) -> Option<String> {
    let Some(mut path) = first.strip_prefix('"').map(String::from) else {
        return Some(first.into());
    };
    while !path.ends_with('"') {
        path = path + " " + given.next()?;
    }
    path.pop();
    Some(path).filter(|path| !path.is_empty())
}

impl Words {
    /// The command with no word after its name.
    fn bare(name: Name) -> Self {
        Self {
            name,
            turn: None,
            file: None,
            only: None,
            on_conflict: None,
            git: None,
            also: Vec::new(),
            is_preview: false,
        }
    }

    /// Adds a word. Returns whether the command takes it, and has none of its group yet.
    fn take(&mut self, word: &str) -> bool {
        let wording = choices::ALL.iter().find(|wording| wording.in_agent == word);
        match (self.name, word, wording.map(|wording| wording.choice)) {
            (Name::Turns, ..) => false,
            (_, "preview", _) => !std::mem::replace(&mut self.is_preview, true),
            (Name::Undo, "files", _) => self.only.replace(Only::Files).is_none(),
            (Name::Undo, "conversation", _) => self.only.replace(Only::Conversation).is_none(),
            (Name::Undo, _, Some(Choice::Git(choice))) => self.git.replace(choice).is_none(),
            (_, _, Some(Choice::OnConflict(choice))) => self.on_conflict.replace(choice).is_none(),
            (_, number, _) => number
                .parse()
                .is_ok_and(|turn| self.turn.replace(turn).is_none()),
        }
    }

    /// The choices that have been made.
    pub fn choices(&self) -> Vec<Choice> {
        let on_conflict = self.on_conflict.map(Choice::OnConflict);
        self.git
            .map(Choice::Git)
            .into_iter()
            .chain(on_conflict)
            .collect()
    }

    /// The command that stands for a rewind. An undo names its `first_turn`.
    pub fn of(rewind: &Rewind, first_turn: Option<u64>) -> Self {
        let mut words = Self::bare(Name::Undo);
        (words.git, words.on_conflict) = (rewind.git, rewind.on_conflict);
        match &rewind.target {
            Target::Undo(undo) => {
                words.turn = first_turn;
                words.also.clone_from(&undo.also);
                words.only = match (undo.keep_files, undo.keep_context) {
                    (true, _) => Some(Only::Conversation),
                    (_, true) => Some(Only::Files),
                    _ => None,
                };
            }
            Target::Redo => words.name = Name::Redo,
            Target::BringBack(turn) => (words.name, words.turn) = (Name::Redo, Some(*turn)),
            Target::RevertTurn(turn, file) => {
                words.turn = Some(*turn);
                words.file = Some(file.as_deref().unwrap_or(".").into());
            }
            Target::Revert(_) | Target::Restore(_) => {}
        }
        words
    }

    /// Whether this may be a sentence for the model, such as "undo that", typed in `folder`.
    pub fn may_be_prose(&self, folder: &Path) -> bool {
        self.file.as_ref().is_some_and(|file| {
            let stem = file.trim_end_matches(['.', '!', '?']);
            !stem.contains(['.', '/']) && !folder.join(file).is_file()
        })
    }

    /// The command as it is typed, without its choices or a preview.
    pub fn without_choices(&self) -> String {
        let mut words = vec![self.name.word().to_owned()];
        words.extend(self.turn.map(|turn| turn.to_string()));
        words.extend(self.file.as_deref().map(quoted));
        words.extend(self.only.map(|only| match only {
            Only::Files => "files".into(),
            Only::Conversation => "conversation".into(),
        }));
        words.extend(
            self.also
                .iter()
                .map(|path| format!("also {}", quoted(path))),
        );
        words.join(" ")
    }
}

/// A path as [`path`] reads it back.
fn quoted(path: &str) -> String {
    let needs_quotes = path.contains(' ') || path == "also" || is_keyword(path);
    let quote = if needs_quotes { "\"" } else { "" };
    format!("{quote}{}{quote}", plain(path))
}
