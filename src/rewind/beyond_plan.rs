//! Planning the writes at targets beyond the known tree, by the same rules as those within it.
//!
//! Here a path starts at the top of the file system.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::databases;
use crate::apply::{AreaDraft, Drafted, Inspector};
use crate::error::{ErrorKind, Result};
use crate::history::{NetChanges, OutsideReversals};
use crate::home::Location;
use crate::log::beyond::{Beyond, is_targeted, shown};
use crate::model::{
    Change, Content, Entry, Notice, PathNote, PathNoteKind, Reason, RelPath, SkipReason, Step,
    Tree, sqlite,
};
use crate::plan::{self, Database, OnConflict, Plan, PlanRequest, Reversal};
use crate::transaction::Transaction;

#[derive(Default)]
pub struct BeyondPlan {
    pub areas: Vec<Drafted>,
    /// What those write.
    pub written: Option<Beyond>,
    pub conflicts: Vec<PathNote>,
    pub unprotected: Vec<PathNote>,
    pub is_blocked: bool,
    pub notices: Vec<Notice>,
    /// What is at the paths now, for the plan's token.
    pub inputs: Vec<(RelPath, Entry)>,
}

pub struct BeyondRequest<'a> {
    pub work: &'a OutsideReversals,
    pub on_conflict: OnConflict,
    pub keep: &'a [RelPath],
    /// The steps in the known tree, which may bring a folder that is needed here.
    pub main_steps: &'a [Step],
    /// Files that the reversals have made may be deleted, as when turnback made them.
    pub deletes: bool,
}

pub fn plan(transaction: &Transaction, request: &BeyondRequest) -> Result<BeyondPlan> {
    if request.work.reversals.is_empty() {
        return Ok(BeyondPlan::default());
    }
    let location = transaction.location();
    let root = location.root_from_top();
    let (reversals, new_paths) = without_new_paths(request);
    let databases = find_databases(transaction, &reversals)?;
    let parts = databases.iter().flat_map(|database| database.starts.keys());
    let current = look(
        location,
        reversals
            .iter()
            .map(|reversal| &reversal.change.path)
            .chain(parts),
        request.main_steps,
    )?;
    let mut tree = Tree::default();
    tree.set_all(&current);

    let places: HashMap<Content, &RelPath> = current
        .iter()
        .filter_map(|(path, entry)| Some((entry.content()?, path)))
        .collect();
    let read = |content: Content| match places.get(&content) {
        Some(path) => Ok(location
            .disk()
            .read(&path.under(location.top()), content.size)?),
        None => transaction.store().read(&content.id, content.size),
    };
    let mut plan = plan::plan(&PlanRequest {
        reversals: &reversals,
        tree: &tree,
        databases: &databases,
        read: &read,
        on_conflict: request.on_conflict,
        keep: request.keep,
        lost: &HashSet::new(),
        barred: &BTreeMap::new(),
        wider: &HashSet::new(),
        folds_names: false,
        folds_case: false,
        writes_git_data: true,
    })?;
    let new = Reason::new(
        PathNoteKind::Outside,
        "it is new and not in the recorded workspace, so undo leaves it",
    );
    plan.unprotected
        .extend(new_paths.into_iter().map(|path| (path, new.clone())));

    let mut result = BeyondPlan::default();
    let changes = draft_areas(
        transaction,
        &mut plan,
        &request.work.targets,
        &mut result.areas,
    )?;
    result.written = (!changes.is_empty()).then(|| Beyond {
        root: root.clone(),
        targets: request.work.targets.clone(),
        changes,
        ..Beyond::default()
    });
    let notes = |reasons: &BTreeMap<RelPath, Reason>| {
        reasons
            .iter()
            .map(|(path, reason)| reason.at(&shown(&root, path)))
            .collect()
    };
    result.conflicts = notes(&plan.conflicts);
    result.unprotected = notes(&plan.unprotected);
    result.is_blocked = plan.is_blocked(request.on_conflict);
    result.inputs = current
        .into_iter()
        .filter(|(_, entry)| !entry.is_skipped())
        .collect();
    Ok(result)
}

/// Takes out the paths that were not there before, and returns those that still are.
fn without_new_paths(request: &BeyondRequest) -> (Vec<Reversal>, Vec<RelPath>) {
    let mut reversals = request.work.reversals.clone();
    if request.deletes {
        return (reversals, Vec::new());
    }
    let mut net = NetChanges::default();
    let mut was_there = HashMap::new();
    for Reversal { change, .. } in &request.work.reversals {
        net.add(change);
        was_there
            .entry(&change.path)
            .or_insert(!change.before.is_absent());
    }
    // A new part of an older database must go with the rest.
    let is_new = |path: &RelPath| {
        was_there.get(path) == Some(&false)
            && was_there.get(&sqlite::main_file(path)) != Some(&true)
    };
    reversals.retain(|reversal| !is_new(&reversal.change.path));
    let staying = net
        .changes()
        .filter(|change| is_new(&change.path) && !change.after.is_absent());
    (
        reversals,
        staying.map(|change| change.path.clone()).collect(),
    )
}

