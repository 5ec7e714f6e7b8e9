//! Gathering the evidence for whose each change is, and having `attribution` judge it.

pub mod birth_mark;
mod expected;
mod formatting;
mod other_hooks;
mod revise;

pub use revise::revise;

use std::collections::HashSet;

use super::agent;
use super::ending::Ending;
use crate::attribution::{
    ChangeFacts, Claimant, Claims, Expected, FileWrite, JobRun, Observer, Run, Timing, judge, rule,
};
use crate::log::event::GitSeen;
use crate::log::{OpenCall, RunningJob};
use crate::model::{Change, Claim, Content, Doubt, GitChange, GitKey, Sighting, Verdict};
use crate::transaction::Reader;
use expected::{Expectations, LONGEST_COMPARED};

/// Turns what a scan found into changes, each with its verdict. `ending` is the call that ends now,
/// if one does, and `turn_ends` says that the turn does.
pub fn files(
    reader: Reader,
    mut sightings: Vec<Sighting>,
    ending: Option<&Ending>,
    turn_ends: bool,
) -> Vec<Change> {
    if sightings.is_empty() {
        return Vec::new();
    }
    let observer = observer(reader);
    add_activity(reader, &observer, &mut sightings);
    birth_mark::correct(reader, &mut sightings);
    let claims = Claims::of(reader.state, ending.map(|ending| ending.call));
    claims.attribute(sightings, |changes| {
        let mut claimants = claimants(reader, &observer, changes, ending);
        let of_hooks = |call| other_hooks::claimant(reader, &observer, call, changes, turn_ends);
        claimants.extend(reader.state.calls.aftermath.calls.iter().map(of_hooks));
        let no_paths = HashSet::new();
        let expectations = Expectations::new(reader, ending, &no_paths);
        rule(
            &claimants,
            changes,
            &|claimant, change| match claimant.run {
                Run::Hooks { .. } => other_hooks::is_formatting(reader, &observer, change)
                    .then_some(Expected::Output),
                _ => expectations.of(claimant.call, change),
            },
        );
    })
}

/// Turns what has become of a call's protected targets into changes, each with its verdict.
pub fn targets(
    reader: Reader,
    call: &OpenCall,
    mut sightings: Vec<Sighting>,
    ending: Option<&Ending>,
) -> Vec<Change> {
    if sightings.is_empty() {
        return Vec::new();
    }
    let observer = observer(reader);
    add_activity(reader, &observer, &mut sightings);
    let of_call = |sighting: Sighting| Change {
        turn: Some(call.begin.turn),
        call: Some(call.seq()),
        ..Change::sighted(sighting)
    };
    let mut changes: Vec<Change> = sightings.into_iter().map(of_call).collect();
    rule_on_targets(reader, &observer, &mut changes, ending);
    changes
}

fn rule_on_targets(
    reader: Reader,
    observer: &Observer,
    changes: &mut [Change],
    ending: Option<&Ending>,
) {
    // A path is a target because the call declares it, or its command names it.
    let expects = |claimant: &Claimant, change: &Change| {
        let job = reader.state.calls.job_of(claimant.call.seq());
        let is_expected = job.is_none_or(|job| job.may_change_target(change));
        is_expected.then_some(Expected::Named)
    };
    rule(
        &claimants(reader, observer, changes, ending),
        changes,
        &expects,
    );
}

/// Gives what has changed in a repository to a call, or to the person.
pub fn git(reader: Reader, call: &OpenCall, seen: &mut GitSeen, ending: Option<&Ending>) {
    let observer = observer(reader);
    seen.activity = observer.at_git_change(seen.at.nanos());
    let claimant = claimant(reader, &observer, call, ending);
    seen.set_claim(&claim_on_git(reader, &claimant, seen, false));
}

/// What remains of a `verdict` on `changes` if the call does nothing but add a worktree.
fn limited_to_worktrees(verdict: Verdict, changes: &[GitChange]) -> Verdict {
    let is_of_worktree = |change: &GitChange| {
        matches!(change.key(), GitKey::Worktree(_)) || change.elsewhere.is_some()
    };
    // A new branch is given its upstream.
    let is_setting = |change: &GitChange| matches!(change.key(), GitKey::Config(_));
    if verdict == Verdict::Person || !changes.iter().any(is_of_worktree) {
        Verdict::Person
    } else if changes
        .iter()
        .all(|it| is_of_worktree(it) || is_setting(it))
    {
        verdict
    } else {
        Verdict::Doubt(Doubt::NoEvidence)
    }
}

/// Judges what has changed in a repository. `has_tools_change` says that the repository changed once
/// more after the tool had started.
fn claim_on_git(
    reader: Reader,
    claimant: &Claimant,
    seen: &GitSeen,
    has_tools_change: bool,
) -> Claim {
    let (call, facts) = (claimant.call, claimant.facts());
    let job = reader.state.calls.job_of(call.seq());
    let is_expected =
        call.begin.runs_git && job.is_none_or(|job| job.follows_its_command(seen.at.nanos()));
    let last = ChangeFacts {
        at: seen.at.nanos(),
        expected: is_expected.then_some(Expected::Output),
        // Removing `.git` writes nothing.
        activity: seen.activity.filter(|_| seen.removed.is_none()),
        is_removal: seen.removed.is_some(),
        has_tools_change,
        ..ChangeFacts::default()
    };
    // A commit can be given any date, and its reflog entry then has that too.
    let since = seen.since.filter(|&since| since >= call.begin.file_clock);
    let first = ChangeFacts {
        at: since.unwrap_or(seen.at).nanos(),
        ..last
    };
    // The index cannot be taken back in part, so changes of both kinds are in doubt together.
    let verdict = match (judge(&facts, &first), judge(&facts, &last)) {
        (first, last) if first == last => last,
        _ => Verdict::Doubt(Doubt::Early),
    };
    let verdict = match call.begin.adds_worktree_in() {
        Some(_) => limited_to_worktrees(verdict, &seen.changes),
        None => verdict,
    };
    Claim {
        verdict,
        call: (verdict != Verdict::Person).then_some((call.begin.turn, call.seq())),
        also: Vec::new(),
        declared: false,
        named: false,
    }
}

