//! Background jobs: telling which a call has left, following them, and stopping them.

mod search;
mod shared_programs;
mod stop;

pub use stop::{pids_to_stop, stop};

use std::collections::BTreeSet;

use super::agent;
use crate::disk::process::{self, Process};
use crate::error::{Error, Result};
use crate::log::event::{Body, GoesOn, JobRecord, JobsEnd};
use crate::log::{OpenCall, RunningJob, State};
use crate::model::{CallSeq, EventSeq, Notice, NoticeKind, RelPath, Verdict, shorten};
use crate::protocol::call::Job;
use crate::shell::{Dialect, command_in};
use crate::transaction::{Reader, Transaction};
use search::{Likeness, Search};
use shared_programs::is_shared;

/// No more of a job's command is shown.
const LONGEST_COMMAND: usize = 100;

/// The form in which jobs are logged. Processes that have ended already are left out, and so are
/// shared programs.
pub fn identify(jobs: &[Job]) -> Result<Vec<JobRecord>> {
    let mut records = Vec::new();
    for job in jobs {
        match *job {
            Job::Hosted { ref id } => records.push(JobRecord::Hosted { id: id.clone() }),
            Job::Process {
                pid: pid @ (0 | 1), ..
            } => {
                return Err(Error::invalid(format!("{pid} is not the pid of a job")));
            }
            Job::Process { pid, .. } => {
                let found = process::find(pid).filter(|process| !is_shared(process));
                records.extend(found.as_ref().map(record_of));
            }
        }
    }
    Ok(records)
}

/// What a call has left running.
#[derive(Default)]
pub struct Left {
    pub records: Vec<JobRecord>,
    pub goes_on: Option<GoesOn>,
}

/// Finds what `call` has left running, beside the jobs that the host has `told` of. With
/// `may_run_on`, its command may not have ended at all.
///
/// Processes are looked for only where the host or the command gives a reason.
pub fn left_by(
    reader: Reader,
    call: &OpenCall,
    told: Vec<JobRecord>,
    may_run_on: bool,
) -> Result<Left> {
    let whole = may_run_on || told.iter().any(is_hosted);
    let has_reason = whole || !background_programs(call).is_empty();
    let mut records = told;
    if let Some(agent) = &call.begin.agent
        && has_reason
        && records.iter().all(is_hosted)
        && process::launch_of(agent.pid).is_some()
        && let Some(own) = likeness(reader, call)?
    {
        let calls = &reader.state.calls;
        let others = calls.open.iter().filter(|other| other.seq() != call.seq());
        let others = others.filter_map(|other| likeness(reader, other).transpose());
        let search = Search {
            agent,
            root: &reader.location.root,
            own,
            may_have_other_workspaces: call.begin.holder.is_some(),
            others: others.collect::<Result<_>>()?,
            taken: calls
                .jobs
                .iter()
                .filter(|job| job.call.seq() != call.seq())
                .flat_map(running_pids)
                .collect(),
        };
        let found = search.run();
        // The host's id is needed only for a job that runs and was not recognised. But an
        // embedder's job may be no process at all.
        let is_command = call.begin.is_shell() && call.begin.holder.is_none();
        if !found.is_empty() || (is_command && agent::running_tool(agent).is_none()) {
            records = found.iter().map(record_of).collect();
        }
    }
    if records.is_empty() {
        return Ok(Left::default());
    }
    let open_files: BTreeSet<RelPath> = pids_to_stop(&records)
        .into_iter()
        .flat_map(process::files_open_for_writing)
        .filter_map(|file| RelPath::within(&reader.location.root, &file))
        .collect();
    let open_files = open_files.into_iter().collect();
    Ok(Left {
        records,
        goes_on: Some(GoesOn {
            whole,
            in_host: false,
            open_files,
        }),
    })
}

impl Left {
    /// Adds the job of a cancelled `call` whose tool may run on in a thread of its host. There is
    /// none if the tool has been found as a process, or if its command was seen and is over.
    pub fn or_in_host(self, reader: Reader, call: &OpenCall) -> Self {
        let begin = &call.begin;
        let is_command_over = || {
            begin.is_shell()
                && reader.monitor.has_seen_tool_since(begin.began.nanos())
                && begin.agent.as_ref().and_then(agent::running_tool).is_none()
        };
        if !self.records.is_empty()
            || begin.is_read_only()
            || !is_held(reader, call)
            || is_command_over()
        {
            return self;
        }
        Self {
            records: vec![JobRecord::Hosted {
                id: begin.id.clone(),
            }],
            goes_on: Some(GoesOn {
                whole: true,
                in_host: true,
                open_files: Vec::new(),
            }),
        }
    }
}

/// Whether the process that holds `call` is alive.
pub fn is_held(reader: Reader, call: &OpenCall) -> bool {
    let holder = call.begin.holder.as_ref();
    holder.is_some_and(|holder| reader.presence.is_alive(holder))
}

fn is_hosted(record: &JobRecord) -> bool {
    matches!(record, JobRecord::Hosted { .. })
}

fn background_programs(call: &OpenCall) -> &[String] {
    let command = call.begin.command.as_ref();
    command.map_or(&[], |command| &command.background_programs)
}

/// What the processes of a call look like. `None` if it has no command.
fn likeness(reader: Reader, call: &OpenCall) -> Result<Option<Likeness>> {
    let command = command_of(reader, call)?;
    let dialect = Dialect::of(call.begin.tool.as_deref());
    Ok(command.map(|command| Likeness::of(&command, dialect, background_programs(call))))
}

