//! The line that accounts for what an undo has left.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use turnback::{Action, Outcome, OutcomeStatus, PathNote, PathNoteKind};

use super::lists::{by_folder, first_few};
use super::spelling::Spelling;
use crate::terminal::{Screen, plain};

const PATHS_NAMED: usize = 6;

/// Names what still differs, deletions first, and says how to return it too.
pub fn show_left(screen: &mut Screen, spelling: &Spelling, outcome: &Outcome) {
    let mut items = by_folder(&worth_naming(outcome), PATHS_NAMED);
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
        format!("Not taken back: {named}. `{command}` undoes that too{for_all}.")
    } else {
        format!("Would leave: {named}. Add `{also} PATH` to undo that too{for_all}.")
    });
}

/// Whether a note on a folder is about all that is in it, as one on a database's folder is.
pub fn covers_contents(note: &PathNote) -> bool {
    use PathNoteKind::{ChangedSince, Database, Doubt, InUse};
    matches!(note.kind, ChangedSince | Database | Doubt | InUse)
}

/// The paths that no other line names. A folder that came or went stands for all that is in it.
fn worth_naming(outcome: &Outcome) -> Vec<(Action, String)> {
    let all_notes = outcome.unprotected.iter().chain(&outcome.conflicts);
    let on_wholes = all_notes.clone().filter(|note| covers_contents(note));
    let wholes: HashSet<_> = on_wholes.map(|note| Path::new(&note.path)).collect();
    let noted: HashSet<_> = all_notes.map(|note| Path::new(&note.path)).collect();
    let holds_noted: HashSet<_> = noted.iter().flat_map(|path| path.ancestors()).collect();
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

    let mut named = Vec::new();
    for (path, action) in left {
        let of_parent = path.parent().and_then(|parent| actions.get(parent));
        if action == Action::Modify || of_parent != Some(&action) {
            let slash = if parents.contains(path) { "/" } else { "" };
            named.push((action, format!("{}{slash}", plain(&path.to_string_lossy()))));
        }
    }
    named
}
