//! Saving what a call is about to overwrite or delete, where that is not recorded already.
//!
//! A skipped file of the known tree is recorded for the rest of the turn. Anything else is saved
//! [outside](crate::protect::save) the tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::capture::observe_forcing;
use crate::error::Result;
use crate::git::{Layout, mirror};
use crate::home::Location;
use crate::log::beyond::Saved;
use crate::model::{
    Entry, Notice, NoticeKind, RelPath, SkipReason, Tree, is_regenerable, path_to_text, sqlite,
};
use crate::protect::save::{Allowance, Saver};
use crate::scan::Reach;
use crate::shell::{Extent, Target};
use crate::transaction::Transaction;

/// What is in these is no file.
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];
/// Files are stored in batches of this size, and the time is checked in between.
const BATCH_BYTES: u64 = 64 << 20;
const PATHS_NAMED: usize = 3;

#[derive(Default)]
pub struct SavedTargets {
    pub beyond: Option<Saved>,
    /// Names what was too large to save.
    pub notice: Option<Notice>,
    /// The absolute paths of the targets beyond the tree.
    pub places: Vec<PathBuf>,
}

/// The targets, by how they are saved.
#[derive(Default)]
struct Sorted {
    /// Each with its size.
    in_tree: BTreeSet<(u64, RelPath)>,
    beyond: Vec<Target>,
}

pub fn save(transaction: &mut Transaction, targets: &[Target]) -> Result<SavedTargets> {
    let location = transaction.location();
    let Some(tree) = transaction.tree() else {
        return Ok(SavedTargets::default());
    };
    let mut sorted = Sorted::default();
    for target in targets {
        for place in location.places_of(&target.path).unwrap_or_default() {
            sorted.add(location, tree, &place, &target.extent);
        }
    }

    let mut allowance = Allowance::new(location.disk(), transaction.settings().protect_cap_bytes());
    let mut unsaved = Vec::new();
    let mut batch = BTreeSet::new();
    let mut batch_bytes = 0;
    let mut files = sorted.in_tree.into_iter().peekable();
    while let Some((size, path)) = files.next() {
        if allowance.take(size) {
            batch.insert(path);
            batch_bytes += size;
        } else {
            unsaved.push(path.to_string());
        }
        if !batch.is_empty() && (batch_bytes > BATCH_BYTES || files.peek().is_none()) {
            observe_forcing(transaction, Reach::Forced, &std::mem::take(&mut batch))?;
            batch_bytes = 0;
        }
    }

    let mut saver = Saver::new(location, transaction.store(), allowance);
    let mut beyond = saver.save(&sorted.beyond)?;
    unsaved.append(&mut saver.unsaved);
    if let Some(saved) = &mut beyond {
        saved.pack = transaction.store_mut().finish_batch(false)?;
    }
    Ok(SavedTargets {
        beyond,
        notice: not_saved(&unsaved),
        places: sorted
            .beyond
            .into_iter()
            .map(|target| target.path)
            .collect(),
    })
}

fn not_saved(paths: &[String]) -> Option<Notice> {
    let (named, others) = paths.split_at(paths.len().min(PATHS_NAMED));
    let more = if others.is_empty() {
        String::new()
    } else {
        format!(" and {} more", others.len())
    };
    let message = format!(
        "too large to save first, so undo cannot bring it back: {}{more}",
        named.join(", ")
    );
    (!paths.is_empty()).then(|| Notice::new(NoticeKind::NotSaved, message))
}

impl Sorted {
    fn add(&mut self, location: &Location, tree: &Tree, place: &Path, extent: &Extent) {
        let Location { root, home, .. } = location;
        if *extent == Extent::Worktree
            && let Ok(Some(layout)) = Layout::find(location.disk(), place)
            && layout.own != layout.shared
        {
            // Git removes the folder of all worktrees with the last one.
            let name = path_to_text(layout.own.file_name().unwrap_or_default());
            self.add_beyond(layout.shared.join("worktrees"), &Extent::Named(vec![name]));
        }
        if let Some(inside) = RelPath::within(root, place) {
            return self.add_inside(location, tree, &inside, extent);
        }
        if root.starts_with(place) {
            self.add_inside(location, tree, RelPath::ROOT, extent);
        }
        if !place.starts_with(home.path())
            && !NOT_FILES.iter().any(|folder| place.starts_with(folder))
        {
            self.add_beyond(place.to_owned(), extent);
        }
    }

    fn add_beyond(&mut self, path: PathBuf, extent: &Extent) {
        self.beyond.push(Target {
            path,
            extent: extent.clone(),
        });
    }

    fn add_inside(&mut self, location: &Location, tree: &Tree, target: &RelPath, extent: &Extent) {
        let place = target.under(&location.root);
        // The rest of a `.git` is the repository's state, which is recorded in its own way.
        let is_in_git = target.names().any(|name| name == b".git");
        if is_in_git && (mirror::holds_settings(target) || mirror::holds_objects(target)) {
            return self.add_beyond(place, extent);
        }
        if tree.get(&target.parent()).why_skipped() == Some(SkipReason::Ignored) {
            let is_folder =
                matches!(location.disk().stat(&place), Ok(Some(stat)) if stat.is_folder());
            if !is_folder || !is_regenerable(&target.to_string()) {
                self.add_beyond(place, extent);
            }
            return;
        }
        // A database is saved with all its parts.
        let parts = sqlite::parts(&sqlite::main_file(target))
            .into_iter()
            .filter(|_| !target.is_root());
        let own = parts.map(|part| (tree.get(&part).into_owned(), part));
        let below = tree.below(target).filter(|(_, entry)| entry.is_skipped());
        for (entry, path) in own.chain(below.map(|(path, entry)| (entry.clone(), path))) {
            let Entry::Skipped {
                why, folder, size, ..
            } = entry
            else {
                continue;
            };
            let is_at_stake = match why {
                SkipReason::TooLarge => true,
                SkipReason::Ignored => {
                    *extent != Extent::NotIgnored
                        && (!is_regenerable(&path.to_string()) || (path == *target && !folder))
                }
                _ => false,
            };
            if is_at_stake && folder {
                self.add_beyond(path.under(&location.root), extent);
            } else if is_at_stake && extent.takes_in(path.names()) {
                self.in_tree.insert((size.0.unwrap_or_default(), path));
            }
        }
    }
}
