//! The paths that a sweep must look at, as a tree of names.

use std::collections::BTreeMap;

use super::request::MAX_DEPTH;
use crate::model::RelPath;

#[derive(Default)]
pub struct Focus {
    pub children: BTreeMap<Box<[u8]>, Focus>,
    /// Everything below this path is to be looked at too.
    pub whole: bool,
    /// This path, or one below it, is about to be written.
    pub forced: bool,
}

impl Focus {
    pub fn add(&mut self, path: &RelPath, forced: bool) {
        let mut node = self;
        for name in path.names().take(MAX_DEPTH + 1) {
            // These two change what is in scope everywhere around them.
            node.whole |= matches!(name, b".gitignore" | b".git");
            node = node.children.entry(name.into()).or_default();
            node.forced |= forced;
        }
        node.whole = true;
    }

    /// Adds `folder` itself, and some of its entries that are not known to have changed.
    pub fn add_entries<'a>(&mut self, folder: &RelPath, names: impl Iterator<Item = &'a [u8]>) {
        let mut node = self;
        for name in folder.names() {
            node = node.children.entry(name.into()).or_default();
        }
        for name in names {
            node.children.entry(name.into()).or_default().whole = true;
        }
    }

    /// Whether `path` would be looked at.
    pub fn covers(&self, path: &RelPath) -> bool {
        let mut node = self;
        for name in path.names() {
            match node.children.get(name) {
                Some(child) if !node.whole => node = child,
                _ => return node.whole,
            }
        }
        true
    }
}
