//! A file in a session's folder about the agent's conversation since the last prompt.
//!
//! It never says what is undone. If it is lost, the model is told of an undo or a redo instead.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::file::{self, replace};
use crate::error::Result;

const FILE: &str = "conversation";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConversationState {
    /// The agent's ids for the conversations that share this session, if it has been forked.
    pub forks: BTreeSet<String>,
    /// The turns that turnback has set out to cut from the conversation, by their seqs.
    pub cuts: BTreeMap<u64, Cut>,
    /// A prompt has been held back for a cut. That is tried only once.
    pub has_held_prompt: bool,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cut {
    /// The agent's name for the conversation as it was before.
    pub place: String,
    /// The turn was missing when the conversation was last seen.
    pub is_gone: bool,
}

impl ConversationState {
    pub fn read(store: &Path) -> Self {
        file::read_json(&store.join(FILE)).unwrap_or_default()
    }

    pub fn write(&self, store: &Path) -> Result<()> {
        if *self == Self::read(store) {
            return Ok(());
        }
        replace(&store.join(FILE), &serde_json::to_string(self)?)
    }
}

/// Notes that the conversation could not follow the files. Returns whether that is the first time.
pub fn is_first_fallback(store: &Path) -> bool {
    fs::File::create_new(store.join("fell-back")).is_ok()
}
