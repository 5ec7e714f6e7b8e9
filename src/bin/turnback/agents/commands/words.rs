//! Reading `undo 7 keep` and its like.

use turnback::{GitChoice, OnConflict};

use crate::agents::hosts::command_table::TABLE;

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
    let mut words = Words {
        name,
        turn: None,
        only: None,
        on_conflict: None,
        git: None,
        is_preview: false,
    };
    let is_understood = given.all(|word| words.take(word));
    Some(is_understood.then_some(words).ok_or(name))
}

impl Words {
    /// Adds a word. Returns whether the command takes it, and has none of its group yet.
    fn take(&mut self, word: &str) -> bool {
        match (self.name, word) {
            (Name::Turns, _) => false,
            (_, "preview") => !std::mem::replace(&mut self.is_preview, true),
            (_, "keep") => self.on_conflict.replace(OnConflict::Keep).is_none(),
            (_, "overwrite") => self.on_conflict.replace(OnConflict::Overwrite).is_none(),
            (_, "markers") => self.on_conflict.replace(OnConflict::Markers).is_none(),
            (Name::Undo, "files") => self.only.replace(Only::Files).is_none(),
            (Name::Undo, "conversation") => self.only.replace(Only::Conversation).is_none(),
            (Name::Undo, "git-keep") => self.git.replace(GitChoice::Keep).is_none(),
            (Name::Undo, "git-undo") => self.git.replace(GitChoice::Undo).is_none(),
            (_, number) => number
                .parse()
                .is_ok_and(|turn| self.turn.replace(turn).is_none()),
        }
    }

    /// The command again, for `turn`, without a preview. The person adds one more choice to it.
    pub fn again(&self, turn: Option<u64>) -> String {
        let turn = if self.name == Name::Undo {
            turn
        } else {
            self.turn
        };
        let turn = turn.map(|turn| turn.to_string());
        let words = [
            Some(if self.name == Name::Redo {
                "redo"
            } else {
                "undo"
            }),
            turn.as_deref(),
            self.only.map(|only| {
                if only == Only::Files {
                    "files"
                } else {
                    "conversation"
                }
            }),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }
}
