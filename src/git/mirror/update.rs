//! Bringing the mirrors up to date.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

use super::paths::{dot_git, folder, holds_objects, holds_settings, is_temporary};
use crate::disk::{Access, Disk};
use crate::error::Result;
use crate::home::Location;
use crate::log::State;
use crate::log::event::Kept;
use crate::model::hash::fit_json;
use crate::model::{Kind, Notice, NoticeKind, RelPath, Stat, bad_json};

/// A larger file of settings is copied without being compared first.
const MAX_COMPARED: u64 = 1 << 20;
/// The name of a copy until it is whole. No ref can have it, and the next update removes it.
const DRAFT: &str = "turnback-copy.lock";

/// What an update of the mirrors leaves for its caller to do.
pub struct Updated {
    /// The event to append.
    pub event: Kept,
    /// The files and folders that must be durable before that event.
    pub to_flush: BTreeSet<PathBuf>,
    /// A notice for each repository that could not be mirrored.
    pub notices: Vec<Notice>,
}

/// Updates the mirror of each known repository, copying at most `allowance` bytes.
///
/// That is due once in each turn, and whenever a repository's state has changed. Returns `None` if
/// it is not.
pub fn update_all(location: &Location, state: &State, allowance: u64) -> Result<Option<Updated>> {
    let repositories = &state.git.repositories;
    let basis = serde_json::to_vec(&(state.turns.len(), repositories)).map_err(bad_json)?;
    let basis = fit_json(xxh3_64(&basis));
    if repositories.is_empty() || basis == state.git.kept_basis {
        return Ok(None);
    }
    let disk = location.disk();
    let mut update = Update {
        disk,
        allowance,
        to_flush: BTreeSet::new(),
    };
    let mut event = Kept {
        basis,
        ..Kept::default()
    };
    let mut notices = Vec::new();
    for (top, known) in repositories {
        let mirror = folder(&location.folder, known.identity);
        if disk.stat(&mirror)?.is_none() {
            disk.make_folders(&mirror)?;
            let up_to_the_store = mirror.ancestors().take(3);
            update.to_flush.extend(up_to_the_store.map(Path::to_owned));
        }
        match update.entry(&top.under(&location.root), &mirror, &dot_git()) {
            Ok(()) => event.whole.push(known.identity),
            Err(error) => {
                event.failed.push(known.identity);
                let path = top.join(b".git");
                let message = format!("{path} cannot be brought back if it is removed: {error}");
                notices.push(Notice::new(NoticeKind::NotSaved, message));
            }
        }
    }
    Ok(Some(Updated {
        event,
        to_flush: update.to_flush,
        notices,
    }))
}

/// An update that is under way.
struct Update<'a> {
    disk: &'a dyn Disk,
    /// How many more bytes may be copied where no link can be made.
    allowance: u64,
    /// The folders whose entries have changed, and the copies, all of which need a flush.
    to_flush: BTreeSet<PathBuf>,
}

