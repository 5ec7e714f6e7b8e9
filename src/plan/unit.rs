//! Taking back the changes to a unit, whose parts are written together or not at all.

use std::collections::{BTreeMap, HashSet};

use super::draft::{Draft, Reversal, UnitStart};
use crate::model::unit::{SERVER_PID_FILE, Shape, Unit, UnitKind};
use crate::model::{Caveat, Change, Content, Entry, PathNoteKind, Reason, RelPath, SkipReason};

/// Returns the state that each part should get, or nothing if the unit stays as it is.
pub fn reverse_unit(
    draft: &mut Draft,
    start: &UnitStart,
    reversals: &[&Reversal],
) -> BTreeMap<RelPath, Entry> {
    let UnitStart { unit, parts, .. } = start;
    let request = draft.request;
    if parts.keys().any(|part| part.is_in_any(request.keep)) {
        return BTreeMap::new();
    }
    if let Some(whole) = why_not_restorable(draft, start, reversals) {
        for Reversal { change, .. } in reversals {
            let own = change.why_unprotected();
            let own = own.filter(|_| unit.shape == Shape::File);
            let reason = own.unwrap_or_else(|| whole.clone());
            draft.add_unprotected(shown(unit, change), reason);
        }
        return BTreeMap::new();
    }

    let mut wanted = parts.clone();
    wanted.retain(|part, start| {
        let current = draft.current(part);
        *current != *start && !start.is_skipped() && !current.is_skipped()
    });
    // It would name a process that has ended, and could keep the server from starting.
    wanted.retain(|part, start| part.name() != SERVER_PID_FILE || start.is_absent());
    for Reversal { change, .. } in reversals {
        if let Some(why) = draft.current(&change.path).why_skipped() {
            draft.add_unprotected(&change.path, why.reason());
        }
    }
    if wanted.is_empty() {
        return wanted;
    }
    let unwritable = |(part, start)| draft.why_unwritable(part, start);
    let in_use = start.in_use.clone();
    let obstacle = in_use.or_else(|| wanted.iter().find_map(unwritable));
    let can_overwrite = obstacle.is_none() && request.overwrites();
    let Some(conflict) = obstacle.or_else(|| why_contested(draft, start, reversals)) else {
        return wanted;
    };
    let changes = || reversals.iter().map(|reversal| &reversal.change);
    let has_only_read = changes().all(|change| {
        data_in(unit, &change.path, &change.before) == data_in(unit, &change.path, &change.after)
    });
    // A cache that has been used since is no reason to stop.
    if (has_only_read && unit.kind == UnitKind::Database)
        || (unit.kind == UnitKind::Cache && !can_overwrite)
    {
        let text = format!("a {}'s working file", unit.kind.noun());
        let reason = Reason::new(PathNoteKind::Regenerable, text);
        changes().for_each(|change| draft.add_unprotected(shown(unit, change), reason.clone()));
        return BTreeMap::new();
    }
    changes().for_each(|change| draft.add_conflict(shown(unit, change), conflict.clone()));
    if can_overwrite {
        wanted
    } else {
        BTreeMap::new()
    }
}

/// The path under which a note on this change is listed. A folder is named once.
fn shown<'a>(unit: &'a Unit, change: &'a Change) -> &'a RelPath {
    match unit.shape {
        Shape::Folder => &unit.path,
        Shape::Entries(_) | Shape::File => &change.path,
    }
}

fn why_not_restorable(draft: &Draft, start: &UnitStart, reversals: &[&Reversal]) -> Option<Reason> {
    let UnitStart { unit, parts, .. } = start;
    // A new part of an older unit goes with the rest, even if it is ignored.
    let is_older = parts.values().any(Entry::is_file);
    let is_barrier = |change: &&Change| {
        change.is_barrier() && !(is_older && change.caveat == Some(Caveat::NewInWiderScope))
    };
    let mut changes = reversals.iter().map(|reversal| &reversal.change);
    if let Some(change) = changes.find(is_barrier) {
        let reason = change.why_unprotected()?;
        let is_regenerable = unit.kind.is_regenerable() && reason.kind == PathNoteKind::Ignored;
        return Some(if is_regenerable {
            Reason::new(PathNoteKind::Regenerable, reason.text)
        } else {
            reason
        });
    }
    let hides_data = |state: &Entry| {
        let is_empty = state.size() == Some(0) && state.stamp().is_some();
        !is_empty
            && state
                .why_skipped()
                .is_some_and(|why| why != SkipReason::Special)
    };
    // What an open database has beside it goes once it is closed, so that is worth asking for.
    let is_closed = start.in_use.is_none();
    let (part, _) = parts.iter().find(|(part, then)| {
        let now = draft.current(part);
        // Such a file in a folder is as it was, so the rest fits it again.
        let is_untouched =
            unit.shape != Shape::File && then.size().and(then.stamp()).is_some() && **then == *now;
        (hides_data(then) || (is_closed && hides_data(&now)))
            && !is_untouched
            && unit.keeps_data_in(part)
    })?;
    let kind = match unit.kind {
        UnitKind::Database => PathNoteKind::Database,
        UnitKind::History => PathNoteKind::Ignored,
        UnitKind::Environment | UnitKind::Cache => PathNoteKind::Regenerable,
    };
    let lead = match unit.shape {
        Shape::Folder => "a",
        Shape::Entries(_) | Shape::File => "part of a",
    };
    let noun = unit.kind.noun();
    let text = format!("{lead} {noun}, of which {part} was not recorded");
    Some(Reason::new(kind, text))
}

