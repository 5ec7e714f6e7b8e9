//! Taking the steps of an [`Area`] under its lock files, and rolling them back.
//!
//! A lock is a hard link to a file that names the operation. So it never exists without that name
//! in it, and a recovery can tell its own locks from git's.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use super::journal::Journal;
use super::recover::{rescued_saves, roll_back};
use super::writer::Writer;
use crate::disk::Access;
use crate::error::{Error, ErrorKind, Result};
use crate::model::{Area, RelPath, path_from_text, staging_name};

/// `writer` is the workspace's.
pub fn apply(writer: &Writer, journal: &Journal, area: &Area) -> Result<()> {
    let base = writer.root.join(path_from_text(&area.base)?);
    let writer = Writer {
        root: &base,
        ..*writer
    };
    let locks = Locks::of(&writer, journal, area);
    let (listed, journal) = split(journal, area);
    locks.take()?;
    if !listed.is_empty() {
        writer.take_all_steps(&listed)?;
        writer.flush_folders(&listed, &[])?;
    }
    writer.take_all_steps(&journal)?;
    locks.release()?;
    writer.flush_folders(&journal, &area.locks)
}

/// Returns the paths that were edited since, and are left.
pub fn roll_back_area(writer: &Writer, journal: &Journal, area: &Area) -> Result<Vec<RelPath>> {
    let base = writer.root.join(path_from_text(&area.base)?);
    let inside = RelPath::within(writer.root, &base);
    let writer = Writer {
        root: &base,
        ..*writer
    };
    let locks = Locks::of(&writer, journal, area);
    let (mut listed, journal) = split(journal, area);
    // A lock of git's may be why no step was taken, and must not block the recovery then.
    for step in area.steps.iter().filter(|step| step.old != step.new) {
        if writer.inspector().holds(&step.path, &step.new)? {
            locks.take()?;
            break;
        }
    }
    let mut left = roll_back(&writer, &journal, &HashSet::new())?;
    // If git has added to a list since, that list is left, and still names the new file.
    for step in &mut listed.steps {
        if left.iter().any(|list| list.parent() == step.path.parent()) {
            // The step is then one that changes nothing, and only its staged file is cleared away.
            step.old = writer.inspector().entry(&step.path, &[&step.new])?;
            step.new = step.old.clone();
        }
    }
    if !listed.is_empty() {
        left.extend(roll_back(&writer, &listed, &HashSet::new())?);
    }
    for journal in [&journal, &listed] {
        left.extend(rescued_saves(&writer, journal, RelPath::clone)?);
    }
    locks.release()?;
    writer.flush_folders(&journal, &area.locks)?;
    if let Some(base) = inside {
        left = left.iter().map(|path| base.join(path.as_bytes())).collect();
    }
    Ok(left)
}

/// An area as two journals: one for its [listed](Area::listed) files, which come first and go last,
/// and one for the rest.
fn split(journal: &Journal, area: &Area) -> (Journal, Journal) {
    let (mut listed, mut rest) = (journal.of_area(area), journal.of_area(area));
    listed.steps.retain(|step| area.listed.contains(&step.path));
    rest.steps.retain(|step| !area.listed.contains(&step.path));
    // Each numbers its staged files from 0, and their names must differ.
    listed.nonce = !rest.nonce;
    (listed, rest)
}

struct Locks<'a> {
    writer: &'a Writer<'a>,
    paths: &'a [RelPath],
    /// The file that each lock is a link to, and its text.
    original: PathBuf,
    text: String,
}

impl<'a> Locks<'a> {
    fn of(writer: &'a Writer, journal: &Journal, area: &'a Area) -> Self {
        Self {
            writer,
            paths: &area.locks,
            original: writer
                .root
                .join(staging_name(journal.nonce, area.steps.len())),
            text: format!("Locked by turnback, operation {:x}.\n", journal.nonce),
        }
    }

    fn is_own(&self, path: &RelPath) -> Result<bool> {
        let size = self.text.len() as u64;
        if !self
            .writer
            .inspector()
            .stat(path)?
            .is_some_and(|stat| stat.is_file() && stat.size == size)
        {
            return Ok(false);
        }
        let text = self.writer.disk.read(&path.under(self.writer.root), size)?;
        Ok(text.as_deref() == Some(self.text.as_bytes()))
    }

    fn take(&self) -> Result<()> {
        let Writer { disk, root, .. } = self.writer;
        if self.paths.is_empty() || disk.stat(root)?.is_none() {
            return Ok(());
        }
        disk.discard(&self.original)?;
        let file = disk.open(&self.original, Access::Create)?;
        file.write_at(self.text.as_bytes(), 0)?;
        file.flush_data().map_err(Error::flush)?;
        for path in self.paths {
            if self.is_own(path)? || !self.writer.inspector().has_real_parents(path)? {
                continue;
            }
            let lock = path.under(root);
            match disk.hard_link(&self.original, &lock) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    let message =
                        format!("git holds {}; try again when it is done", lock.display());
                    return Err(Error::new(ErrorKind::Busy, message).with_path(&lock));
                }
                linked => linked?,
            }
        }
        Ok(())
    }

    fn release(&self) -> Result<()> {
        let Writer { disk, root, .. } = self.writer;
        for path in self.paths {
            if self.is_own(path)? {
                disk.remove_file(&path.under(root))?;
            }
        }
        Ok(disk.discard(&self.original)?)
    }
}
