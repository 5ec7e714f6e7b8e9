//! The system's file events.
//!
//! Events arrive on another thread, some time after the change. To know that all have arrived, a
//! drain writes to a file of its own, the cookie, and waits for that event. The queue is ordered,
//! so every earlier change has then been seen.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, SystemTime};

use notify::event::{AccessKind, AccessMode, EventKind, ModifyKind};
use notify::{EventKindMask, RecursiveMode, Watcher as _};

use super::interface::{Hints, OnSave, Watcher};
use super::parallel::locked;
use super::system;
use crate::model::{Nanos, RelPath};

/// More hints than this cost as much as a whole sweep.
const MAX_HINTS: usize = 20_000;
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

pub struct SystemWatcher {
    root: PathBuf,
    watches: Mutex<Watches>,
    inbox: Arc<Inbox>,
    /// It has no name on the disk. A write still raises an event, and a kill leaves nothing behind.
    cookie: std::fs::File,
}

struct Watches {
    notify: notify::RecommendedWatcher,
    folders: BTreeSet<RelPath>,
    trusted_devices: HashMap<u64, bool>,
    /// A folder could not be watched, so the hints will never be complete again.
    incomplete: bool,
}

/// Where the thread that receives events leaves them.
struct Inbox {
    events: Mutex<Events>,
    changed: Condvar,
    on_save: OnSave,
}

#[derive(Default)]
struct Events {
    /// Each with the time at which its last event came.
    paths: BTreeMap<RelPath, Nanos>,
    /// The system's queue overflowed, or reported an error.
    some_lost: bool,
    cookies_seen: u64,
}

impl SystemWatcher {
    pub fn start(root: &Path, store: &Path, on_save: OnSave) -> Option<Self> {
        if !system::reports_every_change(root) {
            return None;
        }
        let cookie = tempfile::Builder::new()
            .prefix("cookie-")
            .tempfile_in(store)
            .ok()?;
        let inbox = Arc::new(Inbox {
            events: Mutex::default(),
            changed: Condvar::new(),
            on_save,
        });
        let handler = {
            let inbox = inbox.clone();
            let root = root.to_owned();
            let cookie = cookie.path().to_owned();
            move |event| inbox.receive(event, &root, &cookie)
        };
        // A write through mmap shows only as a close.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default()
            .with_follow_symlinks(false)
            .with_event_kinds(kinds);
        let mut notify = notify::RecommendedWatcher::new(handler, config).ok()?;
        notify
            .watch(cookie.path(), RecursiveMode::NonRecursive)
            .ok()?;
        let watches = Watches {
            notify,
            folders: BTreeSet::new(),
            trusted_devices: HashMap::new(),
            incomplete: false,
        };
        Some(Self {
            root: root.to_owned(),
            watches: Mutex::new(watches),
            inbox,
            cookie: cookie.into_file(),
        })
    }

    /// Takes all events up to now. Returns `None` if the cookie does not come back.
    fn take_events(&mut self) -> Option<Events> {
        let (cookies_before, lost_before) = {
            let events = locked(&self.inbox.events);
            (events.cookies_seen, events.some_lost)
        };
        self.cookie.rewind().ok()?;
        self.cookie.write_all(b".").ok()?;
        // A new overflow may have swallowed the cookie, so it ends the wait too.
        let keep_waiting = |events: &mut Events| {
            events.cookies_seen == cookies_before && events.some_lost == lost_before
        };
        let events = locked(&self.inbox.events);
        let (mut events, _) = self
            .inbox
            .changed
            .wait_timeout_while(events, DRAIN_TIMEOUT, keep_waiting)
            .ok()?;
        if events.cookies_seen == cookies_before {
            // The cookie may yet arrive, and would be taken for the next one.
            return None;
        }
        let emptied = Events {
            cookies_seen: events.cookies_seen,
            ..Events::default()
        };
        Some(std::mem::replace(&mut events, emptied))
    }
}

impl Watcher for SystemWatcher {
    fn watch(&self, folder: &RelPath, device: u64) -> bool {
        let mut watches = locked(&self.watches);
        if watches.incomplete || watches.folders.contains(folder) {
            return false;
        }
        let path = folder.under(&self.root);
        let trusted = watches.trusted_devices.entry(device);
        if !*trusted.or_insert_with(|| system::reports_every_change(&path)) {
            watches.incomplete = true;
            return false;
        }
        let result = watches.notify.watch(&path, RecursiveMode::NonRecursive);
        match result.map_err(|error| error.kind) {
            Ok(()) => {
                watches.folders.insert(folder.clone());
            }
            // It is gone, or cannot be listed either. Its parent's watch tells when that changes.
            Err(notify::ErrorKind::PathNotFound) => {}
            Err(notify::ErrorKind::Io(error))
                if error.kind() == std::io::ErrorKind::PermissionDenied => {}
            Err(_) => watches.incomplete = true,
        }
        true
    }

    fn is_incomplete(&self) -> bool {
        locked(&self.watches).incomplete
    }

    fn drain(&mut self) -> Option<Hints> {
        let events = self.take_events()?;
        let mut watches = locked(&self.watches);
        if events.some_lost
            || events.paths.contains_key(RelPath::ROOT)
            || watches.folders.is_empty()
        {
            watches.folders.clear();
            return Some(Hints::Anywhere);
        }
        // A folder that was moved or replaced has lost its watches.
        for path in events.paths.keys() {
            watches.forget(path);
        }
        Some(Hints::At(events.paths))
    }
}

impl Watches {
    /// Forgets that `top` and the folders below it are watched.
    fn forget(&mut self, top: &RelPath) {
        if !self.folders.contains(top) {
            return;
        }
        let covered: Vec<RelPath> = self
            .folders
            .range::<RelPath, _>(top..)
            .take_while(|folder| folder.as_bytes().starts_with(top.as_bytes()))
            .filter(|folder| top.covers(folder))
            .cloned()
            .collect();
        for folder in &covered {
            self.folders.remove(folder);
        }
    }
}

impl Inbox {
    fn receive(&self, event: notify::Result<notify::Event>, root: &Path, cookie: &Path) {
        let mut events = locked(&self.events);
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            events.some_lost = true;
            self.changed.notify_one();
            return;
        };
        if event.paths.iter().any(|path| path == cookie) {
            if matches!(event.kind, EventKind::Modify(ModifyKind::Data(_))) {
                events.cookies_seen += 1;
                self.changed.notify_one();
            }
            return;
        }
        let inside = event
            .paths
            .iter()
            .filter_map(|path| RelPath::within(root, path));
        let is_save = matches!(
            event.kind,
            EventKind::Access(AccessKind::Close(AccessMode::Write))
                | EventKind::Modify(ModifyKind::Name(_))
        );
        let now = Nanos::from(SystemTime::now());
        for path in inside {
            if is_save && !path.is_root() {
                (self.on_save)(&path);
            }
            events.paths.insert(path, now);
        }
        if events.paths.len() > MAX_HINTS {
            events.paths = BTreeMap::from([(RelPath::default(), now)]);
        }
    }
}
