//! Finding the databases that some changes touch, and who has them open.
//!
//! The parts of a database are written together or not at all, in the workspace and outside it.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use crate::disk::Disk;
use crate::error::Result;
use crate::model::{Change, Entry, PathNoteKind, Reason, RelPath, sqlite};
use crate::plan::Database;
use crate::store::Store;

/// Looks for databases among the paths below `root`.
#[derive(Clone, Copy)]
pub struct DatabaseFinder<'a> {
    pub disk: &'a dyn Disk,
    pub store: &'a Store,
    pub root: &'a Path,
}

impl DatabaseFinder<'_> {
    /// The main files of the databases of which these changes touch a recorded part.
    pub fn among<'c>(self, changes: impl Iterator<Item = &'c Change>) -> Result<BTreeSet<RelPath>> {
        let mut found = BTreeSet::new();
        for change in changes {
            let main = sqlite::main_file(&change.path);
            if !found.contains(&main) && self.touches_database(change, &main)? {
                found.insert(main);
            }
        }
        Ok(found)
    }

    fn touches_database(self, change: &Change, main: &RelPath) -> Result<bool> {
        let versions = [change.before.content(), change.after.content()];
        for content in versions.into_iter().flatten() {
            if sqlite::may_be_part(&change.path, content.size)
                && sqlite::starts_a_part(&self.store.first_piece(content)?)
            {
                return Ok(true);
            }
        }
        // An empty part has no header. The main file beside it does, recorded or not.
        let is_recorded = versions.iter().any(Option::is_some);
        Ok(is_recorded && *main != change.path && self.is_database_now(main))
    }

    /// Whether the file at `main` starts as a part of a database does.
    pub fn is_database_now(self, main: &RelPath) -> bool {
        let stat = self.disk.stat(&main.under(self.root));
        let header = || {
            let folder = self.disk.folder(&main.parent().under(self.root))?;
            folder.open(main.name())?.bytes(0, sqlite::HEADER_SIZE)
        };
        matches!(stat, Ok(Some(stat)) if stat.is_file())
            && header().is_ok_and(|header| sqlite::starts_a_part(&header))
    }

    /// What a plan must know of the databases with these main files.
    ///
    /// `start_of` gives the state that a part is to go back to. The processes in `ending` are about
    /// to be stopped, and so do not count as users.
    pub fn describe(
        self,
        mains: &BTreeSet<RelPath>,
        start_of: impl Fn(&RelPath) -> Entry,
        ending: &[u32],
    ) -> Vec<Database> {
        let mut in_use = self.users(mains, ending);
        let with_start = |part: RelPath| {
            let start = start_of(&part);
            (part, start)
        };
        let describe = |main: &RelPath| Database {
            starts: sqlite::parts(main).into_iter().map(with_start).collect(),
            in_use: in_use.remove(main),
        };
        mains.iter().map(describe).collect()
    }

    /// Says who has each database open, by its main file.
    fn users(self, mains: &BTreeSet<RelPath>, ending: &[u32]) -> HashMap<RelPath, Reason> {
        let mut reasons = HashMap::new();
        if mains.is_empty() {
            return reasons;
        }
        let parts = mains.iter().flat_map(sqlite::parts);
        let files: Vec<_> = parts.map(|part| part.under(self.root)).collect();
        for user in self.disk.users_of(&files) {
            if user.pid.is_none_or(|pid| !ending.contains(&pid))
                && let Some(part) = RelPath::within(self.root, &user.file)
            {
                let text = format!("the database is open in {user}; close it there first");
                let reason = Reason::new(PathNoteKind::InUse, text);
                reasons.entry(sqlite::main_file(&part)).or_insert(reason);
            }
        }
        reasons
    }
}
