//! What the threads of one sweep share: its inputs, and what they have found so far.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use super::focus::Focus;
use super::ignore_rules::IgnoreRules;
use super::moved_out::MovedOut;
use super::policy::Policy;
use super::repository::Repositories;
use super::request::ScanRequest;
use super::stat_cache::{Record, StatCache};
use crate::disk::{Disk, Folder, Watcher, locked};
use crate::model::{Entry, Nanos, RelPath, Sighting, Stat, Tree};
use crate::store::Store;

pub struct Sweep<'a> {
    pub disk: &'a dyn Disk,
    pub root: &'a Path,
    pub store: &'a Store,
    pub tree: &'a Tree,
    pub cache: &'a StatCache,
    pub policy: Policy<'a>,
    /// The policy from the start of the turn, if the settings have changed since.
    pub earlier_policy: Option<Policy<'a>>,
    /// The recorded entries that calls have moved out of the scope.
    pub moved_out: &'a MovedOut,
    pub repositories: &'a Repositories,
    pub watcher: Option<&'a dyn Watcher>,
    pub request: &'a ScanRequest<'a>,
    pub now: Nanos,
    /// The stat cache will be written anew, so it needs every record and not only the new ones.
    pub rewrites_cache: bool,
    /// How much of the budget is left for files that are new to the wider scope.
    pub room: AtomicU64,
    pub found: Mutex<Found>,
}

#[derive(Default)]
pub struct Found {
    pub sightings: Vec<Sighting>,
    pub records: Vec<Record>,
    /// Paths that were recorded against the rules. The next scan decides on them again.
    pub provisional: Vec<RelPath>,
    /// Paths that can change without raising a file event.
    pub unwatched: Vec<RelPath>,
    /// The entries that were decided on and that only the wider scope takes in, with the size of
    /// each file.
    pub wider: Vec<(RelPath, Option<u64>)>,
    /// The folders that were walked, if file events may be late. Each stat is from before the listing.
    pub folders: Vec<(RelPath, Stat)>,
    /// A file that has other names has changed.
    pub hard_link_changed: bool,
}

/// The folder whose entries are being looked at.
pub struct OpenFolder<'a> {
    pub path: &'a RelPath,
    pub handle: &'a dyn Folder,
    pub stat: Stat,
    pub ignore_rules: &'a IgnoreRules<'a>,
    /// The rules are as they were when the scope of its known entries was decided.
    pub same_rules: bool,
    /// It has so many entries that changes to new ignored ones are not followed.
    pub is_crowded: bool,
}

/// One name in a folder that is to be looked at.
pub struct Item<'a> {
    pub name: &'a [u8],
    /// What the log says is there.
    pub known: &'a Entry,
    /// Whether the folder holds this name, if that is known already.
    pub is_listed: Option<bool>,
    pub focus: Option<&'a Focus>,
}

impl Item<'_> {
    pub fn is_forced(&self) -> bool {
        self.focus.is_some_and(|focus| focus.forced)
    }
}

/// What an item turned out to be.
#[derive(Clone, Copy, Default)]
pub struct Finding {
    pub class: Class,
    /// It was recorded against the rules.
    pub is_provisional: bool,
    /// It is a folder with this stat, which the walk must enter to learn its class.
    pub to_enter: Option<Stat>,
    /// Its part of the folder's shortcut. `None` if the entry has changed, or if its stat would
    /// not show the next change.
    pub shortcut_part: Option<u64>,
}

/// An entry reduced to what the rules decide: absent, a file or link, a folder, or skipped and why.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Class(pub u8);

impl Class {
    pub const ABSENT: Self = Self(0);

    pub fn of(entry: &Entry) -> Self {
        match entry {
            Entry::Absent => Self::ABSENT,
            Entry::File { .. } | Entry::Link { .. } => Self(1),
            Entry::Folder { .. } => Self(2),
            Entry::Skipped { why, folder, .. } => Self(4 + 2 * *why as u8 + u8::from(*folder)),
        }
    }
}

impl Sweep<'_> {
    /// Caches an inode's fingerprint, unless its stat is too recent to be trusted.
    pub fn cache_inode(&self, stat: &Stat, fingerprint: u64) {
        if !stat.is_recent(self.now) {
            self.cache_value(stat.identity(), fingerprint);
        }
    }

    pub fn cache_value(&self, key: u64, value: u64) {
        if self.rewrites_cache || self.cache.get(key) != Some(value) {
            locked(&self.found).records.push(Record { key, value });
        }
    }

    pub fn note_folder(&self, path: &RelPath, stat: Stat) {
        if self.watcher.is_some_and(Watcher::may_be_late) {
            locked(&self.found).folders.push((path.clone(), stat));
        }
    }

    /// Notes that an item of the folder `parent` is now `after`, if that is news.
    pub fn report(
        &self,
        parent: &RelPath,
        item: &Item,
        after: Entry,
        stat: Option<&Stat>,
        changed_at: Nanos,
    ) -> Class {
        let class = Class::of(&after);
        let has_new_clues =
            after.is_recorded() && stat.is_some_and(|stat| item.known.has_outdated_clues(stat));
        if after == *item.known && !has_new_clues {
            return class;
        }
        let path = parent.join(item.name);
        if item.known.is_folder() && !after.is_folder() {
            self.report_all_below(&path, &after.unlisted_child(), changed_at);
        }
        let sighting = Sighting::new(path, item.known.clone(), after, stat.copied(), changed_at);
        let mut found = locked(&self.found);
        found.hard_link_changed |= stat.is_some_and(|stat| stat.is_file() && stat.links > 1);
        found.sightings.push(sighting);
        class
    }

    /// Notes that everything known below `folder` is now `after`.
    pub fn report_all_below(&self, folder: &RelPath, after: &Entry, changed_at: Nanos) {
        let sightings = self.tree.below(folder).map(|(path, before)| {
            Sighting::new(path, before.clone(), after.clone(), None, changed_at)
        });
        locked(&self.found).sightings.extend(sightings);
    }
}
