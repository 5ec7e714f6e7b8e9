//! Saving a call's targets that the known tree does not cover, and logging what became of them.
//!
//! Here a path starts at the top of the file system.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::apply::Inspector;
use crate::disk::{Access, Disk};
use crate::error::Result;
use crate::home::Location;
use crate::log::OpenCall;
use crate::log::beyond::{Beyond, Saved, shown};
use crate::log::event::{Body, Explanation};
use crate::model::hash::fit_json;
use crate::model::{
    Change, Content, Entry, Kind, Nanos, RelPath, SkipReason, Stat, bad_json, sqlite,
};
use crate::scan::is_made_by_a_tool;
use crate::shell::{Extent, Target};
use crate::store::{PutError, Store};
use crate::transaction::Transaction;

/// No file is begun after this long, which leaves time within a hook's limit.
const TIME_LIMIT: Duration = Duration::from_secs(10);
/// A target with more entries is not saved.
const MAX_ENTRIES: usize = 100_000;

/// How much may still be saved for one call.
pub struct Allowance<'a> {
    disk: &'a dyn Disk,
    bytes: u64,
    until: Nanos,
}

impl<'a> Allowance<'a> {
    pub fn new(disk: &'a dyn Disk, bytes: u64) -> Self {
        Self {
            disk,
            bytes,
            until: disk.now() + TIME_LIMIT,
        }
    }

    fn has_time(&self) -> bool {
        self.disk.now() < self.until
    }

    /// Returns whether a file of this size may be saved.
    pub fn take(&mut self, size: u64) -> bool {
        let fits = size <= self.bytes && self.has_time();
        self.bytes -= if fits { size } else { 0 };
        fits
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Listing {
    /// Each with the fingerprint of its stat, if that would show the next change.
    entries: BTreeMap<RelPath, (Entry, Option<u64>)>,
}

pub struct Saver<'a> {
    location: &'a Location,
    store: &'a Store,
    allowance: Allowance<'a>,
    /// The paths that were too large, as results show them.
    pub unsaved: Vec<String>,
}

impl<'a> Saver<'a> {
    pub fn new(location: &'a Location, store: &'a Store, allowance: Allowance<'a>) -> Self {
        Self {
            location,
            store,
            allowance,
            unsaved: Vec::new(),
        }
    }

    /// Returns `None` if there is no target.
    pub fn save(&mut self, targets: &[Target]) -> Result<Option<Saved>> {
        let mut named = BTreeSet::new();
        let mut found = BTreeMap::new();
        let mut too_many = Vec::new();
        for Target { path, extent } in targets {
            let Some(target) =
                RelPath::within(self.location.top(), path).filter(|target| !target.is_root())
            else {
                continue;
            };
            for part in self.with_other_parts(&target) {
                match self.walk(&part, extent, &|_| true) {
                    Some(entries) => found.extend(entries),
                    None => too_many.push(part.clone()),
                }
                named.insert(part);
            }
        }
        if named.is_empty() {
            return Ok(None);
        }
        let mut listing = self.read_all(found, &Listing::default())?;
        for target in too_many {
            self.note_unsaved(&target);
            let stat = self
                .location
                .disk()
                .stat(&target.under(self.location.top()))?;
            listing.entries.extend(stat.map(|stat| {
                (
                    target,
                    (Entry::skipped(SkipReason::Outside, &stat, true), None),
                )
            }));
        }
        let bytes = serde_json::to_vec(&listing).map_err(bad_json)?;
        self.store.put(&bytes)?;
        Ok(Some(Saved {
            targets: named,
            listing: Content::of(&bytes),
            pack: None,
        }))
    }

    fn note_unsaved(&mut self, path: &RelPath) {
        self.unsaved
            .push(shown(&self.location.root_from_top(), path));
    }

    fn with_other_parts(&self, target: &RelPath) -> Vec<RelPath> {
        let main = sqlite::main_file(target);
        let place = main.under(self.location.top());
        let disk = self.location.disk();
        let is_file = matches!(disk.stat(&place), Ok(Some(stat)) if stat.is_file());
        let header = || {
            disk.open(&place, Access::Read)?
                .bytes(0, sqlite::HEADER_SIZE)
        };
        if is_file && header().is_ok_and(|header| sqlite::starts_a_part(&header)) {
            sqlite::parts(&main)
        } else {
            vec![target.clone()]
        }
    }

    /// The stats at and below `target`, in the folders that `enters` accepts. A folder that is not
    /// entered comes with the reason. Returns `None` if there is too much.
    fn walk(
        &self,
        target: &RelPath,
        extent: &Extent,
        enters: &dyn Fn(&RelPath) -> bool,
    ) -> Option<Found> {
        let Location { home, root, .. } = self.location;
        let (disk, top) = (home.disk(), self.location.top());
        let mut found = Found::new();
        let mut waiting = vec![target.under(top)];
        while let Some(place) = waiting.pop() {
            let is_own = place == *root || place == home.path();
            let (Ok(Some(stat)), Some(path), false) =
                (disk.stat(&place), RelPath::within(top, &place), is_own)
            else {
                continue;
            };
            let mut why_not = None;
            if !stat.is_folder() {
                why_not = (!extent.takes_in(path.names())).then_some(SkipReason::Outside);
            } else if !enters(&path) {
                why_not = Some(SkipReason::Outside);
            } else if is_made_by_a_tool(disk, &place) {
                why_not = Some(SkipReason::Ignored);
            } else if let Ok(inside) = disk.list(&place) {
                waiting.extend(inside);
            } else {
                why_not = Some(SkipReason::Unreadable);
            }
            if stat.kind != Kind::Special {
                found.insert(path, (stat, why_not));
            }
            if found.len() > MAX_ENTRIES || !self.allowance.has_time() {
                return None;
            }
        }
        Some(found)
    }