fn find_databases(transaction: &Transaction, reversals: &[Reversal]) -> Result<Vec<Database>> {
    let location = transaction.location();
    let changes = || reversals.iter().map(|reversal| &reversal.change);
    let mains = databases::among(transaction, changes())?;
    let mut in_use = databases::find_users(location.disk(), location.top(), &mains, &[]);
    let start_of = |part: RelPath| {
        let first = changes().find(|change| change.path == part);
        (
            part,
            first
                .map(|change| change.before.clone())
                .unwrap_or_default(),
        )
    };
    let describe = |main: &RelPath| Database {
        starts: sqlite::parts(main).into_iter().map(start_of).collect(),
        in_use: in_use.remove(main),
    };
    Ok(mains.iter().map(describe).collect())
}

/// What is at the `paths` and above them, and the names in those that are folders.
fn look<'a>(
    location: &Location,
    paths: impl Iterator<Item = &'a RelPath>,
    main_steps: &[Step],
) -> Result<BTreeMap<RelPath, Entry>> {
    let (disk, top) = (location.disk(), location.top());
    let inspector = Inspector { disk, root: top };
    let paths: BTreeSet<&RelPath> = paths.collect();
    let mut current = BTreeMap::new();
    for path in paths
        .iter()
        .flat_map(|path| path.ancestors().chain([(*path).clone()]))
    {
        if current.contains_key(&path) {
            continue;
        }
        let entry = inspector.any_entry(&path)?;
        if entry.is_folder() && paths.contains(&path) {
            let inside = disk.list(&path.under(top))?;
            let others = inside
                .iter()
                .filter_map(|place| RelPath::within(top, place))
                .filter(|inner| !paths.contains(inner));
            let is_on_the_way = |inner: &RelPath| {
                paths
                    .range::<&RelPath, _>(&inner..)
                    .any(|path| inner.covers(path))
            };
            current.extend(
                others
                    .filter(|inner| !is_on_the_way(inner))
                    .map(|inner| (inner, Entry::unknown(SkipReason::Outside))),
            );
        }
        current.insert(path, entry);
    }
    let root = location.root_from_top();
    for step in main_steps.iter().filter(|step| step.new.is_folder()) {
        current
            .entry(root.join(step.path.as_bytes()))
            .and_modify(|entry| entry.clone_from(&step.new));
    }
    Ok(current)
}

/// Groups the steps by the nearest folder that they leave alone. Returns the changes of the groups
/// that can be written. The others become conflicts.
fn draft_areas(
    transaction: &Transaction,
    plan: &mut Plan,
    targets: &BTreeSet<RelPath>,
    areas: &mut Vec<Drafted>,
) -> Result<Vec<Change>> {
    let location = transaction.location();
    let steps = std::mem::take(&mut plan.steps);
    let written: HashSet<&RelPath> = steps.iter().map(|step| &step.path).collect();
    let mut groups: BTreeMap<RelPath, Vec<&Step>> = BTreeMap::new();
    for step in &steps {
        let outermost = step
            .path
            .ancestors()
            .filter(|folder| written.contains(folder))
            .last();
        groups
            .entry(outermost.unwrap_or(step.path.clone()).parent())
            .or_default()
            .push(step);
    }
    let mut changes = Vec::new();
    for (base, steps) in groups {
        let first = &steps[0].path;
        if !steps.iter().all(|step| is_targeted(targets, &step.path)) {
            let reason = Reason::new(
                PathNoteKind::NotPermitted,
                "it is gone, and no call named it; make this folder first",
            );
            plan.conflicts.insert(first.clone(), reason);
            continue;
        }
        let mut draft =
            AreaDraft::new(location.disk(), &location.root, &base.under(location.top()));
        draft.may_follow_files();
        let fill = || {
            for step in &steps {
                let path = RelPath::new(step.path.relative_to(&base)).unwrap_or_default();
                let merged = step
                    .new
                    .content()
                    .and_then(|content| plan.merged.get(&content.id));
                draft.take_step(&path, step, merged)?;
            }
            draft.finish()
        };
        let (kind, text) = match fill() {
            Ok(area) if area.has_its_versions(transaction.store())? => {
                areas.push(area);
                changes.extend(steps.iter().map(|step| {
                    Change::new(step.path.clone(), step.old.clone(), step.new.clone())
                }));
                continue;
            }
            Ok(_) => (
                PathNoteKind::VersionLost,
                "a stored version is missing or damaged".into(),
            ),
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                (PathNoteKind::NotPermitted, error.to_string())
            }
            Err(error) => return Err(error),
        };
        plan.conflicts
            .insert(first.clone(), Reason::new(kind, text));
    }
    Ok(changes)
}
