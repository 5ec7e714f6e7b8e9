//! Drafting the writes that put a whole `.git` back, or remove it again.

use std::collections::BTreeMap;
use std::path::Path;

use super::paths::{dot_git, holds_objects};
use crate::apply::{AreaDraft, DraftResult, Drafted, refusal};
use crate::git::history::{Histories, UndoRedoPair};
use crate::home::Location;
use crate::model::{Area, Entry, RelPath};

pub const GONE: &str = "the repository is gone, and its objects with it";

/// A draft in `worktree`, which may itself be gone until the files are back.
fn draft_in<'a>(location: &'a Location, worktree: &Path) -> AreaDraft<'a> {
    let mut draft = AreaDraft::new(location.disk(), &location.root, worktree);
    draft.may_follow_files();
    draft
}

/// Drafts the area that makes the `.git` in `worktree` like that in `mirror`.
///
/// Objects that are there now stay. Over the mirror's files go the steps of `rewritten`, and then
/// what the person did each time the repository was back for a while.
pub fn from_mirror(
    location: &Location,
    worktree: &Path,
    mirror: &Path,
    rewritten: Option<Drafted>,
    times_back: &[UndoRedoPair],
) -> DraftResult<Drafted> {
    let mut draft = draft_in(location, worktree);
    for (path, stat) in draft.entries_from(&dot_git())? {
        if !stat.is_folder() && !holds_objects(&path) {
            draft.remove(&path)?;
        }
    }
    if draft.copy_from(mirror, &dot_git(), |_| true)? == 0 {
        return Err(refusal(GONE));
    }
    if let Some(rewritten) = rewritten {
        draft.overlay(&dot_git(), rewritten)?;
    }
    for (path, entry) in times_back.iter().flat_map(work_between) {
        draft.set(path, entry.clone())?;
    }
    draft.finish()
}

/// Drafts the opposite of `area`, by which turnback has put a `.git` back or removed it again.
pub fn opposite_of(location: &Location, worktree: &Path, area: &Area) -> DraftResult<Drafted> {
    let mut draft = draft_in(location, worktree);
    let dot_git = dot_git();
    let steps = area.steps.iter().filter(|step| dot_git.covers(&step.path));
    let made_the_folder = steps
        .clone()
        .any(|step| step.path == dot_git && step.old.is_absent());
    if made_the_folder {
        draft.remove_all(&dot_git)?;
    }
    for step in steps {
        draft.set(&step.path, step.old.clone())?;
    }
    draft.finish()
}

/// The files that the person changed after the undo, as the redo found them.
fn work_between(UndoRedoPair { undo, redo }: &UndoRedoPair) -> BTreeMap<&RelPath, &Entry> {
    // Where the redo had no step, it found what it wanted, which is what the undo had replaced.
    let both = undo.steps.iter().chain(&redo.steps);
    let both = both.filter(|step| step.old != step.new);
    let mut found: BTreeMap<_, _> = both.map(|step| (&step.path, &step.old)).collect();
    for step in &undo.steps {
        if found.get(&step.path) == Some(&&step.new) {
            found.remove(&step.path);
        }
    }
    if found.keys().all(|path| is_index(path)) {
        found.clear();
    }
    found
}

/// Whether this is an index. Even `git status` rewrites that, so it is no sign of work.
fn is_index(path: &RelPath) -> bool {
    path.name() == b"index"
}

/// Whether a file in the `.git` of `worktree` was written while neither the calls nor turnback ran.
pub fn is_worked_in(
    location: &Location,
    worktree: &Path,
    histories: &Histories,
) -> DraftResult<bool> {
    let entries = draft_in(location, worktree).entries_from(&dot_git())?;
    let mut files = entries
        .iter()
        .filter(|(path, stat)| stat.is_file() && !is_index(path) && *path != dot_git());
    // Older files may be left of the removed repository, but older refs have been moved here.
    let is_a_ref = |path: &RelPath| path.name() == b"HEAD" || dot_git().join(b"refs").covers(path);
    Ok(files.any(|(path, stat)| {
        !histories.is_busy_at(stat.mtime) && (stat.mtime > histories.since || is_a_ref(path))
    }))
}
