//! Asking the witness whether the agent's processes wrote the files that a scan found.

use std::time::Duration;

use crate::disk::{Written, counts_dirtied_pages};
use crate::model::{Content, Nanos, Sighting, Sign};
use crate::transaction::Transaction;

/// A file's mtime is set just before its bytes are counted, by a clock that lags a little.
const COUNTED_WITHIN: Duration = Duration::from_millis(25);
/// A large file is written in pieces, and its mtime is that of the last.
const PIECE: u64 = 4096;
const LONG_AGO: Duration = Duration::from_mins(10);
const LONGEST_COMPARED: u64 = 4 << 20;

/// Only a write of data leaves a trace. A removal, a rename or a new mode gets no sign.
pub fn add_signs(transaction: &Transaction, sightings: &mut [Sighting]) {
    let is_write = |sighting: &&mut Sighting| {
        let content = sighting.after.content();
        content.is_some_and(|content| content.size > 0) && content != sighting.before.content()
    };
    let mut writes = sightings.iter_mut().filter(is_write).peekable();
    if writes.peek().is_none() {
        return;
    }
    transaction.reader().monitor.catch_up();
    for sighting in writes {
        sighting.sign = sign_of(transaction, sighting);
    }
}

fn sign_of(transaction: &Transaction, sighting: &Sighting) -> Option<Sign> {
    let written_at = time_of_write(sighting)?;
    let until = written_at.at_the_latest() + COUNTED_WITHIN;
    let writing = transaction
        .reader()
        .monitor
        .writing_between(written_at, until)?;
    if writing.outside_builds.dirtied {
        // With no command running, it may have been the agent saving its transcript.
        return Some(if writing.runs_tool {
            Sign::ToolWrote
        } else {
            Sign::Unclear
        });
    }
    if writing.all.dirtied {
        return Some(Sign::DuringBuild);
    }
    let with_top = Written {
        bytes: writing.all.bytes + writing.top_bytes,
        ..writing.all
    };
    let needed = (with_top.bytes > 0)
        .then(|| fewest_bytes_unless_dirtying(transaction, sighting, written_at))
        .flatten();
    let may_explain =
        |written: Written| written.hidden || needed.is_some_and(|needed| written.bytes >= needed);
    Some(if may_explain(writing.outside_builds) {
        // Those bytes may as well have gone to a terminal.
        Sign::Unclear
    } else if may_explain(writing.all) {
        Sign::UnclearInBuild
    } else if may_explain(with_top) {
        Sign::UnclearInAgent
    } else {
        Sign::NoToolWrote
    })
}

/// A copy may be given the mtime of its original. Its ctime then tells when it was written.
fn time_of_write(sighting: &Sighting) -> Option<Nanos> {
    let stat = sighting.stat?;
    let is_older_than_its_inode = stat.born.is_some_and(|born| stat.mtime < born);
    let is_in_place = sighting.before.identity() == sighting.after.identity();
    let is_backdated = stat.ctime.since(stat.mtime) > LONG_AGO;
    if is_in_place && is_backdated {
        Some(stat.ctime)
    } else if is_older_than_its_inode
        && stat
            .born
            .is_some_and(|born| stat.ctime.since(born) < COUNTED_WITHIN)
    {
        stat.born
    } else {
        Some(stat.mtime)
    }
}

/// How many bytes this change takes if it dirties no page. `None` if it must dirty one.
fn fewest_bytes_unless_dirtying(
    transaction: &Transaction,
    sighting: &Sighting,
    written_at: Nanos,
) -> Option<u64> {
    // A command writes its output bit by bit, and the last bit may be of any size.
    let inode = sighting.stat?.inode;
    if transaction.reader().monitor.was_output(inode, written_at) {
        return Some(1);
    }
    let new = sighting.after.content()?;
    let is_in_place = sighting.before.identity() == sighting.after.identity();
    // A write into a page that is dirty already is not counted again.
    match sighting.before.content().filter(|_| is_in_place) {
        Some(old) if is_extended(transaction, old, new) => Some((new.size - old.size).min(PIECE)),
        Some(old) if old.size == new.size => Some(new.size.min(PIECE)),
        _ if counts_dirtied_pages(&transaction.location().root) => None,
        _ => Some(new.size.min(PIECE)),
    }
}

fn is_extended(transaction: &Transaction, old: Content, new: Content) -> bool {
    if new.size <= old.size {
        return false;
    }
    match transaction.store().read(&new.id, LONGEST_COMPARED) {
        Ok(Some(bytes)) => bytes.get(..old.size as usize).map(Content::of) == Some(old),
        _ => true,
    }
}
