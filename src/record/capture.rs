//! Looking at the workspace, and logging what has changed as a call's or the person's.

use std::collections::BTreeSet;
use std::time::Duration;

use super::attribute;
use super::baseline;
use super::baseline::first_snapshot::{self, Need};
use super::baseline::upgrade::upgrade_if_due;
use super::ending::Ending;
use super::jobs;
use super::target_changes;
use crate::attribution::Claims;
use crate::error::{Error, Result};
use crate::git;
use crate::home::Queue;
use crate::log::event::{Body, ChangeSet, Explanation};
use crate::log::{OpenCall, State};
use crate::model::{CallSeq, RelPath};
use crate::protect::scope;
use crate::scan::{Reach, ScanRequest};
use crate::transaction::Shared;
use crate::transaction::Transaction;

/// A call's end mostly follows its beginning within this time.
const PAUSE: Duration = Duration::from_millis(100);

/// Observes until the first snapshot is whole.
pub fn prepare(session: &Shared) -> Result<()> {
    loop {
        let is_done = session.write_holding(session.lock_unannounced()?, |transaction| {
            capture(
                transaction,
                Reach::Changed,
                None,
                Need::UntilSomeoneWaits,
                None,
            )?;
            Ok(!transaction.state().has_partial_baseline())
        })?;
        if is_done {
            return Ok(());
        }
        std::thread::sleep(PAUSE);
    }
}

/// Logs all that has changed within `reach`, in the files and in git.
pub fn observe(transaction: &mut Transaction, reach: Reach) -> Result<()> {
    scan_and_log(transaction, reach, &BTreeSet::new(), None, Need::Everything)
}

/// Logs what has changed, without waiting for the rest of a first snapshot.
pub fn observe_known(transaction: &mut Transaction) -> Result<()> {
    capture(transaction, Reach::Changed, None, Need::Paths(&[]), None)
}

/// Logs what has changed, and takes as much of a first snapshot as leads to `folder`.
pub fn observe_at(transaction: &mut Transaction, folder: &RelPath) -> Result<()> {
    let inside = [folder.join(b".git")];
    capture(
        transaction,
        Reach::Changed,
        None,
        Need::Paths(&inside),
        None,
    )
}

/// [`observe`], which also reads and stores the `forced` paths, since they are about to be written.
pub fn observe_forcing(
    transaction: &mut Transaction,
    reach: Reach,
    forced: &BTreeSet<RelPath>,
) -> Result<()> {
    let paths: Vec<_> = forced.iter().cloned().collect();
    scan_and_log(transaction, reach, forced, None, Need::Paths(&paths))
}

/// Logs the new versions of some files that have just been saved.
pub fn observe_saved(transaction: &mut Transaction, saved: &BTreeSet<RelPath>) -> Result<()> {
    scan_files(
        transaction,
        Reach::Saved(saved),
        &BTreeSet::new(),
        None,
        Need::Paths(&[]),
    )
}

/// Logs the changes that were held back for the head start of `call`, which has just been logged.
pub fn observe_head_start(transaction: &mut Transaction, call: CallSeq) -> Result<()> {
    let Some(head_start) = &mut transaction.head_start else {
        return Ok(());
    };
    head_start.logged_as = Some(call);
    let held = head_start.held.iter().cloned().collect();
    transaction.recorder().scanner.check_next_time(held);
    let nothing_forced = BTreeSet::new();
    scan_files(
        transaction,
        Reach::Changed,
        &nothing_forced,
        None,
        Need::Paths(&[]),
    )
}

/// Logs what has changed in git alone.
pub fn observe_git(transaction: &mut Transaction) -> Result<()> {
    let claimant = git_claimant(transaction.state(), None);
    log_git(transaction, claimant.as_ref(), None)
}

/// The observation at the start or end of a turn or call. `ending` is the call that ends, if one
/// does. If a first attempt has failed, this only logs that `failure`.
pub fn capture(
    transaction: &mut Transaction,
    reach: Reach,
    ending: Option<&Ending>,
    need: Need,
    failure: Option<&Error>,
) -> Result<()> {
    let Some(error) = failure else {
        return scan_and_log(transaction, reach, &BTreeSet::new(), ending, need);
    };
    transaction.append(Body::Failed(Explanation {
        reason: error.to_string(),
    }))?;
    Ok(())
}

