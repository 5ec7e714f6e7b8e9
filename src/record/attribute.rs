//! Gathering the evidence for whose each change is, and having `attribution` judge it.

use std::collections::HashSet;

use super::ending::Ending;
use super::expected::{Expectations, LONGEST_COMPARED};
use super::other_hooks;
use crate::attribution::{
    ChangeFacts, Claimant, Claims, Expected, FileWrite, JobRun, Observer, Run, judge, rule,
};
use crate::error::Result;
use crate::git::worktree_of;
use crate::log::event::{Body, GitSeen};
use crate::log::{OpenCall, Revision, RunningJob};
use crate::model::{
    Activity, CallSeq, Change, Claim, Content, Doubt, EventSeq, GitKey, Move, RelPath, Sighting,
    Verdict, path_from_text, unescape,
};
use crate::transaction::Reader;

/// Turns what a scan found into changes, each with its verdict. `ending` is the call that ends now,
/// if one does, and `turn_ends` says that the turn does.
pub fn files(
    reader: Reader,
    mut sightings: Vec<Sighting>,
    ending: Option<&Ending>,
    turn_ends: bool,
) -> Vec<Change> {
    add_activity(reader, &mut sightings);
    allow_for_jobs(reader, &mut sightings);
    let claims = Claims::of(reader.state, ending.map(|ending| ending.call));
    let of_hooks = other_hooks::changes(reader, &sightings, turn_ends);
    let mut changes = claims.attribute(sightings);
    rule_on_files(reader, &mut changes, ending, &HashSet::new());
    for of_hook in of_hooks {
        let is_unclaimed = |change: &&mut Change| {
            change.path == of_hook.path && change.verdict != Some(Verdict::Agent)
        };
        if let Some(change) = changes.iter_mut().find(is_unclaimed) {
            *change = of_hook;
        }
    }
    changes
}

fn rule_on_files(
    reader: Reader,
    changes: &mut [Change],
    ending: Option<&Ending>,
    unstaged: &HashSet<RelPath>,
) {
    if changes
        .iter()
        .all(|change| change.claim().calls().next().is_none())
    {
        return;
    }
    let expectations = Expectations::new(reader, ending, unstaged);
    let expects = |call: &OpenCall, change: &Change| expectations.of(call, change);
    rule(&claimants(reader, changes, ending), changes, &expects);
}

/// Turns what has become of a call's protected targets into changes, each with its verdict.
pub fn targets(
    reader: Reader,
    call: &OpenCall,
    mut sightings: Vec<Sighting>,
    ending: Option<&Ending>,
) -> Vec<Change> {
    add_activity(reader, &mut sightings);
    let of_call = |sighting: Sighting| Change {
        turn: Some(call.begin.turn),
        call: Some(call.seq()),
        ..Change::sighted(sighting)
    };
    let mut changes: Vec<Change> = sightings.into_iter().map(of_call).collect();
    rule_on_targets(reader, &mut changes, ending);
    changes
}

fn rule_on_targets(reader: Reader, changes: &mut [Change], ending: Option<&Ending>) {
    // A path is a target because the call declares it, or its command names it.
    let expects = |call: &OpenCall, change: &Change| {
        let job = reader.state.calls.job_of(call.seq());
        let is_expected = job.is_none_or(|job| job.may_change_target(change));
        is_expected.then_some(Expected::Named)
    };
    rule(&claimants(reader, changes, ending), changes, &expects);
}

/// Gives what has changed in a repository to a call, or to the person.
pub fn git(reader: Reader, call: &OpenCall, seen: &mut GitSeen, ending: Option<&Ending>) {
    seen.activity = observe(reader, |observer| observer.at_git_change(seen.at.nanos())).flatten();
    seen.set_claim(&claim_on_git(reader, call, seen, false, ending));
}

