//! The JSON that agents send to a hook, with its fields under the names that most of them use.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

/// This much of each stream's end holds the summary of any tests.
const OUTPUT_LINES: usize = 20;
const OUTPUT_BYTES: usize = 8 << 10;

/// The fields of an event, by name.
pub type Fields = Map<String, Value>;

/// One event, as a hook reads it from standard input. Each agent sets only some of the fields.
#[derive(Deserialize)]
pub struct Payload {
    pub session_id: String,
    pub cwd: PathBuf,
    pub hook_event_name: String,
    pub transcript_path: Option<PathBuf>,
    #[serde(default)]
    pub timestamp: Value,
    pub prompt: Option<String>,
    pub prompt_id: Option<String>,
    pub turn_id: Option<String>,
    /// Set in the events of a subagent.
    pub agent_id: Option<String>,
    /// Why the turn was interrupted.
    #[serde(default)]
    pub reason: Value,
    #[serde(default)]
    pub duration_ms: Value,
    /// The calls of a batch.
    #[serde(default)]
    tool_calls: Value,
    /// Who sent the prompt, or why the session starts.
    #[serde(default)]
    pub source: Value,
    #[serde(default)]
    pub tool_name: String,
    #[serde(default)]
    pub tool_input: Value,
    #[serde(default)]
    pub tool_response: Value,
    pub tool_use_id: Option<String>,
    pub parent_tool_use_id: Option<String>,
    /// Where the tool runs, if a shell command around it has changed folder.
    workspace_cwd: Option<PathBuf>,
    /// The fields that only one agent has.
    #[serde(flatten)]
    pub other: Value,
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

    /// The last lines of what a shell command printed.
    pub fn end_of_output(&self) -> String {
        let response = &self.tool_response;
        let streams = [
            response,
            &response["llmContent"],
            &response["output"],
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

    pub fn is_automatic_prompt(&self) -> bool {
        let source = self.source.as_str().unwrap_or_default();
        let text = self.prompt.as_deref().unwrap_or_default();
        source == "system" || source.contains("wake") || text.starts_with("<task-notification>")
    }

    /// The tasks whose end a prompt announces.
    pub fn ended_jobs(&self) -> Vec<String> {
        let id_if_ended = |notice: &str| {
            let has_ended = field_of(notice, "<status>")? != "running";
            field_of(notice, "<task-id>").filter(|_| has_ended)
        };
        let prompt = self.prompt.as_deref().unwrap_or_default();
        task_notices(prompt).filter_map(id_if_ended).collect()
    }

    pub fn ids_in_batch(&self) -> Vec<String> {
        let calls = self.tool_calls.as_array().into_iter().flatten();
        calls
            .filter_map(|call| Some(call["tool_use_id"].as_str()?.into()))
            .collect()
    }
}

/// Replaces a field that holds JSON as text with that JSON. Any other text stays as it is.
pub fn unpack(fields: &mut Fields, name: &str) {
    let text = fields.get(name).and_then(Value::as_str);
    if let Some(object) = text.and_then(|text| serde_json::from_str::<Fields>(text).ok()) {
        fields.insert(name.into(), object.into());
    }
}

/// The files that a patch for the tool `apply_patch` names.
pub fn files_in_patch(patch: &str) -> Vec<&str> {
    patch.lines().filter_map(file_in_patch_line).collect()
}

fn file_in_patch_line(line: &str) -> Option<&str> {
    let (action, name) = line.trim().strip_prefix("*** ")?.split_once(": ")?;
    matches!(
        action,
        "Add File" | "Update File" | "Delete File" | "Move to"
    )
    .then_some(name)
}

/// The calls that launched the tasks which a prompt tells of. It is empty unless all are named.
pub fn launching_calls(prompt: &str) -> Vec<String> {
    let calls = task_notices(prompt).map(|notice| field_of(notice, "<tool-use-id>"));
    calls.collect::<Option<_>>().unwrap_or_default()
}

fn task_notices(prompt: &str) -> impl Iterator<Item = &str> {
    prompt.split("<task-notification>").skip(1)
}

/// The text that follows `tag` in a task's notice.
fn field_of(notice: &str, tag: &str) -> Option<String> {
    Some(notice.split_once(tag)?.1.split_once('<')?.0.into())
}
