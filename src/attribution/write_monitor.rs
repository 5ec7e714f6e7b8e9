//! A thread that samples what the agent's processes write, for as long as a call is open or a job runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::samples::{Samples, Span};
use crate::disk::{Disk, WriteMeter, locked};
use crate::log::event::Agent;
use crate::model::Nanos;

const SAMPLE_EVERY: Duration = Duration::from_millis(10);
/// While nothing happens, as in a wait for approval, the samples thin out. The counters only add up,
/// so what a tool writes before the next sample is not lost.
const SAMPLE_IDLE_EVERY: Duration = Duration::from_millis(250);
const IDLE_AFTER: Duration = Duration::from_secs(2);
/// They also thin out for a job that runs on long after its call.
const SAMPLE_JOBS_EVERY: Duration = Duration::from_millis(50);
const ONLY_JOBS_AFTER: Duration = Duration::from_secs(10);
/// A call that ends sooner costs no sample at all.
const FIRST_SAMPLE_AFTER: Duration = Duration::from_millis(2);

/// Samples the writing of an agent's processes. Its thread starts with the first watch and sleeps between calls.
#[derive(Default)]
pub struct WriteMonitor {
    shared: Arc<(Mutex<Duty>, Condvar)>,
    has_thread: bool,
}

#[derive(Default)]
enum Duty {
    #[default]
    Rest,
    Watch(Box<ProcessWatch>),
    End,
}

/// The watch over one agent's process and its descendants.
struct ProcessWatch {
    disk: Arc<dyn Disk>,
    agent: Agent,
    root: PathBuf,
    began: Nanos,
    /// `None` until the first sample.
    measured: Option<(Box<dyn WriteMeter>, Arc<Samples>)>,
    /// Whether the last sample showed a command running.
    runs_tool: bool,
    /// When a sample last did.
    saw_tool: Option<Nanos>,
    /// When a call last began, or a file was last saved.
    stirred: Nanos,
    /// The processes of jobs, which may have left the agent's tree.
    jobs: Vec<u32>,
    /// Since when no call has been open.
    between_calls: Option<Nanos>,
}

impl WriteMonitor {
    /// Begins to sample the process `agent` and its descendants, which work in `root`.
    pub fn watch(&mut self, disk: Arc<dyn Disk>, agent: &Agent, root: &Path) {
        let mut duty = locked(&self.shared.0);
        if let Duty::Watch(watch) = &mut *duty
            && watch.agent.pid == agent.pid
            && (watch.between_calls.is_none() || !watch.jobs.is_empty())
        {
            watch.between_calls = None;
            drop(duty);
            return self.quicken();
        }
        *duty = Duty::Watch(Box::new(ProcessWatch {
            began: disk.now(),
            stirred: disk.now(),
            disk,
            agent: agent.clone(),
            root: root.to_owned(),
            measured: None,
            runs_tool: false,
            saw_tool: None,
            jobs: Vec::new(),
            between_calls: None,
        }));
        self.shared.1.notify_one();
        if !self.has_thread {
            let shared = self.shared.clone();
            self.has_thread = std::thread::Builder::new()
                .spawn(move || run(&shared))
                .is_ok();
        }
    }

    /// Goes back to frequent samples at once. After a save they must tell whether a tool was writing
    /// just then, or began only a moment later.
    pub fn quicken(&self) {
        if let Duty::Watch(watch) = &mut *locked(&self.shared.0) {
            let now = watch.disk.now();
            if watch.pause(now) > SAMPLE_EVERY {
                self.shared.1.notify_one();
            }
            watch.stirred = now;
        }
    }

    /// Counts a job's process and its descendants among the agent's.
    pub fn add_job(&self, pid: u32) {
        if let Duty::Watch(watch) = &mut *locked(&self.shared.0)
            && !watch.jobs.contains(&pid)
        {
            watch.jobs.push(pid);
            if let Some((meter, _)) = &mut watch.measured {
                meter.adopt(pid);
            }
        }
    }

    /// Goes on for jobs and hooks alone, and after a while takes fewer samples.
    pub fn relax(&self) {
        if let Duty::Watch(watch) = &mut *locked(&self.shared.0) {
            watch.between_calls.get_or_insert(watch.disk.now());
        }
    }

