//! Answering a prompt in the hook, so that it never reaches the model.

use turnback::{Session, TurnState};

use crate::agents::commands::words::{self, Only, Words};
use crate::agents::commands::{Answer, Command};
use crate::agents::conversation::remote::Rewinder;
use crate::agents::conversation::step::Comparison;
use crate::agents::conversation::turn;
use crate::agents::hosts::Host;
use crate::agents::hosts::event::HostEvent;
use crate::client::Client;
use crate::error::{CommandError, Result};

const HELD_BACK: &str =
    "Rewinding the conversation to match your undo. Your prompt is sent again in a moment.";

/// The command that a prompt stands for, or its usage if it is mistyped.
pub fn find(
    host: &dyn Host,
    event: &HostEvent,
    prompt: &str,
) -> Option<Result<Words, &'static str>> {
    let line = host.command_in(prompt)?;
    let parsed = words::parse(line)?;
    let name = line.split_whitespace().next()?;
    // Where a command has no sign, "undo the last edit" is meant for the model.
    let is_prose = parsed.is_err() && host.command_prefix().is_empty();
    (!is_prose && !host.has_other_command(name, &event.folder)).then_some(parsed)
}

pub struct Responder<'a> {
    pub host: &'a dyn Host,
    pub event: &'a HostEvent,
    pub session: &'a Session,
}

impl Responder<'_> {
    /// Returns the text for the person.
    pub fn answer(&self, command: Result<Words, &str>) -> Result<String> {
        let words = match command {
            Ok(words) => words,
            Err(usage) => return Ok(Answer::usage(self.host, usage).text),
        };
        if self.is_in_a_turn()? {
            return Ok("A turn is running. Stop it, or wait, and try again.".into());
        }
        let rewinder = self.rewinder();
        let keeps_conversation = words.only == Some(Only::Files);
        let command = Command {
            host: self.host,
            session: self.session,
            conversation: &self.event.session,
            words,
            can_rewind: rewinder.is_ok(),
        };
        let Answer { text, is_done, .. } = command.run();
        if !is_done || keeps_conversation {
            return Ok(text);
        }
        let more = rewinder
            .and_then(|mut rewinder| rewinder.after_command())
            .unwrap_or_else(|why| turn::of_fallback(self.session, &why.to_string()));
        Ok(more.map_or(text.clone(), |more| format!("{text}\n{more}")))
    }

    /// What is typed while the agent works carries the id of the prompt that it works on.
    fn is_in_a_turn(&self) -> Result<bool> {
        let newest = Client::new(self.session).settled().outline()?.pop();
        let standing = newest.filter(|turn| turn.state == TurnState::Visible);
        Ok(standing.is_some_and(|turn| turn.id.is_some() && turn.id == self.event.prompt_id))
    }

    /// Returns the text for the person if an ordinary prompt has to wait for a rewind.
    pub fn hold_back(&self, prompt: &str) -> Option<String> {
        if !self.host.has_remote() || !Comparison::new(self.session).ok()?.is_needed() {
            return None;
        }
        let is_held = self.rewinder().ok()?.before_prompt(prompt).ok()?;
        is_held.then(|| HELD_BACK.into())
    }

    fn rewinder(&self) -> Result<Rewinder<'_>, CommandError> {
        Ok(Rewinder {
            host: self.host,
            session: self.session,
            conversation: &self.event.session,
            remote: self.host.remote(&self.event.session)?,
        })
    }
}
