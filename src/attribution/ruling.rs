//! Putting some changes before [`judge`], and giving each to the call with the strongest claim.
//!
//! This works out the facts that only show when changes are seen together: bursts, later
//! changes to the same path, and how quiet the processes were otherwise.

use std::cmp::{Reverse, max_by_key};
use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::agreement::{Agreement, renames};
use super::samples::Span;
use super::verdict::{CallFacts, ChangeFacts, CommandKind, Expected, Run, judge};
use crate::log::OpenCall;
use crate::model::{Activity, CallSeq, Change, Claim, Doubt, Nanos, RelPath, TurnSeq, Verdict};

/// So many changes at once are more than an editor's "save all".
const BURST_SIZE: usize = 8;
/// The changes of one burst follow each other within this time.
const BURST_GAP: Duration = Duration::from_millis(30);
/// Quiet processes write elsewhere this seldom at most, and at the start and the end of a call.
const STRAY_WRITE_EVERY: Duration = Duration::from_millis(400);
/// The writing that a sample shows is taken to be that of a change this near to it.
const SAME_MOMENT: Duration = Duration::from_millis(15);

/// An edit tool is done with a file within this time.
const EDIT_TAKES: Duration = Duration::from_millis(200);

/// A call, its job or the hooks after it, which may have made some of the changes.
pub struct Claimant<'a> {
    pub call: &'a OpenCall,
    pub run: Run,
    pub timing: Timing,
    /// The positions of those changes, in order.
    pub claimed: Vec<usize>,
    /// The stretches since it began in which the agent's processes wrote to files, if they were
    /// watched.
    pub writing: Option<Vec<Span>>,
    /// The paths that the person's own git has written meanwhile, once a call's end has told.
    pub persons_checkout: Option<&'a HashSet<RelPath>>,
    /// Says whether a change is one of formatting alone. That is only asked at a call's end.
    pub is_formatting: Option<&'a dyn Fn(&Change) -> bool>,
}

/// What the end of a call tells of its tool's run, beyond what the log keeps.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// How long the tool ran, if the host says so.
    pub duration: Option<Duration>,
    /// Until when it had run no longer than a quick tool does.
    pub quick_until: Option<Nanos>,
}

/// Says why a call was to be expected to make a change, if it was.
pub type Expects<'a> = &'a dyn Fn(&Claimant, &Change) -> Option<Expected>;

/// What one call's claim on one change is worth.
type Finding = (Verdict, Option<Expected>);

/// Gives a verdict to each change that is claimed, and moves it to the call with the best claim.
/// `changes` are oldest first.
pub fn rule(claimants: &[Claimant], changes: &mut [Change], expects: Expects) {
    let mut findings: HashMap<(CallSeq, usize), Finding> = HashMap::new();
    for claimant in claimants {
        let call = claimant.call.seq();
        let indexes = claimant.claimed.iter().copied();
        let claimed: Vec<&Change> = indexes.clone().map(|index| &changes[index]).collect();
        for (index, finding) in indexes.zip(weigh(claimant, &claimed, expects)) {
            // A call's job and the hooks after it may both claim a change.
            let best = findings.entry((call, index)).or_insert(finding);
            *best = max_by_key(finding, *best, |&finding| worth(finding));
            if finding.0 != Verdict::Person && !changes[index].may_be_of(call) {
                changes[index].also.push((claimant.call.begin.turn, call));
            }
        }
    }
    let is_unfinished = |call: CallSeq| {
        let mut claimants = claimants.iter();
        claimants.any(|claimant| claimant.call.seq() == call && claimant.run == Run::Unfinished)
    };
    for (index, change) in changes.iter_mut().enumerate() {
        let finding_of = |call| findings.get(&(call, index)).copied();
        if let Some(claim) = strongest_claim(&change.claim(), finding_of, is_unfinished) {
            change.set_claim(claim);
        }
    }
}

fn worth((verdict, expected): Finding) -> impl Ord {
    (verdict.strength(), expected)
}

