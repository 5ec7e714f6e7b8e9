//! The versions that an operation needs, and that stay out of the store.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::model::{Content, ObjectId, escape, unescape};

/// Versions that the log will not name. They may be large, or hold a secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Unstored {
    /// What the steps replace, escaped. A rollback needs it, so the journal has it while that lasts.
    old: Vec<String>,
    /// What they write. No rollback needs it, so it is only in memory.
    #[serde(skip)]
    new: HashMap<ObjectId, Vec<u8>>,
}

impl Unstored {
    pub fn add_old(&mut self, bytes: &[u8]) {
        self.old.push(escape(bytes).into());
    }

    pub fn add_new(&mut self, id: ObjectId, bytes: Vec<u8>) {
        self.new.insert(id, bytes);
    }

    pub fn has_nothing_to_save(&self) -> bool {
        self.old.is_empty()
    }

    pub fn get(&self, content: Content) -> Option<Cow<'_, [u8]>> {
        if let Some(bytes) = self.new.get(&content.id) {
            return Some(bytes.into());
        }
        let mut old = self.old.iter().filter_map(|text| unescape(text));
        let bytes = old.find(|bytes| Content::of(bytes) == content)?;
        Some(bytes.into())
    }
}
