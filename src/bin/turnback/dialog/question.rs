//! A question, as every front gets it.

use serde::Serialize;
use turnback::{PathNote, TurnRef};

use super::step::Step;

#[derive(Serialize)]
pub struct Question {
    pub kind: QuestionKind,
    /// One line.
    pub title: String,
    /// Plain text of any number of lines.
    pub details: String,
    /// The first one changes nothing, so that a held Enter does no harm.
    pub options: Vec<Offer>,
    #[serde(skip)]
    pub facts: Facts,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum QuestionKind {
    Turns,
    Turn,
    File,
    Diff,
    SeveralTurns,
    Git,
    Conflicts,
    Conflict,
    /// Things have changed since the last question, and no other one is open now.
    Confirm,
}

/// One option of a question.
#[derive(Serialize)]
pub struct Offer {
    pub kind: OfferKind,
    pub label: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<char>,
    pub answer: Step,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum OfferKind {
    /// A turn in the picker.
    Turn,
    /// A file of a turn.
    File,
    Diff,
    Undo,
    Redo,
    Revert,
    RevertFile,
    BringBack,
    GoAhead,
    Keep,
    /// Keeps the conflicts that are not shown too.
    KeepAll,
    Overwrite,
    Markers,
    EachFile,
    GitUndo,
    GitKeep,
    Back,
    More,
    Cancel,
}

/// What a question or a result is about, for a plugin that stops jobs or translates it.
#[derive(Default, Serialize)]
pub struct Facts {
    pub turns: Vec<ShownTurn>,
    pub conflicts: Vec<PathNote>,
}

#[derive(Serialize)]
pub struct ShownTurn {
    pub seq: u64,
}

impl Question {
    pub fn new(kind: QuestionKind, title: impl Into<String>) -> Self {
        Self {
            kind,
            title: title.into(),
            details: String::new(),
            options: Vec::new(),
            facts: Facts::default(),
        }
    }

    pub fn offer(&mut self, kind: OfferKind, label: impl Into<String>, answer: Step) {
        self.options.push(Offer {
            kind,
            label: label.into(),
            key: kind.key(),
            answer,
        });
    }
}

/// A line of a file, cut so that it cannot push the other details off the screen.
pub fn shortened(line: &str) -> String {
    const WIDTH: usize = 400;
    match line.char_indices().nth(WIDTH) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.into(),
    }
}

impl OfferKind {
    /// The letter that chooses it. No question has two kinds with the same one.
    fn key(self) -> Option<char> {
        Some(match self {
            Self::Turn | Self::File => return None,
            Self::Diff => 'd',
            Self::Undo => 'u',
            Self::Redo | Self::Revert => 'r',
            Self::RevertFile | Self::EachFile | Self::BringBack => 'f',
            Self::GoAhead | Self::GitUndo => 'y',
            Self::GitKeep => 'n',
            Self::Keep => 'k',
            Self::KeepAll => 'a',
            Self::Overwrite => 'o',
            Self::Markers | Self::More => 'm',
            Self::Back => 'b',
            Self::Cancel => 'c',
        })
    }
}

impl From<&TurnRef> for ShownTurn {
    fn from(turn: &TurnRef) -> Self {
        Self { seq: turn.seq }
    }
}
