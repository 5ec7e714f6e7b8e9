//! What a shell would make of a word, as far as that is known without running anything.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix::glob::wildmatch;

use super::dialect::{Dialect, native_path};
use crate::disk::Disk;
use crate::model::{Stat, path_from_text, path_to_text};

/// Stands for a word that is only known when the command runs. It is no valid path.
pub const UNKNOWN: &str = "\0";
/// The most words that one word expands to. [`UNKNOWN`] stands for any more.
const MAX_WORDS: usize = 10_000;
/// The most pairs of braces that are expanded in one word.
const MAX_BRACES: usize = 3;
/// The longest word that may be a path.
const MAX_LENGTH: usize = 4096;
/// The most entries that `**/` looks at, in one reading of a script.
const MAX_WALKED: usize = 50_000;
const PATTERN_SIGNS: [char; 3] = ['*', '?', '['];

/// The state of a shell.
#[derive(Clone)]
pub struct Shell<'a> {
    pub disk: &'a dyn Disk,
    /// The folder that it is in. Empty if that is not known.
    pub folder: PathBuf,
    /// The variables that the script has set, each with the values that it may have.
    pub variables: HashMap<String, Vec<String>>,
    pub environment: &'a dyn Fn(&str) -> Option<String>,
    /// What the script that it runs was written in.
    pub(super) dialect: Dialect,
    /// Whether an unquoted variable is split into words, as in bash and not in zsh.
    splits_variables: bool,
    /// What it shares with its subshells.
    tally: Rc<Tally>,
}

/// Folders, each with the pattern of the names that are meant at any depth below it.
pub type LeftOut = BTreeSet<(PathBuf, String)>;

/// What has happened in one reading of a script.
#[derive(Default)]
struct Tally {
    /// How many entries `**/` has looked at.
    walked: Cell<usize>,
    /// What takes in the words that an expansion has left out.
    left_out: RefCell<LeftOut>,
    /// Whether a variable has given other words than it would in zsh.
    has_split: Cell<bool>,
}

/// The pattern that matches `text` alone.
pub fn literal(text: &str) -> String {
    let escape = |character: char| {
        let is_special = character == '\\' || PATTERN_SIGNS.contains(&character);
        is_special.then_some('\\').into_iter().chain([character])
    };
    text.chars().flat_map(escape).collect()
}

/// The text that a pattern stands for if it matches nothing.
fn unescaped(pattern: &str) -> String {
    let parts = pattern.split("\\\\").map(|part| part.replace('\\', ""));
    parts.collect::<Vec<_>>().join("\\")
}

pub fn matches_name(pattern: &str, name: &[u8]) -> bool {
    wildmatch(pattern.into(), name.into(), wildmatch::Mode::empty())
}

impl<'a> Shell<'a> {
    /// A shell that starts in `folder`.
    pub fn new(
        disk: &'a dyn Disk,
        folder: &Path,
        environment: &'a dyn Fn(&str) -> Option<String>,
    ) -> Self {
        Self {
            disk,
            folder: folder.to_owned(),
            variables: HashMap::new(),
            environment,
            dialect: Dialect::Bash,
            splits_variables: true,
            tally: Rc::default(),
        }
    }

    /// Calls `read` with this shell as bash, and again as zsh if that would give other words.
    /// Nothing tells which of the two an agent runs.
    pub(super) fn in_bash_and_zsh<T>(mut self, read: impl Fn(Self) -> T) -> (T, Option<T>) {
        self.tally = Rc::default();
        let in_bash = read(self.clone());
        let differs = self.tally.has_split.get();
        self.tally = Rc::default();
        self.splits_variables = false;
        (in_bash, differs.then(|| read(self)))
    }

    /// The words that a command gets for `word`.
    pub fn expand(&self, word: &str) -> Vec<String> {
        // A variable that stands alone and unquoted is split, and each part may be a pattern.
        if self.splits_variables
            && let Some((values, "")) = word.strip_prefix('$').and_then(|rest| self.variable(rest))
        {
            let parts = values.iter().flat_map(|value| value.split_whitespace());
            let paths = parts.flat_map(|part| self.matching_paths(part));
            let words = self.limited(paths);
            self.tally
                .has_split
                .update(|earlier| earlier || words != values);
            return words;
        }
        self.expand_unsplit(word)
    }

