//! The JSON that several agents send to a hook and read back. They share its shape, and differ in
//! the names of their events and tools.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use turnback::ToolKind;

use super::event::{EventKind, HostEvent, ToolResult, ToolStatus, ToolUse};
use crate::error::{CommandError, Result};

/// This much of each stream's end holds the summary of any tests.
const OUTPUT_LINES: usize = 20;
const OUTPUT_BYTES: usize = 8 << 10;

/// What an agent's event means.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    SessionStart,
    Prompt,
    BeforeTool,
    AfterTool,
    ToolFailed,
    ToolRefused,
    /// Each call of a batch has ended or been refused.
    AfterBatch,
    Interrupt,
    SubagentStart,
    SubagentEnd,

    TurnEnd,
    SessionEnd,
}

/// One agent's way of using these hooks.
pub struct Dialect {
    /// The events to hook, by the agent's names for them.
    pub events: &'static [(&'static str, Moment)],
    pub tool_kind: fn(&str) -> ToolKind,
    /// The files that an edit tool writes, as its arguments name them.
    pub edited_files: fn(&Payload) -> Vec<&str>,
    pub tool_result: fn(&Payload) -> ToolResult,
    /// Whether the sender heeds what a prompt's hook prints.
    pub can_answer: fn(&Payload) -> bool,
    /// A shell command may run on without its end being reported.
    pub commands_outlast_turns: bool,
}

#[derive(Deserialize)]
pub struct Payload {
    session_id: String,
    cwd: PathBuf,
    hook_event_name: String,
    transcript_path: Option<PathBuf>,
    #[serde(default)]
    pub timestamp: Value,
    prompt: Option<String>,
    prompt_id: Option<String>,
    turn_id: Option<String>,
    /// Set in the events of a subagent.
    agent_id: Option<String>,
    /// Of an interrupt.
    #[serde(default)]
    reason: Value,
    #[serde(default)]
    duration_ms: Value,
    /// Those of a batch.
    #[serde(default)]
    tool_calls: Value,
    /// Who sent the prompt, or why the session starts.
    #[serde(default)]
    source: Value,
    #[serde(default)]
    pub tool_name: String,
    #[serde(default)]
    pub tool_input: Value,
    #[serde(default)]
    pub tool_response: Value,
    tool_use_id: Option<String>,
    pub parent_tool_use_id: Option<String>,
    /// Where the tool runs, if a shell command around it has changed folder.
    workspace_cwd: Option<PathBuf>,
}

impl Payload {
    /// An argument of the tool, if it is text and not empty.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.tool_input[name]
            .as_str()
            .filter(|text| !text.is_empty())
    }

    /// Where a path in the tool's arguments leads.
    pub fn resolve(&self, name: &str) -> PathBuf {
        self.workspace_cwd.as_ref().unwrap_or(&self.cwd).join(name)
    }

    fn end_of_output(&self) -> String {
        let response = &self.tool_response;
        let streams = [
            response,
            &response["llmContent"],
            &response["stderr"],
            &response["stdout"],
        ];
        let mut output = Vec::new();
        for text in streams.into_iter().filter_map(Value::as_str) {
            let start = text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES));
            let lines: Vec<&str> = text[start..].lines().collect();
            output.extend_from_slice(&lines[lines.len().saturating_sub(OUTPUT_LINES)..]);
        }
        output.join("\n")
    }

    fn is_automatic_prompt(&self) -> bool {
        let source = self.source.as_str().unwrap_or_default();
        let text = self.prompt.as_deref().unwrap_or_default();
        source == "system" || source.contains("wake") || text.starts_with("<task-notification>")
    }

    fn ids_in_batch(&self) -> Vec<String> {
        let calls = self.tool_calls.as_array().into_iter().flatten();
        calls
            .filter_map(|call| Some(call["tool_use_id"].as_str()?.into()))
            .collect()
    }
}

impl Dialect {
    pub fn read_event(&self, json: &str) -> Result<Option<HostEvent>> {
        let payload: Payload = serde_json::from_str(json)
            .map_err(|why| CommandError::invalid(format!("its event could not be read: {why}")))?;
        let Some(&(_, moment)) = self
            .events
            .iter()
            .find(|(name, _)| *name == payload.hook_event_name)
        else {
            return Ok(None);
        };
        let kind = match moment {
            Moment::BeforeTool => EventKind::BeforeTool(self.tool_use(&payload)),
            Moment::AfterTool => {
                EventKind::AfterTool(self.tool_use(&payload), (self.tool_result)(&payload))
            }
            Moment::ToolFailed => {
                EventKind::AfterTool(self.tool_use(&payload), ToolStatus::Failed.into())
            }
            Moment::ToolRefused => {
                EventKind::CallsOver(payload.tool_use_id.iter().cloned().collect())
            }
            Moment::AfterBatch => EventKind::CallsOver(payload.ids_in_batch()),
            Moment::Interrupt => EventKind::Interrupt {
                was_refusal: payload.reason == "permission_denied",
            },
            Moment::SubagentStart if payload.agent_id.is_some() => EventKind::SubagentStart,
            Moment::SubagentEnd if payload.agent_id.is_some() => EventKind::SubagentEnd,
            Moment::SubagentStart | Moment::SubagentEnd => return Ok(None),
            // A subagent's prompts and ends bound no turn.
            _ if payload.agent_id.is_some() => return Ok(None),
            Moment::Prompt => EventKind::Prompt {
                is_automatic: payload.is_automatic_prompt(),
                can_be_answered: (self.can_answer)(&payload),
                text: payload.prompt.unwrap_or_default(),
            },
            // A fork goes on in its parent's session, and needs none of its own.
            Moment::SessionStart if payload.source == "fork" => return Ok(None),
            // After a compaction the agent may be anywhere.
            Moment::SessionStart => EventKind::SessionStart {
                is_resumed: payload.source != "compact",
            },
            Moment::TurnEnd => EventKind::TurnEnd,
            Moment::SessionEnd => EventKind::SessionEnd,
        };
        Ok(Some(HostEvent {
            session: payload.session_id,
            folder: payload.cwd,
            prompt_id: payload
                .prompt_id
                .or(payload.turn_id)
                .filter(|id| !id.is_empty()),
            subagent: payload.agent_id,
            transcript: payload.transcript_path,
            kind,
        }))
    }

    fn tool_use(&self, payload: &Payload) -> ToolUse {
        let mut names = (self.edited_files)(payload);
        // The agent may expand or trim such a name, so it could mean some other file.
        if names
            .iter()
            .any(|name| name.starts_with(['~', '@']) || name.trim() != *name)
        {
            names.clear();
        }
        let kind = (self.tool_kind)(&payload.tool_name);
        ToolUse {
            id: payload.tool_use_id.clone(),
            name: payload.tool_name.clone(),
            kind,
            duration: payload.duration_ms.as_u64().map(Duration::from_millis),
            output: if kind == ToolKind::Shell {
                payload.end_of_output()
            } else {
                String::new()
            },
            may_outlast_turn: self.commands_outlast_turns && kind == ToolKind::Shell,
            arguments: payload.tool_input.clone(),
            folder: payload.resolve(""),
            paths: names
                .into_iter()
                .map(|name| payload.resolve(name))
                .collect(),
        }
    }

    /// The output of a prompt's hook that adds `text` to the model's context.
    pub fn add_context(&self, text: &str) -> String {
        let event = self
            .events
            .iter()
            .find(|(_, moment)| *moment == Moment::Prompt)
            .map(|(name, _)| name);
        json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})
            .to_string()
    }
}
