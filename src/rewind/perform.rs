//! What undo, redo, revert and restore share: plan, stop the jobs, and schedule the writes.

use std::collections::BTreeSet;

use super::beyond_choices::{kept_beyond, plan_beyond};
use super::choices::Conflicts;
use super::databases;
use super::git_plan;
use super::operation::Operation;
use super::outcome::{describe, report_refused_folders};
use super::planning::{PlanInputs, concerned_paths, verified_plan};
use super::schedule::{Plans, Record, schedule};
use crate::error::{Error, ErrorKind, Result};
use crate::history::turn_refs;
use crate::home::Location;
use crate::log::event::JobRecord;
use crate::model::{Notice, NoticeKind, RelPath, Step, Tree};
use crate::plan::OnConflict;
use crate::protocol::call::Job;
use crate::protocol::rewind::{Choices, Outcome, OutcomeStatus};
use crate::record::jobs;
use crate::record::notices;
use crate::transaction::Shared;
use crate::transaction::Transaction;

const JOBS_STOPPED: &str = "the background jobs were stopped all the same";

pub fn stale() -> Error {
    let message = "the session or the files have changed since the preview, so \
                   nothing was done; preview again";
    Error::new(ErrorKind::Stale, message)
}

/// Carries out the operation that `prepare` returns, or none if there is nothing to do.
pub fn run(
    session: &Shared,
    choices: &Choices,
    prepare: impl FnOnce(&mut Transaction) -> Result<Option<Operation>>,
) -> Result<Outcome> {
    let location = session.location();
    let nothing = |warnings| {
        if choices.plan.is_some() {
            return Err(stale());
        }
        let mut outcome = Outcome {
            session: location.id.clone(),
            ..Outcome::default()
        };
        outcome.warn(warnings);
        Ok(outcome)
    };
    if !location.is_stored()? {
        let message = format!(
            "session {:?} has recorded nothing in {}",
            location.id,
            location.root.display()
        );
        return nothing(vec![Notice::new(NoticeKind::NothingRecorded, message)]);
    }
    let mut has_stopped_jobs = false;
    let result = session.write(|transaction| match prepare(transaction)? {
        Some(operation) => carry_out(transaction, operation, choices, &mut has_stopped_jobs),
        None => Ok((
            nothing(notices::standing(transaction.reader()))?,
            Vec::new(),
        )),
    });
    let (mut outcome, folder_steps) = match result {
        Err(error) if has_stopped_jobs => return Err(error.adding(JOBS_STOPPED)),
        result => result?,
    };
    if has_stopped_jobs && outcome.status != OutcomeStatus::Done {
        outcome.warn([Notice::new(NoticeKind::JobsStopped, JOBS_STOPPED)]);
    }
    report_refused_folders(location, &folder_steps, &mut outcome);
    Ok(outcome)
}

/// Returns the outcome as it will be after the commit, and the steps that change a folder's mode
/// or owner.
fn carry_out(
    transaction: &mut Transaction,
    operation: Operation,
    choices: &Choices,
    has_stopped_jobs: &mut bool,
) -> Result<(Outcome, Vec<Step>)> {
    let seqs = operation.reversals.iter().map(|reversal| reversal.seq);
    if let Some(oldest) = seqs.min().filter(|_| !operation.keep_files) {
        crate::record::expiry::require_kept(transaction.state(), oldest)?;
    }
    let keep = paths_to_keep(transaction.location(), &operation, choices)?;
    let stopping = if operation.keep_jobs {
        &[]
    } else {
        &operation.jobs[..]
    };
    let (mut plans, mut token) =
        plan_with_token(transaction, &operation, choices, &keep, stopping)?;

    let mut outcome = Outcome {
        session: transaction.location().id.clone(),
        ..Outcome::default()
    };
    outcome.turns = turn_refs(transaction.log(), &operation.turns)?;
    outcome.call = operation.call.map(|call| call.0);
    outcome.warn(notices::standing(transaction.reader()));
    outcome.warn(operation.notices.clone());
    if !operation.keep_jobs {
        outcome.jobs = jobs::running(&operation.jobs);
    }
    let has_processes = outcome
        .jobs
        .iter()
        .any(|job| matches!(job, Job::Process { .. }));
    if has_processes && !choices.dry_run && !plans.files.is_blocked(choices.on_conflict) {
        *has_stopped_jobs = true;
        outcome.warn(jobs::stop(stopping));
        // The jobs may have written until they stopped.
        (plans, token) = plan_with_token(transaction, &operation, choices, &keep, &[])?;
    }

    outcome.plan = Some(token);
    outcome.status = status_of(&operation, &plans, choices);
    if !operation.keep_files {
        outcome.unprotected.clone_from(&operation.unrecorded);
    }
    describe(transaction.location(), &plans, &mut outcome);
    let conflicts = Conflicts {
        notes: &outcome.conflicts,
        has_clashes: !outcome.clashes.is_empty(),
        is_redo: operation.git.is_redo,
        can_undo_git: plans.git.can_be_undone,
    };
    outcome.choices = conflicts.choices(choices.on_conflict);
    if outcome.status != OutcomeStatus::Done {
        return Ok((outcome, Vec::new()));
    }
    let folder_steps = plans
        .files
        .steps
        .iter()
        .filter(|step| step.keeps_folder())
        .cloned()
        .collect();
    outcome.seq = Some(schedule(transaction, operation.record, plans, &outcome.files)?.0);
    Ok((outcome, folder_steps))
}

