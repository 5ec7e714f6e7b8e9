//! Undo, redo, revert and restore.
//!
//! Each has a file that says what it concerns. All then go through the same stages, which [`run`]
//! and [`carry_out`] take in order: settle, choose, plan, stop the jobs, write and report.

mod also;
mod choose;
mod complete;
mod files;
mod keep;
mod left;
pub mod other_sessions;
mod plan;
mod redo;
mod report;
mod restore;
mod revert;
mod settle;
mod token;
mod undo;
mod write;

use crate::changes::Changes;
use crate::error::Result;
use crate::model::{CallSeq, Notice, NoticeKind, PathNoteKind, Step};
use crate::protocol::call::Job;
use crate::protocol::rewind::{Choices, Outcome, OutcomeStatus};
use crate::record::{capture, expiry, jobs, notices};
use crate::scan::Reach;
use crate::transaction::{Reader, Shared, Transaction};
use choose::{Operation, Record};
use keep::Keep;
use settle::Purpose;

pub use redo::redo;
pub use restore::restore;
pub use revert::revert;
pub use undo::undo;

const JOBS_STOPPED: &str = "the background jobs were stopped all the same";

/// Runs one operation.
///
/// `find` checks the request against the log, before anything is changed. `choose` then gets what
/// it has found, and the calls that count as closed. Either gives `None` if there is nothing to do.
fn run<Found: Clone>(
    session: &Shared,
    choices: &Choices,
    find: impl FnOnce(Reader) -> Result<Option<(Purpose, Found)>>,
    choose: impl Fn(&mut Transaction, Found, &[CallSeq]) -> Result<Option<Operation>>,
) -> Result<Outcome> {
    let location = session.location();
    if !location.is_stored()? {
        return report::nothing(location, choices, [report::nothing_recorded(location)]);
    }
    let mut effects = Effects::default();
    let result = session.write(|transaction| {
        if let Some((purpose, found)) = find(transaction.reader())? {
            // 1. Settle: log what the open calls have done so far, and close them.
            let closed = settle::settle(transaction, choices, purpose)?;
            // 2. Choose the changes to take back.
            let choose =
                |transaction: &mut Transaction| choose(transaction, found.clone(), &closed);
            if let Some(operation) = choose(transaction)? {
                return carry_out(transaction, operation, choose, choices, &mut effects);
            }
        }
        report::nothing(location, choices, notices::standing(transaction.reader()))
    });

    // 6. Report what is only known once the commit has written the files.
    let mut outcome = match result {
        Err(error) if effects.has_stopped_jobs => return Err(error.adding(JOBS_STOPPED)),
        result => result?,
    };
    if effects.has_stopped_jobs && outcome.status != OutcomeStatus::Done {
        outcome.warn([Notice::new(NoticeKind::JobsStopped, JOBS_STOPPED)]);
    }
    report::add_refused_folders(location, &effects.folder_steps, &mut outcome);
    Ok(outcome)
}

/// What must still be reported after the transaction, however that ends.
#[derive(Default)]
struct Effects {
    has_stopped_jobs: bool,
    /// The steps that change a folder's mode or owner. They can fail without an error.
    folder_steps: Vec<Step>,
}

/// Takes the stages up to the commit. Returns the outcome as it will be after that.
fn carry_out(
    transaction: &mut Transaction,
    mut operation: Operation,
    choose_again: impl Fn(&mut Transaction) -> Result<Option<Operation>>,
    choices: &Choices,
    effects: &mut Effects,
) -> Result<Outcome> {
    if let Some(oldest) = operation.oldest_version_needed() {
        expiry::require_kept(transaction.state(), oldest)?;
    }

    // 3. Plan the writes in git, in the workspace and outside it.
    let keep = Keep::of(transaction.location(), &operation, &choices.keep)?;
    let stopping = &operation.jobs_to_stop().to_vec();
    let chosen_at = transaction.state().next_seq;
    let (mut changes, mut token) = plan::plan(transaction, &operation, choices, &keep, stopping)?;
    let mut outcome = report::begin(transaction.reader(), &operation)?;

    // 4. Stop the jobs, unless nothing will be written. What they write until then is no conflict,
    // but more to take back, so choose and plan again.
    outcome.jobs = jobs::running(transaction.state(), stopping);
    let just_written = jobs::written_since(transaction.reader(), stopping, chosen_at)?;
    changes.conflicts.retain(|conflict| {
        conflict.kind != PathNoteKind::ChangedSince || !just_written.contains(&conflict.path)
    });
    changes
        .clashes
        .retain(|clash| !just_written.contains(&clash.path));
    let is_process = |job: &Job| matches!(job, Job::Process { .. });
    let goes_ahead = !choices.dry_run && !changes.is_blocked(choices.on_conflict);
    effects.has_stopped_jobs = goes_ahead && outcome.jobs.iter().any(is_process);
    if effects.has_stopped_jobs || (goes_ahead && !just_written.is_empty()) {
        outcome.warn(jobs::stop(stopping));
        capture::observe(transaction, Reach::Changed)?;
        operation = choose_again(transaction)?.unwrap_or(operation);
        (changes, token) = plan::plan(transaction, &operation, choices, &keep, &[])?;
    }
    outcome.plan = Some(token);
    outcome.status = status_of(&operation, &changes, choices);
    report::describe(&changes, choices.on_conflict, &mut outcome);
    left::account_for(transaction.reader(), &mut operation, &changes, &mut outcome)?;

    // 5. Write: hand the steps and the events to the transaction, whose commit does the rest.
    if outcome.status == OutcomeStatus::Done {
        let folder_steps = changes.steps.iter().filter(|step| step.keeps_folder());
        effects.folder_steps = folder_steps.cloned().collect();
        let seq = write::schedule(transaction, operation.record, changes, &outcome.files)?;
        outcome.seq = Some(seq.0);
    }
    Ok(outcome)
}

fn status_of(operation: &Operation, changes: &Changes, choices: &Choices) -> OutcomeStatus {
    let is_blocked = changes.is_blocked(choices.on_conflict);
    // An undo or a redo that writes no file still changes the context.
    let is_empty_turn = matches!(operation.record, Record::Turn { .. }) && changes.writes_nothing();
    if is_empty_turn && !is_blocked {
        OutcomeStatus::Nothing
    } else if choices.dry_run {
        OutcomeStatus::Preview
    } else if is_blocked {
        OutcomeStatus::Conflict
    } else {
        OutcomeStatus::Done
    }
}
