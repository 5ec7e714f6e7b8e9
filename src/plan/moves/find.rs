//! Following files, links and folders through their renames.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::journey::{Journey, Stay};
use super::parked::Parked;
use crate::model::{Caveat, Change, Entry, RelPath, SkipReason, Tree};
use crate::plan::draft::Reversal;

/// The changes by which one identity has left a path, and those by which it has come to one.
#[derive(Default)]
struct Hops<'a> {
    departures: Vec<&'a Reversal>,
    arrivals: Vec<&'a Reversal>,
}

/// The journeys of the folders, or else of the files and links, that are still what they were.
pub fn journeys(
    reversals: &[Reversal],
    of_folders: bool,
    parked: &Parked,
    tree: &Tree,
) -> Vec<Journey> {
    let identity_of = |entry: &Entry| {
        let counts = entry.is_any_folder() == of_folders && can_move(entry);
        entry.identity().filter(|_| counts)
    };
    let mut by_identity: BTreeMap<u64, Hops> = BTreeMap::new();
    for reversal in reversals {
        let Change { before, after, .. } = &reversal.change;
        if before.identity() == after.identity() {
            continue;
        }
        if let Some(identity) = identity_of(before) {
            let hops = by_identity.entry(identity).or_default();
            hops.departures.push(reversal);
        }
        if let Some(identity) = identity_of(after) {
            let hops = by_identity.entry(identity).or_default();
            hops.arrivals.push(reversal);
        }
    }
    let mut journeys: Vec<_> = by_identity
        .into_iter()
        .filter_map(|(identity, hops)| follow(identity, hops))
        .collect();

    // A file with several names has several folders.
    let mut former_folders = HashSet::new();
    if of_folders && !journeys.is_empty() {
        for Reversal { change, .. } in reversals {
            let folder = change.path.parent_bytes();
            former_folders.extend(change.before.identity().map(|child| (child, folder)));
        }
    }
    journeys.retain(|journey| {
        let now = parked.get(tree, &journey.end);
        let has_moved = journey.origin != journey.end;
        // A rename of the folder around it may have taken it into the scope, or out of it.
        let has_changed_scope =
            parked.holds(&journey.end) && journey.original.is_skipped() != now.is_skipped();
        let was_child = |child: &Entry| {
            let folder = journey.origin.as_bytes();
            child
                .identity()
                .is_some_and(|id| former_folders.contains(&(id, folder)))
        };
        let is_same = if journey.original.is_folder() && now.is_folder() {
            let children = tree.children(&parked.path_now(&journey.end));
            children.iter().any(|(_, child)| was_child(child))
        } else {
            is_same_thing(&journey.original, &now)
        };
        let is_there = now.identity() == Some(journey.identity) && can_move(&now);
        (has_moved || has_changed_scope) && is_there && is_same
    });
    journeys.sort_by(|one, other| one.origin.cmp(&other.origin));
    journeys
}

fn can_move(entry: &Entry) -> bool {
    use SkipReason::{Excluded, Ignored, Placeholder, TooLarge};
    entry.is_recorded()
        || matches!(
            entry.why_skipped(),
            Some(Ignored | Excluded | TooLarge | Placeholder)
        )
}

/// Whether all else that is known of two entries with one identity agrees too.
pub fn is_same_thing(one: &Entry, other: &Entry) -> bool {
    if one.is_recorded() && other.is_recorded() {
        return one == other;
    }
    // `git mv` rewrites the `.git` of a submodule.
    let may_differ_in_size = one.why_skipped() == Some(SkipReason::Git);
    one.identity() == other.identity()
        && one.is_any_folder() == other.is_any_folder()
        && (one.size() == other.size() || may_differ_in_size)
}

