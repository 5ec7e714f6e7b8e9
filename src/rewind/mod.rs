//! Undo, redo, revert and restore.
//!
//! Each has a file that says what it concerns. All then go through the same stages, which
//! [`run_across`] and [`carry_out`] take in order: settle, choose, plan, stop the jobs, write and
//! report. An undo or a redo has one part for each workspace that its turns worked in.

mod also;
mod choose;
mod complete;
mod files;
mod keep;
mod left;
mod moves;
pub mod other_sessions;
mod parts;
mod plan;
mod redo;
mod renamed;
mod report;
mod restore;
mod revert;
mod settle;
mod token;
mod undo;
mod units;
mod workspaces;
mod write;

use std::path::PathBuf;

use crate::changes::Changes;
use crate::error::{Error, Result};
use crate::home::Location;
use crate::log::event::JobRecord;
use crate::model::{CallSeq, Notice, NoticeKind, Step};
use crate::protocol::call::Job;
use crate::protocol::rewind::{Choices, Outcome, OutcomeStatus};
use crate::record::{capture, expiry, jobs, notices};
use crate::scan::Reach;
use crate::transaction::{Reader, Shared, Transaction};
use choose::{Operation, Record};
use keep::Keep;
use parts::Part;
use settle::Purpose;
use workspaces::{Failed, OWN, Workspaces, left_as_it_is};

pub use redo::redo;
pub use restore::restore;
pub use revert::revert;
pub use undo::undo;

const JOBS_STOPPED: &str = "the background jobs were stopped all the same";

/// What a request is about in one workspace: its position, the kind of operation, and the rest.
type Concern<Found> = (usize, Purpose, Found);

/// [`run_across`], for an operation that stays in the session's own workspace.
fn run<Found: Clone>(
    session: &Shared,
    choices: &Choices,
    find: impl Fn(Reader) -> Result<Option<(Purpose, Found)>>,
    choose: impl Fn(&mut Transaction, Found, &[CallSeq]) -> Result<Option<Operation>>,
) -> Result<Outcome> {
    let find_in_own = |workspaces: &mut Workspaces| {
        let found = find(workspaces.reader(OWN))?;
        Ok(Vec::from_iter(
            found.map(|(purpose, found)| (OWN, purpose, found)),
        ))
    };
    run_across(session, choices, find_in_own, choose)
}

/// Runs one operation.
///
/// `find` checks the request against the logs, before anything is changed, and says what it is
/// about in each workspace. `choose` then gets each of those, and the calls that count as closed.
/// Either gives nothing if there is nothing to do.
fn run_across<Found: Clone>(
    session: &Shared,
    choices: &Choices,
    find: impl Fn(&mut Workspaces) -> Result<Vec<Concern<Found>>>,
    choose: impl Fn(&mut Transaction, Found, &[CallSeq]) -> Result<Option<Operation>>,
) -> Result<Outcome> {
    let location = session.location();
    if !location.is_stored()? {
        return report::nothing(location, choices, [report::nothing_recorded(location)]);
    }
    let mut effects = Effects::default();
    let mut roots: Vec<PathBuf> = Vec::new();
    let mut failed: Vec<Failed> = Vec::new();
    let result = loop {
        // Only a locked log tells which others are needed, and locks are taken in one order.
        let attempt = session.write_across(&roots.clone(), |transactions| {
            let readers = transactions.iter().map(Transaction::reader).collect();
            let mut workspaces = Workspaces::new(session, readers, &failed);
            let concerns = find(&mut workspaces);
            if !workspaces.missing.is_empty() {
                roots.extend(workspaces.missing);
                transactions.iter_mut().for_each(Transaction::skip_flush);
                return Ok(None);
            }
            let concerns = with_choices(&workspaces, concerns?, choices);
            let mut left = workspaces.notices;
            let standing = notices::standing(transactions[OWN].reader());
            let parts = settle_and_choose(transactions, concerns, &choose, &mut left)?;
            if parts.is_empty() {
                return report::nothing(location, choices, standing).map(Some);
            }
            let mut outcome = carry_out(location, parts, choices, &mut effects)?;
            outcome.warn(left);
            Ok(Some(outcome))
        });
        match attempt.map_err(|error| Failed::if_kept(location, &choices.keep, &failed, error)) {
            Ok(None) => {}
            Ok(Some(outcome)) => break Ok(outcome),
            Err(Err(error)) => break Err(error),
            Err(Ok(workspace)) => {
                roots.retain(|root| *root != workspace.root);
                effects.folder_steps.clear();
                failed.push(workspace);
            }
        }
    };

    // 6. Report what is only known once the commit has written the files.
    let mut outcome = match result {
        Err(error) if effects.has_stopped_jobs => return Err(error.adding(JOBS_STOPPED)),
        result => result?,
    };
    if effects.has_stopped_jobs && outcome.status != OutcomeStatus::Done {
        outcome.warn([Notice::new(NoticeKind::JobsStopped, JOBS_STOPPED)]);
    }
    for (root, steps) in &effects.folder_steps {
        report::add_refused_folders(location, root, steps, &mut outcome);
    }
    Ok(outcome)
}