/// Why going back to the start may lose more than these changes.
fn why_contested(draft: &Draft, start: &UnitStart, reversals: &[&Reversal]) -> Option<Reason> {
    let data_in = |part, state: &Entry| data_in(&start.unit, part, state);
    let mut expected: BTreeMap<&RelPath, &Entry> = start.parts.iter().collect();
    let mut is_all_theirs = true;
    for Reversal { change, .. } in reversals {
        let previous = expected.insert(&change.path, &change.after);
        let previous = previous.unwrap_or(&change.before);
        is_all_theirs &= data_in(&change.path, previous) == data_in(&change.path, &change.before);
    }
    for (part, last) in expected {
        is_all_theirs &= data_in(part, last) == data_in(part, &draft.current(part));
    }
    if !is_all_theirs {
        let text = format!("the {} was changed afterwards", start.unit.kind.noun());
        return Some(Reason::new(PathNoteKind::ChangedSince, text));
    }
    reversals.iter().find_map(|reversal| reversal.doubt.clone())
}

/// What a part holds of the unit's data. Merely opening a database leaves this as it is.
fn data_in(unit: &Unit, part: &RelPath, state: &Entry) -> Option<Content> {
    let content = match state {
        Entry::Link { target, .. } => Some(Content::of(target.as_bytes())),
        _ => state.content(),
    };
    // An empty file means nothing to a database, but `__init__.py` does to an environment.
    let counts = |content: &Content| content.size > 0 || unit.kind != UnitKind::Database;
    content.filter(|content| counts(content) && unit.keeps_data_in(part))
}

/// Keeps each file that a database was moved or copied to, if that database does not come back.
pub fn keep_copies_of_what_is_left(draft: &mut Draft) {
    let signs_of = |state: &Entry| {
        let content = state.content().filter(|content| content.size > 0);
        [content.map(|content| content.id.prefix()), state.identity()]
    };
    let mut lost = HashSet::new();
    for UnitStart { unit, parts, .. } in draft.request.units {
        let is_left = |path| draft.plan.unprotected.contains_key(path);
        let is_folder_left = unit.shape == Shape::Folder && is_left(&unit.path);
        for (part, start) in parts.iter().filter(|_| !unit.kind.is_regenerable()) {
            if (is_folder_left || is_left(part)) && draft.outcome(part).content() != start.content()
            {
                lost.extend(signs_of(start).into_iter().flatten());
            }
        }
    }
    if lost.is_empty() {
        return;
    }
    let is_copy = |path: &&RelPath| {
        let signs = signs_of(&draft.current(path));
        signs.iter().flatten().any(|sign| lost.contains(sign))
    };
    let copies: Vec<RelPath> = draft.wanted.keys().filter(is_copy).cloned().collect();
    for copy in copies {
        draft.wanted.remove(&copy);
        draft.add_unprotected(&copy, Reason::only_copy());
    }
}

/// Drops all that is `planned` together if a later stage has dropped some of it. That stage has
/// given the reason. Returns whether anything was dropped.
pub fn drop_if_incomplete(draft: &mut Draft, planned: &BTreeMap<RelPath, Entry>) -> bool {
    let is_dropped = |(part, new): (&RelPath, &Entry)| {
        // A folder may stay for something in it that holds no data.
        let folder_stays = new.is_absent() && draft.current(part).is_folder();
        !folder_stays && !draft.wanted.contains_key(part)
    };
    if !planned.iter().any(is_dropped) {
        return false;
    }
    let wanted_before = draft.wanted.len();
    draft.wanted.retain(|path, _| !planned.contains_key(path));
    draft.wanted.len() < wanted_before
}
