//! Net changes as file diffs, with renames paired up.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::fmt::Write;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::own_lines::OwnLines;
use super::patch::{self, Side};
use super::selection::Selection;
use super::work::Work;

use crate::disk::Disk;
use crate::error::{Error, Result};
use crate::log::Log;
use crate::model::{
    Change, Content, Entry, MAX_TEXT_BYTES, ObjectId, RelPath, escape, is_text, unescape,
};
use crate::protocol::review::FileDiff;
use crate::protocol::rewind::{Action, FileChange};
use crate::store::Store;

/// After this long, a diff stops looking for the shortest patch, and gives a longer one.
const TIMEOUT: Duration = Duration::from_secs(2);
/// As in git.
const USUAL_CONTEXT: u32 = 3;

#[derive(Clone, Copy)]
pub struct DiffStyle<'a> {
    /// Include the bytes of binary files, and name them by this hash as git does.
    pub blob_hash: Option<gix::hash::Kind>,
    /// Count the lines, and leave the patches empty.
    pub stat_only: bool,
    /// How many unchanged lines go around each change, if not the usual number.
    pub context: Option<u32>,
    /// Gives the name under which a path is shown.
    pub name: &'a (dyn Fn(&RelPath) -> String + Sync),
}

/// The selected changes that a diff shows, oldest first.
pub fn changes_to_show(log: &Log, selection: &Selection) -> Result<Vec<Change>> {
    if selection.is_one_version() {
        return selection.changes(log);
    }
    let mut work = Work::read(log, selection, &[])?;
    work.drop_checkouts();
    let timed = work.files.timed.into_iter();
    Ok(timed.map(|timed| timed.change).collect())
}

pub fn diff(
    disk: &dyn Disk,
    store: &Store,
    changes: Vec<Change>,
    style: DiffStyle,
) -> Result<Vec<FileDiff>> {
    let OwnLines { changes, merged } = OwnLines::of(changes, store)?;
    let pairs = pair_renames(changes.iter().filter(|change| is_shown(change)).collect());
    let differ = Differ {
        store,
        merged,
        style,
    };
    let diffs = disk.map(&pairs, 8, |(source, change)| {
        differ.file_diff(source, change)
    });
    diffs.into_iter().collect()
}

fn is_shown(Change { before, after, .. }: &Change) -> bool {
    let has_file = before.is_file_or_link() || after.is_file_or_link();
    has_file && !before.is_skipped() && !after.is_skipped() && !before.matches(after)
}

/// Gives each change its source: a deleted file with the same bytes, or else the change itself.
fn pair_renames(changes: Vec<&Change>) -> Vec<(&Change, &Change)> {
    let mut deleted: HashMap<Content, Vec<&Change>> = HashMap::new();
    for &change in changes
        .iter()
        .rev()
        .filter(|change| change.after.is_absent())
    {
        // All empty files are alike, so they say nothing about a rename.
        if let Some(content) = change.before.content().filter(|content| content.size > 0) {
            deleted.entry(content).or_default().push(change);
        }
    }
    let mut pairs = Vec::new();
    let mut renamed: HashSet<&RelPath> = HashSet::new();
    for change in changes {
        let created = change.after.content().filter(|_| change.before.is_absent());
        let source = created.and_then(|content| deleted.get_mut(&content)?.pop());
        renamed.extend(source.map(|source| &source.path));
        pairs.push((source.unwrap_or(change), change));
    }
    pairs.retain(|(_, change)| !renamed.contains(&change.path));
    pairs
}

struct Differ<'a> {
    store: &'a Store,
    merged: HashMap<ObjectId, Vec<u8>>,
    style: DiffStyle<'a>,
}

