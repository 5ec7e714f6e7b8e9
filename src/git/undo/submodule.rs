//! Connecting a submodule's folder with its data again, after it was removed or moved.
//!
//! Its `.git` is only a file which names that data. Git leaves the data where it was, in the
//! `modules` folder of the repository above, so no mirror is needed.

use std::path::{Path, PathBuf};

use super::settings;
use crate::apply::{AreaDraft, DraftError, DraftResult, Drafted};
use crate::changes::{Changes, Renaming};
use crate::disk::Disk;
use crate::error::Result;
use crate::git::config::{ConfigFile, setting_line};
use crate::git::names::WORKTREE_KEY;
use crate::git::read::Layout;
use crate::home::Location;
use crate::model::hash::fit_json;
use crate::model::{GitChange, GitKey, PathNoteKind, Reason, RelPath, Stat, escape, path_to_text};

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
    write_link(&mut draft, worktree, data)?;
    draft.finish()
}

fn write_link(draft: &mut AreaDraft, worktree: &Path, data: &Path) -> DraftResult<()> {
    let text = [b"gitdir: ", &relative(worktree, data)[..], b"\n"].concat();
    draft.write(&RelPath::ROOT.join(b".git"), text)
}

/// The path that leads from `folder` to `target`.
fn relative(folder: &Path, target: &Path) -> Vec<u8> {
    let mut above = folder.ancestors().enumerate();
    let relative = above.find_map(|(levels, common)| {
        let rest = RelPath::within(common, target)?;
        Some(["../".repeat(levels).as_bytes(), rest.as_bytes()].concat())
    });
    relative.unwrap_or_else(|| path_to_text(target).into())
}

/// Plans the writes that keep the submodules among `tops` working when their folders are renamed.
///
/// The folder and the data name each other, so `git mv` rewrites both. A rename back must do so
/// too: with either left as it is, git fails in that folder.
pub fn follow_renames<'a>(
    location: &Location,
    tops: impl Iterator<Item = &'a RelPath>,
    renaming: &Renaming,
) -> Result<Changes> {
    let mut changes = Changes::default();
    for top in tops {
        match reconnect(location, top, renaming, &mut changes) {
            Ok(()) => {}
            Err(DraftError::Refusal(why)) => {
                let reason = Reason::new(PathNoteKind::NotPermitted, why);
                changes.conflicts.push(reason.at(top));
            }
            Err(DraftError::Failure(error)) => return Err(error),
        }
    }
    Ok(changes)
}

fn reconnect(
    location: &Location,
    top: &RelPath,
    renaming: &Renaming,
    changes: &mut Changes,
) -> DraftResult<()> {
    let (disk, root) = (location.disk(), &location.root);
    let (from, to) = (top.under(root), renaming.path_after(top).under(root));
    if from == to {
        return Ok(());
    }
    let Some(Layout { own: data, .. }) = Layout::find(disk, &from)? else {
        return Ok(());
    };
    let moves_too = |data: RelPath| renaming.path_after(&data) != data;
    if RelPath::within(root, &data).is_some_and(moves_too) {
        return Ok(());
    }
    let mut in_data = AreaDraft::new(disk, root, &data);
    let config = in_data.read_secret(&RelPath::ROOT.join(b"config"))?;
    let named = ConfigFile::parse(&config.unwrap_or_default())?.plain_value(WORKTREE_KEY);
    // After a plain `mv` the data still names the old folder, so the rename back mends it.
    if named.and_then(|named| disk.resolve(&data.join(named)).ok()) != Some(from.clone()) {
        return Ok(());
    }

    let line = setting_line("worktree", &String::from_utf8_lossy(&relative(&data, &to)));
    let setting = GitChange {
        key: GitKey::Config(WORKTREE_KEY).text(),
        after: Some(escape(line.as_bytes()).into()),
        ..GitChange::default()
    };
    settings::rewrite(&mut in_data, RelPath::ROOT, &[setting])?;
    let mut in_folder = AreaDraft::new(disk, root, &from);
    write_link(&mut in_folder, &to, &data)?;
    changes
        .areas
        .extend([in_data.finish()?.unlogged(), in_folder.finish()?]);
    changes
        .whole_repositories
        .extend([from.join(".git"), to.join(".git")]);
    Ok(())
}
