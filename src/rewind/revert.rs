//! Revert: taking back some changes and keeping later work, as a turn of its own.

use std::collections::BTreeSet;
use std::path::Path;

use super::choose::{Operation, Record};
use super::report::join_first;
use super::run;
use super::settle::Purpose;
use super::units::with_other_parts;
use super::workspaces::left_as_it_is;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::history::{LastGreen, Linked, Selection, Work, last_green};
use crate::log::{Log, Turn};
use crate::model::{
    CallSeq, EventSeq, GitChoice, Notice, RelPath, TestResult, TurnSeq, path_from_text,
};
use crate::plan::Reversal;
use crate::protocol::review::Author;
use crate::protocol::rewind::{Outcome, Revert};
use crate::record::workspace;
use crate::transaction::{Reader, Shared};

/// How many of the paths that stay in another workspace are named.
const PATHS_NAMED: usize = 6;

/// The changes that a revert names, and the words that tell the model of it.
type Selected = (Selection, String);

pub fn revert(session: &Shared, revert: &Revert) -> Result<Outcome> {
    let named = revert.paths.as_deref().unwrap_or_default();
    require_own_paths(session, named)?;
    let paths = session.location().all_inside(named)?;
    if !paths.is_empty() && revert.git == Some(GitChoice::Undo) {
        return Err(Error::invalid(
            "git cannot be taken back for some paths alone; name none",
        ));
    }
    session.require_stored()?;
    if revert.to_green == Some(true) {
        point_to_a_pass_elsewhere(session)?;
    }
    let find = |reader: Reader| Ok(Some((Purpose::NewTurn, select(reader, revert)?)));
    run(
        session,
        &revert.choices(),
        find,
        |transaction, selected, closed| {
            choose(transaction.reader(), revert, selected, &paths, closed).map(Some)
        },
    )
}

/// Fails if a path lies in another workspace of the session's turns, which a revert does not reach.
fn require_own_paths(session: &Shared, named: &[String]) -> Result<()> {
    let location = session.location();
    for text in named {
        let place = location.root.join(path_from_text(text)?);
        let linked = session.read(|reader| Linked::find(location, reader.log, |_| true))?;
        // A workspace around the own root does not hold what lies in that.
        let is_own =
            |root: &Path| location.root.starts_with(root) && place.starts_with(&location.root);
        let holds = |other: &&Linked| place.starts_with(&other.root) && !is_own(&other.root);
        if let Some(other) = linked.iter().flatten().rfind(holds) {
            return Err(Error::invalid(format!(
                "{text} is in the workspace {}, so nothing was done; undo the whole turn, or revert it there, in the session {:?}",
                other.root.display(),
                other.log.session_id()
            )));
        }
    }
    Ok(())
}

/// A notice for each other workspace in which the selected work has changed something.
fn work_elsewhere(reader: Reader, selection: &Selection) -> Result<Vec<Notice>> {
    let location = reader.location;
    let is_meant = |turn: TurnSeq| {
        let under_way = reader.state.turn_at(selection.after()).map(Turn::seq);
        selection.has_turn(turn) && Some(turn) >= under_way.min(selection.turns().last().copied())
    };
    let mut notices = Vec::new();
    for other in Linked::find(location, reader.log, is_meant)? {
        let Some(there) = other.counterpart(reader.log, selection)? else {
            continue;
        };
        let work = Work::read(&other.log, &there, &[])?;
        let net = work.files.net();
        let changes = [net.files(), net.folders(), work.outside.files()].concat();
        let mut paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
        paths.extend(work.git.into_summary().into_iter().map(|work| work.path));
        if let Some(turn) = there.turns().first().filter(|_| !paths.is_empty()) {
            let (paths, id) = (join_first(paths, PATHS_NAMED), other.log.session_id());
            let why = format!(
                "a revert covers one workspace; turn {turn} of its session {id:?} has changed {paths}"
            );
            notices.push(left_as_it_is(&other.root, &why));
        }
    }
    Ok(notices)
}

