//! Everyday file operations, built on the few that a disk provides.

use std::io;
use std::path::{Path, PathBuf};

use super::interface::{Access, Disk, File};
use crate::model::{RelPath, fold_name, os_name};

impl dyn File + '_ {
    /// Fills `buffer` from `offset`; returns less only at the end of the file.
    pub fn fill(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        fill_with(buffer, |rest, filled| self.read_at(rest, offset + filled))
    }

    /// Up to `length` bytes from `offset`. The caller bounds `length`.
    pub fn bytes(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length as usize];
        let filled = self.fill(&mut bytes, offset)?;
        bytes.truncate(filled);
        Ok(bytes)
    }

    /// Writes the first `size` bytes of `source` to this file, a piece at a time.
    pub fn copy_from(&self, source: &dyn File, size: u64) -> io::Result<()> {
        const PIECE: u64 = 1 << 20;
        for offset in (0..size).step_by(PIECE as usize) {
            self.write_at(&source.bytes(offset, PIECE.min(size - offset))?, offset)?;
        }
        Ok(())
    }
}

impl dyn Disk + '_ {
    /// `None` if there is no such file.
    pub fn open_existing(&self, path: &Path, access: Access) -> io::Result<Option<Box<dyn File>>> {
        absent_as_none(self.open(path, access))
    }

    /// The last name of `path` as its folder spells it, where names fold: `README.md` for `readme.md`.
    /// `None` if the folder has no such entry.
    pub fn spelling(&self, root: &Path, path: &RelPath) -> io::Result<Option<Vec<u8>>> {
        let given = path.name();
        let is_given = |name: std::ffi::OsString| name.as_encoded_bytes() == given;
        if path.is_root() || self.stored_name(&path.under(root)).is_some_and(is_given) {
            return Ok(Some(given.to_vec()));
        }
        let folder = path.parent().under(root);
        let names = self.folder(&folder)?.names()?;
        if names.iter().any(|name| name == given) {
            return Ok(Some(given.to_vec()));
        }
        let folds_case = self.folds_case(&folder);
        let wanted = fold_name(given, folds_case);
        let is_wanted = |name: &Vec<u8>| fold_name(name, folds_case) == wanted;
        Ok(names.into_iter().find(is_wanted))
    }

    /// The whole file, or `None` if there is none. A file over `limit` bytes is an error.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.open_existing(path, Access::Read)? else {
            return Ok(None);
        };
        let size = file.stat()?.size;
        if size > limit {
            let message = format!(
                "{} is larger than the limit of {limit} bytes",
                path.display()
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        file.bytes(0, size).map(Some)
    }

    /// Replaces a file that is derived or advisory: not atomically, and without a flush.
    pub fn overwrite(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        self.discard(path)?;
        self.open(path, Access::Create)?.write_at(bytes, 0)
    }

    /// Removes a file if it is there.
    pub fn discard(&self, path: &Path) -> io::Result<()> {
        absent_as_none(self.remove_file(path)).map(drop)
    }

    /// The paths in a folder, sorted; none if the folder is missing.
    pub fn list(&self, path: &Path) -> io::Result<Vec<PathBuf>> {
        let Some(folder) = absent_as_none(self.folder(path))? else {
            return Ok(Vec::new());
        };
        let mut names = folder.names()?;
        names.sort();
        Ok(names.iter().map(|name| path.join(os_name(name))).collect())
    }

    /// Makes a folder and any missing parents.
    pub fn make_folders(&self, path: &Path) -> io::Result<()> {
        if self.stat(path)?.is_some() {
            return Ok(());
        }
        if let Some(parent) = path.parent() {
            self.make_folders(parent)?;
        }
        match self.make_folder(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made,
        }
    }

    /// Resolves the links in as much of `path` as exists.
    pub fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        match (self.canonical(path), path.parent(), path.file_name()) {
            (Err(_), Some(parent), Some(name)) => Ok(self.resolve(parent)?.join(name)),
            (Err(_), Some(parent), None) => {
                Ok(self.resolve(parent)?.parent().unwrap_or(parent).to_owned())
            }
            (resolved, ..) => resolved,
        }
    }
}

/// Calls `read` with the rest of `buffer` and the count so far, until it is full or the file ends.
pub fn fill_with(
    buffer: &mut [u8],
    read: impl Fn(&mut [u8], u64) -> io::Result<usize>,
) -> io::Result<usize> {
    let mut filled = 0;
    while filled < buffer.len() {
        match read(&mut buffer[filled..], filled as u64) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(filled)
}

/// Whether an error only says that nothing is at the path.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}

pub fn absent_as_none<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if is_absent(&error) => Ok(None),
        other => other.map(Some),
    }
}
