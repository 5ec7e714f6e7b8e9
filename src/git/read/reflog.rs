//! Learning from git's reflogs how a ref came to move.

use std::io;
use std::path::Path;

use gix::bstr::ByteSlice;

use super::layout::{Layout, unless_damaged};
use crate::disk::{Access, Disk};
use crate::git::names::short_name;
use crate::git::reftable::Stack;
use crate::model::{GitChange, GitKey, Move, Nanos, Stat, branch_of, os_name, unescape};

/// Only so much of a reflog's end is read.
const TAIL: u64 = 256 << 10;
/// The kinds of move, by the start of an entry's message. The first match counts.
const MOVES: [(&str, Move); 12] = [
    ("commit (amend)", Move::Amend),
    ("commit (merge)", Move::Merge),
    ("commit", Move::Commit),
    ("cherry-pick", Move::Commit),
    ("revert", Move::Commit),
    ("am:", Move::Commit),
    ("branch: Created", Move::Create),
    ("merge", Move::Merge),
    ("pull", Move::Pull),
    ("rebase", Move::Rebase),
    ("reset", Move::Reset),
    ("branch: Reset", Move::Reset),
];

struct Line {
    old: String,
    new: String,
    message: String,
    /// When it was written, at the latest.
    time: Nanos,
}

/// The last `length` bytes of the log of the ref `name`, in whole lines, as its file would have them.
/// `folder` is git's folder for that ref, and `stack` is that folder's.
pub fn tail(
    disk: &dyn Disk,
    folder: &Path,
    stack: Option<&Stack>,
    name: &[u8],
    length: u64,
) -> io::Result<Vec<u8>> {
    let path = folder.join("logs").join(os_name(name));
    let (text, is_cut) = if let Some(stack) = stack {
        let mut text = stack.reflog(name)?;
        let start = text.len().saturating_sub(length as usize);
        (text.split_off(start), start > 0)
    } else if let Some(stat) = disk.stat(&path)?.filter(Stat::is_file)
        && let Some(file) = disk.open_existing(&path, Access::Read)?
    {
        let start = stat.size.saturating_sub(length);
        (file.bytes(start, stat.size - start)?, start > 0)
    } else {
        return Ok(Vec::new());
    };
    // What is left of a line that was cut may still parse.
    let lines = text.lines_with_terminator().skip(usize::from(is_cut));
    Ok(lines.collect::<Vec<_>>().concat())
}

/// Fills in `how`, for changes that have just been found. Returns when the first of the branches
/// began to move, if their reflogs tell.
pub fn explain(
    disk: &dyn Disk,
    layout: &Layout,
    changes: &mut [GitChange],
) -> io::Result<Option<Nanos>> {
    let mut first_moves = Vec::new();
    let has_moved_branch = changes.iter().any(GitChange::is_of_branch);
    if has_moved_branch {
        let stack = unless_damaged(Stack::read(disk, &layout.shared))?;
        let stays = |change: &&mut GitChange| change.is_of_branch() && change.after.is_some();
        for change in changes.iter_mut().filter(stays) {
            let log = last_lines(disk, &layout.shared, stack.as_ref(), &change.key)?;
            change.how = moves(&log, change);
            let is_first = |line: &&Line| Some(&line.old) == change.before.as_ref();
            first_moves.extend(log.iter().rfind(is_first).map(|line| line.time));
        }
    }
    if let Some(change) = changes.iter_mut().find(|it| it.key() == GitKey::Head) {
        let stack = unless_damaged(Stack::read(disk, &layout.own))?;
        let log = last_lines(disk, &layout.own, stack.as_ref(), &change.key)?;
        let reflogs_are_off = log.is_empty() && has_moved_branch;
        change.how = if reflogs_are_off {
            vec![Move::Other]
        } else {
            moves_of_head(&log, change)
        };
    }
    Ok(first_moves.into_iter().min())
}

/// The last entries in the log of the ref `key`, oldest first.
fn last_lines(
    disk: &dyn Disk,
    folder: &Path,
    stack: Option<&Stack>,
    key: &str,
) -> io::Result<Vec<Line>> {
    let name = unescape(key).unwrap_or_default();
    let text = unless_damaged(tail(disk, folder, stack, &name, TAIL))?;
    let lines = gix::refs::file::log::iter::forward(&text).flatten();
    let lines = lines.map(|line| {
        let next_second = line.signature.seconds().saturating_add(1);
        Line {
            old: line.previous_oid.to_string(),
            new: line.new_oid.to_string(),
            message: line.message.to_string(),
            time: Nanos(next_second.saturating_mul(1_000_000_000)),
        }
    });
    Ok(lines.collect())
}

/// The moves in `log` that make up the change to its ref.
fn moves(log: &[Line], change: &GitChange) -> Vec<Move> {
    let is_first = |line: &Line| match &change.before {
        Some(before) => line.old == *before,
        None => line.old.bytes().all(|digit| digit == b'0'),
    };
    let is_complete = log.last().map(|last| &last.new) == change.after.as_ref();
    let Some(first) = log.iter().rposition(is_first).filter(|_| is_complete) else {
        return vec![if change.before.is_none() {
            Move::Create
        } else {
            Move::Other
        }];
    };
    let move_of = |line: &Line| {
        let known = MOVES
            .iter()
            .find(|(start, _)| line.message.starts_with(start));
        let is_new = is_first(line) && change.before.is_none();
        known.map_or(
            if is_new { Move::Create } else { Move::Other },
            |(_, known)| *known,
        )
    };
    // A branch that is renamed or copied brings its old entries along.
    let is_arrival = |line: &Line| line.message.starts_with("Branch: ") && change.before.is_none();
    let arrival = log.iter().rposition(is_arrival);
    let own = log[arrival.unwrap_or(first)..]
        .iter()
        .filter(|line| line.old != line.new);
    arrival
        .map(|_| Move::Create)
        .into_iter()
        .chain(own.map(move_of))
        .collect()
}

/// The same for HEAD. Of a switch, it only tells whether HEAD stayed at its commit.
fn moves_of_head(log: &[Line], change: &GitChange) -> Vec<Move> {
    let (Some(before), Some(after)) = (&change.before, &change.after) else {
        return vec![Move::Other];
    };
    if branch_of(after).is_none() && branch_of(before).is_none() {
        return moves(log, change);
    }
    let from = branch_of(before).map_or(&**before, short_name);
    let switch = format!("checkout: moving from {from} to {}", short_name(after));
    let stays = match log
        .iter()
        .rfind(|line| line.message.starts_with("checkout: "))
    {
        Some(last) => last.message == switch && last.old == last.new,
        // Before the first commit, git logs no switch.
        None => log.first().is_none_or(|first| first.new != first.old),
    };
    vec![if stays { Move::Stay } else { Move::Other }]
}