fn select(reader: Reader, revert: &Revert) -> Result<Selected> {
    match (revert.seq, revert.after, revert.to_green == Some(true)) {
        (Some(seq), None, false) => select_event(reader.log, seq),
        (None, Some(seq), false) => {
            let words = format!("Reverted the changes made after event {seq}");
            Ok((Selection::since(reader.log, seq)?, words))
        }
        (None, None, true) => select_since_green(reader),
        _ => Err(Error::invalid("revert takes one of seq, after and toGreen")),
    }
}

/// Chooses the selected work: all of it, or else the changes to files at `paths`.
fn choose(
    reader: Reader,
    revert: &Revert,
    (selection, words): Selected,
    paths: &[RelPath],
    closed: &[CallSeq],
) -> Result<Operation> {
    let record = Record::Turn {
        by: Author::Revert,
        words,
        reverts: revert.seq,
    };
    let mut with_parts = Vec::new();
    if !paths.is_empty() {
        let work = Work::read(reader.log, &selection, closed)?;
        let changes: Vec<_> = work.files.iter().collect();
        with_parts = with_other_parts(reader, paths, &changes)?;
    }
    let selection = selection.only_at(&with_parts);
    let mut operation = Operation::of_work(reader, record, &selection, closed)?;
    operation.call = selection.one_call();
    // The turns stay, and so do their jobs.
    operation.jobs.clear();
    operation.git_choice = revert.git.or(reader.settings.git);
    if paths.is_empty() {
        operation
            .notices
            .extend(work_elsewhere(reader, &selection)?);
    } else {
        operation.ignore_git();
    }
    if let Some(seq) = revert.seq.filter(|_| selection.is_one_version()) {
        add_changes_of_no_turn(reader.log, &selection, seq, &mut operation)?;
    }

    let changes = || operation.files.iter().map(|reversal| &reversal.change);
    let is_unchanged = |path: &&RelPath| !changes().any(|change| path.covers(&change.path));
    if let Some(path) = paths.iter().find(is_unchanged) {
        let message = format!("{path} is not among those changes");
        return Err(Error::not_recorded(message).with_remedy(Remedy::ListChanges));
    }
    let turns: BTreeSet<_> = changes().filter_map(|change| change.turn).collect();
    operation.turns = turns.into_iter().collect();
    Ok(operation)
}

/// Adds what the person or an undo changed in the event `seq`, where that is surely meant: at the
/// paths that are named, or as the event's only change.
fn add_changes_of_no_turn(
    log: &Log,
    selection: &Selection,
    seq: EventSeq,
    operation: &mut Operation,
) -> Result<()> {
    let mut changes = selection.changes(log)?;
    let is_meant = !selection.has_every_path() || changes.len() == 1;
    changes.retain(|change| change.turn.is_none());
    if is_meant {
        let reversals = changes
            .into_iter()
            .map(|change| Reversal::certain(change, seq));
        operation.files.extend(reversals);
    } else if operation.files.is_empty() {
        let message = format!(
            "the {} changes in event {seq} are not the agent's; name the paths to take back",
            changes.len()
        );
        return Err(Error::invalid(message).with_remedy(Remedy::ListChanges));
    }
    Ok(())
}

fn select_event(log: &Log, seq: EventSeq) -> Result<Selected> {
    let selection = Selection::of_event(log, seq)?;
    let what = selection.noun();
    if selection.has_undone_turn(log.state()) {
        return Err(Error::new(
            ErrorKind::NoTurn,
            format!("{what} {seq} is undone already"),
        ));
    }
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

fn select_since_green(reader: Reader) -> Result<Selected> {
    let LastGreen { pass, unknown } = last_green(reader.log, &reader.settings.test_commands)?;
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
    let selection = Selection::all_after(reader.state, EventSeq(green.seq));
    Ok((
        selection,
        format!(
            "Reverted the changes made since `{}` last passed",
            green.summary
        ),
    ))
}
