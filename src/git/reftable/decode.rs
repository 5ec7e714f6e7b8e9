//! Searching one table.
//!
//! A table is a header, blocks of refs, blocks of reflog entries and a footer. The records of each
//! section are sorted by key. A large section is followed by an index of its blocks.

use std::borrow::Cow;
use std::collections::BTreeMap;

use gix::hash::Kind;

use super::record::{DELETION, LogEntry, Target, Value, take_varint};
use crate::model::bytes::Fields;

const INDEX_BLOCK: u8 = b'i';
/// A footer repeats the header, and adds five positions and a checksum.
const FOOTER_EXTRA: usize = 44;

/// Records by key. `None` is a deletion.
pub type Records<V> = BTreeMap<Vec<u8>, Option<V>>;

/// The bytes that one search may still unpack. Keys and reflogs are compressed, so a small damaged
/// table could otherwise fill the memory, and an index that leads in a circle would never end.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(256 << 20)
    }
}

impl Budget {
    /// Pays for one record or block of this size. Returns `None` if too little is left.
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.0 = self.0.checked_sub(bytes)?.checked_sub(64)?;
        Some(())
    }
}

pub struct Table {
    /// All but the footer.
    bytes: Vec<u8>,
    header_size: usize,
    hash: Kind,
    /// The number of the last update that it holds.
    pub last_update: u64,
    /// Where a search of each section starts: at its index, or else at its first block.
    refs_start: usize,
    logs_start: usize,
}

struct Block<'a> {
    records: Cow<'a, [u8]>,
    /// Where the next block starts.
    end: usize,
}

impl Table {
    /// Returns `None` if the header or the footer is damaged, or of an unknown version.
    pub fn new(mut bytes: Vec<u8>) -> Option<Self> {
        let (header_size, hash) = match (bytes.get(..5)?, bytes.get(24..28)?) {
            (b"REFT\x01", _) => (24, Kind::Sha1),
            (b"REFT\x02", b"sha1") => (28, Kind::Sha1),
            (b"REFT\x02", b"s256") => (28, Kind::Sha256),
            _ => return None,
        };
        let footer = bytes.split_off(bytes.len().checked_sub(header_size + FOOTER_EXTRA)?);
        let (footer, checksum) = footer.split_last_chunk()?;
        let header = bytes.get(..header_size)?;
        if crc32(footer) != *checksum {
            return None;
        }
        let mut positions = Fields(footer.strip_prefix(header)?);
        let mut next = || usize::try_from(u64::from_be_bytes(positions.array()?)).ok();
        let [ref_index, _objects, _object_index, logs, log_index] =
            [next()?, next()?, next()?, next()?, next()?];
        Some(Self {
            last_update: u64::from_be_bytes(Fields(&header[16..]).array()?),
            bytes,
            header_size,
            hash,
            refs_start: ref_index,
            logs_start: logs.max(log_index),
        })
    }

    /// Adds to `found` the records whose keys start with `prefix`. Returns `None` on damage.
    pub fn search<V: Value>(
        &self,
        prefix: &[u8],
        found: &mut Records<V>,
        budget: &mut Budget,
    ) -> Option<()> {
        let mut position = match V::BLOCK {
            Target::BLOCK => self.refs_start,
            _ => self.logs_start,
        };
        while self.kind_at(position) == Some(INDEX_BLOCK) {
            position = self.follow_index(position, prefix, budget)?;
        }
        while self.kind_at(position) == Some(V::BLOCK) {
            let block = self.block_at(position, budget)?;
            let mut fields = Fields(&block.records);
            let mut key = Vec::new();
            while !fields.0.is_empty() {
                let size_before = fields.0.len();
                let kind = take_key(&mut fields, &mut key)?;
                if V::IS_NUMBERED {
                    take_varint(&mut fields)?;
                }
                let value = match kind {
                    DELETION => None,
                    _ => Some(V::decode(&mut fields, kind, self.hash)?),
                };
                budget.spend(key.len() + size_before - fields.0.len())?;
                if key.starts_with(prefix) {
                    found.insert(key.clone(), value);
                } else if *key > *prefix {
                    return Some(());
                }
            }
            position = block.end;
        }
        // The section must end at another, or at the footer.
        match self.kind_at(position) {
            Some(kind) => b"riog".contains(&kind).then_some(()),
            None => (position <= self.bytes.len()).then_some(()),
        }
    }

