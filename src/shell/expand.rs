//! What a shell would make of a word, as far as that is known without running anything.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gix::glob::wildmatch;

use crate::disk::Disk;
use crate::model::{path_from_text, path_to_text};

/// Stands for a word that is only known when the command runs. It is no valid path.
pub const UNKNOWN: &str = "\0";
/// The most words that one word expands to.
const MAX_WORDS: usize = 10_000;
/// The most pairs of braces that are expanded in one word, and the most choices in each.
const MAX_BRACES: usize = 3;
const MAX_CHOICES: usize = 1000;
/// The longest word that may be a path.
const MAX_LENGTH: usize = 4096;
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

impl Shell<'_> {
    /// The words that a command gets for `word`.
    pub fn expand(&self, word: &str) -> Vec<String> {
        // A variable that stands alone and unquoted is split, and each part may be a pattern.
        if let Some((values, "")) = word.strip_prefix('$').and_then(|rest| self.variable(rest)) {
            let parts = values.iter().flat_map(|value| value.split_whitespace());
            let paths = parts.flat_map(|part| self.matching_paths(part));
            return paths.take(MAX_WORDS).collect();
        }
        self.expand_unsplit(word)
    }

    /// The same without splitting a variable, as in an assignment.
    pub fn expand_unsplit(&self, word: &str) -> Vec<String> {
        let Some(patterns) = self.patterns(word, MAX_BRACES) else {
            return vec![UNKNOWN.into()];
        };
        let words = patterns
            .iter()
            .flat_map(|pattern| self.matching_paths(pattern));
        words.take(MAX_WORDS).collect()
    }

    /// The absolute path that an expanded word names.
    pub fn path(&self, word: &str) -> Option<PathBuf> {
        let path = path_from_text(word)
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

    /// The paths that match a pattern, or the pattern itself if none does.
    fn matching_paths(&self, pattern: &str) -> Vec<String> {
        let mut found = vec![String::new()];
        for part in pattern.split_inclusive('/') {
            let name = part.trim_end_matches('/');
            if literal(&unescaped(name)) == name {
                found = joined(&found, &[unescaped(part)]);
                continue;
            }
            let mut longer = Vec::new();
            for start in &found {
                let folder = self
                    .path(&format!("{start}."))
                    .and_then(|folder| self.disk.canonical(&folder).ok());
                for path in folder
                    .and_then(|folder| self.disk.list(&folder).ok())
                    .unwrap_or_default()
                {
                    let listed = path_to_text(path.file_name().unwrap_or_default());
                    let is_hidden = listed.starts_with('.') && !name.starts_with('.');
                    if !is_hidden
                        && longer.len() < MAX_WORDS
                        && matches_name(name, listed.as_bytes())
                    {
                        longer.push(format!("{start}{listed}{}", &part[name.len()..]));
                    }
                }
            }
            found = longer;
        }
        if found.is_empty() {
            vec![unescaped(pattern)]
        } else {
            found
        }
    }
}

/// The words that `a,b` or `1..3` stands for between braces.
fn choices_in_braces(text: &str) -> Option<Vec<String>> {
    if text.contains(',') {
        return Some(text.split(',').take(MAX_CHOICES).map(Into::into).collect());
    }
    let (first, last) = text.split_once("..")?;
    let width = if first.starts_with('0') {
        first.len()
    } else {
        0
    };
    let numbers = first.parse::<u32>().ok()?..=last.parse().ok()?;
    let numbers = numbers.take(MAX_CHOICES);
    Some(numbers.map(|number| format!("{number:0width$}")).collect())
}

/// Each start with each ending.
fn joined(starts: &[String], endings: &[String]) -> Vec<String> {
    let all = starts
        .iter()
        .flat_map(|start| endings.iter().map(move |ending| format!("{start}{ending}")));
    all.take(MAX_WORDS).collect()
}
