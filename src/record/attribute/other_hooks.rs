//! The claim of the agent's other hooks, such as a formatter, on what changes right after a call.

use std::time::Duration;

use super::expected::versions;
use super::formatting::{characters_changed, differs_only_in_layout, only_drops_imports};
use crate::attribution::{Claimant, Observer, Run, Timing};
use crate::log::{Aftermath, OpenCall, RunningJob};
use crate::model::{Activity, Change, Nanos};
use crate::record::agent;
use crate::transaction::Reader;

/// A job that writes this soon after a save may be reacting to it.
const REACTS_WITHIN: Duration = Duration::from_millis(50);

/// The claim on `changes` of the hooks after `call`. With `turn_ends`, the turn's end has been
/// reported, and is not in the log yet.
pub fn claimant<'a>(
    reader: Reader<'a>,
    observer: &Observer,
    call: &'a OpenCall,
    changes: &[Change],
    turn_ends: bool,
) -> Claimant<'a> {
    let calls = &reader.state.calls;
    let aftermath = &calls.aftermath;
    let samples = observer
        .samples
        .as_ref()
        .filter(|_| agent::is_watched(reader));
    let watched_since = samples.map(|samples| samples.start());
    // What the processes write says little while a job may be reacting to the person's saves.
    let own_samples = samples.filter(|_| calls.jobs.is_empty());
    let now = reader.disk().now();
    let may_be_theirs = |&index: &usize| {
        let change = &changes[index];
        let (path, before, after) = (&change.path, &change.before, &change.after);
        let at = change.at.unwrap_or_default().nanos();
        // Beyond the turn's files, only formatting that the samples speak for is theirs.
        let is_seen_formatting = || {
            samples.is_some_and(|samples| samples.start() <= at)
                && were_jobs_quiet(reader, observer, at)
                && change.activity != Some(Activity::Idle)
                && is_formatting(reader, observer, change)
        };
        let is_turns_file = aftermath.files.contains_key(path);
        // An open call rules the hooks out. But one of another turn does not on a file that this
        // turn has written: there both have a claim.
        let comes_first = |open: &OpenCall| {
            open.begin.may_change(path) && (open.begin.turn == call.begin.turn || !is_turns_file)
        };
        aftermath.call_for(path).map(OpenCall::seq) == Some(call.seq())
            && (aftermath.covers(at) || (turn_ends && Aftermath::is_near(now, at)))
            && (before.is_file() && after.is_file() && before.content() != after.content())
            && !calls.open.iter().any(comes_first)
            && (is_turns_file || is_seen_formatting())
    };
    Claimant {
        call,
        run: Run::Hooks { watched_since },
        timing: Timing::default(),
        claimed: (0..changes.len()).filter(may_be_theirs).collect(),
        writing: own_samples.map(|samples| samples.file_writes_since(call.begin.began.nanos())),
        persons_checkout: None,
        is_formatting: None,
    }
}

/// Whether a change is a formatter's, going by its text. No formatter is known to run, so more than
/// layout counts only if the agent's processes wrote just then, and no job was among them.
pub fn is_formatting(reader: Reader, observer: &Observer, change: &Change) -> bool {
    let at = change.at.unwrap_or_default().nanos();
    let was_writing =
        change.activity == Some(Activity::Writing) && were_jobs_quiet(reader, observer, at);
    versions(reader, change).is_some_and(|(old, new)| {
        let is_tidied = || characters_changed(&old, &new) == 0 || only_drops_imports(&old, &new);
        differs_only_in_layout(&old, &new) || (was_writing && is_tidied())
    })
}

/// Whether every job, such as an idle server, is known to have written nothing at the moment `at`.
fn were_jobs_quiet(reader: Reader, observer: &Observer, at: Nanos) -> bool {
    let samples = observer.samples.as_ref();
    let around = samples.and_then(|samples| samples.between(at, at + REACTS_WITHIN));
    let is_quiet = around.is_some_and(|writing| !writing.job_wrote);
    let is_watched = |job: &RunningJob| {
        let mut watches = job
            .processes()
            .map(|(pid, _)| reader.monitor.watches_job_since(pid))
            .peekable();
        watches.peek().is_some() && watches.all(|since| since.is_some())
    };
    reader
        .state
        .calls
        .jobs
        .iter()
        .all(|job| is_quiet && is_watched(job))
}
