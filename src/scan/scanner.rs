//! What a process knows of the workspace between scans, and where each scan has to look.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::focus::Focus;
use super::folder_stats::FolderStats;
use super::moved_out::MovedOut;
use super::policy::Policy;
use super::repository::Repositories;
use super::request::{Reach, ScanRequest};
use super::rules::Rules;
use super::stat_cache::StatCache;
use super::sweep::{Found, Sweep};
use super::walk::walk_root;
use crate::disk::{Disk, Hints, OnSave, Watcher, locked};
use crate::error::Result;
use crate::log::event::ChangeSet;
use crate::model::{Entry, Nanos, Notice, Rank, RelPath, Sighting, Stat, Tree};
use crate::store::Store;

/// How many paths that raise no events are checked on every call. The rest wait for the turn's end.
const MAX_UNWATCHED: usize = 64;
/// Events come late when there are many. After more than this, late ones are not relied on.
const MAX_LATE_HINTS: usize = 256;

/// When the last file event came for each of some paths.
type EventTimes = BTreeMap<RelPath, Nanos>;

/// What the watcher's hints rely on. If either changes, the next scan looks everywhere.
#[derive(Clone, Copy, PartialEq)]
struct WatchBasis {
    root_identity: u64,
    rules_fingerprint: u64,
}

/// The rules of one scan.
pub struct ScanRules<'a> {
    pub current: &'a Rules,
    /// Those from the start of the turn, if the settings have changed since.
    pub earlier: Option<&'a Rules>,
    /// How much of the budget is left for files that are new to the wider scope.
    pub room: u64,
}

pub struct Scanner {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    store_folder: PathBuf,
    /// turnback's home folder, if it lies in the workspace.
    home: Option<RelPath>,
    /// The baseline with every logged change. `None` until it is needed.
    tree: Option<Tree>,
    cache: StatCache,
    repositories: Repositories,
    /// What a watcher tells of each save. `None` if no watcher is wanted.
    on_save: Option<OnSave>,
    watcher: Option<Box<dyn Watcher>>,
    /// The last attempt to start a watcher has failed.
    lacks_events: bool,
    /// Set while the watcher has missed nothing since the last scan.
    watched: Option<WatchBasis>,
    /// What stands in for the events that may be late.
    folder_stats: FolderStats,
    /// The next scan looks at these, whatever the watcher says.
    to_check: BTreeSet<RelPath>,
    /// What the last scan found that only the wider scope takes in.
    wider: HashSet<RelPath>,
}

impl Scanner {
    /// `worktree_above` says how far up the top of a git worktree is, if the root lies inside one.
    pub fn new(
        disk: Arc<dyn Disk>,
        root: &Path,
        worktree_above: Option<usize>,
        home: &Path,
        store_folder: &Path,
        on_save: Option<OnSave>,
    ) -> Self {
        let home = match RelPath::within(root, home) {
            // A home that is the root itself still keeps its sessions out.
            Some(home) if home.is_root() => Some(home.join(b"sessions")),
            home => home,
        };
        Self {
            disk,
            root: root.to_owned(),
            store_folder: store_folder.to_owned(),
            home,
            tree: None,
            cache: StatCache::default(),
            repositories: Repositories::new(root, worktree_above),
            on_save,
            watcher: None,
            lacks_events: false,
            watched: None,
            folder_stats: FolderStats::default(),
            to_check: BTreeSet::new(),
            wider: HashSet::new(),
        }
    }

    pub fn tree(&self) -> Option<&Tree> {
        self.tree.as_ref()
    }

    /// Starts again from `tree`, or from knowing nothing.
    pub fn set_tree(&mut self, tree: Option<Tree>) {
        self.tree = tree;
        self.watched = None;
    }

    pub fn set_cache(&mut self, cache: StatCache) {
        self.cache = cache;
    }

    /// Updates the known tree with what this process has found or written.
    pub fn apply_changes(&mut self, logged: &ChangeSet) {
        if let Some(tree) = &mut self.tree {
            tree.set_all(logged.entries());
        }
    }

    /// Updates the known tree with entries that are not logged as changes.
    pub fn apply_entries(&mut self, entries: &[(RelPath, Entry)]) {
        if let Some(tree) = &mut self.tree {
            tree.set_all(entries.iter().map(|(path, entry)| (path, entry)));
        }
    }

