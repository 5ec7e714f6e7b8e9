//! Taking the renames out of some changes.
//!
//! After `mv d n` and an edit of `n/x`, one change is left: the edit, of `x` in the parked folder.
//! After `mv a b` over an older `b`, the one that is left deletes that `b`.

use std::collections::HashMap;

use super::find::is_same_thing;
use super::journey::{Journey, Stay};
use crate::model::{Caveat, Change, Entry, RelPath};
use crate::plan::draft::Reversal;

/// What a change is to the thing that it concerns.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Arrival,
    Edit,
    Departure,
}

/// A change at or in a renamed thing.
struct Inner<'a> {
    /// Which of the thing's stays it belongs to.
    stay: usize,
    role: Role,
    reversal: &'a Reversal,
}

/// The changes that are left once each journey's thing lies at its one of `places`.
pub fn without_renames(
    reversals: &[Reversal],
    journeys: &[Journey],
    places: &[RelPath],
) -> Vec<Reversal> {
    let mut stays_at: HashMap<&[u8], Vec<(usize, usize)>> = HashMap::new();
    for (thing, journey) in journeys.iter().enumerate() {
        for (index, stay) in journey.stays.iter().enumerate() {
            let stays = stays_at.entry(stay.path.as_bytes()).or_default();
            stays.push((thing, index));
        }
    }

    let mut rest = Vec::new();
    // By the thing, and the path below it.
    let mut histories: HashMap<(usize, &[u8]), Vec<Inner>> = HashMap::new();
    for reversal in reversals {
        let path = &reversal.change.path;
        let mut roles = Vec::new();
        let stays = prefixes(path).filter_map(|prefix| stays_at.get(prefix));
        for &(thing, index) in stays.flatten() {
            let stay = &journeys[thing].stays[index];
            let Some(role) = role_in(stay, reversal) else {
                continue;
            };
            roles.push(role);
            let history = histories.entry((thing, path.relative_to(&stay.path)));
            history.or_default().push(Inner {
                stay: index,
                role,
                reversal,
            });
        }
        rest.extend(remainder(reversal, &roles));
    }

    // The folders that are unrecorded at a stay, so that nothing is known of their entries there.
    let mut unlisted = vec![Vec::new(); journeys.len()];
    for (thing, stays) in unlisted.iter_mut().enumerate() {
        let own = histories.get(&(thing, &b""[..])).into_iter().flatten();
        let is_unlisted = |inner: &&Inner| inner.entry().is_some_and(Entry::is_skipped);
        stays.extend(
            own.filter(is_unlisted)
                .map(|inner| (inner.stay, inner.role)),
        );
    }
    let mut inside = Vec::new();
    for ((thing, below), mut history) in histories {
        history.retain(|inner| match inner.role {
            _ if inner.entry().is_some_and(Entry::is_absent) => false,
            _ if below.is_empty() => true,
            Role::Arrival => !unlisted[thing].contains(&(inner.stay - 1, Role::Departure)),
            Role::Departure => !unlisted[thing].contains(&(inner.stay + 1, Role::Arrival)),
            Role::Edit => true,
        });
        history.sort_by_key(|inner| inner.stay);
        let edits = without_hops(history, below.is_empty());
        let place = &places[thing];
        inside.extend(edits.iter().map(|inner| inner.at(place.join_path(below))));
    }
    inside.sort_by(|one, other| one.change.path.cmp(&other.change.path));
    rest.extend(inside);
    rest
}

/// Each folder that leads to `path`, and then `path` itself.
fn prefixes(path: &RelPath) -> impl Iterator<Item = &[u8]> {
    let bytes = path.as_bytes();
    let ends = (0..bytes.len()).filter(move |&index| bytes[index] == b'/');
    ends.chain([bytes.len()]).map(move |end| &bytes[..end])
}

/// Returns `None` for a change from before or after the stay.
fn role_in(stay: &Stay, reversal: &Reversal) -> Option<Role> {
    let seq = reversal.seq;
    if stay.arrived == Some(seq) {
        Some(Role::Arrival)
    } else if stay.left == Some(seq) {
        Some(Role::Departure)
    } else {
        let is_during = stay.arrived < Some(seq) && stay.left.is_none_or(|left| seq < left);
        is_during.then_some(Role::Edit)
    }
}

/// What a change has done at its path, apart from bringing or taking a renamed thing.
fn remainder(reversal: &Reversal, roles: &[Role]) -> Option<Reversal> {
    let Change { before, after, .. } = &reversal.change;
    let (has_left, has_come) = (
        roles.contains(&Role::Departure),
        roles.contains(&Role::Arrival),
    );
    let is_nothing =
        |entry: &Entry| entry.is_absent() || (entry.is_skipped() && entry.identity().is_none());
    let is_empty = (has_left || is_nothing(before)) && (has_come || is_nothing(after));
    if roles.contains(&Role::Edit) || (is_empty && !roles.is_empty()) {
        return None;
    }
    let mut rest = reversal.clone();
    if has_left {
        rest.change.before = Entry::Absent;
    }
    if has_come {
        rest.change.after = Entry::Absent;
        let was_about_arrival = rest.change.caveat == Some(Caveat::OverRecorded);
        rest.doubt = rest.doubt.filter(|_| !was_about_arrival);
        rest.change.caveat = rest.change.caveat.filter(|&it| is_about_capture(it));
    }
    Some(rest)
}

fn is_about_capture(caveat: Caveat) -> bool {
    matches!(caveat, Caveat::BeginFailed | Caveat::EndFailed)
}

/// Drops each departure and arrival between which nothing has changed but the path. `is_top` says
/// that the history is that of the renamed thing itself.
fn without_hops(history: Vec<Inner>, is_top: bool) -> Vec<Inner> {
    let is_unchanged = |left: &Entry, came: &Entry| {
        // A rename changes the stamp of the thing itself, and of nothing in it.
        let stamps = left.stamp().zip(came.stamp());
        let is_untouched = left.is_skipped()
            && came.is_skipped()
            && stamps.is_none_or(|(one, other)| one == other);
        left == came || ((is_top || is_untouched) && is_same_thing(left, came))
    };
    let mut edits: Vec<Inner> = Vec::new();
    for inner in history {
        // A scan in mid-call sees only recorded entries, so the others are logged as new after it.
        let is_late = inner.role == Role::Edit && inner.reversal.change.before.is_absent();
        let has_come = inner.role == Role::Arrival || is_late;
        let is_its_departure = |last: &mut Inner| {
            last.role == Role::Departure
                && has_come
                && is_unchanged(&last.reversal.change.before, &inner.reversal.change.after)
        };
        if edits.pop_if(is_its_departure).is_none() {
            edits.push(inner);
        }
    }
    edits
}

impl Inner<'_> {
    /// What has arrived or departed.
    fn entry(&self) -> Option<&Entry> {
        match self.role {
            Role::Arrival => Some(&self.reversal.change.after),
            Role::Departure => Some(&self.reversal.change.before),
            Role::Edit => None,
        }
    }

    /// The thing's side of the change, as one at `path`.
    fn at(&self, path: RelPath) -> Reversal {
        let mut reversal = self.reversal.clone();
        let change = &mut reversal.change;
        change.path = path;
        match self.role {
            Role::Arrival => change.before = Entry::Absent,
            Role::Departure => {
                change.after = Entry::Absent;
                change.caveat = change.caveat.filter(|&it| is_about_capture(it));
            }
            Role::Edit => {}
        }
        reversal
    }
}
