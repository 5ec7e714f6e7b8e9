//! Finding and cutting off the damaged end of a log, and backing a session up first.
//!
//! No transaction can begin on a damaged log, so these functions flush for themselves. The caller
//! holds the session's lock.

use std::path::{Path, PathBuf};

use crate::disk::{Access, Disk};
use crate::error::{Error, ErrorKind, Result};
use crate::home::Location;
use crate::log::{self, Log};
use crate::model::Offset;
use crate::store::is_pack_file;

pub struct Damage {
    /// The log is sound up to here.
    pub offset: Offset,
    pub error: Error,
}

pub fn find_damage(location: &Location) -> Result<Option<Damage>> {
    let mut offset = Offset::START;
    let read = Log::open_uncached(location.home.shared_disk(), &location.folder, Access::Read)
        .and_then(|mut log| {
            let read = log.catch_up(|_| {});
            offset = log.end();
            read
        });
    match read {
        Ok(_) => Ok(None),
        Err(error) if error.kind() == ErrorKind::Damaged => Ok(Some(Damage { offset, error })),
        Err(error) => Err(error),
    }
}

/// Copies the log into a new folder in the session's, and returns that folder. Packs are only ever
/// appended to, so they need a copy only if the log is to be cut and forget them.
///
/// A pack that another session holds too is left out. It is safe there, and no purge would reach the
/// copy once that session is removed.
pub fn back_up(location: &Location, with_packs: bool) -> Result<PathBuf> {
    let disk = location.disk();
    let backup = location
        .folder
        .join(format!("backup-{}", disk.now().millis().0));
    disk.make_folders(&backup)?;
    for path in disk.list(&location.folder)? {
        let is_shared = disk.stat(&path)?.is_some_and(|stat| stat.aliases() > 0);
        if path.ends_with(log::FILE) || (with_packs && is_pack_file(&path) && !is_shared) {
            copy_durably(
                disk,
                &path,
                &backup.join(path.file_name().unwrap_or_default()),
            )?;
        }
    }
    for folder in [&backup, &location.folder] {
        disk.flush_folder(folder).map_err(Error::flush)?;
    }
    Ok(backup)
}

fn copy_durably(disk: &dyn Disk, from: &Path, to: &Path) -> Result<()> {
    let from = disk.open(from, Access::Read)?;
    let to = disk.open(to, Access::Ensure)?;
    to.copy_from(&*from, from.stat()?.size)?;
    to.flush_data().map_err(Error::flush)
}

/// Replaces the log by its start. Processes that have the old file open then read the new one.
pub fn cut_log(location: &Location, end: Offset) -> Result<()> {
    let disk = location.disk();
    let path = location.folder.join(log::FILE);
    let draft = location.folder.join("log.new");
    let sound_part = disk.open(&path, Access::Read)?.bytes(0, end.0)?;
    disk.overwrite(&draft, &sound_part)?;
    disk.open(&draft, Access::Update)?
        .flush_data()
        .map_err(Error::flush)?;
    disk.rename(&draft, &path)?;
    disk.flush_folder(&location.folder).map_err(Error::flush)
}