    /// Updates the known tree with a first snapshot, whose changes are not logged one by one.
    pub fn apply_snapshot(&mut self, sightings: &[Sighting]) {
        if let Some(tree) = &mut self.tree {
            tree.set_all(sightings.iter().map(|found| (&found.path, &found.after)));
        }
    }

    /// Updates the known tree with what another process has logged. That process may follow other
    /// rules, so the next scan checks these paths.
    pub fn apply_foreign_changes(&mut self, logged: &ChangeSet) {
        self.apply_changes(logged);
        if self.follows_events() {
            self.to_check
                .extend(logged.entries().map(|(path, _)| path.clone()));
        }
    }

    /// Has the next scan look at these, even if no file event comes for them.
    pub fn check_next_time(&mut self, paths: Vec<RelPath>) {
        self.to_check.extend(paths);
    }

    /// Whether a watcher tells of every change, and in time.
    pub fn is_watching(&self) -> bool {
        self.follows_events() && !self.has_late_events()
    }

    /// Whether the next scan may go by file events, be they late or not.
    pub fn follows_events(&self) -> bool {
        self.watched.is_some()
    }

    fn has_late_events(&self) -> bool {
        self.watcher.as_deref().is_some_and(Watcher::may_be_late)
    }

    /// What git has checked out at the root.
    pub fn git_head(&self) -> Option<String> {
        let known = self.repositories.get(RelPath::ROOT);
        let repository = known.or_else(|| self.repositories.read(&*self.disk, RelPath::ROOT))?;
        repository.facts.head()
    }

    /// The folders in which a scan has come across a repository.
    pub fn repository_tops(&self) -> BTreeSet<RelPath> {
        self.repositories.tops()
    }

    /// Whether git tracks something in `folder`.
    pub fn tracks_folder(&self, folder: &RelPath) -> bool {
        let mut tops = folder.ancestors().chain([RelPath::default()]);
        let repository = tops.find_map(|top| self.repositories.get(&top));
        repository.is_some_and(|repository| repository.tracks(folder, true))
    }

    pub fn notices(&self) -> Vec<Notice> {
        self.repositories.notices()
    }

    /// Returns what differs from the known tree, sorted by path. New bytes go into the store's
    /// open batch.
    ///
    /// The watcher's hints are used up by this. So the caller must pass the result on to
    /// [`Scanner::apply_changes`], or else drop the scanner.
    pub fn scan(
        &mut self,
        store: &Store,
        rules: &ScanRules,
        request: &ScanRequest,
    ) -> Result<Vec<Sighting>> {
        let root = self.disk.stat(&self.root)?.filter(Stat::is_folder);
        let basis = root.map(|stat| WatchBasis {
            root_identity: stat.identity(),
            rules_fingerprint: rules.current.fingerprint(),
        });
        let reach = match request.reach {
            Reach::Declared(_) if self.expects_every_event() => Reach::Changed,
            reach => reach,
        };
        let follows_events = !matches!(reach, Reach::Forced | Reach::Saved(_) | Reach::Declared(_));
        let (mut focus, event_times) = self.focus(reach, request.forced, basis);
        let hints_are_complete = follows_events && !focus.whole && !self.has_late_events();
        // A time in whole seconds cannot place a write that is found late.
        let is_clock_coarse = root.is_some_and(|stat| stat.ctime.at_the_latest() != stat.ctime);
        focus.whole |= follows_events && is_clock_coarse && self.has_late_events();
        focus.whole |= matches!(reach, Reach::EverywhereWithNewScope | Reach::Everywhere);
        if hints_are_complete && !focus.whole && focus.children.is_empty() {
            self.watched = basis;
            return Ok(Vec::new());
        }

        let began = self.disk.now();
        let mut found = self.sweep(store, rules, request, root, &focus, &MovedOut::default())?;
        if request.only_measures {
            return Ok(Vec::new());
        }
        let leads_further = match reach {
            Reach::Declared(paths) => found.hard_link_changed || may_be_half(&found, paths),
            // The other names of a changed file have changed too, and raised no event.
            _ => found.hard_link_changed && follows_events,
        };
        let must_widen = leads_further && !focus.whole;
        let since = request.calls_since;
        let moved_out = since.and_then(|since| MovedOut::find(&found.sightings, since));
        if must_widen || moved_out.is_some() {
            let moved_out = moved_out.unwrap_or_default();
            focus.whole |= must_widen;
            found = self.sweep(store, rules, request, root, &focus, &moved_out)?;
        }

        if focus.whole && self.cache.wants_rewrite() {
            self.cache
                .replace(&*self.disk, &self.store_folder, found.records);
        } else {
            self.cache
                .add(&*self.disk, &self.store_folder, &found.records);
        }
        if focus.whole {
            self.folder_stats = FolderStats::new(found.folders, began);
        }
        if self.watcher.is_some() {
            found.unwatched.sort_by_key(|path| path.as_bytes().len());
            self.to_check
                .extend(found.unwatched.into_iter().take(MAX_UNWATCHED));
            self.to_check.extend(found.provisional);
            if follows_events {
                self.watched = basis;
            }
        }
        self.wider = found.wider.into_iter().map(|(path, _)| path).collect();
        for sighting in &mut found.sightings {
            sighting.is_wider = self.wider.contains(&sighting.path);
            date_by_event(sighting, &event_times);
        }
        if hints_are_complete {
            focus.whole = false;
            for sighting in &mut found.sightings {
                sighting.was_silent = !focus.covers(&sighting.path);
            }
        }
        found
            .sightings
            .sort_unstable_by(|one, other| one.path.cmp(&other.path));
        Ok(found.sightings)
    }