/// Picks among the calls of an `earlier` claim. Returns `None` if that has none.
fn strongest_claim(
    earlier: &Claim,
    finding_of: impl Fn(CallSeq) -> Option<Finding>,
    is_unfinished: impl Fn(CallSeq) -> bool,
) -> Option<Claim> {
    // A call without a finding has ended. Unless it holds the change, it was not sure to have made it.
    let standing = |call| {
        if earlier.call.is_some_and(|holder| holder != call) {
            return (Verdict::Doubt(Doubt::NoEvidence), None);
        }
        let declared = earlier.declared.then_some(Expected::Declared);
        let named = earlier.named.then_some(Expected::Named);
        (earlier.verdict, declared.or(named))
    };
    let weighed =
        |call: (TurnSeq, CallSeq)| (call, finding_of(call.1).unwrap_or_else(|| standing(call)));
    let mut calls: Vec<(_, Finding)> = earlier.calls().map(weighed).collect();
    calls.sort_by_key(|(_, finding)| Reverse(worth(*finding)));
    let &(best, (verdict, expected)) = calls.first()?;
    let call = (verdict != Verdict::Person).then_some(best);
    // The end of a call may yet show that it made the change, with all its changes seen together.
    calls.retain(|(other, (theirs, _))| {
        let may_yet = call.is_none() || (verdict != Verdict::Agent && is_unfinished(other.1));
        Some(*other) != call && (*theirs != Verdict::Person || may_yet)
    });
    Some(Claim {
        verdict,
        call,
        also: calls.into_iter().map(|(call, _)| call).collect(),
        declared: call.is_some() && expected == Some(Expected::Declared),
        named: call.is_some() && expected == Some(Expected::Named),
    })
}

/// Judges all the changes that one call may have made.
fn weigh(claimant: &Claimant, changes: &[&Change], expects: Expects) -> Vec<Finding> {
    let mut facts: Vec<ChangeFacts> = changes
        .iter()
        .map(|change| facts_of(change, claimant, expects(claimant, change)))
        .collect();
    let renames = renames(changes);
    mark_tools_changes(claimant.run, changes, &mut facts);
    if let Some(duration) = claimant.timing.duration {
        mark_saves_before_the_run(duration, changes, &mut facts);
    } else if claimant.call.begin.is_edit() {
        mark_earlier_versions(changes, &mut facts);
    }
    mark_formatted_later(claimant, changes, &mut facts);
    let strays = claimant.stray_writes(facts.iter().map(|facts| facts.at).collect());
    let call = claimant.facts_given(strays.as_ref());
    for facts in &mut facts {
        facts.follows_quiet = strays
            .as_ref()
            .is_some_and(|it| it.are_rare_until(facts.at));
    }
    // A known command names what it renames, while tests do wipe folders that it does not name.
    let mut unlike_it = HashSet::new();
    if call.command == CommandKind::Known {
        unlike_it = renames_of_older_files(changes, &renames);
    }
    for &index in &unlike_it {
        facts[index].may_be_output &= !facts[index].is_in_scope;
    }
    mark_bursts(changes, &renames, &unlike_it, &mut facts);
    let mut verdicts: Vec<Verdict> = facts.iter().map(|facts| judge(&call, facts)).collect();
    let mut agreement = Agreement {
        changes,
        verdicts: &mut verdicts,
        started: claimant.run.started(),
    };
    agreement.reach(&renames);
    let expected = facts.iter().map(|facts| facts.expected);
    verdicts.into_iter().zip(expected).collect()
}

