//! Carrying later edits of a renamed file back to its old name.
//!
//! After the agent's `mv a b` and the person's edit of `b`, the changes say that `a` comes back, and
//! that `b` is a new file which is in conflict. Here the two are paired, by their inode or by their
//! lines, as git finds renames. `b` is then merged as if it had begun as `a`, and written to `a`.
//! That is asked first, since whoever edited `b` knew it by that name.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::draft::{ByPath, Draft, ReadContent, Reversal};
use super::reverse::reverse_path;
use crate::error::Result;
use crate::model::{Entry, PathNoteKind, Reason, RelPath};

/// Lines are compared only among this many files that come back, and only in files of this size.
const MAX_COMPARED: usize = 100;
const MAX_COMPARED_BYTES: u64 = 1 << 20;
/// The share of lines that must agree, in percent, in two files that have the same inode.
const ALIKE_WITH_INODE: usize = 50;
/// Others need more, since a licence header can be half of a short file.
const ALIKE_WITHOUT_INODE: usize = 80;

/// Plans each such file's return. Gives the two writes for each, which must be made together.
pub fn carry_edits(draft: &mut Draft, by_path: &ByPath) -> Result<Vec<BTreeMap<RelPath, Entry>>> {
    let mut pairs = Vec::new();
    if draft.plan.conflicts.is_empty() {
        return Ok(pairs);
    }
    let mut origins = Origins::of(draft, by_path);
    for (&path, reversals) in by_path {
        let [first, later @ ..] = &reversals[..] else {
            continue;
        };
        let conflict = draft.plan.conflicts.get(path);
        let is_edited = conflict.is_some_and(|reason| reason.kind == PathNoteKind::ChangedSince)
            && draft.current(path).is_file();
        let is_new = first.change.before.is_absent() && first.change.after.is_file();
        if !is_edited || !is_new || !are_plain(reversals) {
            continue;
        }
        let Some((origin, original)) = origins.take(draft, &first.change.after)? else {
            continue;
        };

        let mut arrival = Reversal::clone(first);
        arrival.change.before = original;
        let edits = [&[&arrival], later].concat();
        let shown = path.to_string();
        draft.plan.conflicts.remove(path);
        draft.plan.clashes.retain(|clash| clash.path != shown);
        let Some(merged) = reverse_path(draft, path, &edits, None)? else {
            continue;
        };
        let has_markers = draft.plan.conflicts.contains_key(path);
        let text = format!(
            "it was renamed from {origin} and edited afterwards; overwriting gives it its old name, with that edit"
        );
        draft.add_conflict(path, Reason::new(PathNoteKind::Renamed, text));
        if draft.request.overwrites() || has_markers {
            let pair = BTreeMap::from([(origin.clone(), merged), (path.clone(), Entry::Absent)]);
            for (path, new) in &pair {
                draft.wanted.remove(path);
                draft.want(path, new.clone());
            }
            pairs.push(pair);
        }
    }
    Ok(pairs)
}

fn are_plain(reversals: &[&Reversal]) -> bool {
    let is_plain = |one: &&Reversal| one.doubt.is_none() && one.change.why_unprotected().is_none();
    reversals.iter().all(is_plain)
}

/// The files that come back, from which a rename may have started.
#[derive(Default)]
struct Origins<'a> {
    /// What each is to be.
    files: BTreeMap<&'a RelPath, Entry>,
    /// Which of them each inode has left.
    by_inode: HashMap<u64, &'a RelPath>,
}

impl<'a> Origins<'a> {
    fn of(draft: &Draft, by_path: &ByPath<'a>) -> Self {
        let mut origins = Self::default();
        for (&path, reversals) in by_path {
            let wanted = draft.wanted.get(path).filter(|wanted| wanted.is_file());
            let Some(wanted) = wanted.filter(|_| are_plain(reversals)) else {
                continue;
            };
            origins.files.insert(path, wanted.clone());
            for Reversal { change, .. } in reversals {
                let left = change.before.identity();
                let left = left.filter(|_| left != change.after.identity());
                origins.by_inode.extend(left.map(|inode| (inode, path)));
            }
        }
        origins
    }

    /// Takes out the one that has become the file `arrived`, if any has. That file must be like it,
    /// since an inode's number may be used again.
    fn take(&mut self, draft: &Draft, arrived: &Entry) -> Result<Option<(&'a RelPath, Entry)>> {
        let same_inode = arrived.identity().and_then(|id| self.by_inode.get(&id));
        let mut candidates = Vec::from_iter(same_inode.copied());
        if candidates.is_empty() && arrived.size() != Some(0) {
            let paths = self.files.keys().copied();
            let deleted = paths.filter(|path| draft.current(path).is_absent());
            candidates.extend(deleted.take(MAX_COMPARED));
        }
        let enough = match same_inode {
            Some(_) => ALIKE_WITH_INODE,
            None => ALIKE_WITHOUT_INODE,
        };
        let mut best = None;
        for path in candidates {
            if let Some(file) = self.files.get(path) {
                let percent = likeness(draft.request.read, file, arrived)?;
                best = best.max((percent >= enough).then_some((percent, path)));
            }
        }
        Ok(best.and_then(|(_, path)| self.files.remove_entry(path)))
    }
}

/// Whether two files with the same inode are alike enough to be one, and not a number used again.
pub fn is_same_file(read: ReadContent, one: &Entry, other: &Entry) -> Result<bool> {
    Ok(likeness(read, one, other)? >= ALIKE_WITH_INODE)
}

/// How many in a hundred of the longer file's distinct lines the other one has too.
fn likeness(read: ReadContent, one: &Entry, other: &Entry) -> Result<usize> {
    if one.content() == other.content() {
        return Ok(100);
    }
    let read = |file: &Entry| match file.content() {
        Some(content) if content.size <= MAX_COMPARED_BYTES => read(content),
        _ => Ok(None),
    };
    let (Some(one), Some(other)) = (read(one)?, read(other)?) else {
        return Ok(0);
    };
    let [one, other]: [HashSet<_>; 2] =
        [&one, &other].map(|text| text.split_inclusive(|byte| *byte == b'\n').collect());
    let longer = one.len().max(other.len()).max(1);
    Ok(100 * one.intersection(&other).count() / longer)
}
