//! One operation's hold on a session, and the order in which its work reaches the disk.
//!
//! An operation puts objects in the store, appends events, and may ask for files to be written.
//! None of that counts until [`Transaction::commit`]. No operation flushes anything itself.

mod joint;
mod reader;
mod recorder;
mod resident;
mod shared;

pub use reader::Reader;
pub use recorder::Recorder;
pub use resident::{Config, Exclusive, Loaded};
pub use shared::Shared;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::apply::{Journal, Writer, apply, journal, roll_back};
use crate::attribution::HeadStart;
use crate::disk::FlushBatch;
use crate::error::{Error, ErrorKind, Result};
use crate::home::Location;
use crate::home::{note_activity, worktree_above};
use crate::log::event::{Body, Clock, Header, RolledBack};
use crate::log::{self, Log, RunningJob, State};
use crate::model::{
    Change, Entry, EventSeq, Joint, Micros, Notice, NoticeKind, RelPath, Tree, path_to_text,
};
use crate::settings::Settings;
use crate::store::{self, Store};

pub struct Transaction<'a> {
    location: &'a Location,
    config: &'a Config,
    loaded: Loaded,
    file_work: Option<FileWork>,
    /// Files and folders in the store that must be durable as soon as its objects.
    to_flush: BTreeSet<PathBuf>,
    flush: Flush,
    /// Set while a call begins whose tool may be running already. Each scan then heeds it.
    pub head_start: Option<HeadStart>,
    lock: Exclusive<'a>,
}

/// Builds the events that tell of some writes, given the time at which the last write was done.
pub type EventsAfterWriting = Box<dyn FnOnce(Micros) -> Vec<Body>>;

/// Writing in the workspace, which always happens under a journal.
struct FileWork {
    journal: Journal,
    journal_bytes: Vec<u8>,
    direction: Direction,
}

/// When the last events of a transaction become durable.
#[derive(Clone, Copy, PartialEq)]
enum Flush {
    Now,
    /// With those of the next transaction that flushes.
    Later,
}

enum Direction {
    Apply(EventsAfterWriting),
    RollBack,
}

/// A transaction that has just begun.
struct Begun<'a> {
    transaction: Transaction<'a>,
    /// The leftover journal of an operation in several workspaces, with its bytes. The transaction
    /// must not be used before that is settled, which takes all their locks.
    cut_off: Option<(Journal, Vec<u8>)>,
}

impl Begun<'_> {
    fn cut_off_joint(&self) -> Option<Joint> {
        self.cut_off.as_ref()?.0.joint.clone()
    }
}