    /// Those of the paths that the last scan was forced to read which only the wider scope takes
    /// in.
    pub fn wider_paths(&self) -> &HashSet<RelPath> {
        &self.wider
    }

    /// The size of each file that only the wider scope would take in, whatever its budget.
    pub fn measure_wider_scope(
        &self,
        store: &Store,
        mut rules: Rules,
    ) -> Result<Vec<(RelPath, u64)>> {
        rules.widen(Some(Rank::LAST), 0);
        let rules = ScanRules {
            current: &rules,
            earlier: None,
            room: 0,
        };
        let request = ScanRequest {
            reach: Reach::EverywhereWithNewScope,
            forced: &BTreeSet::new(),
            calls_since: None,
            may_put_off: &|_| false,
            only_measures: true,
            on_read: &|_| Ok(()),
        };
        let everywhere = Focus {
            whole: true,
            ..Focus::default()
        };
        let root = self.disk.stat(&self.root)?.filter(Stat::is_folder);
        let found = self.sweep(
            store,
            &rules,
            &request,
            root,
            &everywhere,
            &MovedOut::default(),
        )?;
        Ok(found
            .wider
            .into_iter()
            .filter_map(|(path, size)| Some((path, size?)))
            .collect())
    }

    /// Whether a watcher tells of every change, or one that is about to start may.
    fn expects_every_event(&self) -> bool {
        self.on_save.is_some() && !self.lacks_events && !self.has_late_events()
    }

    /// The forced paths, and wherever something may have changed. Also returns when the file events
    /// for those places came.
    fn focus(
        &mut self,
        reach: Reach,
        forced: &BTreeSet<RelPath>,
        basis: Option<WatchBasis>,
    ) -> (Focus, EventTimes) {
        let mut focus = Focus::default();
        for path in forced {
            focus.add(path, true);
        }
        self.to_check.extend(self.repositories.refresh(&*self.disk));
        if let Reach::Saved(paths) = reach {
            for path in paths {
                focus.add(path, false);
            }
        }
        if matches!(reach, Reach::Forced | Reach::Saved(_)) {
            return (focus, EventTimes::new());
        }
        let to_check = std::mem::take(&mut self.to_check);
        if let Reach::Declared(paths) = reach {
            for path in paths.iter().chain(&to_check) {
                focus.add(path, false);
            }
            return (focus, EventTimes::new());
        }
        let Some(hints) = self.take_hints(basis) else {
            focus.whole = true;
            return (focus, EventTimes::new());
        };
        for path in &to_check {
            focus.add(path, false);
        }
        if self.has_late_events() {
            focus.whole |= reach != Reach::Hinted || hints.len() > MAX_LATE_HINTS;
            self.add_late_hints(&hints, &mut focus);
            return (focus, EventTimes::new());
        }
        for path in hints.keys() {
            focus.add(path, false);
        }
        (focus, hints)
    }

