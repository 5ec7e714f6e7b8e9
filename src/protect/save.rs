//! Saving a call's targets that the known tree does not cover, and logging what became of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::apply::{Inspector, UnitFinder, store_file};
use crate::disk::{Disk, Walk};
use crate::error::Result;
use crate::home::Location;
use crate::log::event::Body;
use crate::log::outside::Saved;
use crate::log::{Log, OpenCall};
use crate::model::hash::fit_json;
use crate::model::unit::Units;
use crate::model::{
    AbsPath, Change, Content, Entry, Kind, Nanos, Sighting, SkipReason, Stat, bad_json,
};
use crate::scan::is_made_by_a_tool;
use crate::shell::{Extent, Target};
use crate::store::{PutError, Store};
use crate::transaction::Reader;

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

    /// Takes `size` bytes from the allowance. Returns whether there were that many, and time too.
    pub fn take(&mut self, size: u64) -> bool {
        let fits = size <= self.bytes && self.has_time();
        self.bytes -= if fits { size } else { 0 };
        fits
    }
}

/// What was at and below a call's targets at one moment.
#[derive(Default, Serialize, Deserialize)]
struct Listing {
    /// Each entry, with the fingerprint of its stat, if that would show the next change.
    entries: BTreeMap<AbsPath, (Entry, Option<u64>)>,
}

