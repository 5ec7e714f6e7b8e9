//! The one rule for whose a change is: in files, in git, and outside the workspace.
//!
//! [`judge`] weighs one change against one call. It reads no clock and no disk, so its answer
//! follows from the two sets of facts alone.

use std::time::Duration;

use crate::log::event::{CallBegin, ToolRun};
use crate::model::{Activity, Doubt, EarlyChange, Nanos, Verdict};

/// How late the end of a tool may be reported on a busy machine. Its start, which is worked out
/// from that, is then wrong by as much.
const LATE_REPORT: Duration = Duration::from_secs(2);

/// What is known of a call.
#[derive(Clone, Copy, Debug)]
pub struct CallFacts {
    pub run: Run,
    pub command: CommandKind,
    /// Its processes wrote next to nothing, apart from the changes that were found.
    pub is_otherwise_quiet: bool,
}

/// When a call's tool ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Run {
    /// The call has not ended.
    Unfinished,
    /// The tool was not allowed to run.
    Refused,
    /// The host has gone on without reporting the tool's end. It was refused, or that report is lost.
    ProbablyRefused,
    Finished(ToolRun),
    /// The call has ended, and its work goes on in the background.
    Job(JobRun),
    /// The call has just ended, or its turn has, and the agent's other hooks may be running.
    Hooks {
        watched_since: Option<Nanos>,
    },
}

/// How a job runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct JobRun {
    /// From when on it may only be waiting for the person's saves, to react to them.
    pub started_up: Nanos,
    /// From when on its processes were watched, if they were.
    pub watched_since: Option<Nanos>,
    /// Until when it counts, if it is a cancelled tool that may run on in a thread of the host.
    pub in_host_until: Option<Nanos>,
}

impl Run {
    pub fn finished(self) -> Option<ToolRun> {
        match self {
            Self::Finished(run) => Some(run),
            Self::Unfinished
            | Self::Refused
            | Self::ProbablyRefused
            | Self::Job(_)
            | Self::Hooks { .. } => None,
        }
    }

    /// When the tool started, if it had to wait.
    pub fn started(self) -> Option<Nanos> {
        Some(self.finished()?.started?.nanos())
    }
}

/// How much a call's command tells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CommandKind {
    /// The call has none, as with an edit tool or an embedder's own.
    Absent,
    /// It may write anything.
    Unknown,
    /// It works through a daemon or a container, whose writing cannot be seen.
    Delegating,
    /// All that it runs is known, and so is what that writes, as with `make` or `npm install`.
    /// `shell::foresight` works that out from the table of programs.
    Known,
}

impl CommandKind {
    pub fn of(call: &CallBegin, run: Run) -> Self {
        match &call.command {
            None => Self::Absent,
            Some(command) if command.delegates => Self::Delegating,
            // What git has written shows only at the end, in its index.
            Some(command) if command.checks_out && matches!(run, Run::Unfinished | Run::Job(_)) => {
                Self::Unknown
            }
            Some(command) if command.is_known => Self::Known,
            Some(_) => Self::Unknown,
        }
    }
}

/// Why a call was to be expected to make a change, from the weakest reason to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expected {
    /// A formatter ran on the file, but more than the formatting has changed. This is no evidence.
    Possible,
    /// The command writes some of the files there, as `xargs sed -i` does. Nor is this evidence.
    InScope,
    /// One of its programs is known to write such a path.
    Output,
    /// Its command, a script that this runs, or its output names the path as written.
    Named,
    /// The host said that it would change the path.
    Declared,
}

/// What is known of a change, in the light of one call.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct ChangeFacts {
    /// When it was made, at the latest.
    pub at: Nanos,
    pub expected: Option<Expected>,
    /// `None` if the agent's processes were not watched, or if that showed nothing for sure. It
    /// never shows who removed or renamed something.
    pub activity: Option<Activity>,
    pub is_removal: bool,
    /// Nothing was at its path before.
    pub is_creation: bool,
    /// It is one of too many at once for an editor's "save all".
    pub is_in_burst: bool,
    /// Another change to the same path can be the tool's, and so accounts for what was expected.
    pub has_tools_change: bool,
    /// The call is an edit of unknown duration, and its file changed again too much later for both to be one write.
    pub precedes_edit: bool,
    /// The tool was seen to write the file later, by more than the whole of its run.
    pub precedes_tools_write: bool,
    /// The file changed again, but only in its formatting.
    pub precedes_formatting: bool,
    /// Even a known command may have made it: a formatter ran on the file, it is in the command's
    /// scope, or it is ignored.
    pub may_be_output: bool,
    /// See [`Expected::InScope`].
    pub is_in_scope: bool,
    /// It is where the command may write, and as soon after the start as a quick tool's changes are.
    pub is_first_step: bool,
    /// The agent's processes had written next to nothing until then.
    pub follows_quiet: bool,
    /// The person's own switch or pull has written its path, which no call declares or names.
    pub is_persons_checkout: bool,
    /// Set if it was made before this call was logged.
    pub early: Option<EarlyChange>,
}

