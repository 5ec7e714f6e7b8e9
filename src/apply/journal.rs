//! The journal: what an operation is about to write, kept until its event is in the log.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::unstored::Unstored;
use crate::disk::{Access, Disk};
use crate::error::{Error, Result};
use crate::model::{
    Area, Entry, EventSeq, Joint, ObjectId, RelPath, Rename, Step, Tree, bad_json, bytes,
    staging_name,
};

pub const FILE: &str = "journal";
pub const MAGIC: [u8; 8] = *b"tbjourn\0";
pub(super) const MAX_BYTES: u64 = 1 << 30;
/// The permissions that an owner needs to change a folder's entries and flush it.
pub const OWNER_ALL: u16 = 0o700;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Journal {
    /// The number of the operation's first event. Once the log holds it, the journal is settled.
    pub seq: EventSeq,
    /// The type of the event that commits the operation.
    pub event: String,
    /// Part of the name of each staged file.
    pub nonce: u64,
    /// Sorted by path.
    pub steps: Vec<Step>,
    /// In the order in which their things are parked. The steps' paths are those that hold then.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub renames: Vec<Rename>,
    /// These count only if the log names this very journal.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub areas: Vec<Area>,
    #[serde(default, skip_serializing_if = "Unstored::has_nothing_to_save")]
    pub unstored: Unstored,
    /// Set if it spans several workspaces.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub joint: Option<Joint>,
}

/// The folders that `steps` write in.
pub fn parents(steps: &[Step]) -> BTreeSet<RelPath> {
    steps.iter().map(|step| step.path.parent()).collect()
}

/// For a read-only folder, a step that changes nothing. While the steps are taken, every folder
/// that has one is writable.
pub fn step_to_unlock(path: &RelPath, entry: &Entry) -> Option<Step> {
    let is_read_only = matches!(entry, Entry::Folder { mode, .. } if mode & OWNER_ALL != OWNER_ALL);
    is_read_only.then(|| Step {
        path: path.clone(),
        old: entry.clone(),
        new: entry.clone(),
    })
}

fn find<'a>(sorted: &'a [Step], path: &RelPath) -> Option<&'a Step> {
    let index = sorted.binary_search_by(|step| step.path.cmp(path)).ok()?;
    Some(&sorted[index])
}

impl Journal {
    /// Each read-only folder that is written in gets a step too, so that a recovery knows to make
    /// it read-only again.
    pub fn new(seq: EventSeq, event: &str, nonce: u64, planned: &[Step], tree: &Tree) -> Self {
        let mut steps = planned.to_vec();
        for folder in parents(planned) {
            if find(planned, &folder).is_none() {
                steps.extend(step_to_unlock(&folder, &tree.get(&folder)));
            }
        }
        steps.sort_by(|one, other| one.path.cmp(&other.path));
        Self {
            seq,
            event: event.into(),
            nonce,
            steps,
            ..Self::default()
        }
    }

    /// Where its rollback keeps copies, given the session's folder.
    pub fn rescue_folder(&self, store_folder: &Path) -> PathBuf {
        store_folder.join(format!("rescued-{:x}", self.nonce))
    }

    /// One of its areas, as a journal for that area's folder.
    pub fn of_area(&self, area: &Area) -> Self {
        Self {
            seq: self.seq,
            event: self.event.clone(),
            nonce: self.nonce,
            steps: area.steps.clone(),
            ..Self::default()
        }
    }

    /// Whether it has nothing to write, and only ties its workspace to the others.
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.renames.is_empty() && self.areas.is_empty()
    }

    pub fn encode(&self) -> Result<Vec<u8>> {
        let json = serde_json::to_vec(self).map_err(bad_json)?;
        Ok(bytes::add_checksum(MAGIC, &json))
    }

    /// Returns `None` for a torn journal, whose operation cannot have written anything yet. It
    /// does so too for steps that could lead outside the workspace. `intended` is the name of the
    /// journal that the log allows to have areas.
    pub fn decode(bytes: &[u8], folds_names: bool, intended: Option<ObjectId>) -> Option<Self> {
        let mut journal: Self =
            serde_json::from_slice(bytes::verify_checksum(MAGIC, bytes)?).ok()?;
        if intended != Some(ObjectId::of(bytes)) {
            journal.areas.clear();
        }
        let is_sorted = journal
            .steps
            .is_sorted_by(|one, other| one.path < other.path);
        let is_allowed = journal
            .steps
            .iter()
            .all(|step| step.is_allowed(folds_names));
        let may_rename = journal
            .renames
            .iter()
            .all(|one| one.is_allowed(folds_names));
        (is_sorted && is_allowed && may_rename).then_some(journal)
    }

    /// Where the step at `index` stages its file: in the nearest folder above it that is there
    /// both before and after the operation.
    pub fn staging_path(&self, index: usize) -> RelPath {
        let lasts = |folder: &RelPath| find(&self.steps, folder).is_none_or(Step::keeps_folder);
        let folder = self.steps[index]
            .path
            .ancestors()
            .find(lasts)
            .unwrap_or_default();
        folder.join(staging_name(self.nonce, index).as_bytes())
    }
}

/// The bytes of the journal in a session's folder, if there is one.
pub fn read(disk: &dyn Disk, store_folder: &Path) -> Result<Option<Vec<u8>>> {
    Ok(disk.read(&store_folder.join(FILE), MAX_BYTES)?)
}

pub fn exists(disk: &dyn Disk, store_folder: &Path) -> Result<bool> {
    Ok(disk.stat(&store_folder.join(FILE))?.is_some())
}

/// Makes `bytes` the journal, durably.
pub fn write_and_flush(disk: &dyn Disk, store_folder: &Path, bytes: &[u8]) -> Result<()> {
    write_durably(disk, store_folder, FILE, bytes)
}

/// Writes the file `name` in a session's folder, and flushes both.
pub(super) fn write_durably(
    disk: &dyn Disk,
    store_folder: &Path,
    name: &str,
    bytes: &[u8],
) -> Result<()> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::invalid(
            "too many paths to write at once; take back fewer turns",
        ));
    }
    let file = disk.open(&store_folder.join(name), Access::Ensure)?;
    file.write_at(bytes, 0)?;
    disk.sync_folder(store_folder).map_err(Error::flush)?;
    file.flush_data().map_err(Error::flush)
}

/// This needs no flush. Should the journal come back, the log shows that it is settled.
pub fn remove(disk: &dyn Disk, store_folder: &Path) -> Result<()> {
    Ok(disk.discard(&store_folder.join(FILE))?)
}
