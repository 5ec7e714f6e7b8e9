//! The beginning and the end of a call.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::disk::{Disk, RealDisk, process};
use crate::error::Result;
use crate::model::{
    CallSeq, Json, Millis, Nanos, Notice, PathNote, ToolKind, TurnSeq, path_to_text,
};

/// A tool call that is about to run. By default it may change anything in the workspace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[must_use]
pub struct Call {
    pub(crate) id: String,
    pub(crate) tool: Option<String>,
    pub(crate) kind: Option<ToolKind>,
    pub(crate) arguments: Option<Json>,
    pub(crate) paths: Option<Vec<String>>,
    pub(crate) folder: Option<String>,
    pub(crate) read_only: Option<bool>,
    pub(crate) turn: Option<TurnSeq>,
    pub(crate) detached: Option<bool>,
    pub(crate) agent: Option<u32>,
    pub(crate) prompt: Option<String>,
    pub(crate) subagent: Option<String>,
    pub(crate) may_outlast_turn: Option<bool>,
    /// The caller is sure to end the call. Until then undo is busy, and no prompt closes the call.
    /// If there is no turn, one is begun.
    pub(crate) guarded: Option<bool>,
    #[cfg_attr(test, schemars(skip))]
    pub(crate) holder: Option<String>,
    #[cfg_attr(test, schemars(skip))]
    pub(crate) deadline: Option<Millis>,

    /// See [`Request::repeatable`](crate::protocol::Request::repeatable).
    pub(crate) request_id: Option<String>,

    /// When this value was made. A tool that is the next argument cannot have started before.
    #[serde(skip)]
    pub(crate) made: Option<Moment>,
    /// The file clock when it was passed on with a tool that may be running already.
    #[serde(skip)]
    pub(crate) passed: Option<Nanos>,
}

/// A time, by the clocks that date changes to files and the starts of processes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub file_clock: Nanos,
    pub process_clock: u64,
}

impl Moment {
    pub fn now() -> Self {
        Self {
            file_clock: RealDisk.file_clock(),
            process_clock: process::clock(),
        }
    }
}

impl Call {
    /// A call that runs `command` in a shell. The command is read to tell its changes from the
    /// person's, and to see whether it runs tests.
    pub fn shell(command: impl AsRef<str>) -> Self {
        let arguments = serde_json::json!({"command": command.as_ref()});
        Self::new(Self::fresh_id(), "shell")
            .kind(ToolKind::Shell)
            .arguments(Json(arguments))
    }

    /// A call that writes or removes `path`, and nothing else. [`Call::path`] adds more.
    pub fn edit(path: impl AsRef<Path>) -> Self {
        Self::new(Self::fresh_id(), "edit")
            .kind(ToolKind::Edit)
            .path(path)
    }

    /// An id that no other call has, in this process or another.
    pub(crate) fn fresh_id() -> String {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let count = MADE.fetch_add(1, Ordering::Relaxed);
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        format!(
            "call-{:x}-{:x}-{count}",
            std::process::id(),
            now.as_millis()
        )
    }

    /// When the caller stops waiting for the call to begin, and lets its tool run. If the look at the
    /// workspace lasts longer, it may have seen a part of the tool's work, so the call is not protected.
    #[doc(hidden)]
    pub fn deadline(self, time: SystemTime) -> Self {
        Self {
            deadline: Some(Nanos::from(time).millis()),
            ..self
        }
    }

