//! Learning from git's reflogs how a ref came to move.

use std::io;
use std::path::Path;

use super::layout::{Layout, unless_damaged};
use crate::disk::{Access, Disk};
use crate::git::names::short_name;
use crate::git::reftable::Stack;
use crate::model::{GitChange, GitKey, Move, Nanos, branch_of, path_from_text, unescape};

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

/// Fills in `how` and `elsewhere`, for changes that have just been found. Returns when the first of
/// the branches began to move, if their reflogs tell.
pub fn explain(
    disk: &dyn Disk,
    layout: &Layout,
    changes: &mut [GitChange],
) -> io::Result<Option<Nanos>> {
    let mut first_moves = Vec::new();
    let is_branch = |change: &GitChange| change.key.starts_with(GitKey::BRANCHES);
    if changes.iter().any(is_branch) {
        let other_heads = unless_damaged(layout.other_heads(disk))?;
        let reflogs = Reflogs::of(disk, &layout.shared)?;
        for change in changes
            .iter_mut()
            .filter(|change| is_branch(change) && change.after.is_some())
        {
            let mut heads = other_heads.iter();
            let holder = heads.find(|(_, head)| branch_of(head) == Some(&change.key));
            change.elsewhere = holder.map(|(name, _)| name.clone());
            let log = reflogs.tail(&change.key)?;
            change.how = moves(&log, change);
            let is_first = |line: &&Line| Some(&line.old) == change.before.as_ref();
            first_moves.extend(log.iter().rfind(is_first).map(|line| line.time));
        }
    }
    let has_moved_branch = changes.iter().any(is_branch);
    if let Some(change) = changes
        .iter_mut()
        .find(|change| change.key() == GitKey::Head)
    {
        let log = Reflogs::of(disk, &layout.own)?.tail("HEAD")?;
        let reflogs_are_off = log.is_empty() && has_moved_branch;
        change.how = if reflogs_are_off {
            vec![Move::Other]
        } else {
            moves_of_head(&log, change)
        };
    }
    Ok(first_moves.into_iter().min())
}

/// The reflogs in one of git's folders.
struct Reflogs<'a> {
    disk: &'a dyn Disk,
    folder: &'a Path,
    stack: Option<Stack>,
}

impl<'a> Reflogs<'a> {
    fn of(disk: &'a dyn Disk, folder: &'a Path) -> io::Result<Self> {
        let stack = unless_damaged(Stack::read(disk, folder))?;
        Ok(Self {
            disk,
            folder,
            stack,
        })
    }

    /// The last entries in the log of the ref `name`, oldest first.
    fn tail(&self, name: &str) -> io::Result<Vec<Line>> {
        if let Some(stack) = &self.stack {
            let text = unless_damaged(stack.reflog(&unescape(name).unwrap_or_default()))?;
            return Ok(parse(&text, false));
        }
        let path = self
            .folder
            .join("logs")
            .join(path_from_text(name).unwrap_or_default());
        let Some(stat) = self.disk.stat(&path)?.filter(crate::model::Stat::is_file) else {
            return Ok(Vec::new());
        };
        let file = self.disk.open(&path, Access::Read)?;
        let text = file.bytes(stat.size.saturating_sub(TAIL), stat.size.min(TAIL))?;
        Ok(parse(&text, stat.size > TAIL))
    }
}

/// The entries in a reflog's text. If its start `is_cut` off, the first line may still parse, and so
/// is dropped.
fn parse(text: &[u8], is_cut: bool) -> Vec<Line> {
    let lines = gix::refs::file::log::iter::forward(text).skip(usize::from(is_cut));
    let lines = lines.flatten().map(|line| Line {
        old: line.previous_oid.to_string(),
        new: line.new_oid.to_string(),
        message: line.message.to_string(),
        time: Nanos(
            line.signature
                .seconds()
                .saturating_add(1)
                .saturating_mul(1_000_000_000),
        ),
    });
    lines.collect()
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
