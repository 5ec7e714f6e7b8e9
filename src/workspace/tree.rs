//! The known state of the workspace, and its encoding as a baseline.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use crate::bytes::Fields;
use crate::disk::RelPath;
use crate::entry::{Entry, Why};
use crate::store::Id;

pub type Child = (Box<[u8]>, Entry);

/// The entries of each captured folder, sorted by name. What is not listed is absent.
#[derive(Default)]
pub struct Tree {
    folders: BTreeMap<RelPath, Listing>,
    baseline: Vec<u8>,
}

/// Decoded when first needed: by a sweep on all cores, and by an undo hardly at all.
#[derive(Default)]
struct Listing {
    in_baseline: Range<usize>,
    children: OnceLock<Vec<Child>>,
}

impl Listing {
    fn children(&self, baseline: &[u8]) -> &[Child] {
        self.children.get_or_init(|| decode_children(&baseline[self.in_baseline.clone()]))
    }
}

impl Tree {
    pub fn children(&self, folder: &RelPath) -> &[Child] {
        self.folders.get(folder).map_or(&[], |listing| listing.children(&self.baseline))
    }

    fn listed(&self, path: &RelPath) -> Option<&Entry> {
        let (parent, name) = path.split();
        child(self.folders.get(parent)?.children(&self.baseline), name)
    }

    pub fn get(&self, path: &RelPath) -> Cow<'_, Entry> {
        let below = || path.ancestors().find_map(|folder| self.listed(&folder)).map_or(Entry::Absent, Entry::below);
        self.listed(path).map_or_else(|| Cow::Owned(below()), Cow::Borrowed)
    }

    /// Does nothing below a path that is no captured folder, so set a folder before its contents.
    pub fn set_all<'a>(&mut self, entries: impl Iterator<Item = (&'a RelPath, &'a Entry)>) {
        let mut thinned = BTreeSet::new();
        for (path, entry) in entries {
            self.set(path, entry);
            thinned.extend(entry.is_absent().then(|| path.split().0));
        }
        // All at once, or emptying a large folder would take quadratic time.
        for folder in thinned {
            if let Some(children) = self.folders.get_mut(folder).and_then(|listing| listing.children.get_mut()) {
                children.retain(|(_, entry)| !entry.is_absent());
            }
        }
    }

    fn set(&mut self, path: &RelPath, entry: &Entry) {
        let parent = path.parent();
        if path.is_root() || !(parent.is_root() || self.listed(&parent).is_some_and(Entry::is_folder)) {
            return;
        }
        let listing = self.folders.entry(parent).or_default();
        listing.children(&self.baseline);
        let Some(siblings) = listing.children.get_mut() else { return };
        let old = match siblings.binary_search_by(|(name, _)| (**name).cmp(path.name())) {
            Ok(index) => std::mem::replace(&mut siblings[index].1, entry.clone()),
            Err(_) if entry.is_absent() => return,
            Err(index) => return siblings.insert(index, (path.name().into(), entry.clone())),
        };
        if old.is_folder() && !entry.is_folder() {
            let folders = Vec::from_iter(self.folders_from(path).map(|(folder, _)| folder.clone()));
            folders.iter().for_each(|folder| drop(self.folders.remove(folder)));
        }
    }

    fn folders_from<'a>(&'a self, top: &RelPath) -> impl Iterator<Item = (&'a RelPath, &'a [Child])> {
        let nearby = self.folders.range::<RelPath, _>(top..);
        let nearby = nearby.take_while(|(path, _)| path.as_bytes().starts_with(top.as_bytes()));
        nearby.filter(|(path, _)| top.covers(path)).map(|(path, listing)| (path, listing.children(&self.baseline)))
    }

    /// Everything below `folder`, each folder before its contents.
    pub fn below<'a>(&'a self, folder: &RelPath) -> impl Iterator<Item = (RelPath, &'a Entry)> {
        let listings = self.folders_from(folder);
        listings.flat_map(|(folder, children)| children.iter().map(|(name, entry)| (folder.join(name), entry)))
    }

    /// How many files are captured, and their total size.
    pub fn totals(&self) -> (u64, u64) {
        let files =
            self.folders_from(RelPath::ROOT).flat_map(|(_, children)| children).filter_map(|(_, entry)| entry.object());
        files.fold((0, 0), |(count, bytes), (_, size)| (count + 1, size.saturating_add(bytes)))
    }

    pub fn encode(&self) -> Vec<u8> {
        let (mut out, mut listing) = (Vec::new(), Vec::new());
        for (folder, children) in self.folders_from(RelPath::ROOT).filter(|(_, children)| !children.is_empty()) {
            listing.clear();
            children.iter().for_each(|child| encode_child(&mut listing, child));
            put_text(&mut out, folder.as_bytes());
            put_text(&mut out, &listing);
        }
        out
    }

    pub fn decode(baseline: Vec<u8>) -> Option<Self> {
        let (mut folders, mut input) = (Vec::new(), Fields(&baseline));
        while !input.0.is_empty() {
            let (folder, length) = (RelPath::new(take_text(&mut input)?)?, take_text(&mut input)?.len());
            let end = baseline.len() - input.0.len();
            folders.push((folder, Listing { in_baseline: end - length..end, children: OnceLock::new() }));
        }
        Some(Self { folders: folders.into_iter().collect(), baseline })
    }
}

