//! Unrecorded files and folders that were deleted or overwritten, and what could be a copy of one.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::model::{Entry, Micros, SkipReason, is_regenerable};

/// Among files shorter than this, the same size says nothing.
const TELLING_SIZE: u64 = 4;
/// No more of a name's words are compared.
const MAX_WORDS: usize = 12;
const COPY_WORDS: [&str; 22] = [
    "7z", "archive", "backup", "bak", "bkp", "bz2", "copy", "dump", "gpg", "gz", "lz4", "old",
    "orig", "original", "prev", "save", "saved", "tar", "tgz", "xz", "zip", "zst",
];

/// How surely something is lost, from least to most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It is gone, but a tool can make it again.
    Regenerable,
    /// The file has only become longer.
    Grown,
    Changed,
    Gone,
}

pub struct Loss {
    /// The last name in its path.
    pub name: String,
    pub was: Entry,
    pub severity: Severity,
    pub born: Option<Micros>,
    /// It was overwritten where it lay.
    is_in_place: bool,
    /// A call had made its path. So it counts only if it was a copy of an earlier loss.
    pub was_made_by_call: bool,
}

impl Loss {
    /// Returns `None` unless going from `before` to `after` may have cost unrecorded content.
    pub fn of(path: &str, before: &Entry, after: &Entry) -> Option<Self> {
        use SkipReason::{Excluded, Ignored, Outside, Placeholder, TooLarge, Unreadable};
        let why = before.why_skipped()?;
        let had_content = matches!(
            why,
            Ignored | Excluded | TooLarge | Unreadable | Outside | Placeholder
        );
        let is_same_inode = before.identity()? == after.identity().unwrap_or_default();
        if !had_content || (is_same_inode && before.stamp() == after.stamp()) {
            return None;
        }
        let severity = match (why == Ignored && is_regenerable(path), after.is_absent()) {
            (true, true) => Severity::Regenerable,
            (true, false) => return None,
            (false, true) => Severity::Gone,
            (false, false) if is_same_inode && after.size() > before.size() => Severity::Grown,
            (false, false) => Severity::Changed,
        };
        Some(Self {
            name: Path::new(path).file_name()?.to_string_lossy().into(),
            was: before.clone(),
            severity,
            born: None,
            is_in_place: is_same_inode,
            was_made_by_call: false,
        })
    }

    pub fn is_folder(&self) -> bool {
        matches!(self.was, Entry::Skipped { folder: true, .. })
    }
}

/// Some losses, arranged so that a file is compared with all of them at once. Each comparison
/// gives the worst loss that matches.
#[derive(Default)]
pub struct Losses<'a> {
    pub all: Vec<&'a Loss>,
    worst: Option<Severity>,
    inodes: HashSet<u64>,
    sizes: HashMap<u64, Severity>,
    names: HashMap<String, Severity>,
    /// By their words.
    stems: HashMap<Vec<String>, Severity>,
}

impl<'a> Losses<'a> {
    /// `losses` are in the order of the log. `survivors` are, by their inodes, the entries that are
    /// there in the end. One of those has only been renamed, so nothing else is its only copy.
    pub fn of(losses: impl Iterator<Item = &'a Loss>, survivors: &HashMap<u64, &Entry>) -> Self {
        let mut index = Self::default();
        let is_renamed = |loss: &&Loss| {
            let survivor = loss.was.identity().and_then(|inode| survivors.get(&inode));
            !loss.is_in_place && survivor.is_some_and(|survivor| survivor.size() == loss.was.size())
        };
        let (renamed, losses): (Vec<&Loss>, Vec<&Loss>) = losses.partition(is_renamed);
        let losses = losses.into_iter();
        let originals = renamed.iter().filter(|loss| !loss.was_made_by_call);
        index.inodes = originals.filter_map(|loss| loss.was.identity()).collect();
        let (made, original): (Vec<&Loss>, Vec<&Loss>) =
            losses.partition(|loss| loss.was_made_by_call);
        for loss in original {
            index.add(loss);
        }
        for loss in made {
            let sign = index.by_size(&loss.was).or(index.by_name(&loss.name));
            if index.has_inode_of(&loss.was) || sign > Some(Severity::Regenerable) {
                index.add(loss);
            }
        }
        index
    }

