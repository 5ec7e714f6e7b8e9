//! Which session a conversation records in, where that is not the one with its own id.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use turnback::{Home, path_from_text};

use super::file::{self, make_private_folders, replace};
use crate::error::Result;

/// The session of one conversation.
#[derive(Serialize, Deserialize)]
pub struct Alias {
    pub session: String,
    /// Set if the conversation had to leave its history to another one.
    pub left: Option<Left>,
    /// The person has branched the conversation off, so the history is its parent's.
    #[serde(default, rename = "isBranch")]
    pub is_branch: bool,
    /// The stores of those sessions. The alias goes with the last of them.
    pub stores: Vec<String>,
}

/// The session that a conversation has left to another one.
#[derive(Serialize, Deserialize)]
pub struct Left {
    pub session: String,
    /// The first turn there that is not its own.
    pub turn: u64,
}

fn file_of(home: &Home, conversation: &str) -> PathBuf {
    home.path()
        .join("conversations")
        .join(file::name_for(conversation))
}

pub fn read(home: &Home, conversation: &str) -> Option<Alias> {
    file::read_json(&file_of(home, conversation))
}

/// Writes a conversation's alias, and removes those whose sessions are all gone.
pub fn write(home: &Home, conversation: &str, alias: &Alias) -> Result<()> {
    let file = file_of(home, conversation);
    let folder = file.with_file_name("");
    make_private_folders(&folder)?;
    let exists = |store: &String| path_from_text(store).is_ok_and(|store| store.exists());
    for other in file::list(&folder) {
        if file::read_json::<Alias>(&other).is_some_and(|alias| !alias.stores.iter().any(exists)) {
            let _ = fs::remove_file(other);
        }
    }
    replace(&file, &serde_json::to_string(alias)?)
}
