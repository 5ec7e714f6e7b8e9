//! Revert and restore: putting back some files, as a turn of their own.

use std::collections::{BTreeMap, BTreeSet};

use super::databases;
use super::operation::Operation;
use super::perform;
use super::schedule::Record;
use super::settle::settle_calls;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::history::{LastGreen, Selection, Work, first_changes, last_green, require_event};
use crate::model::TestResult;
use crate::model::{Caveat, Change, EventSeq, GitChoice, RelPath, Tree, sqlite};
use crate::plan::Reversal;
use crate::protocol::review::Author;
use crate::protocol::rewind::{Outcome, Restore, Revert};
use crate::record::capture::{observe, observe_forcing};
use crate::record::workspace;
use crate::scan::Reach;
use crate::transaction::Shared;
use crate::transaction::Transaction;

pub fn revert(session: &Shared, revert: &Revert) -> Result<Outcome> {
    let choices = revert.choices();
    let paths = session
        .location()
        .all_inside(revert.paths.as_deref().unwrap_or_default())?;
    if !paths.is_empty() && revert.git == Some(GitChoice::Undo) {
        return Err(Error::invalid(
            "git cannot be taken back for some paths alone; name none",
        ));
    }
    session.require_stored()?;
    if revert.to_green == Some(true) {
        point_to_a_pass_elsewhere(session)?;
    }
    perform::run(session, &choices, |transaction| {
        let (selection, words) = match (
            revert.seq,
            revert.after,
            revert.to_green.unwrap_or_default(),
        ) {
            (Some(seq), None, false) => select_event(transaction, seq)?,
            (None, Some(seq), false) => (
                Selection::since(transaction.log(), seq)?,
                format!("Reverted the changes made after event {seq}"),
            ),
            (None, None, true) => select_since_green(transaction)?,
            _ => return Err(Error::invalid("revert takes one of seq, after and toGreen")),
        };
        let closing = settle_calls(transaction, &choices, None)?;
        // As with any turn, what the person has changed so far goes ahead of it in the log.
        observe(transaction, Reach::Changed)?;
        let record = Record::Turn {
            by: Author::Revert,
            words,
        };
        let selection = selection.only_at(&paths);
        let mut operation = Operation::reversing(transaction, record, &selection, &closing)?;
        operation.call = selection.one_call();
        if let Some(seq) = revert.seq.filter(|_| selection.is_one_version()) {
            add_changes_of_no_turn(transaction, &selection, seq, &mut operation)?;
        }
        if paths.is_empty() {
            operation.git.choice = revert.git.or(transaction.settings().git);
        } else {
            operation.git.histories.by_repository.clear();
        }
        let changes = || operation.reversals.iter().map(|reversal| &reversal.change);
        if let Some(path) = paths
            .iter()
            .find(|path| !changes().any(|change| path.covers(&change.path)))
        {
            let message = format!("{path} is not among those changes");
            return Err(Error::not_recorded(message).with_remedy(Remedy::ListChanges));
        }
        let turns: BTreeSet<_> = changes().filter_map(|change| change.turn).collect();
        operation.turns = turns.into_iter().collect();
        // The turns stay, and so do their jobs.
        operation.jobs.clear();
        Ok(Some(operation))
    })
}

/// What the person or an undo changed in the event `seq` goes back only where it is surely meant:
/// at the paths that are named, or as the event's only change.
fn add_changes_of_no_turn(
    transaction: &Transaction,
    selection: &Selection,
    seq: EventSeq,
    operation: &mut Operation,
) -> Result<()> {
    let mut changes = selection.changes(transaction.log())?;
    let is_meant = !selection.has_every_path() || changes.len() == 1;
    changes.retain(|change| change.turn.is_none());
    if is_meant {
        let reversals = changes
            .into_iter()
            .map(|change| Reversal::certain(change, seq));
        operation.reversals.extend(reversals);
    } else if operation.reversals.is_empty() {
        let message = format!(
            "the {} changes in {seq} are not the agent's; name the paths to take back",
            changes.len()
        );
        return Err(Error::invalid(message).with_remedy(Remedy::ListChanges));
    }
    Ok(())
}

/// Returns the changes, and the words that tell the model of their revert.
fn select_event(transaction: &Transaction, seq: EventSeq) -> Result<(Selection, String)> {
    let selection = Selection::of_event(transaction.log(), seq)?;
    let mut turns = selection
        .turns()
        .iter()
        .filter_map(|&turn| transaction.state().turn(turn));
    if turns.any(|turn| turn.undone) {
        return Err(Error::new(
            ErrorKind::NoTurn,
            format!("{seq} is undone already"),
        ));
    }
    let what = selection.noun();
    Ok((selection, format!("Reverted the changes of {what} {seq}")))
}

