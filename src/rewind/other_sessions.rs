//! Reading the other sessions that worked in the same folders at the same time.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::attribution::{ABANDONED_AFTER, OtherSession, TimedChange};
use crate::error::Result;
use crate::history::{Selection, Work};
use crate::home::Location;
use crate::home::{Home, Presence, StoredSession, clock_offset};
use crate::log::{Log, Place};
use crate::model::{Micros, RelPath};
use crate::scan::baseline;
use crate::store::Store;
use crate::transaction::Shared;

/// The other sessions of this workspace that have recorded since this one's last turn began.
pub fn recent_ids(session: &Shared) -> Result<Vec<String>> {
    let began = session.read(|reader| Ok(reader.state.last_turn().map(|turn| turn.order)))?;
    let Some(began) = began.flatten() else {
        return Ok(Vec::new());
    };
    let offset = clock_offset(&session.location().home, &session.location().root);
    let mut ids = Vec::new();
    for sibling in session.location().siblings()? {
        if sibling.may_be_written_since(began.minus(offset).nanos())
            && let Some(log) = session.location().home.peek(&sibling.folder)
            && log.state().activity.last_recorded > began
        {
            ids.extend(log.header().map(|header| header.id.clone()));
        }
    }
    Ok(ids)
}

/// The sessions whose calls may have made some of these changes.
pub fn find(location: &Location, changes: &[TimedChange]) -> Result<Vec<OtherSession>> {
    let undeclared = changes.iter().filter(|timed| timed.is_undeclared());
    let Some(since) = undeclared.map(|timed| *timed.period.start()).min() else {
        return Ok(Vec::new());
    };
    let mut others = Vec::new();
    for root in possible_roots(&location.root, changes) {
        for stored in location.home.sessions_of(&root)? {
            if stored.folder != location.folder
                && may_have_worked_since(&location.home, &stored, since)
            {
                others.extend(read_other(location, &root, &stored, since));
            }
        }
    }
    Ok(others)
}

/// The folders in which another session may have its root: each at or above a change, inside this
/// workspace or around it.
fn possible_roots(own_root: &Path, changes: &[TimedChange]) -> Vec<PathBuf> {
    let mut inside = BTreeSet::new();
    for TimedChange { change, .. } in changes {
        inside.extend(change.path.ancestors());
        if change.before.is_folder() && !change.path.is_root() {
            inside.insert(change.path.clone());
        }
    }
    let around = own_root.ancestors().map(Path::to_owned);
    around
        .chain(inside.iter().map(|folder| folder.under(own_root)))
        .collect()
}

fn may_have_worked_since(home: &Home, stored: &StoredSession, since: Micros) -> bool {
    if stored.may_be_written_since(since.nanos() - ABANDONED_AFTER) {
        return true;
    }
    // A call that began long before may still be running.
    let files = home.disk().list(&stored.folder).unwrap_or_default();
    files.iter().any(|file| Presence::is_holder_file(file))
}

/// What another session's calls may have changed. Returns `None` if it cannot be read.
fn read_other(
    location: &Location,
    root: &Path,
    stored: &StoredSession,
    since: Micros,
) -> Option<OtherSession> {
    let log = location.home.peek(&stored.folder)?;
    let state = log.state();
    let turn_under_way = state
        .turns
        .iter()
        .rfind(|turn| turn.time < since.nanos().millis());
    let start = turn_under_way.map_or(Place::START, |turn| turn.place);
    let work = Work::read(&log, &Selection::of_any_writer(start), &[]).ok()?;
    let mut logged: HashMap<_, Vec<_>> = HashMap::new();
    for timed in work
        .files
        .timed
        .into_iter()
        .filter(|timed| !timed.is_too_late())
    {
        logged
            .entry(timed.change.path)
            .or_default()
            .push(timed.period);
    }

    // Agents keep worktrees in ignored folders, and a shell call up there says nothing of those.
    let records_us = match RelPath::within(root, &location.root) {
        Some(ours) if !ours.is_root() && !state.calls.open.is_empty() => {
            records(&location.home, stored, &log, &ours)
        }
        _ => true,
    };
    let presence = Presence::new(location.home.shared_disk(), &stored.folder);
    let mut open_calls = Vec::new();
    for call in state.calls.open.iter().map(|call| &call.begin) {
        if !records_us && call.paths.is_none() {
            continue;
        }
        // Unless its process lives, a call is believed only as long as one of our own would be.
        let is_alive = call
            .holder
            .as_ref()
            .is_some_and(|holder| presence.is_alive(holder));
        let end = if is_alive {
            Micros::MAX
        } else {
            (call.began.nanos() + ABANDONED_AFTER).micros()
        };
        open_calls.push((call.clone(), call.began..=end));
    }
    Some(OtherSession {
        id: log.header()?.id.clone(),
        root: root.to_owned(),
        logged,
        open_calls,
    })
}

/// Whether `folder` is in the scope of another session.
fn records(home: &Home, stored: &StoredSession, log: &Log, folder: &RelPath) -> bool {
    let store = Store::open(home.shared_disk(), &stored.folder, &log.state().store.packs);
    match baseline::current_tree(home.disk(), &store, log.state()) {
        Ok(Some(tree)) => !tree.get(folder).is_skipped(),
        _ => false,
    }
}