    /// The position of the first block in this block of an index that has a key from `prefix` on.
    /// If there is none, the search goes on after the index's block.
    fn follow_index(&self, position: usize, prefix: &[u8], budget: &mut Budget) -> Option<usize> {
        let block = self.block_at(position, budget)?;
        let mut fields = Fields(&block.records);
        let mut last_key = Vec::new();
        while !fields.0.is_empty() {
            take_key(&mut fields, &mut last_key)?;
            budget.spend(last_key.len())?;
            let target = take_varint(&mut fields)?;
            if *last_key >= *prefix {
                return usize::try_from(target).ok();
            }
        }
        Some(block.end)
    }

    /// The type of a block. The first one has position 0, and counts the header as a part of itself.
    fn kind_at(&self, position: usize) -> Option<u8> {
        self.bytes.get(position.max(self.header_size)).copied()
    }

    fn block_at(&self, position: usize, budget: &mut Budget) -> Option<Block<'_>> {
        let start = position.max(self.header_size);
        let (&[kind, high, middle, low], rest) = self.bytes.get(start..)?.split_first_chunk()?;
        let length = u32::from_be_bytes([0, high, middle, low]) as usize;
        let size = length.checked_sub(start + 4 - position)?;
        let (mut body, stored_size) = if kind == LogEntry::BLOCK {
            budget.spend(size)?;
            let (body, stored_size) = inflate(rest, size)?;
            (Cow::Owned(body), stored_size)
        } else {
            (Cow::Borrowed(rest.get(..size)?), size)
        };
        let after = rest.get(stored_size..)?;
        let padding = after.iter().take_while(|&&byte| byte == 0).count();
        budget.spend(padding)?;

        // The block ends with offsets for a binary search, and their count.
        let offsets = usize::from(u16::from_be_bytes(*body.last_chunk()?));
        let records_size = size.checked_sub(2 + 3 * offsets)?;
        match &mut body {
            Cow::Owned(body) => body.truncate(records_size),
            Cow::Borrowed(body) => *body = &body[..records_size],
        }
        Some(Block {
            records: body,
            end: start + 4 + stored_size + padding,
        })
    }
}

/// Turns the last record's key into the next one's, which shares a prefix with it. Returns the
/// record's type.
fn take_key(fields: &mut Fields, key: &mut Vec<u8>) -> Option<u8> {
    let shared = usize::try_from(take_varint(fields)?).ok()?;
    let length_and_kind = take_varint(fields)?;
    let length = usize::try_from(length_and_kind >> 3).ok()?;
    if shared > key.len() {
        return None;
    }
    key.truncate(shared);
    key.extend(fields.0.split_off(..length)?);
    Some(length_and_kind as u8 & 7)
}

/// Unpacks the zlib stream of `size` bytes at the start of `input`. Also returns its packed size.
fn inflate(input: &[u8], size: usize) -> Option<(Vec<u8>, usize)> {
    let mut stream = flate2::Decompress::new(true);
    let mut body = Vec::with_capacity(size + 1);
    let status = stream.decompress_vec(input, &mut body, flate2::FlushDecompress::Finish);
    let is_whole = status.ok()? == flate2::Status::StreamEnd && body.len() == size;
    is_whole.then(|| (body, stream.total_in() as usize))
}

pub fn crc32(bytes: &[u8]) -> [u8; 4] {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_be_bytes()
}

/// All of a table's records as text, with `timeless` applied to each line of a reflog.
#[cfg(any(test, fuzzing))]
pub fn without_times(bytes: &[u8], timeless: fn(&[u8]) -> Vec<u8>) -> Option<Vec<u8>> {
    let table = Table::new(bytes.into())?;
    let (mut refs, mut logs) = (Records::<Target>::new(), Records::<LogEntry>::new());
    table.search(b"", &mut refs, &mut Budget::default())?;
    table.search(b"", &mut logs, &mut Budget::default())?;
    let mut text = Vec::new();
    for (key, target) in refs {
        text.extend([key, target.map_or(vec![], |target| target.text())].concat());
    }
    for (key, entry) in logs {
        text.extend([key, entry.map_or(vec![], |entry| timeless(&entry.line()))].concat());
    }
    Some(text)
}
