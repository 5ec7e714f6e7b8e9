//! The stages of a plan, in order.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::draft::{ByPath, Draft, Plan, PlanRequest, Reversal};
use super::reverse::reverse_path;
use super::structure;
use super::unit::{drop_if_incomplete, keep_copies_of_what_is_left, reverse_unit};
use crate::error::Result;
use crate::model::{
    Caveat, Entry, PathNoteKind, Reason, RelPath, SkipReason, Step, looks_like_a_log,
};

/// Works out the steps that take the reversals back, and what stands in their way.
pub fn plan(request: &PlanRequest) -> Result<Plan> {
    let mut by_path = ByPath::new();
    let mut by_unit = vec![Vec::new(); request.units.len()];
    let mut unit_of = HashMap::new();
    for (index, start) in request.units.iter().enumerate() {
        unit_of.extend(start.parts.keys().map(|part| (part, index)));
    }
    for reversal in request.reversals {
        let path = &reversal.change.path;
        if let Some(&index) = unit_of.get(path) {
            by_unit[index].push(reversal);
        } else if !path.is_in_any(request.keep) {
            by_path.entry(path).or_default().push(reversal);
        }
    }

    let mut draft = Draft {
        request,
        wanted: BTreeMap::new(),
        plan: Plan::default(),
    };
    for (&path, reversals) in &by_path {
        if is_anothers_log(&draft, path, reversals) {
            let text = "a log that some other program writes";
            draft.add_unprotected(path, Reason::new(PathNoteKind::Regenerable, text));
            continue;
        }
        let unknown_start = why_start_is_unknown(&by_path, path);
        if let Some(new) = reverse_path(&mut draft, path, reversals, unknown_start)? {
            draft.want(path, new);
        }
    }
    // Each of these is a set of writes that are made together or not at all.
    let mut wholes = super::carry::carry_edits(&mut draft, &by_path)?;
    for (start, reversals) in request.units.iter().zip(&by_unit) {
        let first_part = start.parts.keys().next();
        let unknown_start = first_part.and_then(|part| why_start_is_unknown(&by_path, part));
        let planned = reverse_unit(&mut draft, start, reversals);
        for (part, new) in &planned {
            match unknown_start {
                Some(why) => draft.add_unprotected(part, why.reason()),
                None => draft.want(part, new.clone()),
            }
        }
        wholes.push(planned);
    }
    leave_changing_logs(&mut draft);
    keep_copies_of_what_is_left(&mut draft);
    drop_needless_rescues(&mut draft, &by_path);
    super::aliases::write_all_names_or_one(&mut draft);
    structure::make_tree(&mut draft);
    while wholes
        .iter()
        .any(|planned| drop_if_incomplete(&mut draft, planned))
    {
        structure::make_tree(&mut draft);
    }

    let mut plan = draft.plan;
    for (path, new) in draft.wanted {
        let old = request.tree.get(&path).into_owned();
        if old != new {
            plan.steps.push(Step { path, old, new });
        }
    }

    Ok(plan)
}

/// Whether `path` is a log that has only grown, and not through the calls alone.
fn is_anothers_log(draft: &Draft, path: &RelPath, reversals: &[&Reversal]) -> bool {
    let is_log = [".log", ".out"]
        .iter()
        .any(|ending| path.name().ends_with(ending.as_bytes()));
    let has_grown = |Reversal { change, .. }: &&Reversal| {
        let is_unasked = change.call.is_some() && !change.declared && !change.named;
        is_unasked && change.before.is_file() && change.before.size() < change.after.size()
    };
    let last_size = reversals.last().and_then(|last| last.change.after.size());
    let has_other_writer = draft.current(path).size() > last_size
        || reversals.iter().any(|reversal| reversal.doubt.is_some());
    is_log && reversals.iter().all(has_grown) && has_other_writer
}

/// Leaves the protected logs and caches that have gone on changing, so that they are no conflicts.
fn leave_changing_logs(draft: &mut Draft) {
    let Some(workspace) = draft.request.workspace else {
        return;
    };
    let mut may_be_left: BTreeMap<&RelPath, bool> = BTreeMap::new();
    for Reversal { change, .. } in draft.request.reversals {
        let path = &change.path;
        if workspace.protected.contains(path) && draft.plan.conflicts.contains_key(path) {
            let was_meant = change.declared || change.named;
            *may_be_left.entry(path).or_insert(true) &=
                looks_like_a_log(&path.to_string()) && !was_meant;
        }
    }
    for (path, may_be_left) in may_be_left {
        if may_be_left && !draft.wanted.contains_key(path) {
            draft.plan.conflicts.remove(path);
            let text = "a log or a cache that has changed since";
            draft.add_unprotected(path, Reason::new(PathNoteKind::Regenerable, text));
        }
    }
}

/// Why `path` was not recorded before its first change. That includes lying in a folder that was
/// not recorded, even if the first change says that the path was absent.
fn why_start_is_unknown(by_path: &ByPath, path: &RelPath) -> Option<SkipReason> {
    let first_state = |path: &RelPath| Some(&by_path.get(path)?.first()?.change.before);
    if let Some(why) = first_state(path).and_then(Entry::why_skipped) {
        return Some(why);
    }
    path.ancestors()
        .find_map(|folder| first_state(&folder)?.unlisted_child().why_skipped())
}

/// Leaves out the only copies that need not be brought back.
///
/// After `mv .env a` and `rm a`, where `.env` is not recorded, undo brings back `a`: it is all there
/// is of `.env`. It need not after `mv a b`, since `b` stays, nor after `mv a .env`.
fn drop_needless_rescues(draft: &mut Draft, by_path: &ByPath) {
    let is_only_copy = |path: &RelPath| {
        let mut reversals = by_path.get(path).into_iter().flatten();
        reversals.any(|reversal| reversal.change.caveat == Some(Caveat::OnlyCopy))
    };
    let (copies, originals): (Vec<_>, Vec<_>) = draft
        .plan
        .unprotected
        .keys()
        .cloned()
        .partition(is_only_copy);
    // All folders count as alike here.
    let content_of =
        |entry: &Entry| (entry.is_folder() || entry.is_file()).then(|| entry.content());
    let at_originals: HashSet<_> = originals
        .iter()
        .filter_map(|original| content_of(&draft.outcome(original)))
        .collect();
    let still_there: HashSet<u64> = copies
        .iter()
        .filter_map(|path| draft.current(path).identity())
        .collect();
    let mut rescued_contents = HashSet::new();
    for path in &copies {
        let Some(rescued) = draft.wanted.get(path) else {
            continue;
        };
        let is_back = content_of(rescued).is_some_and(|rescued| at_originals.contains(&rescued));
        let has_moved_on = rescued
            .identity()
            .is_some_and(|inode| still_there.contains(&inode));
        if !draft.current(path).is_absent() {
            continue;
        }
        let inode_and_content = rescued
            .content()
            .map(|content| (rescued.identity(), content));
        let is_second = inode_and_content.is_some_and(|both| !rescued_contents.insert(both));
        if is_back || has_moved_on || is_second {
            draft.wanted.remove(path);
            draft.plan.unprotected.remove(path);
        }
    }
}
