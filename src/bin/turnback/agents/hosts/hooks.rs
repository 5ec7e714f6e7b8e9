//! How an agent uses hooks: what it sends them, how it runs them, and what it wants printed.

use std::path::Path;
use std::time::Duration;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::{Value, json};
use turnback::ToolKind;

use super::event::{EventKind, HostEvent, ToolResult, ToolStatus, ToolUse};
use super::payload::{Fields, Payload, launching_calls, unpack};

/// How long an agent is asked to wait for a hook.
pub const TIMEOUT_SECONDS: u32 = 30;
/// The command that a call is recorded as, if it adds a worktree for the subagent that it launches.
pub const ADD_WORKTREE: &str = "git worktree add";

/// What an agent's event means.
#[derive(Clone, Copy, PartialEq)]
pub enum Moment {
    SessionStart,
    Prompt,
    BeforeTool,
    AfterTool,
    ToolFailed,
    ToolRefused,
    /// Each call of a batch has ended or been refused. The agent need not wait for this hook: it
    /// names its calls, and does nothing unless one of them is still open.
    AfterBatch,
    Interrupt,
    SubagentStart,
    SubagentEnd,
    TurnEnd,
    SessionEnd,
}

impl Moment {
    /// Whether its event is about one tool, so that a matcher can choose by the tool's name.
    pub fn names_a_tool(self) -> bool {
        matches!(
            self,
            Self::BeforeTool | Self::AfterTool | Self::ToolFailed | Self::ToolRefused
        )
    }
}

/// How an agent runs a hook on Windows.
#[derive(Clone, Copy)]
pub enum OnWindows {
    PowerShell,
    /// PowerShell, which each hook asks for in its `shell` field. The agent's own commands run in `cmd`.
    PowerShellIfAsked,
    /// PowerShell, at the end of a pipeline, where only a plain call can stand.
    Pipeline,
    /// Nearly always PowerShell, and else `cmd`.
    UsersShell,
}

/// How an agent comes to run the hooks of another.
pub struct Borrowing {
    /// The name of that other agent.
    pub from: &'static str,
    /// Whether an event that reaches those hooks is the borrower's.
    pub has_sent: fn(&Fields) -> bool,
}

