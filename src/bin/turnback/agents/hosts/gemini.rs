//! Gemini CLI.

use std::path::Path;

use serde_json::json;
use turnback::{Job, ToolKind};

use super::command_table::{self, TABLE};
use super::event::{ToolResult, ToolStatus};
use super::files::{OWN_MARK, SupportFile};
use super::hooks::{Hooks, Moment, OnWindows, TIMEOUT_SECONDS};
use super::host::{Host, Recorder, Setup, folder_from_env};
use super::payload::Payload;

const SHELL_TOOL: &str = "run_shell_command";

pub const HOST: Host = Host {
    name: "gemini",
    title: "Gemini CLI",
    setup: Setup {
        // This variable stands in for the home folder itself.
        own_folder: || Ok(folder_from_env("GEMINI_CLI_HOME", "")?.join(".gemini")),
        project_folder: Some(".gemini"),
        settings_file: "settings.json",
        support_files,
        how_to_activate: None,
    },
    recorder: Recorder::Hooks(&HOOKS),
    ..Host::USUAL
};

const UNHOOKED_TOOLS: &[&str] = &[
    "read_file",
    "read_many_files",
    "list_directory",
    "glob",
    "grep_search",
    "search_file_content",
    "google_web_search",
    "web_fetch",
    "write_todos",
    "ask_user",
    "get_internal_docs",
    "list_mcp_resources",
    "read_mcp_resource",
    "update_topic",
    "activate_skill",
    "list_background_processes",
    "read_background_output",
];

const HOOKS: Hooks = Hooks {
    events: &[
        ("SessionStart", Moment::SessionStart),
        ("BeforeAgent", Moment::Prompt),
        ("BeforeTool", Moment::BeforeTool),
        ("AfterTool", Moment::AfterTool),
        ("AfterAgent", Moment::TurnEnd),
        ("SessionEnd", Moment::SessionEnd),
    ],
    unhooked_tools: UNHOOKED_TOOLS,
    tool_kind,
    edited_files,
    folder_argument: Some("dir_path"),
    tool_result,
    expanded_command: Some(command_table::expanded_command),
    timeout: |_| TIMEOUT_SECONDS * 1000,
    on_windows: OnWindows::PowerShell,
    runs_powershell: true,
    // If a hook prints nothing, Gemini CLI takes its standard error for the answer.
    silence: Some("{}"),
    answer: |text| json!({"decision": "deny", "reason": text}),
    ..Hooks::USUAL
};

/// A file for each command, which expands to a prompt that the hook knows.
fn support_files(settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
    let mut files = Vec::new();
    for row in &TABLE.commands {
        let text = format!(
            "# {OWN_MARK}.\ndescription = {}\nprompt = {}\n",
            json!(row.description),
            json!(command_table::template(&row.name))
        );
        let path = settings_file.with_file_name(format!("commands/{}.toml", row.name));
        files.push(SupportFile::command(path, text));
    }
    files
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        "write_file" | "replace" => ToolKind::Edit,
        SHELL_TOOL => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn edited_files(payload: &Payload) -> Vec<&str> {
    match (payload.tool_name.as_str(), payload.argument("file_path")) {
        ("write_file", Some(name)) => vec![name],
        // This tool searches the workspace for a name that it does not find.
        ("replace", Some(name)) if payload.resolve(name).exists() => vec![name],
        _ => Vec::new(),
    }
}

fn tool_result(payload: &Payload) -> ToolResult {
    let response = &payload.tool_response;
    if !response["error"].is_null() {
        ToolStatus::Failed.into()
    } else if payload.tool_name == SHELL_TOOL {
        shell_result(response["llmContent"].as_str().unwrap_or_default())
    } else {
        ToolStatus::Succeeded.into()
    }
}

/// Reads how a command ended. After its output come lines that say what was unusual, and last its
/// process group.
fn shell_result(text: &str) -> ToolResult {
    let text = text
        .trim_end()
        .trim_end_matches("</untrusted_context>")
        .trim_end();
    if let Some(pid) = pid_in_background(text) {
        return ToolResult {
            jobs: vec![Job::process(pid)],
            may_run_on: true,
            ..ToolResult::default()
        };
    }
    let mut lines = text.lines().rev();
    let group = lines
        .next()
        .and_then(|line| line.strip_prefix("Process Group PGID: ")?.parse().ok());
    let Some(group) = group else {
        return ToolStatus::Unknown.into();
    };
    let mut result = ToolResult::from(ToolStatus::Succeeded);
    for line in lines {
        match line.split_once(": ") {
            Some(("Error" | "Exit Code" | "Signal", _)) => result.status = ToolStatus::Failed,
            Some(("Background PIDs", pids)) => {
                // The command could have printed this line itself, naming any process.
                let pids = pids.split(", ").flat_map(str::parse);
                result.jobs.extend(
                    pids.filter(|&pid| group_of(pid) == Some(group))
                        .map(Job::process),
                );
            }
            _ => break,
        }
    }
    result
}

/// The process of a command that runs on in the background. What a command prints never comes first.
fn pid_in_background(text: &str) -> Option<u32> {
    let text = text
        .trim_start()
        .trim_start_matches("<untrusted_context>")
        .trim_start();
    let moved = text.strip_prefix("Command moved to background (PID: ");
    let rest = moved.or(text.strip_prefix("Command is running in background. PID: "))?;
    rest.split(|character: char| !character.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

#[cfg(unix)]
fn group_of(pid: u32) -> Option<i32> {
    let pid = rustix::process::Pid::from_raw(pid.try_into().ok()?)?;
    Some(
        rustix::process::getpgid(Some(pid))
            .ok()?
            .as_raw_nonzero()
            .get(),
    )
}

#[cfg(not(unix))]
fn group_of(_pid: u32) -> Option<i32> {
    None
}
