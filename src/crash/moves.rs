//! What the oracle must know of an interrupted operation's renames.
//!
//! If the person edits something that has been moved, a recovery takes the edit along. So the edit
//! shows at another path than the one at which it was made.

use std::collections::BTreeSet;
use std::path::Path;

use super::files::{Files, Found};
use super::setup::{MAIN, ROOT, home};
use crate::apply::moves::DISPLACED;
use crate::apply::{Journal, journal};
use crate::disk::Disk;
use crate::disk::sim::Sim;
use crate::model::hash::fit_json;
use crate::model::{RelPath, Rename};

/// The renames in the journal that is waiting for a recovery. A power cut can bring back one
/// that was settled by the event `last_seq` or earlier, and that one does not count.
pub fn pending(sim: &Sim, last_seq: Option<u64>) -> Vec<Rename> {
    let process = sim.bystander();
    let folder = home(&process).session_folder(Path::new(ROOT), MAIN);
    let bytes = journal::read(&process, &folder).ok().flatten();
    let journal = bytes.and_then(|bytes| Journal::decode(&bytes, false, None));
    let journal = journal.filter(|journal| Some(journal.seq.0) > last_seq);
    journal.map(|journal| journal.renames).unwrap_or_default()
}

/// Every path at which the renames can put what is at or below one of `paths`.
pub fn counterparts(renames: &[Rename], paths: &BTreeSet<RelPath>) -> BTreeSet<RelPath> {
    let folded = |path: &RelPath| RelPath::new(path.as_bytes().to_ascii_lowercase());
    let covers = |outer: &RelPath, inner: &RelPath| {
        let both = folded(outer).zip(folded(inner));
        both.is_some_and(|(outer, inner)| outer.covers(&inner))
    };
    let mut reached = BTreeSet::new();
    for _ in renames {
        let mut more = Vec::new();
        for Rename { from, via, to, .. } in renames {
            let places = [from, via, to];
            for path in paths.iter().chain(&reached) {
                for place in places {
                    if covers(place, path) {
                        more.extend(places.map(|other| other.join_path(path.relative_to(place))));
                    } else if covers(path, place) {
                        more.extend(places.map(RelPath::clone));
                    }
                }
            }
        }
        reached.extend(more);
    }
    reached
}

/// Where a rollback must put what is now at `path`: it goes along with the innermost thing around it.
pub fn path_after_rollback(sim: &Sim, renames: &[Rename], path: &RelPath) -> RelPath {
    let thing_at = |place: RelPath| {
        let stat = sim.bystander().stat(&place.under(Path::new(ROOT))).ok()??;
        let identity = fit_json(stat.identity());
        let rename = renames.iter().find(|one| one.identity == identity)?;
        // Another name of a moved file has its identity too.
        let places = counterparts(renames, &BTreeSet::from([rename.via.clone()]));
        let returned = rename.from.join_path(path.relative_to(&place));
        places.contains(&place).then_some(returned)
    };
    let mut places = std::iter::once(path.clone()).chain(path.ancestors());
    let mut returned = places.find_map(thing_at).unwrap_or_else(|| path.clone());
    for Rename { from, via, .. } in renames.iter().rev() {
        if via.covers(&returned) {
            returned = from.join_path(returned.relative_to(via));
        }
    }
    returned
}

/// Whether `file` is at `path`, or at the same place in one of the `displaced` things.
pub fn has_returned(file: &Found, path: &RelPath, displaced: &[RelPath], files: &Files) -> bool {
    let mut places = vec![path.clone()];
    for top in std::iter::once(path.clone()).chain(path.ancestors()) {
        let name = [top.name(), DISPLACED.as_bytes()].concat();
        let things = displaced.iter().filter(|it| it.name().starts_with(&name));
        places.extend(things.map(|thing| thing.join_path(path.relative_to(&top))));
    }
    places.iter().any(|place| files.get(place) == Some(file))
}
