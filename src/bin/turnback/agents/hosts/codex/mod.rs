//! Codex.

#[cfg(unix)]
mod daemon;
mod trust;

use std::path::{Path, PathBuf};

use serde_json::Value;
use turnback::ToolKind;

use super::event::{ToolResult, ToolStatus};
use super::hooks::{Hooks, Moment, TIMEOUT_SECONDS};
use super::host::{Host, Recorder, Setup, Transcripts, folder_from_env};
use super::payload::{Payload, files_in_patch};
use super::transcript;
use crate::error::Result;

const PATCH_TOOL: &str = "apply_patch";
const HOW_TO_ACTIVATE: &str = "Codex skips hooks until you trust them: start it, open /hooks, and trust turnback's. Then type undo, redo or turns as a whole prompt.";

pub const HOST: Host = Host {
    name: "codex",
    title: "Codex",
    setup: Setup {
        own_folder,
        project_folder: Some(".codex"),
        settings_file: "hooks.json",
        support_files: |_, _| Vec::new(),
        how_to_activate: Some(HOW_TO_ACTIVATE),
    },
    recorder: Recorder::Hooks(&HOOKS),
    // It keeps an unknown slash command from the hooks.
    command_prefix: "",
    transcripts: Some(Transcripts {
        copies: |_, _| None,
        parent,
        prompts: |_| None,
        prompts_of_rows: |_, rows| Ok(rows),
    }),
    #[cfg(unix)]
    remote: Some(|thread| Ok(Box::new(daemon::Daemon::connect(&own_folder()?, thread)?))),
    ..Host::USUAL
};

const HOOKS: Hooks = Hooks {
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
    commands_outlast_turns: true,
    // Codex warns of a longer time for these.
    timeout: |event| match event {
        "Interrupt" | "SessionEnd" => 3,
        _ => TIMEOUT_SECONDS,
    },
    must_succeed: false,
    why_skipped: trust::why_skipped,
    runs_powershell: true,
    ..Hooks::USUAL
};

fn own_folder() -> Result<PathBuf> {
    folder_from_env("CODEX_HOME", ".codex")
}

fn parent(transcript: &Path) -> Option<String> {
    let first: Value = transcript::rows(transcript).ok()?.next()?;
    first["payload"]["forked_from_id"]
        .as_str()
        .map(String::from)
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        "view_image"
        | "update_plan"
        | "web_search"
        | "read_file"
        | "list_dir"
        | "grep_files"
        | "request_user_input"
        | "list_mcp_resources"
        | "list_mcp_resource_templates"
        | "read_mcp_resource"
        | "message_user" => ToolKind::Read,
        PATCH_TOOL => ToolKind::Edit,
        "Bash" => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn edited_files(payload: &Payload) -> Vec<&str> {
    if payload.tool_name != PATCH_TOOL {
        return Vec::new();
    }
    files_in_patch(payload.argument("command").unwrap_or_default())
}

/// Reads how a tool ended, which only the patch tool's output says.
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
