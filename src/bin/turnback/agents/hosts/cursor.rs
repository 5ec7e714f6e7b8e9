//! Cursor.
//!
//! Its inline completions have events of their own. None is hooked, so they stay the person's edits.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use turnback::ToolKind;

use super::command_table::TABLE;
use super::event::{ToolResult, ToolStatus};
use super::files::{self, OWN_MARK, SupportFile};
use super::hooks::{Borrowing, Hooks, Moment, OnWindows, TIMEOUT_SECONDS};
use super::host::{Host, Recorder, Setup};
use super::payload::{Fields, Payload};
use crate::error::{CommandError, Result};

const SHELL_TOOL: &str = "Shell";
const SUBAGENT_TOOL: &str = "Task";

pub const HOST: Host = Host {
    name: "cursor",
    title: "Cursor",
    setup: Setup {
        own_folder,
        project_folder: Some(".cursor"),
        settings_file: "hooks.json",
        support_files,
        how_to_activate: None,
    },
    recorder: Recorder::Hooks(&HOOKS),
    has_own_command,
    ..Host::USUAL
};

const HOOKS: Hooks = Hooks {
    events: &[
        ("sessionStart", Moment::SessionStart),
        ("beforeSubmitPrompt", Moment::Prompt),
        ("preToolUse", Moment::BeforeTool),
        ("postToolUse", Moment::AfterTool),
        // The call may have failed, been refused or been cut off.
        ("postToolUseFailure", Moment::AfterTool),
        ("stop", Moment::TurnEnd),
        ("sessionEnd", Moment::SessionEnd),
    ],
    field_names: &[
        ("conversation_id", "session_id"),
        ("generation_id", "prompt_id"),
        ("tool_output", "tool_response"),
        ("duration", "duration_ms"),
    ],
    packed_fields: &["tool_input", "tool_response"],
    adapt,
    unhooked_tools: &["Read", "Grep", "Glob", "ReadLints", "WebSearch", "WebFetch"],
    tool_kind,
    edited_files,
    folder_argument: Some("working_directory"),
    tool_result,
    commands_outlast_turns: true,
    anonymous_launcher: Some(SUBAGENT_TOOL),
    runs_each_copy: true,
    borrows: Some(Borrowing {
        from: "claude",
        has_sent: |fields| fields.contains_key("cursor_version"),
    }),
    has_flat_settings: true,
    timeout: |_| TIMEOUT_SECONDS,
    must_succeed: false,
    on_windows: OnWindows::Pipeline,
    runs_powershell: true,
    // Anything but JSON blocks the tool. Without a `permission`, Cursor decides as it would have.
    silence: Some("{}"),
    answer: |text| json!({"continue": false, "user_message": text}),
    warning: |text| json!({"user_message": text}),
    context: |_, text| json!({"additional_context": text}),
    // Only there does its documentation promise that the model hears.
    tells_after_tool: true,
    ..Hooks::USUAL
};

fn own_folder() -> Result<PathBuf> {
    let home = std::env::home_dir().map(|home| home.join(".cursor"));
    home.ok_or_else(|| CommandError::invalid("this user has no home folder; set HOME"))
}

/// A file for each command, which puts it in the menu. The prompt's hook answers it.
fn support_files(settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
    let mut files = Vec::new();
    for row in &TABLE.commands {
        let path = settings_file.with_file_name(format!("commands/{}.md", row.name));
        let text = format!("{}\n\n<!-- {OWN_MARK}. -->\n", TABLE.if_unanswered);
        files.push(SupportFile::command(path, text));
    }
    files
}

fn has_own_command(name: &str, folder: &Path) -> bool {
    let mut places = own_folder().into_iter().chain([folder.join(".cursor")]);
    places.any(|settings| files::has_persons_command(&settings, name))
}

/// Works out the folders. The session is that of the window's first folder, and only a tool has a
/// `cwd`. In a window without a folder, that is all there is to go by.
fn adapt(mut fields: Fields) -> Option<Fields> {
    let first_root = fields.get("workspace_roots").and_then(|roots| roots.get(0));
    let first_root = first_root.and_then(native_path);
    let of_tool = fields.get("cwd").and_then(native_path);
    let root = first_root.or_else(|| of_tool.clone())?;
    let of_tool = Path::new(&root).join(of_tool.unwrap_or_default());
    fields.insert("workspace_cwd".into(), of_tool.to_str()?.into());
    fields.insert("cwd".into(), root.into());
    // Where it has no id for the prompt, it repeats the conversation's.
    if fields.get("prompt_id") == fields.get("session_id") {
        fields.remove("prompt_id");
    }
    Some(fields)
}

/// A folder as the system spells it. Cursor writes `/c:/work` on Windows, and "" for no folder.
fn native_path(folder: &Value) -> Option<String> {
    let folder = folder.as_str().filter(|folder| !folder.is_empty())?;
    let has_drive = cfg!(windows) && matches!(folder.as_bytes(), [b'/', _, b':', ..]);
    Some(folder[usize::from(has_drive)..].into())
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        // The subagent's own calls are hooked.
        SUBAGENT_TOOL => ToolKind::Read,
        // Hooks hear of every kind of edit as `Write`.
        "Write" | "Delete" => ToolKind::Edit,
        SHELL_TOOL => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn edited_files(payload: &Payload) -> Vec<&str> {
    let is_edit = tool_kind(&payload.tool_name) == ToolKind::Edit;
    let file = payload.argument("file_path").or(payload.argument("path"));
    file.filter(|_| is_edit).into_iter().collect()
}

fn tool_result(payload: &Payload) -> ToolResult {
    let runs_on = ToolResult {
        may_run_on: true,
        ..ToolResult::default()
    };
    let is_shell = payload.tool_name == SHELL_TOOL;
    let exit_code = payload.tool_response["exitCode"].as_i64();
    match (payload.other["failure_type"].as_str(), exit_code) {
        (Some("permission_denied"), _) => ToolStatus::Refused.into(),
        (Some("timeout"), _) => runs_on,
        _ if payload.other["is_interrupt"] == true => runs_on,
        (Some(_), _) => ToolStatus::Failed.into(),
        // A command that has gone to the background has no exit code yet.
        (None, None) if is_shell => runs_on,
        (None, Some(code)) if is_shell && code != 0 => ToolStatus::Failed.into(),
        (None, _) => ToolStatus::Succeeded.into(),
    }
}
