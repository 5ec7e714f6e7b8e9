//! A thread that has each saved file recorded at once while a call is open.
//!
//! Otherwise a save that the tool goes on to overwrite would be lost, since the scan at the call's
//! end sees only the tool's version.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use super::save_poll::SavePoll;
use crate::disk::{Disk, OnSave, locked};
use crate::model::{Nanos, RelPath};

/// While no file is saved, what raises no file events is looked at this often.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// Where no event says that a writer is done, it is given this long.
pub const SETTLE: Duration = Duration::from_millis(100);
/// More saves than this at one time are a tool's. The rest of them wait for the call's end.
const MAX_WAITING: usize = 256;
/// After so many versions of one file, some program is writing it all the time. From then on it is
/// recorded only every few seconds.
const PROMPT_VERSIONS: u32 = 20;
const LATER_VERSIONS_EVERY: Duration = Duration::from_secs(5);

/// Records the saved paths. It is also called with none, now and then.
pub type RecordSaves = Arc<dyn Fn(&BTreeSet<RelPath>) + Send + Sync>;

/// Has saved files recorded while a call is open. Its thread starts with the first call and sleeps between calls.
pub struct SaveRecorder {
    shared: Arc<Inbox>,
    /// It is handed to the thread when that starts.
    record: Option<RecordSaves>,
    /// Finds the saves whose events are late, or never come.
    pub poll: SavePoll,
    /// Goes round the whole workspace, where no events come at all. That takes far longer.
    pub wide_poll: SavePoll,
}

struct Inbox {
    disk: Arc<dyn Disk>,
    duty: Mutex<Duty>,
    changed: Condvar,
}

enum Duty {
    Rest,
    Record(Queue),
    End,
}

/// The saves since the first of the open calls began.
#[derive(Default)]
struct Queue {
    /// Nothing is recorded before this time.
    from: Nanos,
    /// How long the first of some saves waits to be recorded.
    settle: Duration,
    waiting: BTreeSet<RelPath>,
    /// How many versions of each path have been recorded, and when the last one was.
    recorded: HashMap<RelPath, (u32, Nanos)>,
}

impl Queue {
    fn add(&mut self, path: &RelPath, now: Nanos) {
        let is_due = self.recorded.get(path).is_none_or(|&(count, last)| {
            count < PROMPT_VERSIONS || now.since(last) >= LATER_VERSIONS_EVERY
        });
        if is_due && self.waiting.len() < MAX_WAITING {
            if self.waiting.is_empty() {
                self.from = self.from.max(now + self.settle);
            }
            self.waiting.insert(path.clone());
        }
    }

    fn take(&mut self, now: Nanos) -> BTreeSet<RelPath> {
        for path in &self.waiting {
            let (count, last) = self.recorded.entry(path.clone()).or_default();
            (*count, *last) = (*count + 1, now);
        }
        std::mem::take(&mut self.waiting)
    }
}

impl SaveRecorder {
    pub fn new(disk: Arc<dyn Disk>) -> Self {
        let inbox = Inbox {
            disk,
            duty: Mutex::new(Duty::Rest),
            changed: Condvar::new(),
        };
        Self {
            shared: Arc::new(inbox),
            record: None,
            poll: SavePoll::default(),
            wide_poll: SavePoll::default(),
        }
    }

    pub fn record_with(&mut self, record: RecordSaves) {
        self.record = Some(record);
    }

    /// What a watcher calls for each save.
    pub fn listener(&self) -> OnSave {
        let inbox = self.shared.clone();
        Arc::new(move |path| {
            if let Duty::Record(queue) = &mut *locked(&inbox.duty) {
                queue.add(path, inbox.disk.now());
                inbox.changed.notify_one();
            }
        })
    }

    /// Records saves from now on. The first ones wait for `delay`, so that a short call costs
    /// nothing. `are_events_exact` says that an event comes just when a writer is done.
    pub fn start(&mut self, delay: Duration, are_events_exact: bool) {
        let mut duty = locked(&self.shared.duty);
        if matches!(*duty, Duty::Rest) {
            *duty = Duty::Record(Queue {
                from: self.shared.disk.now() + delay,
                settle: if are_events_exact {
                    Duration::ZERO
                } else {
                    SETTLE
                },
                ..Queue::default()
            });
            self.shared.changed.notify_one();
        }
        // A simulation has one thread.
        if self.shared.disk.is_parallel()
            && let Some(record) = self.record.take()
        {
            let inbox = self.shared.clone();
            // Without the thread, the call's end still records the last version of each file.
            let _ = std::thread::Builder::new().spawn(move || inbox.run(&record));
        }
    }

    pub fn rest(&mut self) {
        (self.poll, self.wide_poll) = Default::default();
        *locked(&self.shared.duty) = Duty::Rest;
    }
}

impl Drop for SaveRecorder {
    // The thread is not joined, since it may be the one that drops the session.
    fn drop(&mut self) {
        *locked(&self.shared.duty) = Duty::End;
        self.shared.changed.notify_one();
    }
}

impl Inbox {
    fn run(&self, record: &RecordSaves) {
        let mut look_every = LOOK_EVERY;
        while let Some(paths) = self.next(look_every) {
            let began = self.disk.now();
            record(&paths);
            if paths.is_empty() {
                // A large target takes long to look at. Keep that to a small part of the time.
                let took = self.disk.now().since(began);
                look_every = LOOK_EVERY.max(took.saturating_mul(20));
            }
        }
    }

    /// Waits until something is to be recorded. Returns `None` when the session is dropped.
    fn next(&self, look_every: Duration) -> Option<BTreeSet<RelPath>> {
        let mut duty = locked(&self.duty);
        let mut has_waited_long = false;
        loop {
            let now = self.disk.now();
            let pause = match &mut *duty {
                Duty::End => return None,
                Duty::Rest => {
                    duty = self.changed.wait(duty).ok()?;
                    has_waited_long = false;
                    continue;
                }
                Duty::Record(queue) if now < queue.from => queue.from.since(now),
                Duty::Record(queue) if has_waited_long || !queue.waiting.is_empty() => {
                    return Some(queue.take(now));
                }
                Duty::Record(_) => look_every,
            };
            let (woken, result) = self.changed.wait_timeout(duty, pause).ok()?;
            duty = woken;
            has_waited_long = result.timed_out() && pause == look_every;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::samples::path;

    #[test]
    fn a_file_that_is_written_all_the_time_does_not_hold_up_another_ones_save() {
        let mut queue = Queue::default();
        let mut is_recorded = |name, seconds| {
            let now = Nanos(0) + Duration::from_secs(seconds);
            queue.add(&path(name), now);
            !queue.take(now).is_empty()
        };
        assert!((0..PROMPT_VERSIONS).all(|_| is_recorded("busy", 1)));
        assert!(!is_recorded("busy", 2) && is_recorded("source", 2));
        assert!(is_recorded("busy", 6) && !is_recorded("busy", 7));
    }
}
