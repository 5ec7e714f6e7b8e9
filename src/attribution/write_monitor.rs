//! A thread that notes when the agent's processes write, for as long as a call is open.
//!
//! A file that was saved while they wrote nothing was not saved by them. The thread also asks for
//! such a save to be recorded at once, in case the tool goes on to change the same file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant, SystemTime};

use crate::disk::{WriteMeter, Writing, Written, locked};
use crate::model::Nanos;
use crate::shell::is_test_or_build;

const SAMPLE_EVERY: Duration = Duration::from_millis(10);
/// While no command runs, as in a long wait for approval, the samples thin out.
const SAMPLE_IDLE_EVERY: Duration = Duration::from_millis(50);
const IDLE_AFTER: Duration = Duration::from_secs(10);
/// A call that ends sooner costs no sample at all.
const FIRST_SAMPLE_AFTER: Duration = Duration::from_millis(2);
/// A save is recorded once this many samples have shown no writing.
const QUIET_SAMPLES: u32 = 4;
/// After this many saves in one call, some program is writing all the time, and only every few
/// seconds is recorded.
const PROMPT_SAVES: u32 = 20;
const LATER_SAVES_EVERY: Duration = Duration::from_secs(5);

pub type RecordSave = Arc<dyn Fn() + Send + Sync>;

/// It runs no thread until it first watches, and that one sleeps between calls.
#[derive(Default)]
pub struct WriteMonitor {
    shared: Arc<(Mutex<Duty>, Condvar)>,
    has_thread: bool,
    record_save: Option<RecordSave>,
}

#[derive(Default)]
enum Duty {
    #[default]
    Idle,
    Watch(Box<Watch>),
    End,
}

struct Watch {
    agent: u32,
    root: PathBuf,
    began: Instant,
    /// `None` until the first sample, and after the agent has ended.
    meter: Option<WriteMeter>,
    /// The time of the first sample and of the last.
    covered: Option<(Nanos, Nanos)>,
    /// The stretches between two samples in which something was written.
    busy: Vec<(Nanos, Nanos, Writing)>,
    /// The inodes that commands have had open for writing, each with the latest time it may have been.
    outputs: HashMap<u64, Nanos>,
    saves: Saves,
}

/// Follows the watcher's count of writes to files.
struct Saves {
    count: Option<Arc<AtomicU64>>,
    seen: u64,
    quiet_samples: u32,
    /// One has come while the agent was quiet, and is not recorded yet.
    is_pending: bool,
    recorded: u32,
    last_recorded: Instant,
}

impl WriteMonitor {
    pub fn on_save(&mut self, record_save: RecordSave) {
        self.record_save = Some(record_save);
    }

    /// `save_count` grows with each write to a file in the workspace.
    pub fn watch(&mut self, agent: u32, root: &Path, save_count: Option<Arc<AtomicU64>>) {
        let mut duty = locked(&self.shared.0);
        if matches!(&*duty, Duty::Watch(watch) if watch.agent == agent) {
            return;
        }
        *duty = Duty::Watch(Box::new(Watch {
            agent,
            root: root.to_owned(),
            began: Instant::now(),
            meter: None,
            covered: None,
            busy: Vec::new(),
            outputs: HashMap::new(),
            saves: Saves {
                seen: save_count.as_ref().map_or(0, |count| count.load(Relaxed)),
                count: save_count,
                quiet_samples: 0,
                is_pending: false,
                recorded: 0,
                last_recorded: Instant::now(),
            },
        }));
        self.shared.1.notify_one();
        if !self.has_thread {
            let (shared, record_save) = (self.shared.clone(), self.record_save.clone());
            let thread =
                std::thread::Builder::new().spawn(move || run(&shared, record_save.as_ref()));
            self.has_thread = thread.is_ok();
        }
    }

    pub fn rest(&self) {
        *locked(&self.shared.0) = Duty::Idle;
    }

    /// Takes a sample now, so that the answers that follow reach up to this moment.
    pub fn catch_up(&self) {
        if let Duty::Watch(watch) = &mut *locked(&self.shared.0)
            && watch.meter.is_some()
        {
            watch.sample();
        }
    }

