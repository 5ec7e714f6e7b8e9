//! Fitting renames into an operation: what the disk says of them, and what they spare the rest.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::disk::Walk;
use crate::error::Result;
use crate::model::hash::fit_json;
use crate::model::{Entry, Nanos, PathNote, Reason, RelPath, SkipReason, Stat, Step, Tree};
use crate::plan::{MoveBack, Parked, Reversal, UnitStart};
use crate::protocol::rewind::Moved;
use crate::transaction::Reader;

/// How many entries of an unrecorded folder are looked at, nearest first.
const MAX_BELOW: usize = 1000;

/// The identities of the parked things that are not what the log says, or cannot be renamed.
pub fn unmovable(reader: Reader, tree: &Tree, parked: &Parked) -> Result<Vec<u64>> {
    let mut identities = Vec::new();
    for one in &parked.moves {
        if !can_move(reader, tree, parked, one)? {
            identities.push(one.rename.identity);
        }
    }
    Ok(identities)
}

fn can_move(reader: Reader, tree: &Tree, parked: &Parked, one: &MoveBack) -> Result<bool> {
    let (disk, root) = (reader.disk(), &reader.location.root);
    let source = parked.path_now(&one.rename.from);
    let Some(stat) = disk.stat(&source.under(root))? else {
        return Ok(false);
    };
    let mut place = parked.path_now(&one.rename.to);
    while !place.is_root() && !tree.get(&place.parent()).is_folder() {
        place = place.parent();
    }
    for end in [source, parked.path_now(&one.rename.via), place] {
        let folder = disk.stat(&end.parent().under(root))?;
        let is_on_its_device = folder.is_some_and(|folder| folder.device == stat.device);
        if !is_on_its_device || disk.why_unchangeable(&end.under(root)).is_some() {
            return Ok(false);
        }
    }
    let began = turn_began(reader, one);
    let is_same = one.original.is_recorded()
        || began.is_none_or(|began| is_unchanged_since(&stat, began, disk.now()));
    Ok(is_same && fit_json(stat.identity()) == one.rename.identity)
}

/// When the turn began whose call renamed the thing.
fn turn_began(reader: Reader, one: &MoveBack) -> Option<Nanos> {
    Some(reader.state.turn(one.turn?)?.time.plus(1).nanos())
}

/// Whether `time` is from before `began`. One in the future was set, and tells of no write.
fn is_older(time: Nanos, began: Nanos, now: Nanos) -> bool {
    time <= began || time > now
}

/// Stands in for comparing the content of something unrecorded. A folder may have other entries.
fn is_unchanged_since(stat: &Stat, began: Nanos, now: Nanos) -> bool {
    let is_older = |time| is_older(time, began, now);
    is_older(stat.mtime) || (stat.is_folder() && stat.born.is_some_and(is_older))
}

/// A note for each unrecorded folder that goes back with changes in it, which the `steps` leave.
///
/// No scan looks into such a folder, and its new path was not known when the call began.
pub fn changed_inside(
    reader: Reader,
    tree: &Tree,
    parked: &Parked,
    steps: &[Step],
) -> Vec<PathNote> {
    let (disk, root) = (reader.disk(), &reader.location.root);
    let written = steps.iter().map(|step| parked.path_now(&step.path));
    let written: HashSet<_> = written
        .flat_map(|path| [path.parent().under(root), path.under(root)])
        .collect();
    let has_changed = |folder: &RelPath, began: Nanos| {
        let mut walk = Walk::new(disk, &folder.under(root), MAX_BELOW);
        while let Some(found) = walk.next() {
            let Ok((path, stat)) = found else { continue };
            if !is_older(stat.mtime, began, disk.now()) && !written.contains(&path) {
                return true;
            }
            if stat.is_folder() {
                // A folder that cannot be listed counts as empty.
                let _ = walk.enter(&path);
            }
        }
        false
    };

    let mut notes = Vec::new();
    for one in &parked.moves {
        let Some(began) = turn_began(reader, one) else {
            continue;
        };
        let source = parked.path_now(&one.rename.via);
        let mut entries = vec![(source.clone(), &one.original)];
        if one.original.is_folder() {
            entries.extend(tree.below(&source));
        }
        for (path, entry) in entries {
            if let Some(why @ (SkipReason::Ignored | SkipReason::Excluded)) = entry.why_skipped()
                && entry.is_any_folder()
                && has_changed(&path, began)
            {
                let path = one.rename.via.join_path(path.relative_to(&source));
                let text = "it is moved back, but what has changed in it is not recorded";
                notes.push(Reason::new(why.reason().kind, text).at(&parked.path_after(&path)));
            }
        }
    }
    notes
}