fn put_text(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as u32).to_le_bytes());
    out.extend_from_slice(bytes);
}

fn take_text<'a>(fields: &mut Fields<'a>) -> Option<&'a [u8]> {
    let length = fields.u32()?;
    fields.take(length as usize)
}

fn encode_child(out: &mut Vec<u8>, (name, entry): &Child) {
    put_text(out, name);
    match entry {
        Entry::Absent => out.push(0),
        Entry::File { id, size, mode, .. } => {
            out.push(1);
            [&id.0[..], &size.to_le_bytes(), &mode.to_le_bytes()].iter().for_each(|field| out.extend_from_slice(field));
        }
        Entry::Link { target, .. } => {
            out.push(2);
            put_text(out, target.as_bytes());
        }
        Entry::Folder { mode, .. } => out.extend([3].into_iter().chain(mode.to_le_bytes())),
        Entry::Skipped { why, folder, identity, stamp } => {
            out.extend([4, *why as u8, u8::from(*folder)]);
            out.extend(identity.to_le_bytes().into_iter().chain(stamp.to_le_bytes()));
        }
    }
    if let Some((user, group)) = entry.owner() {
        out.extend_from_slice([user, group].map(u32::to_le_bytes).as_flattened());
    }
}

/// The bytes have matched their hash, so they are malformed only if forged. Then the listing ends there.
fn decode_children(bytes: &[u8]) -> Vec<Child> {
    const SMALLEST_FILE: usize = 56;
    let owner = |fields: &mut Fields| Some((fields.u32()?, fields.u32()?));
    let next = |f: &mut Fields, last: &[u8]| {
        let name = take_text(f).filter(|name| RelPath::is_name(name) && last < *name)?;
        let entry = match f.u8()? {
            1 => Entry::File { id: Id(f.array()?), size: f.u64()?, mode: f.u16()?, owner: owner(f)? },
            2 => Entry::Link { target: str::from_utf8(take_text(f)?).ok()?.into(), owner: owner(f)? },
            3 => Entry::Folder { mode: f.u16()?, owner: owner(f)? },
            4 => {
                let why = *Why::ALL.get(usize::from(f.u8()?))?;
                Entry::Skipped { why, folder: f.u8()? != 0, identity: f.u64()?, stamp: f.u64()? }
            }
            _ => return None,
        };
        Some((name.into(), entry))
    };
    let (mut input, mut children) = (Fields(bytes), Vec::<Child>::with_capacity(bytes.len() / SMALLEST_FILE));
    while let Some(child) = next(&mut input, children.last().map_or(&[], |(name, _)| name)) {
        children.push(child);
    }
    children
}

pub fn child<'a>(children: &'a [Child], name: &[u8]) -> Option<&'a Entry> {
    children.binary_search_by(|(other, _)| (**other).cmp(name)).ok().map(|index| &children[index].1)
}