fn paths_to_keep(
    location: &Location,
    operation: &Operation,
    choices: &Choices,
) -> Result<Vec<RelPath>> {
    let is_changed = |kept: &RelPath| {
        operation
            .reversals
            .iter()
            .any(|reversal| kept.covers(&reversal.change.path))
    };
    let inside = choices
        .keep
        .iter()
        .filter(|text| kept_beyond(location, operation, text).is_none());
    let mut keep = location.all_inside(&inside.cloned().collect::<Vec<_>>())?;
    for kept in &mut keep {
        if !is_changed(kept)
            && let Some(real) = location.through_links(kept)
        {
            *kept = real;
        }
        // A mistyped path would protect nothing.
        if !is_changed(kept)
            && !matches!(
                location.disk().stat(&kept.under(&location.root)),
                Ok(Some(_))
            )
        {
            return Err(Error::invalid(format!(
                "there is no {kept} to keep, so nothing was done; check the path"
            )));
        }
    }
    if operation.keep_files {
        keep.push(RelPath::ROOT.clone());
    }
    Ok(keep)
}

/// Fails as stale if the request has a token, and that stands for some other plan.
fn plan_with_token(
    transaction: &mut Transaction,
    operation: &Operation,
    choices: &Choices,
    keep: &[RelPath],
    stopping: &[JobRecord],
) -> Result<(Plans, String)> {
    let git = git_plan::plan(
        transaction,
        &operation.git,
        &operation.reversals,
        choices.on_conflict,
    )?;
    let root = &transaction.location().root;
    let worktrees = git.worktrees.iter();
    let worktrees: Vec<_> = worktrees
        .filter_map(|folder| RelPath::within(root, folder))
        .collect();
    let left = [keep, &worktrees].concat();
    let mut concerned = concerned_paths(&operation.reversals);
    concerned.retain(|path| !path.is_in_any(&worktrees));
    // With no file to write and no token to give or check, the files do not matter.
    let ignores_files = operation.keep_files && !choices.dry_run && choices.plan.is_none();
    let to_read = if ignores_files {
        BTreeSet::new()
    } else {
        concerned.clone()
    };
    let databases = if operation.keep_files {
        Vec::new()
    } else {
        databases::describe(transaction, &operation.reversals, stopping)?
    };
    let mut plan = verified_plan(
        transaction,
        &operation.reversals,
        &databases,
        choices.on_conflict,
        &left,
        to_read,
    )?;
    plan.conflicts.extend(git.conflicts.iter().cloned());
    let beyond = plan_beyond(transaction, operation, choices, keep, &plan.steps)?;
    plan.is_refused = git.is_refused || beyond.is_blocked;

    let subject = match &operation.record {
        Record::Undo(rewind) => format!("undo {} to {}", rewind.start, rewind.end),
        Record::Redo(seq) => format!("redo {seq}"),
        Record::Turn { words, .. } => {
            format!("{words} after {} turns", transaction.state().turns.len())
        }
    };
    let tops = operation.git.histories.by_repository.keys();
    let repositories: Vec<_> = tops
        .map(|top| transaction.state().git.repositories.get(top))
        .collect();
    let inputs = PlanInputs::new(
        &format!("{subject} {repositories:?} {:?}", beyond.inputs),
        &operation.reversals,
        &concerned,
        transaction.tree().unwrap_or(&Tree::default()),
    );
    let token = inputs.token(
        choices.on_conflict,
        keep,
        operation.keep_jobs,
        operation.git.choice,
    );
    let default_git = if operation.git.is_redo {
        operation.git.choice
    } else {
        transaction.settings().git
    };
    // A preview with the default choices serves for any, since the person chooses after seeing it.
    if let Some(given) = &choices.plan
        && *given != token
        && *given != inputs.token(OnConflict::Fail, &[], false, default_git)
    {
        return Err(stale());
    }
    Ok((
        Plans {
            files: plan,
            git,
            beyond,
        },
        token,
    ))
}

fn status_of(operation: &Operation, plans: &Plans, choices: &Choices) -> OutcomeStatus {
    let is_blocked = plans.files.is_blocked(choices.on_conflict);
    // An undo or a redo that writes no file still changes the context.
    let is_empty_turn = matches!(operation.record, Record::Turn { .. }) && plans.write_nothing();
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