impl Update<'_> {
    /// Makes `path` below `mirror` like `path` below `worktree`.
    fn entry(&mut self, worktree: &Path, mirror: &Path, path: &RelPath) -> io::Result<()> {
        let (source, copy) = (path.under(worktree), path.under(mirror));
        let wanted = self
            .disk
            .stat(&source)?
            .filter(|stat| stat.kind != Kind::Special && !is_temporary(path));
        let mut present = self.disk.stat(&copy)?;
        let must_copy = holds_settings(path) && !path.name().ends_with(b".sample");
        let is_current = |wanted: Stat, present: Stat| {
            if must_copy && wanted.is_file() {
                let bytes = |file| self.disk.read(file, MAX_COMPARED).ok().flatten();
                present.mode == wanted.mode
                    && bytes(&copy).is_some_and(|old| Some(old) == bytes(&source))
            } else {
                is_same(&wanted, &present)
            }
        };
        if let Some(stat) = present
            && !wanted.is_some_and(|wanted| is_current(wanted, stat))
        {
            self.remove(mirror, path, &stat)?;
            present = self.disk.stat(&copy)?;
        }
        let Some(stat) = wanted else { return Ok(()) };
        if present.is_none() {
            self.add(&source, &copy, &stat, must_copy)?;
        }
        if stat.is_folder() {
            let names_in = |folder: &Path| {
                Ok::<_, io::Error>(BTreeSet::from_iter(self.disk.folder(folder)?.names()?))
            };
            let (theirs, ours) = (names_in(&source)?, names_in(&copy)?);
            for name in theirs.union(&ours) {
                let inner = path.join(name);
                // An object never changes, so its name is enough.
                let is_object =
                    holds_objects(path) && holds_objects(&inner) && !is_temporary(&inner);
                if !(is_object && ours.contains(name)) {
                    self.entry(worktree, mirror, &inner)?;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, source: &Path, copy: &Path, stat: &Stat, must_copy: bool) -> io::Result<()> {
        self.to_flush.extend(copy.parent().map(Path::to_owned));
        if stat.is_folder() {
            self.disk.make_folder(copy)?;
            self.to_flush.insert(copy.to_owned());
            return self.disk.set_folder_mode(copy, stat.mode | 0o700);
        }
        if stat.kind == Kind::Link {
            let folder = self.disk.folder(source.parent().unwrap_or(source))?;
            let target =
                folder.read_link(source.file_name().unwrap_or_default().as_encoded_bytes())?;
            return self.disk.make_link(&target, copy);
        }
        if must_copy {
            return self.copy(source, copy, stat);
        }
        match self.disk.hard_link(source, copy) {
            Ok(()) => Ok(()),
            // Git has removed it meanwhile.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(_) => self.copy(source, copy, stat),
        }
    }

    /// Copies a file. The copy gets its name only when it is whole.
    fn copy(&mut self, source: &Path, copy: &Path, stat: &Stat) -> io::Result<()> {
        let too_large = || {
            io::Error::new(
                io::ErrorKind::FileTooLarge,
                "it cannot be linked, and is too large to copy",
            )
        };
        self.allowance = self
            .allowance
            .checked_sub(stat.size)
            .ok_or_else(too_large)?;
        let draft = copy.with_file_name(DRAFT);
        self.disk.discard(&draft)?;
        let from = self.disk.open(source, Access::Read)?;
        let to = self.disk.open(&draft, Access::Create)?;
        to.copy_from(&*from, stat.size)?;
        to.set_mode(stat.mode)?;
        to.set_modified(stat.mtime)?;
        self.to_flush.insert(copy.to_owned());
        self.disk.rename(&draft, copy)
    }

    /// Removes `path` from the mirror, apart from any objects in it.
    fn remove(&mut self, mirror: &Path, path: &RelPath, stat: &Stat) -> io::Result<()> {
        let place = path.under(mirror);
        if holds_objects(path) && !is_temporary(path) {
            return Ok(());
        }
        self.to_flush.insert(path.parent().under(mirror));
        if !stat.is_folder() {
            return self.disk.remove_file(&place);
        }
        for name in self.disk.folder(&place)?.names()? {
            let inner = path.join(&name);
            if let Some(stat) = self.disk.stat(&inner.under(mirror))? {
                self.remove(mirror, &inner, &stat)?;
            }
        }
        if self.disk.list(&place)?.is_empty() {
            self.to_flush.remove(&place);
            self.disk.remove_folder(&place)?;
        }
        Ok(())
    }
}

/// Whether `copy` is a link to `source`, or a current copy of it on another volume.
fn is_same(source: &Stat, copy: &Stat) -> bool {
    let is_linked = (source.device, source.inode) == (copy.device, copy.inode);
    let is_copied = copy.links == 1
        && source.device != copy.device
        && (source.size, source.mtime, source.mode) == (copy.size, copy.mtime, copy.mode);
    source.kind == copy.kind && (source.is_folder() || is_linked || is_copied)
}
