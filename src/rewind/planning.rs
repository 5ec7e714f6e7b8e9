//! Feeding the pure plan with what is on the disk now, and the token that stands for a plan.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::Serialize;

use crate::error::Result;
use crate::home::Location;
use crate::model::{
    Content, Entry, GitChoice, ObjectId, PathNoteKind, Reason, RelPath, Step, Tree,
};
use crate::plan::{self, Database, OnConflict, Plan, PlanRequest, Reversal};
use crate::record::capture::observe_forcing;
use crate::scan::Reach;
use crate::transaction::Transaction;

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

/// Returns a plan for which three things are sure: each path that it writes has just been read and
/// stored, this user may write there, and each version that it writes can be read back.
///
/// It starts by reading the `forced` paths. If the plan then writes others, or breaks one of the
/// other two, it is made again with that knowledge.
pub fn verified_plan(
    transaction: &mut Transaction,
    reversals: &[Reversal],
    databases: &[Database],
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
        let plan = plan::plan(&PlanRequest {
            reversals,
            databases,
            tree: transaction.tree().unwrap_or(&Tree::default()),
            read: &|content| transaction.store().read(&content.id, content.size),
            on_conflict,
            keep,
            lost: &lost,
            barred: &barred,
            wider: transaction.reader().scanner.wider_paths(),
            folds_names,
            folds_case: disk.folds_case(root),
            writes_git_data: false,
        })?;
        forced.extend(plan.steps.iter().map(|step| step.path.clone()));
        let newly_lost = lost_versions(transaction, &plan)?;
        let barred_before = barred.len();
        barred.extend(forbidden_steps(transaction.location(), &plan));
        if forced.len() == paths_read && newly_lost.is_empty() && barred.len() == barred_before {
            return Ok(plan);
        }
        lost.extend(newly_lost);
    }
}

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

fn lost_versions(transaction: &Transaction, plan: &Plan) -> Result<Vec<ObjectId>> {
    let written = plan.steps.iter().filter_map(|step| step.new.content());
    let needed: Vec<Content> = written
        .filter(|content| !plan.merged.contains_key(&content.id))
        .collect();
    let store = transaction.store();
    let checks = transaction
        .location()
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

/// A hash of all that a plan depends on, apart from the person's choices.
#[derive(Clone)]
pub struct PlanInputs(blake3::Hasher);

impl PlanInputs {
    /// `subject` says which operation this is, and on what.
    pub fn new(
        subject: &str,
        reversals: &[Reversal],
        concerned: &BTreeSet<RelPath>,
        tree: &Tree,
    ) -> Self {
        let mut inputs = Self(blake3::Hasher::new());
        inputs.add(subject);
        for Reversal { change, doubt, .. } in reversals {
            // A change that is in doubt must hash differently from one that is not.
            let entry = if doubt.is_some() {
                &change.after
            } else {
                &change.before
            };
            inputs.add_entry(&change.path, entry);
        }
        for path in concerned {
            let entry = tree.get(path);
            inputs.add_entry(path, &entry);
            // What a folder holds decides whether it can go. The outermost folder covers the rest.
            if entry.is_folder() && !path.ancestors().any(|above| concerned.contains(&above)) {
                for (path, entry) in tree.below(path) {
                    inputs.add_entry(&path, entry);
                }
            }
        }
        inputs
    }

    fn add(&mut self, value: impl Serialize) {
        self.0
            .update(&serde_json::to_vec(&value).unwrap_or_default());
    }

    /// A change inside something that is not recorded does not change the plan.
    fn add_entry(&mut self, path: &RelPath, entry: &Entry) {
        let entry = if entry.is_skipped() {
            None
        } else {
            Some(entry)
        };
        self.add((path, entry));
    }

    /// The token for the plan that these inputs give under these choices.
    pub fn token(
        &self,
        on_conflict: OnConflict,
        keep: &[RelPath],
        keep_jobs: bool,
        git: Option<GitChoice>,
    ) -> String {
        let mut with_choices = self.clone();
        with_choices.add((on_conflict, keep, keep_jobs, git));
        with_choices.0.finalize().to_hex()[..32].to_owned()
    }
}
