//! Answering a prompt in the hook, so that it never reaches the model.

use std::fs::File;
use std::io::{self, Seek, Write};

use turnback::{Session, TurnState};

use crate::agents::commands::words::{self, Name, Only, Words};
use crate::agents::commands::{AgentCommand, Answer, refill};
use crate::agents::conversation::remote::Rewinder;
use crate::agents::conversation::step::Comparison;
use crate::agents::conversation::{turn, undone};
use crate::agents::hosts::Host;
use crate::agents::hosts::event::{EventKind, HostEvent};
use crate::client::Client;
use crate::error::{CommandError, Result};
use crate::state::launches;

/// The file in a session's folder with the id of the last command, and its answer.
const LAST_ANSWER: &str = "answer";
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
    pub host: &'a Host,
    pub event: &'a HostEvent,
    pub session: &'a Session,
}

impl Responder<'_> {
    /// Carries out a command, and returns the text for the person. A second hook for the same prompt
    /// only repeats that text, since it would otherwise undo a second turn.
    pub fn answer_once(&self, command: Result<Words, Name>) -> Result<String> {
        let may_come_twice = self.host.hooks().is_some_and(|hooks| hooks.runs_each_copy)
            && self.session.store().exists();
        let Some(id) = self.event.prompt_id.as_ref().filter(|_| may_come_twice) else {
            return self.answer(command);
        };
        let mut options = File::options();
        options.read(true).write(true).create(true);
        let mut last = options.open(self.session.store().join(LAST_ANSWER))?;
        last.lock()?;
        let heading = format!("{id}\n");
        let kept = io::read_to_string(&last).unwrap_or_default();
        if let Some(text) = kept.strip_prefix(&heading) {
            return Ok(text.into());
        }
        let text = self.answer(command)?;
        // The command is done, so a full disk must not hide its answer.
        let _ = last
            .set_len(0)
            .and_then(|()| last.rewind())
            .and_then(|()| write!(last, "{heading}{text}"));
        Ok(text)
    }

    fn answer(&self, command: Result<Words, Name>) -> Result<String> {
        let words = match command {
            Ok(words) => words,
            Err(name) => return Ok(Answer::usage(self.host, name).text),
        };
        if self.is_in_a_turn()? {
            return Ok("A turn is running. Stop it, or wait, and try again.".into());
        }
        let rewinder = self.rewinder();
        let keeps_conversation = words.only == Some(Only::Files);
        let command = AgentCommand {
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
            .unwrap_or_else(|why| turn::fallback_notice(self.session, &why.to_string()));
        Ok(more.map_or(text.clone(), |more| format!("{text}\n{more}")))
    }

    /// Whether the agent is at work. What is typed meanwhile carries the id of the prompt that it
    /// works on.
    fn is_in_a_turn(&self) -> Result<bool> {
        let newest = Client::new(self.session).settled().outline()?.pop();
        let standing = newest.filter(|turn| turn.state == TurnState::Visible);
        Ok(standing.is_some_and(|turn| turn.id.is_some() && turn.id == self.event.prompt_id))
    }

    /// Holds an ordinary prompt back if it has to wait for a rewind, and then returns the text for
    /// the person.
    pub fn hold_back(&self, prompt: &str) -> Option<String> {
        if self.host.remote.is_none() || !Comparison::new(self.session).ok()?.is_needed() {
            return None;
        }
        let is_held = self.rewinder().ok()?.before_prompt(prompt).ok()?;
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
        let session = Client::new(self.session).settled();
        let noted = launches::calls_of(session.store(), ended_jobs);
        let calls = [launching_calls.as_slice(), &noted].concat();
        undone::why_drop_notice(session, &calls).map(|why| format!("turnback: {why}"))
    }

    /// The command that is typed behind an undone prompt, if there is one.
    pub fn command_behind(&self, prompt: &str) -> Option<Result<Words, Name>> {
        let typed = refill::command_behind(self.session, prompt).ok()??;
        find(self.host, self.event, &format!("/{}", typed.line))
    }

    fn rewinder(&self) -> Result<Rewinder<'_>, CommandError> {
        Ok(Rewinder {
            host: self.host,
            session: self.session,
            conversation: &self.event.session,
            remote: self.host.connect(&self.event.session)?,
        })
    }
}
