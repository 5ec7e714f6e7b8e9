//! Reading `undo 7 keep` and its like.

use turnback::{GitChoice, OnConflict};

use crate::agents::hosts::command_table::TABLE;
use crate::show::choices::{self, Choice};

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
        match self {
            Self::Undo => line + "\nFor one file, run `turnback revert N FILE` in a terminal.",
            _ => line.trim_end().into(),
        }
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
        } else if words.also.is_empty() || is_keyword(word) {
            words.take(word)
        } else {
            let further = path(word, &mut given);
            further.map(|path| words.also.push(path)).is_some()
        };
        if !is_understood {
            return Some(Err(name));
        }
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

    /// The command as it is typed, without its choices or a preview. An undo names its `first_turn`.
    pub fn without_choices(&self, first_turn: Option<u64>) -> String {
        let turn = match self.name {
            Name::Undo => first_turn,
            _ => self.turn,
        };
        let mut words = vec![self.name.word().to_owned()];
        words.extend(turn.map(|turn| turn.to_string()));
        words.extend(self.only.map(|only| match only {
            Only::Files => "files".into(),
            Only::Conversation => "conversation".into(),
        }));
        for path in &self.also {
            let quote = if path.contains(' ') { "\"" } else { "" };
            words.push(format!("also {quote}{path}{quote}"));
        }
        words.join(" ")
    }
}