    /// Adds the files that have raised events, and whatever the folders' stats point to.
    fn add_late_hints(&self, hints: &EventTimes, focus: &mut Focus) {
        let Some(tree) = self.tree.as_ref().filter(|_| !focus.whole) else {
            focus.whole = true;
            return;
        };
        // Windows raises an event for a folder whenever something in it changes.
        for path in hints.keys().filter(|path| !tree.get(path).is_any_folder()) {
            focus.add(path, false);
        }
        self.folder_stats
            .add_changed(&*self.disk, &self.root, tree, focus);
    }

    /// The watcher's hints, if they are complete. Starts a new watcher where one is needed.
    fn take_hints(&mut self, basis: Option<WatchBasis>) -> Option<EventTimes> {
        // Until this scan has succeeded, the next one cannot rely on hints.
        let earlier = self.watched.take();
        let root_of = |basis: Option<WatchBasis>| basis.map(|basis| basis.root_identity);
        let hints = match &mut self.watcher {
            Some(watcher) if root_of(earlier) == root_of(basis) => watcher.drain(),
            _ => None,
        };
        if self.watcher.as_deref().is_some_and(Watcher::is_incomplete) {
            self.watcher = None;
            self.on_save = None;
            return None;
        }
        if hints.is_none()
            && let Some(on_save) = self.on_save.clone()
        {
            // The old watcher goes first, since the system limits how many there may be.
            self.watcher = None;
            self.watcher = self.disk.watcher(&self.root, &self.store_folder, on_save);
            self.lacks_events = self.watcher.is_none();
        }
        match hints? {
            Hints::At(paths) if basis.is_some() && earlier == basis => Some(paths),
            _ => None,
        }
    }

    fn sweep(
        &self,
        store: &Store,
        rules: &ScanRules,
        request: &ScanRequest,
        root: Option<Stat>,
        focus: &Focus,
        moved_out: &MovedOut,
    ) -> Result<Found> {
        let folds_names = self.disk.folds_names(&self.root);
        let policy = |rules| Policy {
            rules,
            home: self.home.as_ref(),
            folds_names,
        };
        let empty_tree = Tree::default();
        let sweep = Sweep {
            disk: &*self.disk,
            root: &self.root,
            store,
            tree: self.tree.as_ref().unwrap_or(&empty_tree),
            cache: &self.cache,
            policy: policy(rules.current),
            earlier_policy: rules.earlier.map(policy),
            moved_out,
            repositories: &self.repositories,
            watcher: if request.reach == Reach::Forced {
                None
            } else {
                self.watcher.as_deref()
            },
            request,
            now: self.disk.now(),
            rewrites_cache: focus.whole && self.cache.wants_rewrite(),
            room: rules.room.into(),
            found: Mutex::default(),
        };
        walk_root(&sweep, root, focus)?;
        Ok(std::mem::take(&mut locked(&sweep.found)))
    }
}

/// Whether a look at a few paths may have found half of a change: one end of a rename, or one of a
/// file's names. The halves must be logged together. What comes or goes at a `declared` path is a
/// call's, which has declared both ends.
fn may_be_half(found: &Found, declared: &[RelPath]) -> bool {
    found.sightings.iter().any(|sighting| {
        let Sighting {
            path,
            before,
            after,
            ..
        } = sighting;
        let is_other_folder = before.is_folder() && before.identity() != after.identity();
        let came_or_went = before.is_absent() || after.is_absent() || is_other_folder;
        let is_related = |other: &RelPath| path.covers(other) || other.covers(path);
        before.aliases() > 0 || (came_or_went && !declared.iter().any(is_related))
    })
}

/// Gives a removal the time of its file event, or of the event for a folder that went with it.
fn date_by_event(sighting: &mut Sighting, event_times: &EventTimes) {
    if !sighting.dated_by_folder {
        return;
    }
    let of_folder = || {
        let folders = sighting.path.ancestors();
        folders.filter_map(|folder| event_times.get(&folder)).max()
    };
    if let Some(&time) = event_times.get(&sighting.path).or_else(of_folder) {
        // Both come after the removal, and an event may be late.
        sighting.changed_at = sighting.changed_at.min(time);
        sighting.dated_by_folder = false;
    }
}