/// The facts that a change shows by itself.
fn facts_of(change: &Change, claimant: &Claimant, expected: Option<Expected>) -> ChangeFacts {
    let checkout = claimant
        .persons_checkout
        .filter(|_| !change.declared && !change.named);
    let is_unrecorded = !change.before.is_recorded() && !change.after.is_recorded();
    let at = change.at.unwrap_or_default().nanos();
    let is_possible = matches!(expected, Some(Expected::Possible | Expected::InScope));
    ChangeFacts {
        at,
        is_first_step: is_possible && Some(at) < claimant.timing.quick_until,
        expected: expected.filter(|&expected| expected > Expected::InScope),
        activity: change.activity,
        is_removal: change.after.is_absent(),
        is_creation: change.before.is_absent(),
        early: change
            .early
            .filter(|early| early.call == claimant.call.seq()),
        is_persons_checkout: checkout.is_some_and(|paths| paths.contains(&change.path)),
        may_be_output: is_unrecorded || is_possible,
        is_in_scope: expected == Some(Expected::InScope),
        ..ChangeFacts::default()
    }
}

/// The writing of the agent's processes that no change accounts for.
struct StrayWrites {
    /// When the call began.
    since: Nanos,
    /// When each stretch of it started, in order.
    starts: Vec<Nanos>,
    /// The time of the last change or write.
    latest: Nanos,
}

impl StrayWrites {
    fn are_rare_until(&self, time: Nanos) -> bool {
        let allowed = 2 + time.since(self.since).as_millis() / STRAY_WRITE_EVERY.as_millis();
        self.starts.partition_point(|&start| start <= time) as u128 <= allowed
    }
}

impl Claimant<'_> {
    /// What is known of the call, apart from any changes of files.
    pub fn facts(&self) -> CallFacts {
        self.facts_given(self.stray_writes(Vec::new()).as_ref())
    }

    fn facts_given(&self, strays: Option<&StrayWrites>) -> CallFacts {
        CallFacts {
            run: self.run,
            command: CommandKind::of(&self.call.begin, self.run),
            is_otherwise_quiet: strays.is_some_and(|it| it.are_rare_until(it.latest)),
        }
    }

    /// What was written at other `times` than those of the changes, if that was watched.
    fn stray_writes(&self, mut times: Vec<Nanos>) -> Option<StrayWrites> {
        let writing = self.writing.as_ref()?;
        times.sort_unstable();
        let is_stray = |span: &&Span| {
            let first = times.partition_point(|&time| time + SAME_MOMENT < span.start);
            let is_later = |&time: &Nanos| time > span.end + SAME_MOMENT;
            times.get(first).is_none_or(is_later)
        };
        let last_write = writing.last().map(|span| span.end);
        Some(StrayWrites {
            since: self.call.begin.began.nanos(),
            starts: writing
                .iter()
                .filter(is_stray)
                .map(|span| span.start)
                .collect(),
            latest: times.last().copied().max(last_write).unwrap_or_default(),
        })
    }
}

/// Notes for each change whether another one at its path can be the tool's.
fn mark_tools_changes(run: Run, changes: &[&Change], facts: &mut [ChangeFacts]) {
    let can_be_tools = |facts: &ChangeFacts| {
        facts.activity != Some(Activity::Idle) && Some(facts.at) >= run.started()
    };
    let mut counts: HashMap<&RelPath, usize> = HashMap::new();
    for (change, facts) in changes.iter().zip(&*facts) {
        *counts.entry(&change.path).or_default() += usize::from(can_be_tools(facts));
    }
    for (change, facts) in changes.iter().zip(facts) {
        facts.has_tools_change = counts[&change.path] > usize::from(can_be_tools(facts));
    }
}

/// Notes which of an edit's changes came well before the last one at their path.
fn mark_earlier_versions(changes: &[&Change], facts: &mut [ChangeFacts]) {
    let mut last: HashMap<&RelPath, Nanos> = HashMap::new();
    for (change, facts) in changes.iter().zip(facts).rev() {
        let last = *last.entry(&change.path).or_insert(facts.at);
        facts.precedes_edit = change.after.is_file() && last.since(facts.at) > EDIT_TAKES;
    }
}

