//! What the oracle must know of an interrupted operation's renames.
//!
//! If the person edits something that has been moved, a recovery takes the edit along. So the edit
//! shows at another path than the one at which it was made.

use std::collections::BTreeSet;
use std::path::Path;

use super::setup::{MAIN, ROOT, home};
use crate::apply::{Journal, journal};
use crate::disk::sim::Sim;
use crate::model::{RelPath, Rename};

/// The renames in the journal that is waiting for a recovery.
pub fn pending(sim: &Sim) -> Vec<Rename> {
    let process = sim.bystander();
    let folder = home(&process).session_folder(Path::new(ROOT), MAIN);
    let bytes = journal::read(&process, &folder).ok().flatten();
    let journal = bytes.and_then(|bytes| Journal::decode(&bytes, false, None));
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
