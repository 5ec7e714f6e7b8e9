//! Finding what has come, gone or been renamed, without file events.
//!
//! Each such change moves the ctime of its folder, and there are far fewer folders than files. So
//! where events may be late, only a write in place depends on one. That leaves its time on the file,
//! by which a later sweep can place it. A removal leaves no such trace.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use super::focus::Focus;
use crate::disk::Disk;
use crate::model::listing::find_child;
use crate::model::{Entry, Nanos, RelPath, Stat, Tree};

/// Each recorded folder as the last whole sweep found it.
#[derive(Default)]
pub struct FolderStats {
    stats: HashMap<RelPath, Stat>,
    /// When that sweep began.
    taken: Nanos,
}

impl FolderStats {
    pub fn new(stats: Vec<(RelPath, Stat)>, taken: Nanos) -> Self {
        let stats = stats.into_iter().collect();
        Self { stats, taken }
    }

    /// Adds to `focus` the entries of each folder that may have changed since.
    pub fn add_changed(&self, disk: &dyn Disk, root: &Path, tree: &Tree, focus: &mut Focus) {
        let folders: Vec<_> = self.stats.iter().collect();
        let stats_now = disk.map(&folders, 64, |(path, _)| disk.stat(&path.under(root)));
        for ((path, old), new) in folders.into_iter().zip(stats_now) {
            let new = new.ok().flatten();
            let same_folder = new.filter(|new| new.is_folder() && new.identity() == old.identity());
            let is_unchanged = |new: Stat| new.fingerprint() == old.fingerprint();
            if same_folder.is_some_and(is_unchanged) && !old.is_recent(self.taken) {
                continue;
            }
            let list = |_| disk.folder(&path.under(root)).ok()?.names().ok();
            match same_folder.and_then(list) {
                Some(names) => self.add_entries(path, &names, tree, focus),
                None => focus.add(path, false),
            }
        }
    }

    /// Adds what `folder` holds or held, but for the subfolders whose own stats tell.
    fn add_entries(&self, folder: &RelPath, names: &[Vec<u8>], tree: &Tree, focus: &mut Focus) {
        let children = tree.children(folder);
        let names = names.iter().map(Vec::as_slice);
        let listed: BTreeSet<&[u8]> = names.filter(|name| RelPath::is_name(name)).collect();
        let known: BTreeSet<&[u8]> = children.iter().map(|(name, _)| &**name).collect();
        for name in listed.symmetric_difference(&known) {
            focus.add(&folder.join(name), false);
        }
        let has_own_stat = |name: &[u8]| {
            find_child(children, name).is_some_and(Entry::is_folder)
                && self.stats.contains_key(&folder.join(name))
        };
        let stayed = listed.intersection(&known).copied();
        focus.add_entries(folder, stayed.filter(|name| !has_own_stat(name)));
    }
}
