//! The known state of the workspace: what the log says is at each path.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::entry::{Entry, SkipReason};
use super::listing::{Child, Listing, find_child};
use super::path::RelPath;

/// By folder and name, the children that are not in their listings yet.
type Added<'a> = BTreeMap<&'a [u8], BTreeMap<&'a [u8], &'a Entry>>;

/// The listing of each recorded folder. What is not listed is absent.
#[derive(Default)]
pub struct Tree {
    /// The root as it was last seen. A deleted root stays known, so that it can come back as it
    /// was.
    root: Entry,
    folders: BTreeMap<RelPath, Listing>,
}

impl Tree {
    pub fn new(root: Entry, folders: BTreeMap<RelPath, Listing>) -> Self {
        Self { root, folders }
    }

    /// Whether not even the root has been seen.
    pub fn is_blank(&self) -> bool {
        self.root.is_absent() && self.folders.is_empty()
    }

    pub fn children(&self, folder: &RelPath) -> &[Child<'_>] {
        self.folders.get(folder).map_or(&[], Listing::children)
    }

    /// See [`Listing::children_once`].
    pub fn children_once(&self, folder: &RelPath) -> Cow<'_, [Child<'_>]> {
        self.folders
            .get(folder)
            .map(Listing::children_once)
            .unwrap_or_default()
    }

    /// Differs whenever any child of the folder does.
    pub fn fingerprint(&self, folder: &RelPath) -> u64 {
        self.folders
            .get(folder)
            .unwrap_or(&Listing::default())
            .fingerprint()
    }

    fn listed(&self, path: &RelPath) -> Option<&Entry> {
        let listing = self.folders.get(path.parent_bytes())?;
        find_child(listing.children(), path.name())
    }

    pub fn get(&self, path: &RelPath) -> Cow<'_, Entry> {
        if path.is_root() {
            return Cow::Borrowed(&self.root);
        }
        if let Some(entry) = self.listed(path) {
            return Cow::Borrowed(entry);
        }
        let nearest_above = path.ancestors().find_map(|folder| self.listed(&folder));
        Cow::Owned(nearest_above.map_or(Entry::Absent, Entry::unlisted_child))
    }

    /// Sets each path in turn. A folder must come before its contents, since nothing can be set
    /// below a path that is no recorded folder.
    pub fn set_all<'a>(&mut self, entries: impl IntoIterator<Item = (&'a RelPath, &'a Entry)>) {
        // Adding or removing children one by one would take quadratic time in a large folder.
        let mut added = BTreeMap::new();
        let mut with_removals = BTreeSet::new();
        for (path, entry) in entries {
            self.set(path, entry, &mut added);
            if entry.is_absent() {
                with_removals.insert(path.parent_bytes());
            }
        }
        for (folder, new_children) in added {
            let Some(listing) = self.folders.get_mut(folder) else {
                continue;
            };
            listing.edit(|children| {
                let owned = |(name, entry): (&[u8], &Entry)| (name.to_vec().into(), entry.clone());
                children.extend(new_children.into_iter().map(owned));
                children.sort_by(|one, other| one.0.cmp(&other.0));
            });
        }
        for folder in with_removals {
            if let Some(listing) = self.folders.get_mut(folder) {
                listing.edit(|children| children.retain(|(_, entry)| !entry.is_absent()));
            }
        }
    }

    fn set<'a>(&mut self, path: &'a RelPath, entry: &'a Entry, added: &mut Added<'a>) {
        if path.is_root() {
            self.root = entry.clone();
            return;
        }
        let Some(listing) = self.listing_that_holds(path, added) else {
            return;
        };
        let was_folder = listing.edit(|children| {
            // A first snapshot comes in order, so each of its entries goes at the end.
            if children
                .last()
                .is_none_or(|(last, _)| **last < *path.name())
            {
                children.push((path.name().to_vec().into(), entry.clone()));
                return false;
            }
            if let Ok(index) = children.binary_search_by(|(name, _)| (**name).cmp(path.name())) {
                return std::mem::replace(&mut children[index].1, entry.clone()).is_folder();
            }
            let new_children = added.entry(path.parent_bytes()).or_default();
            new_children
                .insert(path.name(), entry)
                .is_some_and(Entry::is_folder)
        });
        if was_folder && !entry.is_folder() {
            let gone: Vec<_> = self
                .listings_from(path)
                .map(|(folder, _)| folder.clone())
                .collect();
            for folder in &gone {
                self.folders.remove(folder);
                added.remove(folder.as_bytes());
            }
        }
    }

    /// The listing of the folder above `path`. An empty folder gets its listing here.
    fn listing_that_holds(&mut self, path: &RelPath, added: &Added) -> Option<&mut Listing> {
        if self.folders.contains_key(path.parent_bytes()) {
            return self.folders.get_mut(path.parent_bytes());
        }
        let parent = path.parent();
        let just_added = || {
            added
                .get(parent.parent_bytes())?
                .get(parent.name())
                .copied()
        };
        let is_folder = parent.is_root()
            || self
                .listed(&parent)
                .or_else(just_added)
                .is_some_and(Entry::is_folder);
        is_folder.then(|| self.folders.entry(parent).or_default())
    }

    /// The children of `top` and of each folder below it, in the order of the folders' paths.
    pub fn listings_from<'a>(
        &'a self,
        top: &RelPath,
    ) -> impl Iterator<Item = (&'a RelPath, &'a [Child<'static>])> {
        // `a-b` sorts between `a` and `a/b`, so a common prefix alone is not enough.
        self.folders
            .range::<RelPath, _>(top..)
            .take_while(|(path, _)| path.as_bytes().starts_with(top.as_bytes()))
            .filter(|(path, _)| top.covers(path))
            .map(|(path, listing)| (path, listing.children()))
    }

    /// Everything below `folder`, each folder before its contents.
    pub fn below<'a>(&'a self, folder: &RelPath) -> impl Iterator<Item = (RelPath, &'a Entry)> {
        self.listings_from(folder).flat_map(|(folder, children)| {
            children
                .iter()
                .map(|(name, entry)| (folder.join(name), entry))
        })
    }

    /// Each folder's listing, in the order of the folders' paths.
    pub fn listings(&self) -> impl Iterator<Item = (&RelPath, &Listing)> {
        self.folders.iter()
    }

    pub fn has_unseen(&self) -> bool {
        let is_unseen = |(_, entry): &Child| entry.why_skipped() == Some(SkipReason::Unseen);
        let mut listings = self.folders.values();
        listings.any(|listing| listing.children_once().iter().any(is_unseen))
    }

    /// How many files are recorded, and their total size.
    pub fn totals(&self) -> (u64, u64) {
        let mut files = 0;
        let mut bytes: u64 = 0;
        for children in self.folders.values().map(Listing::children_once) {
            for content in children.iter().filter_map(|(_, entry)| entry.content()) {
                files += 1;
                bytes = bytes.saturating_add(content.size);
            }
        }
        (files, bytes)
    }
}
