//! A view of a locked session that cannot append an event or schedule a write.

use std::sync::LazyLock;

use super::resident::{Config, Loaded, Resident};
use crate::attribution::WriteMonitor;
use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::home::{Location, Presence};
use crate::log::{Log, State};
use crate::model::Tree;
use crate::scan::{Scanner, baseline};
use crate::settings::Settings;
use crate::store::Store;

/// What code that only looks at a session takes, in place of the transaction.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub location: &'a Location,
    pub config: &'a Config,
    pub settings: &'a Settings,
    /// What is wrong in the settings files, if anything is.
    pub settings_problem: Option<&'a Error>,
    pub log: &'a Log,
    /// The log's state, with the events that are not committed yet.
    pub state: &'a State,
    pub store: &'a Store,
    pub scanner: &'a Scanner,
    pub monitor: &'a WriteMonitor,
    pub presence: &'a Presence,
}

impl<'a> Reader<'a> {
    pub(super) fn new(
        location: &'a Location,
        config: &'a Config,
        loaded: &'a Loaded,
        resident: &'a Resident,
    ) -> Self {
        Self {
            location,
            config,
            settings: resident.settings.values(),
            settings_problem: resident.settings.problem(),
            log: &loaded.log,
            state: loaded.log.state(),
            store: &loaded.store,
            scanner: &loaded.scanner,
            monitor: &resident.monitor,
            presence: &resident.presence,
        }
    }

    pub fn disk(&self) -> &'a dyn Disk {
        self.location.disk()
    }

    /// The known tree. It is `None` until the workspace is observed, and if no files are recorded.
    pub fn tree(&self) -> Option<&'a Tree> {
        self.scanner.tree()
    }

    /// The known tree, or an empty one if there is none.
    pub fn tree_or_blank(&self) -> &'a Tree {
        static BLANK: LazyLock<Tree> = LazyLock::new(Tree::default);
        self.tree().unwrap_or(&BLANK)
    }

    /// The known tree, read afresh from the store.
    pub fn stored_tree(&self) -> Result<Option<Tree>> {
        baseline::current_tree(self.disk(), self.store, self.state)
    }
}
