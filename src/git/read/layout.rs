//! Where a repository keeps its files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::disk::Disk;
use crate::git::reftable::Stack;
use crate::home::Location;
use crate::log::Log;
use crate::model::hash::{combine, fit_json};
use crate::model::{GitChange, GitKey, RelPath, branch_of, escape, os_name};

/// No file of git's that turnback reads whole is larger.
pub const MAX_FILE: u64 = 1 << 30;

/// The folders that hold the data of one worktree.
pub struct Layout {
    /// The worktree's own folder, with HEAD and the index.
    pub own: PathBuf,
    /// The one that all worktrees share, with the refs. In the main worktree they are the same.
    pub shared: PathBuf,
    /// A hash of the inode and birth time of `own`. See [`Self::marks`].
    pub identity: u64,
}

impl Layout {
    /// Finds the folders of `worktree`. Returns `None` if that is no worktree.
    pub fn find(disk: &dyn Disk, worktree: &Path) -> io::Result<Option<Self>> {
        let mut own = worktree.join(".git");
        let Some(mut stat) = disk.stat(&own)? else {
            return Ok(None);
        };
        if !stat.is_folder() {
            own = disk.resolve(&own)?;
            if disk.stat(&own)?.is_some_and(|stat| stat.is_file()) {
                let text = read_line(disk, &own)?.unwrap_or_default();
                let Ok(target) = gix::discover::parse::gitdir(&text) else {
                    return Ok(None);
                };
                own = disk.resolve(&worktree.join(target))?;
            }
            match disk.stat(&own)? {
                Some(found) => stat = found,
                None => return Ok(None),
            }
        }
        let shared = match read_line(disk, &own.join("commondir"))? {
            Some(text) => disk.resolve(&own.join(os_name(&text)))?,
            None => own.clone(),
        };
        let is_repository = disk.stat(&shared.join("refs"))?.is_some();
        Ok(is_repository.then_some(Self {
            own,
            shared,
            identity: fit_json(stat.identity()),
        }))
    }

    /// Two signs by which to know this repository again, of which one is enough.
    ///
    /// In a container's image, the first write in `.git` copies that folder, with a new birth time.
    /// So the second sign comes from a file that git writes once, and which is never copied.
    pub fn marks(&self, disk: &dyn Disk) -> io::Result<[Option<u64>; 2]> {
        for name in ["description", "commondir", "objects/info"] {
            if let Some(stat) = disk.stat(&self.own.join(name))? {
                let mark = fit_json(combine([stat.inode, stat.mtime.bits()]));
                return Ok([Some(self.identity), Some(mark)]);
            }
        }
        Ok([Some(self.identity), None])
    }

    /// Keeps the changes to this worktree's own things, and to the branches that it has had checked
    /// out.
    pub fn drop_shared_changes(
        &self,
        disk: &dyn Disk,
        changes: &mut Vec<GitChange>,
    ) -> io::Result<()> {
        let head = unless_damaged(head_in(disk, &self.own))?.unwrap_or_default();
        let switch = changes.iter().find(|change| change.key() == GitKey::Head);
        let heads = [
            Some(escape(&head).into()),
            switch.and_then(|switch| switch.before.clone()),
        ];
        changes.retain(|change| match change.key() {
            GitKey::Head
            | GitKey::Staged(_)
            | GitKey::File(_)
            | GitKey::WorktreeConfig(_)
            | GitKey::Sparse => true,
            _ => heads
                .iter()
                .flatten()
                .any(|head| branch_of(head) == Some(&change.key)),
        });
        Ok(())
    }

    /// The value of HEAD in each other worktree, with git's name for it. The main one has none.
    pub fn other_heads(&self, disk: &dyn Disk) -> io::Result<BTreeMap<String, String>> {
        let mut folders = disk.list(&self.shared.join("worktrees"))?;
        folders.push(self.shared.clone());
        let mut heads = BTreeMap::new();
        for folder in folders.iter().filter(|folder| **folder != self.own) {
            let name = folder.file_name().filter(|_| *folder != self.shared);
            let name = escape(name.unwrap_or_default().as_encoded_bytes());
            if let Some(head) = head_in(disk, folder)? {
                heads.insert(name.into(), escape(&head).into());
            }
        }
        Ok(heads)
    }
}

/// The top of the worktree that the workspace's folder `top` stands for. That lies above the root
/// if the session records only a subfolder of it.
pub fn worktree_of(location: &Location, log: &Log, top: &RelPath) -> PathBuf {
    let place = top.under(&location.root);
    let levels = log.header().and_then(|header| header.worktree_above);
    let has_own = || matches!(location.disk().stat(&place.join(".git")), Ok(Some(_)));
    match levels.filter(|_| top.is_root() && !has_own()) {
        Some(levels) => place.ancestors().nth(levels).unwrap_or(&place).to_owned(),
        None => place,
    }
}

/// The value of HEAD in a worktree's own `folder`.
pub fn head_in(disk: &dyn Disk, folder: &Path) -> io::Result<Option<Vec<u8>>> {
    match Stack::read(disk, folder)? {
        Some(stack) => stack.value(b"HEAD"),
        None => read_line(disk, &folder.join("HEAD")),
    }
}

/// Takes what is damaged to be empty. Recording a call must not fail for want of a detail.
pub fn unless_damaged<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(T::default()),
        result => result,
    }
}

/// Reads a file of one line, without the line's end.
pub fn read_line(disk: &dyn Disk, path: &Path) -> io::Result<Option<Vec<u8>>> {
    let text = disk.read(path, MAX_FILE)?;
    Ok(text.map(|text| text.trim_ascii_end().to_vec()))
}
