//! Gemini CLI.

use std::path::{Path, PathBuf};

use serde_json::json;
use turnback::{Job, ToolKind};

use super::event::{HostEvent, ToolResult, ToolStatus};
use super::files::{COMMANDS, IF_UNANSWERED, OWN_MARK, SupportFile};
use super::hook_command::OnWindows;
use super::hook_payload::{Dialect, Moment, Payload};
use super::hook_settings::{Hooks, TIMEOUT_SECONDS};
use super::host::{Host, SettingsEdit, folder_from_env};
use crate::error::Result;

pub struct Gemini;

const SHELL_TOOL: &str = "run_shell_command";
/// Starts the text that a command's file expands to.
const COMMAND_START: &str = "turnback-command: ";

const DIALECT: Dialect = Dialect {
    events: &[
        ("SessionStart", Moment::SessionStart),
        ("BeforeAgent", Moment::Prompt),
        ("BeforeTool", Moment::BeforeTool),
        ("AfterTool", Moment::AfterTool),
        ("AfterAgent", Moment::TurnEnd),
        ("SessionEnd", Moment::SessionEnd),
    ],
    tool_kind,
    edited_files,
    tool_result,
    can_answer: |_| true,
    commands_outlast_turns: false,
};

impl Host for Gemini {
    fn name(&self) -> &'static str {
        "gemini"
    }

    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn own_folder(&self) -> Result<PathBuf> {
        // This variable stands in for the home folder itself.
        Ok(folder_from_env("GEMINI_CLI_HOME", "")?.join(".gemini"))
    }

    fn settings_file(&self, project: Option<&Path>) -> Result<PathBuf> {
        let folder = match project {
            Some(project) => project.join(".gemini"),
            None => self.own_folder()?,
        };
        Ok(folder.join("settings.json"))
    }

    fn support_files(&self, settings_file: &Path, _binary: &str) -> Vec<SupportFile> {
        let command_file = |(name, description, _): (&str, &str, &str)| {
            let prompt = format!("{COMMAND_START}{name} {{{{args}}}}\n{IF_UNANSWERED}");
            let text = format!(
                "# {OWN_MARK}.\ndescription = {}\nprompt = {}\n",
                json!(description),
                json!(prompt)
            );
            SupportFile::command(
                settings_file.with_file_name(format!("commands/{name}.toml")),
                text,
            )
        };
        COMMANDS.map(command_file).into()
    }

    fn edit_settings(&self, edit: &SettingsEdit) -> Result<String, String> {
        let in_milliseconds = |_| TIMEOUT_SECONDS * 1000;
        Hooks {
            host: self.name(),
            events: DIALECT.events,
            timeout: in_milliseconds,
            must_succeed: true,
            on_windows: OnWindows::PowerShell,
        }
        .edit(edit)
    }

    fn has_hooks(&self) -> bool {
        true
    }

    fn command_in<'a>(&self, prompt: &'a str) -> Option<&'a str> {
        let (line, _) = prompt.split_once(IF_UNANSWERED)?;
        line.trim().strip_prefix(COMMAND_START)
    }

    fn hook_answer(&self, text: &str) -> String {
        json!({"decision": "deny", "reason": text}).to_string()
    }

    fn hook_denial(&self, text: &str) -> String {
        self.hook_answer(text)
    }

    fn read_event(&self, json: &str) -> Result<Option<HostEvent>> {
        DIALECT.read_event(json)
    }

    /// If a hook prints nothing, Gemini CLI takes its standard error for the answer.
    fn hook_output(&self, for_model: Option<&str>) -> Option<String> {
        Some(for_model.map_or("{}".into(), |text| DIALECT.add_context(text)))
    }
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        "read_file"
        | "read_many_files"
        | "list_directory"
        | "glob"
        | "grep_search"
        | "search_file_content"
        | "google_web_search"
        | "web_fetch"
        | "write_todos"
        | "ask_user"
        | "update_topic"
        | "activate_skill"
        | "list_background_processes"
        | "read_background_output" => ToolKind::Read,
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

/// After a command's output come lines that say what was unusual, and last its process group.
fn shell_result(text: &str) -> ToolResult {
    let text = text
        .trim_end()
        .trim_end_matches("</untrusted_context>")
        .trim_end();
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
