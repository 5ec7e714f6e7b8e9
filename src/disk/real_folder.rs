//! An open folder of the running system, and reading the files in it.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::guest::{self, Handle, Way};
use super::helpers::absent_as_none;
use super::interface::{File, Folder};
use super::parallel::locked;
use super::real_file::{RealFile, bytes_at};
use super::system::{self, RealFolder, native};
use crate::model::{Attributes, Stat, os_name};

/// A file's bytes and attributes.
type Contents = (Vec<u8>, Attributes);

pub struct OpenFolder {
    folder: RealFolder,
    path: PathBuf,
    /// Files that were read ahead, by name, each with the fingerprint that its stat had before.
    read_ahead: Mutex<HashMap<Vec<u8>, (u64, Contents)>>,
}

impl OpenFolder {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            folder: RealFolder::open(&native(path))?,
            path: path.to_owned(),
            read_ahead: Mutex::default(),
        })
    }
}

impl Folder for OpenFolder {
    fn names(&self) -> io::Result<Vec<Vec<u8>>> {
        self.folder.list()
    }

    fn attributes(&self) -> io::Result<Attributes> {
        system::attributes(&self.folder)
    }

    fn stat(&self, name: &[u8]) -> io::Result<Option<Stat>> {
        absent_as_none(self.folder.stat_child(name))
    }

    fn open(&self, name: &[u8]) -> io::Result<Box<dyn File>> {
        let handle = if guest::host_may_lock() {
            Handle::open(&self.path.join(os_name(name)), Way::Unfollowed)?
        } else {
            Handle::Plain(self.folder.open_file(name)?)
        };
        Ok(RealFile::boxed(handle, PathBuf::new()))
    }

    fn read(&self, name: &[u8], stat: &Stat) -> io::Result<Contents> {
        let size = stat.size;
        if !guest::host_may_lock() {
            return contents(&self.folder.open_file(name)?, size);
        }
        let read_ahead = locked(&self.read_ahead).remove(name);
        match read_ahead {
            Some((fingerprint, contents)) if fingerprint == stat.fingerprint() => Ok(contents),
            _ => guest::with_file(&self.path.join(os_name(name)), move |file| {
                contents(file, size)
            }),
        }
    }

    fn read_link(&self, name: &[u8]) -> io::Result<Vec<u8>> {
        self.folder.link_target(name)
    }

    // A trip to an isolated thread costs as much as storing a small file, so one trip reads many.
    #[cfg(target_os = "linux")]
    fn start_reading(&self, names: &mut dyn Iterator<Item = &[u8]>) {
        /// Enough for all threads of a sweep. Any more are left from files that it did not want.
        const MAX_KEPT: usize = 1024;
        if !guest::host_may_lock() {
            return system::start_reading(
                names.filter_map(|name| self.folder.open_file(name).ok()),
            );
        }
        let names = names.map(<[u8]>::to_vec).collect();
        let path = self.path.clone();
        let files = guest::on_isolated_thread(move || read_small_files(&path, names));
        let mut read_ahead = locked(&self.read_ahead);
        if read_ahead.len() > MAX_KEPT {
            read_ahead.clear();
        }
        read_ahead.extend(files.unwrap_or_default());
    }
}

#[cfg(target_os = "linux")]
fn read_small_files(
    folder: &Path,
    names: Vec<Vec<u8>>,
) -> io::Result<HashMap<Vec<u8>, (u64, Contents)>> {
    const MAX_SIZE: u64 = 32 << 10;
    let folder = RealFolder::open(folder)?;
    system::start_reading(names.iter().filter_map(|name| folder.open_file(name).ok()));
    let read = |name: Vec<u8>| {
        let file = folder.open_file(&name).ok()?;
        let stat = system::stat_file(&file).ok();
        let stat = stat.filter(|stat| stat.is_file() && stat.size <= MAX_SIZE)?;
        Some((name, (stat.fingerprint(), contents(&file, stat.size).ok()?)))
    };
    Ok(names.into_iter().filter_map(read).collect())
}

fn contents(file: &std::fs::File, size: u64) -> io::Result<Contents> {
    Ok((bytes_at(file, size as usize, 0)?, system::attributes(file)?))
}
