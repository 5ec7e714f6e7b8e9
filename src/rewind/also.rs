//! Returning further paths to how they were before an undo's first turn, whoever changed them.

use std::collections::{BTreeSet, HashSet};

use super::choose::Operation;
use super::units::with_other_parts;
use crate::error::{Error, Result};
use crate::history::{Account, Selection, Work};
use crate::home::is_worktree;
use crate::log::Turn;
use crate::log::event::Body;
use crate::model::{Caveat, Change, PathNote, PathNoteKind, Reason, RelPath, SkipReason};
use crate::plan::Reversal;
use crate::transaction::Reader;

/// Gives each path at or below `named` one change to take back, from its state before `first` to
/// its state now. That takes the place of the agent's changes there, and needs no merge.
pub fn add(
    reader: Reader,
    first: &Turn,
    named: &[RelPath],
    operation: &mut Operation,
) -> Result<()> {
    let account = Account::since(reader.log, first.place)?;
    for path in named.iter().filter(|path| !path.is_root()) {
        require_known(reader, &account, path)?;
    }

    let changes: Vec<_> = account.recorded().collect();
    let with_parts = with_other_parts(reader, named, &changes)?;
    let mut spared = persons_repositories(reader, first)?;
    spared.retain(|top| top.is_in_any(named));
    let why = Reason::new(
        PathNoteKind::OnlyCopy,
        "a repository of yours, which was not there before the turn",
    );
    let notes = spared.iter().map(|top| why.at(top));
    operation.unrecorded.extend(notes);
    let is_named =
        |change: &&Change| change.path.is_in_any(&with_parts) && !change.path.is_in_any(&spared);

    let agents_copies = only_copies(reader, first)?;
    let moved = account.moved_into_scope();
    let planned = operation.files.iter().map(|planned| &planned.change.path);
    let planned: HashSet<_> = planned.collect();
    let mut replaced = HashSet::new();
    let mut reversals = Vec::new();
    for change in account.recorded().filter(is_named) {
        let is_agents_copy = agents_copies.contains(&change.path);
        if let Some(why @ (SkipReason::Unreadable | SkipReason::Placeholder)) =
            change.after.why_skipped()
        {
            let note = why.reason().at(&change.path);
            operation.unrecorded.push(note);
        }
        // The agent's own changes say best what to keep or to rescue there.
        if change.after.is_skipped() || (is_agents_copy && planned.contains(&change.path)) {
            continue;
        }
        replaced.insert(&change.path);
        if change.after.is_folder() && !change.before.is_folder() {
            operation
                .unrecorded
                .extend(unrecorded_in(reader, &change.path));
        }
        if change.before != change.after {
            let is_only_copy = is_agents_copy || change.path.is_in_any(&moved);
            let change = Change {
                caveat: is_only_copy.then_some(Caveat::OnlyCopy),
                ..change.clone()
            };
            reversals.push(Reversal::certain(change, first.place.seq));
        }
    }
    for (path, _) in account.differences() {
        let why = reader.tree_or_blank().get(path).why_skipped();
        let note = why.filter(|_| path.is_in_any(named));
        operation
            .unrecorded
            .extend(note.map(|why| why.reason().at(path)));
    }
    operation
        .files
        .retain(|old| !replaced.contains(&old.change.path));
    operation.files.splice(..0, reversals);
    Ok(())
}

/// The tops of the repositories that the person has made or put in place since `first` began.
///
/// To return one to how it was would delete its files, and leave its `.git` behind.
fn persons_repositories(reader: Reader, first: &Turn) -> Result<Vec<RelPath>> {
    let mut tops = BTreeSet::new();
    reader.log.each_event(first.place, |event| {
        // What an undo or a redo writes is not the person's doing.
        if !matches!(event.body, Body::Observed(_)) {
            return;
        }
        for change in event.changes() {
            let is_new =
                change.before.is_absent() || change.before.identity() != change.after.identity();
            if change.path.name() == b".git" && is_new && change.call.is_none() {
                tops.insert(change.path.parent());
            }
        }
    })?;
    // The root in which the conversation began is the agent's to work in, with or without git.
    tops.retain(|top| !top.is_root() || reader.location.is_linked());
    tops.retain(|top| is_worktree(reader.disk(), &top.under(&reader.location.root)));
    Ok(tops.into_iter().collect())
}

/// A note for each unrecorded entry of `folder`. Such an entry stays, and so does the folder.
fn unrecorded_in(reader: Reader, folder: &RelPath) -> Vec<PathNote> {
    let children = reader.tree_or_blank().children(folder).iter();
    let notes =
        children.map(|(name, entry)| Some(entry.why_skipped()?.reason().at(&folder.join(name))));
    notes.flatten().collect()
}

/// Fails unless `path` is recorded now, or has been since the turn began.
fn require_known(reader: Reader, account: &Account, path: &RelPath) -> Result<()> {
    let was_recorded = |change: &Change| change.before.is_recorded() || change.after.is_recorded();
    let mut changes = account.recorded().filter(|change| was_recorded(change));
    let now = reader.tree_or_blank().get(path);
    if now.is_recorded() || changes.any(|change| path.covers(&change.path)) {
        return Ok(());
    }
    Err(match now.why_skipped() {
        Some(why) => Error::not_recorded(format!(
            "{path} is not recorded ({}), so nothing was done",
            why.reason().text
        )),
        None => Error::invalid(format!(
            "there is no {path} to return, so nothing was done; check the path"
        )),
    })
}

/// The paths at which any turn from `first` on may have left the only copy of something.
fn only_copies(reader: Reader, first: &Turn) -> Result<HashSet<RelPath>> {
    let turns = reader.state.turns.iter().map(Turn::seq);
    let turns = turns.filter(|&turn| turn >= first.seq()).collect();
    let work = Work::read(reader.log, &Selection::of_turns(first, turns), &[])?;
    let changes = work.files.iter();
    let copies = changes.filter(|change| change.caveat == Some(Caveat::OnlyCopy));
    Ok(copies.map(|change| change.path.clone()).collect())
}
