//! Fitting renames into an operation: what the disk says of them, and what they spare the rest.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::model::hash::fit_json;
use crate::model::{Entry, Nanos, PathNote, RelPath, Stat, Step, Tree};
use crate::plan::{MoveBack, Parked, Reversal, UnitStart};
use crate::transaction::Reader;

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
    let turn = one.turn.and_then(|turn| reader.state.turn(turn));
    let began = turn.map(|turn| turn.time.plus(1).nanos());
    let is_same = one.original.is_recorded()
        || began.is_none_or(|began| is_unchanged_since(&stat, began, disk.now()));
    Ok(is_same && fit_json(stat.identity()) == one.rename.identity)
}

/// Stands in for comparing the content of something unrecorded. A folder may have other entries.
fn is_unchanged_since(stat: &Stat, began: Nanos, now: Nanos) -> bool {
    let is_older = |time: Nanos| time <= began || time > now;
    is_older(stat.mtime) || (stat.is_folder() && stat.born.is_some_and(is_older))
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
        ends.contains(*path)
            || above.contains(*path)
            || path.ancestors().any(|folder| ends.contains(&folder))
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
    let is_moved =
        |path: &RelPath| ends.contains(path) || path.ancestors().any(|up| ends.contains(&up));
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
