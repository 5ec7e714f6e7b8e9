//! Making the wanted state a tree: nothing vanishes with its folder, nothing is left without a
//! folder, and no two entries share a name.

use std::collections::{BTreeSet, HashMap};

use super::draft::Draft;
use crate::model::{Entry, PathNoteKind, Reason, RelPath, SkipReason, fold_name, is_by_product};

pub fn make_tree(draft: &mut Draft) {
    let vanishing_folders = wanted_paths(draft, |old, new| old.is_folder() && !new.is_folder());
    // Innermost first, since a folder that stays keeps the one around it.
    for folder in vanishing_folders.iter().rev() {
        keep_if_occupied(draft, folder);
    }
    for path in wanted_paths(draft, |_, new| !new.is_absent()) {
        if !provide_folders(draft, &path) {
            draft.wanted.remove(&path);
        }
    }
    let workspace = draft.request.workspace;
    if workspace.is_some_and(|workspace| workspace.folds_names) {
        resolve_name_clashes(draft);
    }
}

/// The wanted paths whose current and wanted states pass `test`.
fn wanted_paths(draft: &Draft, test: impl Fn(&Entry, &Entry) -> bool) -> Vec<RelPath> {
    let passing = draft
        .wanted
        .iter()
        .filter(|(path, new)| test(&draft.current(path), new));
    passing.map(|(path, _)| path.clone()).collect()
}

fn obstructed(text: impl Into<String>) -> Reason {
    Reason::new(PathNoteKind::Obstructed, text.into())
}

/// Whether overwriting is asked for, and may delete all of these.
fn may_delete<'a>(draft: &Draft, paths: impl IntoIterator<Item = &'a RelPath>) -> bool {
    let must_stay = |path: &RelPath| {
        draft.current(path).is_skipped()
            || path.is_in_any(draft.request.keep)
            || draft.request.why_barred(path).is_some()
            || draft.plan.unprotected.contains_key(path)
    };
    draft.request.overwrites() && !paths.into_iter().any(must_stay)
}

/// Whether `path` is only a by-product of its folder's use, and no reason to keep that.
///
/// An ignored one is read and stored because the plan names it, and the plan is then made again.
fn goes_with_its_folder(draft: &Draft, path: &RelPath) -> bool {
    const MAX_SIZE: u64 = 16 << 20;
    let now = draft.current(path);
    let is_folder = now.is_any_folder();
    let can_be_stored = now.why_skipped() == Some(SkipReason::Ignored)
        && (is_folder || now.size().is_some_and(|size| size <= MAX_SIZE))
        && draft.request.workspace.is_some();
    is_by_product(path, is_folder)
        && (now.is_file() || now.is_folder() || can_be_stored)
        && !path.is_in_any(draft.request.keep)
        && draft.request.why_barred(path).is_none()
        && !draft.plan.conflicts.contains_key(path)
}

/// Keeps a folder that was to go, if something stays in it.
fn keep_if_occupied(draft: &mut Draft, folder: &RelPath) {
    let mut staying = BTreeSet::new();
    let leaving = draft.request.workspace.map_or(&[][..], |it| it.leaving);
    for (path, _) in draft.request.tree.below(folder) {
        if !draft.wanted.contains_key(&path) && !leaving.contains(&path) {
            staying.insert(path);
        }
    }
    let later_paths = draft.wanted.range::<RelPath, _>(folder..).skip(1);
    for (path, new) in
        later_paths.take_while(|(path, _)| path.as_bytes().starts_with(folder.as_bytes()))
    {
        if folder.covers(path) && !new.is_absent() {
            staying.insert(path.clone());
        }
    }
    if staying.iter().all(|path| goes_with_its_folder(draft, path)) {
        for path in staying {
            draft.plan.unprotected.remove(&path);
            draft.wanted.insert(path, Entry::Absent);
        }
        return;
    }
    if draft.outcome(folder).is_file_or_link() {
        draft.add_conflict(
            folder,
            obstructed("the folder now in its place holds other things"),
        );
        if may_delete(draft, &staying) {
            draft
                .wanted
                .extend(staying.into_iter().map(|path| (path, Entry::Absent)));
            return;
        }
        if draft.request.overwrites() {
            let text = "the folder now in its place holds something \
                        that is not recorded, or is to be kept";
            draft.add_unprotected(folder, obstructed(text));
        }
    }
    draft.wanted.remove(folder);
}