/// Says whose a change is that was made while a call was open. The first row that fits decides.
///
/// A call that only reads, or that declares other paths, never gets this far: see `claims`.
pub fn judge(call: &CallFacts, change: &ChangeFacts) -> Verdict {
    // So many changes at once would otherwise pass for a tool's.
    if change.is_persons_checkout {
        return Verdict::Person;
    }

    // 1. The tool was not running.
    if let Some(verdict) = while_not_running(call, change) {
        return verdict;
    }

    if let Some(early) = change.early {
        return during_head_start(early, call.command, change);
    }

    // A job runs beside the person for hours, so that it was running tells less.
    if let Run::Job(job) = call.run
        && let Some(verdict) = during_job(job, call.command, change)
    {
        return verdict;
    }

    // 2. The agent's processes were watched, and wrote nothing then.
    if change.activity == Some(Activity::Idle) {
        // Something else may have written for the tool.
        let is_awaited = change.expected.is_some() || call.command == CommandKind::Absent;
        let may_have_had_help =
            (is_awaited && !change.has_tools_change) || call.command == CommandKind::Delegating;
        return if may_have_had_help {
            Verdict::Doubt(Doubt::Idle)
        } else {
            Verdict::Person
        };
    }

    // 3. The call was to be expected to write there.
    if change.expected.is_some() || change.activity == Some(Activity::WritingThisFile) {
        return Verdict::Agent;
    }

    // 4. The moment, or the sheer number of changes, leaves little room for anyone else.
    let was_quick = call.run.finished().is_some_and(|run| run.quick);
    // In `ruff check --fix && pytest`, what the tests write later says nothing of the fixes.
    let was_quiet = call.is_otherwise_quiet || (change.may_be_output && change.follows_quiet);
    let wrote_just_then = was_quiet && change.activity == Some(Activity::Writing);
    if was_quick || change.is_first_step || wrote_just_then || change.is_in_burst {
        return Verdict::Agent;
    }

    match call.command {
        // 5. All that the command runs is known, and none of it writes such a path.
        CommandKind::Known if !change.may_be_output => Verdict::Person,
        // 6. There is no command to go by.
        CommandKind::Absent => Verdict::Agent,
        // 7. Anything else.
        _ => Verdict::Doubt(Doubt::NoEvidence),
    }
}

