//! What is at a path right now, read from the disk and never through a link.

use std::io;
use std::path::Path;

use crate::disk::{Access, Disk, File, is_absent};
use crate::error::Result;
use crate::model::{Attributes, Content, Entry, Kind, RelPath, SkipReason, Stat};
use crate::store::{PutError, Store, hash_file};

/// Stands for whatever is none of the things that were looked for.
const SOMETHING_ELSE: Entry = Entry::unknown(SkipReason::Special);

#[derive(Clone, Copy)]
pub struct Inspector<'a> {
    pub disk: &'a dyn Disk,
    pub root: &'a Path,
}

impl Inspector<'_> {
    /// Returns `None` if nothing has exactly this name, or if an ancestor is no real folder.
    pub fn stat(&self, path: &RelPath) -> Result<Option<Stat>> {
        if !self.has_real_parents(path)? {
            return Ok(None);
        }
        let stat = self.disk.stat(&path.under(self.root))?;
        if stat.is_some()
            && self.disk.folds_names(self.root)
            && self.disk.spelling(self.root, path)?.as_deref() != Some(path.name())
        {
            return Ok(None);
        }
        Ok(stat)
    }

    /// Whether the root and each folder down to `path` are folders, and not links to one.
    pub fn has_real_parents(&self, path: &RelPath) -> Result<bool> {
        let mut folders: Vec<RelPath> = path.ancestors().collect();
        folders.push(RelPath::default());
        for folder in folders.iter().rev() {
            let stat = self.disk.stat(&folder.under(self.root))?;
            if !stat.is_some_and(|stat| stat.is_folder()) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `path` holds `expected`, leaving aside the owner and the attributes.
    pub fn holds(&self, path: &RelPath, expected: &Entry) -> Result<bool> {
        Ok(self.entry(path, &[expected])?.matches(expected))
    }

    /// The entry at `path`. A file is read only if it is as long as one of the `likely` entries.
    pub fn entry(&self, path: &RelPath, likely: &[&Entry]) -> Result<Entry> {
        let mut contents = likely.iter().filter_map(|entry| entry.content());
        self.look(path, |size| contents.any(|content| content.size == size))
    }

    /// The entry at `path`, whatever it is.
    pub fn any_entry(&self, path: &RelPath) -> Result<Entry> {
        self.look(path, |_| true)
    }

    fn look(&self, path: &RelPath, mut is_worth_reading: impl FnMut(u64) -> bool) -> Result<Entry> {
        let Some(stat) = self.stat(path)? else {
            return Ok(Entry::Absent);
        };
        let read = match stat.kind {
            Kind::Folder => self.read_folder(path, &stat),
            Kind::Link => self.read_link(path, &stat),
            Kind::File if is_worth_reading(stat.size) => self.read_file(path, &stat),
            Kind::File | Kind::Special => return Ok(SOMETHING_ELSE),
        };
        match read {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(SOMETHING_ELSE),
            Err(error) if is_absent(&error) => Ok(Entry::Absent),
            read => Ok(read?),
        }
    }

    fn read_link(&self, path: &RelPath, stat: &Stat) -> io::Result<Entry> {
        let folder = self.disk.folder(&path.parent().under(self.root))?;
        let target = folder.read_link(path.name())?;
        Ok(Entry::found_link(&target, stat))
    }

    fn read_folder(&self, path: &RelPath, stat: &Stat) -> io::Result<Entry> {
        let attributes = match self.disk.folder(&path.under(self.root)) {
            Ok(folder) => folder.attributes()?,
            // It is a folder all the same, and its owner can unlock it.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Attributes::default(),
            Err(error) => return Err(error),
        };
        Ok(Entry::found_folder(stat, &attributes))
    }

    /// Opens the file at `path` for reading.
    pub fn open(&self, path: &RelPath) -> io::Result<Box<dyn File>> {
        let folder = self.disk.folder(&path.parent().under(self.root))?;
        folder.open(path.name())
    }

    /// Whether a program has the file at `path` open for writing, and does not close it soon.
    pub fn is_being_written(&self, path: &RelPath) -> bool {
        self.open(path)
            .is_ok_and(|file| file.stays_open_for_writing())
    }

    fn read_file(&self, path: &RelPath, stat: &Stat) -> io::Result<Entry> {
        let file = self.open(path)?;
        let content = hash_file(&*file, stat.size)?;
        let changed_meanwhile = file.stat()?.fingerprint() != stat.fingerprint();
        Ok(if changed_meanwhile {
            SOMETHING_ELSE
        } else {
            Entry::found_file(content, stat, &file.attributes()?)
        })
    }
}

/// Stores the file at `place`, which the scanner does not record. Returns it still open.
pub fn store_file(
    disk: &dyn Disk,
    store: &Store,
    place: &Path,
    size: u64,
) -> Result<(Content, Box<dyn File>), PutError> {
    let file = disk.open(place, Access::Read).map_err(PutError::Source)?;
    Ok((store.put_file(&*file, size, None)?, file))
}
