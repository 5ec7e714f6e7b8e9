//! Reading objects back from a store. Each is checked against its name.

use super::objects::Store;
use super::record::{Form, Head, MAX_PIECE, MIN_CHUNK};
use crate::disk::locked;
use crate::error::{Error, Result};
use crate::model::{Content, ObjectId};

/// The end of a growing file has no more pieces than this.
const MAX_STEPS: u64 = 8;
const CHUNKS_AT_ONCE: usize = 8;
/// A long list of chunks is itself chunked. Three levels hold more than any disk.
const MAX_LEVELS: u8 = 3;
/// The size of the list for a file of about 1 TiB.
const MAX_LIST: u64 = 256 << 20;

/// Receives an object piece by piece.
type Sink<'a> = &'a mut dyn FnMut(Vec<u8>) -> Result<()>;

impl Store {
    /// Shows `accept` each record named `id`, newest pack first, until it returns something.
    pub(super) fn find<T>(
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
    pub(super) fn piece(&self, id: &ObjectId) -> Result<Option<Vec<u8>>> {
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