/// One agent's way of using hooks. It names what differs from [`Hooks::USUAL`].
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Hooks {
    /// The events to hook, by the agent's names for them.
    pub events: &'static [(&'static str, Moment)],
    /// Its own names for the fields of a [`Payload`], each with the usual name.
    pub field_names: &'static [(&'static str, &'static str)],
    /// The fields, by their usual names, in which it may send an object as JSON text.
    pub packed_fields: &'static [&'static str],
    /// Changes what else differs in the fields, once they have their usual names. Returns `None` for
    /// an event that cannot be recorded.
    pub adapt: fn(Fields) -> Option<Fields>,
    /// The tools that only read and launch nothing. `install` leaves them out with a matcher, so this
    /// is empty for an agent whose patterns cannot say "all but these".
    pub unhooked_tools: &'static [&'static str],
    /// The kind of any other tool.
    pub tool_kind: fn(&str) -> ToolKind,
    /// The files that an edit tool writes, as its arguments name them.
    pub edited_files: fn(&Payload) -> Vec<&str>,
    /// The argument that names the folder in which a shell command runs, if there is one.
    pub folder_argument: Option<&'static str>,
    pub tool_result: fn(&Payload) -> ToolResult,
    /// The jobs whose end an automatic prompt announces.
    pub ended_jobs: fn(&Payload) -> Vec<String>,
    /// Whether a shell command may run on without its end being reported.
    pub commands_outlast_turns: bool,
    /// The tool that launches a subagent, if a subagent's events come as those of a conversation of
    /// its own, and name no parent.
    pub anonymous_launcher: Option<&'static str>,
    /// The tools that launch a subagent, and first add a worktree for it if their `isolation` says so.
    pub isolating_launchers: &'static [&'static str],
    /// The folder of the repository in which those worktrees go.
    pub worktrees_folder: &'static str,
    /// Whether a hook that is in two settings files runs twice, with the same ids.
    pub runs_each_copy: bool,
    /// Set if the agent loads another one's hooks too.
    pub borrows: Option<Borrowing>,
    /// Whether the sender heeds what a prompt's hook prints.
    pub can_answer: fn(&Payload) -> bool,
    /// Finds a command such as `undo 3` in a prompt, if the agent does not pass it on as typed.
    pub expanded_command: Option<fn(prompt: &str) -> Option<&str>>,

    /// Whether its settings list an event's hooks directly, and not in groups that share a matcher.
    pub has_flat_settings: bool,
    /// The timeout to put in the settings for an event, in the agent's own unit.
    pub timeout: fn(event: &str) -> u32,
    /// Whether the agent refuses a tool if its hook cannot be run.
    pub must_succeed: bool,
    /// Whether the agent can start a program with arguments, and no shell.
    pub takes_arguments: bool,
    /// The shell that is used otherwise.
    pub on_windows: OnWindows,
    /// Whether its shell tool runs PowerShell on Windows, whatever that tool is called.
    pub runs_powershell: bool,
    /// Says why the agent does not run the hooks in this settings file, if it does not.
    pub why_skipped: fn(&Path) -> Option<String>,

    /// What a hook prints when it has nothing to say.
    pub silence: Option<&'static str>,
    /// What it prints to keep the prompt from the model, and show the person this text.
    pub answer: fn(&str) -> Value,
    /// What it prints to show the person this text, and change nothing.
    pub warning: fn(&str) -> Value,
    /// Whether it shows a warning only at the end of a turn, so that each has to be kept until then.
    pub warns_at_turn_end: bool,
    /// What it prints at the event of this name to tell the model this text.
    pub context: fn(event: &str, text: &str) -> Value,
    /// Whether the model is also told after the next tool, since the prompt's hook may go unheard.
    pub tells_after_tool: bool,
}

impl Hooks {
    /// What most agents with hooks have in common.
    pub const USUAL: Self = Self {
        events: &[],
        field_names: &[],
        packed_fields: &[],
        adapt: Some,
        unhooked_tools: &[],
        tool_kind: |_| ToolKind::Other,
        edited_files: |_| Vec::new(),
        tool_result: |_| ToolStatus::Unknown.into(),
        folder_argument: None,
        ended_jobs: Payload::ended_jobs,
        commands_outlast_turns: false,
        anonymous_launcher: None,
        isolating_launchers: &[],
        worktrees_folder: "",
        runs_each_copy: false,
        borrows: None,
        can_answer: |_| true,
        expanded_command: None,
        has_flat_settings: false,
        // Some agents allow a hook no more than 3 seconds at a session's end.
        timeout: |event| match event {
            "SessionEnd" => 3,
            _ => TIMEOUT_SECONDS,
        },
        must_succeed: true,
        takes_arguments: false,
        on_windows: OnWindows::UsersShell,
        runs_powershell: false,
        why_skipped: |_| None,
        silence: None,
        answer: |text| json!({"decision": "block", "reason": text}),
        warning: |text| json!({"systemMessage": text}),
        context: |event, text| {
            let output = json!({"hookEventName": event, "additionalContext": text});
            json!({"hookSpecificOutput": output})
        },
        tells_after_tool: false,
        warns_at_turn_end: false,
    };

    /// Whether the agent tells of refused calls in a hook that it does not wait for.
    pub fn reports_refusals_late(&self) -> bool {
        let mut moments = self.events.iter().map(|(_, moment)| *moment);
        moments.any(|moment| moment == Moment::AfterBatch)
    }

    /// Brings an event's fields into the usual shape.
    fn read_payload(&self, mut fields: Fields) -> serde_json::Result<Option<Payload>> {
        for &(own, usual) in self.field_names {
            if let Some(value) = fields.remove(own) {
                fields.insert(usual.into(), value);
            }
        }
        for name in self.packed_fields {
            unpack(&mut fields, name);
        }
        let read = |fields: Fields| serde_json::from_value(fields.into());
        (self.adapt)(fields).map(read).transpose()
    }