/// The calls that may have made some of these changes, as far as the state still holds them.
fn claimants<'a>(
    reader: Reader<'a>,
    observer: &Observer,
    changes: &[Change],
    ending: Option<&Ending>,
) -> Vec<Claimant<'a>> {
    let calls = &reader.state.calls;
    let positions = |is_claimed: &dyn Fn(&Change) -> bool| {
        let all = 0..changes.len();
        let claimed: Vec<usize> = all.filter(|&index| is_claimed(&changes[index])).collect();
        (!claimed.is_empty()).then_some(claimed)
    };
    let jobs = calls.jobs.iter().map(|job| &job.call);
    let running = jobs
        .chain(&calls.open)
        .chain(&calls.uncaptured)
        .filter_map(|call| {
            Some(Claimant {
                claimed: positions(&|change| change.may_be_of(call.seq()))?,
                ..claimant(reader, observer, call, ending)
            })
        });
    // A write that raised no file event is found after its call has ended.
    let ended = calls.watched.iter().filter_map(|(call, _)| {
        let is_missed =
            |change: &Change| change.verdict.is_none() && change.call == Some(call.seq());
        Some(Claimant {
            call,
            run: Run::Finished(call.run.unwrap_or_default()),
            timing: Timing::default(),
            claimed: positions(&is_missed).filter(|_| calls.job_of(call.seq()).is_none())?,
            writing: None,
            persons_checkout: None,
            is_formatting: None,
        })
    });
    running.chain(ended).collect()
}

/// A call or its job, with no changes claimed yet.
fn claimant<'a>(
    reader: Reader,
    observer: &Observer,
    call: &'a OpenCall,
    ending: Option<&Ending>,
) -> Claimant<'a> {
    let own_ending = ending.filter(|ending| ending.call == call.seq());
    let run = match (own_ending, reader.state.calls.job_of(call.seq())) {
        (Some(ending), _) => ending.run,
        (None, Some(job)) => Run::Job(job_run(reader, job)),
        (None, None) => Run::Unfinished,
    };
    let samples = observer.samples.as_ref();
    Claimant {
        call,
        run,
        timing: own_ending.map(|ending| ending.timing).unwrap_or_default(),
        claimed: Vec::new(),
        writing: samples.map(|samples| samples.file_writes_since(call.begin.began.nanos())),
        persons_checkout: None,
        is_formatting: None,
    }
}

fn job_run(reader: Reader, job: &RunningJob) -> JobRun {
    let watches = job
        .processes()
        .map(|(pid, _)| reader.monitor.watches_job_since(pid));
    JobRun {
        started_up: job.started_up(),
        watched_since: watches.flatten().max(),
        in_host_until: job.in_host_until(),
    }
}

/// Notes for each written file what the agent's processes were doing just then.
fn add_activity(reader: Reader, observer: &Observer, sightings: &mut [Sighting]) {
    let calls = &reader.state.calls;
    let open = calls.open.iter().map(|call| &call.begin);
    let open = open.filter(|call| !call.is_read_only());
    let is_watched = agent::is_watched(reader);
    let has_cancelled_tool = calls.jobs.iter().any(|job| job.in_host_until().is_some());
    for sighting in sightings.iter_mut().filter(|found| found.after.is_file()) {
        let (path, Some(stat)) = (&sighting.path, &sighting.stat) else {
            continue;
        };
        // A shell command runs in a process of its own, unless the agent carries it out itself. An
        // embedder may do that with any command.
        let may_be_in_process = has_cancelled_tool
            || open.clone().any(|call| {
                let is_this_process =
                    call.agent.as_ref().map(|agent| agent.pid) == Some(std::process::id());
                !call.is_shell() || call.names(path) || call.guarded || is_this_process
            });
        let mut commands = open.clone().filter_map(|call| call.command.as_ref());
        sighting.activity = observer.at_write(&FileWrite {
            before: &sighting.before,
            after: &sighting.after,
            stat,
            may_be_in_process,
            is_watched,
            is_background_output: commands.any(|command| command.writes_in_background(path)),
            job: calls
                .jobs
                .iter()
                .filter_map(|job| job.use_of(sighting))
                .max(),
        });
    }
}

/// The monitor's samples up to now. Call this after the look whose findings they must cover.
fn observer(reader: Reader<'_>) -> Observer<'_> {
    let extends =
        move |old: Content, new: Content| match reader.store.read(&new.id, LONGEST_COMPARED) {
            Ok(Some(bytes)) => bytes.get(..old.size as usize).map(Content::of) == Some(old),
            _ => true,
        };
    let (disk, root) = (reader.disk(), &reader.location.root);
    let samples = reader.monitor.samples();
    let is_counted = samples.is_some() && disk.counts_dirtied_pages(root);
    let root_stat = is_counted.then(|| disk.stat(root).ok()?).flatten();
    Observer {
        samples,
        counted_device: root_stat.map(|stat| stat.device),
        extends: Box::new(extends),
    }
}
