//! Writing a step's new file or link under a temporary name.

use super::access;
use super::journal::Journal;
use super::links::ComingFolders;
use super::writer::Writer;
use crate::disk::{Access, File, FlushBatch, absent_as_none};
use crate::error::{Error, Result};
use crate::model::{Content, Entry, RelPath, Step, unescape};

/// A step, and where its new file or link is staged.
pub struct StagedStep {
    pub step: Step,
    pub staging_path: RelPath,
}

impl Journal {
    /// Each of its own steps, with its staging path.
    pub(super) fn staged_steps(&self) -> impl Iterator<Item = StagedStep> {
        let staged = |(index, step): (usize, &Step)| StagedStep {
            step: step.clone(),
            staging_path: self.staging_path(index),
        };
        self.steps.iter().enumerate().map(staged)
    }
}

/// Returns false if the folder for staging is gone. A file is durable once `batch` is finished.
pub fn stage(
    writer: &Writer,
    staged: &StagedStep,
    coming: &ComingFolders,
    batch: &FlushBatch,
) -> Result<bool> {
    let Writer { disk, root, .. } = *writer;
    let StagedStep { step, staging_path } = staged;
    if !writer.inspector().has_real_parents(staging_path)? {
        return Ok(false);
    }
    let path = staging_path.under(root);
    match step.new {
        Entry::File {
            id,
            size,
            mode,
            owner,
            ref attributes,
            ..
        } => {
            let file = disk.open(&path, Access::Create)?;
            let replaced = open_replaced(writer, step);
            if replaced.is_some() {
                // The list comes before the bytes, which it may keep secret.
                let copied = absent_as_none(disk.copy_access_list(&step.path.under(root), &path));
                access::unless_refused(copied.map(drop))?;
            }
            write_content(writer, &*file, &step.path, Content { id, size })?;
            let stat = file.stat()?;
            // The owner comes before the mode, since a new owner clears the set-id bits.
            writer.set_owner(&path, &stat, owner);
            if let Some(replaced) = replaced {
                access::carry_over(&*replaced, &*file)?;
            }
            access::set_recorded(&*file, attributes)?;
            file.set_mode(mode)?;
            let folder = staging_path.parent().under(root);
            batch.add_open(file, &folder, &stat).map_err(Error::flush)?;
            Ok(true)
        }
        Entry::Link {
            ref target,
            owner: (user, group),
            ..
        } => {
            let target = unescape(target).ok_or_else(|| damaged(&step.path))?;
            if coming.has_target(&step.path.under(root), &target) {
                disk.make_folder_link(&target, &path)?;
            } else {
                disk.make_link(&target, &path)?;
            }
            disk.try_set_owner(&path, user, group);
            Ok(true)
        }
        _ => Ok(false),
    }
}

/// Writes a version of `path` to `file`, from its start.
pub fn write_content(
    writer: &Writer,
    file: &dyn File,
    path: &RelPath,
    content: Content,
) -> Result<()> {
    if let Some(bytes) = writer.unstored.get(content) {
        return Ok(file.write_at(&bytes, 0)?);
    }
    let mut offset = 0;
    let mut write = |piece: Vec<u8>| {
        file.write_at(&piece, offset)?;
        offset += piece.len() as u64;
        Ok(())
    };
    if writer.store.stream(content, &mut write)? {
        Ok(())
    } else {
        Err(damaged(path))
    }
}

fn damaged(path: &RelPath) -> Error {
    Error::damaged(format!("the stored version of {path} is damaged"))
}

/// The file that a step replaces. If it cannot be opened, a later check objects.
fn open_replaced(writer: &Writer, step: &Step) -> Option<Box<dyn File>> {
    step.old.content()?;
    writer.inspector().open(&step.path).ok()
}
