//! Carrying out `/undo`, `/redo` and `/turns`.
//!
//! An agent may upload their output with its own log, so that names files and quotes none.

pub mod words;

use serde::Serialize;
use turnback::{ErrorKind, Outcome, OutcomeStatus, Page, PathNote, Redo, Session, TurnRef, Undo};

use self::words::{Name, Only, Words};
use super::conversation::forks;
use crate::agents::hosts::Host;
use crate::client::Client;
use crate::error::{CommandError, Result};
use crate::show;
use crate::show::choices;
use crate::show::outcome::Verb;
use crate::show::spelling::Spelling;
use crate::terminal::{Screen, block, plain};

const TURNS_LISTED: usize = 30;

/// The result of a command, as a plugin gets it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    /// For the person.
    pub text: String,
    /// It failed, or a conflict stopped it.
    pub is_refused: bool,
    /// The log has changed, so the conversation must follow.
    pub is_done: bool,
    /// The turns that it concerns.
    pub turns: Vec<TurnRef>,
    /// The undone prompt, to be put back for editing.
    pub prompt: Option<String>,
    /// What `text` says of paths, for a page that has words of its own.
    pub conflicts: Vec<PathNote>,
    pub unprotected: Vec<PathNote>,
    /// The words, one of which the command needs next if conflicts have stopped it.
    pub choices: Vec<&'static str>,
}

impl Answer {
    pub fn refusal(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_refused: true,
            ..Self::default()
        }
    }

    pub fn usage(host: &Host, name: Name) -> Self {
        Self::refusal(format!("Usage: {}{}", host.command_prefix, name.usage()))
    }
}

/// A command of the person's, in one of an agent's conversations.
pub struct AgentCommand<'a> {
    pub host: &'a Host,
    pub session: &'a Session,
    pub conversation: &'a str,
    pub words: Words,
    /// Something can make the conversation follow.
    pub can_rewind: bool,
}

impl AgentCommand<'_> {
    pub fn run(&self) -> Answer {
        let answer = if self.words.name == Name::Turns {
            self.list_turns()
        } else {
            self.rewind()
        };
        answer.unwrap_or_else(|error| Answer::refusal(block(&error.to_string()).to_string()))
    }

    fn list_turns(&self) -> Result<Answer> {
        let turns = self.session.turn_page(Page::newest(TURNS_LISTED))?.turns;
        let mut screen = Screen::default();
        show::history::turns_in_agent(&mut screen, &turns, self.host.command_prefix);
        self.mention_fork(&mut screen);
        Ok(Answer {
            text: screen.into_text(),
            ..Answer::default()
        })
    }

    fn mention_fork(&self, screen: &mut Screen) {
        if let Some(earlier) = forks::earlier_session(self.session.home(), self.conversation) {
            screen.line(format!(
                "The earlier turns belong to another branch of this conversation. In a terminal, \
                 `turnback --session {} log` lists them.",
                plain(&earlier)
            ));
        }
    }

    fn rewind(&self) -> Result<Answer> {
        let words = &self.words;
        if words.only == Some(Only::Conversation) && !self.can_rewind {
            return Err(CommandError::invalid(format!(
                "turnback cannot rewind this conversation of {}, so nothing was done.",
                self.host.title
            )));
        }
        let (verb, outcome) = match words.name {
            Name::Redo if words.turn.is_some() => (Verb::BringBack, self.redo()?),
            Name::Redo => (Verb::Redo, self.redo()?),
            _ => (Verb::Undo, self.undo()?),
        };
        // Completing an undo takes no turn, so there is none to name and no prompt to put back.
        let first_turn = outcome
            .turns
            .first()
            .filter(|_| outcome.completes.is_none());
        let spelling = Spelling::Agent {
            prefix: self.host.command_prefix,
            typed: words.without_choices(first_turn.map(|turn| turn.seq)),
            given: words.choices(),
        };
        let mut screen = Screen::default();
        show::outcome::outcome(&mut screen, self.session, verb, &spelling, &outcome);
        if outcome.status == OutcomeStatus::Nothing && verb == Verb::Undo {
            self.mention_fork(&mut screen);
        }

        let is_done = outcome.status == OutcomeStatus::Done;
        let takes_prompt = is_done && verb == Verb::Undo && words.only != Some(Only::Files);
        // A turn without an id is a revert or a restore, which the person never typed.
        let prompt = first_turn.filter(|turn| takes_prompt && turn.id.is_some());
        Ok(Answer {
            text: screen.into_text(),
            is_refused: outcome.choices.is_some(),
            is_done,
            prompt: prompt.map(|turn| turn.text.clone()),
            choices: next_words(words, &outcome),
            turns: outcome.turns,
            conflicts: outcome.conflicts,
            unprotected: outcome.unprotected,
        })
    }

    fn redo(&self) -> Result<Outcome> {
        let redo = self
            .words
            .turn
            .map_or_else(Redo::new, Redo::of)
            .dry_run(self.words.is_preview)
            .on_conflict(self.words.on_conflict.unwrap_or_default());
        Client::new(self.session).ask(redo)
    }

    fn undo(&self) -> Result<Outcome> {
        let words = &self.words;
        let mut undo = words
            .turn
            .map_or_else(Undo::last_turn, Undo::turn)
            .keep_files(words.only == Some(Only::Conversation))
            .keep_context(words.only == Some(Only::Files))
            .dry_run(words.is_preview)
            .on_conflict(words.on_conflict.unwrap_or_default());
        if let Some(choice) = words.git {
            undo = undo.git(choice);
        }
        for path in &words.also {
            undo = undo.also(path);
        }
        Client::new(self.session)
            .ask(undo)
            .map_err(|error| match (error.kind(), words.turn) {
                (ErrorKind::NoTurn, Some(turn)) => CommandError::invalid(format!(
                    "{turn} is no turn that can be undone; `{}turns` lists them.",
                    self.host.command_prefix
                )),
                _ => error,
            })
    }
}

/// The answers to one open question, each of which can be added to the command as it was given.
/// Git is asked about first, since that answer can change which files are in conflict.
fn next_words(words: &Words, outcome: &Outcome) -> Vec<&'static str> {
    let given = words.choices();
    let offered = outcome.choices.iter().flat_map(choices::offered);
    let open: Vec<_> = offered
        .filter(|offer| !given.iter().any(|choice| choice.excludes(offer.choice)))
        .collect();
    let Some(first) = open.first() else {
        return Vec::new();
    };
    open.iter()
        .filter(|offer| offer.choice.excludes(first.choice))
        .map(|offer| offer.in_agent)
        .collect()
}