    /// The same without splitting a variable, as in an assignment.
    pub fn expand_unsplit(&self, word: &str) -> Vec<String> {
        let Some(patterns) = self.patterns(word, MAX_BRACES) else {
            return vec![UNKNOWN.into()];
        };
        let may_lack_some = patterns.len() >= MAX_WORDS;
        if may_lack_some {
            self.note_left_out(&format!("{}*", common_start(&patterns)));
        }
        let words = patterns
            .iter()
            .flat_map(|pattern| self.matching_paths(pattern));
        self.limited(
            may_lack_some
                .then(|| UNKNOWN.into())
                .into_iter()
                .chain(words),
        )
    }

    /// The words that a command gets for all of `written`.
    pub(super) fn expand_all(&self, written: &[String]) -> Vec<String> {
        let earlier = self.tally.left_out.take();
        let words = self.limited(written.iter().flat_map(|word| self.expand(word)));
        // A loop's variable may still stand for what an earlier expansion has left out.
        if !self.has_left_out() {
            self.tally.left_out.replace(earlier);
        }
        words
    }

    /// The first of `words`, with [`UNKNOWN`] for any beyond the limit. The last one stays too, since
    /// it may be the destination of a copy.
    fn limited(&self, mut words: impl Iterator<Item = String>) -> Vec<String> {
        let mut kept: Vec<_> = words.by_ref().take(MAX_WORDS).collect();
        let mut has_left_out = false;
        let last = words.reduce(|word, next| {
            if word != UNKNOWN {
                let word = word.trim_end_matches('/');
                let folder = &word[..word.rfind('/').map_or(0, |slash| slash + 1)];
                self.note_left_out(&format!("{}*", literal(folder)));
            }
            has_left_out = true;
            next
        });
        kept.extend(has_left_out.then(|| UNKNOWN.into()));
        kept.extend(last);
        kept
    }

    /// The absolute path that an expanded word names.
    pub fn path(&self, word: &str) -> Option<PathBuf> {
        let path = path_from_text(&native_path(word))
            .ok()
            .filter(|_| !word.is_empty() && word != UNKNOWN)?;
        // The script may make its folder, so the disk cannot say yet where `..` leads from there.
        let mut folder = self.folder.as_path();
        let mut rest = path.as_path();
        while let Ok(below) = rest.strip_prefix("..")
            && !self.is_folder(folder)
        {
            folder = folder.parent()?;
            rest = below;
        }
        Some(folder.join(rest)).filter(|path| path.is_absolute())
    }

    pub fn is_folder(&self, path: &Path) -> bool {
        let stat = self
            .disk
            .canonical(path)
            .and_then(|real| self.disk.stat(&real));
        stat.is_ok_and(|stat| stat.is_some_and(|stat| stat.is_folder()))
    }

    /// The values that a variable may have, if they are known.
    fn values(&self, name: &str) -> Option<Vec<String>> {
        match self.variables.get(name) {
            Some(values) => {
                Some(values.clone()).filter(|values| !values.iter().any(|value| value == UNKNOWN))
            }
            None if name == "PWD" => {
                Some(vec![path_to_text(self.path(".")?.components().as_path())])
            }
            None if cfg!(windows) => {
                let home = || (self.environment)("USERPROFILE").filter(|_| name == "HOME");
                Some(vec![
                    (self.environment)(name).or_else(home)?.replace('\\', "/"),
                ])
            }
            None => Some(vec![(self.environment)(name)?]),
        }
    }

