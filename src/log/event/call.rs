//! The data of the events that begin and end a call.

use std::ops::Not;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::outside::Saved;
use super::revision::Revision;
use crate::model::{
    CallSeq, Entry, Micros, Nanos, RelPath, SkipReason, TestResult, ToolKind, TurnSeq,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "each is a field in the log")]
pub struct CallBegin {
    pub id: String,
    pub turn: TurnSeq,
    /// The host chose the turn, so the call may outlive it.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub named_turn: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<ToolKind>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub arguments: Value,
    /// All that the call may change; empty for a read-only call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<RelPath>>,
    /// The paths that its command, or a script that this runs, names as written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<RelPath>,
    /// `None` if the call came with no command.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<Box<CommandEffects>>,
    /// Its command may change something in git.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub runs_git: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<Agent>,
    /// The host's id for the subagent that makes the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subagent: Option<String>,
    /// It stays open past the end of its turn while its tool runs.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub may_outlast: bool,
    /// Its holder is sure to end it, so its tool is running for as long as that lives.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub guarded: bool,
    /// The unrecorded paths that the call names, as they were when it began.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub probes: Vec<Probe>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved: Option<Saved>,
    /// Names the lock that the calling process holds while it lives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
    /// The `requestId` of the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    pub began: Micros,
    /// No file changed by the call has an earlier timestamp.
    pub file_clock: Micros,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub capture_failed: bool,
}

/// What a command was seen to do, from its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "each is a field in the log")]
pub struct CommandEffects {
    /// Globs for what it names as written, beside the plain paths in [`CallBegin::named`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<String>,
    /// Globs for what its builds are told to make.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outputs: Vec<String>,
    /// Globs for what it may run a formatter on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub formats: Vec<String>,
    /// Globs for where it writes some files, without saying which.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    /// Globs for where it has git remove the untracked files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cleans: Vec<String>,
    /// It has git write files in the worktree.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub checks_out: bool,
    /// All that it runs is known, and so is what that writes.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub is_known: bool,
    /// It runs tests, a build or an installer, which write their usual outputs.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub builds: bool,
    /// It works through a daemon or a container.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub delegates: bool,
    /// Set if it only adds a worktree, in a folder whose path ends in this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adds_worktree_in: Option<String>,
    /// The programs that it leaves in the background, each with its first argument.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background_programs: Vec<String>,
    /// Globs for what it names as written from the background.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub background_writes: Vec<String>,
}

impl CommandEffects {
    pub fn writes_in_background(&self, path: &RelPath) -> bool {
        any_covers(&self.background_writes, path)
    }

    pub fn has_output(&self, path: &RelPath) -> bool {
        any_covers(&self.outputs, path)
    }

    pub fn has_in_scope(&self, path: &RelPath) -> bool {
        any_covers(&self.scope, path)
    }

    pub fn cleans(&self, path: &RelPath) -> bool {
        any_covers(&self.cleans, path)
    }

    pub fn may_format(&self, path: &RelPath) -> bool {
        any_covers(&self.formats, path)
    }
}

/// Whether one of `globs` matches `path`, or a folder above it.
fn any_covers(globs: &[String], path: &RelPath) -> bool {
    let matches = |path: &RelPath| {
        let mode = gix::glob::wildmatch::Mode::NO_MATCH_SLASH_LITERAL;
        let mut globs = globs.iter();
        globs.any(|glob| gix::glob::wildmatch(glob.as_str().into(), path.as_bytes().into(), mode))
    };
    let is_covered = |folder: RelPath| !folder.is_root() && matches(&folder);
    !globs.is_empty() && (matches(path) || path.ancestors().any(is_covered))
}

/// The process that runs a call's tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    pub pid: u32,
    /// Tells this process from a later one with its pid.
    pub started: String,
    /// When the call began, by the clock that processes' starts are given in.
    pub clock: u64,
}

impl CallBegin {
    pub fn is_read_only(&self) -> bool {
        self.paths.as_ref().is_some_and(Vec::is_empty) && self.saved.is_none()
    }

    pub fn is_shell(&self) -> bool {
        self.kind == Some(ToolKind::Shell)
    }

    /// Whether the tool writes or edits files. If the host did not say, its name has to.
    pub fn is_edit(&self) -> bool {
        match (self.kind, &self.tool) {
            (Some(kind), _) => kind == ToolKind::Edit,
            (None, Some(name)) => !self.is_read_only() && ToolKind::name_suggests_edit(name),
            (None, None) => false,
        }
    }

