//! Qwen Code. Its events are named as Claude Code's, and its commands expand as Gemini CLI's.
//!
//! It runs the hook before a tool only once the call is approved, so a refusal leaves nothing to end.

use std::path::Path;

use serde_json::Value;
use turnback::{Job, ToolKind};

use super::command_table::{self, TABLE};
use super::event::{ToolResult, ToolStatus};
use super::files::SupportFile;
use super::hooks::{Borrowing, Hooks, Moment, OnWindows, why_disabled};
use super::host::{Host, Recorder, Setup, folder_from_env};
use super::payload::{Fields, Payload};

const SHELL_TOOL: &str = "run_shell_command";
/// The tool that runs a command in the background, and sends its output to the model.
const MONITOR_TOOL: &str = "monitor";
const PROMPT_EVENT: &str = "UserPromptSubmit";
/// The event that comes first for a command. Answering it keeps the expanded text off the screen.
const COMMAND_EVENT: &str = "UserPromptExpansion";
const FAILURE_EVENT: &str = "PostToolUseFailure";

pub const HOST: Host = Host {
    name: "qwen",
    title: "Qwen Code",
    setup: Setup {
        own_folder: || folder_from_env("QWEN_HOME", ".qwen"),
        project_folder: Some(".qwen"),
        settings_file: "settings.json",
        support_files,
        how_to_activate: None,
    },
    recorder: Recorder::Hooks(&HOOKS),
    ..Host::USUAL
};

const UNHOOKED_TOOLS: &[&str] = &[
    "read_file",
    "list_directory",
    "glob",
    "grep_search",
    "lsp",
    "web_fetch",
    "web_search",
    "todo_write",
    "ask_user_question",
    "enter_plan_mode",
    "exit_plan_mode",
    "tool_search",
    "read_mcp_resource",
    "list_agents",
    "task_list",
    "cron_list",
    "get_goal",
    "zoom_image",
    "display_image",
];

const HOOKS: Hooks = Hooks {
    events: &[
        ("SessionStart", Moment::SessionStart),
        (PROMPT_EVENT, Moment::Prompt),
        (COMMAND_EVENT, Moment::Prompt),
        ("PreToolUse", Moment::BeforeTool),
        ("PostToolUse", Moment::AfterTool),
        // The call may have failed or been cut off.
        (FAILURE_EVENT, Moment::AfterTool),
        ("SubagentStart", Moment::SubagentStart),
        ("SubagentStop", Moment::SubagentEnd),
        ("Stop", Moment::TurnEnd),
        ("StopFailure", Moment::TurnEnd),
        ("SessionEnd", Moment::SessionEnd),
    ],
    field_names: &[("error", "tool_response")],
    adapt,
    unhooked_tools: UNHOOKED_TOOLS,
    tool_kind,
    edited_files,
    folder_argument: Some("directory"),
    tool_result,
    // It loads no hooks of Claude Code's by itself, but people copy them into its settings.
    borrows: Some(Borrowing {
        from: "claude",
        has_sent: |fields| {
            fields.contains_key("timestamp") && std::env::var_os("QWEN_PROJECT_DIR").is_some()
        },
    }),
    expanded_command: Some(command_table::expanded_command),
    on_windows: OnWindows::PowerShellIfAsked,
    why_skipped: |file| why_disabled(HOST.title, file),
    // If a hook prints nothing, its standard error may be taken for the answer.
    silence: Some("{}"),
    warns_at_turn_end: true,
    ..Hooks::USUAL
};

/// A file for each command, which expands to a prompt that the hook knows.
fn support_files(settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
    let mut files = Vec::new();
    for row in &TABLE.commands {
        let prompt = command_table::template(&row.name);
        files.push(SupportFile::markdown_command(settings_file, row, &prompt));
    }
    files
}

/// Leaves only the prompts that begin a turn or are turnback's commands, as the person typed them.
fn adapt(mut fields: Fields) -> Option<Fields> {
    // This is a count, and a job's notice shares it with the next prompt.
    fields.remove("prompt_id");
    let text_of = |name| fields.get(name).and_then(Value::as_str).unwrap_or_default();
    let is_command = command_table::expanded_command(text_of("prompt")).is_some();
    match text_of("hook_event_name") {
        _ if is_command => {}
        // The prompt's own event follows.
        COMMAND_EVENT => return None,
        // An empty prompt follows each tool's result.
        PROMPT_EVENT if text_of("prompt").trim().is_empty() => return None,
        _ => {
            if let Some(typed) = fields.remove("submitted_prompt") {
                fields.insert("prompt".into(), typed);
            }
        }
    }
    Some(fields)
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        // These may launch or wake a subagent, whose own calls are hooked.
        "agent" | "skill" | "send_message" => ToolKind::Read,
        "write_file" | "edit" | "notebook_edit" => ToolKind::Edit,
        SHELL_TOOL | MONITOR_TOOL => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn edited_files(payload: &Payload) -> Vec<&str> {
    let file = match payload.tool_name.as_str() {
        "write_file" | "edit" => payload.argument("file_path"),
        "notebook_edit" => payload.argument("notebook_path"),
        _ => None,
    };
    // On Unix these tools take a backslash for an escape, so the name could mean some other file.
    let is_literal = |name: &&str| cfg!(windows) || !name.contains('\\');
    file.filter(is_literal).into_iter().collect()
}

fn tool_result(payload: &Payload) -> ToolResult {
    let text = payload.tool_response["llmContent"].as_str();
    let text = text.unwrap_or_default();
    let is_shell = payload.tool_name == SHELL_TOOL;
    let was_cut_off = payload.other["is_interrupt"] == true;
    if payload.hook_event_name == FAILURE_EVENT && !was_cut_off {
        return ToolStatus::Failed.into();
    }
    // What a command prints never comes first. Ctrl+B sends a running one to the background.
    let started = text.strip_prefix("Background shell started.\n");
    let is_in_background =
        is_shell && (started.is_some() || text.starts_with("Foreground command "));
    if !(was_cut_off || is_in_background || payload.tool_name == MONITOR_TOOL) {
        return ToolStatus::Succeeded.into();
    }
    let mut lines = started.unwrap_or_default().lines();
    let pid = lines.find_map(|line| line.strip_prefix("pid: ")?.parse().ok());
    ToolResult {
        jobs: pid.map(Job::process).into_iter().collect(),
        may_run_on: true,
        ..ToolResult::default()
    }
}
