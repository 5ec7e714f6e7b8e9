//! Appending objects to a pack, from many threads at once.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use super::bundle::{Bundle, MAX_BUNDLE};
use super::pack::{self, Extent, Slot};
use super::record::{self, Form, MAX_PIECE, Record};
use crate::disk::{Access, Disk, File, absent_as_none, locked};
use crate::model::ObjectId;

const WRITE_EVERY: usize = 1 << 20;
/// Each process that reads an unsealed pack has to scan it, so such a pack is kept short.
const SEAL_AT_RECORDS: usize = 1024;
/// A batch bundles its objects once it has this many. The simulated disk's workspaces are tiny.
const BUNDLE_AFTER: usize = if cfg!(any(test, fuzzing)) { 2 } else { 1024 };

/// The objects that are being added to a store. They cannot be read until the batch is finished.
pub struct Batch {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    /// The store's last pack, which this batch continues if it can.
    last_pack: Option<Extent>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each object that has been added, and whether as a list of chunks.
    added: HashSet<(ObjectId, bool)>,
    /// One for each thread, which keeps neighbouring files together.
    bundles: HashMap<ThreadId, Bundle>,
    output: Option<Output>,
}

/// The pack that is being written.
struct Output {
    file: Arc<dyn File>,
    /// The pack as it was before this batch.
    start: Extent,
    /// Where in the file `buffer` belongs.
    offset: u64,
    buffer: Vec<u8>,
    slots: Vec<Slot>,
}

/// What a batch has written. It is not flushed yet.
pub struct Written {
    pub file: Arc<dyn File>,
    pub is_new_file: bool,
    pub extent: Extent,
    /// The index entries of the new records.
    pub slots: Vec<Slot>,
}

impl Batch {
    pub fn new(disk: Arc<dyn Disk>, folder: &Path, last_pack: Option<Extent>) -> Self {
        Self {
            disk,
            folder: folder.to_owned(),
            last_pack,
            state: Mutex::default(),
        }
    }

    /// Adds an object that fits one record, compressed, unless this batch has it already.
    pub fn add_piece(&self, id: ObjectId, bytes: &[u8]) -> io::Result<()> {
        let mut state = locked(&self.state);
        if !state.added.insert((id, false)) {
            return Ok(());
        }
        // Compressing takes long, so other threads get the lock meanwhile.
        if state.added.len() <= BUNDLE_AFTER || bytes.len() > MAX_BUNDLE {
            drop(state);
            return self.append(&[record::pack(id, bytes)?]);
        }
        let bundle = state.bundles.entry(thread::current().id()).or_default();
        let full = bundle.add(id, bytes);
        drop(state);
        match full {
            Some(bundle) => self.append(&bundle.records()?),
            None => Ok(()),
        }
    }

    /// Adds a record as it is, unless this batch has it already.
    pub fn add_record(&self, record: Record) -> io::Result<()> {
        let head = &record.0;
        let is_new = locked(&self.state)
            .added
            .insert((head.id, head.form == Form::Chunked));
        if is_new {
            self.append(&[record])
        } else {
            Ok(())
        }
    }

    /// Appends records with no other between them.
    fn append(&self, records: &[Record]) -> io::Result<()> {
        let mut state = locked(&self.state);
        let output = match &mut state.output {
            Some(output) => output,
            none => none.insert(self.open_output()?),
        };
        for (head, payload) in records {
            let offset = output.offset + output.buffer.len() as u64;
            output.slots.extend(pack::slot(head, offset));
            output.buffer.extend(head.encode());
            output.buffer.extend_from_slice(payload);
        }
        if output.buffer.len() < WRITE_EVERY {
            return Ok(());
        }
        let next_buffer = Vec::with_capacity(WRITE_EVERY + MAX_PIECE);
        let full = std::mem::replace(&mut output.buffer, next_buffer);
        let file = output.file.clone();
        let offset = output.offset;
        output.offset += full.len() as u64;
        drop(state);
        file.write_at(&full, offset)?;
        file.start_writeback(offset, full.len() as u64);
        Ok(())
    }

    fn open_output(&self) -> io::Result<Output> {
        let output = |file: Box<dyn File>, start: Extent| Output {
            file: file.into(),
            start,
            offset: start.length,
            buffer: Vec::new(),
            slots: Vec::new(),
        };
        if let Some(last) = self.last_pack
            && !last.sealed
            && let Some(file) =
                absent_as_none(self.disk.open_own(&last.path(&self.folder), Access::Update))?
            && file.stat()?.size >= last.length
        {
            return Ok(output(file, last));
        }
        let number = self.last_pack.map_or(0, |last| last.pack.saturating_add(1));
        let start = Extent {
            pack: number,
            length: 0,
            sealed: false,
        };
        let path = start.path(&self.folder);
        // What a crash left under this name may be a link to another session's pack.
        self.disk.discard(&path)?;
        Ok(output(self.disk.open(&path, Access::Create)?, start))
    }

    /// Writes out what is left. With `seal`, the pack then ends in an index and takes no more.
    /// `earlier_slots` gives the index of the pack that this batch continues, if it continues one.
    pub fn finish<'a>(
        &self,
        seal: bool,
        earlier_slots: impl FnOnce() -> io::Result<&'a [Slot]>,
    ) -> io::Result<Option<Written>> {
        let bundles = std::mem::take(&mut locked(&self.state).bundles);
        for bundle in bundles.values() {
            self.append(&bundle.records()?)?;
        }
        let mut state = locked(&self.state);
        let Some(output) = &mut state.output else {
            return Ok(None);
        };
        let is_new_file = output.start.length == 0;
        let earlier = if is_new_file { &[] } else { earlier_slots()? };
        output.slots.sort_unstable();
        let sealed = seal || earlier.len() + output.slots.len() >= SEAL_AT_RECORDS;
        if sealed {
            let mut all = [earlier, &output.slots].concat();
            all.sort_unstable();
            output.buffer.extend(pack::encode_index(&all));
        }
        output.file.write_at(&output.buffer, output.offset)?;
        let length = output.offset + output.buffer.len() as u64;
        Ok(Some(Written {
            file: output.file.clone(),
            is_new_file,
            extent: Extent {
                pack: output.start.pack,
                length,
                sealed,
            },
            slots: std::mem::take(&mut output.slots),
        }))
    }

    /// Gives back the space, which matters when a full disk is why the batch failed.
    pub fn abandon(&self) {
        if let Some(output) = locked(&self.state).output.take() {
            let _ = output.file.set_len(output.start.length);
        }
    }
}
