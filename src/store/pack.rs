//! Finding and reading the records of one pack file.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::bundle::{self, NAMELESS};
use super::record::{self, Form, HEAD_SIZE, Head, MAGIC, Record};
use crate::disk::{Access, Disk, File, absent_as_none, locked};
use crate::model::bytes::Fields;
use crate::model::{ObjectId, Stat};

const TRAILER_SIZE: u64 = 16;
const SEARCH_WINDOW: u64 = 64 << 10;
/// Enough for each thread that reads, and for each that wrote.
const BUNDLES_KEPT: usize = 32;

/// How much of a pack the log has recorded. Bytes past `length` may never have been flushed, and
/// are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extent {
    pub pack: u32,
    pub length: u64,
    /// It ends in an index and takes no more objects, so sessions may share it. A purge may
    /// replace it by a shorter one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sealed: bool,
}

impl Extent {
    pub fn path(&self, store: &Path) -> PathBuf {
        store.join(format!("{}.pack", self.pack))
    }
}

/// Whether a file in a session's folder is named as a pack is.
pub fn is_pack_file(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "pack")
}

pub fn total_length(extents: &[Extent]) -> u64 {
    extents
        .iter()
        .map(|extent| extent.length)
        .fold(0, u64::saturating_add)
}

/// An id's prefix and its record's offset, both big-endian so that slots sort as bytes.
pub type Slot = [u8; 16];

/// A bundle has no name, and so no slot.
pub fn slot(head: &Head, offset: u64) -> Option<Slot> {
    let slot = u128::from(head.id.prefix()) << 64 | u128::from(offset);
    (head.id != NAMELESS).then_some(slot.to_be_bytes())
}

pub fn prefix_of(slot: &Slot) -> u64 {
    (u128::from_be_bytes(*slot) >> 64) as u64
}

fn offset_of(slot: &Slot) -> u64 {
    u128::from_be_bytes(*slot) as u64
}

pub fn index_length(slots: usize) -> u64 {
    (slots * size_of::<Slot>()) as u64 + TRAILER_SIZE
}

/// What follows the records of a sealed pack.
pub fn encode_index(sorted: &[Slot]) -> Vec<u8> {
    let index = sorted.as_flattened();
    [
        index,
        &(sorted.len() as u64).to_le_bytes(),
        &xxh3_64(index).to_le_bytes(),
    ]
    .concat()
}

pub struct Pack {
    pub extent: Extent,
    contents: OnceLock<Contents>,
    /// The stat of the file that `contents` describes, while that is closed.
    closed: Option<Stat>,
}

#[derive(Default)]
pub struct Contents {
    /// `None` if the pack is missing or closed.
    file: Option<Arc<dyn File>>,
    pub slots: Vec<Slot>,
    /// The pack has its index if it is sealed, and else is as long as the log says.
    pub whole: bool,
    /// The bundles unpacked last, by their offsets. Files that are read together were mostly
    /// stored together.
    bundles: Mutex<VecDeque<(u64, Arc<Vec<u8>>)>>,
}

impl Pack {
    pub fn new(extent: Extent) -> Self {
        Self {
            extent,
            contents: OnceLock::new(),
            closed: None,
        }
    }

    pub fn with_slots(extent: Extent, file: Arc<dyn File>, slots: Vec<Slot>) -> Self {
        Self {
            extent,
            contents: Contents {
                file: Some(file),
                slots,
                whole: true,
                ..Contents::default()
            }
            .into(),
            closed: None,
        }
    }

    /// Adds what a batch has appended.
    pub fn grow(&mut self, extent: Extent, added: Vec<Slot>) {
        self.extent = extent;
        if let Some(contents) = self.contents.get_mut() {
            contents.slots.extend(added);
            #[expect(
                clippy::stable_sort_primitive,
                reason = "it merges two sorted runs in one pass"
            )]
            contents.slots.sort();
        }
    }

    pub fn forget_bundles(&mut self) {
        if let Some(contents) = self.contents.get_mut() {
            contents.bundles = Mutex::default();
        }
    }

    /// Closes the file, and keeps what is known of it. Call [`Pack::reopen`] before the next read.
    pub fn close(&mut self) {
        let open = self
            .contents
            .get_mut()
            .and_then(|contents| contents.file.take());
        if let Some(file) = open {
            self.closed = file.stat().ok();
            if self.closed.is_none() {
                self.contents.take();
            }
        }
    }

    /// Opens the file again. If a purge has put another in its place, that is indexed afresh.
    pub fn reopen(&mut self, disk: &dyn Disk, store: &Path) {
        self.close();
        let (Some(closed), Some(contents)) = (self.closed.take(), self.contents.get_mut()) else {
            return;
        };
        let is_same = |stat: Stat| stat.identity() == closed.identity() && stat.size >= closed.size;
        match disk.open_own(&self.extent.path(store), Access::Read) {
            Ok(file) if file.stat().is_ok_and(is_same) => contents.file = Some(file.into()),
            _ => self.contents = OnceLock::new(),
        }
    }

    /// Loaded when first needed: a call that changes nothing opens no pack but the baseline's.
    pub fn contents(&self, disk: &dyn Disk, store: &Path) -> io::Result<&Contents> {
        if let Some(contents) = self.contents.get() {
            return Ok(contents);
        }
        let loaded = match absent_as_none(disk.open_own(&self.extent.path(store), Access::Read))? {
            Some(file) => Contents::load(file, self.extent)?,
            None => Contents::default(),
        };
        Ok(self.contents.get_or_init(|| loaded))
    }
}