/// Judges what has changed in a repository. `has_tools_change` says that the repository changed once
/// more after the tool had started.
fn claim_on_git(
    reader: Reader,
    call: &OpenCall,
    seen: &GitSeen,
    has_tools_change: bool,
    ending: Option<&Ending>,
) -> Claim {
    let facts = claimant(reader, call, ending).facts(Vec::new());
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
    Claim {
        verdict,
        call: (verdict != Verdict::Person).then_some((call.begin.turn, call.seq())),
        also: Vec::new(),
        declared: false,
        named: false,
    }
}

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
    let mut revisions = Vec::new();
    files.give_to_person(&checked_out, ending.call, &mut revisions);
    files.revise(&mut revisions, |changes| {
        rule_on_files(reader, changes, Some(ending), &unstaged);
    });
    targets.revise(&mut revisions, |changes| {
        rule_on_targets(reader, changes, Some(ending));
    });
    for (index, (event, seen)) in repositories.iter().enumerate() {
        let has_tools_change = repositories[index + 1..].iter().any(|(_, later)| {
            later.repository == seen.repository && Some(later.at.nanos()) >= ending.run.started()
        });
        let claim = claim_on_git(reader, call, seen, has_tools_change, Some(ending));
        if claim.call.is_none() || claim.verdict.doubt().is_some() != seen.in_doubt {
            Revision::push(&mut revisions, *event, 0, claim);
        }
    }
    Ok(revisions)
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

    /// Takes from `call` what the person's own git has written at `paths`. So many changes at once
    /// would otherwise pass for a tool's.
    fn give_to_person(
        &mut self,
        paths: &HashSet<RelPath>,
        call: CallSeq,
        revisions: &mut Vec<Revision>,
    ) {
        let Self { changes, places } = std::mem::take(self);
        for (change, (event, index)) in changes.into_iter().zip(places) {
            if change.declared || change.named || !paths.contains(&change.path) {
                self.changes.push(change);
                self.places.push((event, index));
            } else if change.call == Some(call) {
                let claim = Claim {
                    verdict: Verdict::Person,
                    call: None,
                    also: Vec::new(),
                    ..change.claim()
                };
                Revision::push(revisions, event, index, claim);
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

/// The calls that may have made some of these changes, as far as the state still holds them.
fn claimants<'a>(
    reader: Reader<'a>,
    changes: &[Change],
    ending: Option<&Ending>,
) -> Vec<Claimant<'a>> {
    let calls = &reader.state.calls;
    let is_concerned = |call: &OpenCall| changes.iter().any(|change| change.may_be_of(call.seq()));
    let unsettled = calls.open.iter().chain(&calls.uncaptured);
    let jobs = calls.jobs.iter().map(|job| &job.call);
    let mut claimants: Vec<Claimant> = jobs
        .chain(unsettled)
        .filter(|call| is_concerned(call))
        .map(|call| claimant(reader, call, ending))
        .collect();
    // A write that raised no file event is found after its call has ended.
    let unjudged: Vec<&Change> = changes
        .iter()
        .filter(|change| change.verdict.is_none())
        .collect();
    for (call, _) in &calls.watched {
        if calls.job_of(call.seq()).is_none()
            && unjudged
                .iter()
                .any(|change| change.call == Some(call.seq()))
        {
            let run = Run::Finished(call.run.unwrap_or_default());
            claimants.push(Claimant {
                call,
                run,
                writing: None,
            });
        }
    }
    claimants
}

fn claimant<'a>(reader: Reader, call: &'a OpenCall, ending: Option<&Ending>) -> Claimant<'a> {
    let own_ending = ending.filter(|ending| ending.call == call.seq());
    let began = call.begin.began.nanos();
    let run = match (own_ending, reader.state.calls.job_of(call.seq())) {
        (Some(ending), _) => ending.run,
        (None, Some(job)) => Run::Job(job_run(reader, job)),
        (None, None) => Run::Unfinished,
    };
    Claimant {
        call,
        run,
        writing: observe(reader, |observer| observer.samples.file_writes_since(began)),
    }
}

fn job_run(reader: Reader, job: &RunningJob) -> JobRun {
    let watches = job
        .processes()
        .map(|(pid, _)| reader.monitor.watches_job_since(pid));
    JobRun {
        started_up: job.started_up(),
        watched_since: watches.flatten().max(),
    }
}

/// Corrects the activity at the files that jobs write.
fn allow_for_jobs(reader: Reader, sightings: &mut [Sighting]) {
    let calls = &reader.state.calls;
    for sighting in sightings
        .iter_mut()
        .filter(|sighting| sighting.after.is_file())
    {
        let path = &sighting.path;
        let mut commands = calls
            .open
            .iter()
            .filter_map(|call| call.begin.command.as_ref());
        match sighting.activity {
            // A process that leaves the agent's tree at once is only watched from its call's end on.
            Some(Activity::Idle) if commands.any(|command| command.writes_in_background(path)) => {
                sighting.activity = None;
            }
            // The process that undoes has no samples, and must know a job's last writes too.
            None if calls
                .jobs
                .iter()
                .any(|job| job.is_writing(path, sighting.changed_at)) =>
            {
                sighting.activity = Some(Activity::WritingThisFile);
            }
            _ => {}
        }
    }
}

/// Notes for each written file what the agent's processes were doing just then.
fn add_activity(reader: Reader, sightings: &mut [Sighting]) {
    let calls = reader.state.calls.open.iter().map(|call| &call.begin);
    let calls: Vec<_> = calls.filter(|call| !call.is_read_only()).collect();
    // The samples say nothing of a tool that some other process runs.
    let is_one_agent = calls.iter().all(|call| {
        call.agent
            .as_ref()
            .is_some_and(|agent| reader.monitor.is_watching(agent.pid))
    });
    if !is_one_agent || !sightings.iter().any(|sighting| sighting.after.is_file()) {
        return;
    }
    observe(reader, |observer| {
        for sighting in sightings {
            // A shell command runs in a process of its own, unless the agent carries it out itself.
            let may_be_in_process = calls.iter().any(|call| {
                // This process writes to the store, which says nothing of a command that it runs.
                let is_this_process = call
                    .agent
                    .as_ref()
                    .is_some_and(|agent| agent.pid == std::process::id());
                !call.is_shell() || (call.names(&sighting.path) && !is_this_process)
            });
            sighting.activity = sighting.stat.as_ref().and_then(|stat| {
                observer.at_write(&FileWrite {
                    before: &sighting.before,
                    after: &sighting.after,
                    stat,
                    may_be_in_process,
                    may_be_log: reader
                        .state
                        .calls
                        .jobs
                        .iter()
                        .any(|job| job.names(&sighting.path)),
                })
            });
        }
    });
}

/// Shows the monitor's samples to `look`. `None` if there are none.
fn observe<T>(reader: Reader, look: impl FnOnce(&Observer) -> T) -> Option<T> {
    let extends = |old: Content, new: Content| match reader.store.read(&new.id, LONGEST_COMPARED) {
        Ok(Some(bytes)) => bytes.get(..old.size as usize).map(Content::of) == Some(old),
        _ => true,
    };
    reader.monitor.with_samples(|samples| {
        let (disk, root) = (reader.disk(), &reader.location.root);
        let device = disk.stat(root).ok().flatten().map(|stat| stat.device);
        look(&Observer {
            samples,
            counted_device: device.filter(|_| disk.counts_dirtied_pages(root)),
            extends: &extends,
        })
    })
}
