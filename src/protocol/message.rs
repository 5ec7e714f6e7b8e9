//! The conversation as the model should see it.

use super::record::{Event, Prompt};
use crate::log::event::TOOL_RESULT;
use crate::model::Json;

/// Who a [`Message`] is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Role {
    /// A prompt, or any other `user/message`.
    User,
    /// An `assistant/message`.
    Assistant,
    /// A `tool/result`.
    Tool,
}

/// One of [`Session::messages`](crate::Session::messages).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Message {
    /// Its number in the log. That of a prompt names its turn.
    pub seq: u64,
    /// Who it is from.
    pub role: Role,
    /// The message as it was given: an event's data, or a prompt's [content](Prompt::content), or
    /// else the prompt's text as a JSON string.
    pub content: Json,
}

impl Message {
    /// Its text, if the content is a string or has a string named `text`.
    pub fn text(&self) -> Option<&str> {
        let content = &self.content.0;
        content.as_str().or_else(|| content["text"].as_str())
    }

    /// The message in a visible event. A turn that began without a prompt has none.
    pub(crate) fn of(event: Event) -> Option<Self> {
        let role = match event.kind.as_str() {
            "user/message" => Role::User,
            TOOL_RESULT => Role::Tool,
            _ => Role::Assistant,
        };
        let data = event.data.0;
        let is_prompt = role == Role::User && data["source"]["kind"] == "user";
        if data.is_null() || (is_prompt && data["id"] == Prompt::MISSING) {
            return None;
        }
        let given = data.get("content").or(data.get("text"));
        let given = given.filter(|_| is_prompt).cloned();
        Some(Self {
            seq: event.seq,
            role,
            content: Json(given.unwrap_or(data)),
        })
    }
}
