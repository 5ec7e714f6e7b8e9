//! The renames of a journal, and rolling them back.
//!
//! All things are parked before the first step, and put in their places after the last. So a
//! recovery finds each in one of three places, knows it by its identity, and needs no other record.
//! No rename replaces anything, and nothing that was moved is ever deleted.

use std::collections::{BTreeSet, HashSet};
use std::io;

use super::journal::{Journal, OWNER_ALL};
use super::writer::Writer;
use crate::error::{Error, ErrorKind, Result};
use crate::model::hash::fit_json;
use crate::model::{RelPath, Rename};

/// What is added to the name of a thing that a recovery cannot put back.
pub const DISPLACED: &str = ".displaced";

/// Parks each thing, durably.
pub fn park(writer: &Writer, journal: &Journal) -> Result<()> {
    let mut mover = Mover::new(writer);
    for rename in &journal.renames {
        if !mover.shift(rename, &rename.from, &rename.via)? {
            return Err(stale(&rename.from));
        }
    }
    mover.flush()
}

/// Puts each parked thing in its place, durably. The steps must be durable already.
pub fn put_in_place(writer: &Writer, journal: &Journal) -> Result<()> {
    let mut mover = Mover::new(writer);
    for rename in journal.renames.iter().rev() {
        if !mover.shift(rename, &rename.via, &rename.to)? {
            return Err(stale(&rename.to));
        }
    }
    mover.flush()
}

/// Parks the things that have reached their places again. Returns the paths below which no step can
/// have been taken, or all have been rolled back, since a thing is not parked.
pub fn park_again(writer: &Writer, journal: &Journal) -> Result<HashSet<RelPath>> {
    let mut mover = Mover::new(writer);
    mover.flush_all(journal)?;
    let mut untouched = HashSet::new();
    for rename in &journal.renames {
        mover.shift(rename, &rename.to, &rename.via)?;
        if !mover.is_at(rename, &rename.via)? {
            untouched.insert(rename.via.clone());
        }
        if mover.is_at(rename, &rename.from)? {
            untouched.insert(rename.from.clone());
        }
    }
    mover.flush()?;
    Ok(untouched)
}

/// Returns each parked thing to where it came from, durably. If the person has taken that place
/// since, the thing gets a name near it.
pub fn put_back<'j>(writer: &Writer, journal: &'j Journal) -> Result<Returned<'j>> {
    let mut mover = Mover::new(writer);
    let mut places = Vec::new();
    for rename in journal.renames.iter().rev() {
        let Rename { from, via, .. } = rename;
        if mover.shift(rename, via, from)? {
            places.push((rename, from.clone()));
            continue;
        }
        let mut place = from.clone();
        while !place.is_root() && !writer.inspector().has_real_parents(&place)? {
            place = place.parent();
        }
        let mut name = from.name().to_vec();
        let place = loop {
            name.extend(DISPLACED.as_bytes());
            let beside = place.parent().join(&name);
            // An earlier recovery may have put it there.
            if mover.shift(rename, via, &beside)? || mover.is_at(rename, &beside)? {
                break beside;
            }
            if !mover.is_at(rename, via)? {
                // A parked thing has another identity in a copy of the workspace. It stays, and is named.
                let is_parked = writer.inspector().stat(via)?.is_some();
                break if is_parked { via } else { from }.clone();
            }
        };
        places.push((rename, place));
    }
    mover.flush()?;
    Ok(Returned(places))
}

/// Where a rollback has put each thing, innermost first.
pub struct Returned<'j>(Vec<(&'j Rename, RelPath)>);

impl Returned<'_> {
    /// Where `path` is now, given one that held while the things were parked.
    pub fn path_now(&self, path: &RelPath) -> RelPath {
        let mut path = path.clone();
        for (Rename { via, .. }, place) in &self.0 {
            if via.covers(&path) {
                path = place.join_path(path.relative_to(via));
            }
        }
        path
    }

    /// The things that could not return to where they came from.
    pub fn displaced(&self) -> impl Iterator<Item = RelPath> {
        let elsewhere = |(rename, place): &&(&Rename, RelPath)| rename.from != *place;
        let displaced = self.0.iter().filter(elsewhere);
        displaced.map(|(_, place)| self.path_now(place))
    }
}

fn stale(path: &RelPath) -> Error {
    let message =
        format!("{path} changed while it was being moved back, so nothing was done; try again");
    Error::new(ErrorKind::Stale, message)
}

/// Makes renames, and flushes between two of which one lies inside the other.
struct Mover<'a> {
    writer: &'a Writer<'a>,
    /// Both ends of each rename that is not flushed yet, and the folders above those.
    ends: HashSet<RelPath>,
    folders: BTreeSet<RelPath>,
}

impl<'a> Mover<'a> {
    fn new(writer: &'a Writer) -> Self {
        Self {
            writer,
            ends: HashSet::new(),
            folders: BTreeSet::new(),
        }
    }

    fn is_at(&self, rename: &Rename, path: &RelPath) -> Result<bool> {
        let stat = self.writer.inspector().stat(path)?;
        Ok(stat.is_some_and(|stat| fit_json(stat.identity()) == rename.identity))
    }

    /// Returns false, and does nothing, unless the thing is at `from` and `to` is free.
    fn shift(&mut self, rename: &Rename, from: &RelPath, to: &RelPath) -> Result<bool> {
        let Writer { disk, root, .. } = self.writer;
        let is_nested = |end: &RelPath| {
            self.folders.contains(end) || end.ancestors().any(|above| self.ends.contains(&above))
        };
        if is_nested(from) || is_nested(to) {
            self.flush()?;
        }
        let is_free =
            self.writer.inspector().has_real_parents(to)? && disk.stat(&to.under(root))?.is_none();
        if !is_free || !self.is_at(rename, from)? {
            return Ok(false);
        }
        // The person may have made a folder read-only since a crash.
        let mut locked = Vec::new();
        for folder in [from.parent(), to.parent()].map(|folder| folder.under(root)) {
            let mode = disk.stat(&folder)?.map_or(OWNER_ALL, |stat| stat.mode);
            if mode & OWNER_ALL != OWNER_ALL {
                disk.set_folder_mode(&folder, mode | OWNER_ALL)?;
                locked.push((folder, mode));
            }
        }
        let renamed = disk.rename_unless_taken(&from.under(root), &to.under(root));
        for (folder, mode) in locked {
            disk.set_folder_mode(&folder, mode)?;
        }
        self.note(from);
        self.note(to);
        match renamed {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            renamed => Ok(renamed.map(|()| true)?),
        }
    }

    fn note(&mut self, end: &RelPath) {
        self.ends.insert(end.clone());
        self.folders.insert(RelPath::default());
        self.folders.extend(end.ancestors());
    }

    /// Flushes whatever a process that died has renamed.
    fn flush_all(&mut self, journal: &Journal) -> Result<()> {
        for Rename { from, via, to, .. } in &journal.renames {
            for end in [from, via, to] {
                self.note(end);
            }
        }
        self.flush()
    }

    fn flush(&mut self) -> Result<()> {
        self.ends.clear();
        self.writer.flush_each(std::mem::take(&mut self.folders))
    }
}