impl Differ<'_> {
    /// The diff from `source.before` to `change.after`.
    fn file_diff(&self, source: &Change, change: &Change) -> Result<FileDiff> {
        let before = &source.before;
        let after = &change.after;
        let is_rename = source.path != change.path;
        let action = match FileChange::of_file(&change.path, before, after) {
            _ if is_rename => Action::Rename,
            Some(file) => file.action,
            None => Action::Modify,
        };
        let [from, path] = [&source.path, &change.path].map(self.style.name);
        let [old_name, new_name] = [&from, &path].map(|name| unescape(name).unwrap_or_default());
        let mut diff = FileDiff {
            path,
            from: is_rename.then_some(from),
            action,
            binary: false,
            added: 0,
            removed: 0,
            patch: String::new(),
            workspace: None,
        };
        let old = Side::of(&old_name, before);
        let new = Side::of(&new_name, after);
        if before.is_file() && before.content() == after.content() {
            diff.patch = patch::header(old, new);
        } else if before.is_file_or_link()
            && after.is_file_or_link()
            && before.is_file() != after.is_file()
        {
            // To git, a file that becomes a link is one deletion and one creation.
            self.add_section(&mut diff, (old, before), (new.absent(), &Entry::Absent))?;
            self.add_section(&mut diff, (old.absent(), &Entry::Absent), (new, after))?;
        } else {
            self.add_section(&mut diff, (old, before), (new, after))?;
        }
        if self.style.stat_only {
            diff.patch.clear();
        }
        Ok(diff)
    }

    fn add_section(
        &self,
        diff: &mut FileDiff,
        (old, before): (Side, &Entry),
        (new, after): (Side, &Entry),
    ) -> Result<()> {
        diff.patch += &patch::header(old, new);
        let old_bytes = self.bytes_of(before, &diff.path)?;
        let new_bytes = self.bytes_of(after, &diff.path)?;
        let (Some(old_bytes), Some(new_bytes)) = (old_bytes, new_bytes) else {
            diff.binary = true;
            diff.patch += &patch::binary_notice(old, new);
            return Ok(());
        };
        // The same text in another encoding has no line to show.
        if let (Some(old_text), Some(new_text)) =
            (self.as_text(&old_bytes), self.as_text(&new_bytes))
            && (old_text != new_text || old_bytes == new_bytes)
        {
            self.add_lines(diff, &patch::labels(old, new), &old_text, &new_text);
            return Ok(());
        }
        diff.binary = true;
        diff.patch += &match self.style.blob_hash {
            Some(hash) if !self.style.stat_only => {
                patch::binary(hash, (old, &old_bytes), (new, &new_bytes))?
            }
            _ => patch::binary_notice(old, new),
        };
        Ok(())
    }

    fn add_lines(&self, diff: &mut FileDiff, labels: &str, old_text: &str, new_text: &str) {
        // As in git, only a line feed ends a line.
        let old_lines: Vec<&str> = old_text.split_inclusive('\n').collect();
        let new_lines: Vec<&str> = new_text.split_inclusive('\n').collect();
        let lines = TextDiff::configure()
            .timeout(TIMEOUT)
            .diff_slices(&old_lines, &new_lines);
        for line in lines.iter_all_changes() {
            match line.tag() {
                ChangeTag::Insert => diff.added += 1,
                ChangeTag::Delete => diff.removed += 1,
                ChangeTag::Equal => {}
            }
        }
        if old_text == new_text || self.style.stat_only {
            return;
        }
        diff.patch += labels;
        let context = self.style.context.unwrap_or(USUAL_CONTEXT) as usize;
        let context = context.min(old_lines.len());
        for hunk in lines.unified_diff().context_radius(context).iter_hunks() {
            let _ = writeln!(diff.patch, "{}", hunk.header());
            for line in hunk.iter_changes() {
                let _ = write!(diff.patch, "{}{}", line.tag(), line.value());
                if !line.value().ends_with('\n') {
                    diff.patch += "\n\\ No newline at end of file\n";
                }
            }
        }
    }

    /// The bytes of one side. Returns `None` if the file is too large to compare.
    fn bytes_of(&self, entry: &Entry, path: &str) -> Result<Option<Vec<u8>>> {
        match entry {
            Entry::File { size, .. } if *size > MAX_TEXT_BYTES => Ok(None),
            Entry::File { id, .. } if self.merged.contains_key(id) => {
                Ok(self.merged.get(id).cloned())
            }
            Entry::File { id, size, .. } => match self.store.read(id, *size)? {
                Some(bytes) => Ok(Some(bytes)),
                None => Err(Error::damaged(format!(
                    "a stored version of {path} has expired, or is damaged"
                ))),
            },
            Entry::Link { target, .. } => Ok(unescape(target)),
            _ => Ok(Some(Vec::new())),
        }
    }

    /// The bytes as text, if they are that. A patch that is to be applied can hold only UTF-8.
    fn as_text<'a>(&self, bytes: &'a [u8]) -> Option<Cow<'a, str>> {
        let is_for_reading = self.style.blob_hash.is_none();
        if is_for_reading && let Some(text) = from_utf16(bytes) {
            return Some(text.into());
        }
        let can_be_written = is_for_reading || str::from_utf8(bytes).is_ok();
        (is_text(bytes) && can_be_written).then(|| escape(bytes))
    }
}

/// Decodes UTF-16 text that starts with a byte order mark. The mark stays, so that a diff shows it
/// come or go.
fn from_utf16(bytes: &[u8]) -> Option<String> {
    let (pairs, []) = bytes.as_chunks() else {
        return None;
    };
    let unit_of = match pairs.first()? {
        [0xff, 0xfe] => u16::from_le_bytes,
        [0xfe, 0xff] => u16::from_be_bytes,
        _ => return None,
    };
    let units: Vec<u16> = pairs.iter().copied().map(unit_of).collect();
    let text = String::from_utf16(&units).ok()?;
    is_text(text.as_bytes()).then_some(text)
}