/// Notes which changes came too long before a write of the tool's, to the same path, for both to
/// fit into its run. That holds however late the end of the run was reported.
fn mark_saves_before_the_run(duration: Duration, changes: &[&Change], facts: &mut [ChangeFacts]) {
    let mut last_write: HashMap<&RelPath, Nanos> = HashMap::new();
    for (change, facts) in changes.iter().zip(facts).rev() {
        facts.precedes_tools_write = last_write
            .get(&change.path)
            .is_some_and(|last| last.since(facts.at) > duration.saturating_add(EDIT_TAKES));
        if matches!(
            facts.activity,
            Some(Activity::Writing | Activity::WritingThisFile)
        ) {
            last_write.entry(&change.path).or_insert(facts.at);
        }
    }
}

/// Notes which of the changes from before the tool's start were only formatted afterwards.
fn mark_formatted_later(claimant: &Claimant, changes: &[&Change], facts: &mut [ChangeFacts]) {
    let Some(is_formatting) = claimant.is_formatting else {
        return;
    };
    for (index, (change, facts)) in changes.iter().zip(facts).enumerate() {
        if facts.has_tools_change && Some(facts.at) < claimant.run.started() {
            let mut later = changes[index + 1..].iter();
            facts.precedes_formatting =
                later.all(|later| later.path != change.path || is_formatting(later));
        }
    }
}

/// The positions of both halves of each rename that only gives a new name to something older than
/// these changes. A tool that writes a temporary file and renames it makes no such rename.
fn renames_of_older_files(changes: &[&Change], renames: &[(usize, usize)]) -> HashSet<usize> {
    let creations = changes.iter().filter(|change| change.before.is_absent());
    let new_paths: HashSet<&RelPath> = creations.map(|change| &change.path).collect();
    let is_plain = |&&(from, to): &&(usize, usize)| {
        let (from, to) = (changes[from], changes[to]);
        from.after.is_absent()
            && to.before.is_absent()
            && from.before.content() == to.after.content()
            && !new_paths.contains(&from.path)
    };
    let plain = renames.iter().filter(is_plain);
    plain.flat_map(|&(from, to)| [from, to]).collect()
}

/// Finds the bursts among the changes of files that nothing else explains, without `left_out`.
fn mark_bursts(
    changes: &[&Change],
    renames: &[(usize, usize)],
    left_out: &HashSet<usize>,
    facts: &mut [ChangeFacts],
) {
    let renamed_away: HashSet<usize> = renames.iter().map(|&(from, _)| from).collect();
    let counts = |&index: &usize| {
        let Change { before, after, .. } = changes[index];
        (before.is_file_or_link() || after.is_file_or_link())
            && !left_out.contains(&index)
            && facts[index].expected.is_none()
            && !facts[index].is_persons_checkout
            && facts[index].activity != Some(Activity::Idle)
            && !(after.is_absent() && renamed_away.contains(&index))
    };
    // Removing or moving a folder is one act, however much is in it.
    let removed = changes
        .iter()
        .filter(|change| change.before.is_folder() && change.after.is_absent());
    let moved = renames
        .iter()
        .map(|&(_, to)| &changes[to])
        .filter(|change| change.after.is_folder());
    let whole_folders: HashSet<&RelPath> =
        removed.chain(moved).map(|folder| &folder.path).collect();
    let act_of = |path: &RelPath| {
        let folders = path
            .ancestors()
            .filter(|folder| whole_folders.contains(folder));
        folders.min().unwrap_or_else(|| path.clone())
    };
    // A removal that is dated by its folder may be far older than the writes with the same time.
    let mut unexplained: Vec<(bool, Nanos, usize)> = (0..changes.len())
        .filter(counts)
        .map(|index| (changes[index].dated_by_folder, facts[index].at, index))
        .collect();
    unexplained.sort_unstable();
    let bursts =
        unexplained.chunk_by(|one, next| one.0 == next.0 && next.1.since(one.1) <= BURST_GAP);
    for burst in bursts {
        let acts: HashSet<_> = burst
            .iter()
            .map(|&(.., index)| act_of(&changes[index].path))
            .collect();
        for &(.., index) in burst {
            facts[index].is_in_burst = acts.len() >= BURST_SIZE;
        }
    }
}
