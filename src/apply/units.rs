//! Finding the units that some changes touch, in the workspace or outside it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::disk::Disk;
use crate::error::Result;
use crate::model::unit::{Shape, Unit, UnitKind, Units};
use crate::model::{Change, Entry, RelPath, SkipReason, Tree, sqlite};
use crate::store::Store;

/// Looks for units among the paths below `root`.
#[derive(Clone, Copy)]
pub struct UnitFinder<'a> {
    pub disk: &'a dyn Disk,
    pub store: &'a Store,
    pub root: &'a Path,
    /// The known tree. Outside the workspace there is none, and the disk is asked.
    pub tree: Option<&'a Tree>,
    /// Whether git tracks something in a folder.
    pub is_tracked: &'a dyn Fn(&RelPath) -> bool,
}

impl UnitFinder<'_> {
    /// The units of which these changes touch a part. A marker counts if it is there now, or if
    /// one of the changes is its own.
    pub fn among<'c>(self, changes: impl Iterator<Item = &'c Change>) -> Result<Units> {
        let mut by_folder: BTreeMap<RelPath, Vec<&Change>> = BTreeMap::new();
        for change in changes.filter(|change| !change.path.is_root()) {
            let siblings = by_folder.entry(change.path.parent()).or_default();
            siblings.push(change);
        }
        let mut folders = BTreeSet::from([RelPath::default()]);
        for folder in by_folder.keys() {
            folders.extend(folder.and_ancestors());
        }
        let moved = moved_repositories(by_folder.values().flatten().copied());
        let mut units = Units::default();
        // A folder comes before those in it, so the outermost unit wins.
        for folder in &folders {
            let changes = by_folder.get(folder).map_or(&[][..], Vec::as_slice);
            if units.of(folder).is_some() {
                continue;
            }
            if moved.contains(folder) {
                units.add(Unit::new(folder, UnitKind::History, Shape::Folder));
            } else if let Some(unit) = self.in_folder(folder, changes) {
                units.add(unit);
            }
        }
        for change in by_folder.values().flatten() {
            let main = sqlite::main_file(&change.path);
            if units.of(&change.path).is_none() && self.touches_database(change, &main)? {
                units.add(Unit::new(&main, UnitKind::Database, Shape::File));
            }
        }
        Ok(units)
    }

    /// The unit that `path` is a part of now.
    pub fn around(self, path: &RelPath) -> Option<Unit> {
        let in_folders = path.ancestors();
        let in_folders = in_folders.filter_map(|folder| self.in_folder(&folder, &[]));
        let outermost = in_folders.filter(|unit| unit.contains(path)).last();
        outermost.or_else(|| {
            let main = sqlite::main_file(path);
            let unit = Unit::new(&main, UnitKind::Database, Shape::File);
            self.is_database_now(&main).then_some(unit)
        })
    }

    /// The unit that `folder` is or holds. `changes` are those of its own entries.
    fn in_folder(self, folder: &RelPath, changes: &[&Change]) -> Option<Unit> {
        let touched = changes.iter().map(|change| change.path.name());
        let Some(tree) = self.tree else {
            let listing = self.disk.folder(&folder.under(self.root));
            let now = listing.and_then(|open| open.names()).unwrap_or_default();
            let names: Vec<_> = now.iter().map(Vec::as_slice).chain(touched).collect();
            // Protection saves no cache or environment, but only a file in one that a call names.
            return Unit::in_folder(folder, &names).filter(|unit| !unit.kind.is_regenerable());
        };
        let children = tree.children(folder);
        let now = children.iter().map(|(name, _)| &**name);
        let names: Vec<_> = now.chain(touched).collect();
        let unit = Unit::in_folder(folder, &names).or_else(|| {
            let is_ignored = |entry: &Entry| {
                entry.is_absent() || entry.why_skipped() == Some(SkipReason::Ignored)
            };
            let ignores_itself = !folder.is_root()
                && names.contains(&&b".gitignore"[..])
                && children.iter().all(|(_, entry)| is_ignored(entry))
                && changes
                    .iter()
                    .all(|change| is_ignored(&change.before) && is_ignored(&change.after));
            ignores_itself.then(|| Unit::new(folder, UnitKind::Cache, Shape::Folder))
        })?;
        // What git tracks is a test's fixture. A database breaks in the same way, tracked or not.
        (unit.kind == UnitKind::Database || !(self.is_tracked)(folder)).then_some(unit)
    }

    fn touches_database(self, change: &Change, main: &RelPath) -> Result<bool> {
        let versions = [change.before.content(), change.after.content()];
        for content in versions.into_iter().flatten() {
            if sqlite::may_be_part(&change.path, content.size)
                && sqlite::starts_a_part(&self.store.first_piece(content)?)
            {
                return Ok(true);
            }
        }
        // An empty part has no header. The main file beside it does, recorded or not.
        let is_recorded = versions.iter().any(Option::is_some);
        Ok(is_recorded && *main != change.path && self.is_database_now(main))
    }

    /// Whether the file at `main` starts as a part of a database does.
    fn is_database_now(self, main: &RelPath) -> bool {
        let stat = self.disk.stat(&main.under(self.root));
        let header = || {
            let folder = self.disk.folder(&main.parent().under(self.root))?;
            folder.open(main.name())?.bytes(0, sqlite::HEADER_SIZE)
        };
        matches!(stat, Ok(Some(stat)) if stat.is_file())
            && header().is_ok_and(|header| sqlite::starts_a_part(&header))
    }
}

/// The folders that a repository was moved from and to. Its `.git` is not recorded, so to copy its
/// files back would part them from their history.
fn moved_repositories<'c>(changes: impl Iterator<Item = &'c Change>) -> BTreeSet<RelPath> {
    // The first and the last identity at each `.git`.
    let mut ends: BTreeMap<RelPath, (Option<u64>, Option<u64>)> = BTreeMap::new();
    let git_identity = |entry: &Entry| {
        let is_git = entry.why_skipped() == Some(SkipReason::Git);
        entry.identity().filter(|_| is_git)
    };
    for change in changes.filter(|change| change.path.name() == b".git") {
        let first = (git_identity(&change.before), None);
        ends.entry(change.path.parent()).or_insert(first).1 = git_identity(&change.after);
    }
    ends.retain(|top, (first, last)| !top.is_root() && first != last);
    let mut tops = BTreeSet::new();
    for (from, (first, _)) in &ends {
        let has_arrived =
            |(_, (_, last)): &(_, &(_, Option<u64>))| first.is_some() && last == first;
        if let Some((to, _)) = ends.iter().find(has_arrived) {
            tops.extend([from.clone(), to.clone()]);
        }
    }
    tops
}
