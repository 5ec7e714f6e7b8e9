//! Drafting writes in git's folder, however it keeps its refs.

use std::io;

use gix::hash::Kind;

use super::stack::{LIST, Stack};
use super::update::{Addition, Update};
use crate::apply::{AreaDraft, DraftError, DraftResult, refusal};
use crate::disk::Disk;
use crate::model::RelPath;

/// A draft of a repository's shared folder, which is used as if each ref and reflog were a file.
/// Where the repository has stacks, those writes are collected into a new table for each.
pub struct RefDraft<'a, 'b> {
    draft: &'a mut AreaDraft<'b>,
    /// Each folder that has a stack: a linked worktree's own, and then the shared one.
    updates: Vec<(RelPath, Update)>,
}

/// Makes a refusal of damage, since trying again would not help.
fn refuse_damage(error: io::Error) -> DraftError {
    match error.kind() {
        io::ErrorKind::InvalidData => refusal(error.to_string()),
        _ => error.into(),
    }
}

impl<'a, 'b> RefDraft<'a, 'b> {
    /// `own` is the worktree's own folder.
    pub fn new(draft: &'a mut AreaDraft<'b>, own: &RelPath, hash: Kind) -> DraftResult<Self> {
        let mut folders = vec![own.clone(), RelPath::default()];
        folders.dedup();
        let mut updates = Vec::new();
        for folder in folders {
            // This is looked at first, so the step fails if git writes at any later time.
            let list = folder.join(LIST.as_bytes());
            if draft.current(&list)?.is_absent() {
                continue;
            }
            draft.lock(&list);
            let stack = Stack::read(draft.disk(), &folder.under(draft.base()));
            if let Some(stack) = stack.map_err(refuse_damage)? {
                updates.push((folder, Update::new(stack, hash)));
            }
        }
        Ok(Self { draft, updates })
    }

    pub fn disk(&self) -> &'b dyn Disk {
        self.draft.disk()
    }

    /// The update that stands in for the file at `path`, and the path from its folder.
    fn update_for<'p>(&mut self, path: &'p RelPath) -> Option<(&mut Update, &'p [u8])> {
        let mut updates = self.updates.iter_mut();
        let (folder, update) = updates.find(|(folder, _)| folder.covers(path))?;
        let inside = path.as_bytes().strip_prefix(folder.as_bytes())?;
        let inside = inside.strip_prefix(b"/").unwrap_or(inside);
        Update::holds(inside).then_some((update, inside))
    }

    pub fn lock(&mut self, path: &RelPath) {
        if self.update_for(path).is_none() {
            self.draft.lock(path);
        }
    }

    pub fn read(&mut self, path: &RelPath) -> DraftResult<Option<Vec<u8>>> {
        match self.update_for(path) {
            Some((update, path)) => update.read(path).map_err(refuse_damage),
            None => self.draft.read(path),
        }
    }

    pub fn write(&mut self, path: &RelPath, bytes: Vec<u8>) -> DraftResult<()> {
        let Some((update, path)) = self.update_for(path) else {
            return self.draft.write(path, bytes);
        };
        update.set(path, Some(bytes));
        Ok(())
    }

    pub fn remove(&mut self, path: &RelPath) -> DraftResult<()> {
        let Some((update, path)) = self.update_for(path) else {
            return self.draft.remove(path);
        };
        update.set(path, None);
        Ok(())
    }

    pub fn make_folder(&mut self, path: &RelPath) -> DraftResult<()> {
        match self.update_for(path) {
            Some(_) => Ok(()),
            None => self.draft.make_folder(path),
        }
    }

    /// Drafts the new tables and their lists. `commit_of` gives the commit that a tag leads to.
    pub fn finish(self, commit_of: &dyn Fn(&str) -> Option<String>) -> DraftResult<()> {
        for (folder, update) in self.updates {
            let addition = update.finish(commit_of).map_err(refuse_damage)?;
            if let Some(Addition { name, table, list }) = addition {
                let list_path = folder.join(LIST.as_bytes());
                let table_path = list_path.parent().join(name.as_bytes());
                self.draft.write_listed(&table_path, table)?;
                self.draft.write(&list_path, list)?;
            }
        }
        Ok(())
    }
}
