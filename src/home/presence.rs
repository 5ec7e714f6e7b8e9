//! Telling whether the process that began a call is still alive.
//!
//! Such a process, the call's holder, locks a file of its own in the session's folder. The call
//! names that file. The system releases the lock when the process dies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::disk::{Access, Disk, File, Lock};
use crate::error::Result;

const PREFIX: &str = "holder-";

/// This process's presence in one session.
pub struct Presence {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    /// This process's name as a holder, and its locked file, once it has begun a call.
    own: Option<(String, Box<dyn File>)>,
    /// The thread that began the newest call.
    thread: Option<std::thread::ThreadId>,
}

impl Presence {
    pub fn new(disk: Arc<dyn Disk>, folder: &Path) -> Self {
        Self {
            disk,
            folder: folder.to_owned(),
            own: None,
            thread: None,
        }
    }

    /// Returns this process's name as a holder. The session's lock must be held, which makes the
    /// name unique.
    pub fn announce(&mut self) -> Result<String> {
        self.thread = Some(std::thread::current().id());
        if let Some((name, _)) = &self.own {
            return Ok(name.clone());
        }
        let name = format!("{}-{:x}", std::process::id(), self.disk.now().bits());
        let file = self.disk.open(&self.path_of(&name), Access::Create)?;
        file.lock(Lock::Exclusive)?;
        self.own = Some((name.clone(), file));
        Ok(name)
    }

    fn path_of(&self, holder: &str) -> PathBuf {
        self.folder.join(format!("{PREFIX}{holder}"))
    }

    pub fn is_own(&self, holder: &str) -> bool {
        self.own.as_ref().is_some_and(|(name, _)| name == holder)
    }

    /// Whether `holder` is this process, and this very thread began its newest call.
    pub fn is_this_thread(&self, holder: &str) -> bool {
        self.is_own(holder) && self.thread == Some(std::thread::current().id())
    }

    pub fn is_alive(&self, holder: &str) -> bool {
        if self.is_own(holder) {
            return true;
        }
        // The name comes from the log, and must not lead to some other file.
        if !holder
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        {
            return false;
        }
        let Ok(file) = self.disk.open(&self.path_of(holder), Access::Read) else {
            return false;
        };
        matches!(file.try_lock(), Ok(false))
    }

    pub fn is_holder_file(path: &Path) -> bool {
        path.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()))
    }

    /// The process id in a holder's name.
    pub fn pid_of(holder: &str) -> &str {
        holder.split('-').next().unwrap_or(holder)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if let Some((name, _)) = &self.own {
            let _ = self.disk.discard(&self.path_of(name));
        }
    }
}