/// The paths that the things leave and return to.
fn ends(parked: &Parked) -> HashSet<RelPath> {
    let ends = parked
        .renames()
        .flat_map(|rename| [parked.path_now(&rename.from), parked.path_after(&rename.to)]);
    ends.collect()
}

/// Those of `paths` that lie at, in or around a place that a thing leaves or returns to.
pub fn paths_related<'a>(
    paths: impl Iterator<Item = &'a RelPath>,
    parked: &Parked,
) -> Vec<RelPath> {
    let ends = ends(parked);
    let above: HashSet<_> = ends.iter().flat_map(RelPath::ancestors).collect();
    let is_related = |path: &&RelPath| {
        above.contains(*path) || path.and_ancestors().any(|place| ends.contains(&place))
    };
    paths.filter(is_related).cloned().collect()
}

/// Drops the units that the renames take back whole, with nothing else to write in them.
pub fn drop_whole_units(
    units: &mut Vec<UnitStart>,
    rest: &[Reversal],
    parked: &Parked,
    tree: &Tree,
) {
    if parked.is_empty() {
        return;
    }
    let ends = ends(parked);
    let is_moved = |path: &RelPath| path.and_ancestors().any(|place| ends.contains(&place));
    let paths = rest.iter().map(|reversal| &reversal.change.path);
    let written: Vec<_> = paths
        .flat_map(|path| [parked.path_now(path), parked.path_after(path)])
        .collect();
    units.retain(|start| {
        let stays = |(part, then): (&RelPath, &Entry)| {
            let exists = !then.is_absent() || !tree.get(part).is_absent();
            exists && !is_moved(part)
        };
        start.in_use.is_some()
            || start.parts.iter().any(stays)
            || written.iter().any(|path| start.unit.contains(path))
    });
}

/// The `reversals` without those of the entries that only go along with a parked folder. `rest` is
/// what is left of them once the things are parked.
pub fn not_just_carried<'r>(
    reversals: &'r [Reversal],
    rest: &[Reversal],
    parked: &Parked,
) -> Cow<'r, [Reversal]> {
    if parked.is_empty() {
        return reversals.into();
    }
    let mut paths = ends(parked);
    for Reversal { change, .. } in rest {
        paths.extend([
            parked.path_now(&change.path),
            parked.path_after(&change.path),
        ]);
    }
    let counts = |reversal: &&Reversal| paths.contains(&reversal.change.path);
    reversals.iter().filter(counts).cloned().collect()
}

/// Drops the notes on unrecorded things that the renames take back. `net` is all that is written.
pub fn drop_settled_notes(notes: &mut Vec<PathNote>, net: &[Step], reversals: &[Reversal]) {
    if notes.is_empty() {
        return;
    }
    let mut starts = HashMap::new();
    for Reversal { change, .. } in reversals {
        starts.entry(&change.path).or_insert(&change.before);
    }
    let is_back = |step: &&Step| {
        let is_unrecorded = step.old.is_skipped() || step.new.is_skipped();
        let start = starts.get(&step.path);
        is_unrecorded && start.map_or(step.new.is_absent(), |start| **start == step.new)
    };
    let back = net.iter().filter(is_back);
    let settled: HashSet<_> = back.map(|step| step.path.to_string()).collect();
    notes.retain(|note| !settled.contains(&note.path));
}

/// The renames as results tell them, each with those of the `steps` that concern its paths.
pub fn describe(parked: &Parked, steps: &[Step]) -> Vec<Moved> {
    let mut moved = Vec::new();
    let mut by_end = HashMap::new();
    for rename in parked.renames() {
        let (from, to) = (parked.path_now(&rename.via), parked.path_after(&rename.via));
        // Its folder has only taken it into the scope, or out of it.
        if rename.from == rename.to {
            continue;
        }
        let index = moved.len();
        moved.push(Moved {
            from: from.to_string(),
            to: to.to_string(),
            written: Vec::new(),
        });
        by_end.extend([(from, index), (to, index)]);
    }
    for step in steps {
        let path = if step.new.is_absent() {
            parked.path_now(&step.path)
        } else {
            parked.path_after(&step.path)
        };
        if let Some(&index) = path.and_ancestors().find_map(|place| by_end.get(&place)) {
            moved[index].written.push(path.to_string());
        }
    }
    moved
}