    pub fn declares(&self, path: &RelPath) -> bool {
        self.paths
            .iter()
            .flatten()
            .any(|declared| declared.covers(path))
    }

    /// Whether its command, or a script that this runs, names `path` as written.
    pub fn names(&self, path: &RelPath) -> bool {
        let by_glob = |command: &CommandEffects| any_covers(&command.writes, path);
        path.is_in_any(&self.named) || self.command.as_deref().is_some_and(by_glob)
    }

    /// See [`CommandEffects::adds_worktree_in`].
    pub fn adds_worktree_in(&self) -> Option<&str> {
        self.command.as_ref()?.adds_worktree_in.as_deref()
    }

    pub fn may_change(&self, path: &RelPath) -> bool {
        if let Some(folder) = self.adds_worktree_in() {
            let leads_there = folder.split('/').any(|name| name.as_bytes() == path.name());
            return leads_there || any_covers(&[format!("**/{folder}")], path);
        }
        self.paths.is_none() || self.declares(path)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallEnd {
    pub call: CallSeq,
    pub status: CallStatus,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub jobs: Vec<JobRecord>,
    /// Set if the call goes on in those jobs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub goes_on: Option<GoesOn>,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub capture_failed: bool,
    /// The `requestId` of the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// When its tool started, if that was well after the call began. Only format 2 has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Micros>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<ToolRun>,
    /// The verdicts on earlier changes that this end has changed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revised: Vec<Revision>,
    /// Set if its capture relied on a watcher, which may have missed a change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watched: Option<Watched>,
    /// What a summary of tests at the end of its output said. `Unknown` says that none ran.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestResult>,
}

/// What is known of the work that a call's jobs go on with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GoesOn {
    /// The whole command runs on, and not only what it has sent to the background.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub whole: bool,
    /// The call was cancelled, and its tool may run on in a thread of the host.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub in_host: bool,
    /// The files that the jobs had open for writing, such as their logs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub open_files: Vec<RelPath>,
}

/// An open call has run another command than it began with. The fields are those of [`CallBegin`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rewritten {
    pub call: CallSeq,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<RelPath>,
    pub command: CommandEffects,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub runs_git: bool,
}

/// The last of a call's jobs has ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobsEnd {
    pub call: CallSeq,
}

/// How a call's tool ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolRun {
    /// When it started, if it had to wait, as for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started: Option<Micros>,
    /// It ran for so short a time that nobody else is likely to have done anything meanwhile.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub quick: bool,
}

/// When a call ended, by both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Watched {
    /// No file changed by the call has a later timestamp.
    pub ended: Micros,
    /// No file changed after the call has an earlier timestamp.
    pub file_clock: Micros,
    /// The events of its writes in place may still have been under way.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub events_may_be_late: bool,
}

impl Watched {
    /// A late file event is taken to come within this time.
    const EVENTS_COME_WITHIN: Duration = Duration::from_secs(2);

    /// Whether, at `time`, the call has ended and may have written a file that nobody has looked at.
    pub fn awaits_events(self, time: Nanos) -> bool {
        let ended = self.ended.nanos();
        self.events_may_be_late && ended <= time && time <= ended + Self::EVENTS_COME_WITHIN
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    /// Relative to the root, or else absolute.
    pub path: String,
    pub why: SkipReason,
    /// Absent or skipped.
    pub state: Entry,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub born: Option<Micros>,
}

/// The probed paths that a call has changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unrecorded {
    pub turn: TurnSeq,
    pub call: CallSeq,
    pub changes: Vec<UnrecordedChange>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnrecordedChange {
    pub path: String,
    pub before: Entry,
    pub after: Entry,
    /// When what was there before had been made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub born: Option<Micros>,
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum CallStatus {
    /// It has not ended yet.
    Open,
    /// The tool succeeded.
    Succeeded,
    /// The tool failed or panicked.
    Failed,
    /// The host did not say whether the tool succeeded.
    Unknown,
    /// The tool was not allowed to run.
    Refused,
    /// Its end never came, and turnback closed it.
    Abandoned,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum JobRecord {
    /// `started` tells this process from a later one with its pid.
    Process {
        pid: u32,
        started: String,
    },
    Hosted {
        id: String,
    },
}
