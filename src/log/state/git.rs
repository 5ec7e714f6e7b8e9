//! What the events so far say of the repositories.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::log::event::{GitSeen, GitState, Kept};
use crate::model::{EventSeq, RelPath};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct GitLedger {
    /// By the top of each one's worktree.
    pub repositories: BTreeMap<RelPath, GitState>,
    /// The last event that holds a change to one of them.
    pub last_event: EventSeq,
    /// The next changes to be found in them are turnback's own.
    pub has_written: bool,
    /// The identities of those that have a mirror.
    pub kept: BTreeSet<u64>,
    /// See [`Kept::basis`].
    pub kept_basis: u64,
    /// What git has checked out, until the upgrade from format 1.
    pub(super) head: Option<String>,
}

impl GitLedger {
    /// The top of the innermost repository that holds `path`.
    pub fn top_of(&self, path: &RelPath) -> Option<&RelPath> {
        let tops = self.repositories.keys();
        tops.filter(|top| top.covers(path)).max()
    }

    pub(super) fn see(&mut self, seq: EventSeq, seen: &GitSeen) {
        if let Some(top) = &seen.moved_from {
            self.repositories.remove(top);
        }
        match seen.state {
            Some(state) => self.repositories.insert(seen.repository.clone(), state),
            None => self.repositories.remove(&seen.repository),
        };
        self.has_written = false;
        self.last_event = seq;
    }

    pub(super) fn keep(&mut self, kept: &Kept) {
        self.kept_basis = kept.basis;
        self.kept.extend(&kept.whole);
        self.kept.retain(|identity| !kept.failed.contains(identity));
    }
}
