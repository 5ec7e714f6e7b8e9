//! The known state of the workspace, and its encoding as a baseline.

use std::borrow::Cow;
use std::collections::BTreeMap;

use crate::bytes::Fields;
use crate::disk::RelPath;
use crate::entry::{Entry, Why};
use crate::store::Id;

pub type Child = (Box<[u8]>, Entry);

/// The entries of each captured folder, sorted by name. What is not listed is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree(BTreeMap<RelPath, Vec<Child>>);

impl Tree {
    pub fn children(&self, folder: &RelPath) -> &[Child] {
        self.0.get(folder).map_or(&[], Vec::as_slice)
    }

    fn listed(&self, path: &RelPath) -> Option<&Entry> {
        let (parent, name) = path.split();
        child(self.0.get(parent)?, name)
    }

    pub fn get(&self, path: &RelPath) -> Cow<'_, Entry> {
        let below = || path.ancestors().find_map(|folder| self.listed(&folder)).map_or(Entry::Absent, Entry::below);
        self.listed(path).map_or_else(|| Cow::Owned(below()), Cow::Borrowed)
    }

    /// Does nothing below a path that is no captured folder, so set a folder before its contents.
    pub fn set(&mut self, path: &RelPath, entry: &Entry) {
        let parent = path.parent();
        if path.is_root() || !(parent.is_root() || self.listed(&parent).is_some_and(Entry::is_folder)) {
            return;
        }
        let siblings = self.0.entry(parent).or_default();
        let old = match siblings.binary_search_by(|(name, _)| (**name).cmp(path.name())) {
            Ok(index) if entry.is_absent() => siblings.remove(index).1,
            Ok(index) => std::mem::replace(&mut siblings[index].1, entry.clone()),
            Err(_) if entry.is_absent() => return,
            Err(index) => return siblings.insert(index, (path.name().into(), entry.clone())),
        };
        if old.is_folder() && !entry.is_folder() {
            let folders = Vec::from_iter(self.folders_from(path).map(|(folder, _)| folder.clone()));
            folders.iter().for_each(|folder| drop(self.0.remove(folder)));
        }
    }

    fn folders_from<'a>(&'a self, top: &RelPath) -> impl Iterator<Item = (&'a RelPath, &'a Vec<Child>)> {
        let nearby =
            self.0.range::<RelPath, _>(top..).take_while(|(path, _)| path.as_bytes().starts_with(top.as_bytes()));
        nearby.filter(|(path, _)| top.covers(path))
    }

    /// Everything below `folder`, each folder before its contents.
    pub fn below<'a>(&'a self, folder: &RelPath) -> impl Iterator<Item = (RelPath, &'a Entry)> {
        let listings = self.folders_from(folder);
        listings.flat_map(|(folder, children)| children.iter().map(|(name, entry)| (folder.join(name), entry)))
    }

    /// How many files are captured, and their total size.
    pub fn totals(&self) -> (u64, u64) {
        let files = self.0.values().flatten().filter_map(|(_, entry)| entry.object());
        files.fold((0, 0), |(count, bytes), (_, size)| (count + 1, size.saturating_add(bytes)))
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        let text = |out: &mut Vec<u8>, bytes: &[u8]| {
            out.extend((bytes.len() as u32).to_le_bytes());
            out.extend_from_slice(bytes);
        };
        for (folder, children) in self.0.iter().filter(|(_, children)| !children.is_empty()) {
            text(&mut out, folder.as_bytes());
            out.extend((children.len() as u32).to_le_bytes());
            for (name, entry) in children {
                text(&mut out, name);
                match entry {
                    Entry::Absent => out.push(0),
                    Entry::File { id, size, mode, .. } => {
                        out.push(1);
                        out.extend(id.0.into_iter().chain(size.to_le_bytes()).chain(mode.to_le_bytes()));
                    }
                    Entry::Link { target, .. } => {
                        out.push(2);
                        text(&mut out, target.as_bytes());
                    }
                    Entry::Folder { mode, .. } => out.extend([3].into_iter().chain(mode.to_le_bytes())),
                    Entry::Skipped { why, folder, identity, stamp } => {
                        out.extend([4, *why as u8, u8::from(*folder)]);
                        out.extend(identity.to_le_bytes().into_iter().chain(stamp.to_le_bytes()));
                    }
                }
                out.extend(entry.owner().iter().flat_map(|&(user, group)| [user, group]).flat_map(u32::to_le_bytes));
            }
        }
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        fn text<'a>(fields: &mut Fields<'a>) -> Option<&'a [u8]> {
            let length = fields.u32()?;
            fields.take(length as usize)
        }
        let owner = |fields: &mut Fields| Some((fields.u32()?, fields.u32()?));
        let (mut tree, mut input) = (Self::default(), Fields(bytes));
        while !input.0.is_empty() {
            let (folder, count) = (RelPath::new(text(&mut input)?)?, input.u32()? as usize);
            let mut children: Vec<Child> = Vec::with_capacity(count.min(input.0.len() / 16));
            for _ in 0..count {
                let f = &mut input;
                let in_order = |name: &&[u8]| children.last().is_none_or(|(last, _)| **last < **name);
                let name = text(f).filter(|name| RelPath::is_name(name)).filter(in_order)?;
                let entry = match f.u8()? {
                    1 => Entry::File { id: Id(f.array()?), size: f.u64()?, mode: f.u16()?, owner: owner(f)? },
                    2 => Entry::Link { target: str::from_utf8(text(f)?).ok()?.into(), owner: owner(f)? },
                    3 => Entry::Folder { mode: f.u16()?, owner: owner(f)? },
                    4 => {
                        let why = *Why::ALL.get(usize::from(f.u8()?))?;
                        Entry::Skipped { why, folder: f.u8()? != 0, identity: f.u64()?, stamp: f.u64()? }
                    }
                    _ => return None,
                };
                children.push((name.into(), entry));
            }
            tree.0.insert(folder, children);
        }
        Some(tree)
    }
}

pub fn child<'a>(children: &'a [Child], name: &[u8]) -> Option<&'a Entry> {
    children.binary_search_by(|(other, _)| (**other).cmp(name)).ok().map(|index| &children[index].1)
}
