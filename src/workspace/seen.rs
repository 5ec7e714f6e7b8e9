//! A difference that a sweep found, with the evidence for when and how it came about.

use std::collections::HashSet;

use crate::disk::{Kind, Nanos, SECOND, Stat};
use crate::entry::{Caveat, Change, Entry, short};

pub struct Seen {
    pub change: Change,
    /// The entry's ctime; its parent's if it is gone.
    pub changed: Nanos,
    identity: u64,
    stamp: u64,
    /// The birth time of an inode that was never captured and has no other name.
    stranger_born: Option<Nanos>,
}

impl Seen {
    pub fn new(change: Change, stat: Option<&Stat>, changed: Nanos, familiar: bool) -> Self {
        let (identity, stamp) = stat.map_or((0, 0), |stat| (short(stat.identity()), short(stat.key())));
        let stranger = stat.filter(|stat| !familiar && (stat.links == 1 || stat.kind == Kind::Folder));
        Self { change, changed, identity, stamp, stranger_born: stranger.and_then(|stat| stat.born) }
    }

    /// Whether the entry has only come into scope or left it, untouched since the file clock read `since`.
    pub fn is_only_rescoped(&self, since: Nanos) -> bool {
        // A time in whole seconds may have been rounded down.
        let untouched = self.changed + if self.changed % SECOND == 0 { 2 * SECOND } else { 0 } < since;
        match (&self.change.before, &self.change.after) {
            (Entry::Skipped { stamp: stamp @ 1.., .. }, after) if !after.is_absent() => *stamp == self.stamp,
            (Entry::Skipped { .. }, after) => !after.is_absent() && untouched,
            (before, Entry::Skipped { .. }) => !before.is_absent() && untouched,
            _ => false,
        }
    }
}

/// Marks what was moved, since the file clock read `since`, from a place that is not captured.
pub fn mark_only_copies(sorted: &mut [Seen], since: Nanos) {
    let left_behind = |seen: &Seen| match seen.change.before {
        Entry::Skipped { identity: identity @ 1.., .. } if identity != seen.identity => Some(identity),
        _ => None,
    };
    let vanished = HashSet::<_>::from_iter(sorted.iter().filter_map(left_behind));
    let replaced = HashSet::<_>::from_iter(sorted.iter().filter_map(|seen| seen.change.before.object()));
    let mut folders = HashSet::new();
    for seen in sorted {
        let Change { path, before, after, .. } = &seen.change;
        // Born before the call and renamed in it: it came from an ignored folder or from outside the root.
        let from_afar = before.is_absent()
            && seen.stranger_born.is_some_and(|born| born < since && since <= seen.changed)
            && after.object().is_none_or(|object| !replaced.contains(&object));
        if !after.is_absent() && (vanished.contains(&seen.identity) || from_afar || folders.contains(path.split().0)) {
            if after.is_folder() {
                folders.insert(path.clone());
            }
            seen.change.caveat = Some(Caveat::OnlyCopy);
        }
    }
}