/// What must still be reported after the transaction, however that ends.
#[derive(Default)]
struct Effects {
    has_stopped_jobs: bool,
    /// For each root, the steps that change a folder's mode or owner. They can fail without an error.
    folder_steps: Vec<(PathBuf, Vec<Step>)>,
}

/// Gives each concern the choices as they apply in its workspace.
fn with_choices<Found>(
    workspaces: &Workspaces,
    concerns: Vec<Concern<Found>>,
    choices: &Choices,
) -> Vec<(Concern<Found>, Choices)> {
    let spanned: Vec<_> = concerns.iter().map(|(index, ..)| *index).collect();
    let choices_in = |index| Choices {
        keep: workspaces.kept_paths(index, &spanned, &choices.keep),
        // The first workspace holds every call, so it alone says whether one is still busy.
        force: choices.force || spanned.first() != Some(&index),
        ..choices.clone()
    };
    let all_choices: Vec<_> = spanned.iter().copied().map(choices_in).collect();
    concerns.into_iter().zip(all_choices).collect()
}

/// Takes the first two stages. Returns no parts if there is nothing to do in the own workspace, and
/// adds a notice to `left` for any other in which there is nothing.
fn settle_and_choose<'t, 'a, Found: Clone + 't>(
    transactions: &'t mut [Transaction<'a>],
    concerns: Vec<(Concern<Found>, Choices)>,
    choose: &'t impl Fn(&mut Transaction, Found, &[CallSeq]) -> Result<Option<Operation>>,
    left: &mut Vec<Notice>,
) -> Result<Vec<Part<'t, 'a>>> {
    let mut transactions: Vec<_> = transactions.iter_mut().map(Some).collect();
    let mut parts = Vec::new();
    for ((index, purpose, found), choices) in concerns {
        let Some(transaction) = transactions[index].take() else {
            continue;
        };
        let location = transaction.location();
        let blame = |error: Error| error.in_workspace(&location.root);
        // 1. Settle: log what the open calls have done so far, and close them.
        let closed = settle::settle(transaction, &choices, purpose).map_err(blame)?;
        // 2. Choose the changes to take back.
        let choose = move |transaction: &mut Transaction| -> Result<_> {
            let mut chosen = choose(transaction, found.clone(), &closed)?;
            if let Some(operation) = &mut chosen {
                renamed::follow(transaction, operation)?;
            }
            Ok(chosen)
        };
        let operation = match choose(transaction).map_err(blame)? {
            Some(operation) => operation,
            None if index == OWN => return Ok(Vec::new()),
            None => {
                left.push(left_as_it_is(&location.root, "work has gone on there"));
                continue;
            }
        };
        if let Some(oldest) = operation.oldest_version_needed() {
            expiry::require_kept(transaction.state(), oldest).map_err(blame)?;
        }
        parts.push(Part {
            keep: Keep::of(location, &operation, &choices.keep)?,
            outcome: report::begin(transaction.reader(), &operation).map_err(blame)?,
            changes: Changes::default(),
            chosen_at: transaction.state().next_seq,
            choose_again: Box::new(choose),
            transaction,
            operation,
            choices,
        });
    }
    parts::share_out_git(&mut parts)?;
    Ok(parts)
}