/// The verdict on a change that was made while the tool awaited approval, or in a call that was
/// refused. `None` if the tool was running.
fn while_not_running(call: &CallFacts, change: &ChangeFacts) -> Option<Verdict> {
    let run = call.run;
    let is_idle = change.activity == Some(Activity::Idle);
    let was_writing = change.activity.is_some() && !is_idle;
    let is_expected = change.expected.is_some() && !is_idle;
    let started = match run {
        Run::ProbablyRefused if was_writing || is_expected => {
            return Some(Verdict::Doubt(Doubt::Refused));
        }
        Run::Hooks { .. } if change.activity == Some(Activity::WritingThisFile) => return None,
        // The person's editor formats too, and only the samples rule that out.
        Run::Hooks { watched_since } if is_expected => {
            let was_watched = watched_since.is_some_and(|since| since <= change.at);
            return (!was_watched).then_some(Verdict::Doubt(Doubt::NoEvidence));
        }
        // No hook is known to run, and the agent may only have been saving its transcript.
        Run::Hooks { .. } if was_writing && call.is_otherwise_quiet => {
            return Some(Verdict::Doubt(Doubt::NoEvidence));
        }
        Run::Refused | Run::ProbablyRefused | Run::Hooks { .. } => return Some(Verdict::Person),
        // The host does not say when the tool started, and no counters show who wrote.
        Run::Finished(ToolRun {
            started: None,
            quick: false,
        }) if change.precedes_edit && change.activity.is_none() => {
            return Some(Verdict::Doubt(Doubt::Early));
        }
        Run::Finished(_) => run.started().filter(|&started| change.at < started)?,
        Run::Unfinished | Run::Job(_) => return None,
    };
    // A hook that runs before the end is reported makes the start seem later by all that it takes.
    // A formatter's write then passes for the tool's.
    let may_precede_hook = is_expected && change.precedes_formatting;
    if change.precedes_tools_write && !was_writing && !may_precede_hook {
        return Some(Verdict::Person);
    }
    // The start is only inferred from a duration. So a change that looks like the tool's work may
    // be just that, and the report late.
    let is_close = started.since(change.at) <= LATE_REPORT;
    let is_unexplained = is_expected && !change.has_tools_change;
    let may_be_its_removal = change.is_removal && call.command != CommandKind::Known;
    if is_close && (was_writing || is_unexplained) {
        None
    } else if was_writing
        || is_unexplained
        || may_precede_hook
        || (is_close && (is_expected || may_be_its_removal))
    {
        Some(Verdict::Doubt(Doubt::Early))
    } else {
        Some(Verdict::Person)
    }
}

/// The verdict on a change that was made before its call was logged. Most tools have not started by
/// then, so it is surely the tool's only if nothing else did what was expected.
fn during_head_start(early: EarlyChange, command: CommandKind, change: &ChangeFacts) -> Verdict {
    match change.expected {
        Some(_) if early.is_prompt && !change.has_tools_change => Verdict::Agent,
        None if command == CommandKind::Known && !change.may_be_output => Verdict::Person,
        _ => Verdict::Doubt(Doubt::Early),
    }
}

/// The verdict on a change that was made while a job ran, where that is not as for a running tool.
fn during_job(job: JobRun, command: CommandKind, change: &ChangeFacts) -> Option<Verdict> {
    if let Some(until) = job.in_host_until {
        return Some(after_cancelling(job, until, command, change));
    }
    let was_watched = job.watched_since.is_some_and(|since| since <= change.at);
    let is_starting = was_watched && change.at < job.started_up;
    let is_known = command == CommandKind::Known && !change.is_in_scope;
    if change.activity == Some(Activity::WritingThisFile) {
        return None;
    }
    match (change.activity, change.expected) {
        (Some(Activity::Idle), Some(_)) if command == CommandKind::Delegating => None,
        (Some(Activity::Idle), _) => Some(Verdict::Person),
        // The person clears out a build's outputs as often as a build does.
        (_, Some(Expected::Output)) if change.is_removal && !is_starting => Some(Verdict::Person),
        (_, Some(_)) if was_watched || change.is_removal || change.is_creation => None,
        // A watcher writes at the very moment of the person's save.
        (_, None) if is_known => Some(Verdict::Person),
        // So does a server, to its log. Only a burst tells that a job which is starting up made it.
        (_, None) if is_starting && command != CommandKind::Absent => {
            (!change.is_in_burst).then_some(Verdict::Doubt(Doubt::NoEvidence))
        }
        (_, Some(_)) | (Some(Activity::Writing), None) => Some(Verdict::Doubt(Doubt::NoEvidence)),
        (_, None) => Some(Verdict::Person),
    }
}

/// The verdict on a change that was made after a call was cancelled. Its tool may have stopped at
/// once or not at all, so only what it was about to do is surely its own.
fn after_cancelling(
    job: JobRun,
    until: Nanos,
    command: CommandKind,
    change: &ChangeFacts,
) -> Verdict {
    let is_expected = change.expected.is_some();
    let is_unlike_it = command == CommandKind::Known && !is_expected && !change.is_in_scope;
    if change.at > until || change.activity == Some(Activity::Idle) || is_unlike_it {
        return Verdict::Person;
    }
    let is_its_removal = change.is_removal && (is_expected || command == CommandKind::Absent);
    if change.at < job.started_up && (is_its_removal || (is_expected && change.is_creation)) {
        Verdict::Agent
    } else {
        Verdict::Doubt(Doubt::NoEvidence)
    }
}