    /// The call's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// A call of any other tool. `tool` may be empty. For
    /// [`Session::begin_call`](crate::Session::begin_call), `id` must differ from that of every
    /// open call.
    pub fn new(id: impl Into<String>, tool: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            tool: Some(tool.into()).filter(|tool| !tool.is_empty()),
            made: Some(Moment::now()),
            ..Self::default()
        }
    }

    /// What the tool does. By default, it counts as an edit tool if it has a usual name for one,
    /// such as `write`, `edit` or `apply_patch`. One with a `command` and a usual name for a shell,
    /// such as `bash` or `exec_command`, counts as a shell, also if its kind is [`ToolKind::Other`].
    pub fn kind(self, kind: ToolKind) -> Self {
        Self {
            kind: Some(kind),
            ..self
        }
    }

    /// The tool's arguments. Their `command` tells whether the call ran tests, and which files it
    /// names. The log keeps them with strings cut at 4,096 characters, and keeps only the paths of a
    /// tool that writes files.
    pub fn arguments(self, arguments: Json) -> Self {
        Self {
            arguments: Some(arguments),
            ..self
        }
    }

    /// Declares a file or folder that the call may change, absolute or relative to the starting
    /// folder. Changes outside the declared paths are then the person's.
    pub fn path(mut self, path: impl AsRef<Path>) -> Self {
        self.paths.get_or_insert_default().push(path_to_text(path));
        self
    }

    /// The folder in which the call's command runs, if that is not the starting folder.
    pub fn folder(self, folder: impl AsRef<Path>) -> Self {
        Self {
            folder: Some(path_to_text(folder)),
            ..self
        }
    }

    /// Declares that the call changes nothing, so the workspace is not even looked at.
    pub fn read_only(self, read_only: bool) -> Self {
        Self {
            read_only: Some(read_only),
            ..self
        }
    }

    /// The turn that the call belongs to, by default the newest. While this process lives, such a
    /// call stays open past the end of that turn, as a subagent's may.
    pub fn turn(self, seq: u64) -> Self {
        Self {
            turn: Some(TurnSeq(seq)),
            ..self
        }
    }

    /// The process that runs the tool, by itself or through its descendants. On Linux, a file that
    /// is saved while none of them writes is then in doubt, and so is most of a call that never
    /// ends. By default it is this process, unless the call is [detached](Call::detached). Zero
    /// names none, which suits a tool that some server runs.
    pub fn agent(self, pid: u32) -> Self {
        Self {
            agent: Some(pid),
            ..self
        }
    }

    /// Whether [`Call::agent`] has been given.
    pub fn has_agent(&self) -> bool {
        self.agent.is_some()
    }

    /// The host's id for the prompt that the call answers, or an empty one if it has none. A call
    /// that may write then fails as [`NoTurn`](crate::ErrorKind::NoTurn) rather than join an
    /// earlier turn: if no turn has this id, or if the newest is undone.
    pub fn prompt(self, id: impl Into<String>) -> Self {
        Self {
            prompt: Some(id.into()),
            ..self
        }
    }

    /// The host's id for the subagent that makes the call. All its calls join the turn of its first
    /// one, and stay open past that turn's end while the [agent](Call::agent) lives.
    pub fn subagent(self, id: impl Into<String>) -> Self {
        Self {
            subagent: Some(id.into()),
            ..self
        }
    }

    /// Says that the tool may run on without an end being reported. The call then stays open past
    /// its turn's end while the [agent](Call::agent) has a process that started during it.
    pub fn may_outlast_turn(self, may_outlast: bool) -> Self {
        Self {
            may_outlast_turn: Some(may_outlast),
            ..self
        }
    }

    /// Says that another process runs the tool, so that this one being alive does not make undo
    /// fail as busy.
    pub fn detached(self, detached: bool) -> Self {
        Self {
            detached: Some(detached),
            ..self
        }
    }
}

/// The result of [`Session::begin_call`](crate::Session::begin_call).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallBegun {
    /// The seq of its `call/begin`, which names it in a diff or a revert.
    pub seq: u64,
    /// Whether the state before the call is durably recorded, declared paths included.
    pub protected: bool,
    /// Set if nothing at all of the call's work can be undone: the capture failed, or the call
    /// starts in a git worktree that cannot be recorded. A host that shows no other warning should
    /// show this one.
    pub failure: Option<String>,
    /// Why it is not protected, and anything else the person should know.
    pub warnings: Vec<String>,
    /// The same warnings, each with its kind.
    #[serde(default)]
    pub notices: Vec<Notice>,
}

/// How a call ended. By default it succeeded and left nothing running. A call's id converts into
/// one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[must_use]
pub struct End {
    pub(crate) id: String,
    pub(crate) failed: Option<bool>,
    pub(crate) status_unknown: Option<bool>,
    pub(crate) refused: Option<bool>,
    pub(crate) duration_ms: Option<u64>,
    pub(crate) output: Option<String>,
    pub(crate) jobs: Option<Vec<Job>>,
    pub(crate) may_run_on: Option<bool>,
    pub(crate) command: Option<String>,
    pub(crate) folder: Option<String>,

    /// See [`Request::repeatable`](crate::protocol::Request::repeatable).
    pub(crate) request_id: Option<String>,

    /// The very call that is meant, since an id may be used again.
    #[serde(skip)]
    pub(crate) call: Option<CallSeq>,
}