    fn add(&mut self, loss: &'a Loss) {
        fn raise<Key: Eq + std::hash::Hash>(
            map: &mut HashMap<Key, Severity>,
            key: Key,
            to: Severity,
        ) {
            let severity = map.entry(key).or_insert(to);
            *severity = to.max(*severity);
        }
        let severity = loss.severity;
        let name = loss.name.to_lowercase();
        self.all.push(loss);
        self.worst = self.worst.max(Some(severity));
        self.inodes.extend(loss.was.identity());
        raise(&mut self.stems, words(stem(&name)), severity);
        if severity > Severity::Regenerable {
            raise(&mut self.names, name, severity);
            if let Some(size) = loss.was.size().filter(|&size| size >= TELLING_SIZE) {
                raise(&mut self.sizes, size, severity);
            }
        }
    }

    pub fn has_inode_of(&self, entry: &Entry) -> bool {
        entry
            .identity()
            .is_some_and(|inode| self.inodes.contains(&inode))
    }

    pub fn by_size(&self, entry: &Entry) -> Option<Severity> {
        self.sizes.get(&entry.size()?).copied()
    }

    /// The loss of which a copy, an archive or a conversion would get this name.
    pub fn by_name(&self, name: &str) -> Option<Severity> {
        let name = name.to_lowercase();
        let own_words = words(&name);
        let is_mark = |word: &String| {
            word.bytes().all(|byte| byte.is_ascii_digit()) || COPY_WORDS.contains(&word.as_str())
        };
        let mut worst = self.names.get(&name).copied();

        let same_stem = self.stems.get(&words(stem(&name))).copied();
        worst = worst.max(same_stem.filter(|&severity| severity == Severity::Gone));
        for start in 0..own_words.len() {
            for end in start + 1..=own_words.len() {
                let mut other_words = own_words[..start].iter().chain(&own_words[end..]);
                if name.ends_with('~') || other_words.any(is_mark) {
                    worst = worst.max(self.stems.get(&own_words[start..end]).copied());
                }
            }
        }
        // A script may give its backup any name, but the extension shows what it is.
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let any = self.worst.filter(|&severity| severity >= Severity::Grown);
        worst.max(any.filter(|_| COPY_WORDS.contains(&extension)))
    }
}

/// A name without its leading dots and its extensions.
fn stem(name: &str) -> &str {
    let name = name.trim_start_matches('.');
    name.split('.').next().unwrap_or(name)
}

fn words(name: &str) -> Vec<String> {
    let words = name.split(|character: char| !character.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty());
    words.take(MAX_WORDS).map(String::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::samples::{file, ignored};

    fn is_related(path: &str, after: &Entry, name: &str) -> bool {
        let loss = Loss::of(path, &ignored(1), after);
        Losses::of(loss.iter(), &HashMap::new())
            .by_name(name)
            .is_some()
    }

    #[test]
    fn a_name_is_related_if_a_copy_would_get_it() {
        for name in ["big.parquet", "old-big.csv", "big_2024.csv", "any.zip"] {
            assert!(is_related("d/big.csv", &Entry::Absent, name), "{name}");
        }
        assert!(!is_related("big.csv", &Entry::Absent, "bigger.csv"));
        assert!(is_related(".env", &file("new"), "env-saved"));
        assert!(!is_related(".env", &file("new"), ".env.example"));
        assert!(is_related("build", &Entry::Absent, "build.tgz"));
        assert!(!is_related("build", &Entry::Absent, "build.py"));
    }
}
