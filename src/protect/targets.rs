//! Finding what a call is about to overwrite or delete, and is not recorded already.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::git::{Layout, mirror};
use crate::home::Location;
use crate::model::{Entry, RelPath, SkipReason, Tree, is_regenerable, path_to_text, sqlite};
use crate::shell::{Extent, Target};

/// The folders whose entries are no real files.
const NOT_FILES: [&str; 3] = ["/dev", "/proc", "/sys"];

/// A call's targets, by how they are saved.
#[derive(Default)]
pub struct Sorted {
    /// The skipped files of the known tree, smallest first, each with its size. They are recorded
    /// for the rest of the turn.
    pub in_tree: BTreeSet<(u64, RelPath)>,
    /// The others, which are [saved](super::save) for this call alone.
    pub outside: Vec<Target>,
}

/// Sorts out those parts of `targets` that `tree` does not record.
pub fn sort(location: &Location, tree: &Tree, targets: &[Target]) -> Sorted {
    let mut sorted = Sorted::default();
    for target in targets {
        for place in location.places_of(&target.path).unwrap_or_default() {
            sorted.add(location, tree, &place, &target.extent);
        }
    }
    sorted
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
            self.add_outside(layout.shared.join("worktrees"), &Extent::Named(vec![name]));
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
            self.add_outside(place.to_owned(), extent);
        }
    }

    fn add_outside(&mut self, path: PathBuf, extent: &Extent) {
        self.outside.push(Target {
            extent: extent.clone(),
            ..Target::whole(path)
        });
    }

    fn add_inside(&mut self, location: &Location, tree: &Tree, target: &RelPath, extent: &Extent) {
        let place = target.under(&location.root);
        // The rest of a `.git` is the repository's state, which is recorded in its own way.
        if target.is_in_git() && (mirror::holds_settings(target) || mirror::holds_objects(target)) {
            return self.add_outside(place, extent);
        }
        if tree.get(&target.parent()).why_skipped() == Some(SkipReason::Ignored) {
            let is_folder =
                matches!(location.disk().stat(&place), Ok(Some(stat)) if stat.is_folder());
            if !is_folder || !is_regenerable(&target.to_string()) {
                self.add_outside(place, extent);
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
                self.add_outside(path.under(&location.root), extent);
            } else if is_at_stake && extent.takes_in(path.names()) {
                self.in_tree.insert((size.0.unwrap_or_default(), path));
            }
        }
    }
}
