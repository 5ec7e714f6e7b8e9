//! Taking one change out of an entry that has changed again since.

use std::collections::HashMap;

use similar::TextMerge;

use super::draft::ReadContent;
use crate::error::Result;
use crate::model::{Attributes, Content, Entry, MAX_TEXT_BYTES, ObjectId, Owner, is_text};

/// Texts of up to this many lines are always merged. That takes about a second at worst.
const ALWAYS_QUICK_LINES: usize = 100_000;
/// Longer texts are merged only if this many comparisons of lines find all their differences.
const MAX_COMPARISONS: usize = 50_000_000;

pub const SAME_LINES: &str = "the same lines, or adjacent ones, were changed afterwards";

pub enum Merged<T = Entry> {
    Clean(T),
    Conflict(&'static str),
}

/// Gives `result` the attributes that the step from `base` to `target` leaves of the current ones.
pub fn merge_attributes(base: &Entry, current: &Entry, target: &Entry, result: Entry) -> Entry {
    let replaces_its_kind =
        (result.is_file() && current.is_file()) || (result.is_folder() && current.is_folder());
    if !replaces_its_kind {
        return result;
    }
    // Format 1 recorded neither identities nor attributes, so it cannot say that there were none.
    let attributes = if target.identity().is_none() {
        current.attributes().clone()
    } else {
        Attributes::merge(base.attributes(), current.attributes(), target.attributes())
    };
    result.with_attributes(attributes)
}

/// Carries the step from `base` to `target` over to `current`, apart from the attributes. New
/// contents go into `merged`.
pub fn merge(
    base: &Entry,
    current: &Entry,
    target: &Entry,
    read: ReadContent,
    merged: &mut HashMap<ObjectId, Vec<u8>>,
) -> Result<Merged> {
    if let (Some(base_file), Some(current_file), Some(target_file)) = (
        FileState::of(base),
        FileState::of(current),
        FileState::of(target),
    ) {
        return Ok(
            match merge_files(base_file, current_file, target_file, read, merged)? {
                Merged::Clean(file) => {
                    Merged::Clean(file.with_identity_of(current).with_aliases_of(target))
                }
                conflict @ Merged::Conflict(_) => conflict,
            },
        );
    }
    if let (
        Entry::Folder {
            mode: current_mode,
            owner: current_owner,
            ..
        },
        Entry::Folder { mode, owner, .. },
    ) = (current, target)
    {
        // The person's later choice of permissions stands.
        let mode = if base.matches(current) {
            *mode
        } else {
            *current_mode
        };
        let owner = if base.owner() == Some(*current_owner) {
            *owner
        } else {
            *current_owner
        };
        return Ok(Merged::Clean(
            Entry::folder(mode, owner).with_identity_of(current),
        ));
    }
    Ok(
        if current.matches(base) || (base.is_folder() && current.is_folder()) {
            Merged::Clean(target.clone())
        } else if current.matches(target) || base.matches(target) {
            Merged::Clean(current.clone())
        } else if current.is_absent() && base.is_folder() && target.is_folder() {
            // Only its permissions were to be taken back, and the person has deleted it.
            Merged::Clean(Entry::Absent)
        } else if current.is_absent() {
            Merged::Conflict("it was deleted afterwards")
        } else if base.is_absent() {
            Merged::Conflict("something else was put there afterwards")
        } else {
            Merged::Conflict("it was changed afterwards")
        },
    )
}

/// Follows one file through a series of merges. Each result may be as large as the file, and only
/// the last one is needed.
pub struct Series {
    count_before: usize,
    last: Option<ObjectId>,
}

impl Series {
    pub fn new(merged: &HashMap<ObjectId, Vec<u8>>) -> Self {
        Self {
            count_before: merged.len(),
            last: None,
        }
    }