/// Takes the stages up to the commit. Returns the outcome as it will be after that.
fn carry_out(
    own: &Location,
    mut parts: Vec<Part>,
    choices: &Choices,
    effects: &mut Effects,
) -> Result<Outcome> {
    // 3. Plan the writes in git, in each workspace and outside.
    let stopping = parts.iter().flat_map(|part| part.operation.jobs_to_stop());
    let stopping: Vec<_> = stopping.cloned().collect();
    plan_all(&mut parts, &stopping)?;
    let running = parts::running_jobs(&parts);
    let mut have_just_written = false;
    for part in &mut parts {
        have_just_written |= part.forgive_writes_of(&stopping)?;
    }
    let given = choices.plan.as_deref();
    let token = token::check(&mut parts, given, &stopping, !running.is_empty())?;
    complete::require_redoable(&parts)?;

    // 4. Stop the jobs, unless nothing will be written.
    let is_process = |job: &Job| matches!(job, Job::Process { .. });
    let is_blocked = parts::open_choices(&parts, choices.on_conflict).is_some();
    let goes_ahead = !choices.dry_run && !is_blocked;
    effects.has_stopped_jobs = goes_ahead && running.iter().any(is_process);
    let mut not_stopped = Vec::new();
    if effects.has_stopped_jobs || (goes_ahead && have_just_written) {
        not_stopped = jobs::stop(&stopping);
        plan_after_jobs(&mut parts, choices)?;
    }
    parts::drop_removed(&mut parts);
    parts::drop_covered_notes(&mut parts);
    let open_choices = parts::open_choices(&parts, choices.on_conflict);
    let status = status_of(&parts, open_choices.is_some(), choices);
    for part in &mut parts {
        part.outcome.status = status;
        report::describe(&part.changes, &mut part.outcome);
        let reader = part.transaction.reader();
        part.outcome
            .warn(jobs::unstoppable(reader, part.operation.jobs_to_stop()));
        left::account_for(
            reader,
            &mut part.operation,
            &part.changes,
            &mut part.outcome,
        )?;
    }
    parts::gather_what_stays(&mut parts);
    if let Some(part) = parts.first_mut() {
        report::note_stopped(&mut part.operation, &running);
    }

    // 5. Write: hand the steps and the events to the transactions, whose commit does the rest.
    let joint = parts::joint_of(&parts);
    let mut outcomes = Vec::new();
    for mut part in parts {
        let root = &part.location().root;
        if status == OutcomeStatus::Done {
            let steps = part.changes.steps.iter().filter(|step| step.keeps_folder());
            effects
                .folder_steps
                .push((root.clone(), steps.cloned().collect()));
            let (record, files) = (part.operation.record, &part.outcome.files);
            let seq =
                write::schedule(part.transaction, record, part.changes, files, joint.clone())?;
            part.outcome.seq = Some(seq.0);
        }
        outcomes.push((root.as_path(), part.outcome));
    }
    let mut outcome = parts::merge_outcomes(own, outcomes);
    outcome.warn(not_stopped);
    Ok(Outcome {
        jobs: running,
        choices: open_choices,
        plan: Some(token),
        ..outcome
    })
}

/// Plans every part. The jobs in `stopping` are about to end.
fn plan_all(parts: &mut [Part], stopping: &[JobRecord]) -> Result<()> {
    for part in parts {
        part.changes = part.plan(stopping)?;
    }
    Ok(())
}

/// Chooses and plans again, since what the jobs wrote until they stopped is more to take back. Under
/// a token, the new plan may overwrite no further conflict.
fn plan_after_jobs(parts: &mut [Part], choices: &Choices) -> Result<()> {
    let overwritten = |part: &Part| token::overwritten(&part.changes, choices.on_conflict);
    let agreed: Vec<_> = parts.iter().map(overwritten).collect();
    for part in &mut *parts {
        capture::observe(part.transaction, Reach::Changed)?;
        if let Some(operation) = (part.choose_again)(part.transaction)? {
            part.operation = operation;
        }
    }
    parts::share_out_git(parts)?;
    plan_all(parts, &[])?;
    let mut both = parts.iter().zip(&agreed);
    if choices.plan.is_some() && both.any(|(part, agreed)| !overwritten(part).is_subset(agreed)) {
        return Err(token::stale());
    }
    Ok(())
}

fn status_of(parts: &[Part], is_blocked: bool, choices: &Choices) -> OutcomeStatus {
    // An undo or a redo that writes no file still changes the context.
    let is_empty_turn = |part: &Part| {
        matches!(part.operation.record, Record::Turn { .. }) && part.changes.writes_nothing()
    };
    if parts.iter().all(is_empty_turn) && !is_blocked {
        OutcomeStatus::Nothing
    } else if choices.dry_run {
        OutcomeStatus::Preview
    } else if is_blocked {
        OutcomeStatus::Conflict
    } else {
        OutcomeStatus::Done
    }
}
