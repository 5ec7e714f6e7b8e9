//! Lists of changed paths and lines.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::path::Path;

use turnback::{
    Action, Diff, FileChange, FileDiff, Moved, PathNote, PathNoteKind, Session, TurnRef,
    path_from_text,
};

use crate::terminal::{CYAN, DIM, GREEN, RED, Screen, YELLOW, count, plain};

/// A folder gets a line of its own only in place of at least this many.
const WORTH_SUMMING_UP: usize = 4;
/// Renames are looked for among this many conflicts in doubt, since that takes a diff of them.
const MAX_PAIRED: usize = 200;

/// The letter that git would give a change.
pub fn letter(action: Action) -> String {
    let (style, letter) = match action {
        Action::Create => (GREEN, 'A'),
        Action::Delete => (RED, 'D'),
        Action::Rename => (CYAN, 'R'),
        _ => (YELLOW, 'M'),
    };
    format!("{style}{letter}{style:#}")
}

/// The paths that are worth a line. That a folder comes or goes with its files needs no saying, and
/// Python's byte code would only crowd out the rest.
pub fn worth_listing(files: &[FileChange], folders: &[FileChange]) -> Vec<(Action, String)> {
    let mut listed = Vec::new();
    let mut folders_of_files = HashSet::new();
    let is_byte_code = |file: &FileChange| {
        let folder = Path::new(&file.path).parent();
        folder.is_some_and(|folder| folder.ends_with("__pycache__"))
    };
    let has_other_files = !files.iter().all(is_byte_code);
    for file in files {
        if !has_other_files || !is_byte_code(file) {
            listed.push((file.action, plain(&file.path).to_string()));
        }
        folders_of_files.extend(Path::new(&file.path).ancestors().skip(1));
    }
    for folder in folders {
        if folder.action == Action::Modify || !folders_of_files.contains(Path::new(&folder.path)) {
            listed.push((folder.action, format!("{}/", plain(&folder.path))));
        }
    }
    listed
}

/// The `changes` that the `moved` things do not account for.
pub fn not_just_moved(changes: &[FileChange], moved: &[Moved]) -> Vec<FileChange> {
    let ends = moved.iter().flat_map(|thing| [&thing.from, &thing.to]);
    let ends: HashSet<_> = ends.map(Path::new).collect();
    let written: HashSet<_> = moved.iter().flat_map(|thing| &thing.written).collect();
    let counts = |change: &&FileChange| {
        let mut places = Path::new(&change.path).ancestors();
        written.contains(&change.path) || !places.any(|place| ends.contains(place))
    };
    changes.iter().filter(counts).cloned().collect()
}

/// Shortens a list of labelled paths to `limit` lines if it can, by putting a folder and a count in
/// place of the paths below it that have the same label. The deepest folders that suffice are used.
pub fn by_folder<Label: Clone + Eq + Hash>(
    lines: &[(Label, String)],
    limit: usize,
) -> Vec<(Label, String)> {
    let depths = lines.iter().map(|(_, path)| path.matches('/').count());
    let mut depth = depths.max().unwrap_or(0);
    let mut shortened = lines.to_vec();
    while shortened.len() > limit && depth > 0 {
        shortened = sum_up(lines, depth);
        depth -= 1;
    }
    shortened
}

/// Sums up the folders that are `depth` levels down.
fn sum_up<Label: Clone + Eq + Hash>(
    lines: &[(Label, String)],
    depth: usize,
) -> Vec<(Label, String)> {
    let group_of = |(label, path): &(Label, String)| {
        let (slash, _) = path.match_indices('/').nth(depth - 1)?;
        Some((label.clone(), path[..=slash].to_owned()))
    };
    let mut sizes: HashMap<_, usize> = HashMap::new();
    for group in lines.iter().filter_map(group_of) {
        *sizes.entry(group).or_default() += 1;
    }
    let mut shown = HashSet::new();
    let mut shortened = Vec::new();
    for line in lines {
        match group_of(line).filter(|group| sizes[group] >= WORTH_SUMMING_UP) {
            Some(group) if shown.insert(group.clone()) => {
                let paths = count(sizes[&group], "path");
                shortened.push((group.0, format!("{} ({paths})", group.1)));
            }
            Some(_) => {}
            None => shortened.push(line.clone()),
        }
    }
    shortened
}

/// The paths that lie in no other of these.
pub fn outermost(notes: &[&PathNote]) -> Vec<String> {
    let paths: HashSet<&Path> = notes.iter().map(|note| Path::new(&note.path)).collect();
    let is_outermost = |note: &&&PathNote| {
        let mut above = Path::new(&note.path).ancestors().skip(1);
        !above.any(|folder| paths.contains(folder))
    };
    let outermost = notes.iter().filter(is_outermost);
    outermost
        .map(|note| plain(&note.path).to_string())
        .collect()
}

