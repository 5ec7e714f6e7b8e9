//! The line that accounts for what an undo has left.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use turnback::{Action, Outcome, OutcomeStatus, PathNote, PathNoteKind};

use super::lists::{by_folder, first_few};
use super::spelling::Spelling;
use crate::terminal::{Screen, plain};

const PATHS_NAMED: usize = 6;
/// A new folder with no more than this in it is named by its contents.
const FEW_FILES: usize = 3;

/// Names what still differs, deletions first, and says how to return it too.
pub fn show_left(screen: &mut Screen, spelling: &Spelling, outcome: &Outcome) {
    let mut items = worth_naming(outcome);
    // To call a file both restored and changed would read as a failure. But what an earlier turn
    // has done there is not the person's own.
    if outcome.status == OutcomeStatus::Done && outcome.call.is_none() {
        let written = outcome.files.iter().chain(&outcome.outside);
        let written = written.filter(|file| !outcome.earlier_work.contains(&file.path));
        let written: HashSet<_> = written.map(|file| plain(&file.path).to_string()).collect();
        let is_own_edit = |(action, path): &mut (Action, String)| {
            *action == Action::Modify && written.contains(path)
        };
        let edited: Vec<_> = items
            .extract_if(.., is_own_edit)
            .map(|(_, path)| path)
            .collect();
        if !edited.is_empty() {
            let named = first_few(&edited, PATHS_NAMED, |named| named.join(", "));
            let command = spelling.command(&format!("undo {} PATH", spelling.also()));
            screen.line(format!(
                "Your own edits stay in {named}. `{command}` undoes those too."
            ));
        }
    }
    let mut items = by_folder(&items, PATHS_NAMED);
    if items.is_empty() {
        return;
    }
    items.sort_by_key(|(action, _)| (*action != Action::Delete, *action == Action::Create));
    let named = first_few(&items, PATHS_NAMED, |named| {
        let named = named.iter().map(|(action, path)| match action {
            Action::Delete => format!("{path} deleted"),
            Action::Create => format!("{path} added"),
            _ => format!("{path} changed"),
        });
        named.collect::<Vec<_>>().join(", ")
    });
    let also = spelling.also();
    let is_all_here = items.iter().all(|(_, path)| !Path::new(path).has_root());
    let for_all = if is_all_here { " (`.` for all)" } else { "" };
    screen.line(if outcome.status == OutcomeStatus::Done {
        let command = spelling.command(&format!("undo {also} PATH"));
        format!("Other changes stay: {named}. `{command}` undoes those too{for_all}.")
    } else {
        format!("Other changes would stay: {named}. Add `{also} PATH` to undo those too{for_all}.")
    });
}

/// Whether a note on a folder is about all that is in it, as one on a database's folder is.
pub fn covers_contents(note: &PathNote) -> bool {
    use PathNoteKind::{ChangedSince, Database, Doubt, InUse};
    matches!(note.kind, ChangedSince | Database | Doubt | InUse)
}

/// The paths that no other line names. A folder that came or went stands for all that is in it,
/// unless it is new and holds only a few files.
fn worth_naming(outcome: &Outcome) -> Vec<(Action, String)> {
    // A file's old name is among what is left, and would read as lost without the new one.
    let conflicts = outcome.conflicts.iter();
    let conflicts = conflicts.filter(|note| note.kind != PathNoteKind::Renamed);
    let all_notes = outcome.unprotected.iter().chain(conflicts);
    let on_wholes = all_notes.clone().filter(|note| covers_contents(note));
    let wholes: HashSet<_> = on_wholes.map(|note| Path::new(&note.path)).collect();
    // A note that is not shown says nothing of why the folder around it stays.
    let shown = all_notes
        .clone()
        .filter(|note| note.kind != PathNoteKind::Regenerable);
    let holds_noted: HashSet<_> = shown
        .flat_map(|note| Path::new(&note.path).ancestors())
        .collect();
    let noted: HashSet<_> = all_notes.map(|note| Path::new(&note.path)).collect();
    let is_explained = |path: &Path, action| {
        let is_in_noted = || path.ancestors().any(|folder| noted.contains(folder));
        noted.contains(path)
            || path.ancestors().any(|folder| wholes.contains(folder))
            || (action == Action::Create && (holds_noted.contains(path) || is_in_noted()))
    };
    let left = outcome.left.iter();
    let left = left.filter(|change| !outcome.job_logs.contains(&change.path));
    let left = left.map(|change| (Path::new(&change.path), change.action));
    let left: Vec<_> = left
        .filter(|&(path, action)| !is_explained(path, action))
        .collect();
    let actions: HashMap<_, _> = left.iter().copied().collect();
    let parents: HashSet<_> = left.iter().filter_map(|(path, _)| path.parent()).collect();

    let mut files_below: HashMap<&Path, usize> = HashMap::new();
    for (file, _) in left.iter().filter(|(path, _)| !parents.contains(path)) {
        for folder in file.ancestors().skip(1) {
            *files_below.entry(folder).or_default() += 1;
        }
    }
    let is_spelled_out = |folder: &Path| {
        actions.get(folder) == Some(&Action::Create)
            && files_below
                .get(folder)
                .is_some_and(|&files| files <= FEW_FILES)
    };

    let mut named = Vec::new();
    for (path, action) in left {
        let stands_for_it =
            |folder: &Path| actions.get(folder) == Some(&action) && !is_spelled_out(folder);
        let is_covered = action != Action::Modify && path.ancestors().skip(1).any(stands_for_it);
        if !is_covered && !is_spelled_out(path) {
            let slash = if parents.contains(path) { "/" } else { "" };
            named.push((action, format!("{}{slash}", plain(&path.to_string_lossy()))));
        }
    }
    named
}
