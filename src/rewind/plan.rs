//! The pure plan: changes and the current state in; writes and conflicts out.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::merge::{Merged, ReadObject, merge};
use super::{Step, structure};
use crate::disk::RelPath;
use crate::entry::{Caveat, Change, Entry};
use crate::error::Result;
use crate::store::Id;
use crate::workspace::Tree;

/// What to do with a path whose later changes cannot be kept through a merge.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
}

/// A change to take back.
#[derive(Clone, Debug)]
pub struct Reversal {
    pub change: Change,
    /// Why it may not be the agent's.
    pub doubt: Option<String>,
}

pub struct Request<'a> {
    /// Oldest first.
    pub reversals: &'a [Reversal],
    pub on_conflict: OnConflict,
    /// Paths to leave, with everything below them.
    pub keep: &'a [RelPath],
    /// Objects known to be gone from the store.
    pub lost: &'a HashSet<Id>,
    pub folds_names: bool,
}

#[derive(Default)]
pub struct Plan {
    /// Sorted by path, so a folder comes before its contents.
    pub steps: Vec<Step>,
    pub conflicts: BTreeMap<RelPath, String>,
    pub unprotected: BTreeMap<RelPath, String>,
    /// The results of merges, which are not in the store yet.
    pub made: HashMap<Id, Vec<u8>>,
    /// A conflict stands that overwriting cannot settle.
    needs_lost_object: bool,
}

impl Request<'_> {
    pub fn keeps(&self, path: &RelPath) -> bool {
        self.keep.iter().any(|kept| kept.covers(path))
    }

    pub fn overwrites(&self) -> bool {
        self.on_conflict == OnConflict::Overwrite
    }
}

pub fn plan(request: &Request, tree: &Tree, read: ReadObject) -> Result<Plan> {
    let mut by_path = BTreeMap::<&RelPath, Vec<&Reversal>>::new();
    for reversal in request.reversals.iter().filter(|reversal| !request.keeps(&reversal.change.path)) {
        by_path.entry(&reversal.change.path).or_default().push(reversal);
    }
    let (mut plan, mut wanted) = (Plan::default(), BTreeMap::new());
    for (path, chain) in by_path {
        let current = tree.get(path);
        let Some(new) = plan.reverse(request, path, &chain, &current, read)?.filter(|new| *new != *current) else {
            continue;
        };
        if !path.is_writable(request.folds_names) {
            plan.unprotect(path, "not a name that turnback writes");
        } else if new.object().is_some_and(|(id, _)| request.lost.contains(&id)) {
            plan.lose(path);
        } else {
            wanted.insert(path.clone(), new);
        }
    }
    structure::settle(&mut wanted, request, tree, &mut plan);
    let step = |(path, new): (RelPath, Entry)| Step { old: tree.get(&path).into_owned(), path, new };
    plan.steps = wanted.into_iter().map(step).filter(|step| step.old != step.new).collect();
    Ok(plan)
}

impl Plan {
    /// Whether conflicts stop the whole operation.
    pub fn is_blocked(&self, on_conflict: OnConflict) -> bool {
        match on_conflict {
            OnConflict::Fail => !self.conflicts.is_empty(),
            OnConflict::Overwrite => self.needs_lost_object,
            OnConflict::Keep => false,
        }
    }

    pub(super) fn conflict(&mut self, path: &RelPath, reason: &str) {
        self.conflicts.entry(path.clone()).or_insert_with(|| reason.into());
    }

    pub(super) fn unprotect(&mut self, path: &RelPath, reason: &str) {
        self.unprotected.entry(path.clone()).or_insert_with(|| reason.into());
    }

    fn lose(&mut self, path: &RelPath) {
        self.needs_lost_object = true;
        let reason = "a stored version is missing or damaged; try `turnback doctor --fix`, or keep this path";
        self.conflicts.insert(path.clone(), reason.into());
    }

    /// What `path` should hold once its changes are reversed, newest first. `None` leaves it as it is.
    fn reverse(
        &mut self,
        request: &Request,
        path: &RelPath,
        chain: &[&Reversal],
        current: &Entry,
        read: ReadObject,
    ) -> Result<Option<Entry>> {
        let mut state = current.clone();
        // Changes with nobody else's between them are reversed as one.
        for run in chain.chunk_by(|earlier, later| earlier.change.after == later.change.before).rev() {
            let Some(Span { base, target, barrier }) = Span::of(run) else { continue };
            if let Some(reason) = barrier {
                self.unprotect(path, reason);
            }
            let Some(target) = target else { break };
            if let Some(why) = state.why_skipped() {
                self.unprotect(path, why.reason());
                break;
            }
            let doubt = run.iter().find_map(|reversal| reversal.doubt.as_deref());
            let (conflict, next) = match merge(base, &state, target, read, &mut self.made)? {
                Merged::Clean(next) => (doubt.filter(|_| next != state), next),
                Merged::Conflict(reason) => (Some(reason), target.clone()),
                Merged::Lost => {
                    (Some("it was changed afterwards, and a version needed to merge is lost"), target.clone())
                }
            };
            if let Some(reason) = conflict {
                self.conflict(path, reason);
                if !request.overwrites() {
                    return Ok(None);
                }
            }
            state = next;
            if barrier.is_some() {
                break;
            }
        }
        Ok(Some(state))
    }
}

/// The two ends of a run of changes to one path.
struct Span<'a> {
    base: &'a Entry,
    /// The earliest state that can be returned to, if there is one.
    target: Option<&'a Entry>,
    /// Why the run cannot be reversed all the way.
    barrier: Option<&'static str>,
}

impl<'a> Span<'a> {
    fn of(run: &[&'a Reversal]) -> Option<Self> {
        let (first, last) = (&run.first()?.change, &run.last()?.change);
        if last.after.is_skipped() {
            return Some(Self { base: &last.after, target: None, barrier: last.why_unprotected() });
        }
        let stops =
            |reversal: &&Reversal| matches!(reversal.change.caveat, Some(Caveat::OnlyCopy | Caveat::BeginFailed));
        let (target, barrier) = match run.iter().rposition(stops).or(first.before.is_skipped().then_some(0)) {
            None => (Some(&first.before), None),
            Some(stop) => {
                let mut later_states = run[stop..].iter().map(|reversal| &reversal.change.after);
                (later_states.find(|state| !state.is_skipped()), run[stop].change.why_unprotected())
            }
        };
        Some(Self { base: &last.after, target, barrier })
    }
}
