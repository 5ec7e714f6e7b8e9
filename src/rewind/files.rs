//! Planning the writes in the recorded workspace: feeding the pure planner with what is there now.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::choose::{Operation, Record};
use super::{moves, units};
use crate::apply::UseFinder;
use crate::changes::{Changes, Renaming};
use crate::error::Result;
use crate::home::Location;
use crate::log::event::JobRecord;
use crate::model::{Content, ObjectId, PathNoteKind, Reason, RelPath, Step, Tree};
use crate::plan::{self, OnConflict, Parked, Plan, PlanRequest, Reversal, UnitStart, Workspace};
use crate::protocol::rewind::Choices;
use crate::record::capture::{observe, observe_forcing};
use crate::record::{baseline, jobs};
use crate::scan::Reach;
use crate::transaction::{Reader, Transaction};

const READ: u16 = 0o4;
const SET_GROUP: u16 = 0o2000;

/// The paths whose current state a plan for these reversals depends on.
pub fn concerned_paths(reversals: &[Reversal]) -> BTreeSet<RelPath> {
    let mut paths = BTreeSet::new();
    for Reversal { change, .. } in reversals {
        // What the turns left unrecorded is left alone, and so is the place of such a file that they
        // removed. To read either would store what may be a secret.
        let is_unrecorded = change.after.is_skipped() && !change.outgrows_the_store();
        if is_unrecorded || change.before.is_skipped() && change.after.is_absent() {
            paths.remove(&change.path);
        } else {
            paths.insert(change.path.clone());
        }
    }
    paths
}

/// What a plan for the files must allow for.
pub struct Limits<'a> {
    /// Paths to leave as they are, with everything below them.
    pub keep: &'a [RelPath],
    /// Places that other plans write in, and which therefore must not move.
    pub planned_elsewhere: Vec<RelPath>,
    /// Each `.git` that the plan for git removes.
    pub leaving: Vec<RelPath>,
    /// The jobs that are about to end.
    pub stopping: &'a [JobRecord],
}

/// Plans the writes that take back these of the operation's files.
pub fn plan(
    transaction: &mut Transaction,
    operation: &Operation,
    reversals: &[Reversal],
    choices: &Choices,
    limits: &Limits,
) -> Result<Changes> {
    baseline::load_tree(transaction)?;
    let location = transaction.location();
    let users = UseFinder {
        disk: location.disk(),
        root: &location.root,
        ending: &|| jobs::pids_to_stop(limits.stopping),
    };
    let mut fixed = [limits.keep, &limits.planned_elsewhere].concat();
    let mut refused = HashSet::new();
    // An undo has just looked at the whole workspace.
    let mut has_looked = matches!(operation.record, Record::Undo(_));
    // Each round that does not end it gives up some renames, whose things are then copied.
    loop {
        let tree = transaction.reader().tree_or_blank();
        let (parked, rest) = plan::park(reversals, tree, &fixed, &refused);
        if !parked.is_empty() && !std::mem::replace(&mut has_looked, true) {
            observe(transaction, Reach::Changed)?;
            continue;
        }

        let mut units = Vec::new();
        if !operation.keep_files {
            let unmoved = moves::not_just_carried(reversals, &rest, &parked);
            units = units::starts(transaction, &unmoved)?;
            users.mark_units(&mut units);
            let tree = transaction.reader().tree_or_blank();
            moves::drop_whole_units(&mut units, &rest, &parked, tree);
        }
        // No part of a unit is renamed without the rest.
        let parts = units.iter().flat_map(|start| start.parts.keys());
        let in_the_way = moves::paths_related(parts, &parked);
        if !in_the_way.is_empty() {
            fixed.extend(in_the_way);
            continue;
        }

        // With no file to write and no token to give or check, the files need not be read.
        let mut to_read = BTreeSet::new();
        if !operation.keep_files || choices.dry_run || choices.plan.is_some() {
            to_read = concerned_paths(&rest);
        }
        let request = Request {
            reversals: &rest,
            parked: &parked,
            units: &units,
            users,
            on_conflict: choices.on_conflict,
            limits,
        };
        let verified = verified_plan(transaction, &request, &to_read)?;
        if verified.unmovable.is_empty() {
            let tree = transaction.reader().tree_or_blank();
            let mut changes = into_changes(verified, &parked, operation, tree);
            if let Some(Renaming { steps, .. }) = &changes.renaming {
                let notes = moves::changed_inside(transaction.reader(), tree, &parked, steps);
                changes.unprotected.extend(notes);
            }
            return Ok(changes);
        }
        refused.extend(verified.unmovable);
    }
}

/// What [`verified_plan`] plans for. Its paths are those that hold while the things are `parked`.
struct Request<'a> {
    reversals: &'a [Reversal],
    parked: &'a Parked,
    units: &'a [UnitStart],
    users: UseFinder<'a>,
    on_conflict: OnConflict,
    limits: &'a Limits<'a>,
}

struct Verified {
    plan: Plan,
    /// What it was planned for, if anything is parked.
    around: Option<Tree>,
    /// The identities of the parked things that cannot be renamed after all.
    unmovable: Vec<u64>,
}

