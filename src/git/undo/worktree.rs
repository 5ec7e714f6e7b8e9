//! Removing a linked worktree whole, and putting it back.

use std::io;
use std::path::{Path, PathBuf};

use super::occupied::Lock;
use super::only_copy;
use super::request::Request;
use crate::apply::{AreaDraft, DraftResult, Drafted, refusal};
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::git::read::{Layout, index};
use crate::git::reftable::Stack;
use crate::model::{
    Area, Generated, GitChange, GitKey, Nanos, RelPath, Step, is_by_product, path_from_text,
};
use crate::store::Store;

/// The folder that goes with each worktree that `changes` added.
pub fn added<'a>(
    disk: &dyn Disk,
    changes: impl Iterator<Item = &'a GitChange>,
    since: Nanos,
) -> Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for change in changes {
        if let (GitKey::Worktree(_), None, Some(top)) =
            (change.key(), &change.before, &change.after)
        {
            folders.push(outermost_folder(disk, &path_from_text(top)?, since).to_owned());
        }
    }
    Ok(folders)
}

/// The folder that goes with a worktree at `top`: the highest that was made for it since `since`,
/// and holds nothing else.
pub fn outermost_folder<'a>(disk: &dyn Disk, top: &'a Path, since: Nanos) -> &'a Path {
    let was_made_for_it = |folder: &&Path| {
        let born = disk.stat(folder).ok().flatten().and_then(|stat| stat.born);
        born.is_some_and(|born| born >= since)
            && disk.list(folder).is_ok_and(|paths| paths.len() == 1)
    };
    top.ancestors()
        .skip(1)
        .take_while(was_made_for_it)
        .last()
        .unwrap_or(top)
}

/// The areas that remove the worktree `name` with its `folder`, and the times at which
/// somebody has worked in it.
pub fn removal(
    request: Request,
    layout: &Layout,
    name: &str,
    folder: &Path,
) -> DraftResult<(Vec<Drafted>, Vec<Nanos>)> {
    let (disk, root) = (request.location.disk(), &request.location.root);
    let data = layout.shared.join("worktrees").join(path_from_text(name)?);
    if Lock::read(disk, &data, None)? != Lock::Free || root.starts_with(folder) {
        return Err(refusal(format!(
            "the worktree {name} is locked or in use; if the agent is still in it, have it leave first"
        )));
    }
    let mut areas = Vec::new();
    let mut times = Vec::new();
    for (base, place) in [
        (folder.parent().unwrap_or(folder), folder),
        (&layout.shared, &data),
    ] {
        let mut draft = AreaDraft::new(disk, root, base);
        let path = RelPath::within(base, place).filter(|path| !path.is_root());
        let path = path.ok_or_else(|| Error::damaged(format!("{name:?} names no worktree")))?;
        if place == folder && !request.is_redo {
            only_copy::check_worktree(request, base, &draft.entries_from(&path)?)?;
        }
        for (file, stat) in draft.remove_all(&path)? {
            // Git rewrites its other files when it is only asked for the status.
            match file.name() {
                b"HEAD" | b"tables.list" if place == data => times.push(stat.mtime),
                name if place == folder && name != b".git" && !is_cached(&file) => {
                    times.push(stat.ctime);
                }
                _ => {}
            }
        }
        areas.push(draft.finish()?);
    }
    Ok((areas, times))
}

/// Whether a tool keeps this file for itself, as a format hook does in `.ruff_cache`. That is nobody's work.
fn is_cached(file: &RelPath) -> bool {
    let mut names = file.names().map(String::from_utf8_lossy);
    is_by_product(file, false)
        || names.any(|name| name.ends_with("_cache") && Generated::of_name(&name).is_some())
}

/// The areas that bring back what `removed` took away.
pub fn restoration(disk: &dyn Disk, root: &Path, removed: &[Area]) -> DraftResult<Vec<Drafted>> {
    let mut areas = Vec::new();
    for area in removed.iter().rev() {
        let base = root.join(path_from_text(&area.base)?);
        let mut draft = AreaDraft::new(disk, root, &base);
        for step in area.steps.iter().filter(|step| step.new.is_absent()) {
            if !draft.current(&step.path)?.is_absent() {
                let message = format!(
                    "{} is in the way of a worktree",
                    step.path.under(&base).display()
                );
                return Err(refusal(message));
            }
            draft.set(&step.path, step.old.clone())?;
        }
        areas.push(draft.finish()?);
    }
    Ok(areas)
}

/// The objects that the HEAD and the index of a removed worktree name.
pub fn objects_needed(
    store: &Store,
    hash: gix::hash::Kind,
    removed: &[Area],
) -> Result<Vec<gix::ObjectId>> {
    let git_data = removed.last().map_or(&[][..], |area| &area.steps);
    // Each step's path starts with `worktrees/NAME/`.
    let read = |name: &[u8], _limit: u64| {
        let is_named = |step: &&Step| {
            step.path
                .names()
                .skip(2)
                .eq(name.split(|&byte| byte == b'/'))
        };
        match git_data
            .iter()
            .find(is_named)
            .and_then(|step| step.old.content())
        {
            Some(content) => store
                .read(&content.id, content.size)
                .map_err(io::Error::other),
            None => Ok(None),
        }
    };
    let head = match Stack::read_with(read)? {
        Some(stack) => stack.value(b"HEAD")?,
        None => read(b"HEAD", u64::MAX)?,
    };
    let mut ids = Vec::new();
    ids.extend(gix::ObjectId::from_hex(head.unwrap_or_default().trim_ascii_end()).ok());
    let index = index::decode(read(b"index", u64::MAX)?.as_deref(), Path::new(""), hash);
    ids.extend(index.iter().flat_map(index::objects));
    Ok(ids)
}
