//! Writing a sealed pack again without the objects that are no longer needed.

use std::collections::HashSet;
use std::path::Path;

use super::bundle::{self, Bundle, NAMELESS};
use super::objects::Store;
use super::pack::{self, Slot};
use super::put::SMALLEST_STEP;
use super::record::{Form, HEAD_SIZE, Head, Record};
use crate::disk::{Access, Disk, File};
use crate::error::{Error, Result};
use crate::model::{Content, ObjectId, Stat};

const WRITE_EVERY: usize = 1 << 20;

/// Some objects, by the prefixes of their names.
#[derive(Default)]
pub struct Needed(HashSet<u64>);

impl Needed {
    /// Adds a file's bytes, with their chunks if they have any.
    pub fn add_file(&mut self, store: &Store, content: Content) -> Result<()> {
        if content.size > SMALLEST_STEP as u64 {
            return self.add_object(store, &content.id);
        }
        self.0.insert(content.id.prefix());
        Ok(())
    }

    /// The same for an object of unknown length.
    pub fn add_object(&mut self, store: &Store, id: &ObjectId) -> Result<()> {
        if !self.0.insert(id.prefix()) {
            return Ok(());
        }
        for (list_id, chunks) in store.chunk_lists(id)? {
            self.add_object(store, &list_id)?;
            self.0.extend(chunks.iter().map(ObjectId::prefix));
        }
        Ok(())
    }
}

/// The objects that a pack is to lose.
pub struct Dropped(HashSet<u64>);

impl Dropped {
    pub fn has_any_of(&self, needed: &Needed) -> bool {
        !self.0.is_disjoint(&needed.0)
    }
}

pub struct SealedPack {
    file: Box<dyn File>,
    /// Where its index starts.
    records_end: u64,
    /// The prefixes of the objects to drop.
    unneeded: HashSet<u64>,
}

impl SealedPack {
    /// Returns `None` if it has no sound index. To begin with, none of its objects is needed.
    pub fn open(disk: &dyn Disk, path: &Path) -> Result<Option<Self>> {
        let file = disk.open_own(path, Access::Read)?;
        let length = file.stat()?.size;
        Ok(pack::read_index(&*file, length)?.map(|slots| Self {
            records_end: length - pack::index_length(slots.len()),
            unneeded: slots.iter().map(pack::prefix_of).collect(),
            file,
        }))
    }

    pub fn stat(&self) -> Result<Stat> {
        Ok(self.file.stat()?)
    }

    pub fn keep_only<'a>(&mut self, needs: impl Iterator<Item = &'a Needed>) {
        for needed in needs {
            self.unneeded.retain(|prefix| !needed.0.contains(prefix));
        }
    }

    /// Keeps all that is in none of these.
    pub fn drop_only<'a>(&mut self, lists: &(impl Iterator<Item = &'a Needed> + Clone)) {
        self.unneeded
            .retain(|prefix| lists.clone().any(|list| list.0.contains(prefix)));
    }

    pub fn unneeded_count(&self) -> usize {
        self.unneeded.len()
    }

    /// Closes the pack, since Windows may not replace a file that is open.
    pub fn into_dropped(self) -> Dropped {
        Dropped(self.unneeded)
    }

    fn keeps(&self, (head, _): &Record) -> bool {
        !self.unneeded.contains(&head.id.prefix())
    }

    /// Writes the needed records and their index to an empty file, and returns its length.
    pub fn write_needed(&self, out: &dyn File) -> Result<u64> {
        let mut slots: Vec<Slot> = Vec::new();
        let mut buffer = Vec::new();
        let mut written = 0;
        let mut offset = 0;
        while offset < self.records_end {
            let group = self.group_at(&mut offset)?;
            for (head, payload) in self.thin_out(group)? {
                slots.extend(pack::slot(&head, written + buffer.len() as u64));
                buffer.extend(head.encode());
                buffer.extend(payload);
            }
            if buffer.len() >= WRITE_EVERY {
                out.write_at(&buffer, written)?;
                written += std::mem::take(&mut buffer).len() as u64;
            }
        }
        slots.sort_unstable();
        buffer.extend(pack::encode_index(&slots));
        let length = written + buffer.len() as u64;
        // A reader looks no further than the length in its log.
        if length > self.stat()?.size {
            return Err(Error::invalid("it would grow without them"));
        }
        out.write_at(&buffer, written)?;
        Ok(length)
    }

    /// The record at `offset`, or a bundle with its parts. Moves `offset` past them.
    fn group_at(&self, offset: &mut u64) -> Result<Vec<Record>> {
        let mut group = Vec::new();
        while *offset < self.records_end {
            let head = Head::decode(&self.file.bytes(*offset, HEAD_SIZE as u64)?);
            let head = head.ok_or_else(damaged)?;
            if !group.is_empty() && head.form != Form::Part {
                break;
            }
            let payload = self
                .file
                .bytes(*offset + HEAD_SIZE as u64, head.payload.into())?;
            *offset += HEAD_SIZE as u64 + u64::from(head.payload);
            group.push((head, payload));
        }
        Ok(group)
    }

    /// What is needed of a group. A bundle is compressed again only if it loses a part.
    fn thin_out(&self, mut group: Vec<Record>) -> Result<Vec<Record>> {
        if group.iter().all(|record| self.keeps(record)) {
            return Ok(group);
        }
        group.retain(|record| self.keeps(record));
        let [(head, payload), parts @ ..] = &group[..] else {
            return Ok(Vec::new());
        };
        if head.id != NAMELESS {
            return Err(damaged());
        }
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let bytes = head.unpack_unchecked(payload.clone()).ok_or_else(damaged)?;
        let mut thinner = Bundle::default();
        for (part, pointer) in parts {
            let (_, start) = bundle::locate(u64::MAX, pointer).ok_or_else(damaged)?;
            let object = bytes.get(start..start + part.size as usize);
            if thinner.add(part.id, object.ok_or_else(damaged)?).is_some() {
                return Err(damaged());
            }
        }
        Ok(thinner.records()?)
    }
}

fn damaged() -> Error {
    Error::damaged("it is damaged")
}
