//! The workspace while the renamed things are parked, and what it is once they are back.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::journey::Journey;
use crate::model::{Entry, RelPath, Rename, Step, Tree, TurnSeq, fold_name};
use crate::plan::draft::{Reversal, Workspace};

/// A rename to make, with what the log says of its thing.
pub struct MoveBack {
    pub rename: Rename,
    /// What the thing was at the place that it returns to.
    pub original: Entry,
    /// The turn whose call took it from there.
    pub turn: Option<TurnSeq>,
}

/// The things that are parked, in the order in which that happens.
///
/// A path here is one that holds while they are, unless it is said to hold now or afterwards.
#[derive(Default)]
pub struct Parked {
    pub moves: Vec<MoveBack>,
    by_place: HashMap<RelPath, usize>,
    vacated: HashSet<RelPath>,
}

impl Parked {
    pub fn is_empty(&self) -> bool {
        self.moves.is_empty()
    }

    /// Parks each journey's thing, and returns where.
    ///
    /// That is in the nearest folder around both its ends which none of the `reversals` concerns, so
    /// that it crosses no mount point.
    pub(super) fn add(
        &mut self,
        journeys: &[Journey],
        reversals: &[Reversal],
        tree: &Tree,
    ) -> Vec<RelPath> {
        let concerned: HashSet<_> = reversals.iter().map(|one| &one.change.path).collect();
        let mut places = Vec::new();
        for journey in journeys {
            let mut outermost_first: Vec<_> = journey.end.ancestors().collect();
            outermost_first.reverse();
            let lasts = |folder: &RelPath| {
                folder.covers(&journey.origin.parent()) && !concerned.contains(folder)
            };
            let folder = outermost_first.into_iter().take_while(lasts).last();
            let mut name = format!(".turnback-moving-{}", self.moves.len());
            let folder = folder.unwrap_or_default();
            while !self.get(tree, &folder.join(name.as_bytes())).is_absent() {
                name.push('_');
            }
            let place = folder.join(name.as_bytes());
            self.by_place.insert(place.clone(), self.moves.len());
            self.vacated.insert(journey.end.clone());
            self.moves.push(MoveBack {
                rename: Rename {
                    from: journey.end.clone(),
                    via: place.clone(),
                    to: journey.origin.clone(),
                    identity: journey.identity,
                },
                original: journey.original.clone(),
                turn: journey.turn,
            });
            places.push(place);
        }
        places
    }

    /// The folders above the places that the things come from and go to.
    pub(super) fn folders_needed(&self) -> HashSet<RelPath> {
        let ends = self.renames().flat_map(|one| [&one.from, &one.to]);
        ends.flat_map(RelPath::ancestors).collect()
    }

    /// Whether the journey begins or ends at, in or around one of `paths`.
    pub(super) fn touches(&self, journey: &Journey, paths: &[RelPath]) -> bool {
        let ends = [
            self.path_after(&journey.origin),
            self.path_now(&journey.end),
        ];
        let is_related = |path: &RelPath| ends.iter().any(|end| end.is_related(path));
        paths.iter().any(is_related)
    }

    /// Whether what is now at `path` is parked elsewhere.
    pub fn is_vacated(&self, path: &RelPath) -> bool {
        !self.is_empty()
            && path
                .and_ancestors()
                .any(|place| self.vacated.contains(&place))
    }

    pub fn renames(&self) -> impl Iterator<Item = &Rename> {
        self.moves.iter().map(|one| &one.rename)
    }

    /// The position of the innermost parked thing that is or holds `path`.
    pub fn holder(&self, path: &RelPath) -> Option<usize> {
        path.and_ancestors()
            .find_map(|place| self.by_place.get(&place).copied())
    }

    pub(super) fn holds(&self, path: &RelPath) -> bool {
        self.holder(path).is_some()
    }

    fn resolve(&self, path: &RelPath, end_of: fn(&Rename) -> &RelPath) -> RelPath {
        let mut path = path.clone();
        while let Some(index) = self.holder(&path) {
            let rename = &self.moves[index].rename;
            path = end_of(rename).join_path(path.relative_to(&rename.via));
        }
        path
    }

    /// Where `path` is before anything is parked.
    pub fn path_now(&self, path: &RelPath) -> RelPath {
        self.resolve(path, |rename| &rename.from)
    }

    /// Where `path` is once all the things are back.
    pub fn path_after(&self, path: &RelPath) -> RelPath {
        self.resolve(path, |rename| &rename.to)
    }