impl End {
    /// The end of the open call `id`.
    pub fn new(id: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            ..Self::default()
        }
    }

    /// Says that the tool failed. Its changes are recorded all the same.
    pub fn failed(self, failed: bool) -> Self {
        Self {
            failed: Some(failed),
            ..self
        }
    }

    /// Says that the host cannot tell whether the tool succeeded, so the call makes no checkpoint
    /// unless its [output](End::output) tells.
    pub fn status_unknown(self, unknown: bool) -> Self {
        Self {
            status_unknown: Some(unknown),
            ..self
        }
    }

    /// Says that the tool was not allowed to run. What changed during the call is the person's.
    pub fn refused(self, refused: bool) -> Self {
        Self {
            refused: Some(refused),
            ..self
        }
    }

    /// How long ago the tool started, after any wait for approval, so with the hooks that have run
    /// since. What changed before that is the person's.
    pub fn duration(self, duration: Duration) -> Self {
        Self {
            duration_ms: duration.as_millis().try_into().ok(),
            ..self
        }
    }

    /// What the tool printed, or its last 40 lines. A summary of tests there tells whether they
    /// failed, or that none ran, whatever the status. The text is not stored.
    pub fn output(self, output: impl Into<String>) -> Self {
        Self {
            output: Some(output.into()),
            ..self
        }
    }

    /// The shell command that has run, and where. It matters if something has rewritten the one in
    /// the call's [arguments](Call::arguments).
    pub fn command(self, command: impl Into<String>, folder: impl AsRef<Path>) -> Self {
        Self {
            command: Some(command.into()),
            folder: Some(path_to_text(folder)),
            ..self
        }
    }

    /// Says that the command may still be running, since it was sent to the background or
    /// cancelled. On Linux its processes are then looked for below the [agent](Call::agent), and
    /// become jobs. That is done unasked for a [hosted](Job::hosted) job, and after `&` or `setsid`.
    ///
    /// If no process is found, the tool may be running on a thread. Unless the call is
    /// [detached](Call::detached), it then goes on as a hosted job with the call's id: see
    /// [`Session::end_job`](crate::Session::end_job).
    pub fn may_run_on(self, may_run_on: bool) -> Self {
        Self {
            may_run_on: Some(may_run_on),
            ..self
        }
    }

    /// Adds a background job that the call left running. What it writes belongs to the call.
    pub fn job(mut self, job: Job) -> Self {
        self.jobs.get_or_insert_default().push(job);
        self
    }
}

impl<T: Into<String>> From<T> for End {
    fn from(id: T) -> Self {
        Self::new(id)
    }
}

/// A background job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    untagged,
    expecting = r#"a job must be {"pid": NUMBER} or {"id": STRING}"#
)]
#[non_exhaustive]
pub enum Job {
    /// A process, which undo stops together with its descendants and the group that it leads.
    #[non_exhaustive]
    Process {
        /// Its process id.
        pid: u32,
        /// The start of the command that left it running. Only an undo's result has this.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        command: Option<String>,
    },
    /// A job that only the host can stop. Undo lists it.
    #[non_exhaustive]
    Hosted {
        /// The host's id for it.
        id: String,
    },
}

impl Job {
    /// A [`Job::Process`].
    pub fn process(pid: u32) -> Self {
        Self::Process { pid, command: None }
    }

    /// A [`Job::Hosted`].
    pub fn hosted(id: impl Into<String>) -> Self {
        Self::Hosted { id: id.into() }
    }
}

/// The result of [`Session::end_call`](crate::Session::end_call).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CallEnded {
    /// The recorded files and links that the call changed.
    pub changed: Vec<String>,
    /// The folders that it made or removed, or whose permissions it changed. The root is `.`.
    pub folders: Vec<String>,
    /// The files at a call's targets beyond the recorded workspace, which
    /// [protection](crate::Options::protect) covers. A path outside the root is absolute.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<String>,
    /// What the call changed that undo cannot take back.
    pub unprotected: Vec<PathNote>,
    /// Things the person should know.
    pub warnings: Vec<String>,
    /// The same warnings, each with its kind.
    #[serde(default)]
    pub notices: Vec<Notice>,
    /// The other workspaces that the call's turn has entered.
    #[serde(skip)]
    pub(crate) entered: std::collections::BTreeSet<std::path::PathBuf>,
}

/// Whether a tool succeeded, and what it printed. A `bool` converts into one.
#[derive(Clone, Debug)]
#[must_use]
pub struct ToolResult {
    pub(crate) succeeded: bool,
    pub(crate) output: Option<String>,
}

impl ToolResult {
    /// A status, with what the tool printed. See [`End::output`].
    pub fn new(succeeded: bool, output: impl Into<String>) -> Self {
        Self {
            succeeded,
            output: Some(output.into()),
        }
    }

    /// The result of a process, as `Command::output` returns it in `std` and in async runtimes.
    pub fn of_process(output: &std::io::Result<std::process::Output>) -> Self {
        let Ok(output) = output else {
            return false.into();
        };
        // The end is read for a summary, which most runners print on standard output.
        let printed = [&output.stderr[..], &output.stdout[..]].join(&b'\n');
        Self::new(output.status.success(), String::from_utf8_lossy(&printed))
    }
}

impl From<bool> for ToolResult {
    fn from(succeeded: bool) -> Self {
        Self {
            succeeded,
            output: None,
        }
    }
}

/// The result of [`Session::record`](crate::Session::record).
#[derive(Debug)]
#[non_exhaustive]
#[must_use]
pub struct Recorded<T> {
    /// What the tool returned.
    pub value: T,
    /// What it changed, or why that could not be recorded.
    pub capture: Result<CallEnded>,
}
