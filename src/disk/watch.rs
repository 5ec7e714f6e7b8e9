//! The system's file events.
//!
//! Events arrive on another thread, some time after the change. So a drain touches a file in the
//! store, the cookie, and waits for that event. Linux's queue is ordered, so every earlier change
//! has then been seen. On macOS and Windows that is only likely.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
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
/// Where events may be late anyway, a sweep is better than a long wait.
const LATE_DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

pub struct SystemWatcher {
    root: PathBuf,
    watches: Mutex<Watches>,
    inbox: Arc<Inbox>,
    cookie: Cookie,
}

#[cfg_attr(
    not(all(test, target_os = "linux")),
    expect(dead_code, reason = "each system uses one kind")
)]
enum Cookie {
    /// A file that has no name any more. On Linux, a write to it still raises an event.
    Unnamed(std::fs::File),
    /// A fresh file in this folder each time. macOS tells of a write only when the file is closed,
    /// and merges the events of one name.
    FreshIn(PathBuf),
}

struct Watches {
    notify: notify::RecommendedWatcher,
    folders: BTreeSet<RelPath>,
    trusted_devices: HashMap<u64, bool>,
    /// A folder could not be watched, or no cookie comes, so the hints will never be complete again.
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
    /// What the name of the cookie that is awaited starts with.
    cookie_name: String,
    cookies_seen: u64,
    /// An event has come from the workspace, so its file system raises them.
    is_proven: bool,
    /// With one recursive watch, the folders whose events count. The others are not recorded.
    wanted: Option<HashSet<RelPath>>,
}

impl SystemWatcher {
    /// On Linux, watches only a local file system. A network mount would pass the trial, since it
    /// tells of this machine's writes, but it is silent about those of others.
    #[cfg(target_os = "linux")]
    pub fn start(root: &Path, store: &Path, on_save: OnSave) -> Option<Self> {
        let is_reliable = system::reports_every_change(root) && system::events_arrive(root).ok()?;
        is_reliable.then(|| Self::by_folder(root, store, on_save))?
    }

    #[cfg(not(target_os = "linux"))]
    pub fn start(root: &Path, store: &Path, on_save: OnSave) -> Option<Self> {
        cfg!(any(target_os = "macos", windows)).then(|| Self::recursive(root, store, on_save))?
    }

    /// A watcher with an ordered queue, and a watch for each folder.
    #[cfg(target_os = "linux")]
    fn by_folder(root: &Path, store: &Path, on_save: OnSave) -> Option<Self> {
        let mut builder = tempfile::Builder::new();
        let (file, path) = builder
            .prefix("cookie-")
            .tempfile_in(store)
            .ok()?
            .into_parts();
        let events = Events {
            cookie_name: path.file_name()?.to_str()?.into(),
            is_proven: true,
            ..Events::default()
        };
        Self::new(root, events, Cookie::Unnamed(file), &path, on_save)
    }

    /// A watcher whose events may be late, with one watch for the whole workspace.
    #[cfg(any(test, not(target_os = "linux")))]
    fn recursive(root: &Path, store: &Path, on_save: OnSave) -> Option<Self> {
        let events = Events {
            wanted: Some(HashSet::new()),
            ..Events::default()
        };
        let watcher = Self::new(root, events, Cookie::FreshIn(store.into()), store, on_save)?;
        let result = locked(&watcher.watches)
            .notify
            .watch(root, RecursiveMode::Recursive);
        result.ok().map(|()| watcher)
    }

    /// A watcher that so far watches only `cookie_place`.
    fn new(
        root: &Path,
        events: Events,
        cookie: Cookie,
        cookie_place: &Path,
        on_save: OnSave,
    ) -> Option<Self> {
        let inbox = Arc::new(Inbox {
            events: Mutex::new(events),
            changed: Condvar::new(),
            on_save,
        });
        let handler = {
            let inbox = inbox.clone();
            let root = root.to_owned();
            move |event| inbox.receive(event, &root)
        };
        // A write through mmap shows only as a close.
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default()
            .with_follow_symlinks(false)
            .with_event_kinds(kinds);
        let mut notify = notify::RecommendedWatcher::new(handler, config).ok()?;
        notify
            .watch(cookie_place, RecursiveMode::NonRecursive)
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
            cookie,
        })
    }

    /// Touches the cookie, and returns how long its event may take.
    fn send_cookie(&mut self, number: u64) -> std::io::Result<Duration> {
        match &mut self.cookie {
            Cookie::Unnamed(file) => {
                file.rewind()?;
                file.write_all(b".")?;
                Ok(DRAIN_TIMEOUT)
            }
            Cookie::FreshIn(folder) => {
                let name = format!("cookie-{}-{number}-", std::process::id());
                locked(&self.inbox.events).cookie_name.clone_from(&name);
                tempfile::Builder::new().prefix(&name).tempfile_in(folder)?;
                Ok(LATE_DRAIN_TIMEOUT)
            }
        }
    }

    /// Takes all events up to now. Returns `None` if the cookie does not come back.
    fn take_events(&mut self) -> Option<Hints> {
        let (cookies_before, lost_before) = {
            let events = locked(&self.inbox.events);
            (events.cookies_seen, events.some_lost)
        };
        let timeout = self.send_cookie(cookies_before).ok()?;
        // A new overflow may have swallowed the cookie, so it ends the wait too.
        let keep_waiting = |events: &mut Events| {
            events.cookies_seen == cookies_before && events.some_lost == lost_before
        };
        let events = locked(&self.inbox.events);
        let (mut events, _) = self
            .inbox
            .changed
            .wait_timeout_while(events, timeout, keep_waiting)
            .ok()?;
        if events.cookies_seen == cookies_before {
            let is_deaf = cookies_before == 0 && !events.some_lost;
            drop(events);
            locked(&self.watches).incomplete |= is_deaf;
            // The cookie may yet arrive, and would be taken for the next one.
            return None;
        }
        let paths = std::mem::take(&mut events.paths);
        let some_lost = std::mem::take(&mut events.some_lost);
        if some_lost || !events.is_proven || paths.contains_key(RelPath::ROOT) {
            return Some(Hints::Anywhere);
        }
        Some(Hints::At(paths))
    }
}