/// The observation before or after a call, which has `declared` its paths or not.
///
/// If every open call has, it is enough to look at those. Any other change is none of theirs, and
/// the sweep before the next command or at the turn's end finds it.
///
/// Events that may be late will do after a command, but not before one. It might overwrite a save
/// whose event has not come, and an undo would then lose that save.
pub fn capture_for_call(
    transaction: &mut Transaction,
    declared: Option<&[RelPath]>,
    ending: Option<&Ending>,
    failure: Option<&Error>,
) -> Result<()> {
    let need = match ending {
        Some(_) => Need::Paths(&[]),
        None => declared.map_or(Need::Everything, Need::Paths),
    };
    let calls = &transaction.state().calls;
    // A job's changes are told from the person's by their moments, so each look counts.
    let is_settled = calls.uncaptured.is_empty() && calls.jobs.is_empty();
    let of_open_calls = calls.open.iter().map(|call| call.begin.paths.as_deref());
    let of_open_calls: Option<Vec<_>> = of_open_calls.collect();
    let (Some(declared), Some(of_open_calls), true) = (declared, of_open_calls, is_settled) else {
        // While a second command runs, a write that is found late could be either's.
        let writers = calls.open.iter().filter(|call| !call.begin.is_read_only());
        let reach = if is_settled && ending.is_some() && writers.count() == 1 {
            Reach::Hinted
        } else {
            Reach::Changed
        };
        return capture(transaction, reach, ending, need, failure);
    };
    let of_open_calls = of_open_calls.concat();
    let mut to_check = declared.to_vec();
    if !transaction.reader().scanner.is_watching() {
        // A format hook has a claim on the turn's files only in the moments after a call.
        to_check.extend(calls.aftermath.files.keys().cloned());
    }
    transaction.recorder().scanner.check_next_time(to_check);
    let reach = Reach::Declared(&of_open_calls);
    capture(transaction, reach, ending, need, failure)
}

fn scan_and_log(
    transaction: &mut Transaction,
    reach: Reach,
    forced: &BTreeSet<RelPath>,
    ending: Option<&Ending>,
    need: Need,
) -> Result<()> {
    scope::update(transaction, reach)?;
    // Scanning the files settles the calls whose capture failed.
    let claimant = git_claimant(transaction.state(), ending);
    let settles_calls = !transaction.state().calls.uncaptured.is_empty();
    let ended_jobs = jobs::newly_ended(transaction.reader());
    scan_files(transaction, reach, forced, ending, need)?;
    if reach != Reach::Forced || settles_calls {
        log_git(transaction, claimant.as_ref(), ending)?;
    }
    if reach != Reach::Forced {
        let calls = transaction.state().calls.jobs.iter().map(|job| &job.call);
        let with_targets = calls.filter(|call| call.begin.saved.is_some());
        for call in with_targets.cloned().collect::<Vec<_>>() {
            target_changes::log(transaction, &call, None)?;
        }
        jobs::log_ends(transaction, &ended_jobs)?;
    }
    Ok(())
}

