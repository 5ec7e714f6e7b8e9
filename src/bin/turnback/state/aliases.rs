//! Which session a conversation records in, where that is not the one with its own id.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use turnback::{Home, path_from_text};

use super::make_private_folders;
use crate::error::Result;
use crate::state::file::replace;

#[derive(Serialize, Deserialize)]
pub struct Alias {
    pub session: String,
    /// Set if the conversation had to leave its history to a fork.
    pub left: Option<Left>,
    /// The stores of those sessions. The alias goes with the last of them.
    pub stores: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Left {
    pub session: String,
    /// The first turn of the fork.
    pub turn: u64,
}

fn file_of(home: &Home, conversation: &str) -> PathBuf {
    let name = blake3::hash(conversation.as_bytes()).to_hex();
    home.path().join("conversations").join(&name[..24])
}

fn read_file(file: &Path) -> Option<Alias> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

pub fn read(home: &Home, conversation: &str) -> Option<Alias> {
    read_file(&file_of(home, conversation))
}

pub fn write(home: &Home, conversation: &str, alias: &Alias) -> Result<()> {
    let file = file_of(home, conversation);
    let folder = file.with_file_name("");
    make_private_folders(&folder)?;
    let exists = |store: &String| path_from_text(store).is_ok_and(|store| store.exists());
    for other in fs_err::read_dir(folder)?.flatten() {
        if read_file(&other.path()).is_some_and(|alias| !alias.stores.iter().any(exists)) {
            let _ = fs::remove_file(other.path());
        }
    }
    replace(&file, &serde_json::to_string(alias)?)
}
