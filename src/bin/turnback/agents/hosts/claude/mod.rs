//! Claude Code. Hooks record its work, and a mod rewinds its conversation.

mod file_history;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};
use turnback::{Job, ToolKind};

use super::command_table::TABLE;
use super::event::{ToolResult, ToolStatus};
use super::files::{self, COMMON, SupportFile};
use super::hooks::{Hooks, Moment};
use super::host::{Host, Recorder, Setup, Transcripts, folder_from_env};
use super::payload::Payload;
use super::transcript;
use crate::error::Result;

pub const HOST: Host = Host {
    name: "claude",
    title: "Claude Code",
    setup: Setup {
        own_folder,
        project_folder: Some(".claude"),
        settings_file: "settings.json",
        support_files,
        how_to_activate: None,
    },
    recorder: Recorder::Hooks(&HOOKS),
    has_own_command,
    transcripts: Some(Transcripts {
        parent,
        prompts,
        prompts_of_rows,
        copies: file_history::copies,
    }),
    ..Host::USUAL
};

const UNHOOKED_TOOLS: &[&str] = &[
    "Read",
    "Glob",
    "Grep",
    "LS",
    "WebFetch",
    "WebSearch",
    "TodoWrite",
    "AskUserQuestion",
    "EnterPlanMode",
    "ExitPlanMode",
    "ToolSearch",
    "ListAgents",
    "ScheduleWakeup",
    "BashOutput",
    "TaskOutput",
    "TaskCreate",
    "TaskUpdate",
    "TaskGet",
    "TaskList",
    "LSP",
    "CronList",
    "ListMcpResourcesTool",
    "ReadMcpResourceTool",
];

const HOOKS: Hooks = Hooks {
    events: &[
        ("SessionStart", Moment::SessionStart),
        ("UserPromptSubmit", Moment::Prompt),
        ("PreToolUse", Moment::BeforeTool),
        ("PostToolUse", Moment::AfterTool),
        ("PostToolUseFailure", Moment::ToolFailed),
        ("PermissionDenied", Moment::ToolRefused),
        ("PostToolBatch", Moment::AfterBatch),
        ("Interrupt", Moment::Interrupt),
        ("SubagentStart", Moment::SubagentStart),
        ("SubagentStop", Moment::SubagentEnd),
        ("Stop", Moment::TurnEnd),
        ("StopFailure", Moment::TurnEnd),
        ("SessionEnd", Moment::SessionEnd),
    ],
    unhooked_tools: UNHOOKED_TOOLS,
    tool_kind,
    edited_files,
    tool_result,
    isolating_launchers: &["Agent", "Task"],
    worktrees_folder: ".claude/worktrees",
    // An unknown agent that runs these hooks may drop their output. Claude Code sends no time.
    can_answer: |payload| payload.timestamp.is_null(),
    takes_arguments: true,
    answer,
    ..Hooks::USUAL
};

/// A message in a transcript.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    uuid: String,
    prompt_id: Option<String>,
    #[serde(default)]
    forked_from: Value,
}

fn own_folder() -> Result<PathBuf> {
    folder_from_env("CLAUDE_CONFIG_DIR", ".claude")
}

/// The mod, and a file for each command, which a hook answers where the mod does not.
fn support_files(settings_file: &Path, binary: &str) -> Vec<SupportFile> {
    let folder = settings_file.with_file_name("skills/turnback");
    let manifest = json!({"name": "turnback", "version": env!("CARGO_PKG_VERSION"), "description": "Undo for files and conversation together"});
    let module = include_str!("register.mjs").replace(
        "BINARY = 'turnback'",
        &format!("BINARY = {}", json!(binary)),
    );
    let drawing = ("drawing.mjs", include_str!("drawing.mjs"));
    let own = &[("register.mjs", &*module), drawing];
    let mut files = files::modules(&folder.join("hooks"), &[own, COMMON]);
    files.push(SupportFile::own(
        folder.join("hooks/hooks.json"),
        r#"{"modules": ["./register.mjs"]}"#,
    ));
    files.push(SupportFile::own(
        folder.join(".claude-plugin/plugin.json"),
        manifest.to_string(),
    ));
    for row in &TABLE.commands {
        let prompt = &TABLE.if_unanswered;
        files.push(SupportFile::markdown_command(settings_file, row, prompt));
    }
    files
}

fn has_own_command(name: &str, folder: &Path) -> bool {
    let of_projects = folder.ancestors().map(|folder| folder.join(".claude"));
    let mut places = of_projects.chain(own_folder());
    places.any(|settings| files::has_persons_command(&settings, name))
}

fn parent(transcript: &Path) -> Option<String> {
    let first: Row = transcript::rows(transcript).ok()?.next()?;
    first.forked_from["sessionId"].as_str().map(String::from)
}

fn prompts(transcript: &Path) -> Option<Vec<String>> {
    let rows = transcript::rows::<Row>(transcript).ok()?;
    let mut ids: Vec<_> = rows.filter_map(|row| row.prompt_id).collect();
    ids.dedup();
    (!ids.is_empty()).then_some(ids)
}

fn prompts_of_rows(transcript: &Path, rows: Vec<String>) -> Result<Vec<String>> {
    // A conversation without rows may have no file yet.
    if rows.is_empty() {
        return Ok(Vec::new());
    }
    let stored = transcript::rows::<Row>(transcript)?;
    let prompts: HashMap<_, _> = stored
        .filter_map(|row| Some((row.uuid, row.prompt_id?)))
        .collect();
    Ok(rows
        .into_iter()
        .map(|row| prompts.get(&row).cloned().unwrap_or(row))
        .collect())
}

fn answer(text: &str) -> Value {
    let only_the_text =
        json!({"hookEventName": "UserPromptSubmit", "suppressOriginalPrompt": true});
    json!({"decision": "block", "reason": text, "hookSpecificOutput": only_the_text})
}

fn tool_kind(name: &str) -> ToolKind {
    match name {
        // These may launch a subagent, whose own calls are hooked. Its notice names the launching call.
        "Task" | "Agent" | "Skill" | "SendMessage" => ToolKind::Read,
        "Edit" | "MultiEdit" | "Write" | "NotebookEdit" => ToolKind::Edit,
        "Bash" | "PowerShell" => ToolKind::Shell,
        _ => ToolKind::Other,
    }
}

fn edited_files(payload: &Payload) -> Vec<&str> {
    let file = match payload.tool_name.as_str() {
        "Edit" | "MultiEdit" | "Write" => payload.argument("file_path"),
        "NotebookEdit" => payload.argument("notebook_path"),
        _ => None,
    };
    file.into_iter().collect()
}

fn tool_result(payload: &Payload) -> ToolResult {
    let response = &payload.tool_response;
    let field = if payload.tool_name == "Monitor" {
        "taskId"
    } else {
        "backgroundTaskId"
    };
    let job = response[field].as_str().map(Job::hosted);
    let may_run_on = job.is_some()
        || payload.tool_input["run_in_background"] == true
        || response["interrupted"] == true;
    let status = if may_run_on {
        ToolStatus::Unknown
    } else {
        ToolStatus::Succeeded
    };
    ToolResult {
        jobs: job.into_iter().collect(),
        may_run_on,
        ..status.into()
    }
}
