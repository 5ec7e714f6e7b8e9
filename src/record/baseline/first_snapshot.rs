//! Taking the first snapshot in steps, so that nobody waits for more of it than they need.
//!
//! A folder that has not been entered yet is in the known tree as [`SkipReason::Unseen`]. What a
//! later scan finds there goes into a new baseline, and is no change unless it is newer than the
//! session's first turn.

use std::collections::BTreeSet;

use super::log_baseline;
use crate::error::Result;
use crate::model::{RelPath, Sighting, SkipReason};
use crate::transaction::{Reader, Transaction};

/// How much of what is unseen a scan must record.
#[derive(Clone, Copy)]
pub enum Need<'a> {
    Everything,
    /// These paths, and those that open calls have declared.
    Paths(&'a [RelPath]),
    /// The same, and more for as long as nobody waits for the session.
    UntilSomeoneWaits,
}

/// The paths that a scan must record, or `None` if it may leave nothing unseen.
pub fn needed_paths(reader: Reader, need: Need) -> Option<BTreeSet<RelPath>> {
    let state = reader.state;
    let is_protecting = reader.settings.protects() || state.files.protection.is_some();
    if !reader.config.snapshots_in_steps || state.has_whole_baseline() || is_protecting {
        return None;
    }
    let mut paths = match need {
        Need::Everything => return None,
        Need::Paths(paths) => paths.iter().cloned().collect(),
        Need::UntilSomeoneWaits => BTreeSet::new(),
    };
    for call in state.calls.open.iter().chain(&state.calls.uncaptured) {
        paths.extend(call.begin.paths.clone()?);
    }
    Some(paths)
}

/// The folders that are still unseen.
pub fn unseen_folders(reader: Reader) -> Vec<RelPath> {
    let entries = reader
        .tree()
        .into_iter()
        .flat_map(|tree| tree.below(RelPath::ROOT));
    let unseen = entries.filter(|(_, entry)| entry.why_skipped() == Some(SkipReason::Unseen));
    unseen.map(|(path, _)| path).collect()
}

/// Logs what was seen for the first time as a new baseline, and takes it out of `sightings`.
pub fn take_in(transaction: &mut Transaction, sightings: &mut Vec<Sighting>) -> Result<()> {
    let is_first_look =
        |sighting: &Sighting| sighting.before.why_skipped() == Some(SkipReason::Unseen);
    let seen: Vec<_> = sightings
        .iter()
        .filter(|sighting| is_first_look(sighting))
        .cloned()
        .collect();
    if seen.is_empty() {
        return Ok(());
    }
    // What the person has changed meanwhile must not pass for a version from before those turns.
    let first_turn = transaction.state().turns.first();
    let began = first_turn.map(|turn| turn.time.nanos());
    let has_changed = |sighting: &Sighting| {
        let is_newer = |began| sighting.after.is_file_or_link() && sighting.changed_at > began;
        began.is_some_and(|began| sighting.after.is_absent() || is_newer(began))
    };
    sightings.retain(|sighting| !is_first_look(sighting) || has_changed(sighting));
    transaction.recorder().scanner.apply_snapshot(&seen);
    log_baseline(transaction, true)
}
