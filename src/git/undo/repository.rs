//! Reading as much of a repository as taking some changes back depends on.

use std::collections::HashSet;
use std::path::PathBuf;

use super::request::Request;
use crate::error::Result;
use crate::git::history::{History, Values};
use crate::git::read::branch_logs::StoredLogs;
use crate::git::read::{Layout, Part, Watch, read};
use crate::model::{GitKey, RelPath};

/// A repository as it is now.
pub struct Repository {
    pub worktree: PathBuf,
    /// The part of the worktree that the session records.
    pub subfolder: RelPath,
    pub layout: Layout,
    /// What the log knows it by.
    pub identity: u64,
    pub now: Values,
    /// The files that those values come from.
    pub watches: Vec<Watch>,
    pub is_readable: bool,
}

impl Repository {
    /// Reads the repository in `worktree`, which stands for the workspace's folder `top`. Returns
    /// `None` if there is none.
    pub fn read(
        request: Request,
        top: &RelPath,
        worktree: PathBuf,
        history: &History,
    ) -> Result<Option<Self>> {
        let (location, disk) = (request.location, request.location.disk());
        let known = request.log.state().git.repositories.get(top);
        let Some(layout) = Layout::find(disk, &worktree)? else {
            return Ok(None);
        };
        let mut repository = Self {
            subfolder: RelPath::within(&worktree, &top.under(&location.root)).unwrap_or_default(),
            worktree,
            identity: known.map_or(layout.identity, |known| known.identity),
            layout,
            now: Values::new(),
            watches: Vec::new(),
            is_readable: true,
        };
        let keys: HashSet<&str> = history.chosen.iter().map(|change| &*change.key).collect();
        let is_staged = |key: &&str| matches!(GitKey::parse(key), GitKey::Staged(_));
        let is_setting = |key: &&str| {
            use GitKey::{Config, Hashed, Sparse, WorktreeConfig};
            matches!(
                GitKey::parse(key),
                Config(_) | WorktreeConfig(_) | Sparse | Hashed(_)
            )
        };
        let is_needed = |part: &Part| match part {
            Part::Own => true,
            Part::Shared => !keys.is_empty(),
            Part::Settings => keys.iter().any(is_setting),
            Part::Index => keys.iter().any(is_staged),
        };
        for part in Part::ALL.into_iter().filter(is_needed) {
            let Some(reading) = read(disk, &repository.layout, part, &StoredLogs::default())?
            else {
                repository.is_readable = false;
                continue;
            };
            let is_wanted = |key: &str| part != Part::Index || keys.contains(key);
            repository.now.extend(reading.table.rows(is_wanted));
            repository.watches.push(reading.watch);
        }
        Ok(Some(repository))
    }
}