impl<'a> Transaction<'a> {
    /// Catches up with other processes, and settles whatever a crash has cut off in this workspace
    /// alone.
    fn begin(
        location: &'a Location,
        config: &'a Config,
        mut lock: Exclusive<'a>,
    ) -> Result<Begun<'a>> {
        let loaded = lock.resident.check_out(location, config)?;
        let mut transaction = Self {
            location,
            config,
            loaded,
            file_work: None,
            to_flush: BTreeSet::new(),
            flush: Flush::Now,
            head_start: None,
            lock,
        };
        if transaction.log().header().is_none() {
            // A new session gets its header at once, so that it has a name during its first
            // snapshot.
            transaction.write_out(None, Flush::Later)?;
        }
        let cut_off = transaction.recover()?;
        Ok(Begun {
            transaction,
            cut_off,
        })
    }

    /// Rolls back the operation of a leftover journal, unless its event reached the log. Returns
    /// the journal instead if the operation spans several workspaces.
    fn recover(&mut self) -> Result<Option<(Journal, Vec<u8>)>> {
        let disk = self.location.disk();
        let Some(journal_bytes) = journal::read(disk, &self.location.folder)? else {
            return Ok(None);
        };
        // A journal that cannot be decoded was never flushed, so none of its steps was taken.
        let journal = Journal::decode(
            &journal_bytes,
            disk.folds_names(&self.location.root),
            self.state().own_writes.intended_journal,
        );
        let unfinished = match journal {
            Some(journal) if journal.joint.is_some() => return Ok(Some((journal, journal_bytes))),
            journal => journal.filter(|journal| !self.has_logged(journal)),
        };
        let rollback = unfinished.map(|journal| FileWork {
            journal,
            journal_bytes,
            direction: Direction::RollBack,
        });
        // Even without a rollback the log is flushed, since only the log will then tell that the
        // operation happened.
        self.write_out(rollback, Flush::Now)?;
        journal::remove(disk, &self.location.folder)?;
        Ok(None)
    }

    /// Whether the log tells how the journal's operation ended.
    fn has_logged(&self, journal: &Journal) -> bool {
        journal.seq < self.state().next_seq
    }

    /// Makes the operation's work count, and releases the lock.
    ///
    /// The files and the events that tell of them count together or not at all. What was appended
    /// before them may stay in either case. After a failed flush, the next operation finds out
    /// which case it is.
    pub fn commit(mut self) -> Result<()> {
        let file_work = self.file_work.take();
        let has_journal = file_work.is_some();
        if let Err(error) = self.write_out(file_work, self.flush) {
            if has_journal && !error.is_failed_flush() {
                // The workspace may be half written. Beginning again rolls that back, before
                // anyone else gets the lock.
                drop(self.loaded);
                let _ = Self::begin(self.location, self.config, self.lock);
            }
            return Err(error);
        }
        if has_journal {
            // The operation has happened. If the journal stays, the next operation removes it.
            let _ = journal::remove(self.location.disk(), &self.location.folder);
        }
        self.release();
        Ok(())
    }

    /// Keeps the session's data for the next operation, and releases the lock.
    fn release(mut self) {
        let mut open_calls = self.state().calls.open.iter();
        if open_calls.all(|call| call.begin.is_read_only()) {
            // Only a job's processes can be followed, or the host's own.
            let has_process = |job: &RunningJob| {
                job.processes().next().is_some() || job.in_host_until().is_some()
            };
            let (calls, now) = (&self.state().calls, self.location.disk().now());
            if calls.writing_jobs().any(has_process)
                || calls.aftermath.covers(now)
                || calls.awaiting_events(now).is_some()
            {
                self.lock.resident.monitor.relax();
            } else {
                self.lock.resident.monitor.rest();
                self.lock.resident.saves.rest();
            }
        }
        self.lock.resident.check_in(self.loaded);
    }

    /// Makes what has been appended so far durable, whatever becomes of the rest.
    pub fn commit_so_far(&mut self) -> Result<()> {
        self.write_out(None, Flush::Now)
    }

    /// The one order of writes and flushes. A crash may come between any two lines, so each stage
    /// is durable before the next one relies on it.
    fn write_out(&mut self, file_work: Option<FileWork>, flush: Flush) -> Result<()> {
        self.write_ahead(file_work.as_ref())?;

        // 5. The files and their folders, before the events that say they were written.
        if let Some(work) = file_work {
            for event in self.write_files_durably(&work.journal, work.direction)? {
                self.append(event)?;
            }
            self.loaded.log.write_staged()?;
        }

        // 6. The events, before the caller hears of success.
        if flush == Flush::Now {
            self.loaded.log.flush()?;
        }
        Ok(())
    }

    /// The stages that come before any file in the workspace is written.
    fn write_ahead(&mut self, file_work: Option<&FileWork>) -> Result<()> {
        let location = self.location;
        let disk = location.disk();

        // 1. A new session's folder, before the log in it.
        if self.log().header().is_none() {
            disk.flush_upwards(&location.folder).map_err(Error::flush)?;
            self.loaded.log.write_header(new_header(location))?;
        }

        // 2. The objects and the mirrors of git, before the events that name them.
        self.loaded.store.flush()?;
        self.flush_mirrors()?;
        self.loaded.log.write_staged()?;

        if let Some(work) = file_work {
            // 3. The record of what the files hold now, before they are overwritten.
            self.loaded.log.flush()?;
            // 4. The journal, before the first step. A leftover one is written again, since its
            //    writer may have died before the flush, or seen it fail.
            journal::write_and_flush(disk, &location.folder, &work.journal_bytes)?;
        }
        Ok(())
    }

    /// Logs `events` in one frame, and flushes it.
    fn log_durably(&mut self, events: Vec<Body>) -> Result<()> {
        for event in events {
            self.append(event)?;
        }
        self.write_out(None, Flush::Now)
    }

    fn flush_mirrors(&mut self) -> Result<()> {
        let disk = self.location.disk();
        let paths = std::mem::take(&mut self.to_flush);
        let batch = FlushBatch::new(disk, paths.len());
        for path in paths {
            if let Some(stat) = disk.stat(&path)? {
                batch.add(path, &stat).map_err(Error::flush)?;
            }
        }
        batch.finish().map_err(Error::flush)
    }

    /// Has the commit flush these files and folders of the store, before the events.
    pub fn flush_with_objects(&mut self, paths: BTreeSet<PathBuf>) {
        self.to_flush.extend(paths);
    }

    /// Returns the events that tell what was done.
    fn write_files_durably(&self, journal: &Journal, direction: Direction) -> Result<Vec<Body>> {
        let rescue_folder = journal.rescue_folder(&self.location.folder);
        let writer = Writer {
            rescue_folder: &rescue_folder,
            disk: self.location.disk(),
            root: &self.location.root,
            store: self.store(),
            unstored: &journal.unstored,
        };
        match direction {
            Direction::Apply(events) => {
                let root = self.reader().tree_or_blank().get(RelPath::ROOT);
                apply(&writer, journal, &root)?;
                let mut events = events(self.now());
                for event in &mut events {
                    self.add_new_inodes(event);
                }
                Ok(events)
            }
            Direction::RollBack => {
                let left = roll_back(&writer, journal)?;
                let mut events = vec![Body::RolledBack(RolledBack { left })];
                let copies = writer.disk.list(&rescue_folder)?;
                events.extend(copies.iter().map(|copy| Body::Warning(rescued(copy))));
                Ok(events)
            }
        }
    }

    /// What was written lies in other inodes than the versions that it was made from. What was
    /// renamed has another stamp.
    fn add_new_inodes(&self, event: &mut Body) {
        let Body::Written(written) = event else {
            return;
        };
        let Location { home, root, .. } = self.location;
        let stat_of = |change: &Change| {
            let place = (!change.after.is_absent()).then(|| change.path.under(root))?;
            home.disk().stat(&place).ok()?
        };
        let stats = home.disk().map(&written.changes, 256, stat_of);
        for (change, stat) in written.changes.iter_mut().zip(stats) {
            let Some(stat) = stat else { continue };
            change.after = match change.after.why_skipped() {
                Some(why) => Entry::skipped(why, &stat, change.after.stamp().is_some()),
                None => std::mem::take(&mut change.after).with_clues(&stat),
            };
        }
    }

    /// Ends an operation that has failed with `error`. It writes nothing in the workspace.
    ///
    /// If the request was only refused, the events appended so far are kept. So until an operation
    /// can no longer refuse, it appends only what it has observed.
    pub fn end_with_error(mut self, error: &Error) {
        if matches!(
            error.kind(),
            ErrorKind::Io | ErrorKind::Damaged | ErrorKind::NewerFormat
        ) {
            // The failure may have come in the middle of a scan, so nothing in memory is kept.
            self.loaded.store.abandon_batch();
            return;
        }
        // The request was refused. What was observed on the way is true all the same, and keeping
        // it saves the next operation from loading and sweeping everything.
        self.file_work = None;
        self.skip_flush();
        let _ = self.commit();
    }

    /// Lets the commit return before the log is flushed, for an operation with nothing to lose.
    pub fn skip_flush(&mut self) {
        self.flush = Flush::Later;
    }

    /// Adds an event in memory, for the commit to write. The state and the known tree show it at
    /// once.
    pub fn append(&mut self, body: Body) -> Result<EventSeq> {
        debug_assert!(self.file_work.is_none(), "the journal names the next event");
        if let Body::Observed(logged) | Body::Written(logged) = &body {
            self.loaded.scanner.apply_changes(logged);
        }
        self.loaded.log.stage(body)
    }

    /// Has the commit take the journal's steps, and then append `events`. Append nothing after
    /// this.
    pub fn schedule_writes(&mut self, journal: Journal, events: EventsAfterWriting) -> Result<()> {
        let journal_bytes = journal.encode()?;
        self.file_work = Some(FileWork {
            journal,
            journal_bytes,
            direction: Direction::Apply(events),
        });
        Ok(())
    }

    /// Logs what the settings files say of the scope, if that is news. The turn that follows cannot
    /// narrow it.
    pub fn pin_scope(&mut self) -> Result<()> {
        let scope = self.lock.resident.settings.scope();
        if scope != self.state().files.scope {
            self.append(Body::Scope(scope))?;
        }
        Ok(())
    }

    /// The session as it stands, for code that only looks.
    pub fn reader(&self) -> Reader<'_> {
        Reader::new(
            self.location,
            self.config,
            &self.loaded,
            &self.lock.resident,
        )
    }

    /// The scanner and the other parts that observe the workspace.
    pub fn recorder(&mut self) -> Recorder<'_> {
        Recorder::new(&mut self.loaded, &mut self.lock.resident)
    }

    pub fn location(&self) -> &'a Location {
        self.location
    }

    pub fn settings(&self) -> &Settings {
        self.lock.resident.settings.values()
    }

    pub fn log(&self) -> &Log {
        &self.loaded.log
    }

    pub fn state(&self) -> &State {
        self.loaded.log.state()
    }

    pub fn store(&self) -> &Store {
        &self.loaded.store
    }

    pub fn store_mut(&mut self) -> &mut Store {
        &mut self.loaded.store
    }

    /// The known tree. It is `None` until the workspace is observed, and if no files are recorded.
    pub fn tree(&self) -> Option<&Tree> {
        self.loaded.scanner.tree()
    }

    pub fn now(&self) -> Micros {
        self.location.disk().now().micros()
    }

    /// Call this before logging a turn, a call or an undo. Should the clock have been set back, the
    /// session then still counts as the one that was last active.
    pub fn note_activity(&mut self) -> Result<()> {
        let known = self.state().activity.clock_offset;
        let offset = note_activity(&self.location.home, &self.location.root, known);
        if offset != known {
            self.append(Body::Clock(Clock { offset }))?;
        }
        Ok(())
    }
}

/// Tells of a copy that a rollback has made.
fn rescued(copy: &Path) -> Notice {
    let message = format!(
        "a file that looked half written was rolled back after an interruption; if you had edited \
         it, your version is {}",
        copy.display()
    );
    Notice::new(NoticeKind::RollbackIncomplete, message)
}

fn new_header(location: &Location) -> Header {
    Header {
        log_version: log::VERSION,
        store_version: store::VERSION,
        id: location.id.clone(),
        root: path_to_text(&location.root),
        worktree_above: worktree_above(location.disk(), &location.root),
    }
}