    /// Notes that the file has got to `state`, and drops the result before that.
    pub fn advance(&mut self, state: &Entry, merged: &mut HashMap<ObjectId, Vec<u8>>) {
        let id = state.content().map(|content| content.id);
        if let Some(superseded) = self.last.take_if(|last| Some(*last) != id) {
            merged.remove(&superseded);
        }
        if merged.len() > self.count_before {
            self.last = id;
        }
    }
}

/// The parts of a file, which are merged one by one.
#[derive(Clone, Copy)]
struct FileState {
    content: Content,
    mode: u16,
    owner: Owner,
}

impl FileState {
    fn of(entry: &Entry) -> Option<Self> {
        Some(Self {
            content: entry.content()?,
            mode: entry.mode()?,
            owner: entry.owner()?,
        })
    }
}

/// The side that differs from `base`. Returns `None` if both do, and disagree.
pub fn changed_side<T: Copy + PartialEq>(base: T, current: T, target: T) -> Option<T> {
    if current == base {
        Some(target)
    } else if target == base || target == current {
        Some(current)
    } else {
        None
    }
}

fn merge_files(
    base: FileState,
    current: FileState,
    target: FileState,
    read: ReadContent,
    merged: &mut HashMap<ObjectId, Vec<u8>>,
) -> Result<Merged> {
    let Some(mode) = changed_side(base.mode, current.mode, target.mode) else {
        return Ok(Merged::Conflict("its permissions were changed afterwards"));
    };
    let owner = changed_side(base.owner, current.owner, target.owner).unwrap_or(current.owner);
    if let Some(content) = changed_side(base.content, current.content, target.content) {
        return Ok(Merged::Clean(Entry::file(content, mode, owner)));
    }

    let mut texts = [Vec::new(), Vec::new(), Vec::new()];
    for (text, content) in texts
        .iter_mut()
        .zip([base.content, current.content, target.content])
    {
        if content.size > MAX_TEXT_BYTES {
            return Ok(Merged::Conflict(
                "it was changed afterwards, and is too large to merge",
            ));
        }
        let bytes = match merged.get(&content.id) {
            Some(bytes) => Some(bytes.clone()),
            None => read(content)?,
        };
        *text = match bytes {
            Some(bytes) if is_text(&bytes) => bytes,
            Some(_) => {
                return Ok(Merged::Conflict(
                    "it was changed afterwards, and is not text",
                ));
            }
            None => {
                return Ok(Merged::Conflict(
                    "it was changed afterwards, and a version needed to merge is lost",
                ));
            }
        };
    }
    let [base, current, target] = &texts;
    Ok(match merge_lines(base, current, target)? {
        Merged::Clean(bytes) => {
            let content = Content::of(&bytes);
            merged.insert(content.id, bytes);
            Merged::Clean(Entry::file(content, mode, owner))
        }
        Merged::Conflict(why) => Merged::Conflict(why),
    })
}

fn merge_lines(base: &[u8], current: &[u8], target: &[u8]) -> Result<Merged<Vec<u8>>> {
    if !is_quick_to_compare(base, current) || !is_quick_to_compare(base, target) {
        return Ok(Merged::Conflict(
            "it was changed afterwards, in too many places to merge",
        ));
    }
    let merge = TextMerge::from_lines(base, current, target);
    if merge.is_conflicted() {
        return Ok(Merged::Conflict(SAME_LINES));
    }
    let mut bytes = Vec::new();
    merge.to_writer(&mut bytes)?;
    Ok(Merged::Clean(bytes))
}

/// Bounds the time that a merge takes by counting work. A deadline would let a preview and the
/// real run disagree.
pub fn is_quick_to_compare(old: &[u8], new: &[u8]) -> bool {
    let [old, new]: [Vec<&[u8]>; 2] =
        [old, new].map(|text| text.split(|byte| matches!(byte, b'\n' | b'\r')).collect());
    old.len().max(new.len()) <= ALWAYS_QUICK_LINES || differences_are_found_soon(&old, &new)
}

/// Runs the search of Myers's diff, only to see whether it ends within the budget.
fn differences_are_found_soon(old: &[&[u8]], new: &[&[u8]]) -> bool {
    let mut comparisons = 0;
    // For each number of deleted lines: how far into `old` the edits so far can get.
    let mut furthest: Vec<usize> = Vec::new();
    loop {
        let edits = furthest.len();
        let mut next = Vec::with_capacity(edits + 1);
        for deleted in 0..=edits {
            let by_inserting = furthest.get(deleted).copied();
            let by_deleting = deleted.checked_sub(1).map(|fewer| furthest[fewer] + 1);
            let old_start = by_inserting.max(by_deleting).unwrap_or(0);
            let new_start = old_start + (edits - deleted) - deleted;
            let pairs = old.iter().skip(old_start).zip(new.iter().skip(new_start));
            let equal = pairs.take_while(|(one, other)| one == other).count();
            if old_start + equal >= old.len() && new_start + equal >= new.len() {
                return true;
            }
            comparisons += equal + 1;
            if comparisons > MAX_COMPARISONS {
                return false;
            }
            next.push(old_start + equal);
        }
        furthest = next;
    }
}