/// Sees to it that each ancestor of `path` will be a folder. Returns false if one cannot be.
fn provide_folders(draft: &mut Draft, path: &RelPath) -> bool {
    let Some(owner) = draft.wanted.get(path).and_then(Entry::owner) else {
        return true;
    };
    let mut missing = Vec::new();
    for folder in path.ancestors() {
        let state = draft.outcome(&folder).into_owned();
        if state.is_folder() {
            break;
        }
        if let Some(why) = state.why_skipped() {
            draft.add_unprotected(path, why.reason());
            return false;
        }
        if let Some(reason) = draft.request.why_barred(&folder) {
            draft.plan.conflicts.insert(path.clone(), reason.clone());
            return false;
        }
        if state.is_file_or_link() {
            draft.add_conflict(path, obstructed(format!("{folder} is no longer a folder")));
            if !draft.request.overwrites() || draft.plan.unprotected.contains_key(&folder) {
                return false;
            }
        }
        missing.push(folder);
    }
    for folder in missing {
        // It is made as the turns saw it, so that a private folder does not come back open to all.
        let changes = draft
            .request
            .reversals
            .iter()
            .map(|reversal| &reversal.change);
        let seen = changes
            .filter(|change| change.path == folder)
            .flat_map(|change| [&change.before, &change.after])
            .find(|state| state.is_folder());
        let entry = seen.cloned().unwrap_or(Entry::folder(0o755, owner));
        draft.wanted.insert(folder, entry);
    }
    true
}

/// Where `a` and `A` are one name, a new entry cannot be put beside another form of its name.
fn resolve_name_clashes(draft: &mut Draft) {
    let workspace = draft.request.workspace;
    let folds_case = workspace.is_some_and(|workspace| workspace.folds_case);
    let folded = |path: &RelPath| (path.parent(), fold_name(path.name(), folds_case));
    let new_paths = wanted_paths(draft, |old, new| old.is_absent() && !new.is_absent());
    let mut taken = HashMap::new();
    for folder in new_paths
        .iter()
        .map(RelPath::parent)
        .collect::<BTreeSet<_>>()
    {
        for (name, _) in draft.request.tree.children(&folder) {
            let neighbour = folder.join(name);
            if !draft.outcome(&neighbour).is_absent() {
                taken.insert(folded(&neighbour), neighbour);
            }
        }
    }
    for path in new_paths {
        // It may have gone with a folder that lost its name.
        if !draft.wanted.contains_key(&path) {
            continue;
        }
        match taken.get(&folded(&path)) {
            Some(holder) => resolve_name_clash(draft, &path, holder),
            None => {
                taken.insert(folded(&path), path);
            }
        }
    }
}

/// Drops the new entry `path`, or deletes the `holder` of its name.
fn resolve_name_clash(draft: &mut Draft, path: &RelPath, holder: &RelPath) {
    draft.add_conflict(path, obstructed(format!("{holder} has taken its name")));
    let mut in_the_way = vec![holder.clone()];
    in_the_way.extend(draft.request.tree.below(holder).map(|(below, _)| below));
    if may_delete(draft, &in_the_way) {
        draft.wanted.retain(|other, _| !holder.covers(other));
        draft
            .wanted
            .extend(in_the_way.into_iter().map(|path| (path, Entry::Absent)));
        return;
    }
    draft.wanted.retain(|other, _| !path.covers(other));
    if draft.request.overwrites() {
        let text = "its name is taken by something that is not recorded, or is to be kept";
        draft.add_unprotected(path, obstructed(text));
    }
}