impl Watcher for SystemWatcher {
    fn watch(&self, folder: &RelPath, device: u64) -> bool {
        if let Some(wanted) = &mut locked(&self.inbox.events).wanted {
            wanted.insert(folder.clone());
            return false;
        }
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

    fn may_be_late(&self) -> bool {
        matches!(self.cookie, Cookie::FreshIn(_))
    }

    fn drain(&mut self) -> Option<Hints> {
        let hints = self.take_events()?;
        if self.may_be_late() {
            return Some(hints);
        }
        let mut watches = locked(&self.watches);
        match &hints {
            // A folder that was moved or replaced has lost its watches.
            Hints::At(paths) if !watches.folders.is_empty() => {
                for path in paths.keys() {
                    watches.forget(path);
                }
                Some(hints)
            }
            _ => {
                watches.folders.clear();
                Some(Hints::Anywhere)
            }
        }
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

impl Events {
    fn is_cookie(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        !self.cookie_name.is_empty() && name.starts_with(self.cookie_name.as_bytes())
    }
}

impl Inbox {
    fn receive(&self, event: notify::Result<notify::Event>, root: &Path) {
        let mut events = locked(&self.events);
        let Some(event) = event.ok().filter(|event| !event.need_rescan()) else {
            events.some_lost = true;
            self.changed.notify_one();
            return;
        };
        let is_recursive = events.wanted.is_some();
        if event.paths.iter().any(|path| events.is_cookie(path)) {
            if is_recursive {
                // A fresh cookie raises several events, and counts once.
                events.cookie_name.clear();
            }
            if is_recursive || matches!(event.kind, EventKind::Modify(ModifyKind::Data(_))) {
                events.cookies_seen += 1;
                self.changed.notify_one();
            }
            return;
        }
        let inside = event
            .paths
            .iter()
            .filter_map(|path| RelPath::within(root, path));
        let is_save = match event.kind {
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(_)) => true,
            // Only Linux tells when a writer is done with a file. Elsewhere any write has to count.
            EventKind::Create(_) | EventKind::Modify(_) | EventKind::Any => is_recursive,
            _ => false,
        };
        let now = Nanos::from(SystemTime::now());
        for path in inside {
            events.is_proven = true;
            let wanted = events.wanted.as_ref();
            if wanted.is_some_and(|folders| !folders.contains(path.parent_bytes())) {
                continue;
            }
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::samples::path;

    #[test]
    fn a_recursive_watch_keeps_only_the_events_of_recorded_folders() {
        let top = tempfile::tempdir().unwrap();
        let top = system::canonical(top.path()).unwrap();
        let (root, store) = (top.join("root"), top.join("store"));
        for folder in [&root, &store, &root.join("src"), &root.join("ignored")] {
            fs::create_dir(folder).unwrap();
        }
        let (sender, saves) = std::sync::mpsc::channel();
        let on_save: OnSave = Arc::new(move |path| drop(sender.send(path.clone())));
        let watcher = SystemWatcher::recursive(&root, &store, on_save).unwrap();
        watcher.watch(&path("src"), 0);
        let raise = |name: &str| {
            let event = notify::Event::new(EventKind::Any).add_path(root.join(name));
            watcher.inbox.receive(Ok(event), &root);
        };
        assert!(watcher.may_be_late());
        raise("ignored/a");
        raise("src/a");
        let events = locked(&watcher.inbox.events);
        assert!(events.is_proven);
        assert_eq!(saves.try_iter().collect::<Vec<_>>(), [path("src/a")]);
        assert_eq!(events.paths.keys().collect::<Vec<_>>(), [&path("src/a")]);
    }
}