impl Contents {
    fn load(file: Box<dyn File>, extent: Extent) -> io::Result<Self> {
        let length = extent.length.min(file.stat()?.size);
        let indexed = if extent.sealed {
            read_index(&*file, length)?
        } else {
            None
        };
        let whole = if extent.sealed {
            indexed.is_some()
        } else {
            length == extent.length
        };
        let slots = indexed.map_or_else(|| scan(&*file, length), Ok)?;
        Ok(Self {
            file: Some(file.into()),
            slots,
            whole,
            ..Self::default()
        })
    }

    /// Where records that may be named `id` start.
    pub fn offsets(&self, id: &ObjectId) -> impl Iterator<Item = u64> {
        let prefix = id.prefix();
        let start = self.slots.partition_point(|slot| prefix_of(slot) < prefix);
        self.slots[start..]
            .iter()
            .take_while(move |slot| prefix_of(slot) == prefix)
            .map(offset_of)
    }

    /// The record at `offset`, if its head is sound and names `id`. A part of a bundle comes back
    /// as a plain record.
    pub fn record(&self, id: &ObjectId, offset: u64) -> io::Result<Option<Record>> {
        let (head, pointer) = match self.raw_record(id, offset)? {
            Some(part) if part.0.form == Form::Part => part,
            other => return Ok(other),
        };
        let Some((offset, start)) = bundle::locate(offset, &pointer) else {
            return Ok(None);
        };
        let Some(bundle) = self.bundle(offset)? else {
            return Ok(None);
        };
        let part = bundle.get(start..start + head.size as usize);
        Ok(part.map(|bytes| record::plain(head.id, bytes)))
    }

    fn bundle(&self, offset: u64) -> io::Result<Option<Arc<Vec<u8>>>> {
        if let Some((_, bytes)) = locked(&self.bundles)
            .iter()
            .find(|(kept, _)| *kept == offset)
        {
            return Ok(Some(bytes.clone()));
        }
        let Some((head, payload)) = self.raw_record(&NAMELESS, offset)? else {
            return Ok(None);
        };
        let Some(bytes) = head.unpack_unchecked(payload).map(Arc::new) else {
            return Ok(None);
        };
        let mut kept = locked(&self.bundles);
        kept.truncate(BUNDLES_KEPT - 1);
        kept.push_front((offset, bytes.clone()));
        Ok(Some(bytes))
    }

    fn raw_record(&self, id: &ObjectId, offset: u64) -> io::Result<Option<Record>> {
        let Some(file) = self.file.as_deref() else {
            return Ok(None);
        };
        // The system refuses an offset that is this far out, and only a damaged index holds one.
        if offset >= 1 << 62 {
            return Ok(None);
        }
        match Head::decode(&file.bytes(offset, HEAD_SIZE as u64)?) {
            Some(head) if head.id == *id => Ok(Some((
                head,
                file.bytes(offset + HEAD_SIZE as u64, head.payload.into())?,
            ))),
            _ => Ok(None),
        }
    }
}

pub fn read_index(file: &dyn File, length: u64) -> io::Result<Option<Vec<Slot>>> {
    let Some(end) = length.checked_sub(TRAILER_SIZE) else {
        return Ok(None);
    };
    let trailer = file.bytes(end, TRAILER_SIZE)?;
    let mut fields = Fields(&trailer);
    let (Some(count), Some(checksum)) = (fields.u64(), fields.u64()) else {
        return Ok(None);
    };
    let Some(start) = end.checked_sub(count.saturating_mul(size_of::<Slot>() as u64)) else {
        return Ok(None);
    };
    let mut slots = vec![Slot::default(); count as usize];
    file.fill(slots.as_flattened_mut(), start)?;
    Ok((xxh3_64(slots.as_flattened()) == checksum).then_some(slots))
}

/// Indexes a pack from its records' heads, stepping over any damage.
fn scan(file: &dyn File, length: u64) -> io::Result<Vec<Slot>> {
    let mut slots = Vec::new();
    let mut offset = 0;
    while offset + HEAD_SIZE as u64 <= length {
        if let Some(head) = Head::decode(&file.bytes(offset, HEAD_SIZE as u64)?) {
            slots.extend(slot(&head, offset));
            offset += HEAD_SIZE as u64 + u64::from(head.payload);
            continue;
        }
        let window = file.bytes(
            offset + 1,
            (SEARCH_WINDOW + HEAD_SIZE as u64).min(length - offset),
        )?;
        let next = window
            .windows(HEAD_SIZE)
            .position(|bytes| bytes.starts_with(&MAGIC) && Head::decode(bytes).is_some());
        offset += 1 + next.map_or(SEARCH_WINDOW, |skipped| skipped as u64);
    }
    slots.sort_unstable();
    Ok(slots)
}
