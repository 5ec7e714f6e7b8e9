//! The stat cache: which files need no reading, and which folders no listing.
//!
//! It maps an inode's identity to a hash of its stat *and* of what the log says is there. A record that
//! is stale, torn or damaged matches nothing, so the file needs no checksum and no flush.
//! A few bits of each record tell at which path the inode was last captured.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::path::Path;

use xxhash_rust::xxh3::xxh3_64;

use crate::bytes::{self, Fields};
use crate::disk::{Access, Disk, RelPath, Stat};
use crate::error::{Error, Result};

pub const VERSION: u32 = 1;
pub const FILE: &str = "stat.cache";
const MAGIC: [u8; 8] = *b"tbstat\0\0";
const RECORD: usize = 16;
const HEADER: usize = 2 * RECORD;
const MAX_BYTES: u64 = 1 << 30;

const PLACE_BITS: u64 = (1 << 20) - 1;

pub type Record = (u64, u64);

/// Stands for a path in a record.
pub fn place(path: &RelPath) -> u64 {
    xxh3_64(path.as_bytes()) & PLACE_BITS
}

/// The value for an inode at `path`. Without a `fingerprint`, it vouches for nothing.
pub fn vouching(path: &RelPath, fingerprint: Option<u64>) -> u64 {
    fingerprint.unwrap_or(0) & !PLACE_BITS | place(path)
}

/// The keys are hashes already.
#[derive(Default)]
struct Unchanged(u64);

impl Hasher for Unchanged {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = Fields(bytes).u64().unwrap_or(0);
    }
}

#[derive(Default)]
pub struct Cache {
    known: HashMap<u64, u64, BuildHasherDefault<Unchanged>>,
    /// How many records the file holds, and how many it began with. `None` if it must be written anew.
    on_disk: Option<(usize, usize)>,
}

impl Cache {
    pub fn load(disk: &dyn Disk, store: &Path) -> Result<Self> {
        Self::decode(&disk.read(&store.join(FILE), MAX_BYTES).ok().flatten().unwrap_or_default(), store)
    }

    fn decode(bytes: &[u8], store: &Path) -> Result<Self> {
        let Some((header, records)) = bytes.split_at_checked(HEADER) else { return Ok(Self::default()) };
        let mut header = Fields(bytes::unwrap(MAGIC, header).unwrap_or_default());
        let (Some(version), Some(first_count)) = (header.u64(), header.u64()) else { return Ok(Self::default()) };
        if version > VERSION.into() {
            return Err(Error::newer(&format!("the stat cache in {}", store.display()), version, VERSION));
        }
        let records = records.as_chunks::<RECORD>().0.iter().map(|record| u128::from_le_bytes(*record));
        let on_disk = Some((records.len(), records.len().min(first_count as usize)));
        Ok(Self { known: records.map(|record| (record as u64, (record >> 64) as u64)).collect(), on_disk })
    }

    /// Copies the cache of the session in `sibling` to `store`.
    pub fn borrow(disk: &dyn Disk, sibling: &Path, store: &Path) -> Self {
        let bytes = disk.read(&sibling.join(FILE), MAX_BYTES).ok().flatten().unwrap_or_default();
        let cache = Self::decode(&bytes, sibling).ok().filter(|_| disk.overwrite(&store.join(FILE), &bytes).is_ok());
        cache.unwrap_or_default()
    }

    pub fn get(&self, key: u64) -> Option<u64> {
        self.known.get(&key).copied()
    }

    pub fn vouches(&self, stat: &Stat, fingerprint: u64) -> bool {
        self.get(stat.identity()).is_some_and(|value| (value ^ fingerprint) & !PLACE_BITS == 0)
    }

    /// The [`place`] at which this inode was last captured.
    pub fn last_place(&self, stat: &Stat) -> Option<u64> {
        self.get(stat.identity()).map(|value| value & PLACE_BITS)
    }

    /// Whether the next whole sweep should [`Cache::replace`] the records.
    pub fn wants_rewrite(&self) -> bool {
        self.on_disk.is_none_or(|(count, first_count)| count > 2 * first_count + 4096)
    }

    pub fn replace(&mut self, disk: &dyn Disk, store: &Path, records: &[Record]) {
        self.known = records.iter().copied().collect();
        let header = [u64::from(VERSION), records.len() as u64].map(u64::to_le_bytes);
        let bytes = [bytes::wrap(MAGIC, header.as_flattened()), encode(records)].concat();
        self.on_disk = disk.overwrite(&store.join(FILE), &bytes).ok().map(|()| (records.len(), records.len()));
    }

    pub fn add(&mut self, disk: &dyn Disk, store: &Path, records: &[Record]) {
        self.known.extend(records.iter().copied());
        let Some((_, first_count)) = self.on_disk.filter(|_| !records.is_empty()) else { return };
        self.on_disk = disk.open(&store.join(FILE), Access::Update).ok().and_then(|file| {
            let count = (file.stat().ok()?.size as usize).checked_sub(HEADER)? / RECORD;
            file.write_at(&encode(records), (HEADER + count * RECORD) as u64).ok()?;
            Some((count + records.len(), first_count))
        });
    }
}

fn encode(records: &[Record]) -> Vec<u8> {
    records.iter().flat_map(|&(key, value)| (u128::from(value) << 64 | u128::from(key)).to_le_bytes()).collect()
}
