//! What a process keeps of a session between operations, and the lock that guards it.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use crate::attribution::WriteMonitor;
use crate::disk::{Access, OnSave, ProcessBound, locked};
use crate::error::{Error, Result};
use crate::git::WatchCache;
use crate::home::Location;
use crate::home::{Presence, Queue, Reservation, SessionLock, worktree_above};
use crate::log::Log;
use crate::log::event::Body;
use crate::protocol::record::Progress;
use crate::scan::{SaveRecorder, Scanner};
use crate::settings::{LiveSettings, Settings};
use crate::store::Store;

/// How long a wait for the lock lasts before the embedder hears of it.
const TELL_OF_WAIT_AFTER: Duration = Duration::from_secs(1);

pub type ProgressFn = Arc<dyn Fn(Progress) + Send + Sync>;

pub type WaitFn = Arc<dyn Fn(&str) + Send + Sync>;

/// What the embedder chose when it opened the session.
#[derive(Clone)]
#[expect(clippy::struct_excessive_bools, reason = "each is an option")]
pub struct Config {
    pub settings: Settings,
    pub watch: bool,
    /// A call's end looks everywhere, whatever the watcher says.
    pub sweeps_after_calls: bool,
    pub auto_gc: bool,
    pub snapshots_in_steps: bool,
    /// All that changes while a tool runs for less than this is taken to be its work.
    pub quick_tool: Duration,
    pub on_wait: Option<WaitFn>,
    pub on_progress: Option<ProgressFn>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            settings: Settings::default(),
            watch: true,
            sweeps_after_calls: false,
            auto_gc: true,
            snapshots_in_steps: false,
            quick_tool: quick_tool(),
            on_wait: None,
            on_progress: None,
        }
    }
}

/// A quarter of a second. Tests set the variable, so that their results do not depend on how busy
/// the machine is.
fn quick_tool() -> Duration {
    let millis = std::env::var("TURNBACK_QUICK_TOOL_MS").ok();
    Duration::from_millis(millis.and_then(|millis| millis.parse().ok()).unwrap_or(250))
}

/// What a process keeps of a session for as long as it has it open.
pub struct Resident {
    pub settings: LiveSettings,
    pub presence: Presence,
    pub monitor: WriteMonitor,
    pub saves: SaveRecorder,
    /// As the last operation left it. After a failure it is `None`, and is read from the disk
    /// again.
    loaded: Option<Loaded>,
    /// This comes last, so that it is dropped last.
    reservation: Option<Reservation>,
}

impl Resident {
    pub fn new(location: &Location, config: &Config) -> Result<Self> {
        Ok(Self {
            settings: LiveSettings::new(
                location.home.settings_file(),
                &location.root,
                &config.settings,
            )?,
            presence: Presence::new(location.home.shared_disk(), &location.folder),
            monitor: WriteMonitor::default(),
            saves: SaveRecorder::new(location.home.shared_disk()),
            loaded: None,
            reservation: None,
        })
    }

    /// Takes out the session's data, brought up to date with what other processes have logged.
    pub fn check_out(&mut self, location: &Location, config: &Config) -> Result<Loaded> {
        if let Some(mut loaded) = self.loaded.take()
            && loaded.catch_up()?
        {
            return Ok(loaded);
        }
        let mut loaded = Loaded::open(location, config.watch.then(|| self.saves.listener()))?;
        loaded.catch_up()?;
        Ok(loaded)
    }

    /// Keeps the session's data for the next operation. It must agree with the disk.
    pub fn check_in(&mut self, mut loaded: Loaded) {
        loaded.store.close_packs();
        self.loaded = Some(loaded);
    }

    /// Makes the next operation read everything from the disk again.
    pub fn forget(&mut self) {
        self.loaded = None;
    }
}

/// Fails in a forked child. Its lock would be the parent's too, and so keep neither of them out.
pub fn refuse_if_inherited(resident: &ProcessBound<Mutex<Resident>>) -> Result<()> {
    if resident.is_inherited() {
        let message = "this session was opened before a fork; open it again in the child";
        return Err(Error::invalid(message));
    }
    Ok(())
}

/// Keeps all other threads and processes out of a session.
pub struct Exclusive<'a> {
    _across_processes: SessionLock,
    pub resident: MutexGuard<'a, Resident>,
}

impl<'a> Exclusive<'a> {
    /// Waits for the session, and reads the settings again. Makes the session's folder if need be.
    /// If it `is_announced`, a first snapshot that is taken in steps makes way for it.
    pub fn acquire(
        location: &Location,
        resident: &'a ProcessBound<Mutex<Resident>>,
        is_announced: bool,
        on_wait: Option<&WaitFn>,
    ) -> Result<Self> {
        refuse_if_inherited(resident)?;
        let mut place_in_queue = None;
        let mut announce = || {
            if is_announced && place_in_queue.is_none() {
                place_in_queue = Queue::join(location.disk(), &location.folder);
            }
        };
        let mut resident = resident.try_lock().ok().unwrap_or_else(|| {
            announce();
            locked(resident)
        });
        loop {
            let reservation = match &mut resident.reservation {
                Some(reservation) => reservation,
                none => {
                    let reservation = Reservation::take(location.disk(), &location.folder)?;
                    let _ = location.home.hide_from_copiers();
                    none.insert(reservation)
                }
            };
            // A simulation has one thread, so nobody waits there.
            if location.disk().is_parallel() && !reservation.is_free()? {
                announce();
                if let Some(tell) = on_wait
                    && !reservation.becomes_free_within(TELL_OF_WAIT_AFTER)?
                {
                    tell(&reservation.holder(location.disk()));
                }
            }
            if let Some(lock) = reservation.lock(location.disk())? {
                resident.settings.refresh(location.disk());
                return Ok(Self {
                    _across_processes: lock,
                    resident,
                });
            }
            // Someone has deleted the session's folder, so the session starts afresh.
            resident.presence = Presence::new(location.home.shared_disk(), &location.folder);
            resident.loaded = None;
            resident.reservation = None;
        }
    }
}

/// A session's log, and what is kept in memory in step with it.
pub struct Loaded {
    pub log: Log,
    pub store: Store,
    pub scanner: Scanner,
    pub git_cache: WatchCache,
}

impl Loaded {
    fn open(location: &Location, on_save: Option<OnSave>) -> Result<Self> {
        let Location {
            home, root, folder, ..
        } = location;
        let log = Log::open(home.shared_disk(), folder, Access::Ensure)?;
        let worktree_above = match log.header() {
            Some(header) => header.worktree_above,
            None => worktree_above(home.disk(), root),
        };
        Ok(Self {
            log,
            git_cache: WatchCache::default(),
            store: Store::open(home.shared_disk(), folder, &[]),
            scanner: Scanner::new(
                home.shared_disk(),
                root,
                worktree_above,
                home.path(),
                folder,
                on_save,
            ),
        })
    }

    /// Returns false if the log has been replaced, so that everything must be opened again.
    fn catch_up(&mut self) -> Result<bool> {
        let is_same_log = self.log.catch_up(|event| match &event.body {
            Body::Baseline(_) => self.scanner.set_tree(None),
            Body::Observed(logged) | Body::Written(logged) => {
                self.scanner.apply_foreign_changes(logged);
            }
            _ => {}
        })?;
        self.store.reset_to(&self.log.state().store.packs);
        Ok(is_same_log)
    }
}