    /// From when on there are samples of the job with this pid, if there are any.
    pub fn watches_job_since(&self, pid: u32) -> Option<Nanos> {
        match &*locked(&self.shared.0) {
            Duty::Watch(watch) if watch.jobs.contains(&pid) => {
                Some(watch.measured.as_ref()?.1.start())
            }
            _ => None,
        }
    }

    /// Stops sampling, and forgets the samples.
    pub fn rest(&self) {
        *locked(&self.shared.0) = Duty::Rest;
    }

    /// Takes a sample now, and returns all so far. `None` if there are none.
    pub fn samples(&self) -> Option<Arc<Samples>> {
        let Duty::Watch(watch) = &mut *locked(&self.shared.0) else {
            return None;
        };
        watch.measured.as_ref()?;
        watch.sample();
        Some(watch.measured.as_ref()?.1.clone())
    }

    pub fn is_watching(&self, agent: u32) -> bool {
        matches!(&*locked(&self.shared.0), Duty::Watch(watch) if watch.agent.pid == agent)
    }

    /// Whether the agent has been seen to run a command since `time`.
    pub fn has_seen_tool_since(&self, time: Nanos) -> bool {
        // The command may have come and gone since the last sample.
        self.samples();
        matches!(&*locked(&self.shared.0), Duty::Watch(watch) if watch.saw_tool > Some(time))
    }

    /// Whether the agent is watched and runs no command, as while it waits for approval.
    pub fn sees_no_tool(&self) -> bool {
        let duty = locked(&self.shared.0);
        matches!(&*duty, Duty::Watch(watch) if watch.measured.is_some() && !watch.runs_tool)
    }
}

impl Drop for WriteMonitor {
    fn drop(&mut self) {
        *locked(&self.shared.0) = Duty::End;
        self.shared.1.notify_one();
    }
}

fn run((duty, changed): &(Mutex<Duty>, Condvar)) {
    loop {
        let waited = changed.wait_while(locked(duty), |duty| matches!(duty, Duty::Rest));
        let Ok(mut duty) = waited else { return };
        let Duty::Watch(watch) = &mut *duty else {
            return;
        };
        let now = watch.disk.now();
        let age = now.since(watch.began).max(watch.began.since(now));
        let pause = if age < FIRST_SAMPLE_AFTER {
            FIRST_SAMPLE_AFTER
        } else if watch.sample().is_none() {
            *duty = Duty::Rest;
            continue;
        } else {
            watch.pause(now)
        };
        drop(changed.wait_timeout(duty, pause));
    }
}

impl ProcessWatch {
    /// How long to wait for the next sample.
    fn pause(&self, now: Nanos) -> Duration {
        let last_active = self.saw_tool.unwrap_or_default().max(self.stirred);
        let is_idle = now.since(last_active) > IDLE_AFTER;
        let is_long_between_calls = self
            .between_calls
            .is_some_and(|since| now.since(since) > ONLY_JOBS_AFTER);
        if is_idle && self.jobs.is_empty() {
            SAMPLE_IDLE_EVERY
        } else if is_long_between_calls || now.since(last_active) > ONLY_JOBS_AFTER {
            SAMPLE_JOBS_EVERY
        } else {
            SAMPLE_EVERY
        }
    }

    /// Takes one sample. Returns `None` if the agent has ended, or cannot be measured.
    fn sample(&mut self) -> Option<()> {
        let Some((meter, samples)) = &mut self.measured else {
            let mut meter = self
                .disk
                .write_meter(self.agent.pid, self.agent.clock, &self.root)?;
            self.jobs.iter().for_each(|&pid| meter.adopt(pid));
            self.measured = Some((meter, Samples::starting_at(self.disk.now()).into()));
            return Some(());
        };
        let start = self.disk.now();
        let sample = meter.sample()?;
        let end = self.disk.now();
        self.runs_tool = sample.runs_tool;
        self.saw_tool = self.saw_tool.max(sample.runs_tool.then_some(start));
        Arc::make_mut(samples).add(Span { start, end }, sample);
        Some(())
    }
}
