//! The paths that a script in any language names as written, guessed from its string literals.

use std::collections::HashSet;

use super::arguments::lists;

const MAX_STATEMENTS: usize = 5000;
const MAX_STATEMENT_LENGTH: usize = 1000;
const MAX_LITERALS: usize = 256;
const MAX_PATH_LENGTH: usize = 200;
/// How the names of functions that write start, in lower case.
const WRITING: &str = "write createwrite appendfile outputfile remove unlink rename copy move \
    mkdir makedirs rmtree rmsync connect dump save to_csv to_json to_parquet touch truncate \
    file_put";
const WRITING_MODES: &str = "w wb w+ wt a ab a+ x xb r+ > >>";
/// How the names of functions that take something out of a path, or only show it, start.
const READING: &str = "read load require import from include exists print log stat copy";

/// A path or a pattern that a script may write.
pub struct Literal {
    pub pattern: String,
    /// Whether it reaches a statement that writes. Otherwise it is only not seen to be read.
    pub is_sure: bool,
}

impl Literal {
    /// Whether it takes in all of a folder's files of a kind, as `docs/*.rst` does.
    pub fn is_wide(&self) -> bool {
        let pattern = &self.pattern;
        let name = pattern.rsplit('/').next().unwrap_or(pattern);
        let stem = name.split('.').next().unwrap_or(name);
        let is_narrow = !pattern.starts_with('*')
            && !pattern.contains("..")
            && stem.contains(char::is_alphanumeric);
        pattern.contains('*') && !is_narrow
    }
}

/// A line, or the part of one between semicolons.
struct Statement<'a> {
    /// Each string, with the code before it.
    strings: Vec<(&'a str, &'a str)>,
    /// The code after the last string.
    end: &'a str,
    /// The names in its code.
    names: Vec<&'a str>,
    /// The name that it gives a value to.
    assigned: Option<&'a str>,
    writes: bool,
}

pub fn written_literals(script: &str) -> Vec<Literal> {
    let lines = script
        .lines()
        .filter(|line| !line.trim_start().starts_with(['#', '/', '*']));
    let texts = lines.flat_map(|line| line.split(';')).take(MAX_STATEMENTS);
    let texts = texts.filter(|text| text.len() <= MAX_STATEMENT_LENGTH);
    let statements: Vec<_> = texts.map(Statement::parse).collect();
    if !statements.iter().any(|statement| statement.writes) {
        return Vec::new();
    }
    // Backwards, so that each name is known to be written by the time that it is assigned.
    let mut written_names = HashSet::new();
    let mut found = Vec::new();
    for statement in statements.iter().rev() {
        let reads = statement
            .names
            .iter()
            .any(|name| starts_with_any(name, READING));
        let feeds = !reads
            && statement
                .assigned
                .is_some_and(|name| written_names.contains(name));
        let is_sure = statement.writes || feeds;
        if is_sure {
            written_names.extend(statement.names.iter().copied());
        }
        if is_sure || (!reads && statement.assigned.is_none()) {
            found.extend(
                statement
                    .paths()
                    .map(|pattern| Literal { pattern, is_sure }),
            );
        }
    }
    found.truncate(MAX_LITERALS);
    found
}

impl<'a> Statement<'a> {
    fn parse(text: &'a str) -> Self {
        let mut strings = Vec::new();
        let mut rest = text;
        while let Some(at) = rest.find(['\'', '"', '`'])
            && let Some((string, after)) = rest[at + 1..].split_once(&rest[at..=at])
        {
            strings.push((&rest[..at], string));
            rest = after;
        }
        let code = strings.iter().map(|(before, _)| *before).chain([rest]);
        let names: Vec<_> = code.flat_map(names_in).collect();
        let start = strings.first().map_or(rest, |(before, _)| before);
        let assigned = match start.split_once('=') {
            _ if names.first() == Some(&"for") => names[1..]
                .iter()
                .copied()
                .find(|name| !lists("const let var my", name)),
            Some((left, _)) if !left.contains('(') => names_in(left).last(),
            _ => None,
        };
        let opens = names
            .iter()
            .any(|name| name.to_ascii_lowercase().contains("open"));
        let has_mode = strings.iter().any(is_writing_mode);
        let shows = names
            .iter()
            .any(|name| lists("dumps stdout stderr STDOUT STDERR", name));
        let calls_writer = !shows && names.iter().any(|name| starts_with_any(name, WRITING));
        Self {
            writes: (opens && has_mode) || calls_writer,
            strings,
            end: rest,
            names,
            assigned,
        }
    }

