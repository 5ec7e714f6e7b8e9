//! Putting objects in a store.
//!
//! An object that is too long for one record is cut into chunks, at places that its content
//! chooses, so that a small edit adds few new chunks. A further object lists their names.

use std::io;

use fastcdc::v2020::FastCDC;

use super::objects::Store;
use super::record::{self, Form, Head, MAX_PIECE, MIN_CHUNK};
use crate::disk::File;
use crate::error::{Error, Result};
use crate::model::{Content, ObjectId};

const AVERAGE_CHUNK: usize = 128 << 10;
/// No shorter file is ever stored in pieces.
pub(super) const SMALLEST_STEP: usize = 4 << 10;
/// Up to this many objects are not worth spreading over the cores.
const FEW_OBJECTS: usize = 16;
const READ_WINDOW: usize = 4 * MAX_PIECE;

/// Why a file could not be stored.
pub enum PutError {
    /// The file could not be read, which concerns that file alone.
    Source(io::Error),
    /// The store could not be written, which ends the whole capture.
    Store(Error),
}

impl PutError {
    /// Makes the store's error the outer one, and the source's the inner one.
    pub fn split<T>(result: Result<T, Self>) -> Result<io::Result<T>> {
        match result {
            Ok(stored) => Ok(Ok(stored)),
            Err(Self::Source(error)) => Ok(Err(error)),
            Err(Self::Store(error)) => Err(error),
        }
    }
}

impl From<Error> for PutError {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

/// Whether a file of this size is read and stored at once.
pub fn is_one_piece(size: u64) -> bool {
    size <= MAX_PIECE as u64
}

/// The earlier version's id if a file of `size` bytes may equal it, and that version if the file
/// may have grown from it.
fn compare_sizes(earlier: Option<Content>, size: u64) -> (Option<ObjectId>, Option<Content>) {
    let same = earlier.filter(|earlier| earlier.size == size);
    let shorter = earlier.filter(|earlier| (SMALLEST_STEP as u64..size).contains(&earlier.size));
    (same.map(|same| same.id), shorter)
}

impl Store {
    pub fn put(&self, bytes: &[u8]) -> Result<ObjectId> {
        let id = ObjectId::of(bytes);
        self.put_named(id, bytes)?;
        Ok(id)
    }

    /// Puts many objects, on all cores.
    pub fn put_all(&self, objects: &[&[u8]]) -> Result<()> {
        let put = |bytes: &&[u8]| self.put(bytes).map(drop);
        self.disk
            .map(objects, FEW_OBJECTS, put)
            .into_iter()
            .collect()
    }

    /// Copies objects from another store without compressing them again, and checks each. Returns
    /// false if one cannot be read there, or is more than one record.
    pub fn copy_all(&self, from: &Self, objects: &[Content]) -> Result<bool> {
        let if_sound =
            |head: Head, payload: Vec<u8>| head.unpack(payload.clone()).map(|_| (head, payload));
        let copy = |object: &Content| match from.find(&object.id, if_sound) {
            // A part of a bundle comes unpacked.
            Ok(Some((head, bytes))) if head.form == Form::Plain => {
                self.batch.add_piece(head.id, &bytes).map(|()| true)
            }
            Ok(Some(record)) => self.batch.add_record(record).map(|()| true),
            Ok(None) | Err(_) => Ok(false),
        };
        let mut has_all = true;
        for copied in self.disk.map(objects, FEW_OBJECTS, copy) {
            has_all &= copied?;
        }
        Ok(has_all)
    }

    /// For what is read often and compresses little. Long objects are compressed all the same.
    pub fn put_uncompressed(&self, bytes: &[u8]) -> Result<ObjectId> {
        if bytes.len() > MAX_PIECE {
            return self.put(bytes);
        }
        let id = ObjectId::of(bytes);
        if self.piece(&id)?.is_none() {
            self.batch.add_record(record::plain(id, bytes))?;
        }
        Ok(id)
    }

    /// Stores up to `size` bytes of a file, within a fixed amount of memory. `earlier` is its last
    /// version. Nothing is stored if that turns out to be the same.
    pub fn put_file(
        &self,
        file: &dyn File,
        size: u64,
        earlier: Option<Content>,
    ) -> Result<Content, PutError> {
        if is_one_piece(size) {
            let bytes = file.bytes(0, size).map_err(PutError::Source)?;
            return Ok(self.put_short_file(&bytes, earlier)?);
        }
        let (known, shorter) = compare_sizes(earlier, size);
        if let Some(known) = known {
            let content = hash_file(file, size).map_err(PutError::Source)?;
            if content.id == known {
                return Ok(content);
            }
        }
        self.put_long_file(file, size, shorter.is_some())
    }

