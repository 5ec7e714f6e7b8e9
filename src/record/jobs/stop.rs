//! Stopping the processes of jobs, before an undo.

use std::time::{Duration, Instant};

use super::is_running;
use super::shared_programs::is_shared;
use crate::disk::process::{self, Process};
use crate::log::event::JobRecord;
use crate::model::{Notice, NoticeKind};

/// How long jobs get to end when they are asked to.
const TIME_TO_END: Duration = Duration::from_secs(2);

/// How long they get to die when they are killed.
const TIME_TO_DIE: Duration = Duration::from_secs(1);

/// Stops each job, with its descendants and the group that it leads. Returns a notice for each
/// process that runs on.
pub fn stop(records: &[JobRecord]) -> Vec<Notice> {
    let all = process::all();
    // Stopping the host, or the shell that this command runs in, would stop the undo too.
    let own = process::ancestry(&all, process::own_pid());
    let jobs = processes_of(records).into_iter();
    let (spared, mut targets): (Vec<_>, Vec<_>) = jobs.partition(|job| own.contains(&job.pid));

    for (kill, patience) in [(false, TIME_TO_END), (true, TIME_TO_DIE)] {
        if targets.is_empty() {
            break;
        }
        add_relatives(&mut targets, &own);
        // A child that was started after the listing would outlive its parent, with the job's files open.
        let listed = targets.iter();
        for target in listed.filter(|target| is_running(target.pid, &target.started)) {
            process::pause(target.pid);
        }
        let paused = targets.clone();
        add_relatives(&mut targets, &own);
        // Whatever was paused must get its signal.
        let dropped: Vec<_> = paused
            .into_iter()
            .filter(|it| !targets.contains(it))
            .collect();
        targets.extend(dropped);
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
            format!("{} {what}", process::title(job.pid)),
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
    let mut targets = processes_of(records);
    let own = process::ancestry(&process::all(), process::own_pid());
    targets.retain(|job| !own.contains(&job.pid));
    add_relatives(&mut targets, &own);
    targets.iter().map(|target| target.pid).collect()
}

/// Those of the jobs that are processes, and still run.
fn processes_of(records: &[JobRecord]) -> Vec<Process> {
    let find = |record: &JobRecord| match record {
        JobRecord::Process { pid, started } => process::find_again(*pid, started),
        JobRecord::Hosted { .. } => None,
    };
    records.iter().filter_map(find).collect()
}

/// Adds the descendants of the targets, and the members of the groups that they lead. A shared
/// program is left out, with all that runs in it.
fn add_relatives(targets: &mut Vec<Process>, spared: &[u32]) {
    let mut others = process::all();
    others.retain(|process| !spared.contains(&process.pid) && !targets.contains(process));
    let mut next = 0;
    while let Some(pid) = targets.get(next).map(|target| target.pid) {
        targets
            .extend(others.extract_if(.., |other| other.parent == pid || other.group == Some(pid)));
        next += 1;
    }
    let daemons = targets.iter().filter(|target| is_shared(target));
    let daemons: Vec<u32> = daemons.map(|target| target.pid).collect();
    let family = targets.clone();
    targets.retain(|target| {
        let line = process::ancestry(&family, target.pid);
        !line.iter().any(|pid| daemons.contains(pid))
    });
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