    /// The values of what follows a `$`, and the rest of the word.
    fn variable<'w>(&self, text: &'w str) -> Option<(Vec<String>, &'w str)> {
        if let Some(rest) = text.strip_prefix("(pwd)") {
            return Some((self.values("PWD")?, rest));
        }
        if let Some((inner, rest)) = text.strip_prefix('{').and_then(|text| text.split_once('}')) {
            let values = match inner.split_once(":-") {
                Some((name, default)) => self
                    .values(name)
                    .or_else(|| (!default.contains(['$', '`'])).then(|| vec![default.into()])),
                None => self.values(inner.split(":?").next()?),
            };
            return Some((values?, rest));
        }
        let is_in_name = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let (name, rest) = text.split_at(
            text.find(|character| !is_in_name(character))
                .unwrap_or(text.len()),
        );
        Some((self.values(name)?, rest))
    }

    /// Takes out the quotes, and fills in `~`, variables and braces. `None` if a part is unknown.
    fn patterns(&self, word: &str, braces_left: usize) -> Option<Vec<String>> {
        let mut patterns = vec![String::new()];
        let mut rest = word;
        let mut is_quoted = false;
        while let Some(first) = rest.chars().next() {
            let is_at_start =
                rest.len() == word.len() || word[..word.len() - rest.len()].ends_with('=');
            rest = &rest[first.len_utf8()..];
            let values =
                match first {
                    '"' => {
                        is_quoted = !is_quoted;
                        continue;
                    }
                    '`' => return None,
                    '$' => {
                        let (values, after) = self.variable(rest)?;
                        rest = after;
                        values
                    }
                    '\\' => {
                        let next = rest.chars().next()?;
                        rest = &rest[next.len_utf8()..];
                        vec![next.into()]
                    }
                    _ if is_quoted => vec![first.into()],
                    '\'' => {
                        let (text, after) = rest.split_once('\'')?;
                        rest = after;
                        vec![text.into()]
                    }
                    '~' if is_at_start && (rest.is_empty() || rest.starts_with('/')) => {
                        self.values("HOME")?
                    }
                    '{' if let Some((list, after)) = rest.split_once('}')
                        && let Some(choices) = choices_in_braces(list) =>
                    {
                        let mut endings = Vec::new();
                        for choice in choices {
                            endings.extend(self.patterns(
                                &format!("{choice}{after}"),
                                braces_left.checked_sub(1)?,
                            )?);
                            endings.get(MAX_WORDS).is_none().then_some(())?;
                        }
                        return Some(joined(&patterns, &endings));
                    }
                    _ => {
                        for pattern in &mut patterns {
                            pattern.push(first);
                        }
                        continue;
                    }
                };
            patterns = joined(
                &patterns,
                &values
                    .iter()
                    .map(|value| literal(value))
                    .collect::<Vec<_>>(),
            );
            patterns
                .iter()
                .all(|pattern| pattern.len() <= MAX_LENGTH)
                .then_some(())?;
        }
        Some(patterns)
    }

    /// The paths that match a pattern, or the pattern itself if none does. `**/` stands for any
    /// number of folders, as in zsh, which takes in bash's reading of it as one.
    fn matching_paths(&self, pattern: &str) -> Vec<String> {
        let mut found = vec![String::new()];
        let mut is_recursive = false;
        let mut is_whole = true;
        for part in pattern.split_inclusive('/') {
            let name = part.trim_end_matches('/');
            if matches!(part, "**/" | "***/") && self.dialect == Dialect::Bash {
                is_recursive = true;
                is_whole &= self.add_folders_below(&mut found);
            } else if literal(&unescaped(name)) == name {
                found = joined(&found, &[unescaped(part)]);
            } else {
                let longer = found.iter().flat_map(|start| {
                    let names = self.names_in(start, name).into_iter();
                    names.map(move |listed| format!("{start}{listed}{}", &part[name.len()..]))
                });
                found = longer.take(MAX_WORDS).collect();
            }
            is_whole &= found.len() < MAX_WORDS;
        }
        if is_recursive {
            found.retain(|word| self.stat(word).is_some());
        }
        if !is_whole {
            self.note_left_out(pattern);
            found.insert(0, UNKNOWN.into());
        }
        if found.is_empty() {
            vec![unescaped(pattern)]
        } else {
            found
        }
    }

    /// Notes that some matches of `pattern` are left out. They all lie below the folder before its
    /// first wildcard, and have its last name.
    fn note_left_out(&self, pattern: &str) {
        let parts = pattern.split_inclusive('/');
        let plain = parts.take_while(|part| literal(&unescaped(part)) == *part);
        let start: String = plain.map(unescaped).collect();
        let name = pattern.rsplit('/').find(|name| !name.is_empty());
        if let Some((folder, name)) = self.path(&format!("{start}.")).zip(name) {
            let mut left_out = self.tally.left_out.borrow_mut();
            left_out.insert((folder.components().collect(), name.into()));
        }
    }

    pub(super) fn has_left_out(&self) -> bool {
        !self.tally.left_out.borrow().is_empty()
    }

    /// What the last [`UNKNOWN`] to stand for too many words takes in.
    pub(super) fn take_left_out(&self) -> LeftOut {
        self.tally.left_out.take()
    }

    /// The names that match `pattern` in the folder `start`, which is empty or ends in a slash.
    fn names_in(&self, start: &str, pattern: &str) -> Vec<String> {
        let folder = self.path(&format!("{start}."));
        let folder = folder.and_then(|folder| self.disk.canonical(&folder).ok());
        let paths = folder.and_then(|folder| self.disk.list(&folder).ok());
        let names = paths.into_iter().flatten();
        let names = names.map(|path| path_to_text(path.file_name().unwrap_or_default()));
        let matches = |name: &String| match self.dialect {
            Dialect::PowerShell => {
                matches_name(&pattern.to_lowercase(), name.to_lowercase().as_bytes())
            }
            Dialect::Bash if name.starts_with('.') && !pattern.starts_with('.') => false,
            Dialect::Bash => matches_name(pattern, name.as_bytes()),
        };
        names.filter(matches).collect()
    }

    /// Adds all folders below `folders`, the nearest first. Returns whether it got to the end.
    fn add_folders_below(&self, folders: &mut Vec<String>) -> bool {
        let given = folders.len();
        let mut links = Vec::new();
        let mut next = 0;
        while let Some(start) = folders.get(next).cloned() {
            for name in self.names_in(&start, "*") {
                self.tally.walked.update(|count| count + 1);
                if self.tally.walked.get() > MAX_WALKED || folders.len() >= MAX_WORDS {
                    return false;
                }
                let word = format!("{start}{name}");
                if self.stat(&word).is_some_and(|stat| stat.is_folder()) {
                    folders.push(word + "/");
                } else if next < given && self.path(&word).is_some_and(|path| self.is_folder(&path))
                {
                    // Only bash's reading follows a link, and it goes no deeper.
                    links.push(word + "/");
                }
            }
            next += 1;
        }
        folders.append(&mut links);
        true
    }

    /// What is at the path that a word names. A link at its end is not followed.
    fn stat(&self, word: &str) -> Option<Stat> {
        let path = self.path(word)?;
        let folder = self.disk.canonical(path.parent()?).ok()?;
        self.disk.stat(&folder.join(path.file_name()?)).ok()?
    }
}

/// The words that `a,b` or `1..3` stands for between braces.
fn choices_in_braces(text: &str) -> Option<Vec<String>> {
    if text.contains(',') {
        return Some(text.split(',').take(MAX_WORDS).map(Into::into).collect());
    }
    let (first, last) = text.split_once("..")?;
    let width = if first.starts_with('0') {
        first.len()
    } else {
        0
    };
    let numbers = first.parse::<u32>().ok()?..=last.parse().ok()?;
    let numbers = numbers.take(MAX_WORDS);
    Some(numbers.map(|number| format!("{number:0width$}")).collect())
}

/// The text with which all `patterns` start.
fn common_start(patterns: &[String]) -> String {
    let (Some(first), Some(last)) = (patterns.iter().min(), patterns.iter().max()) else {
        return String::new();
    };
    let pairs = first.chars().zip(last.chars());
    let same = pairs.take_while(|(one, other)| one == other);
    same.map(|(character, _)| character).collect()
}

/// Each start with each ending.
fn joined(starts: &[String], endings: &[String]) -> Vec<String> {
    let all = starts
        .iter()
        .flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}")));
    all.take(MAX_WORDS).collect()
}
