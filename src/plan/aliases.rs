//! Planning for a file with several names (hard links), which a write in place changes together.

use std::collections::{HashMap, HashSet};

use super::draft::Draft;
use crate::model::{PathNoteKind, Reason, RelPath, Step};

/// Adds the other recorded names of each file that is to be written in place, so that the log
/// tells of them too. If one of them must stay as it is, the file is replaced instead.
pub fn write_all_names_or_one(draft: &mut Draft) {
    let mut by_inode: HashMap<Option<u64>, Vec<Step>> = HashMap::new();
    for (path, new) in draft.wanted.iter().filter(|(_, new)| new.aliases() > 0) {
        let step = Step {
            path: path.clone(),
            old: draft.current(path).into_owned(),
            new: new.clone(),
        };
        if step.concerns_aliases() {
            by_inode.entry(step.old.identity()).or_default().push(step);
        }
    }
    note_parted_names(draft, &by_inode);
    if by_inode.is_empty() {
        return;
    }

    let request = draft.request;
    let reversals = request.reversals.iter();
    let decided: HashSet<&RelPath> = reversals.map(|reversal| &reversal.change.path).collect();
    let folds_names = request.workspace.is_some_and(|place| place.folds_names);
    let mut followers = Vec::new();
    let mut parted = HashSet::new();
    for (path, entry) in request.tree.below(RelPath::ROOT) {
        let Some([first, ..]) = by_inode.get(&entry.identity()).map(Vec::as_slice) else {
            continue;
        };
        if *entry != first.old || draft.wanted.contains_key(&path) {
            continue;
        }
        let must_stay = decided.contains(&path)
            || path.is_in_any(request.keep)
            || !path.is_writable(folds_names)
            || request.why_barred(&path).is_some();
        if must_stay {
            parted.insert(entry.identity());
        } else {
            followers.push((path, first.new.clone()));
        }
    }

    for (inode, steps) in &by_inode {
        let has_gained = |step: &Step| step.old.aliases() > step.new.aliases();
        if parted.contains(inode) {
            for Step { path, new, .. } in steps {
                draft
                    .wanted
                    .insert(path.clone(), new.clone().with_aliases(0));
            }
        } else if steps.iter().any(has_gained) {
            // The new name may be there to keep this very version, so it does not follow.
            parted.insert(*inode);
        }
    }
    followers.retain(|(_, new)| !parted.contains(&new.identity()));
    draft.wanted.extend(followers);
}

/// Notes each file with several names that was both renamed and edited, unless another name of it is
/// written `in_place`. It comes back as a new file, which the other names do not share.
fn note_parted_names(draft: &mut Draft, in_place: &HashMap<Option<u64>, Vec<Step>>) {
    let leaving = draft.wanted.keys().map(|path| draft.current(path));
    let shared = leaving.filter(|old| old.aliases() > 0);
    let contents: HashMap<_, _> = shared.map(|old| (old.identity(), old.content())).collect();
    let mut parted = Vec::new();
    for (path, new) in draft.wanted.iter().filter(|(_, new)| new.aliases() > 0) {
        let now = contents.get(&new.identity());
        let was_edited = now.is_some_and(|now| *now != new.content());
        if was_edited && !in_place.contains_key(&new.identity()) {
            parted.push(path.clone());
        }
    }
    for path in parted {
        let text = "it is back, but its other names (hard links) keep the later version";
        draft.add_unprotected(&path, Reason::new(PathNoteKind::Obstructed, text));
    }
}
