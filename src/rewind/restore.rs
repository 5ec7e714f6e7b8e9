//! Restore: bringing back an earlier version of some paths, as a turn of its own.

use std::collections::BTreeMap;

use super::choose::{Operation, Record};
use super::run;
use super::settle::Purpose;
use super::units::with_other_parts;
use crate::error::{Error, Remedy, Result};
use crate::history::{Selection, Work, first_changes, require_event};
use crate::model::{Caveat, Change, EventSeq, RelPath, Tree};
use crate::plan::Reversal;
use crate::protocol::review::Author;
use crate::protocol::rewind::{Outcome, Restore};
use crate::record::capture::observe_forcing;
use crate::scan::Reach;
use crate::transaction::{Reader, Shared, Transaction};

pub fn restore(session: &Shared, restore: &Restore) -> Result<Outcome> {
    let named = restore.paths.as_deref().unwrap_or_default();
    let paths = session.location().all_inside(named)?;
    let Some(seq) = restore.before.filter(|_| !paths.is_empty()) else {
        return Err(Error::invalid(
            "restore takes at least one path, and the seq of an event to go before",
        ));
    };
    session.require_stored()?;
    let find = |reader: Reader| {
        require_event(reader.state, seq)?;
        Ok(Some((Purpose::NewTurn, ())))
    };
    run(session, &restore.choices(), find, |transaction, (), _| {
        choose(transaction, seq, &paths)
    })
}

/// Chooses one change for each path, from its state before `seq` to its state now. Taking that back
/// needs no merge.
fn choose(
    transaction: &mut Transaction,
    seq: EventSeq,
    paths: &[RelPath],
) -> Result<Option<Operation>> {
    let firsts = changes_to_take_back(transaction.reader(), seq, paths)?;

    // Some of these files may be out of scope by now.
    let files = firsts
        .values()
        .filter(|first| first.before.is_file_or_link());
    let files = files.map(|first| first.path.clone()).collect();
    observe_forcing(transaction, Reach::Forced, &files)?;

    let Some(tree) = transaction.tree() else {
        return Ok(None);
    };
    for path in paths.iter().filter(|path| !path.is_root()) {
        require_version(path, seq, &firsts, tree)?;
    }
    let mut reversals = Vec::new();
    for mut change in firsts.into_values() {
        change.after = tree.get(&change.path).into_owned();
        if change.before != change.after {
            reversals.push(Reversal::certain(change, seq));
        }
    }
    let record = Record::Turn {
        by: Author::Restore,
        words: format!("Restored the versions from before event {seq}"),
        reverts: None,
    };
    Ok(Some(Operation::of_files(record, reversals)))
}

/// The first change from `seq` on of each path that a restore of `paths` concerns.
fn changes_to_take_back(
    reader: Reader,
    seq: EventSeq,
    paths: &[RelPath],
) -> Result<BTreeMap<RelPath, Change>> {
    let log = reader.log;
    let mut firsts = first_changes(log, seq, &[RelPath::default()])?;
    let changes: Vec<_> = firsts.values().collect();
    let with_parts = with_other_parts(reader, paths, &changes)?;
    firsts.retain(|path, _| path.is_in_any(&with_parts));

    let since = Selection::all_after(log.state(), EventSeq(seq.0.saturating_sub(1)));
    for timed in Work::read(log, &since, &[])?.files.timed {
        // Where there is a version to bring back, that is what was asked for.
        if timed.change.caveat == Some(Caveat::OnlyCopy)
            && let Some(first) = firsts.get_mut(&timed.change.path)
            && first.before.is_absent()
        {
            first.caveat = timed.change.caveat;
        }
    }
    Ok(firsts)
}

/// Fails unless the state of `path` just before `seq` is known, and it has ever been there since.
fn require_version(
    path: &RelPath,
    seq: EventSeq,
    firsts: &BTreeMap<RelPath, Change>,
    tree: &Tree,
) -> Result<()> {
    let now = tree.get(path);
    let first = firsts.get(path);
    let then = first.map_or(&*now, |first| &first.before);
    if let Some(why) = then.why_skipped() {
        return Err(Error::not_recorded(format!(
            "{path} was not recorded before event {seq}: {}",
            why.reason().text
        )));
    }
    if first.is_none() && then.is_absent() {
        return Err(
            Error::not_recorded(format!("there was no {path} before event {seq}"))
                .with_remedy(Remedy::ListVersions),
        );
    }
    Ok(())
}
