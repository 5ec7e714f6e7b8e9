//! GitHub Copilot CLI.
//!
//! Events that are named as in Claude Code come with its names for fields and for most tools. So
//! they read the same through turnback's own hooks, and through a project's hooks for Claude Code.

use std::path::Path;

use serde_json::{Value, json};
use turnback::{Job, ToolKind};

use super::event::{ToolResult, ToolStatus};
use super::hooks::{Borrowing, Hooks, Moment, OnWindows, why_disabled};
use super::host::{Host, Recorder, Setup, folder_from_env};
use super::payload::{Fields, Payload, files_in_patch};

const SHELL_TOOL: &str = "Bash";
const PROMPT_EVENT: &str = "UserPromptSubmit";
/// Starts each notice in a prompt that Copilot sends by itself.
const NOTICE: &str = "<system_notification>";
const HOW_TO_ACTIVATE: &str = "Restart Copilot CLI; then type undo, redo or turns as a whole prompt. \
                               With a slash, /undo is Copilot's own.";

pub const HOST: Host = Host {
    name: "copilot",
    title: "Copilot CLI",
    setup: Setup {
        own_folder: || folder_from_env("COPILOT_HOME", ".copilot"),
        project_folder: Some(".github"),
        settings_file: "hooks/turnback.json",
        support_files: |_, _| Vec::new(),
        how_to_activate: Some(HOW_TO_ACTIVATE),
    },
    recorder: Recorder::Hooks(&HOOKS),
    // It keeps an unknown slash command from the hooks.
    command_prefix: "",
    ..Host::USUAL
};

const UNHOOKED_TOOLS: &[&str] = &[
    "Read",
    "Grep",
    "Glob",
    "WebFetch",
    "WebSearch",
    "AskUserQuestion",
    "TodoWrite",
    "read_bash",
    "list_bash",
    "read_powershell",
    "list_powershell",
    "read_agent",
    "list_agents",
    "skill",
    "fetch_copilot_cli_documentation",
    // These use Copilot's own databases.
    "sql",
    "session_store_sql",
];

const HOOKS: Hooks = Hooks {
    // Nothing tells of a refused call, or of Esc.
    events: &[
        ("SessionStart", Moment::SessionStart),
        (PROMPT_EVENT, Moment::Prompt),
        ("PreToolUse", Moment::BeforeTool),
        ("PostToolUse", Moment::AfterTool),
        ("PostToolUseFailure", Moment::ToolFailed),
        ("SubagentStart", Moment::SubagentStart),
        ("SubagentStop", Moment::SubagentEnd),
        ("Stop", Moment::TurnEnd),
        ("SessionEnd", Moment::SessionEnd),
    ],
    // A subagent's events carry its own id as the session's.
    field_names: &[("parent_agent_id", "session_id")],
    adapt,
    unhooked_tools: UNHOOKED_TOOLS,
    tool_kind,
    edited_files,
    tool_result,
    ended_jobs,
    runs_each_copy: true,
    borrows: Some(Borrowing {
        from: "claude",
        has_sent,
    }),
    has_flat_settings: true,
    on_windows: OnWindows::PowerShell,
    runs_powershell: true,
    why_skipped,
    warning: |text| json!({"type": "progress", "message": text}),
    context: |_, text| json!({"additionalContext": text}),
    ..Hooks::USUAL
};

/// Knows its events by their time, which Claude Code does not send. Other agents do, but they lack
/// the variable that Copilot gives to its hooks.
fn has_sent(fields: &Fields) -> bool {
    let is_its_hook = std::env::var_os("COPILOT_PROJECT_DIR").is_some();
    fields.contains_key("sessionId") && !fields.contains_key("session_id")
        || fields.contains_key("timestamp") && is_its_hook
}

/// Unwraps a tool's result, and fills in what Copilot leaves unsaid.
fn adapt(mut fields: Fields) -> Option<Fields> {
    if let Some(mut result) = fields.remove("tool_result") {
        let text = result.get_mut("text_result_for_llm").map(Value::take);
        fields.insert("tool_response".into(), text.unwrap_or_default());
    }
    // Of the events that are hooked, only a subagent's start comes without its name.
    if fields.contains_key("agentName") {
        fields.insert("hook_event_name".into(), "SubagentStart".into());
    }
    if !fields.contains_key("session_id") {
        return None;
    }
    if *fields.get("hook_event_name")? != PROMPT_EVENT {
        return Some(fields);
    }
    let prompt = fields.get("prompt").and_then(Value::as_str);
    if prompt.is_some_and(|text| text.starts_with(NOTICE)) {
        fields.insert("source".into(), "system".into());
    }
    // A prompt has no id, but each hook that hears of it is given the same time.
    if let Some(time) = fields.remove("timestamp").filter(Value::is_string) {
        fields.insert("prompt_id".into(), time);
    }
    Some(fields)
}

/// Says so if hooks are switched off, in their own file or in the settings beside it.
fn why_skipped(hooks_file: &Path) -> Option<String> {
    let folder = hooks_file.ancestors().nth(2)?;
    let settings = ["settings.json", "copilot/settings.json"].map(|name| folder.join(name));
    let mut files = settings.iter().map(AsRef::as_ref).chain([hooks_file]);
    files.find_map(|file| why_disabled(HOST.title, file))
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        // These set a subagent to work, whose own calls are hooked.
        "Agent" | "write_agent" => ToolKind::Read,
        "Write" | "Edit" => ToolKind::Edit,
        SHELL_TOOL => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn edited_files(payload: &Payload) -> Vec<&str> {
    if tool_kind(&payload.tool_name) != ToolKind::Edit {
        return Vec::new();
    }
    // `apply_patch` goes by the name `Edit` too, and has the patch for its only argument.
    match payload.tool_input.as_str() {
        Some(patch) => files_in_patch(patch),
        None => payload.argument("path").into_iter().collect(),
    }
}

/// Reads how a tool ended. A command without an exit code has been left running.
fn tool_result(payload: &Payload) -> ToolResult {
    if payload.tool_name != SHELL_TOOL {
        return ToolStatus::Succeeded.into();
    }
    let text = payload.tool_response.as_str().unwrap_or_default();
    let last_line = text.lines().next_back().unwrap_or_default();
    match exit_code(last_line) {
        Some(0) => ToolStatus::Succeeded.into(),
        Some(_) => ToolStatus::Failed.into(),
        None => ToolResult {
            jobs: shell_id(last_line).map(Job::hosted).into_iter().collect(),
            may_run_on: true,
            ..ToolResult::default()
        },
    }
}

/// Reads the line that follows a command's output: `<shellId: 0 completed with exit code 3>`.
fn exit_code(line: &str) -> Option<i64> {
    let line = line.strip_prefix("<shellId: ")?;
    let (_, code) = line.rsplit_once(" completed with exit code ")?;
    code.strip_suffix('>')?.parse().ok()
}

/// The shell that a result or a notice is about, as in `(shellId: 3)`.
fn shell_id(text: &str) -> Option<&str> {
    let (_, rest) = text.rsplit_once("shellId: ")?;
    rest.split([' ', '>', ')']).next()
}

/// The shells whose end a prompt announces. It is empty if the prompt tells of anything else too.
fn ended_jobs(payload: &Payload) -> Vec<String> {
    let prompt = payload.prompt.as_deref().unwrap_or_default();
    let notices = prompt.split(NOTICE).skip(1);
    let shells = notices.map(|notice| shell_id(notice).map(String::from));
    shells.collect::<Option<_>>().unwrap_or_default()
}