    /// Stores the files, smallest first. One that is as it was in `earlier` is not read again.
    fn read_all(&mut self, found: Found, earlier: &Listing) -> Result<Listing> {
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_by_key(|(_, (stat, _))| stat.size);
        let now = self.location.disk().now();
        let mut listing = Listing::default();
        for (path, (stat, why_not)) in found {
            let fingerprint = fit_json(stat.fingerprint());
            let known = earlier
                .entries
                .get(&path)
                .filter(|(_, known)| *known == Some(fingerprint));
            let entry = match (known, why_not) {
                (Some((entry, _)), _) => entry.clone(),
                (None, Some(why)) => Entry::skipped(why, &stat, true),
                (None, None) => self.read(&path, &stat)?,
            };
            listing
                .entries
                .insert(path, (entry, (!stat.is_recent(now)).then_some(fingerprint)));
        }
        Ok(listing)
    }

    fn read(&mut self, path: &RelPath, stat: &Stat) -> Result<Entry> {
        let (disk, root) = (self.location.disk(), self.location.top());
        if !stat.is_file() {
            return Inspector { disk, root }.any_entry(path);
        }
        if !self.allowance.take(stat.size) {
            self.note_unsaved(path);
            return Ok(Entry::skipped(SkipReason::TooLarge, stat, true));
        }
        match store_file(disk, self.store, &path.under(root), stat) {
            Ok(entry) => Ok(entry),
            Err(PutError::Source(_)) => Ok(Entry::skipped(SkipReason::Unreadable, stat, true)),
            Err(PutError::Store(error)) => Err(error),
        }
    }
}

/// Stats, each with the reason why its entry is not saved.
type Found = BTreeMap<RelPath, (Stat, Option<SkipReason>)>;

fn store_file(
    disk: &dyn Disk,
    store: &Store,
    place: &Path,
    stat: &Stat,
) -> Result<Entry, PutError> {
    let file = disk.open(place, Access::Read).map_err(PutError::Source)?;
    let content = store.put_file(&*file, stat.size, None)?;
    Ok(Entry::found_file(
        content,
        stat,
        &file.attributes().map_err(PutError::Source)?,
    ))
}

/// Logs how the call's saved targets have changed since it began.
pub fn log_changes(transaction: &mut Transaction, call: &OpenCall) -> Result<()> {
    let Some(saved) = &call.begin.saved else {
        return Ok(());
    };
    let location = transaction.location();
    let bytes = transaction
        .store()
        .read(&saved.listing.id, saved.listing.size)?;
    let Some(before) = bytes.and_then(|bytes| serde_json::from_slice::<Listing>(&bytes).ok())
    else {
        let reason = "the store lost what was saved outside the workspace".into();
        return transaction
            .append(Body::Failed(Explanation { reason }))
            .map(drop);
    };
    let allowance = Allowance::new(location.disk(), transaction.settings().protect_cap_bytes());
    let mut reader = Saver::new(location, transaction.store(), allowance);
    let was = |path: &RelPath| {
        before
            .entries
            .get(path)
            .map_or(&Entry::Absent, |(entry, _)| entry)
    };
    let mut found = Found::new();
    for target in &saved.targets {
        let Some(entries) = reader.walk(target, &Extent::All, &|folder| was(folder).is_folder())
        else {
            let reason = format!(
                "{} has grown too large to look at",
                shown(&location.root_from_top(), target)
            );
            return transaction
                .append(Body::Failed(Explanation { reason }))
                .map(drop);
        };
        found.extend(entries);
    }
    // Undo leaves what is new or was not saved, so that need not be stored.
    for (path, (stat, why_not)) in &mut found {
        let is_needed = saved.targets.contains(path) || was(&sqlite::main_file(path)).is_recorded();
        if was(path).is_skipped() || (!is_needed && !stat.is_folder()) {
            *why_not = was(path).why_skipped().or(Some(SkipReason::Outside));
        }
    }
    let after = reader.read_all(found, &before)?;

    let changes = differences(&before, &after);
    let pack = transaction.store_mut().finish_batch(false)?;
    if !changes.is_empty() || pack.is_some() {
        transaction.append(Body::Beyond(Beyond {
            turn: Some(call.begin.turn),
            call: Some(call.seq()),
            root: location.root_from_top(),
            targets: saved.targets.clone(),
            changes,
            pack,
        }))?;
    }
    Ok(())
}

/// If one part of a database has changed, the others are listed too, since they go back together.
fn differences(before: &Listing, after: &Listing) -> Vec<Change> {
    let entry = |listing: &Listing, path: &RelPath| {
        listing
            .entries
            .get(path)
            .map(|(entry, _)| entry.clone())
            .unwrap_or_default()
    };
    let paths: BTreeSet<&RelPath> = before.entries.keys().chain(after.entries.keys()).collect();
    let changed = paths
        .iter()
        .filter(|path| entry(before, path) != entry(after, path));
    let mains: BTreeSet<RelPath> = changed.map(|path| sqlite::main_file(path)).collect();
    let listed = paths
        .into_iter()
        .filter(|path| mains.contains(&sqlite::main_file(path)));
    listed
        .map(|path| Change::new(path.clone(), entry(before, path), entry(after, path)))
        .collect()
}