fn scan_files(
    transaction: &mut Transaction,
    mut reach: Reach,
    forced: &BTreeSet<RelPath>,
    ending: Option<&Ending>,
    need: Need,
) -> Result<()> {
    let has_tree = baseline::load_tree(transaction)?;
    upgrade_if_due(transaction)?;
    let needed = first_snapshot::needed_paths(transaction.reader(), need);
    let location = transaction.location();
    let goes_on_alone = needed.is_some() && matches!(need, Need::UntilSomeoneWaits);
    let queue = goes_on_alone
        .then(|| Queue::of(location.disk(), &location.folder))
        .flatten();
    let may_put_off = |folder: &RelPath| {
        let is_on_the_way = |path: &RelPath| folder.covers(path) || path.covers(folder);
        let is_needed = needed
            .as_ref()
            .is_none_or(|paths| paths.iter().any(is_on_the_way));
        !is_needed && (!goes_on_alone || queue.as_ref().is_some_and(Queue::has_waiters))
    };
    let is_partial = has_tree && transaction.state().has_partial_baseline();
    if is_partial {
        // An unseen folder is not watched.
        let mut paths: Vec<_> = needed.iter().flatten().cloned().collect();
        if needed.is_none() || goes_on_alone {
            paths.extend(first_snapshot::unseen_folders(transaction.reader()));
        }
        transaction.recorder().scanner.check_next_time(paths);
    }
    if !has_tree {
        baseline::take(transaction, reach, &may_put_off)?;
        // The snapshot has just looked at everything but the forced paths that are out of scope.
        if transaction.tree().is_none() || forced.is_empty() {
            return Ok(());
        }
    } else if reach != Reach::Forced {
        // An undo looks at the forced paths alone, and should not wait for this.
        baseline::renew_if_due(transaction)?;
    }

    // The next logged observation settles the calls whose capture failed, so it must be complete.
    let settles_calls = !transaction.state().calls.uncaptured.is_empty();
    if settles_calls && reach == Reach::Forced {
        reach = Reach::Changed;
    }
    let calls_since = Claims::of(transaction.state(), None).since();
    let mut sightings = transaction.recorder().scan(&ScanRequest {
        reach,
        forced,
        calls_since,
        may_put_off: &may_put_off,
        only_measures: false,
        on_read: &|_| Ok(()),
    })?;
    if is_partial {
        first_snapshot::take_in(transaction, &mut sightings)?;
    }
    if matches!(reach, Reach::Saved(_)) {
        // A build's ignored output has no version to keep.
        sightings.retain(|sighting| !sighting.after.is_skipped());
    }
    if let Some(head_start) = &mut transaction.head_start {
        head_start.sift(&mut sightings);
    }
    let pack = transaction.store_mut().finish_batch(false)?;
    let renewed: Vec<_> = sightings
        .iter()
        .filter(|sighting| sighting.before == sighting.after)
        .map(|sighting| (sighting.path.clone(), sighting.after.clone()))
        .collect();
    // Between calls, only the end of a turn looks everywhere within the same scope.
    let turn_ends = reach == Reach::Everywhere && ending.is_none();
    let changes = attribute::files(transaction.reader(), sightings, ending, turn_ends);

    if !changes.is_empty() || !renewed.is_empty() || pack.is_some() || settles_calls {
        let until = transaction.now();
        transaction.append(Body::Observed(ChangeSet {
            changes,
            renewed,
            pack,
            until,
        }))?;
    }
    Ok(())
}

/// The call with the best claim on what has changed in git. One that declares its paths runs no git.
fn git_claimant(state: &State, ending: Option<&Ending>) -> Option<OpenCall> {
    let calls = state.calls.open.iter().chain(&state.calls.uncaptured);
    let able = calls.filter(|call| call.begin.paths.is_none() && !state.git.has_written);
    let ends = |call: &OpenCall| ending.is_some_and(|ending| ending.call == call.seq());
    let best =
        able.max_by_key(|call| (call.begin.runs_git, call.begin.turn, ends(call), call.seq()));
    let mut jobs = state.calls.writing_jobs().map(|job| &job.call);
    let of_job = jobs.rfind(|call| call.begin.runs_git && !state.git.has_written);
    best.or(of_job).cloned()
}

fn log_git(
    transaction: &mut Transaction,
    claimant: Option<&OpenCall>,
    ending: Option<&Ending>,
) -> Result<()> {
    let location = transaction.location();
    let recorder = transaction.recorder();
    let tops = recorder.scanner.repository_tops();
    let found = git::observe(
        location,
        recorder.log,
        recorder.store,
        recorder.git_cache,
        tops,
    )?;
    if found.has_lost_state {
        let reason = "the store lost its record of git's state".into();
        transaction.append(Body::Failed(Explanation { reason }))?;
    }
    for mut seen in found.repositories {
        let has_changed = seen.removed.is_some() || !seen.changes.is_empty();
        if let Some(call) = claimant.filter(|_| has_changed) {
            attribute::git(transaction.reader(), call, &mut seen, ending);
        }
        seen.pack = transaction.store_mut().finish_batch(false)?;
        transaction.append(Body::Git(seen))?;
    }
    Ok(())
}