/// The unprotected paths that a person would miss. Caches and build output are not among them.
pub fn worth_a_warning(notes: &[PathNote]) -> Vec<&PathNote> {
    let is_missed = |note: &&PathNote| note.kind != PathNoteKind::Regenerable;
    notes.iter().filter(is_missed).collect()
}

/// What the `turns` have done at these `paths`. It is empty if that cannot be told.
fn diff_at(session: &Session, turns: &[TurnRef], paths: &[&str], stat: bool) -> Vec<FileDiff> {
    let (Some(first), Some(last), [_, ..]) = (turns.first(), turns.last(), paths) else {
        return Vec::new();
    };
    let diff = Diff::of(first.seq).through(last.seq).stat(stat);
    let paths: Result<Vec<_>, _> = paths.iter().map(|path| path_from_text(path)).collect();
    let files = paths.and_then(|paths| session.diff(paths.into_iter().fold(diff, Diff::path)));
    files.unwrap_or_default()
}

/// The `conflicts` as they are shown, each with those that it stands for. The two halves of a rename
/// in doubt make one, whose path reads `old → new`.
pub fn join_renames<'a>(
    session: &Session,
    turns: &[TurnRef],
    conflicts: &[&'a PathNote],
) -> Vec<(PathNote, Vec<&'a PathNote>)> {
    let in_doubt = conflicts
        .iter()
        .filter(|note| note.kind == PathNoteKind::Doubt)
        .take(MAX_PAIRED);
    let in_doubt: HashMap<_, _> = in_doubt.map(|note| (note.path.as_str(), *note)).collect();
    let paths: Vec<_> = in_doubt.keys().copied().collect();
    let mut sources = HashMap::new();
    for FileDiff { from, path, .. } in diff_at(session, turns, &paths, true) {
        let source = from.and_then(|from| in_doubt.get(from.as_str()));
        let source = source.filter(|_| in_doubt.contains_key(path.as_str()));
        sources.extend(source.map(|source| (path, *source)));
    }
    let joined: HashSet<_> = sources.values().map(|source| &source.path).collect();
    let rest = conflicts.iter().filter(|note| !joined.contains(&note.path));
    let shown = |&note: &&'a PathNote| {
        let (mut shown, mut halves) = (note.clone(), vec![note]);
        if let Some(source) = sources.get(&note.path) {
            shown.path = format!("{} → {}", source.path, note.path);
            halves.push(source);
        }
        (shown, halves)
    };
    rest.map(shown).collect()
}

/// The lines that the `turns` have added and removed at `path`, each with its sign. There are none
/// if they cannot be told.
pub fn changed_lines(session: &Session, turns: &[TurnRef], path: &str) -> Vec<String> {
    let mut changed = Vec::new();
    for file in diff_at(session, turns, &[path], false) {
        let hunks = file
            .patch
            .lines()
            .skip_while(|line| !line.starts_with("@@"));
        let lines = hunks.filter(|line| line.starts_with(['+', '-']));
        changed.extend(lines.map(String::from));
    }
    changed
}

/// Shows the first `limit` lines, and how many more there are.
pub fn first_lines(
    screen: &mut Screen,
    indent: &str,
    limit: usize,
    lines: impl ExactSizeIterator<Item = String>,
) {
    let total = lines.len();
    for line in lines.take(limit) {
        screen.line(format!("{indent}{line}"));
    }
    if let Some(more) = and_more(total, limit) {
        screen.line(format!("{indent}{DIM}…{more}{DIM:#}"));
    }
}

/// The first `limit` items as `join` writes them, and how many more there are.
pub fn first_few<T>(items: &[T], limit: usize, join: impl FnOnce(&[T]) -> String) -> String {
    let named = join(&items[..items.len().min(limit)]);
    named + &and_more(items.len(), limit).unwrap_or_default()
}

fn and_more(total: usize, limit: usize) -> Option<String> {
    (total > limit).then(|| format!(" and {} more", total - limit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn byte_code_is_listed_only_if_nothing_else_is() {
        let deleted = |path: &str| -> FileChange {
            serde_json::from_value(serde_json::json!({"path": path, "action": "delete"})).unwrap()
        };
        let files = ["a/__pycache__/m.pyc", "a/m.py"].map(deleted);
        let folders = ["a/__pycache__"].map(deleted);
        for (files, wanted) in [(&files[..], "a/m.py"), (&files[..1], "a/__pycache__/m.pyc")] {
            let listed = worth_listing(files, &folders);
            assert_eq!(listed, [(Action::Delete, wanted.into())]);
        }
    }
}
