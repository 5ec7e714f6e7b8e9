//! What a plan is made from, and the plan as it takes shape.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::unit::Unit;
use crate::model::{
    Change, Clash, Content, Entry, EventSeq, ObjectId, PathNoteKind, Reason, RelPath, Step, Tree,
};

/// What to do with a path whose later changes cannot be kept through a merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum OnConflict {
    /// Change nothing at all, and list the conflicts.
    #[default]
    Fail,
    /// Leave those paths as they are, and do the rest.
    Keep,
    /// Replace them. What they held is stored first.
    Overwrite,
    /// Where lines of a text file clash, write both between conflict markers. Leave the other paths
    /// as they are, and do the rest.
    Markers,
}

/// A change to take back.
#[derive(Clone, Debug)]
pub struct Reversal {
    pub change: Change,
    /// Taking it back means going back to just before this event.
    pub seq: EventSeq,
    /// Why it should not be taken back unasked.
    pub doubt: Option<Reason>,
}

impl Reversal {
    /// A change about whose author there is no doubt.
    pub fn certain(change: Change, seq: EventSeq) -> Self {
        Self {
            change,
            seq,
            doubt: None,
        }
    }
}

/// Each path's reversals, oldest first.
pub type ByPath<'a> = BTreeMap<&'a RelPath, Vec<&'a Reversal>>;

/// A unit, and the state that it goes back to.
pub struct UnitStart {
    pub unit: Unit,
    /// Each part, with its state just before the first change that is to be taken back.
    pub parts: BTreeMap<RelPath, Entry>,
    /// Says which process has it open, if one has.
    pub in_use: Option<Reason>,
}

impl UnitStart {
    pub fn new(unit: &Unit, parts: BTreeMap<RelPath, Entry>) -> Self {
        Self {
            unit: unit.clone(),
            parts,
            in_use: None,
        }
    }
}

/// Gives a stored version's bytes, or `None` if they are lost.
pub type ReadContent<'a> = &'a dyn Fn(Content) -> Result<Option<Vec<u8>>>;

/// All that a plan is made from.
pub struct PlanRequest<'a> {
    /// The changes to take back, oldest first.
    pub reversals: &'a [Reversal],
    /// The workspace as it is now.
    pub tree: &'a Tree,
    pub units: &'a [UnitStart],
    pub read: ReadContent<'a>,
    pub on_conflict: OnConflict,
    /// Paths to leave as they are, with everything below them.
    pub keep: &'a [RelPath],
    /// What is known of the recorded workspace, unless the paths lie outside it. Outside it, a path
    /// may even lie in a `.git`, as when a call has named another repository.
    pub workspace: Option<Workspace<'a>>,
}

/// What limits a plan in the recorded workspace.
#[derive(Clone, Copy)]
pub struct Workspace<'a> {
    /// Objects that are known to be gone from the store.
    pub lost: &'a HashSet<ObjectId>,
    /// Paths that cannot be written now, and why.
    pub barred: &'a BTreeMap<RelPath, Reason>,
    /// The ignored and large files, which are recorded only under protection.
    pub protected: &'a HashSet<RelPath>,
    /// Each `.git` that is removed before the steps are taken, and so does not keep its folder.
    pub leaving: &'a [RelPath],
    pub folds_names: bool,
    pub folds_case: bool,
}

impl PlanRequest<'_> {
    pub fn overwrites(&self) -> bool {
        self.on_conflict == OnConflict::Overwrite
    }

    /// Why `path` cannot be written now, if it cannot.
    pub fn why_barred(&self, path: &RelPath) -> Option<&Reason> {
        self.workspace?.barred.get(path)
    }
}

#[derive(Default)]
pub struct Plan {
    /// Sorted by path, so a folder comes before its contents.
    pub steps: Vec<Step>,
    pub conflicts: BTreeMap<RelPath, Reason>,
    pub clashes: Vec<Clash>,
    pub unprotected: BTreeMap<RelPath, Reason>,
    /// The results of merges, which are not in the store yet.
    pub merged: HashMap<ObjectId, Vec<u8>>,
}

impl Plan {
    /// The files that the steps replace or remove.
    pub fn replaced_files(&self) -> Vec<&RelPath> {
        let steps = self.steps.iter().filter(|step| step.old.is_file());
        steps.map(|step| &step.path).collect()
    }
}

/// A plan that has no steps yet.
pub struct Draft<'a> {
    pub request: &'a PlanRequest<'a>,
    /// The state that each path should get.
    pub wanted: BTreeMap<RelPath, Entry>,
    pub plan: Plan,
}

impl<'a> Draft<'a> {
    /// What is at `path` now.
    pub fn current(&self, path: &RelPath) -> Cow<'a, Entry> {
        self.request.tree.get(path)
    }

    /// What will be at `path` afterwards, as things stand.
    pub fn outcome(&self, path: &RelPath) -> Cow<'_, Entry> {
        self.wanted
            .get(path)
            .map_or_else(|| self.current(path), Cow::Borrowed)
    }

    /// Why `path` cannot be given the state `new`, whatever the person chooses.
    pub fn why_unwritable(&self, path: &RelPath, new: &Entry) -> Option<Reason> {
        if let Some(reason) = self.request.why_barred(path) {
            return Some(reason.clone());
        }
        let text = "a stored version is missing or damaged";
        let is_lost = self.request.workspace?.lost.contains(&new.content()?.id);
        is_lost.then(|| Reason::new(PathNoteKind::VersionLost, text))
    }

    /// Adds a path's new state to the draft, if it differs and can be written.
    pub fn want(&mut self, path: &RelPath, new: Entry) {
        let step = Step {
            path: path.clone(),
            old: self.current(path).into_owned(),
            new,
        };
        if step.old == step.new {
            return;
        }
        let workspace = self.request.workspace;
        if workspace.is_some_and(|workspace| !step.is_allowed(workspace.folds_names)) {
            let reason = Reason::new(
                PathNoteKind::ReservedName,
                "not a name that turnback writes",
            );
            self.add_unprotected(path, reason);
        } else if let Some(reason) = self.why_unwritable(path, &step.new) {
            self.plan.conflicts.insert(step.path, reason);
        } else {
            self.wanted.insert(step.path, step.new);
        }
    }

    /// Lists `path` as a conflict. It keeps the first reason that it is given.
    pub fn add_conflict(&mut self, path: &RelPath, reason: Reason) {
        self.plan.conflicts.entry(path.clone()).or_insert(reason);
    }

    pub fn add_unprotected(&mut self, path: &RelPath, reason: Reason) {
        self.plan.unprotected.entry(path.clone()).or_insert(reason);
    }
}