/// Lists targets, and stores their files.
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

    /// Stores `targets` and a listing of them. Returns `None` if there is no target.
    pub fn save(&mut self, targets: &[Target]) -> Result<Option<Saved>> {
        let mut named = BTreeSet::new();
        let mut found = BTreeMap::new();
        let mut too_many = Vec::new();
        for Target { path, extent, .. } in targets {
            let Some(target) =
                AbsPath::of(self.location.top(), path).filter(|_| path.parent().is_some())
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
                .stat(&target.place(self.location.top()))?;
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

    fn note_unsaved(&mut self, path: &AbsPath) {
        self.unsaved
            .push(path.shown(&self.location.root_from_top()));
    }

    /// The places of the unit that `target` belongs to, or else `target` alone.
    fn with_other_parts(&self, target: &AbsPath) -> Vec<AbsPath> {
        match unit_finder(self.location, self.store).around(target.below_top()) {
            Some(unit) => unit.places().into_iter().map(AbsPath::from_top).collect(),
            None => vec![target.clone()],
        }
    }

    /// The stats at and below `target`, in the folders that `enters` accepts. A folder that is not
    /// entered comes with the reason. Returns `None` if there is too much.
    fn walk(
        &self,
        target: &AbsPath,
        extent: &Extent,
        enters: &dyn Fn(&AbsPath) -> bool,
    ) -> Option<Found> {
        let Location { home, root, .. } = self.location;
        let (disk, top) = (home.disk(), self.location.top());
        let mut found = Found::new();
        let mut walk = Walk::new(disk, &target.place(top), MAX_ENTRIES);
        while let Some(next) = walk.next() {
            let Ok((place, stat)) = next else { continue };
            let is_own = place == *root || place == home.path();
            let Some(path) = AbsPath::of(top, &place).filter(|_| !is_own) else {
                continue;
            };
            let why_not = if stat.is_placeholder {
                Some(SkipReason::Placeholder)
            } else if !stat.is_folder() {
                (!extent.takes_in(path.below_top().names())).then_some(SkipReason::Outside)
            } else if !enters(&path) {
                Some(SkipReason::Outside)
            } else if is_made_by_a_tool(disk, &place) {
                Some(SkipReason::Ignored)
            } else {
                walk.enter(&place).err().map(|_| SkipReason::Unreadable)
            };
            if stat.kind != Kind::Special {
                found.insert(path, (stat, why_not));
            }
            if walk.is_cut_short() || !self.allowance.has_time() {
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

    fn read(&mut self, path: &AbsPath, stat: &Stat) -> Result<Entry> {
        let (disk, root) = (self.location.disk(), self.location.top());
        if !stat.is_file() {
            return Inspector { disk, root }.any_entry(path.below_top());
        }
        if !self.allowance.take(stat.size) {
            self.note_unsaved(path);
            return Ok(Entry::skipped(SkipReason::TooLarge, stat, true));
        }
        let place = path.place(root);
        let store = || {
            let (content, file) = store_file(disk, self.store, &place, stat.size)?;
            let attributes = file.attributes().map_err(PutError::Source)?;
            Ok(Entry::found_file(content, stat, &attributes))
        };
        let folder = place.parent().unwrap_or(root);
        let entry = disk.read_patiently(folder, || PutError::split(store()))?;
        Ok(entry.unwrap_or_else(|_| Entry::skipped(SkipReason::Unreadable, stat, true)))
    }
}

/// Stats, each with the reason why its entry is not saved.
type Found = BTreeMap<AbsPath, (Stat, Option<SkipReason>)>;

/// Looks for units outside the known tree.
pub fn unit_finder<'a>(location: &'a Location, store: &'a Store) -> UnitFinder<'a> {
    UnitFinder {
        disk: location.disk(),
        store,
        root: location.top(),
        tree: None,
        is_tracked: &|_| false,
    }
}

/// Finds how the call's saved targets have changed since the log last told of them. Their new
/// versions go into the store's open batch. The inner error says why they cannot be compared.
pub fn look_again(
    reader: Reader,
    call: &OpenCall,
    saved: &Saved,
) -> Result<Result<Vec<Sighting>, String>> {
    let location = reader.location;
    let bytes = reader.store.read(&saved.listing.id, saved.listing.size)?;
    let Some(mut before) = bytes.and_then(|bytes| serde_json::from_slice::<Listing>(&bytes).ok())
    else {
        return Ok(Err(
            "the store lost what was saved outside the workspace".into()
        ));
    };
    let allowance = Allowance::new(location.disk(), reader.settings.protect_cap_bytes());
    let mut lister = Saver::new(location, reader.store, allowance);
    let was = |path: &AbsPath| {
        before
            .entries
            .get(path)
            .map_or(&Entry::Absent, |(entry, _)| entry)
    };
    let mut found = Found::new();
    for target in &saved.targets {
        let Some(entries) = lister.walk(target, &Extent::All, &|folder| was(folder).is_folder())
        else {
            let target = target.shown(&location.root_from_top());
            return Ok(Err(format!("{target} has grown too large to look at")));
        };
        found.extend(entries);
    }
    let as_change = |(path, (entry, _)): (&AbsPath, &(Entry, _))| {
        Change::new(path.below_top().clone(), entry.clone(), Entry::Absent)
    };
    let saved_entries: Vec<_> = before.entries.iter().map(as_change).collect();
    let units = unit_finder(location, reader.store).among(saved_entries.iter())?;
    // Undo leaves what is new or was not saved, so that need not be stored. A new part of a unit
    // goes with the rest.
    for (path, (stat, why_not)) in &mut found {
        let is_needed = saved.targets.contains(path)
            || was(path).is_recorded()
            || units.of(path.below_top()).is_some();
        if was(path).is_skipped() || (!is_needed && !stat.is_folder()) {
            *why_not = was(path).why_skipped().or(Some(SkipReason::Outside));
        }
    }
    let after = lister.read_all(found, &before)?;
    if call.has_changes {
        before.catch_up(reader.log, call)?;
    }
    let changes = differences(&before, &after, &units).into_iter();
    Ok(Ok(changes
        .map(|change| dated(location, call, change))
        .collect()))
}

impl Listing {
    /// Applies the changes that are logged for `call` so far.
    fn catch_up(&mut self, log: &Log, call: &OpenCall) -> Result<()> {
        log.each_event(call.place, |event| match event.body {
            Body::Outside(logged) if logged.call == Some(call.seq()) => {
                for Change { path, after, .. } in logged.changes {
                    self.entries.insert(AbsPath::from_top(path), (after, None));
                }
            }
            _ => {}
        })
    }
}

/// Adds the time of a change: the ctime of its path, or of the nearest folder that is still there.
fn dated(location: &Location, call: &OpenCall, change: Change) -> Sighting {
    let disk = location.disk();
    let place = change.path.under(location.top());
    let nearest = place.ancestors().find_map(|place| disk.stat(place).ok()?);
    // What came with a renamed folder keeps its old ctime.
    let ctime = nearest.map(|stat| stat.ctime);
    let ctime = ctime.filter(|ctime| ctime.at_the_latest() >= call.begin.file_clock.nanos());
    let stat = nearest.filter(|_| !change.after.is_absent());
    let changed_at = ctime.unwrap_or_else(|| disk.now());
    Sighting::new(change.path, change.before, change.after, stat, changed_at)
}

/// The changes between two listings. If one part of a unit has changed, the others are listed
/// too, since they go back together.
fn differences(before: &Listing, after: &Listing, units: &Units) -> Vec<Change> {
    let entry = |listing: &Listing, path: &AbsPath| {
        listing
            .entries
            .get(path)
            .map(|(entry, _)| entry.clone())
            .unwrap_or_default()
    };
    let paths: BTreeSet<&AbsPath> = before.entries.keys().chain(after.entries.keys()).collect();
    let changed = paths
        .iter()
        .filter(|path| entry(before, path) != entry(after, path));
    let whole_of = |path: &AbsPath| {
        let path = path.below_top();
        units.of(path).map_or(path, |unit| &unit.path).clone()
    };
    let wholes: BTreeSet<_> = changed.copied().map(whole_of).collect();
    let listed = paths
        .into_iter()
        .filter(|path| wholes.contains(&whole_of(path)));
    listed
        .map(|path| {
            Change::new(
                path.below_top().clone(),
                entry(before, path),
                entry(after, path),
            )
        })
        .collect()
}
