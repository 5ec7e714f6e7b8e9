//! The stat cache, which tells a sweep what it need not read or list again.
//!
//! It maps an inode to a fingerprint of its stat *and* of what the log says is there. A record
//! that is stale, torn or damaged matches nothing, so the file needs no checksum and no flush.
//!
//! The file begins with sorted records, which are searched as they are. Later records are
//! appended, and win.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use crate::disk::{Access, Disk};
use crate::error::{Error, Result};
use crate::model::Stat;
use crate::model::bytes::{self, Fields};

pub const VERSION: u32 = 1;
pub const FILE: &str = "stat.cache";
const MAGIC: [u8; 8] = *b"tbstat\0\0";
const RECORD_SIZE: usize = 16;
const HEADER_SIZE: usize = 2 * RECORD_SIZE;
const MAX_BYTES: u64 = 1 << 30;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub key: u64,
    pub value: u64,
}

impl Record {
    fn decode(bytes: &[u8; RECORD_SIZE]) -> Self {
        let both = u128::from_le_bytes(*bytes);
        Self {
            key: both as u64,
            value: (both >> 64) as u64,
        }
    }

    fn encode(&self) -> [u8; RECORD_SIZE] {
        (u128::from(self.value) << 64 | u128::from(self.key)).to_le_bytes()
    }
}

/// A folder's own record covers its names. The record under this key covers which of them are in
/// scope.
pub fn scope_key(folder: &Stat) -> u64 {
    !folder.identity()
}

/// The record under this key covers a folder's extended attributes.
pub fn attributes_key(folder: &Stat) -> u64 {
    folder.identity() ^ (1 << 62)
}

/// The record under this key covers a folder with the stats of all its entries.
pub fn shortcut_key(folder: &Stat) -> u64 {
    folder.identity() ^ (1 << 63)
}

#[derive(Default)]
pub struct StatCache {
    /// The file up to the end of its sorted records.
    sorted: Vec<u8>,
    appended: HashMap<u64, u64>,
    /// How many records the file holds. `None` if it must be written anew.
    on_disk: Option<usize>,
}

impl StatCache {
    pub fn load(disk: &dyn Disk, store: &Path) -> Result<Self> {
        Self::decode(read_or_empty(disk, store), store)
    }

    fn decode(mut file: Vec<u8>, store: &Path) -> Result<Self> {
        let Some((version, sorted_count)) = decode_header(&file) else {
            return Ok(Self::default());
        };
        if version > VERSION.into() {
            return Err(Error::newer_format("stat cache", store, version, VERSION));
        }
        let count = records_in(&file).len();
        let sorted_count = count.min(sorted_count as usize);
        let appended = records_in(&file)[sorted_count..].iter().map(Record::decode);
        let appended = appended.map(|record| (record.key, record.value)).collect();
        file.truncate(HEADER_SIZE + sorted_count * RECORD_SIZE);
        Ok(Self {
            sorted: file,
            appended,
            on_disk: Some(count),
        })
    }

    /// Copies the cache of the session in `sibling` to `store`. After any failure it is empty.
    pub fn copy_from(disk: &dyn Disk, sibling: &Path, store: &Path) -> Self {
        let file = read_or_empty(disk, sibling);
        match disk.overwrite(&store.join(FILE), &file) {
            Ok(()) => Self::decode(file, sibling).unwrap_or_default(),
            Err(_) => Self::default(),
        }
    }

    pub fn get(&self, key: u64) -> Option<u64> {
        if let Some(value) = self.appended.get(&key) {
            return Some(*value);
        }
        let sorted = records_in(&self.sorted);
        let index = sorted
            .binary_search_by_key(&key, |bytes| Record::decode(bytes).key)
            .ok()?;
        Some(Record::decode(&sorted[index]).value)
    }

    /// Whether this inode had this fingerprint when it was last read.
    pub fn matches(&self, stat: &Stat, fingerprint: u64) -> bool {
        self.get(stat.identity()) == Some(fingerprint)
    }

    /// Whether the next whole sweep should [`StatCache::replace`] the records: the file is
    /// unusable, or has grown by a quarter since it was sorted.
    pub fn wants_rewrite(&self) -> bool {
        let limit = records_in(&self.sorted).len() / 4 * 5 + 4096;
        self.on_disk.is_none_or(|count| count > limit)
    }

    pub fn replace(&mut self, disk: &dyn Disk, store: &Path, mut records: Vec<Record>) {
        records.sort_unstable();
        let header = [u64::from(VERSION), records.len() as u64].map(u64::to_le_bytes);
        let mut sorted = bytes::add_checksum(MAGIC, header.as_flattened());
        sorted.extend(records.iter().flat_map(Record::encode));
        let is_written = disk.overwrite(&store.join(FILE), &sorted).is_ok();
        *self = Self {
            sorted,
            appended: HashMap::new(),
            on_disk: is_written.then_some(records.len()),
        };
    }

    pub fn add(&mut self, disk: &dyn Disk, store: &Path, records: &[Record]) {
        self.appended
            .extend(records.iter().map(|record| (record.key, record.value)));
        if self.on_disk.is_some() && !records.is_empty() {
            self.on_disk = append(disk, store, records).ok();
        }
    }
}

/// The format's version, and how many records are sorted.
fn decode_header(file: &[u8]) -> Option<(u64, u64)> {
    let mut fields = Fields(bytes::verify_checksum(MAGIC, file.get(..HEADER_SIZE)?)?);
    Some((fields.u64()?, fields.u64()?))
}

fn records_in(file: &[u8]) -> &[[u8; RECORD_SIZE]] {
    file.get(HEADER_SIZE..).unwrap_or_default().as_chunks().0
}

fn read_or_empty(disk: &dyn Disk, store: &Path) -> Vec<u8> {
    disk.read(&store.join(FILE), MAX_BYTES)
        .ok()
        .flatten()
        .unwrap_or_default()
}

/// Writes after the last whole record, and returns how many records the file then holds.
fn append(disk: &dyn Disk, store: &Path, records: &[Record]) -> io::Result<usize> {
    let file = disk.open(&store.join(FILE), Access::Update)?;
    let body_size = (file.stat()?.size as usize).checked_sub(HEADER_SIZE);
    let count = body_size.ok_or(io::ErrorKind::UnexpectedEof)? / RECORD_SIZE;
    let encoded: Vec<u8> = records.iter().flat_map(Record::encode).collect();
    file.write_at(&encoded, (HEADER_SIZE + count * RECORD_SIZE) as u64)?;
    Ok(count + records.len())
}