/// Returns `None` unless the hops form one chain, with no doubt about any of them.
fn follow(identity: u64, mut hops: Hops) -> Option<Journey> {
    hops.departures.sort_by_key(|hop| hop.seq);
    hops.arrivals.sort_by_key(|hop| hop.seq);
    let (first, last) = (hops.departures.first()?, hops.arrivals.last()?);
    let is_plain = |hop: &&Reversal| {
        let Change { before, after, .. } = &hop.change;
        // Where one folder replaces another, the entries that they share are not logged.
        let hides_entries = before.is_folder() && after.is_folder();
        // What may be an only copy is in no danger from a rename.
        let is_sure = hop.doubt.is_none() || hop.change.caveat == Some(Caveat::OverRecorded);
        is_sure && hop.change.caveat != Some(Caveat::BeginFailed) && !hides_entries
    };
    // The stored version is surer than what a call has put out of sight.
    let was_hidden = first.change.before.is_recorded()
        && last.change.after.is_skipped()
        && last.change.call.is_some();
    if hops.departures.len() != hops.arrivals.len()
        || !hops.departures.iter().chain(&hops.arrivals).all(is_plain)
        || was_hidden
    {
        return None;
    }

    let mut stays = vec![Stay {
        path: first.change.path.clone(),
        arrived: None,
        left: Some(first.seq),
    }];
    for (index, arrival) in hops.arrivals.iter().enumerate() {
        let departure = hops.departures.get(index + 1);
        let breaks_chain =
            |next: &&Reversal| next.change.path != arrival.change.path || next.seq <= arrival.seq;
        if departure.is_some_and(breaks_chain) {
            return None;
        }
        stays.push(Stay {
            path: arrival.change.path.clone(),
            arrived: Some(arrival.seq),
            left: departure.map(|next| next.seq),
        });
    }
    Some(Journey {
        identity,
        origin: first.change.path.clone(),
        original: first.change.before.clone(),
        end: last.change.path.clone(),
        turn: first.change.call.and(first.change.turn),
        stays,
    })
}

/// Keeps the journeys that never lead through another one's folder, and that would not carry off
/// the place of something that is parked already.
pub fn keep_outermost(journeys: &mut Vec<Journey>, parked: &Parked) {
    let needed = parked.folders_needed();
    journeys.retain(|journey| !journey.stays.iter().any(|stay| needed.contains(&stay.path)));
    let of_folders = journeys.iter().filter(|one| one.original.is_any_folder());
    let stays = of_folders.flat_map(|journey| &journey.stays);
    let folders: HashSet<RelPath> = stays.map(|stay| stay.path.clone()).collect();
    let is_inside = |stay: &Stay| stay.path.ancestors().any(|above| folders.contains(&above));
    journeys.retain(|journey| !journey.stays.iter().any(is_inside));
}

/// Whether one event has changed a path twice, so that the order of its renames cannot be told.
pub fn has_unordered_changes(reversals: &[Reversal]) -> bool {
    let mut seen = HashSet::with_capacity(reversals.len());
    !reversals
        .iter()
        .all(|reversal| seen.insert((&reversal.change.path, reversal.seq.0)))
}

/// The paths that these changes have renamed something unrecorded from or to, and that have lost
/// nothing else which is unrecorded.
pub fn renamed_paths<'a>(changes: impl Iterator<Item = &'a Change>) -> HashSet<&'a RelPath> {
    let replaces = |change: &&Change| change.before.identity() != change.after.identity();
    let changes: Vec<_> = changes.filter(replaces).collect();
    let arrived: HashSet<_> = changes
        .iter()
        .filter_map(|it| it.after.identity())
        .collect();
    let has_moved = |change: &&&Change| {
        change
            .before
            .identity()
            .is_some_and(|id| arrived.contains(&id))
    };
    let moved: HashSet<_> = changes
        .iter()
        .filter(has_moved)
        .map(|it| &it.path)
        .collect();
    // A `.git` only moves with its folder.
    let goes_along = |change: &Change| {
        change.before.why_skipped() == Some(SkipReason::Git)
            && moved.contains(&change.path.parent())
    };
    let departures: HashMap<u64, &Change> = changes
        .iter()
        .filter(|change| change.before.is_skipped())
        .filter(|change| can_move(&change.before) || goes_along(change))
        .filter(|change| !change.after.is_skipped())
        .filter_map(|change| Some((change.before.identity()?, *change)))
        .collect();
    let mut paths = HashSet::new();
    for arrival in changes {
        let departure = arrival.after.identity().and_then(|id| departures.get(&id));
        if let Some(departure) = departure
            && is_same_thing(&departure.before, &arrival.after)
        {
            paths.insert(&departure.path);
            paths.extend((!arrival.before.is_skipped()).then_some(&arrival.path));
        }
    }
    paths
}
