//! The layout of the home folder: `sessions/WORKSPACE/SESSION/`, where both names are hashes.

use std::cmp::Reverse;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::{Access, Disk, RealDisk};
use crate::error::{Error, Result};
use crate::log::event::Header;
use crate::log::{self, Log};
use crate::model::{COARSEST_TICK, Nanos};

/// All that turnback keeps in its home, as lines of an ignore file. New ones go at the end, so that
/// an earlier release's file is known as a start of this.
const OWN_NAMES: &str = "/.gitignore\n/sessions/\n/workspaces/\n/hook-failures/\n/installed/\n/last-gc\n/conversations/\n";

/// The folder that holds every session's store, readable by its owner alone.
#[derive(Clone)]
pub struct Home {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    settings_file: Option<PathBuf>,
}

impl fmt::Debug for Home {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Home").field(&self.path).finish()
    }
}

/// A session's folder, and when its log was last written.
pub struct StoredSession {
    pub folder: PathBuf,
    written: Nanos,
}

impl StoredSession {
    /// False only if the log was certainly not written at or after `time`, even on a coarse clock.
    pub fn may_be_written_since(&self, time: Nanos) -> bool {
        self.written + COARSEST_TICK >= time
    }
}

impl Home {
    /// `$TURNBACK_HOME`, or else `turnback` in the platform's data folder. The person's settings
    /// are `turnback/config.toml` in the platform's configuration folder.
    pub fn from_env() -> Result<Self> {
        let path = match (std::env::var_os("TURNBACK_HOME"), dirs::data_local_dir()) {
            (Some(named), _) if !named.is_empty() => PathBuf::from(named),
            (_, Some(data)) => data.join("turnback"),
            (_, None) => {
                return Err(Error::invalid(
                    "there is no data folder for this user; set TURNBACK_HOME",
                ));
            }
        };
        let named = std::env::var_os("APPDATA").filter(|_| cfg!(windows));
        let config = named.map(PathBuf::from).or_else(dirs::config_dir);
        let settings_file = config.map(|folder| folder.join("turnback/config.toml"));
        Ok(Self {
            settings_file,
            ..Self::at(path)
        })
    }

    /// A home of its own, whose settings are the `config.toml` in it.
    pub fn at(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self::on(Arc::new(RealDisk), &absolute)
    }

    pub(crate) fn on(disk: Arc<dyn Disk>, path: &Path) -> Self {
        let path = disk.resolve(path).unwrap_or_else(|_| path.to_owned());
        Self {
            disk,
            settings_file: Some(path.join("config.toml")),
            path,
        }
    }

    /// The folder. It may not exist yet.
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    pub(crate) fn shared_disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    /// The person's settings file, which need not exist. `None` if the user has no folder for one.
    pub fn settings_file(&self) -> Option<&Path> {
        self.settings_file.as_deref()
    }

    pub(crate) fn workspaces_folder(&self) -> PathBuf {
        self.path.join("sessions")
    }

    pub(crate) fn workspace_folder(&self, root: &Path) -> PathBuf {
        self.workspaces_folder().join(hashed(
            crate::disk::native(root).as_os_str().as_encoded_bytes(),
        ))
    }

    pub(crate) fn notes_folder(&self) -> PathBuf {
        self.path.join("workspaces")
    }

    /// Holds the note of the workspace whose sessions lie in `workspace_folder`.
    pub(crate) fn note_file(&self, workspace_folder: &Path) -> PathBuf {
        let name = workspace_folder.file_name().unwrap_or_default();
        self.notes_folder().join(name)
    }

    /// Is there while the packs of that workspace await a purge.
    pub(crate) fn purge_file(&self, workspace_folder: &Path) -> PathBuf {
        self.note_file(workspace_folder).with_extension("purge")
    }

    /// Keeps `git add` from staging what is stored, should the home lie in a worktree. Keeps Time
    /// Machine from it too, which would hold on to secrets that `gc` has removed.
    pub(crate) fn hide_from_copiers(&self) -> Result<()> {
        let disk = self.disk();
        disk.exclude_from_backups(&self.workspaces_folder());
        // The home may be a folder with other things in it, and with an ignore file of its own.
        for (folder, rules) in [
            (self.path.clone(), OWN_NAMES),
            (self.workspaces_folder(), "*\n"),
        ] {
            let file = folder.join(".gitignore");
            match disk.read(&file, 1 << 20)? {
                Some(found) if found == rules.as_bytes() => break,
                Some(found) if !rules.as_bytes().starts_with(&found) => {}
                _ => return Ok(disk.overwrite(&file, rules.as_bytes())?),
            }
        }
        Ok(())
    }

    pub(crate) fn session_folder(&self, root: &Path, id: &str) -> PathBuf {
        self.workspace_folder(root).join(hashed(id.as_bytes()))
    }

    pub(crate) fn has_session(&self, root: &Path, id: &str) -> Result<bool> {
        let log = self.session_folder(root, id).join(log::FILE);
        Ok(self.disk.stat(&log)?.is_some())
    }

    /// The sessions of one workspace, the last written first.
    pub(crate) fn sessions_of(&self, root: &Path) -> Result<Vec<StoredSession>> {
        self.sessions_in(&[self.workspace_folder(root)])
    }

    /// The sessions in the folders of some workspaces, the last written first.
    pub(crate) fn sessions_in(&self, workspaces: &[PathBuf]) -> Result<Vec<StoredSession>> {
        let mut sessions = Vec::new();
        for workspace in workspaces {
            for folder in self.disk.list(workspace)? {
                if let Some(log) = self.disk.stat(&folder.join(log::FILE))? {
                    sessions.push(StoredSession {
                        folder,
                        written: log.mtime,
                    });
                }
            }
        }
        sessions.sort_by_key(|session| Reverse(session.written));
        Ok(sessions)
    }

    /// The ids of the sessions of one workspace.
    pub(crate) fn ids_of(&self, root: &Path) -> Result<Vec<String>> {
        let sessions = self.sessions_of(root)?.into_iter();
        let headers = sessions.filter_map(|stored| self.header_in(&stored.folder));
        Ok(headers.map(|header| header.id).collect())
    }

    /// The header of the log in a session's folder, if that can be read.
    pub(crate) fn header_in(&self, folder: &Path) -> Option<Header> {
        let log = Log::open_uncached(self.shared_disk(), folder, Access::Read).ok()?;
        log.header().cloned()
    }

    /// The log in a session's folder, read without its lock, if it has begun and is not damaged.
    pub(crate) fn peek(&self, folder: &Path) -> Option<Log> {
        Log::peek(self.shared_disk(), folder)
            .ok()
            .filter(|log| log.header().is_some())
    }
}

fn hashed(name: &[u8]) -> String {
    blake3::hash(name).to_hex()[..24].to_owned()
}