    /// The patterns of its strings that look like paths, and are not plainly read.
    fn paths(&self) -> impl Iterator<Item = String> {
        let joins = self.names.iter().any(|name| lists("join resolve", name));
        let mut paths: Vec<(bool, String)> = Vec::new();
        for (index, (before, string)) in self.strings.iter().enumerate() {
            let gap = before.trim_end_matches('f').trim_matches([' ', ')']);
            let glue = match gap {
                "/" => Some("/"),
                "," if joins && !before.contains(')') => Some("/"),
                _ if gap.starts_with('+') && gap.ends_with('+') => Some("*"),
                _ => None,
            };
            if let Some((glue, (_, last))) = glue.zip(paths.last_mut()) {
                *last += glue;
                *last += string;
                continue;
            }
            let function = names_in(gap).last().unwrap_or_default();
            let next = self.strings.get(index + 1);
            let has_mode = next.is_some_and(is_writing_mode);
            let after = next.map_or(self.end, |(before, _)| before);
            let is_read = after.starts_with(").read")
                || starts_with_any(function, READING)
                || (function == "open" && !has_mode);
            let is_content =
                function == "write" || function == "write_text" || function == "replace";
            let has_unknown_start = gap.ends_with(['+', '/']) || (joins && gap.ends_with(','));
            paths.push((
                !is_read && !is_content && !has_unknown_start,
                (*string).into(),
            ));
        }
        let counted = paths.into_iter().filter(|(counts, _)| *counts);
        counted.filter_map(|(_, text)| pattern_in(&text))
    }
}

/// Whether a string, with the code before it, is the mode with which a file is opened to write.
fn is_writing_mode((before, string): &(&str, &str)) -> bool {
    lists(WRITING_MODES, string)
        && (before.trim_end().ends_with([',', '=']) || before.ends_with("open("))
}

fn names_in(code: &str) -> impl Iterator<Item = &str> {
    let names = code.split(|character: char| !character.is_alphanumeric() && character != '_');
    names.filter(|name| !name.is_empty())
}

fn starts_with_any(name: &str, starts: &str) -> bool {
    starts.split_ascii_whitespace().any(|start| {
        name.get(..start.len())
            .is_some_and(|own| own.eq_ignore_ascii_case(start))
    })
}

/// The pattern for a path or a template of one.
fn pattern_in(template: &str) -> Option<String> {
    let text = template.replace("${", "{").replace("#{", "{");
    let mut pattern = String::new();
    let mut rest = text.as_str();
    while let Some(at) = rest.find(['{', '%']) {
        pattern += &rest[..at];
        pattern.push('*');
        let ends: &[char] = if rest[at..].starts_with('{') {
            &['}']
        } else {
            &['d', 's']
        };
        rest = rest[at..].split_once(ends)?.1;
    }
    pattern += rest;
    is_path(&pattern.replace('*', "x")).then_some(pattern)
}

/// Whether a text looks like a path, and unlike a key or a sentence.
pub fn is_path(text: &str) -> bool {
    let is_made_of = |text: &str, is_allowed: fn(&u8) -> bool, signs: &[u8]| {
        text.bytes()
            .all(|byte| is_allowed(&byte) || signs.contains(&byte))
    };
    let name = text.rsplit('/').next().unwrap_or(text);
    let has_shape = match name.rsplit_once('.') {
        Some((_, extension)) => {
            extension.len() <= 9
                && extension.starts_with(|first: char| first.is_ascii_lowercase())
                && is_made_of(extension, u8::is_ascii_lowercase, b"0123456789")
        }
        None => {
            text.contains('/')
                && !name.is_empty()
                && is_made_of(text, u8::is_ascii_lowercase, b"/_-.")
        }
    };
    has_shape
        && text.len() <= MAX_PATH_LENGTH
        && is_made_of(text, u8::is_ascii_alphanumeric, b"/_-.")
}
