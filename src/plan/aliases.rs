//! Planning for a file with several names (hard links), which a write in place changes together.

use std::collections::{HashMap, HashSet};

use super::draft::Draft;
use crate::model::{RelPath, Step};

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
