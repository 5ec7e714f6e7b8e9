//! Requests that nobody need wait for: the beginning and the end of a turn, whose sweeps can run
//! while the model thinks.
//!
//! Each is a file in the store until it is done. The helper does them at once, and whoever comes
//! next does any that are left. So they keep their order, and outlive the helper.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use turnback::Session;
use turnback::protocol::Request;

use super::transport::random_word;
use crate::answer;
use crate::state::{hook_failures, make_private_folders};

const FOLDER: &str = "postponed";
const LOCK: &str = "postponed.lock";

pub fn add(store: &Path, request: Request) -> io::Result<()> {
    let folder = store.join(FOLDER);
    make_private_folders(&folder)?;
    let id = random_word()?;
    let mut draft = tempfile::NamedTempFile::new_in(store)?;
    draft.write_all(&serde_json::to_vec(&request.repeatable(&id))?)?;
    let nanos = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    draft.persist(folder.join(format!("{nanos:020}-{id}")))?;
    Ok(())
}

/// Oldest first.
pub fn list(store: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(store.join(FOLDER))
        .into_iter()
        .flatten()
        .flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Does them in this process, or waits for the one that is doing them.
pub fn carry_out(session: &Session) -> io::Result<()> {
    if list(session.store()).is_empty() {
        return Ok(());
    }
    let lock = File::create(session.store().join(LOCK))?;
    lock.lock()?;
    for file in list(session.store()) {
        // After a power cut the file may be empty, or be back. Its request is repeatable.
        if let Ok(request) = serde_json::from_slice(&fs::read(&file)?)
            && let Err(error) = answer::answer(session, request)
        {
            hook_failures::keep(session.home(), session.root(), &error.to_string());
        }
        fs::remove_file(file)?;
    }
    Ok(())
}