fn command_of(reader: Reader, call: &OpenCall) -> Result<Option<String>> {
    let event = reader.log.events_at([call.place])?.pop();
    Ok(match event.map(|event| event.body) {
        Some(Body::CallBegin(begin)) => command_in(&begin.arguments),
        _ => None,
    })
}

/// Gives a process the command that left it running, if this session's log tells that.
pub fn add_command(reader: Reader, job: &mut Job) {
    if let Job::Process { pid, command } = job
        && let mut jobs = reader.state.calls.jobs.iter()
        && let Some(found) = jobs.rfind(|job| job.processes().any(|(own, _)| own == *pid))
        && let Ok(Some(text)) = command_of(reader, &found.call)
    {
        command.get_or_insert(shorten(&text, LONGEST_COMMAND));
    }
}

/// The processes of a job that still run.
fn running_pids(job: &RunningJob) -> impl Iterator<Item = u32> {
    let find_here = |pid, started: &str| process::find(pid).filter(|it| it.started == started);
    // Looking in other pid namespaces reads every process. It is needless if the agent is in this one.
    let is_agent_here = move || {
        let agent = job.call.begin.agent.as_ref();
        agent.is_some_and(|agent| find_here(agent.pid, &agent.started).is_some())
    };
    job.processes().filter_map(move |(pid, started)| {
        let found = match find_here(pid, started) {
            None if !is_agent_here() => process::find_again(pid, started),
            found => found,
        };
        Some(found?.pid)
    })
}

/// Has the monitor count the processes of every job among the agent's.
pub fn watch(reader: Reader) {
    for pid in reader.state.calls.writing_jobs().flat_map(running_pids) {
        reader.monitor.add_job(pid);
    }
}

/// The calls whose jobs have all ended, though the log does not say so yet.
pub fn newly_ended(reader: Reader) -> Vec<CallSeq> {
    let jobs = reader.state.calls.jobs.iter();
    let ended = jobs.filter(|job| has_ended(reader, job));
    ended.map(|job| job.call.seq()).collect()
}

/// Whether a job is over. The host's own jobs end when it tells of that, or with the agent.
fn has_ended(reader: Reader, job: &RunningJob) -> bool {
    if let Some(until) = job.in_host_until() {
        return reader.disk().now() > until || !is_held(reader, &job.call);
    }
    let agent = job.call.begin.agent.as_ref();
    let is_hosted = job.records.iter().any(is_hosted);
    let has_agent_ended = || agent.is_some_and(|agent| !agent::is_alive(agent));
    running_pids(job).next().is_none() && (!is_hosted || has_agent_ended())
}

/// The calls whose only jobs are among those that the host knows by these ids.
pub fn hosted_as(state: &State, ids: &[String]) -> Vec<CallSeq> {
    let is_named =
        |record: &JobRecord| matches!(record, JobRecord::Hosted { id } if ids.contains(id));
    let jobs = state.calls.jobs.iter();
    let named = jobs.filter(|job| job.records.iter().all(is_named));
    named.map(|job| job.call.seq()).collect()
}

/// Logs that the jobs of these calls have ended. Observe the workspace between learning that and this.
pub fn log_ends(transaction: &mut Transaction, calls: &[CallSeq]) -> Result<()> {
    for &call in calls {
        if transaction.state().calls.job_of(call).is_some() {
            transaction.append(Body::JobsEnd(JobsEnd { call }))?;
        }
    }
    Ok(())
}

/// The paths that some jobs are logged to have written, from the event `since` on.
pub fn written_since(
    reader: Reader,
    records: &[JobRecord],
    since: EventSeq,
) -> Result<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    let is_meant = |job: &&RunningJob| job.records.iter().any(|record| records.contains(record));
    for job in reader.state.calls.writing_jobs().filter(is_meant) {
        reader.log.each_event(job.call.place, |event| {
            for change in event.changes().iter().filter(|_| event.seq >= since) {
                if change.call == Some(job.call.seq()) && change.verdict == Some(Verdict::Agent) {
                    paths.insert(change.path.to_string());
                }
            }
        })?;
    }
    Ok(paths)
}

fn record_of(process: &Process) -> JobRecord {
    JobRecord::Process {
        pid: process.pid,
        started: process.started.clone(),
    }
}

fn is_running(pid: u32, started: &str) -> bool {
    process::find_again(pid, started).is_some()
}

/// The jobs that may still be running.
pub fn running(state: &State, records: &[JobRecord]) -> Vec<Job> {
    let goes_on = |record| {
        state
            .calls
            .jobs
            .iter()
            .any(|job| job.records.contains(record))
    };
    let mut jobs = Vec::new();
    for record in records {
        let job = match record {
            JobRecord::Process { pid, started } if is_running(*pid, started) => Job::process(*pid),
            JobRecord::Hosted { id } if goes_on(record) => Job::hosted(id),
            _ => continue,
        };
        if !jobs.contains(&job) {
            jobs.push(job);
        }
    }
    jobs
}

/// A warning for each cancelled tool among `records` that may run on in a thread of its host.
pub fn unstoppable(reader: Reader, records: &[JobRecord]) -> Vec<Notice> {
    let may_run = |job: &&RunningJob| {
        job.in_host_until().is_some()
            && job.records.iter().any(|record| records.contains(record))
            && !has_ended(reader, job)
    };
    let warning = |job: &RunningJob| {
        let call = job.call.title();
        let message = format!(
            "{call} has ended, but what it started may still be running; what it changes after the undo counts as the person's, and restore brings that back"
        );
        Notice::new(NoticeKind::JobNotStopped, message)
    };
    let jobs = reader.state.calls.jobs.iter();
    jobs.filter(may_run).map(warning).collect()
}