    /// Whether a command had this inode open for writing at `time`, or has had since.
    pub fn was_output(&self, inode: u64, time: Nanos) -> bool {
        let Duty::Watch(watch) = &*locked(&self.shared.0) else {
            return false;
        };
        watch
            .outputs
            .get(&inode)
            .is_some_and(|&until| time <= until)
    }

    /// What was written from `start` to `end`, at most. `None` if that was not watched.
    pub fn writing_between(&self, start: Nanos, end: Nanos) -> Option<Writing> {
        let Duty::Watch(watch) = &*locked(&self.shared.0) else {
            return None;
        };
        let (first, _) = watch
            .covered
            .filter(|&(first, last)| first - SAMPLE_EVERY <= start && start <= last)?;
        let from_start = watch.busy.partition_point(|&(_, until, _)| until < start);
        let mut total = Writing::default();
        total.all.hidden = start < first;
        total.outside_builds.hidden = start < first;
        for (_, _, writing) in watch.busy[from_start..]
            .iter()
            .take_while(|(since, ..)| *since <= end)
        {
            total.all.add(writing.all);
            total.outside_builds.add(writing.outside_builds);
            total.runs_tool |= writing.runs_tool;
            total.top_bytes += writing.top_bytes;
        }
        Some(total)
    }
}

impl Drop for WriteMonitor {
    // The thread is not joined, since it may be the one that drops the session.
    fn drop(&mut self) {
        *locked(&self.shared.0) = Duty::End;
        self.shared.1.notify_one();
    }
}

fn run((duty, changed): &(Mutex<Duty>, Condvar), record_save: Option<&RecordSave>) {
    loop {
        let waited = changed.wait_while(locked(duty), |duty| matches!(duty, Duty::Idle));
        let Ok(mut duty) = waited else { return };
        let Duty::Watch(watch) = &mut *duty else {
            return;
        };
        if watch.began.elapsed() < FIRST_SAMPLE_AFTER {
            drop(duty);
            std::thread::sleep(FIRST_SAMPLE_AFTER);
            continue;
        }
        let Some(writing) = watch.sample() else {
            *duty = Duty::Idle;
            continue;
        };
        let must_record = watch.saves.are_due(writing);
        let is_idle = !writing.runs_tool && watch.began.elapsed() > IDLE_AFTER;
        drop(duty);
        if let Some(record_save) = record_save.filter(|_| must_record) {
            record_save();
        }
        std::thread::sleep(if is_idle {
            SAMPLE_IDLE_EVERY
        } else {
            SAMPLE_EVERY
        });
    }
}

impl Watch {
    /// Returns `None` if the agent has ended.
    fn sample(&mut self) -> Option<Writing> {
        let now = || Nanos::from(SystemTime::now());
        let (Some(meter), Some((first, last))) = (&mut self.meter, self.covered) else {
            self.meter = Some(WriteMeter::start(self.agent, &self.root, is_test_or_build)?);
            self.covered = Some((now(), now()));
            return Some(Writing::default());
        };
        let before_sample = now();
        // A file that is closed by now may still have been written since the last sample.
        let earlier_outputs = meter.outputs();
        let writing = meter.sample()?;
        for inode in earlier_outputs.into_iter().chain(meter.outputs()) {
            self.outputs.insert(inode, now());
        }
        if writing.all != Written::default() || writing.top_bytes > 0 {
            self.busy.push((last, now(), writing));
        }
        self.covered = Some((first, before_sample));
        Some(writing)
    }
}

impl Saves {
    /// Takes in one sample. Returns whether the workspace should be recorded now.
    fn are_due(&mut self, writing: Writing) -> bool {
        let count = self.count.as_ref().map_or(0, |count| count.load(Relaxed));
        let has_new = std::mem::replace(&mut self.seen, count) != count;
        self.quiet_samples = if writing.all.dirtied {
            0
        } else {
            self.quiet_samples + 1
        };
        // An event may lag behind the tool's write that caused it.
        if has_new && self.quiet_samples > 1 {
            self.is_pending = true;
            self.quiet_samples = 1;
        }
        let may_record =
            self.recorded < PROMPT_SAVES || self.last_recorded.elapsed() > LATER_SAVES_EVERY;
        if !self.is_pending || self.quiet_samples < QUIET_SAMPLES || !may_record {
            return false;
        }
        self.is_pending = false;
        self.recorded += 1;
        self.last_recorded = Instant::now();
        true
    }
}