/// Gives the plan the paths that people know: a conflict is named where it is now, and what is not
/// taken back where it will be.
fn into_changes(
    verified: Verified,
    parked: &Parked,
    operation: &Operation,
    tree: &Tree,
) -> Changes {
    let Verified { plan, around, .. } = verified;
    let mut changes = Changes {
        steps: plan.steps,
        merged: plan.merged,
        clashes: plan.clashes,
        ..Changes::default()
    };
    let conflicts = &plan.conflicts;
    let shown_now = |path: &RelPath| (path.to_string(), parked.path_now(path).to_string());
    let names: HashMap<_, _> = conflicts.keys().map(shown_now).collect();
    changes.clashes.retain_mut(|clash| {
        let name = names.get(&clash.path);
        name.map(|name| clash.path.clone_from(name)).is_some()
    });
    for (path, reason) in conflicts {
        changes.conflicts.push(reason.at(&parked.path_now(path)));
    }
    for (path, reason) in &plan.unprotected {
        changes
            .unprotected
            .push(reason.at(&parked.path_after(path)));
    }
    if !operation.keep_files {
        let returned = parked.renames().map(|rename| parked.path_after(&rename.to));
        let returned: HashSet<_> = returned.map(|path| path.to_string()).collect();
        let probed = operation.unrecorded.iter();
        let probed = probed.filter(|note| !returned.contains(&note.path));
        changes.unprotected.extend(probed.cloned());
    }
    if let Some(around) = around {
        let net = parked.net_steps(tree, &changes.steps);
        moves::drop_settled_notes(&mut changes.unprotected, &net, &operation.files);
        changes.renaming = Some(Renaming {
            renames: parked.renames().cloned().collect(),
            moved: moves::describe(parked, &changes.steps),
            steps: std::mem::replace(&mut changes.steps, net),
            tree: around,
        });
    }
    changes
}

/// Returns a plan for which three things are sure: each path that it writes has just been read and
/// stored, it may be written now, and each version that it writes can be read back.
///
/// It starts by reading the paths `to_read`. If the plan then writes others, or breaks one of the
/// other two, it is made again with that knowledge.
fn verified_plan(
    transaction: &mut Transaction,
    request: &Request,
    to_read: &BTreeSet<RelPath>,
) -> Result<Verified> {
    let &Request {
        reversals,
        parked,
        units,
        ..
    } = request;
    // What only moves is not read.
    let to_force = |path: &RelPath| (!parked.is_vacated(path)).then(|| parked.path_now(path));
    let mut forced: BTreeSet<_> = to_read.iter().filter_map(to_force).collect();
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
            leaving: &request.limits.leaving,
            folds_names,
            folds_case: disk.folds_case(root),
        };

        let tree = reader.tree_or_blank();
        let parts = units.iter().flat_map(|start| start.parts.keys());
        let paths = reversals.iter().map(|reversal| &reversal.change.path);
        let around = (!parked.is_empty()).then(|| parked.tree_around(tree, paths.chain(parts)));
        let plan = plan::plan(&PlanRequest {
            reversals,
            units,
            tree: around.as_ref().unwrap_or(tree),
            read: &|content| reader.store.read(&content.id, content.size),
            on_conflict: request.on_conflict,
            keep: request.limits.keep,
            workspace: Some(workspace),
        })?;
        let mut unmovable = Vec::new();
        if let Some(around) = &around {
            unmovable = parked.obstructed(around, &plan.steps, workspace);
            unmovable.extend(moves::unmovable(reader, tree, parked)?);
        }
        forced.extend(plan.steps.iter().filter_map(|step| to_force(&step.path)));
        let newly_lost = lost_versions(reader, &plan)?;
        let barred_before = barred.len();
        barred.extend(forbidden_steps(reader.location, &plan, parked));
        // Only the last plan is worth that look, and it has read all that it writes.
        if forced.len() == paths_read {
            barred.extend(files_in_use(request.users, &plan, parked));
        }
        if forced.len() == paths_read && newly_lost.is_empty() && barred.len() == barred_before {
            return Ok(Verified {
                plan,
                around,
                unmovable,
            });
        }
        lost.extend(newly_lost);
    }
}

/// The files that the plan replaces and that another process uses, each with the reason.
fn files_in_use(users: UseFinder, plan: &Plan, parked: &Parked) -> Vec<(RelPath, Reason)> {
    let replaced = plan.replaced_files();
    let now: Vec<_> = replaced.iter().map(|path| parked.path_now(path)).collect();
    let mut in_use = users.files(&Vec::from_iter(&now));
    let with_reason = |(path, now): (&RelPath, &RelPath)| Some((path.clone(), in_use.remove(now)?));
    replaced
        .into_iter()
        .zip(&now)
        .filter_map(with_reason)
        .collect()
}

/// The paths of the steps that this user may not take, each with the reason.
fn forbidden_steps(location: &Location, plan: &Plan, parked: &Parked) -> Vec<(RelPath, Reason)> {
    let forbid = |step: &Step| {
        let why = why_forbidden(location, step, &parked.path_now(&step.path))?;
        let reason = Reason::new(PathNoteKind::NotPermitted, why);
        Some((step.path.clone(), reason))
    };
    let forbidden = location.disk().map(&plan.steps, 64, forbid);
    forbidden.into_iter().flatten().collect()
}

fn why_forbidden(location: &Location, step: &Step, path: &RelPath) -> Option<&'static str> {
    if step.keeps_folder() {
        return None;
    }
    let disk = location.disk();
    let path = path.under(&location.root);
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
