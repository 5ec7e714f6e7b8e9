//! Returning the `.git` of a submodule that `git rm` or `git submodule deinit` has removed.
//!
//! That is only a file which names the submodule's data. Git leaves the data where it was, in the
//! `modules` folder of the repository above, so no mirror is needed.

use std::path::{Path, PathBuf};

use crate::apply::{AreaDraft, DraftResult, Drafted};
use crate::disk::Disk;
use crate::error::Result;
use crate::git::read::Layout;
use crate::home::Location;
use crate::model::hash::fit_json;
use crate::model::{RelPath, Stat, path_to_text};

/// A submodule's data has its name, which is a path of at most this many parts.
const MAX_DEPTH: usize = 16;

/// The folder that still holds the data of the removed repository with this identity, if that was a
/// submodule at `worktree`.
pub fn find_data(disk: &dyn Disk, worktree: &Path, identity: u64) -> Result<Option<PathBuf>> {
    if disk.stat(&worktree.join(".git"))?.is_some() {
        return Ok(None);
    }
    let mut folders = Vec::new();
    for above in worktree.ancestors().skip(1) {
        if let Ok(Some(layout)) = Layout::find(disk, above) {
            folders.push((layout.own.join("modules"), 0));
            break;
        }
    }
    while let Some((folder, depth)) = folders.pop() {
        let Some(stat) = disk.stat(&folder)?.filter(Stat::is_folder) else {
            continue;
        };
        let is_repository = disk.stat(&folder.join("HEAD"))?.is_some();
        if is_repository && fit_json(stat.identity()) == identity {
            return Ok(Some(folder));
        } else if is_repository {
            folders.push((folder.join("modules"), depth));
        } else if depth < MAX_DEPTH {
            let inner = disk.list(&folder)?.into_iter();
            folders.extend(inner.map(|inner| (inner, depth + 1)));
        }
    }
    Ok(None)
}

/// Drafts the `.git` file that leads from `worktree` to `data`.
pub fn link(location: &Location, worktree: &Path, data: &Path) -> DraftResult<Drafted> {
    let (disk, root) = (location.disk(), &location.root);
    let mut draft = AreaDraft::new(disk, root, worktree);
    draft.may_follow_files();
    draft.model_after(AreaDraft::new(disk, root, data).current(&RelPath::ROOT.join(b"HEAD"))?);
    let mut above = worktree.ancestors().enumerate();
    let relative = above.find_map(|(levels, folder)| {
        let rest = RelPath::within(folder, data)?;
        Some(["../".repeat(levels).as_bytes(), rest.as_bytes()].concat())
    });
    let target = relative.unwrap_or_else(|| path_to_text(data).into());
    let text = [b"gitdir: ", &target[..], b"\n"].concat();
    draft.write(&RelPath::ROOT.join(b".git"), text)?;
    draft.finish()
}
