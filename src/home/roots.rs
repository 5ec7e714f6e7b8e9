//! Which folder is the root of a workspace, and which session is meant in it.

use std::path::{Path, PathBuf};

use super::folder::Home;
use super::workspace::clock_offset;
use crate::disk::{Disk, RealDisk};
use crate::error::{Error, Result};
use crate::log::Log;
use crate::model::Millis;

pub const DEFAULT_ID: &str = "default";

/// The root that a new session gets when it starts in `start`: the top of the git worktree around
/// that folder, or else the folder itself.
pub fn find_root(start: impl AsRef<Path>) -> Result<PathBuf> {
    let disk: &dyn Disk = &RealDisk;
    root_of_new_session(disk, &disk.resolve(&std::path::absolute(start)?)?)
}

fn root_of_new_session(disk: &dyn Disk, start: &Path) -> Result<PathBuf> {
    if !disk.stat(start)?.is_some_and(|stat| stat.is_folder()) {
        return Err(
            Error::invalid(format!("{} is not a folder", start.display())).with_path(start),
        );
    }
    let worktree = start.ancestors().find(|folder| is_worktree(disk, folder));
    Ok(worktree.unwrap_or(start).to_owned())
}

/// The nearest folder from `start` upwards that has the session `id`, or else a new session's root.
pub fn root_of_session(home: &Home, start: &Path, id: &str) -> Result<PathBuf> {
    for folder in start.ancestors() {
        // One run in the home folder must not draw every project below it into that session.
        let is_barred = id == DEFAULT_ID && folder != start && is_too_wide(folder);
        if !is_barred && home.has_session(folder, id)? {
            return Ok(folder.to_owned());
        }
    }
    root_of_new_session(home.disk(), start)
}

/// The id of the session that was last active in the workspace at `root`.
pub fn latest_session(home: &Home, root: &Path) -> Result<Option<String>> {
    let mut latest: Option<(Millis, String)> = None;
    let offset = clock_offset(home, root);
    for stored in home.sessions_of(root)? {
        // Even a dry run may write to a log, so its mtime only bounds when it was last active.
        if latest
            .as_ref()
            .is_some_and(|(active, _)| !stored.may_be_written_since(active.minus(offset).nanos()))
        {
            break;
        }
        let log = match Log::peek(home.shared_disk(), &stored.folder) {
            Ok(log) => log,
            // Passing over a damaged log would undo a turn of some older session.
            Err(error) if latest.is_none() => return Err(error),
            Err(_) => continue,
        };
        let state = log.state();
        if let Some(header) = log.header()
            && !state.turns.is_empty()
            && latest
                .as_ref()
                .is_none_or(|(active, _)| state.activity.last_active > *active)
        {
            latest = Some((state.activity.last_active, header.id.clone()));
        }
    }
    Ok(latest.map(|(_, id)| id))
}

/// Whether `folder` is the top of a git worktree. In a linked one, `.git` is a file.
pub fn is_worktree(disk: &dyn Disk, folder: &Path) -> bool {
    let stat = |path: &Path| disk.stat(path).ok().flatten();
    let git = folder.join(".git");
    stat(&git).is_some_and(|stat| stat.is_file()) || stat(&git.join("HEAD")).is_some()
}

/// If `root` is a subfolder of a git worktree, how many folders further up its top is.
pub fn worktree_above(disk: &dyn Disk, root: &Path) -> Option<usize> {
    let levels = root
        .ancestors()
        .position(|folder| is_worktree(disk, folder))?;
    (levels > 0).then_some(levels)
}

/// Whether `root` is the top of the file system or the person's home folder.
pub fn is_too_wide(root: &Path) -> bool {
    let home_folder = std::env::home_dir().and_then(|home| RealDisk.canonical(&home).ok());
    root.parent().is_none() || home_folder.as_deref() == Some(root)
}
