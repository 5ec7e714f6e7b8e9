//! Planning the writes in the recorded workspace: feeding the pure planner with what is there now.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::choose::Operation;
use super::units;
use crate::apply::UseFinder;
use crate::changes::Changes;
use crate::error::Result;
use crate::home::Location;
use crate::log::event::JobRecord;
use crate::model::{Content, ObjectId, PathNoteKind, Reason, RelPath, Step, Tree};
use crate::plan::{self, OnConflict, Plan, PlanRequest, Reversal, UnitStart, Workspace};
use crate::protocol::rewind::Choices;
use crate::record::capture::observe_forcing;
use crate::record::jobs;
use crate::scan::Reach;
use crate::transaction::{Reader, Transaction};

const READ: u16 = 0o4;
const SET_GROUP: u16 = 0o2000;

/// The paths whose current state a plan for these reversals depends on.
pub fn concerned_paths(reversals: &[Reversal]) -> BTreeSet<RelPath> {
    let mut paths = BTreeSet::new();
    for Reversal { change, .. } in reversals {
        // What the turns left unrecorded is left alone, so there is no need to read it.
        if change.after.is_skipped() && !change.outgrows_the_store() {
            paths.remove(&change.path);
        } else {
            paths.insert(change.path.clone());
        }
    }
    paths
}

/// Plans the writes that take back these of the operation's files, apart from those at or below `keep`.
pub fn plan(
    transaction: &mut Transaction,
    operation: &Operation,
    reversals: &[Reversal],
    choices: &Choices,
    keep: &[RelPath],
    stopping: &[JobRecord],
) -> Result<Changes> {
    let location = transaction.location();
    let users = UseFinder {
        disk: location.disk(),
        root: &location.root,
        ending: &|| jobs::pids_to_stop(stopping),
    };
    let mut units = Vec::new();
    if !operation.keep_files {
        units = units::starts(transaction, reversals)?;
        users.mark_units(&mut units);
    }
    // With no file to write and no token to give or check, the files need not be read.
    let mut to_read = BTreeSet::new();
    if !operation.keep_files || choices.dry_run || choices.plan.is_some() {
        to_read = concerned_paths(reversals);
    }
    let on_conflict = choices.on_conflict;
    let mut plan = verified_plan(
        transaction,
        reversals,
        &units,
        users,
        on_conflict,
        keep,
        to_read,
    )?;

    let notes = |reasons: BTreeMap<RelPath, Reason>| -> Vec<_> {
        reasons
            .iter()
            .map(|(path, reason)| reason.at(path))
            .collect()
    };
    let conflicts = notes(plan.conflicts);
    plan.clashes
        .retain(|clash| conflicts.iter().any(|note| note.path == clash.path));
    Ok(Changes {
        steps: plan.steps,
        merged: plan.merged,
        conflicts,
        clashes: plan.clashes,
        unprotected: notes(plan.unprotected),
        ..Changes::default()
    })
}

/// Returns a plan for which three things are sure: each path that it writes has just been read and
/// stored, it may be written now, and each version that it writes can be read back.
///
/// It starts by reading the `forced` paths. If the plan then writes others, or breaks one of the
/// other two, it is made again with that knowledge.
fn verified_plan(
    transaction: &mut Transaction,
    reversals: &[Reversal],
    units: &[UnitStart],
    users: UseFinder,
    on_conflict: OnConflict,
    keep: &[RelPath],
    mut forced: BTreeSet<RelPath>,
) -> Result<Plan> {
    let (disk, root) = (transaction.location().disk(), &transaction.location().root);
    let folds_names = disk.folds_names(root);
    // Where names fold, a new file elsewhere in a folder may have taken one of these names.
    let reach = if folds_names {
        Reach::Changed
    } else {
        Reach::Forced
    };
    let mut lost = HashSet::new();
    let mut barred = BTreeMap::new();
    let mut paths_read = 0;
    loop {
        if forced.len() > paths_read {
            observe_forcing(transaction, reach, &forced)?;
            paths_read = forced.len();
        }
        let reader = transaction.reader();
        let workspace = Workspace {
            lost: &lost,
            barred: &barred,
            protected: reader.scanner.wider_paths(),
            folds_names,
            folds_case: disk.folds_case(root),
        };
        let plan = plan::plan(&PlanRequest {
            reversals,
            units,
            tree: reader.tree().unwrap_or(&Tree::default()),
            read: &|content| reader.store.read(&content.id, content.size),
            on_conflict,
            keep,
            workspace: Some(workspace),
        })?;
        forced.extend(plan.steps.iter().map(|step| step.path.clone()));
        let newly_lost = lost_versions(reader, &plan)?;
        let barred_before = barred.len();
        barred.extend(forbidden_steps(reader.location, &plan));
        // Only the last plan is worth that look, and it has read all that it writes.
        if forced.len() == paths_read {
            barred.extend(users.files(&plan.replaced_files()));
        }
        if forced.len() == paths_read && newly_lost.is_empty() && barred.len() == barred_before {
            return Ok(plan);
        }
        lost.extend(newly_lost);
    }
}

/// The paths of the steps that this user may not take, each with the reason.
fn forbidden_steps(location: &Location, plan: &Plan) -> Vec<(RelPath, Reason)> {
    let forbid = |step: &Step| {
        let reason = Reason::new(PathNoteKind::NotPermitted, why_forbidden(location, step)?);
        Some((step.path.clone(), reason))
    };
    let forbidden = location.disk().map(&plan.steps, 64, forbid);
    forbidden.into_iter().flatten().collect()
}

fn why_forbidden(location: &Location, step: &Step) -> Option<&'static str> {
    if step.keeps_folder() {
        return None;
    }
    let disk = location.disk();
    let path = step.path.under(&location.root);
    if let Some(why) = disk.why_unchangeable(&path) {
        return Some(why);
    }
    // If its group cannot be set, a new entry gets this user's, and that group gets its rights.
    let (mode, (_, group)) = (step.new.mode()?, step.new.owner()?);
    let favours_group = (mode >> 3) & !mode & READ != 0;
    let inherits_group = || {
        let folder = disk.stat(path.parent()?).ok()??;
        Some(folder.gid == group && folder.mode & SET_GROUP != 0)
    };
    (favours_group && !disk.may_set_group(group) && inherits_group() != Some(true))
        .then_some("only its group may read it, and you cannot give it to that group")
}

/// The versions that the plan writes, and that the store cannot give back.
fn lost_versions(reader: Reader, plan: &Plan) -> Result<Vec<ObjectId>> {
    let written = plan.steps.iter().filter_map(|step| step.new.content());
    let needed: Vec<Content> = written
        .filter(|content| !plan.merged.contains_key(&content.id))
        .collect();
    let store = reader.store;
    let checks = reader
        .disk()
        .map(&needed, 8, |content| store.prefetch(*content));
    let mut lost = Vec::new();
    for (content, is_intact) in needed.iter().zip(checks) {
        if !is_intact? {
            lost.push(content.id);
        }
    }
    Ok(lost)
}
