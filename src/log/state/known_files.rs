//! What the events so far say of the workspace's files: the known tree, and its scope.

use serde::{Deserialize, Serialize};

use crate::log::event::{Baseline, ChangeSet};
use crate::model::{Entry, Millis, Protection, RelPath, Scope, charge};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KnownFiles {
    /// The first whole baseline, with the time at which it was logged.
    pub first_baseline: Option<(Baseline, Millis)>,
    pub baseline: Option<Baseline>,
    /// What has changed since that baseline, in order.
    pub since_baseline: Vec<(RelPath, Entry)>,
    /// Why no files are recorded.
    pub disabled: Option<String>,
    /// What the settings files said when the last turn began.
    pub scope: Scope,
    /// Set while the wider scope is on.
    pub protection: Option<Protection>,
    /// How much of the budget new files have asked for since it was measured. `None` until the
    /// measured ones are in.
    pub wider_added: Option<u64>,
}

impl KnownFiles {
    pub(super) fn set_baseline(&mut self, time: Millis, baseline: &Baseline) {
        if !baseline.partial && self.first_baseline.is_none() {
            self.first_baseline = Some((baseline.clone(), time));
        }
        self.baseline = Some(baseline.clone());
        self.since_baseline.clear();
        self.disabled = None;
    }

    pub(super) fn add_changes(&mut self, logged: &ChangeSet) {
        for (path, entry) in logged.entries() {
            self.since_baseline.push((path.clone(), entry.clone()));
        }
        let Some(added) = &mut self.wider_added else {
            return;
        };
        for change in &logged.changes {
            if change.wider && !change.before.is_recorded() {
                *added = added.saturating_add(change.after.size().map_or(0, charge));
            }
        }
    }
}
