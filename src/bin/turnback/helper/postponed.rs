//! Requests that nobody need wait for: the beginning and the end of a turn, whose sweeps can run
//! while the model thinks.
//!
//! Each is a file in the store until it is done. The helper does them at once, and whoever comes
//! next does any that are left. So they keep their order, and outlive the helper.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use turnback::Session;
use turnback::protocol::Request;

use super::transport::random_word;
use crate::answer;
use crate::state::{file, hook_failures, make_private_folders};

const FOLDER: &str = "postponed";
const LOCK: &str = "postponed.lock";

/// Puts a request at the end of the queue.
pub fn add(store: &Path, request: Request) -> io::Result<()> {
    let folder = store.join(FOLDER);
    make_private_folders(&folder)?;
    // It is numbered by those that wait before it, since the clock can be set back.
    let last = list(store).iter().filter_map(|file| number_of(file)).max();
    let number = last.map_or(0, |last| last.saturating_add(1));
    let id = random_word()?;
    let json = serde_json::to_vec(&request.repeatable(&id))?;
    file::write(&folder.join(format!("{number:020}-{id}")), json)
}

fn number_of(file: &Path) -> Option<u64> {
    let (number, _id) = file.file_name()?.to_str()?.split_once('-')?;
    number.parse().ok()
}

/// The files of the requests that wait, oldest first.
pub fn list(store: &Path) -> Vec<PathBuf> {
    let mut files = file::list(&store.join(FOLDER));
    files.sort();
    files
}

/// Does the requests that wait in this process, or waits for the one that is doing them.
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
