//! All that the processes of one simulated machine share, and the faults that can hit them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::panic::Location;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::volume::{Inode, Volume};
use crate::disk::interface::Lock;
use crate::model::{Nanos, RelPath};

/// A place in the source that syncs or flushes.
pub type FlushSite = &'static Location<'static>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, arbitrary::Arbitrary)]
pub enum Fault {
    /// The process dies, perhaps in the middle of a write. What it wrote stays pending.
    Kill,
    /// A change fails for lack of space; a write falls short.
    Full { lasting: bool },
    /// Any call fails. A failed flush forgets the file's pending writes, so the next one falsely
    /// succeeds.
    Broken { lasting: bool },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Call {
    Reads,
    Frees,
    Allocates,
}

#[derive(Clone, Copy)]
pub struct Armed {
    pub process: usize,
    pub fault: Fault,
    /// How many of the calls that the fault can hit come first.
    pub after: u32,
    pub struck: bool,
}

#[derive(Clone)]
pub struct Held {
    pub inode: Inode,
    pub handle: usize,
    pub process: usize,
    pub lock: Lock,
}

/// A handle that may write.
#[derive(Clone)]
pub struct OpenForWriting {
    pub inode: Inode,
    pub handle: usize,
    pub process: usize,
    pub keeps_others_out: bool,
}

/// How a simulated machine delivers file events.
#[derive(Clone)]
#[cfg_attr(not(test), expect(dead_code, reason = "the fuzzer has no events"))]
pub enum Events {
    /// Its queue is ordered, but always overflows. So every look is a whole sweep.
    Overflowing,
    /// They may be late. These have arrived.
    Late(BTreeMap<RelPath, Nanos>),
}

/// What another program does between two calls of a process.
#[derive(Clone)]
pub struct Interlude {
    pub process: usize,
    /// How many calls come first.
    pub after: u32,
    pub act: Arc<dyn Fn() + Send + Sync>,
}

#[derive(Clone)]
pub struct World {
    pub volume: Volume,
    pub alive: Vec<bool>,
    pub handles: usize,
    pub calls: u64,
    /// `None` if the machine has no file events.
    pub events: Option<Events>,
    pub locks: Vec<Held>,
    pub writers: Vec<OpenForWriting>,
    pub armed: Option<Armed>,
    pub interludes: Vec<Interlude>,
    pub flushes: Arc<Mutex<Flushes>>,
}

/// The flushes made on a disk and on its forks.
#[derive(Default)]
pub struct Flushes {
    pub seen: BTreeSet<FlushSite>,
    /// How many were full flushes, and not only syncs.
    pub full: usize,
    /// This one reports success and does nothing.
    pub dropped: Option<FlushSite>,
}

impl World {
    pub fn kill(&mut self, process: usize) {
        self.alive[process] = false;
        self.locks.retain(|held| held.process != process);
    }

    pub fn live_writers(&self) -> impl Iterator<Item = &OpenForWriting> {
        let writers = self.writers.iter();
        writers.filter(|writer| self.alive[writer.process])
    }

    /// Counts one call of `process`, and returns the interludes that come before it. They wait
    /// while others are kept out of a file.
    pub fn due_interludes(&mut self, process: usize) -> Vec<Interlude> {
        if self.interludes.is_empty() {
            return Vec::new();
        }
        let must_wait = self.live_writers().any(|writer| writer.keeps_others_out);
        let is_due = |interlude: &mut Interlude| {
            if interlude.process != process {
                return false;
            }
            let is_due = interlude.after == 0 && !must_wait;
            interlude.after = interlude.after.saturating_sub(1);
            is_due
        };
        self.interludes.extract_if(.., is_due).collect()
    }

    /// Lets a call through, or gives the fault that hits it.
    pub fn admit(&mut self, process: usize, call: Call) -> Result<(), Fault> {
        self.calls += 1;
        self.volume.wait(Duration::from_micros(20));
        let Some(armed) = self.armed.as_mut().filter(|armed| armed.process == process) else {
            return Ok(());
        };
        // Dying before a read leaves the same state as dying before the next change.
        let (can_hit, lasting) = match armed.fault {
            Fault::Kill => (call != Call::Reads, false),
            Fault::Full { lasting } => (call == Call::Allocates, lasting),
            Fault::Broken { lasting } => (true, lasting),
        };
        if !can_hit || (armed.struck && !lasting) {
            return Ok(());
        } else if armed.after > 0 {
            armed.after -= 1;
            return Ok(());
        }
        armed.struck = true;
        let fault = armed.fault;
        if fault == Fault::Kill {
            self.kill(process);
        }
        Err(fault)
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Kill => Self::other("the process is dead"),
            Fault::Full { .. } => io::ErrorKind::StorageFull.into(),
            Fault::Broken { .. } => Self::new(io::ErrorKind::TimedOut, "input/output error"),
        }
    }
}
