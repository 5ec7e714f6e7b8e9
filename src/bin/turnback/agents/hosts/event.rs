//! What happens in an agent, in terms that are the same for all of them.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;
use turnback::{Job, ToolKind};

pub struct HostEvent {
    /// The agent's name for it.
    pub name: String,
    /// The agent's id for the conversation.
    pub session: String,
    /// The folder that the agent is working in.
    pub folder: PathBuf,
    /// The agent's id for the newest prompt.
    pub prompt_id: Option<String>,
    /// Set if the event is a subagent's.
    pub subagent: Option<String>,
    /// The agent's own record of the conversation.
    pub transcript: Option<PathBuf>,
    pub kind: EventKind,
}

pub enum EventKind {
    SessionStart {
        is_resumed: bool,
    },
    /// The person has sent a message, which begins a turn. An automatic one begins none.
    Prompt {
        text: String,
        is_automatic: bool,
        /// The agent's ids for the jobs whose end it announces.
        ended_jobs: Vec<String>,
        /// The calls that launched the jobs which it tells of.
        launching_calls: Vec<String>,
        /// The hook can keep it from the model.
        can_be_answered: bool,
    },
    BeforeTool(ToolUse),
    AfterTool(ToolUse, ToolResult),
    /// These calls will not run any more. One that has not ended was refused. Unless the agent says
    /// so, that is not sure, since the hook after its tool may have failed.
    CallsOver {
        ids: Vec<String>,
        is_refusal_sure: bool,
    },
    /// The person has stopped the turn, perhaps by refusing a call.
    Interrupt {
        was_refusal: bool,
    },
    SubagentStart,
    SubagentEnd,
    TurnEnd,
    SessionEnd,
}

pub struct ToolUse {
    /// Not every agent gives its calls an id.
    pub id: Option<String>,
    pub name: String,
    pub kind: ToolKind,
    pub arguments: Value,
    /// Where it runs.
    pub folder: PathBuf,
    /// Once it has ended: how long it ran, without any wait for approval.
    pub duration: Option<Duration>,
    /// Once a shell command has ended: the last lines that it printed.
    pub output: String,
    /// It may run on without the agent reporting its end.
    pub may_outlast_turn: bool,
    /// All that it writes, if that is known. Otherwise it is empty.
    pub paths: Vec<PathBuf>,
}

#[derive(Default)]
pub struct ToolResult {
    pub status: ToolStatus,
    /// What it left running.
    pub jobs: Vec<Job>,
    /// Its command has been sent to the background, or cancelled.
    pub may_run_on: bool,
    /// The id of a call around this one, which ends with it and gets no event of its own.
    pub outer_call: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum ToolStatus {
    Succeeded,
    Failed,
    /// It was not allowed to run.
    Refused,
    #[default]
    Unknown,
}

impl From<ToolStatus> for ToolResult {
    fn from(status: ToolStatus) -> Self {
        Self {
            status,
            ..Self::default()
        }
    }
}
