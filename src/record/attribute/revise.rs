//! Judging a call's changes once more at its end, when they can be seen together.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::expected::Expectations;
use super::{claim_on_git, claimant, claimants, observer, other_hooks, rule_on_targets};
use crate::attribution::{Claimant, Expected, rule};
use crate::error::Result;
use crate::git::worktree_of;
use crate::log::event::{Body, GitSeen};
use crate::log::{OpenCall, Revision};
use crate::model::{
    CallSeq, Change, Claim, EventSeq, GitKey, Micros, Move, RelPath, path_from_text, unescape,
};
use crate::record::committed::is_committed;
use crate::record::ending::Ending;
use crate::transaction::Reader;

/// Judges once more all that a call may have changed, now that it has ended. Returns the verdicts
/// that differ from the logged ones.
pub fn revise(reader: Reader, call: &OpenCall, ending: &Ending) -> Result<Vec<Revision>> {
    let mut files = Logged::default();
    let mut targets = Logged::default();
    let mut repositories = Vec::new();
    let mut checked_out = HashSet::new();
    reader
        .log
        .each_event(call.place, |event| match event.body {
            Body::Observed(logged) => files.add(event.seq, logged.changes, ending.call),
            Body::Outside(logged) => targets.add(event.seq, logged.changes, ending.call),
            Body::Git(seen) if seen.call == Some(ending.call) => {
                repositories.push((event.seq, seen));
            }
            Body::Git(seen) if seen.call.is_none() => {
                checked_out.extend(checked_out_in(reader, &seen));
            }
            _ => {}
        })?;
    let unstaged = repositories
        .iter()
        .flat_map(|(_, seen)| unstaged_in(seen))
        .collect();
    let observer = observer(reader);
    let expectations = Expectations::new(reader, Some(ending), &unstaged);
    let stashed = stashed_and_popped(reader, call, &files.changes);
    let expects = |claimant: &Claimant, change: &Change| {
        let is_gits = claimant.call.seq() == ending.call
            && stashed.contains(&(change.path.clone(), change.at));
        let expected = expectations.of(claimant.call, change);
        expected.max(is_gits.then_some(Expected::Output))
    };
    let is_formatting = |change: &Change| other_hooks::is_formatting(reader, &observer, change);
    let mut revisions = Vec::new();
    files.revise(&mut revisions, |changes| {
        let mut claimants = claimants(reader, &observer, changes, Some(ending));
        for claimant in &mut claimants {
            claimant.persons_checkout = Some(&checked_out);
            claimant.is_formatting = Some(&is_formatting);
        }
        rule(&claimants, changes, &expects);
    });
    targets.revise(&mut revisions, |changes| {
        rule_on_targets(reader, &observer, changes, Some(ending));
    });
    let claimant = claimant(reader, &observer, call, Some(ending));
    for (index, (event, seen)) in repositories.iter().enumerate() {
        let has_tools_change = repositories[index + 1..].iter().any(|(_, later)| {
            later.repository == seen.repository && Some(later.at.nanos()) >= ending.run.started()
        });
        let claim = claim_on_git(reader, &claimant, seen, has_tools_change);
        if claim.call.is_none() || claim.verdict.doubt().is_some() != seen.in_doubt {
            Revision::push(&mut revisions, *event, 0, claim);
        }
    }
    Ok(revisions)
}

/// The paths and times of the changes by which git, if the call has it write files, took a file to
/// its committed version and back, as in `git stash; pytest; git stash pop`. The index no longer
/// shows that. A save of the person's that the tool then reverts is no committed version.
fn stashed_and_popped(
    reader: Reader,
    call: &OpenCall,
    changes: &[Change],
) -> BTreeSet<(RelPath, Option<Micros>)> {
    let mut found = BTreeSet::new();
    if !call.begin.command.as_ref().is_some_and(|it| it.checks_out) {
        return found;
    }
    let mut previous: HashMap<&RelPath, &Change> = HashMap::new();
    for back in changes {
        if let Some(away) = previous.insert(&back.path, back)
            && away.before.is_file()
            // Git writes a file with permissions of its own.
            && away.before.content() == back.after.content()
            && away.after == back.before
            && is_committed(reader, &away.path, &away.after)
        {
            found.extend([away, back].map(|change| (change.path.clone(), change.at)));
        }
    }
    found
}

/// The paths that have left a repository's index.
fn unstaged_in(seen: &GitSeen) -> impl Iterator<Item = RelPath> {
    seen.changes.iter().filter_map(|change| match change.key() {
        GitKey::Staged(path) if change.after.is_none() => {
            Some(seen.repository.join(&unescape(path)?))
        }
        _ => None,
    })
}

/// The files, and the folders above them, that a switch, a pull or the like has written.
fn checked_out_in(reader: Reader, seen: &GitSeen) -> Vec<RelPath> {
    let writes_files =
        |how: &Move| !matches!(how, Move::Create | Move::Commit | Move::Amend | Move::Stay);
    let own = seen
        .changes
        .iter()
        .filter(|change| change.elsewhere.is_none());
    if !own.flat_map(|change| &change.how).any(writes_files) {
        return Vec::new();
    }
    let worktree = worktree_of(reader.location, reader.log, &seen.repository);
    let files = seen.changes.iter().filter_map(|change| match change.key() {
        GitKey::Staged(path) => RelPath::within(
            &reader.location.root,
            &worktree.join(path_from_text(path).ok()?),
        ),
        _ => None,
    });
    files
        .flat_map(|file| file.ancestors().chain([file]))
        .collect()
}

/// The logged changes that one call may have made.
#[derive(Default)]
struct Logged {
    changes: Vec<Change>,
    /// For each, its event and its position there.
    places: Vec<(EventSeq, usize)>,
}

impl Logged {
    fn add(&mut self, event: EventSeq, changes: Vec<Change>, call: CallSeq) {
        for (index, change) in changes.into_iter().enumerate() {
            if change.may_be_of(call) {
                self.changes.push(change);
                self.places.push((event, index));
            }
        }
    }

    fn revise(mut self, revisions: &mut Vec<Revision>, rule_on: impl Fn(&mut [Change])) {
        let logged: Vec<Claim> = self.changes.iter().map(Change::claim).collect();
        rule_on(&mut self.changes);
        for ((change, logged), (event, index)) in self.changes.iter().zip(logged).zip(self.places) {
            let claim = change.claim();
            if claim != logged {
                Revision::push(revisions, event, index, claim);
            }
        }
    }
}
