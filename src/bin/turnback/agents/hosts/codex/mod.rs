//! Codex.

#[cfg(unix)]
mod daemon;

use std::path::{Path, PathBuf};

use serde_json::Value;
use turnback::ToolKind;

use super::event::{HostEvent, ToolResult, ToolStatus};
use super::hook_command::OnWindows;
use super::hook_payload::{Dialect, Moment, Payload};
use super::hook_settings::{Hooks, timeout_seconds};
use super::host::{Host, SettingsEdit, folder_from_env};
use super::transcript;
use crate::error::Result;

pub struct Codex;

const PATCH_TOOL: &str = "apply_patch";

const DIALECT: Dialect = Dialect {
    events: &[
        ("SessionStart", Moment::SessionStart),
        ("UserPromptSubmit", Moment::Prompt),
        ("PreToolUse", Moment::BeforeTool),
        ("PostToolUse", Moment::AfterTool),
        // It does not say whether the open call was refused, or had run.
        ("Interrupt", Moment::TurnEnd),
        ("Stop", Moment::TurnEnd),
        ("SessionEnd", Moment::SessionEnd),
    ],
    tool_kind,
    edited_files,
    tool_result,
    can_answer: |_| true,
    commands_outlast_turns: true,
};

impl Host for Codex {
    fn name(&self) -> &'static str {
        "codex"
    }

    fn title(&self) -> &'static str {
        "Codex"
    }

    fn own_folder(&self) -> Result<PathBuf> {
        folder_from_env("CODEX_HOME", ".codex")
    }

    fn settings_file(&self, project: Option<&Path>) -> Result<PathBuf> {
        let folder = match project {
            Some(project) => project.join(".codex"),
            None => self.own_folder()?,
        };
        Ok(folder.join("hooks.json"))
    }

    fn edit_settings(&self, edit: &SettingsEdit) -> Result<String, String> {
        Hooks {
            host: self.name(),
            events: DIALECT.events,
            timeout: timeout_seconds,
            must_succeed: false,
            on_windows: OnWindows::UsersShell,
        }
        .edit(edit)
    }

    fn how_to_activate(&self) -> String {
        "Codex skips hooks until you trust them: start it, open /hooks, and trust turnback's. Then type undo, redo or turns as a whole prompt."
            .into()
    }

    /// It keeps an unknown slash command from the hooks.
    fn command_prefix(&self) -> &'static str {
        ""
    }

    fn parent_in(&self, transcript: &Path) -> Option<String> {
        let first: Value = transcript::rows(transcript).ok()?.next()?;
        first["payload"]["forked_from_id"]
            .as_str()
            .map(String::from)
    }

    fn has_hooks(&self) -> bool {
        true
    }

    fn has_remote(&self) -> bool {
        cfg!(unix)
    }

    #[cfg(unix)]
    fn remote(&self, conversation: &str) -> Result<Box<dyn super::host::Remote>> {
        Ok(Box::new(daemon::Daemon::connect(
            &self.own_folder()?,
            conversation,
        )?))
    }

    fn read_event(&self, json: &str) -> Result<Option<HostEvent>> {
        DIALECT.read_event(json)
    }

    fn hook_output(&self, for_model: Option<&str>) -> Option<String> {
        for_model.map(|text| DIALECT.add_context(text))
    }
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        "view_image" | "update_plan" | "web_search" | "read_file" | "list_dir" | "grep_files"
        | "request_user_input" | "list_mcp_resources" | "read_mcp_resource" | "message_user" => {
            ToolKind::Read
        }
        PATCH_TOOL => ToolKind::Edit,
        "Bash" => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn edited_files(payload: &Payload) -> Vec<&str> {
    if payload.tool_name != PATCH_TOOL {
        return Vec::new();
    }
    let patch = payload.argument("command").unwrap_or_default();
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

/// Only the patch tool's output says how it went.
fn tool_result(payload: &Payload) -> ToolResult {
    if payload.tool_name != PATCH_TOOL {
        return ToolStatus::Unknown.into();
    }
    let output = payload.tool_response.as_str().unwrap_or_default();
    let status = if output.starts_with("Exit code: 0\n") {
        ToolStatus::Succeeded
    } else {
        ToolStatus::Failed
    };
    // A shell command that is only a patch runs as a nested call, and the outer one never ends.
    ToolResult {
        outer_call: payload.parent_tool_use_id.clone(),
        ..status.into()
    }
}
