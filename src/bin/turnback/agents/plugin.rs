//! What turnback's own plugins ask of `serve --host`, beside the public methods.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};
use turnback::{Prompt, TurnOutline, TurnState};

use super::commands::{AgentCommand, Answer, refill, take_step, words};
use super::conversation::step::{Comparison, Step};
use super::conversation::{Conversation, forks, own_rewind, status, turn, undone};
use crate::agents::hosts::payload::launching_calls;
use crate::dialog;
use crate::error::{CommandError, Result};

#[derive(Deserialize)]
#[serde(tag = "method", content = "params")]
pub enum PluginRequest {
    /// The agent has loaded the conversation. It may be a fork of `parent`.
    #[serde(rename = "plugin.open")]
    Open {
        parent: Option<String>,
        #[serde(rename = "forkedAt")]
        forked_at: Option<i64>,
        transcript: Option<PathBuf>,
        /// The ids of the prompts that it shows.
        prompts: Option<Vec<String>>,
    },
    /// The plugin has made a copy of the conversation, and goes on in that.
    #[serde(rename = "plugin.copied")]
    Copied { copy: String },
    #[serde(rename = "plugin.prompt")]
    Prompt(Prompt),
    #[serde(rename = "plugin.command")]
    Command {
        line: String,
        /// The plugin can show a question.
        #[serde(default, rename = "canAsk")]
        can_ask: bool,
    },
    /// The person has chosen the option of a question that holds this `answer`.
    #[serde(rename = "plugin.answer")]
    Answer { answer: dialog::step::Step },
    /// Asks for the next step, or without a `view` whether there may be one.
    #[serde(rename = "plugin.step")]
    Step { view: Option<View> },
    /// Asks which turns the model must not see.
    #[serde(rename = "plugin.hidden")]
    Hidden {},
    /// Asks where every turn stands.
    #[serde(rename = "plugin.outline")]
    Outline {},
    /// Asks whether `text` is an undone prompt with a command behind it.
    #[serde(rename = "plugin.typed")]
    Typed { text: String },
    /// Asks whether this notice of jobs must be kept from the model, and why.
    #[serde(rename = "plugin.notice")]
    Notice { text: String },
    /// Asks for the line that shows that turnback is on.
    #[serde(rename = "plugin.status")]
    Status {},
    /// A step has failed.
    #[serde(rename = "plugin.failed")]
    Failed { why: String },
}

/// The conversation as it is now.
#[derive(Deserialize)]
pub struct View {
    /// The agent's name for this state of it.
    place: String,
    prompts: Vec<String>,
    /// Set if `prompts` are the ids of rows in this file.
    transcript: Option<PathBuf>,
}

/// Answers the plugin of a conversation.
pub fn answer(conversation: Conversation, request: PluginRequest) -> Result<Value> {
    let Conversation { host, session, id } = conversation;
    Ok(match request {
        PluginRequest::Open {
            parent,
            forked_at,
            transcript,
            prompts,
        } => {
            let parent = parent.map(|conversation| forks::Parent {
                conversation,
                forked_at,
                shown: None,
            });
            let find_parent =
                || parent.or_else(|| forks::Parent::in_transcript(host, &transcript?));
            json!(forks::inherit(
                session,
                id,
                prompts.as_deref(),
                find_parent
            )?)
        }
        PluginRequest::Copied { copy } => json!(forks::add_copy(session, id, &copy)?),
        PluginRequest::Prompt(prompt) => {
            let begun = turn::begin_turn(conversation, prompt, false)?;
            json!({
                "seq": begun.turn.seq,
                "forModel": begun.note_for_model(),
                "ofOtherSessions": begun.note_of_other_sessions(),
            })
        }
        PluginRequest::Command { line, can_ask } => json!(command(conversation, &line, can_ask)?),
        PluginRequest::Answer { answer } => {
            json!(take_step(conversation, answer).unwrap_or_else(Answer::from))
        }
        PluginRequest::Step { view: None } => json!(Comparison::new(session)?.is_needed()),
        PluginRequest::Step { view: Some(view) } => step(conversation, &view)?,
        PluginRequest::Outline {} => json!(outline(conversation)?),
        PluginRequest::Hidden {} => {
            let mut turns = outline(conversation)?;
            turns.retain(|turn| turn.is_hidden);
            json!(turns)
        }
        PluginRequest::Typed { text } => json!(refill::command_behind(session, &text)?),
        PluginRequest::Notice { text } => {
            json!(undone::why_drop_notice(session, &launching_calls(&text)))
        }
        PluginRequest::Status {} => json!(status::line(session)?),
        PluginRequest::Failed { why } => json!(turn::fallback_notice(session, &why)),
    })
}

/// Carries out a command, unless the person has one of their own by that name.
fn command(conversation: Conversation, line: &str, can_ask: bool) -> Result<Option<Answer>> {
    let Conversation { host, session, .. } = conversation;
    let name = line.split_whitespace().next().unwrap_or_default();
    if (host.has_own_command)(name, session.root()) {
        return Ok(None);
    }
    Ok(Some(match words::parse(line) {
        Some(Ok(words)) => {
            let command = AgentCommand {
                conversation,
                words,
                can_rewind: true,
                can_ask,
            };
            command.run()
        }
        Some(Err(name)) => Answer::usage(host, name),
        None => {
            return Err(CommandError::invalid(format!(
                "there is no command {name:?}"
            )));
        }
    }))
}

/// The next step. A cut may come with a `note` for the person.
fn step(Conversation { host, session, .. }: Conversation, view: &View) -> Result<Value> {
    let transcript = view.transcript.as_ref().zip(host.transcripts.as_ref());
    let prompts = match transcript {
        Some((file, reader)) => (reader.prompts_of_rows)(file, view.prompts.clone())?,
        None => view.prompts.clone(),
    };
    let mut comparison = Comparison::new(session)?;
    let step = comparison.next_step(&prompts)?;
    let mut answer = json!(step);
    if let Step::Cut { from } = step {
        comparison.prepare_cut(&prompts[from..], &view.place)?;
        let rows = &view.prompts[from..];
        let copies = transcript.and_then(|(file, reader)| (reader.copies)(file, rows));
        let copies = copies.unwrap_or_default();
        if let Some(note) = own_rewind::note(host, session, copies)? {
            answer["note"] = note.into();
        }
    }
    Ok(answer)
}

/// The session's turns, and those that were undone before the conversation left its history to
/// another one.
fn outline(Conversation { session, id, .. }: Conversation) -> Result<Vec<TurnOutline>> {
    let mut turns = session.outline()?;
    if let Some(earlier) = forks::earlier_session(session.home(), id) {
        let earlier = session.sibling(&earlier)?.outline()?.into_iter();
        turns
            .extend(earlier.filter(|turn| turn.state == TurnState::Discarded && turn.id.is_some()));
    }
    Ok(turns)
}
