//! Replacing and removing files, without losing a save that comes just after the last check.
//!
//! What leaves a path is first moved to the step's swap path, where no program opens it any more.
//! It is deleted only if it then proves to be a stored version. Anything else is put back.
//!
//! A staged file gets to the swap path only once it is whole and durable. So after a crash, whatever
//! lies there and is neither of the step's versions is someone's save.

use std::io::{self, ErrorKind};

use super::stage::StagedStep;
use super::writer::Writer;
use crate::disk::{absent_as_none, is_absent};
use crate::error::{Error, Result};
use crate::model::{Entry, RelPath, Step};

/// How much of a file's name goes into that of its rescued save, which must fit the disk's limit.
const NAME_CHARACTERS: usize = 48;

/// The start of a file's name, with which the name of a rescued copy begins.
pub fn short_name(path: &RelPath) -> String {
    let name = String::from_utf8_lossy(path.name());
    name.chars().take(NAME_CHARACTERS).collect()
}

impl StagedStep {
    /// The staging name without its ending: `.turnback-NONCE-N`.
    fn stem(&self) -> &[u8] {
        let name = self.staging_path.name();
        name.strip_suffix(b".tmp").unwrap_or(name)
    }

    pub fn swap_path(&self) -> RelPath {
        let name = [self.stem(), b"-swap.tmp"].concat();
        self.staging_path.parent().join(&name)
    }

    /// Where a save is kept for the person, if a later one has taken its place.
    pub fn rescue_path(&self) -> RelPath {
        let start = short_name(&self.step.path);
        let name = [start.as_bytes(), self.stem(), b".saved"].concat();
        self.staging_path.parent().join(&name)
    }
}

/// Puts the staged file or link in the place of the old one. Returns whether that was as expected.
pub fn replace(writer: &Writer, staged: &StagedStep) -> Result<bool> {
    let Writer { disk, root, .. } = *writer;
    let Step { path, old, .. } = &staged.step;
    if !writer.inspector().holds(path, old)? {
        return Ok(false);
    }
    let (swap, target) = (staged.swap_path().under(root), path.under(root));
    disk.rename(&staged.staging_path.under(root), &swap)?;
    match absent_as_none(disk.exchange(&swap, &target))? {
        None => Ok(false),
        Some(true) => delete_or_put_back(writer, staged),
        Some(false) => Ok(disk.rename(&swap, &target).map(|()| true)?),
    }
}

/// Removes the old file or link. Returns whether it was as expected.
pub fn remove(writer: &Writer, staged: &StagedStep) -> Result<bool> {
    let Writer { disk, root, .. } = *writer;
    let Step { path, old, .. } = &staged.step;
    if !writer.inspector().holds(path, old)? {
        return Ok(false);
    }
    match disk.rename(&path.under(root), &staged.swap_path().under(root)) {
        Ok(()) => delete_or_put_back(writer, staged),
        Err(error) if is_absent(&error) => Ok(false),
        // A new name may need room, and undo must be able to clear a disk that the agent filled.
        Err(error) if is_out_of_room(&error) => {
            disk.remove_file(&path.under(root))?;
            Ok(true)
        }
        Err(error) => Err(error.into()),
    }
}

fn is_out_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// Looks at what has just left the step's path. Returns whether it was the old version.
fn delete_or_put_back(writer: &Writer, staged: &StagedStep) -> Result<bool> {
    let swap = staged.swap_path();
    let found = settled_entry(writer, &swap, &staged.step)?;
    let is_expected =
        found.is_some_and(|found| found.is_absent() || found.matches(&staged.step.old));
    if is_expected {
        writer.disk.discard(&swap.under(writer.root))?;
    } else {
        put_back(writer, staged)?;
    }
    Ok(is_expected)
}

/// Clears the step's swap path after an interruption, and loses no save that lies there.
pub fn recover(writer: &Writer, staged: &StagedStep) -> Result<()> {
    let Writer { disk, root, .. } = *writer;
    let swap = staged.swap_path();
    if !holds_a_stored_version(writer, &swap, &staged.step)? {
        put_back(writer, staged)?;
    }
    if holds_a_stored_version(writer, &swap, &staged.step)? {
        // A save may have been put back from here. Without the flush, a power cut could keep this
        // removal and lose that move.
        disk.flush_folder(&swap.parent().under(root))
            .map_err(Error::flush)?;
        disk.remove_file(&swap.under(root))?;
    } else if writer.inspector().stat(&swap)?.is_some() {
        disk.rename(&swap.under(root), &staged.rescue_path().under(root))?;
    }
    Ok(())
}

/// Returns what is at the swap path to the step's path, unless another save is there by now. What
/// it displaces stays at the swap path, for the rollback to judge.
fn put_back(writer: &Writer, staged: &StagedStep) -> Result<()> {
    let Writer { disk, root, .. } = *writer;
    let (path, swap) = (&staged.step.path, staged.swap_path());
    if !writer.inspector().has_real_parents(path)? {
        return Ok(());
    }
    let (from, to) = (swap.under(root), path.under(root));
    let moved = if disk.stat(&to)?.is_none() {
        disk.rename_unless_taken(&from, &to).map(|()| true)
    } else if holds_a_stored_version(writer, path, &staged.step)? {
        disk.exchange(&from, &to)
    } else {
        Ok(false)
    };
    let is_in_the_way = |error: &io::Error| {
        is_absent(error)
            || matches!(
                error.kind(),
                ErrorKind::AlreadyExists | ErrorKind::PermissionDenied
            )
    };
    match moved {
        Err(error) if !is_in_the_way(&error) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Whether `path` has the bytes or the target of one of the step's two sides.
fn holds_a_stored_version(writer: &Writer, path: &RelPath, step: &Step) -> Result<bool> {
    let Some(found) = settled_entry(writer, path, step)? else {
        return Ok(false);
    };
    let is_version = |side: &Entry| match found {
        Entry::File { .. } => found.content() == side.content(),
        Entry::Link { .. } => found.matches(side),
        _ => false,
    };
    Ok(is_version(&step.old) || is_version(&step.new))
}

/// The entry at `path`, or `None` if a program that opened it earlier may still write to it.
fn settled_entry(writer: &Writer, path: &RelPath, step: &Step) -> Result<Option<Entry>> {
    let inspector = writer.inspector();
    if inspector.is_being_written(path) {
        return Ok(None);
    }
    inspector.entry(path, &[&step.old, &step.new]).map(Some)
}
