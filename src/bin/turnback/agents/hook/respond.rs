//! Answering a prompt in the hook, so that it never reaches the model.

use turnback::TurnState;

use super::repeats;
use crate::agents::commands::words::{self, Name, Only, Words};
use crate::agents::commands::{AgentCommand, Answer, refill};
use crate::agents::conversation::remote::Rewinder;
use crate::agents::conversation::step::Comparison;
use crate::agents::conversation::{Conversation, turn, undone};
use crate::agents::hosts::Host;
use crate::agents::hosts::event::{EventKind, HostEvent};
use crate::client::Client;
use crate::error::Result;
use crate::state::launches;

const HELD_BACK: &str =
    "Rewinding the conversation to match your undo. Your prompt is sent again in a moment.";

/// The command that a prompt stands for, or only its name if it is mistyped.
pub fn find(host: &Host, event: &HostEvent, prompt: &str) -> Option<Result<Words, Name>> {
    let line = match host.hooks()?.expanded_command {
        Some(command_in) => command_in(prompt)?,
        None => prompt.trim().strip_prefix(host.command_prefix)?,
    };
    let parsed = words::parse(line)?;
    let name = line.split_whitespace().next()?;
    // Where a command has no sign, "undo the last edit" is meant for the model.
    let is_prose = host.command_prefix.is_empty()
        && parsed
            .as_ref()
            .ok()
            .is_none_or(|words| words.may_be_prose(&event.folder));
    (!is_prose && !(host.has_own_command)(name, &event.folder)).then_some(parsed)
}

/// What answers a prompt in place of the model.
pub struct Responder<'a> {
    pub conversation: Conversation<'a>,
    pub event: &'a HostEvent,
}

impl Responder<'_> {
    /// Carries out a command, and returns the text for the person. A second hook for the same prompt
    /// only repeats that text, since it would otherwise undo a second turn.
    pub fn answer_once(&self, command: Result<Words, Name>) -> Result<String> {
        let Conversation { host, session, .. } = self.conversation;
        let may_come_twice =
            host.hooks().is_some_and(|hooks| hooks.runs_each_copy) && session.store().exists();
        match self.event.prompt_id.as_ref().filter(|_| may_come_twice) {
            Some(id) => repeats::answer_once(session.store(), id, || self.answer(command)),
            None => self.answer(command),
        }
    }

    fn answer(&self, command: Result<Words, Name>) -> Result<String> {
        let words = match command {
            Ok(words) => words,
            Err(name) => return Ok(Answer::usage(self.conversation.host, name).text),
        };
        if self.is_in_a_turn()? {
            return Ok("A turn is running. Stop it, or wait, and try again.".into());
        }
        let rewinder = Rewinder::connect(self.conversation);
        let keeps_conversation = words.only == Some(Only::Files);
        let command = AgentCommand {
            conversation: self.conversation,
            words,
            can_rewind: rewinder.is_ok(),
            can_ask: false,
        };
        let Answer { text, is_done, .. } = command.run();
        if !is_done || keeps_conversation {
            return Ok(text);
        }
        let more = rewinder
            .and_then(|mut rewinder| rewinder.after_command())
            .unwrap_or_else(|why| {
                turn::fallback_notice(self.conversation.session, &why.to_string())
            });
        Ok(more.map_or(text.clone(), |more| format!("{text}\n{more}")))
    }

    /// Whether the agent is at work. What is typed meanwhile carries the id of the prompt that it
    /// works on.
    fn is_in_a_turn(&self) -> Result<bool> {
        let newest = Client::new(self.conversation.session)
            .settled()
            .outline()?
            .pop();
        let standing = newest.filter(|turn| turn.state == TurnState::Visible);
        Ok(standing.is_some_and(|turn| turn.id.is_some() && turn.id == self.event.prompt_id))
    }

    /// Holds an ordinary prompt back if it has to wait for a rewind, and then returns the text for
    /// the person.
    pub fn hold_back(&self, prompt: &str) -> Option<String> {
        let Conversation { host, session, .. } = self.conversation;
        if host.remote.is_none() || !Comparison::new(session).ok()?.is_needed() {
            return None;
        }
        let is_held = Rewinder::connect(self.conversation)
            .ok()?
            .before_prompt(prompt)
            .ok()?;
        is_held.then(|| HELD_BACK.into())
    }

    /// Drops a notice that tells only of jobs of undone turns, and then returns the text for the
    /// person.
    pub fn drop_notice(&self) -> Option<String> {
        let EventKind::Prompt {
            is_automatic: true,
            can_be_answered: true,
            launching_calls,
            ended_jobs,
            ..
        } = &self.event.kind
        else {
            return None;
        };
        let session = Client::new(self.conversation.session).settled();
        let noted = launches::calls_of(session.store(), ended_jobs);
        let calls = [launching_calls.as_slice(), &noted].concat();
        undone::why_drop_notice(session, &calls).map(|why| format!("turnback: {why}"))
    }

    /// The command that is typed behind an undone prompt, if there is one.
    pub fn command_behind(&self, prompt: &str) -> Option<Result<Words, Name>> {
        let typed = refill::command_behind(self.conversation.session, prompt).ok()??;
        find(
            self.conversation.host,
            self.event,
            &format!("/{}", typed.line),
        )
    }
}