/// Fails if this session has run no tests, and they have passed in another.
fn point_to_a_pass_elsewhere(session: &Shared) -> Result<()> {
    let found = workspace::suggest(session, |turn| {
        let is_own = turn.session == session.location().id;
        let counts = |tests| is_own || tests == TestResult::Passed;
        !turn.state.is_undone() && turn.calls.iter().filter_map(|call| call.tests).any(counts)
    })?;
    let Some(turn) = found.filter(|turn| turn.session != session.location().id) else {
        return Ok(());
    };
    let own = session.read(|reader| last_green(reader.log, &reader.settings.test_commands))?;
    if own.is_some_and(|own| own.pass.is_some() || own.unknown.is_some()) {
        return Ok(());
    }
    Err(Error::not_recorded(format!(
        "no passing test run is recorded in this session; name the session {:?}, which has one",
        turn.session
    )))
}

fn select_since_green(transaction: &Transaction) -> Result<(Selection, String)> {
    let LastGreen { pass, unknown } =
        last_green(transaction.log(), &transaction.settings().test_commands)?;
    if let Some(run) = unknown {
        let message = format!(
            "later work was tested in call {} (`{}`), and whether that passed is unknown, so nothing was done",
            run.seq, run.summary
        );
        return Err(
            Error::not_recorded(message).with_remedy(Remedy::RevertAfter {
                unknown: run.seq,
                passed: pass.map(|pass| pass.seq),
            }),
        );
    }
    let Some(green) = pass.and_then(|pass| pass.checkpoint) else {
        return Err(Error::not_recorded(
            "no passing test run is recorded; `test_commands` in the settings adds commands",
        ));
    };
    let selection = Selection::all_after(transaction.state(), EventSeq(green.seq));
    Ok((
        selection,
        format!(
            "Reverted the changes made since `{}` last passed",
            green.summary
        ),
    ))
}

pub fn restore(session: &Shared, restore: &Restore) -> Result<Outcome> {
    let choices = restore.choices();
    let paths = session
        .location()
        .all_inside(restore.paths.as_deref().unwrap_or_default())?;
    let Some(seq) = restore.before.filter(|_| !paths.is_empty()) else {
        return Err(Error::invalid(
            "restore takes at least one path, and the seq of an event to go before",
        ));
    };
    session.require_stored()?;
    perform::run(session, &choices, |transaction| {
        require_event(transaction.state(), seq)?;
        settle_calls(transaction, &choices, None)?;
        observe(transaction, Reach::Changed)?;
        let firsts = changes_to_take_back(transaction, seq, &paths)?;

        // Some of these files may be out of scope by now.
        let files = firsts
            .values()
            .filter(|first| first.before.is_file_or_link());
        observe_forcing(
            transaction,
            Reach::Forced,
            &files.map(|first| first.path.clone()).collect(),
        )?;

        let Some(tree) = transaction.tree() else {
            return Ok(None);
        };
        for path in paths.iter().filter(|path| !path.is_root()) {
            require_version(path, seq, &firsts, tree)?;
        }
        // Each path gets one change, from its state then to its state now, which needs no merge.
        let mut reversals = Vec::new();
        for mut change in firsts.into_values() {
            change.after = tree.get(&change.path).into_owned();
            if change.before != change.after {
                reversals.push(Reversal::certain(change, seq));
            }
        }
        let words = format!("Restored the versions from before event {seq}");
        Ok(Some(Operation::new(
            Record::Turn {
                by: Author::Restore,
                words,
            },
            reversals,
        )))
    })
}

/// The first change from `seq` on of each path that a restore of `paths` concerns.
fn changes_to_take_back(
    transaction: &Transaction,
    seq: EventSeq,
    paths: &[RelPath],
) -> Result<BTreeMap<RelPath, Change>> {
    let log = transaction.log();
    // To name one part of a database is to name all of it.
    let parts_of = |path| sqlite::parts(&sqlite::main_file(path));
    let widened: Vec<RelPath> = paths
        .iter()
        .flat_map(parts_of)
        .chain(paths.to_vec())
        .collect();
    let mut firsts = first_changes(log, seq, &widened)?;
    let databases = databases::among(transaction, firsts.values())?;
    firsts.retain(|path, _| path.is_in_any(paths) || databases.contains(&sqlite::main_file(path)));

    let since = Selection::all_after(log.state(), EventSeq(seq.0.saturating_sub(1)));
    for timed in Work::read(log, &since, &[])?.files.timed {
        // Where there is a version to bring back, that is what was asked for.
        if timed.change.caveat == Some(Caveat::OnlyCopy)
            && let Some(first) = firsts.get_mut(&timed.change.path)
            && first.before.is_absent()
        {
            first.caveat = timed.change.caveat;
        }
    }
    Ok(firsts)
}

/// Fails unless the state of `path` just before `seq` is known, and it has ever been there since.
fn require_version(
    path: &RelPath,
    seq: EventSeq,
    firsts: &BTreeMap<RelPath, Change>,
    tree: &Tree,
) -> Result<()> {
    let now = tree.get(path);
    let first = firsts.get(path);
    let then = first.map_or(&*now, |first| &first.before);
    if let Some(why) = then.why_skipped() {
        return Err(Error::not_recorded(format!(
            "{path} was not recorded before {seq}: {}",
            why.reason().text
        )));
    }
    if first.is_none() && then.is_absent() {
        return Err(
            Error::not_recorded(format!("there was no {path} before {seq}"))
                .with_remedy(Remedy::ListVersions),
        );
    }
    Ok(())
}
