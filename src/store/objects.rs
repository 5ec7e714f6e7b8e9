//! Putting objects in a store, and reading them back.
//!
//! An object that is too long for one record is cut into chunks, at places that its content
//! chooses, so that a small edit adds few new chunks. A further object lists their names.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use fastcdc::v2020::FastCDC;

use super::batch::Batch;
use super::pack::{Extent, Pack};
use super::prefetched::Prefetched;
use super::record::{self, Form, Head, MAX_PIECE};
use crate::disk::{Disk, File, locked};
use crate::error::{Error, Result};
use crate::model::{Content, ObjectId};

const MIN_CHUNK: usize = 96 << 10;
const AVERAGE_CHUNK: usize = 128 << 10;
/// No shorter file is ever stored in pieces.
pub(super) const SMALLEST_STEP: usize = 4 << 10;
/// The end of a growing file has no more pieces than this.
const MAX_STEPS: u64 = 8;
const CHUNKS_AT_ONCE: usize = 8;
/// Up to this many objects are not worth spreading over the cores.
const FEW_OBJECTS: usize = 16;
const READ_WINDOW: usize = 4 * MAX_PIECE;
/// A long list of chunks is itself chunked. Three levels hold more than any disk.
const MAX_LEVELS: u8 = 3;
/// The size of the list for a file of about 1 TiB.
const MAX_LIST: u64 = 256 << 20;

/// Receives an object piece by piece.
type Sink<'a> = &'a mut dyn FnMut(Vec<u8>) -> Result<()>;

