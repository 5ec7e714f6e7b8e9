//! The order in which a journal's parts are applied and rolled back.

use super::journal::Journal;
use super::writer::Writer;
use super::{area, moves, recover};
use crate::error::Result;
use crate::model::{Entry, RelPath};

/// Takes the steps of a journal that is on the disk, durably. After an error, roll it back.
/// If the root is gone, it is first made again as `root_entry`.
pub fn apply(writer: &Writer, journal: &Journal, root_entry: &Entry) -> Result<()> {
    if journal.is_empty() {
        return Ok(());
    }
    // Git comes first, since changed files make editors run it, and it would then hold its locks.
    for area in journal.areas.iter().filter(|area| !area.late) {
        area::apply(writer, journal, area)?;
    }
    let has_made_root = writer.provide_root(root_entry)?;
    moves::park(writer, journal)?;
    writer.take_all_steps(journal)?;
    writer.flush_folders(journal, &[])?;
    moves::put_in_place(writer, journal)?;
    for area in journal.areas.iter().filter(|area| area.late) {
        area::apply(writer, journal, area)?;
    }
    if has_made_root {
        writer.flush_above_root()?;
    }
    Ok(())
}

/// Returns each path of the journal to its old state, durably. Paths that were edited since are
/// left, and returned. This may be cut short at any point and run again.
pub fn roll_back(writer: &Writer, journal: &Journal) -> Result<Vec<RelPath>> {
    let mut left = Vec::new();
    if journal.is_empty() {
        return Ok(left);
    }
    let (late, early): (Vec<_>, Vec<_>) = journal.areas.iter().rev().partition(|area| area.late);
    for area in late {
        left.extend(area::roll_back_area(writer, journal, area)?);
    }
    let untouched = moves::park_again(writer, journal)?;
    let left_while_parked = recover::roll_back(writer, journal, &untouched)?;
    let returned = moves::put_back(writer, journal)?;
    left.extend(left_while_parked.iter().map(|path| returned.path_now(path)));
    left.extend(returned.displaced());
    left.extend(recover::rescued_saves(writer, journal, |path| {
        returned.path_now(path)
    })?);
    for area in early {
        left.extend(area::roll_back_area(writer, journal, area)?);
    }
    Ok(left)
}
