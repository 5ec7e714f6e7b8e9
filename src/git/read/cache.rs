//! Telling from a few stats that a part of a repository has not changed.
//!
//! Git changes a file by renaming another over it, so a folder's stat stands for all that is in it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::layout::MAX_FILE;
use crate::disk::Disk;
use crate::model::hash::combine;
use crate::model::{Content, Nanos, Stat, bytes, path_from_text, path_to_text};

const FILE: &str = "git.cache";
const MAGIC: [u8; 8] = *b"tbgit\0\0\0";

/// The files and folders that a part was read from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Watch {
    paths: Vec<String>,
    fingerprint: u64,
    /// The latest ctime among them.
    #[serde(skip)]
    pub changed_at: Nanos,
}

fn with_stat(fingerprint: u64, stat: Option<&Stat>) -> u64 {
    combine([fingerprint, stat.map_or(0, Stat::fingerprint)])
}

impl Watch {
    /// Adds `path`, and returns its stat. Call this before reading it.
    pub fn add(&mut self, disk: &dyn Disk, path: &Path) -> io::Result<Option<Stat>> {
        let stat = disk.stat(path)?;
        self.paths.push(path_to_text(path));
        self.fingerprint = with_stat(self.fingerprint, stat.as_ref());
        if let Some(stat) = stat {
            self.changed_at = self.changed_at.max(stat.ctime.at_the_latest());
        }
        Ok(stat)
    }

    pub fn is_unchanged(&self, disk: &dyn Disk) -> bool {
        self.renewed(disk).is_some()
    }

    /// The watch that a new reading would give, if none of the files has changed.
    fn renewed(&self, disk: &dyn Disk) -> Option<Self> {
        let mut renewed = Self::default();
        for path in &self.paths {
            renewed.add(disk, &path_from_text(path).ok()?).ok()?;
        }
        (renewed.fingerprint == self.fingerprint).then_some(renewed)
    }
}

/// The table that each part gave when it was last read. Losing this only costs a reading.
#[derive(Default)]
pub struct WatchCache {
    /// `None` until the file has been read.
    entries: Option<BTreeMap<String, (Watch, Content)>>,
    needs_saving: bool,
}

impl WatchCache {
    pub fn load_once(&mut self, disk: &dyn Disk, store_folder: &Path) {
        self.entries.get_or_insert_with(|| {
            let file = disk.read(&store_folder.join(FILE), MAX_FILE).ok().flatten();
            let text = file
                .as_deref()
                .and_then(|file| bytes::verify_checksum(MAGIC, file));
            text.and_then(|text| serde_json::from_slice(text).ok())
                .unwrap_or_default()
        });
    }

    /// The watch of the part `key`, if reading that would give `table` again.
    pub fn confirm(&self, disk: &dyn Disk, key: &str, table: Content) -> Option<Watch> {
        let (watch, cached) = self.entries.as_ref()?.get(key)?;
        (*cached == table).then(|| watch.renewed(disk))?
    }

    /// Notes that the part `key` gave `table`. `read_at` is the file clock from before the reading.
    /// What changed within that tick of the clock could change again unseen, and is not cached.
    pub fn remember(&mut self, key: String, watch: Watch, table: Content, read_at: Nanos) {
        let entries = self.entries.get_or_insert_default();
        if watch.changed_at < read_at {
            entries.insert(key, (watch, table));
            self.needs_saving = true;
        } else {
            entries.remove(&key);
        }
    }

    pub fn save(&mut self, disk: &dyn Disk, store_folder: &Path) {
        if std::mem::take(&mut self.needs_saving)
            && let Ok(text) = serde_json::to_vec(&self.entries)
        {
            let _ = disk.overwrite(&store_folder.join(FILE), &bytes::add_checksum(MAGIC, &text));
        }
    }
}
