//! The paths that a tool's output says it has written.

use std::collections::{HashMap, HashSet};

use super::arguments::lists;

/// How many bytes at the end of an output are read.
const MAX_LENGTH: usize = 64 << 10;
/// The deepest path that is remembered.
const MAX_NAMES: usize = 32;
/// The words that say a path was written. One must start a line, or follow its first few words.
const WRITTEN: &str = "created creating create wrote written writing generated generating updated \
    updating update removed removing deleted deleting fixed fixing patched patching reformatted \
    formatted rewrote rewritten rewriting saved saving inflating extracting renamed moved emitted";
/// The words that make a line a diagnostic, a plan, or one of git's listings.
const NOT_WRITTEN: &str = "error warning failed fail cannot can't could not no would unchanged \
    skipped skipping identical mode passed ok assert expected should wip";

/// The paths that the end of a tool's output names as written.
#[derive(Debug, Default)]
pub struct WrittenInOutput {
    /// Each relative path, with whether it counts only if the file is new.
    relative: HashMap<String, bool>,
    /// Each ending of an absolute path, in whole names.
    endings: HashSet<String>,
}

impl WrittenInOutput {
    pub fn parse(output: &str) -> Self {
        let start = output.ceil_char_boundary(output.len().saturating_sub(MAX_LENGTH));
        let mut written = Self::default();
        for line in without_colours(&output[start..]).split(['\n', '\r']) {
            let words: Vec<_> = line.split_whitespace().collect();
            let (paths, only_if_new) = written_in(&words);
            for word in paths {
                written.add(word, only_if_new);
            }
        }
        written
    }

    fn add(&mut self, word: &str, only_if_new: bool) {
        let path = word.trim_start_matches(['\'', '"', '`', '‘', '(']);
        let path = path.trim_end_matches(['\'', '"', '`', '’', ')', ',', '.', ':', '!']);
        let path = path.replace('\\', "/");
        if !path.contains(['.', '/']) || path.matches('/').count() > MAX_NAMES {
            return;
        }
        if path.starts_with('/') || path.get(1..3) == Some(":/") {
            self.endings.extend(endings_of(&path).map(String::from));
        } else {
            let path = path.trim_start_matches("./").to_owned();
            *self.relative.entry(path).or_insert(true) &= only_if_new;
        }
    }

    /// Whether the output names this path. The tool may have run in a folder below the root, so an
    /// ending of the path counts too. A bare name could be that of many files, so it
    /// counts only for a new one, or if it is given as relative and the file is at the root.
    pub fn names(&self, path_from_root: &str, is_new: bool) -> bool {
        let is_named = |ending: &str| {
            let is_telling = ending.contains('/') || ending.len() == path_from_root.len();
            let only_if_new = self.relative.get(ending);
            only_if_new.is_some_and(|only_if_new| is_new || (is_telling && !only_if_new))
        };
        let is_absolute =
            (is_new || path_from_root.contains('/')) && self.endings.contains(path_from_root);
        is_absolute || endings_of(path_from_root).any(is_named)
    }
}

/// The words of a line that may be written paths, and whether they count only for new files.
fn written_in<'a>(words: &'a [&'a str]) -> (&'a [&'a str], bool) {
    let is_among = |list: &str, word: &str| {
        lists(
            list,
            &word
                .trim_matches(['(', ')', '[', ']', ':', ',', '.'])
                .to_lowercase(),
        )
    };
    // A line of `grep`, of a compiler or of a test runner starts with a place.
    let is_place = |word: &&str| word.contains(':') && word.contains(['.', '/']);
    let is_other = words
        .first()
        .is_some_and(|first| is_place(first) || lists("deleted: renamed: + - > | # //", first));
    if is_other || words.iter().any(|word| is_among(NOT_WRITTEN, word)) {
        return (&[], false);
    }
    let verb = words
        .iter()
        .take(4)
        .position(|word| is_among(WRITTEN, word));
    match (words, verb) {
        (["renamed", _, "->", _] | ["x", _], _) => (&words[1..], false),
        ([from, "->", _], _) if from.starts_with(['\'', '‘']) => (&words[2..], false),
        // Django lists a new migration on a line of its own.
        ([path], None) if path.contains("migrations/") => (words, true),
        ([_, _], Some(1)) => (words, false),
        // In `git log --oneline`, a subject follows a hash.
        ([hash, ..], _) if hash.len() >= 7 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            (&[], false)
        }
        ([first, ..], _) if first.starts_with('[') && !first.ends_with(']') => (&[], false),
        (_, Some(at)) => {
            let rest = &words[at + 1..];
            let end = rest
                .iter()
                .position(|word| lists("from using with for by", word));
            // A commit's message says "Update a.py" too.
            let is_order = lists("Create Update", words[at]);
            (&rest[..end.unwrap_or(rest.len())], is_order)
        }
        _ => (&[], false),
    }
}

/// A path, and what follows each `/` in it.
fn endings_of(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1))
}

fn without_colours(text: &str) -> String {
    let mut parts = text.split("\u{1b}[");
    let first = parts.next().unwrap_or_default();
    let is_end = |character: char| character.is_ascii_alphabetic();
    let rests = parts.map(|part| part.split_once(is_end).map_or("", |(_, rest)| rest));
    std::iter::once(first).chain(rests).collect()
}

#[cfg(test)]
mod tests {
    use super::WrittenInOutput;

    #[test]
    fn only_a_report_of_writing_names_a_path() {
        for (wanted, lines) in [
            (
                true,
                "Created src/a.py|wrote 3 rows to ./src/a.py.|patching file src/a.py|x src/a.py|\
                 reformatted /p/api/src/a.py|  inflating: api/src/a.py|'b' -> 'src/a.py'|\
                 \u{1b}[32mCREATE\u{1b}[0m src/a.py (12 bytes)|removed 'src/a.py'|\
                 Generating /p/api/src/a.py ...  done|Report saved to src/a.py|src/a.py updated",
            ),
            (
                false,
                "src/a.py|\tmodified:   src/a.py|\tdeleted:    src/a.py|+++ b/src/a.py|\
                 create mode 100644 src/a.py|src/a.py 12ms (unchanged)|would reformat src/a.py|\
                 src/a.py:3: removed in 2.0|error: failed writing src/a.py|'src/a.py' -> 'b'|\
                 Generated b.py from src/a.py|abc1234 Fixed src/a.py|Created rc/a.py|Fixed a.py|\
                 [main abc1234] Fixed src/a.py|    Update src/a.py|+ # wrote src/a.py",
            ),
        ] {
            for line in lines.split('|') {
                let names = WrittenInOutput::parse(line).names("api/src/a.py", false);
                assert_eq!(names, wanted, "{line}");
            }
        }
    }

    #[test]
    fn weak_signs_count_only_for_a_new_file() {
        for line in ["  app/migrations/0002_x.py", "Created 0002_x.py"] {
            let written = WrittenInOutput::parse(line);
            assert!(written.names("app/migrations/0002_x.py", true), "{line}");
            assert!(!written.names("app/migrations/0002_x.py", false), "{line}");
        }
    }
}