/// One session's objects.
///
/// Adding them takes three steps: `put` them, from any thread; [`Store::finish_batch`], which
/// makes them readable; and [`Store::flush`], after which the log may mention them.
pub struct Store {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    packs: Vec<Pack>,
    batch: Batch,
    prefetched: Mutex<Prefetched>,
    unflushed_packs: Vec<Arc<dyn File>>,
    /// A pack has been made or linked since the last flush.
    folder_changed: bool,
}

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
    /// The store in `folder`, with the packs that its log lists.
    pub fn open(disk: Arc<dyn Disk>, folder: &Path, extents: &[Extent]) -> Self {
        Self {
            batch: Batch::new(disk.clone(), folder, extents.last().copied()),
            disk,
            folder: folder.to_owned(),
            packs: extents.iter().copied().map(Pack::new).collect(),
            prefetched: Mutex::default(),
            unflushed_packs: Vec::new(),
            folder_changed: false,
        }
    }

    /// Makes the store hold exactly these packs, and drops an unfinished batch.
    pub fn reset_to(&mut self, extents: &[Extent]) {
        self.batch.abandon();
        let pairs = self.packs.iter().zip(extents);
        let unchanged = pairs
            .take_while(|(pack, extent)| pack.extent == **extent)
            .count();
        self.packs.truncate(unchanged);
        // Each operation must read back what is on the disk now, not what once was.
        self.prefetched = Mutex::default();
        for pack in &mut self.packs {
            pack.forget_bundles();
            pack.reopen(&*self.disk, &self.folder);
        }
        self.packs
            .extend(extents[unchanged..].iter().copied().map(Pack::new));
        self.start_batch();
    }

    /// Closes the packs until the next [`Store::reset_to`]. A session shares the packs of those
    /// before it, so idle sessions would hold ever more descriptors.
    pub fn close_packs(&mut self) {
        self.packs.iter_mut().for_each(Pack::close);
    }

    /// Gives back the space of an unfinished batch, before the store is dropped.
    pub fn abandon_batch(&self) {
        self.batch.abandon();
    }

    fn start_batch(&mut self) {
        let last_pack = self.packs.last().map(|pack| pack.extent);
        self.batch = Batch::new(self.disk.clone(), &self.folder, last_pack);
    }

    /// Shares the sealed packs of the store in `other`, by hard links. This store must be empty.
    pub fn link_packs(&mut self, other: &Path, extents: &[Extent]) -> Result<()> {
        for extent in extents {
            let path = extent.path(&self.folder);
            self.disk.discard(&path)?;
            self.disk.hard_link(&extent.path(other), &path)?;
        }
        self.reset_to(extents);
        self.folder_changed = true;
        for pack in &self.packs {
            if !pack.contents(&*self.disk, &self.folder)?.whole {
                let path = pack.extent.path(&self.folder);
                return Err(
                    Error::damaged(format!("{} is damaged", path.display())).with_path(&path)
                );
            }
        }
        Ok(())
    }

    /// A second handle on what the store holds now. That never changes, so it needs no lock.
    pub fn reader(&self) -> Self {
        Self::open(self.disk.clone(), &self.folder, &self.extents())
    }

    pub fn extents(&self) -> Vec<Extent> {
        self.packs.iter().map(|pack| pack.extent).collect()
    }

    /// Makes what was put readable. Returns the pack that grew, for the log to record.
    /// With `seal`, that pack takes no more objects, and other sessions may share it.
    pub fn finish_batch(&mut self, seal: bool) -> Result<Option<Extent>> {
        let earlier_slots = || match self.packs.last() {
            Some(pack) => Ok(&pack.contents(&*self.disk, &self.folder)?.slots[..]),
            None => Ok(&[][..]),
        };
        let finished = self.batch.finish(seal, earlier_slots);
        let Some(written) = finished.inspect_err(|_| self.batch.abandon())? else {
            return Ok(None);
        };
        match self.packs.last_mut() {
            Some(pack) if !written.is_new_file => pack.grow(written.extent, written.slots),
            _ => self.packs.push(Pack::with_slots(
                written.extent,
                written.file.clone(),
                written.slots,
            )),
        }
        self.unflushed_packs.push(written.file);
        self.folder_changed |= written.is_new_file;
        self.start_batch();
        Ok(Some(written.extent))
    }

    /// Makes every finished batch durable.
    pub fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.folder_changed) {
            // A pack's flush also serves for its folder, once that is synced.
            let flushed = if self.unflushed_packs.is_empty() {
                self.disk.flush_folder(&self.folder)
            } else {
                self.disk.sync_folder(&self.folder)
            };
            flushed.map_err(Error::flush)?;
        }
        for pack in self.unflushed_packs.drain(..) {
            pack.flush_data().map_err(Error::flush)?;
        }
        Ok(())
    }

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

    /// Shows `accept` each record named `id`, newest pack first, until it returns something.
    fn find<T>(
        &self,
        id: &ObjectId,
        mut accept: impl FnMut(Head, Vec<u8>) -> Option<T>,
    ) -> Result<Option<T>> {
        for pack in self.packs.iter().rev() {
            let contents = pack.contents(&*self.disk, &self.folder)?;
            for offset in contents.offsets(id) {
                if let Some((head, payload)) = contents.record(id, offset)?
                    && let Some(found) = accept(head, payload)
                {
                    return Ok(Some(found));
                }
            }
        }
        Ok(None)
    }

    /// An object that fits one record, if an undamaged copy is stored.
    fn piece(&self, id: &ObjectId) -> Result<Option<Vec<u8>>> {
        self.find(id, |head, payload| head.unpack(payload))
    }

    /// Passes a file's bytes to `sink` in pieces. Returns false if they are missing or damaged,
    /// perhaps after some pieces.
    pub fn stream(&self, content: Content, sink: Sink) -> Result<bool> {
        self.stream_nested(MAX_LEVELS, &content.id, content.size, sink)
    }

    fn stream_nested(&self, levels: u8, id: &ObjectId, limit: u64, sink: Sink) -> Result<bool> {
        let mut list_ids = Vec::new();
        let mut whole = locked(&self.prefetched).take(id);
        if whole.is_none() {
            whole = self.find(id, |head, payload| {
                if head.form == Form::Chunked {
                    list_ids.extend(payload.first_chunk().copied().map(ObjectId));
                }
                head.unpack(payload)
            })?;
        }
        if let Some(bytes) = whole {
            let fits = bytes.len() as u64 <= limit;
            if fits {
                sink(bytes)?;
            }
            return Ok(fits);
        }
        if levels == 0 {
            return Ok(false);
        }
        let most_chunks = limit / MIN_CHUNK as u64 + MAX_STEPS;
        let longest_list = most_chunks
            .saturating_mul(size_of::<ObjectId>() as u64)
            .min(MAX_LIST);
        for list_id in &list_ids {
            if let Some(list) = self.read_nested(levels - 1, list_id, longest_list)? {
                return self.stream_chunks(id, &list, limit, sink);
            }
        }
        Ok(false)
    }

    fn stream_chunks(&self, id: &ObjectId, list: &[u8], limit: u64, sink: Sink) -> Result<bool> {
        let mut hasher = blake3::Hasher::new();
        let (names, _) = list.as_chunks();
        for names in names.chunks(CHUNKS_AT_ONCE) {
            for chunk in self.disk.map(names, 2, |name| self.piece(&ObjectId(*name))) {
                let Some(chunk) = chunk? else {
                    return Ok(false);
                };
                hasher.update(&chunk);
                if hasher.count() > limit {
                    return Ok(false);
                }
                sink(chunk)?;
            }
        }
        Ok(ObjectId::from(hasher.finalize()) == *id)
    }

    /// Returns `None` if the object is missing, damaged or longer than `limit`.
    pub fn read(&self, id: &ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        self.read_nested(MAX_LEVELS, id, limit)
    }

    fn read_nested(&self, levels: u8, id: &ObjectId, limit: u64) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        let mut gather = |mut piece: Vec<u8>| {
            if bytes.is_empty() {
                bytes = piece;
            } else {
                bytes.append(&mut piece);
            }
            Ok(())
        };
        let is_whole = self.stream_nested(levels, id, limit, &mut gather)?;
        Ok(is_whole.then_some(bytes))
    }

    /// Each list of chunks that is stored for `id`: the list's own name, and the chunks' names.
    pub(super) fn chunk_lists(&self, id: &ObjectId) -> Result<Vec<(ObjectId, Vec<ObjectId>)>> {
        let mut list_ids = Vec::new();
        self.find(id, |head, payload| {
            if head.form == Form::Chunked {
                list_ids.extend(payload.first_chunk().copied().map(ObjectId));
            }
            None::<()>
        })?;
        let mut lists = Vec::new();
        for list_id in list_ids {
            let list = self.read(&list_id, MAX_LIST)?.unwrap_or_default();
            lists.push((
                list_id,
                list.as_chunks().0.iter().copied().map(ObjectId).collect(),
            ));
        }
        Ok(lists)
    }

    /// The start of a file's bytes. It is empty if they are lost.
    pub fn first_piece(&self, content: Content) -> Result<Vec<u8>> {
        let mut first = None;
        let streamed = self.stream(content, &mut |piece| {
            first = Some(piece);
            Err(Error::invalid("the rest is not needed"))
        });
        first.map_or_else(|| streamed.map(|_| Vec::new()), Ok)
    }

    /// Whether a file's bytes can be read back whole.
    pub fn is_intact(&self, content: Content) -> Result<bool> {
        self.stream(content, &mut |_| Ok(()))
    }

    /// [`Store::is_intact`], for bytes that this operation will go on to read.
    pub fn prefetch(&self, content: Content) -> Result<bool> {
        if content.size > MAX_PIECE as u64 {
            return self.is_intact(content);
        }
        let Some(bytes) = self.read(&content.id, content.size)? else {
            return Ok(false);
        };
        locked(&self.prefetched).offer(content.id, bytes);
        Ok(true)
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
