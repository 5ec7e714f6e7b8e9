//! Git's index as rows of a table. The stats in it are left out, so a refresh is no change.

use std::io::{self, Write};
use std::path::Path;

use gix::hash::Kind;
use gix::index::entry::{Flags, Mode, Stat};
use gix::index::{State, decode, write};

use super::table::Table;
use crate::model::{GitChange, GitKey, Nanos, unescape};

/// The flags that a person sets. The others only speed git up.
const KEPT_FLAGS: Flags = Flags::ASSUME_VALID
    .union(Flags::INTENT_TO_ADD)
    .union(Flags::SKIP_WORKTREE);
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// One line of an index row's value.
pub struct Staged {
    pub mode: Mode,
    pub id: gix::ObjectId,
    pub flags: Flags,
}

fn malformed(why: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

/// Parses an index. `bytes` are those of the file at `path`, if there is one.
pub fn decode(bytes: Option<&[u8]>, path: &Path, hash: Kind) -> io::Result<State> {
    let empty = State::new(hash);
    let Some(bytes) = bytes else {
        return Ok(empty);
    };
    let options = decode::Options::default();
    let (state, _) =
        State::from_bytes(bytes, empty.timestamp(), hash, options).map_err(malformed)?;
    if state.link().is_none() {
        return Ok(state);
    }
    // A split index has most of its entries in a second file.
    let joined = crate::disk::isolate(|| gix::index::File::at(path, hash, true, options))
        .map_err(malformed)?;
    Ok(joined.into())
}

/// Adds a row for each path, with a line for each of its stages.
pub fn add_rows(index: &State, table: &mut Table) -> io::Result<()> {
    let (mut key, mut value) = (Vec::new(), Vec::new());
    let prefix = GitKey::Staged("").text();
    let mut hex = Kind::hex_buf();
    for stages in index
        .entries()
        .chunk_by(|one, next| one.path(index) == next.path(index))
    {
        key.clear();
        key.extend_from_slice(prefix.as_bytes());
        key.extend_from_slice(stages[0].path(index));
        value.clear();
        for entry in stages {
            let (mode, flags) = (entry.mode.bits(), (entry.flags & KEPT_FLAGS).bits());
            match (entry.mode, entry.stage_raw(), flags) {
                // Nearly all entries are such, and formatting them is most of the work.
                (Mode::FILE, 0, 0) => {
                    value.extend_from_slice(b"100644 ");
                    value.extend_from_slice(entry.id.hex_to_buf(&mut hex).as_bytes());
                    value.extend_from_slice(b" 0 0\n");
                }
                (_, stage, _) => writeln!(value, "{mode:o} {} {stage} {flags}", entry.id)?,
            }
        }
        table.push(&key, &value);
    }
    Ok(())
}

/// Parses the value of a row.
pub fn stages(value: Option<&str>) -> impl Iterator<Item = Staged> {
    value.unwrap_or_default().lines().filter_map(|line| {
        let [mode, id, stage, flags] = line.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let stage = stage.parse::<u32>().ok().filter(|stage| *stage <= 3)?;
        let mut flags = Flags::from_bits(flags.parse().ok()?)? & KEPT_FLAGS;
        flags.set(
            Flags::EXTENDED,
            flags.intersects(Flags::INTENT_TO_ADD | Flags::SKIP_WORKTREE),
        );
        Some(Staged {
            mode: Mode::from_bits(u32::from_str_radix(mode, 8).ok()?)?,
            id: id.parse().ok()?,
            flags: flags
                | Flags::from_bits_retain(stage << Flags::STAGE_MASK.bits().trailing_zeros()),
        })
    })
}

/// Whether an entry names an object of this repository.
pub fn has_object(mode: Mode, flags: Flags) -> bool {
    mode != Mode::COMMIT && !flags.contains(Flags::INTENT_TO_ADD)
}

pub fn objects(index: &State) -> impl Iterator<Item = gix::ObjectId> {
    let entries = index.entries().iter();
    entries
        .filter(|entry| has_object(entry.mode, entry.flags))
        .map(|entry| entry.id)
}

pub fn is_unmerged(value: Option<&str>) -> bool {
    stages(value).any(|staged| staged.flags.stage_raw() > 0)
}

/// The bytes of `index` with these changes. `written_at` is the mtime of its file.
pub fn encode(
    mut index: State,
    written_at: Nanos,
    changes: &[(&str, &GitChange)],
) -> io::Result<Vec<u8>> {
    let paths: Vec<Vec<u8>> = changes
        .iter()
        .filter_map(|(path, _)| unescape(path))
        .collect();
    let replaced: std::collections::HashSet<&[u8]> = paths.iter().map(Vec::as_slice).collect();
    index.remove_entries(|_, path, _| replaced.contains(&**path));
    // Git mistrusts the stat of a file that is as young as the index. The new index is younger,
    // so such a stat must go.
    for entry in index.entries_mut() {
        if i64::from(entry.stat.mtime.secs) >= written_at.0 / NANOS_PER_SECOND {
            entry.stat = Stat::default();
        }
    }
    // Without a stat, git compares the file's content the next time it looks.
    for (path, (_, change)) in paths.iter().zip(changes) {
        for Staged { mode, id, flags } in stages(change.after.as_deref()) {
            index.dangerously_push_entry(Stat::default(), id, flags, mode, path[..].into());
        }
    }
    index.sort_entries();
    // Git warns of an index that is marked as sparse where none is meant to be.
    if index.is_sparse() && !index.entries().iter().any(|entry| entry.mode.is_sparse()) {
        let mut full = State::new(index.object_hash());
        for entry in index.entries() {
            full.dangerously_push_entry(
                entry.stat,
                entry.id,
                entry.flags,
                entry.mode,
                entry.path(&index),
            );
        }
        index = full;
    }
    let options = write::Options {
        extensions: write::Extensions::None,
        skip_hash: false,
    };
    let mut bytes = Vec::new();
    gix::index::File::from_state(index, "index")
        .write_to(&mut bytes, options)
        .map_err(malformed)?;
    Ok(bytes)
}
