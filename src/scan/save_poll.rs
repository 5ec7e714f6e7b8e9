//! Finding saves without file events, by the stats of the paths that the open calls may destroy.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::path::Path;

use crate::disk::Disk;
use crate::model::{Nanos, RelPath, Tree, is_staging_name};

/// One step takes no more stats than this, so a large folder takes several steps.
const STATS_PER_STEP: usize = 64;

/// Goes round some files and folders, a few entries at a time.
#[derive(Default)]
pub struct SavePoll {
    targets: BTreeSet<RelPath>,
    /// What is left of this round.
    pending: VecDeque<RelPath>,
    /// The fingerprint with which each file was last reported.
    reported: HashMap<RelPath, u64>,
}

impl SavePoll {
    pub fn add(&mut self, targets: impl IntoIterator<Item = RelPath>) {
        self.targets.extend(targets);
    }

    pub fn is_empty(&self) -> bool {
        self.targets.is_empty()
    }

    /// Looks at the next few entries. Returns the files among them that were written since the
    /// file clock showed `since`, and again since they were last reported.
    pub fn step(
        &mut self,
        disk: &dyn Disk,
        root: &Path,
        tree: &Tree,
        since: Nanos,
    ) -> Vec<RelPath> {
        if self.pending.is_empty() {
            self.pending.extend(self.targets.iter().cloned());
        }
        let mut saved = Vec::new();
        for _ in 0..STATS_PER_STEP {
            let Some(path) = self.pending.pop_front() else {
                break;
            };
            if path.name() == b".git" || tree.get(&path).is_skipped() {
                continue;
            }
            let place = path.under(root);
            let Ok(Some(stat)) = disk.stat(&place) else {
                continue;
            };
            if stat.is_folder() {
                let names = disk.folder(&place).and_then(|folder| folder.names());
                let mut names = names.unwrap_or_default();
                names.retain(|name| RelPath::is_name(name) && !is_staging_name(name));
                self.pending
                    .extend(names.iter().map(|name| path.join(name)));
            } else if stat.ctime.at_the_latest() >= since {
                let earlier = self.reported.insert(path.clone(), stat.fingerprint());
                saved.extend((earlier != Some(stat.fingerprint())).then_some(path));
            }
        }
        saved
    }
}