    /// [`Store::put_file`], for the bytes of a file that [is one piece](is_one_piece).
    pub fn put_short_file(&self, bytes: &[u8], earlier: Option<Content>) -> Result<Content> {
        let content = Content::of(bytes);
        let (known, shorter) = compare_sizes(earlier, content.size);
        let starts_with =
            |old: Content| bytes.get(..old.size as usize).map(ObjectId::of) == Some(old.id);
        if shorter.is_some_and(starts_with) {
            let mut list = Vec::new();
            self.put_growing_end(bytes, &mut list)?;
            if list.len() > size_of::<ObjectId>() {
                self.put_list(content.id, &list)?;
            }
        } else if known != Some(content.id) {
            self.put_named(content.id, bytes)?;
        }
        Ok(content)
    }

    fn put_long_file(
        &self,
        file: &dyn File,
        size: u64,
        has_grown: bool,
    ) -> Result<Content, PutError> {
        let mut hasher = blake3::Hasher::new();
        let mut list = Vec::new();
        let mut window = vec![0; READ_WINDOW.min(size as usize)];
        // This much of the window has been read, but not yet stored.
        let mut held = 0;
        loop {
            let wanted = (window.len() - held).min((size - hasher.count()) as usize);
            let free = &mut window[held..held + wanted];
            let read = file.fill(free, hasher.count()).map_err(PutError::Source)?;
            hasher.update(&free[..read]);
            held += read;
            let at_end = read < wanted || hasher.count() == size;
            let stored = self.put_chunks(&window[..held], at_end, has_grown, &mut list)?;
            if at_end {
                let id = hasher.finalize().into();
                self.put_list(id, &list)?;
                return Ok(Content {
                    id,
                    size: hasher.count(),
                });
            }
            window.copy_within(stored..held, 0);
            held -= stored;
        }
    }

    fn put_named(&self, id: ObjectId, bytes: &[u8]) -> Result<()> {
        if bytes.len() > MAX_PIECE {
            let mut list = Vec::new();
            self.put_chunks(bytes, true, false, &mut list)?;
            return self.put_list(id, &list);
        }
        // A stored copy is read back before it is relied on, so recording a file again heals it.
        if self.piece(&id)?.is_none() {
            self.batch.add_piece(id, bytes)?;
        }
        Ok(())
    }

    /// Stores the chunks whose ends are certain, and adds their names to `list`. Returns how many
    /// bytes they cover.
    fn put_chunks(
        &self,
        bytes: &[u8],
        at_end: bool,
        has_grown: bool,
        list: &mut Vec<u8>,
    ) -> Result<usize> {
        let chunker = FastCDC::new(bytes, MIN_CHUNK, AVERAGE_CHUNK, MAX_PIECE);
        let mut start = 0;
        while start < bytes.len() && (at_end || bytes.len() - start >= MAX_PIECE) {
            let (_, end) = chunker.cut(start, bytes.len() - start);
            if has_grown && at_end && end == bytes.len() {
                self.put_growing_end(&bytes[start..], list)?;
            } else {
                list.extend(self.put(&bytes[start..end])?.0);
            }
            start = end;
        }
        Ok(start)
    }

    /// Stores the end of a file that is being appended to, in pieces that halve in length. The next
    /// append then changes only the short ones.
    fn put_growing_end(&self, mut bytes: &[u8], list: &mut Vec<u8>) -> Result<()> {
        while !bytes.is_empty() {
            let length = if bytes.len() < SMALLEST_STEP {
                bytes.len()
            } else {
                1 << bytes.len().ilog2()
            };
            let (piece, rest) = bytes.split_at(length);
            list.extend(self.put(piece)?.0);
            bytes = rest;
        }
        Ok(())
    }

    /// Records that the object `id` is made of the chunks in `list`.
    fn put_list(&self, id: ObjectId, list: &[u8]) -> Result<()> {
        let list_id = self.put(list)?;
        let is_same = |head: Head, payload| {
            (head.form == Form::Chunked && payload == list_id.0).then_some(())
        };
        if self.find(&id, is_same)?.is_none() {
            self.batch.add_record(record::chunked(id, list_id))?;
        }
        Ok(())
    }
}

/// Names up to `size` bytes of a file, without storing them.
pub fn hash_file(file: &dyn File, size: u64) -> io::Result<Content> {
    let mut hasher = blake3::Hasher::new();
    let mut window = vec![0; MAX_PIECE.min(size as usize)];
    while hasher.count() < size {
        let wanted = window.len().min((size - hasher.count()) as usize);
        let read = file.fill(&mut window[..wanted], hasher.count())?;
        if read == 0 {
            break;
        }
        hasher.update(&window[..read]);
    }
    Ok(Content {
        id: hasher.finalize().into(),
        size: hasher.count(),
    })
}
