//! Rolling back an operation whose event never reached the log.

use std::collections::HashSet;

use super::journal::{Journal, OWNER_ALL, parents, step_to_unlock};
use super::phases::OnSurprise;
use super::stage::StagedStep;
use super::writer::Writer;
use super::{in_place, swap};
use crate::error::Result;
use crate::model::{Entry, RelPath, Step};

/// Rolls back the journal's own steps, without those of its areas. Returns the paths that are left.
/// The steps at or below the `untouched` paths are known not to be taken.
pub fn roll_back(
    writer: &Writer,
    journal: &Journal,
    untouched: &HashSet<RelPath>,
) -> Result<Vec<RelPath>> {
    let inspector = writer.inspector();
    // These come first, since a half-written file shows under each of its names.
    for step in journal.steps.iter().filter(|step| step.concerns_aliases()) {
        in_place::roll_back(writer, step)?;
    }
    clear_temporary_files(writer, journal)?;

    let mut left = Vec::new();
    let mut steps_back = Vec::new();
    for (index, step) in journal.steps.iter().enumerate() {
        if step
            .path
            .and_ancestors()
            .any(|place| untouched.contains(&place))
        {
            continue;
        }
        let found = inspector.entry(&step.path, &[&step.old, &step.new])?;
        // A step may change no more than the owner or the attributes.
        let is_untaken = found.matches(&step.old) && found != step.new;
        // A folder that is as it was may still have to be unlocked for its entries.
        if is_untaken && !found.is_folder() {
            continue;
        }
        if is_own_work(&found, step) && can_restore(writer, &step.old)? {
            let step = Step {
                path: step.path.clone(),
                old: found,
                // A step back is never taken in place: nothing would roll it back in turn.
                new: step.old.clone().with_aliases(0),
            };
            steps_back.push(StagedStep {
                step,
                staging_path: journal.staging_path(index),
            });
        } else {
            left.push(step.path.clone());
        }
    }
    // The person may have made a folder read-only since the crash.
    for folder in parents(&journal.steps) {
        if let Err(position) = steps_back.binary_search_by(|staged| staged.step.path.cmp(&folder))
            && let Some(step) = step_to_unlock(&folder, &inspector.entry(&folder, &[])?)
        {
            steps_back.insert(
                position,
                StagedStep {
                    step,
                    staging_path: folder,
                },
            );
        }
    }

    left.extend(writer.take_steps(&steps_back, OnSurprise::Skip)?);
    if !left.is_empty() {
        clear_temporary_files(writer, journal)?;
    }
    // These flushes are needed even if no step was taken, since an earlier recovery may have died
    // just before them.
    writer.flush_folders(journal, &[])?;
    // A root that the operation made stays, and the next operation takes it to be durable.
    writer.flush_above_root()?;
    left.sort();
    left.dedup();
    Ok(left)
}

fn can_restore(writer: &Writer, old: &Entry) -> Result<bool> {
    let Some(content) = old.content() else {
        return Ok(true);
    };
    Ok(writer.unstored.get(content).is_some() || writer.store.is_intact(content)?)
}

/// Whether `found` is a state that taking `step`, or rolling it back, passes through.
fn is_own_work(found: &Entry, Step { old, new, .. }: &Step) -> bool {
    if found.matches(old) || found.matches(new) {
        return true;
    }
    let folder_comes_or_goes = old.is_folder() != new.is_folder();
    let Entry::Folder { mode, .. } = *found else {
        return found.is_absent() && folder_comes_or_goes;
    };
    // The mask leaves out the set-group-id bit, which a new folder may inherit.
    let is_just_made = folder_comes_or_goes && mode & 0o777 == OWNER_ALL;
    let is_unlocked_from = |end: &Entry| {
        end.is_folder() && end.mode().is_some_and(|locked| mode == locked | OWNER_ALL)
    };
    is_just_made || is_unlocked_from(old) || is_unlocked_from(new)
}

/// Removes the staged files, and empties the swap paths.
fn clear_temporary_files(writer: &Writer, journal: &Journal) -> Result<()> {
    let Writer { disk, root, .. } = writer;
    let exists = |path: &RelPath| writer.inspector().stat(path).map(|stat| stat.is_some());
    for staged in journal.staged_steps() {
        let folder = staged.staging_path.parent();
        let is_swapping = exists(&staged.swap_path())?;
        if (is_swapping || exists(&staged.staging_path)?)
            && let Some(stat) = writer.inspector().stat(&folder)?
        {
            // A power cut can keep a staged file, and lose the unlocking of its folder.
            let is_locked = stat.mode & OWNER_ALL != OWNER_ALL;
            if is_locked {
                disk.set_folder_mode(&folder.under(root), stat.mode | OWNER_ALL)?;
            }
            disk.discard(&staged.staging_path.under(root))?;
            if is_swapping {
                swap::recover(writer, &staged)?;
            }
            if is_locked {
                disk.set_folder_mode(&folder.under(root), stat.mode)?;
            }
        }
    }
    Ok(())
}

/// The saves that this rollback or an earlier one has rescued. `path_now` tells where a path of the
/// journal has been moved to.
pub fn rescued_saves(
    writer: &Writer,
    journal: &Journal,
    path_now: impl Fn(&RelPath) -> RelPath,
) -> Result<Vec<RelPath>> {
    let mut rescued = Vec::new();
    for staged in journal.staged_steps() {
        let path = path_now(&staged.rescue_path());
        rescued.extend(writer.inspector().stat(&path)?.map(|_| path));
    }
    Ok(rescued)
}
