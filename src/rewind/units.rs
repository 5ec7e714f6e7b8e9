//! The units that an operation touches in the workspace, and the state that each goes back to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::apply::UnitFinder;
use crate::error::Result;
use crate::history::first_changes_since;
use crate::model::unit::{Shape, Units};
use crate::model::{Change, Entry, RelPath};
use crate::plan::{Reversal, UnitStart};
use crate::record::capture::observe;
use crate::scan::Reach;
use crate::transaction::{Reader, Transaction};

/// The units that the changes touch.
pub fn among<'c>(reader: Reader, changes: impl Iterator<Item = &'c Change>) -> Result<Units> {
    let finder = UnitFinder {
        disk: reader.disk(),
        store: reader.store,
        root: &reader.location.root,
        tree: Some(reader.tree_or_blank()),
        is_tracked: &|folder| reader.scanner.tracks_folder(folder),
    };
    finder.among(changes)
}

/// The `named` paths, and the changed parts of their units. To name one part is to name them all.
pub fn with_other_parts(
    reader: Reader,
    named: &[RelPath],
    changes: &[&Change],
) -> Result<Vec<RelPath>> {
    let folders: Vec<_> = named.iter().map(RelPath::parent).collect();
    let tops = named.iter().filter_map(|path| path.ancestors().last());
    let tops: Vec<_> = tops.collect();
    let is_near =
        |change: &&Change| change.path.is_in_any(&tops) || folders.contains(&change.path.parent());
    let units = among(reader, changes.iter().copied().filter(is_near))?;
    let mut paths: BTreeSet<_> = named.iter().cloned().collect();
    for unit in named.iter().filter_map(|path| units.of(path)) {
        if unit.shape == Shape::Folder {
            paths.insert(unit.path.clone());
        } else {
            let touched = changes.iter().map(|change| &change.path);
            paths.extend(touched.filter(|path| unit.contains(path)).cloned());
        }
    }
    Ok(paths.into_iter().collect())
}

/// The units that the reversals touch. Each goes back to just before its first reversal.
pub fn starts(transaction: &mut Transaction, reversals: &[Reversal]) -> Result<Vec<UnitStart>> {
    let changes = reversals.iter().map(|reversal| &reversal.change);
    let units = among(transaction.reader(), changes)?;
    let mut since = HashMap::new();
    for Reversal { change, seq, .. } in reversals {
        if let Some(unit) = units.of(&change.path) {
            since.entry(&unit.path).or_insert(*seq);
        }
    }
    let Some(&earliest) = since.values().min() else {
        return Ok(Vec::new());
    };
    // The parts that the turns did not change matter too, whoever has changed them since.
    observe(transaction, Reach::Changed)?;
    let reader = transaction.reader();
    let tree = reader.tree_or_blank();
    let since_of = |part: &RelPath| since.get(&units.of(part)?.path).copied();
    let firsts = first_changes_since(reader.log, earliest, since_of)?;
    let mut starts = Vec::new();
    for unit in units.iter().filter(|unit| since.contains_key(&unit.path)) {
        let mut parts: BTreeMap<RelPath, Entry> = BTreeMap::new();
        for place in unit.places() {
            parts.extend(tree.below(&place).map(|(part, now)| (part, now.clone())));
            parts.insert(place.clone(), tree.get(&place).into_owned());
        }
        let touched = firsts.values().filter(|first| unit.contains(&first.path));
        parts.extend(touched.map(|first| (first.path.clone(), first.before.clone())));
        parts.retain(|part, _| unit.contains(part));
        starts.push(UnitStart::new(unit, parts));
    }
    Ok(starts)
}