    /// Translates a hook's input. Returns `None` for an event that turnback has no use for.
    pub fn read_event(&self, fields: Fields) -> serde_json::Result<Option<HostEvent>> {
        let Some(payload) = self.read_payload(fields)? else {
            return Ok(None);
        };
        let Some(&(_, moment)) = self
            .events
            .iter()
            .find(|(name, _)| *name == payload.hook_event_name)
        else {
            return Ok(None);
        };
        let kind = match moment {
            Moment::BeforeTool => EventKind::BeforeTool(self.tool_use(&payload)),
            // What runs on is the subagent, whose calls are hooked, and no job of this one.
            Moment::AfterTool if self.adds_worktree(&payload) => {
                EventKind::AfterTool(self.tool_use(&payload), ToolStatus::Succeeded.into())
            }
            Moment::AfterTool => {
                EventKind::AfterTool(self.tool_use(&payload), (self.tool_result)(&payload))
            }
            Moment::ToolFailed => {
                EventKind::AfterTool(self.tool_use(&payload), ToolStatus::Failed.into())
            }
            Moment::ToolRefused => EventKind::CallsOver {
                ids: payload.tool_use_id.iter().cloned().collect(),
                is_refusal_sure: true,
            },
            Moment::AfterBatch => EventKind::CallsOver {
                ids: payload.ids_in_batch(),
                is_refusal_sure: false,
            },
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
                ended_jobs: (self.ended_jobs)(&payload),
                launching_calls: launching_calls(payload.prompt.as_deref().unwrap_or_default()),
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
            name: payload.hook_event_name,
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

    fn adds_worktree(&self, payload: &Payload) -> bool {
        self.isolating_launchers.contains(&&*payload.tool_name)
            && payload.argument("isolation") == Some("worktree")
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
        let mut arguments = payload.tool_input.clone();
        let kind = if self.adds_worktree(payload) {
            arguments = json!({"command": ADD_WORKTREE, "addsWorktreeIn": self.worktrees_folder});
            ToolKind::Shell
        } else if self.unhooked_tools.contains(&payload.tool_name.as_str()) {
            // Hooks that were installed without the matcher still hear of these.
            ToolKind::Read
        } else {
            (self.tool_kind)(&payload.tool_name)
        };
        let folder_argument = self.folder_argument.filter(|_| kind == ToolKind::Shell);
        let folder = folder_argument.and_then(|name| payload.argument(name));
        // A tool's name tells the language of its command, and Codex says `Bash` for PowerShell too.
        let is_powershell = cfg!(windows) && kind == ToolKind::Shell && self.runs_powershell;
        ToolUse {
            id: payload.tool_use_id.clone(),
            name: if is_powershell {
                "PowerShell".into()
            } else {
                payload.tool_name.clone()
            },
            kind,
            duration: payload
                .duration_ms
                .as_f64()
                .and_then(|milliseconds| Duration::try_from_secs_f64(milliseconds / 1000.0).ok()),
            output: if kind == ToolKind::Shell {
                payload.end_of_output()
            } else {
                String::new()
            },
            may_outlast_turn: self.commands_outlast_turns && kind == ToolKind::Shell,
            arguments,
            folder: payload.resolve(folder.unwrap_or_default()),
            paths: names
                .into_iter()
                .map(|name| payload.resolve(name))
                .collect(),
        }
    }
}

/// Says so if this settings file switches off all the hooks of the agent with this title.
pub fn why_disabled(title: &str, file: &Path) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    let root = CstRootNode::parse(
        text.trim_start_matches('\u{feff}'),
        &ParseOptions::default(),
    );
    let is_disabled = root.ok()?.value()?.to_serde_value()?["disableAllHooks"] == true;
    let file = file.display();
    is_disabled
        .then(|| format!("{title} records nothing while \"disableAllHooks\" is set in {file}"))
}
