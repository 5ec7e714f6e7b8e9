//! Planning the writes at targets outside the known tree, by the same rules as those within it.
//!
//! The planner's root is the top of the file system here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::save::unit_finder;
use crate::apply::{AreaDraft, DraftError, DraftResult, Drafted, Inspector, UseFinder};
use crate::changes::Changes;
use crate::disk::Walk;
use crate::error::Result;
use crate::history::{NetChanges, OutsideReversals};
use crate::home::Location;
use crate::log::outside::{Outside, is_targeted, shown};
use crate::model::unit::Units;
use crate::model::{
    AbsPath, Change, Content, Entry, PathNoteKind, Reason, RelPath, SkipReason, Step, Tree,
};
use crate::plan::{self, OnConflict, Plan, PlanRequest, Reversal, UnitStart};
use crate::store::Store;

/// No more entries of one unit are looked for. The rest count as not recorded.
const MAX_PARTS: usize = 100_000;

pub struct Request<'a> {
    pub location: &'a Location,
    pub store: &'a Store,
    pub work: &'a OutsideReversals,
    pub on_conflict: OnConflict,
    /// Paths to leave as they are, with everything below them.
    pub keep: &'a [AbsPath],
    /// The steps in the known tree, which may bring a folder that is needed here.
    pub steps_inside: &'a [Step],
    /// The processes that are about to be stopped.
    pub ending: &'a dyn Fn() -> Vec<u32>,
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
    let changes = request
        .work
        .reversals
        .iter()
        .map(|reversal| &reversal.change);
    let units = unit_finder(location, request.store).among(changes)?;
    let (reversals, new_paths) = without_new_paths(request, &units);
    let users = UseFinder {
        disk: location.disk(),
        root: location.top(),
        ending: request.ending,
    };
    let mut starts = unit_starts(location, &units, &reversals);
    users.mark_units(&mut starts);
    let parts = starts.iter().flat_map(|start| start.parts.keys());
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
    let mut changes = Changes::default();
    // What turns out to be unwritable is kept in the next plan, and so is the rest of its unit.
    let mut barred: BTreeMap<RelPath, Reason> = BTreeMap::new();
    let (mut plan, written) = loop {
        let keep = request.keep.iter().map(AbsPath::below_top);
        let mut plan = plan::plan(&PlanRequest {
            reversals: &reversals,
            tree: &tree,
            units: &starts,
            read: &read,
            on_conflict: request.on_conflict,
            keep: &keep.chain(barred.keys()).cloned().collect::<Vec<_>>(),
            workspace: None,
        })?;
        let barred_before = barred.len();
        barred.extend(users.files(&plan.replaced_files()));
        let mut conflicts = std::mem::take(&mut plan.conflicts);
        changes.areas.clear();
        let written = draft_areas(request, &mut plan, &mut changes.areas)?;
        let refused = plan.conflicts.clone().into_iter();
        barred.extend(refused.filter(|(path, _)| units.of(path).is_some()));
        if barred.len() == barred_before {
            conflicts.extend(plan.conflicts.into_iter().chain(barred));
            break (Plan { conflicts, ..plan }, written);
        }
    };
    let new = Reason::new(
        PathNoteKind::Outside,
        "it is new and not in the recorded workspace, so undo leaves it",
    );
    plan.unprotected
        .extend(new_paths.into_iter().map(|path| (path, new.clone())));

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
fn without_new_paths(request: &Request, units: &Units) -> (Vec<Reversal>, Vec<RelPath>) {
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
    // A new part of an older unit must go with the rest.
    let older = was_there.iter().filter(|(_, was_there)| **was_there);
    let older = older.filter_map(|(path, _)| Some(&units.of(path)?.path));
    let older: HashSet<_> = older.collect();
    let is_new = |path: &RelPath| {
        was_there.get(path) == Some(&false)
            && units
                .of(path)
                .is_none_or(|unit| !older.contains(&unit.path))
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

/// The state that each unit goes back to. When one part changes, each that exists is logged, so any
/// other was absent.
fn unit_starts(location: &Location, units: &Units, reversals: &[Reversal]) -> Vec<UnitStart> {
    let (disk, top) = (location.disk(), location.top());
    let mut starts = Vec::new();
    for unit in units.iter() {
        let mut parts = BTreeMap::new();
        for Reversal { change, .. } in reversals {
            if unit.contains(&change.path) {
                let start = || change.before.clone();
                parts.entry(change.path.clone()).or_insert_with(start);
            }
        }
        if parts.is_empty() {
            continue;
        }
        for place in unit.places() {
            let mut walk = Walk::new(disk, &place.under(top), MAX_PARTS);
            while let Some(next) = walk.next() {
                let Ok((place, stat)) = next else { continue };
                let part = RelPath::within(top, &place).filter(|part| unit.contains(part));
                if stat.is_folder() && (part.is_some() || place == unit.path.under(top)) {
                    // What cannot be listed here fails the look at it later.
                    let _ = walk.enter(&place);
                }
                if let Some(part) = part {
                    parts.entry(part).or_default();
                }
            }
            if unit.contains(&place) {
                parts.entry(place).or_default();
            }
        }
        starts.push(UnitStart::new(unit, parts));
    }
    starts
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