    /// What is at `path`, given the `tree` as it is now.
    pub fn get<'t>(&self, tree: &'t Tree, path: &RelPath) -> Cow<'t, Entry> {
        if self.is_empty() {
            return tree.get(path);
        }
        if self.is_vacated(path) {
            return Cow::Owned(Entry::Absent);
        }
        tree.get(&self.path_now(path))
    }

    /// The entries of `folder`, or with `deep` all that is below it. Parked things are left out.
    fn entries<'t>(
        &self,
        tree: &'t Tree,
        folder: &RelPath,
        deep: bool,
    ) -> Vec<(RelPath, &'t Entry)> {
        let mut entries = Vec::new();
        let mut folders = vec![folder.clone()];
        folders.retain(|folder| self.get(tree, folder).is_folder());
        while let Some(folder) = folders.pop() {
            for (name, entry) in tree.children(&self.path_now(&folder)) {
                let path = folder.join(name);
                if !self.vacated.contains(&path) {
                    folders.extend((deep && entry.is_folder()).then(|| path.clone()));
                    entries.push((path, entry));
                }
            }
        }
        entries
    }

    /// As much of the workspace as a plan for `paths` looks at: what is beside, above and below them.
    pub fn tree_around<'p>(&self, tree: &Tree, paths: impl Iterator<Item = &'p RelPath>) -> Tree {
        let paths: BTreeSet<_> = paths.collect();
        let ends = self
            .renames()
            .flat_map(|one| [&one.from, &one.via, &one.to]);
        let mut folders = BTreeSet::from([RelPath::default()]);
        folders.extend(ends.flat_map(RelPath::ancestors));
        folders.extend(paths.iter().flat_map(|path| path.ancestors()));

        let mut entries = BTreeMap::new();
        for path in self.by_place.keys().chain([RelPath::ROOT]) {
            entries.insert(path.clone(), self.get(tree, path));
        }
        let is_outermost = |path: &&&RelPath| !path.ancestors().any(|up| paths.contains(&up));
        let deep = paths.iter().filter(is_outermost).map(|path| (*path, true));
        let below_parked = paths
            .iter()
            .filter(|path| self.by_place.contains_key(**path));
        let below_parked = below_parked.map(|path| (*path, true));
        let beside = folders.iter().map(|folder| (folder, false));
        for (folder, deep) in beside.chain(deep).chain(below_parked) {
            let found = self.entries(tree, folder, deep).into_iter();
            entries.extend(found.map(|(path, entry)| (path, Cow::Borrowed(entry))));
        }
        let mut around = Tree::default();
        around.set_all(entries.iter().map(|(path, entry)| (path, &**entry)));
        around
    }

    /// The identities of the things that cannot go back after the `steps`, which were planned for
    /// the tree `around`.
    pub fn obstructed(&self, around: &Tree, steps: &[Step], workspace: Workspace) -> Vec<u64> {
        let written: HashMap<_, _> = steps.iter().map(|step| (&step.path, step)).collect();
        let outcome = |path: &RelPath| match written.get(path) {
            Some(step) => Cow::Borrowed(&step.new),
            None => around.get(path),
        };
        let is_open = |entry: &Entry| entry.is_folder() && entry.mode().is_some_and(is_writable);
        let stays_open = |path: &RelPath| is_open(&around.get(path)) && is_open(&outcome(path));

        let name_of =
            |path: &RelPath| (path.parent(), fold_name(path.name(), workspace.folds_case));
        let mut taken = HashSet::new();
        if workspace.folds_names {
            let folders: BTreeSet<_> = self.renames().map(|one| one.to.parent()).collect();
            let mut paths: Vec<_> = steps.iter().map(|step| step.path.clone()).collect();
            for folder in &folders {
                paths.extend(
                    around
                        .children(folder)
                        .iter()
                        .map(|(name, _)| folder.join(name)),
                );
            }
            paths.retain(|path| !outcome(path).is_absent());
            taken.extend(paths.iter().map(name_of));
        }

        let mut destinations = HashSet::new();
        let mut can_go_back = |rename: &Rename| {
            let Rename { from, via, to, .. } = rename;
            let is_kept = if around.get(via).is_folder() {
                stays_open(via)
            } else {
                !written.contains_key(via)
            };
            let is_free = outcome(to).is_absent()
                && destinations.insert(to.clone())
                && (!workspace.folds_names || taken.insert(name_of(to)));
            is_kept
                && is_free
                && rename.is_allowed(workspace.folds_names)
                && is_open(&around.get(&from.parent()))
                && is_open(&outcome(&to.parent()))
                && stays_open(&via.parent())
        };
        let obstructed = self.renames().filter(|rename| !can_go_back(rename));
        obstructed.map(|rename| rename.identity).collect()
    }

    /// What the renames and the `steps` do together, from the `tree` as it is now. Sorted by path.
    pub fn net_steps(&self, tree: &Tree, steps: &[Step]) -> Vec<Step> {
        let mut after: BTreeMap<RelPath, &Entry> = BTreeMap::new();
        for rename in self.renames() {
            let source = self.path_now(&rename.from);
            after.extend(tree.below(&source).map(|(path, _)| (path, &Entry::Absent)));
            after.insert(source, &Entry::Absent);
        }
        let mut by_holder: HashMap<Option<usize>, Vec<&Step>> = HashMap::new();
        for step in steps {
            let of_holder = by_holder.entry(self.holder(&step.path)).or_default();
            of_holder.push(step);
        }
        let mut steps_in = |holder| by_holder.remove(&holder).unwrap_or_default().into_iter();
        after.extend(steps_in(None).map(|step| (step.path.clone(), &step.new)));

        let tops: Vec<_> = self.renames().map(|one| self.get(tree, &one.via)).collect();
        for (index, (one, top)) in self.moves.iter().zip(&tops).enumerate() {
            let via = &one.rename.via;
            let destination = self.path_after(via);
            // Whether a thing is recorded depends on where it lies.
            if one.original.is_skipped() != top.is_skipped() {
                after.insert(destination, &one.original);
                continue;
            }
            let moved = |path: &RelPath| destination.join_path(path.relative_to(via));
            after.insert(destination.clone(), top);
            let entries = self.entries(tree, via, true).into_iter();
            after.extend(entries.map(|(path, entry)| (moved(&path), entry)));
            after.extend(steps_in(Some(index)).map(|step| (moved(&step.path), &step.new)));
        }
        let step = |(path, new): (RelPath, &Entry)| {
            let old = tree.get(&path).into_owned();
            let new = new.clone();
            (old != new).then_some(Step { path, old, new })
        };
        after.into_iter().filter_map(step).collect()
    }
}

/// Whether its owner may rename a folder with this mode, and what is in it.
fn is_writable(mode: u16) -> bool {
    mode & 0o700 == 0o700
}
