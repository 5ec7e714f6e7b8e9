//! Git's configuration as keys and values.
//!
//! `file` reads and edits a configuration file, and `secrets` says which values may be recorded.
//! A recorded value has a line `Name = text` for each time its key is set. One that may hold a
//! secret is [`hashed`] instead, so its change can be named but not taken back.

mod file;
mod secrets;

pub use file::{ConfigFile, setting_line};
pub use secrets::has_credential;

use crate::model::GitKey;

const HASHED: &str = "hash:";

/// A key such as `branch.main.remote`, in its parts. The first and the last are in lower case.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub section: &'a str,
    pub subsection: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> Key<'a> {
    pub fn parse(text: &'a str) -> Self {
        let (section, rest) = text.split_once('.').unwrap_or(("", text));
        let (subsection, name) = match rest.rsplit_once('.') {
            Some((subsection, name)) => (Some(subsection), name),
            None => (None, rest),
        };
        Self {
            section,
            subsection,
            name,
        }
    }

    /// The key that a part of a repository's state stands for, in either configuration file.
    pub fn of(key: GitKey<'a>) -> Option<Self> {
        match key {
            GitKey::Config(text) | GitKey::WorktreeConfig(text) => Some(Self::parse(text)),
            _ => None,
        }
    }

    /// The whole name of the branch whose setting this is.
    pub fn branch(self) -> Option<String> {
        let name = self.subsection.filter(|_| self.section == "branch")?;
        Some(format!("{}{name}", GitKey::BRANCHES))
    }
}

/// A short hash, which tells whether `bytes` have changed.
fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}

/// The value that stands for `bytes` without holding them. `name` is for showing.
pub fn hashed(name: &str, bytes: &[u8]) -> String {
    format!("{HASHED}{} {name}", digest(bytes))
}

pub fn is_hashed(value: &str) -> bool {
    value.starts_with(HASHED)
}

/// The last part of a value's key, as the file spells it: `hooksPath` for `core.hookspath`.
pub fn spelling(value: &str) -> &str {
    let mut words = value.split_whitespace();
    words.nth(usize::from(is_hashed(value))).unwrap_or_default()
}
