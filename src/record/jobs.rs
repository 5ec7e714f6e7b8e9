//! Background jobs: knowing them again, and stopping them.

use std::time::{Duration, Instant};

use crate::disk::process::{self, Process};
use crate::error::{Error, Result};
use crate::log::event::JobRecord;
use crate::model::{Notice, NoticeKind};
use crate::protocol::call::Job;

/// How long jobs get to end when they are asked to.
const TIME_TO_END: Duration = Duration::from_secs(2);
/// How long they get to die when they are killed.
const TIME_TO_DIE: Duration = Duration::from_secs(1);

/// The form in which jobs are logged. Processes that have ended already are left out.
pub fn identify(jobs: &[Job]) -> Result<Vec<JobRecord>> {
    let mut records = Vec::new();
    for job in jobs {
        match *job {
            Job::Hosted { ref id } => records.push(JobRecord::Hosted { id: id.clone() }),
            Job::Process { pid: pid @ (0 | 1) } => {
                return Err(Error::invalid(format!("{pid} is not the pid of a job")));
            }
            Job::Process { pid } => records.extend(process::find(pid).as_ref().map(record_of)),
        }
    }
    Ok(records)
}

fn record_of(process: &Process) -> JobRecord {
    JobRecord::Process {
        pid: process.pid,
        started: process.started.clone(),
    }
}

fn is_running(pid: u32, started: &str) -> bool {
    process::find(pid).is_some_and(|found| found.started == started)
}

/// The jobs that may still be running.
pub fn running(records: &[JobRecord]) -> Vec<Job> {
    let mut jobs = Vec::new();
    for record in records {
        let job = match record {
            JobRecord::Process { pid, started } if is_running(*pid, started) => Job::process(*pid),
            JobRecord::Process { .. } => continue,
            JobRecord::Hosted { id } => Job::hosted(id),
        };
        if !jobs.contains(&job) {
            jobs.push(job);
        }
    }
    jobs
}

/// Stops each job, with its descendants and the group that it leads. Returns a notice for each
/// process that runs on.
pub fn stop(records: &[JobRecord]) -> Vec<Notice> {
    let all = process::all();
    // Stopping the host, or the shell that this command runs in, would stop the undo too.
    let own = process::ancestry(&all, std::process::id());
    let jobs = all
        .into_iter()
        .filter(|process| records.contains(&record_of(process)));
    let (spared, mut targets): (Vec<_>, Vec<_>) = jobs.partition(|job| own.contains(&job.pid));

    for (kill, patience) in [(false, TIME_TO_END), (true, TIME_TO_DIE)] {
        if targets.is_empty() {
            break;
        }
        add_relatives(&mut targets, &own);
        for target in targets
            .iter()
            .filter(|target| is_running(target.pid, &target.started))
        {
            process::stop(target.pid, kill);
        }
        wait_for_end(&mut targets, patience);
    }

    let notice = |job: &Process, what| {
        Notice::new(
            NoticeKind::JobNotStopped,
            format!("process {} {what}", job.pid),
        )
    };
    let spared = spared
        .iter()
        .map(|job| notice(job, "was not stopped, since turnback runs inside it"));
    let survivors = targets
        .iter()
        .map(|job| notice(job, "could not be stopped, and may change files again"));
    spared.chain(survivors).collect()
}

/// The processes that [`stop`] would end.
pub fn pids_to_stop(records: &[JobRecord]) -> Vec<u32> {
    if records.is_empty() {
        return Vec::new();
    }
    let mut targets = process::all();
    let own = process::ancestry(&targets, std::process::id());
    targets.retain(|job| records.contains(&record_of(job)) && !own.contains(&job.pid));
    add_relatives(&mut targets, &own);
    targets.iter().map(|target| target.pid).collect()
}

/// Adds the descendants of the targets, and the members of the groups that they lead.
fn add_relatives(targets: &mut Vec<Process>, spared: &[u32]) {
    let mut others = process::all();
    others.retain(|process| !spared.contains(&process.pid) && !targets.contains(process));
    let mut next = 0;
    while let Some(pid) = targets.get(next).map(|target| target.pid) {
        targets
            .extend(others.extract_if(.., |other| other.parent == pid || other.group == Some(pid)));
        next += 1;
    }
}

/// Leaves in `targets` those that still run after `patience`.
fn wait_for_end(targets: &mut Vec<Process>, patience: Duration) {
    let deadline = Instant::now() + patience;
    loop {
        targets.retain(|target| is_running(target.pid, &target.started));
        if targets.is_empty() || Instant::now() > deadline {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
