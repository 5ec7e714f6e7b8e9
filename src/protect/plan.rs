//! Planning the writes at targets outside the known tree, by the same rules as those within it.
//!
//! The planner's root is the top of the file system here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use crate::apply::{AreaDraft, DatabaseFinder, DraftError, DraftResult, Drafted, Inspector};
use crate::changes::Changes;
use crate::error::Result;
use crate::history::{NetChanges, OutsideReversals};
use crate::home::Location;
use crate::log::outside::{Outside, is_targeted, shown};
use crate::model::{
    AbsPath, Change, Content, Entry, PathNoteKind, Reason, RelPath, SkipReason, Step, Tree, sqlite,
};
use crate::plan::{self, Database, OnConflict, Plan, PlanRequest, Reversal};
use crate::store::Store;

pub struct Request<'a> {
    pub location: &'a Location,
    pub store: &'a Store,
    pub work: &'a OutsideReversals,
    pub on_conflict: OnConflict,
    /// Paths to leave as they are, with everything below them.
    pub keep: &'a [AbsPath],
    /// The steps in the known tree, which may bring a folder that is needed here.
    pub steps_inside: &'a [Step],
    /// Files that the work has made may be deleted, since turnback itself made them.
    pub deletes: bool,
}

/// Plans the writes that take the work back, and says what stands in their way.
pub fn plan(request: &Request) -> Result<Changes> {
    if request.work.reversals.is_empty() {
        return Ok(Changes::default());
    }
    let location = request.location;
    let root = location.root_from_top();
    let (reversals, new_paths) = without_new_paths(request);
    let databases = find_databases(request, &reversals)?;
    let parts = databases.iter().flat_map(|database| database.starts.keys());
    let paths = reversals.iter().map(|reversal| &reversal.change.path);
    let current = look(location, paths.chain(parts), request.steps_inside)?;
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
        None => request.store.read(&content.id, content.size),
    };
    let keep = request.keep.iter().map(|path| path.below_top().clone());
    let mut plan = plan::plan(&PlanRequest {
        reversals: &reversals,
        tree: &tree,
        databases: &databases,
        read: &read,
        on_conflict: request.on_conflict,
        keep: &keep.collect::<Vec<_>>(),
        workspace: None,
    })?;
    let new = Reason::new(
        PathNoteKind::Outside,
        "it is new and not in the recorded workspace, so undo leaves it",
    );
    plan.unprotected
        .extend(new_paths.into_iter().map(|path| (path, new.clone())));

    let mut changes = Changes::default();
    let written = draft_areas(request, &mut plan, &mut changes.areas)?;
    changes.applied.outside = (!written.is_empty()).then(|| Outside {
        root: root.clone(),
        targets: request.work.targets.clone(),
        changes: written,
        ..Outside::default()
    });
    let notes = |reasons: &BTreeMap<RelPath, Reason>| {
        reasons
            .iter()
            .map(|(path, reason)| reason.at(&shown(&root, path)))
            .collect()
    };
    changes.conflicts = notes(&plan.conflicts);
    changes.unprotected = notes(&plan.unprotected);
    changes.found_outside = current
        .into_iter()
        .filter(|(_, entry)| !entry.is_skipped())
        .collect();
    Ok(changes)
}

/// The reversals without those of new paths, which undo leaves, and the new paths that are there.
fn without_new_paths(request: &Request) -> (Vec<Reversal>, Vec<RelPath>) {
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

fn find_databases(request: &Request, reversals: &[Reversal]) -> Result<Vec<Database>> {
    let finder = DatabaseFinder {
        disk: request.location.disk(),
        store: request.store,
        root: request.location.top(),
    };
    let changes = || reversals.iter().map(|reversal| &reversal.change);
    // When one part changes, each that exists is logged.
    let start_of = |part: &RelPath| {
        let first = changes().find(|change| change.path == *part);
        first.map_or(Entry::Absent, |change| change.before.clone())
    };
    Ok(finder.describe(&finder.among(changes())?, start_of, &[]))
}

/// What is at the `paths` and above them, and the names in those that are folders.
fn look<'a>(
    location: &Location,
    paths: impl Iterator<Item = &'a RelPath>,
    steps_inside: &[Step],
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
    for step in steps_inside.iter().filter(|step| step.new.is_folder()) {
        current
            .entry(root.join(&step.path).below_top().clone())
            .and_modify(|entry| entry.clone_from(&step.new));
    }
    Ok(current)
}

/// Groups the steps by the nearest folder that they leave alone. Returns the changes of the groups
/// that can be written. The others become conflicts.
fn draft_areas(
    request: &Request,
    plan: &mut Plan,
    areas: &mut Vec<Drafted>,
) -> Result<Vec<Change>> {
    let (location, targets) = (request.location, &request.work.targets);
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
        let fill = || -> DraftResult<Drafted> {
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
            Ok(area) if area.has_its_versions(request.store)? => {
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
            Err(DraftError::Refusal(why)) => (PathNoteKind::NotPermitted, why),
            Err(DraftError::Failure(error)) => return Err(error),
        };
        plan.conflicts
            .insert(first.clone(), Reason::new(kind, text));
    }
    Ok(changes)
}
