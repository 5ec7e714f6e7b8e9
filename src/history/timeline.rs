//! The turns, with their calls and what they changed.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::checkpoint;
use super::selection::Selection;
use super::work::{CallRun, FileChanges, Work};
use crate::error::Result;
use crate::log::event::{Body, CallStatus};
use crate::log::{Log, OpenCall, State, Turn};
use crate::model::{CallSeq, Change, EventSeq, TestResult, TurnSeq};
use crate::protocol::call::CallEnded;
use crate::protocol::review::{CallInfo, Checkpoint, Page, TurnInfo, TurnOutline, TurnPage};
use crate::protocol::rewind::FileChange;
use crate::protocol::turn::{TurnRef, TurnState};

/// Describes one page of turns. The log is read from the page's first turn on, so the newest pages
/// are the cheapest.
pub fn turn_page(log: &Log, page: &Page, test_commands: &[String]) -> Result<TurnPage> {
    let state = log.state();
    let end = state
        .turns
        .partition_point(|turn| page.before.is_none_or(|before| turn.seq() < before));
    let mut turns: Vec<&Turn> = state.turns[..end].iter().collect();
    if let Some(words) = &page.search {
        let matching = turns_with_words(log, words)?;
        turns.retain(|turn| matching.contains(&turn.seq()));
    }
    let start = turns.len().saturating_sub(page.limit.unwrap_or(usize::MAX));
    let turns = &turns[start..];
    let Some(first) = turns.first() else {
        return Ok(TurnPage::default());
    };

    Ok(TurnPage {
        turns: describe_turns(log, turns, test_commands)?,
        earlier: (start > 0).then_some(first.seq().0),
    })
}

/// Describes what these turns did in the log's own workspace. They must be sorted.
pub(super) fn describe_turns(
    log: &Log,
    turns: &[&Turn],
    test_commands: &[String],
) -> Result<Vec<TurnInfo>> {
    let works = Work::of_each(log, turns)?;
    let describe = |(turn, work): (&&Turn, Work)| describe_turn(log, turn, work, test_commands);
    Ok(turns.iter().zip(works).map(describe).collect())
}

/// The turns whose prompts hold each of `words`, in any case.
fn turns_with_words(log: &Log, words: &str) -> Result<HashSet<TurnSeq>> {
    let words = words.to_lowercase();
    let all: Vec<TurnSeq> = log.state().turns.iter().map(Turn::seq).collect();
    let mut prompts = turn_refs(log, &all)?;
    prompts.retain(|prompt| {
        let text = prompt.text.to_lowercase();
        words.split_whitespace().all(|word| text.contains(word))
    });
    Ok(prompts.iter().map(|prompt| TurnSeq(prompt.seq)).collect())
}

fn describe_turn(log: &Log, turn: &Turn, mut work: Work, test_commands: &[String]) -> TurnInfo {
    work.drop_checkouts();
    let counts = count_changes(&work.files);
    let describe = |(call, run)| CallInfo {
        changes: counts.get(&call).copied().unwrap_or_default(),
        ..describe_call(log.state(), call, run, test_commands)
    };
    let net = work.files.net();
    TurnInfo {
        session: log.session_id().into(),
        seq: turn.seq().0,
        id: turn.id.clone(),
        time: turn.time.0,
        state: state_of(log.state(), turn),
        files: net.files(),
        folders: net.folders(),
        outside: work.outside.files(),
        unprotected: work.unprotected(&net),
        calls: work.calls.iter().map(describe).collect(),
        git: work.git.into_summary(),
        text: work.prompt,
    }
}

fn describe_call(
    state: &State,
    call: CallSeq,
    run: &CallRun,
    test_commands: &[String],
) -> CallInfo {
    let test_run = checkpoint::test_run_of(&run.begin, test_commands);
    let mut info = CallInfo {
        seq: call.0,
        id: run.begin.id.clone(),
        tool: run.begin.tool.clone(),
        summary: checkpoint::summary(&run.begin.arguments),
        time: run.time.0,
        status: CallStatus::Open,
        changes: 0,
        tests: test_run.map(|_| TestResult::Unknown),
        checkpoint: None,
    };
    let Some(end) = &run.ending else {
        return info;
    };
    info.status = end.status;
    info.tests = match test_run {
        Some(test_run) => checkpoint::test_result(test_run, end.status, end.tests),
        // A script may have run the tests, or only shown an old report.
        None => (end.tests == Some(TestResult::Passed)).then_some(TestResult::Unknown),
    };
    info.checkpoint = checkpoint::reached(state, end.seq, info.tests).map(|kind| Checkpoint {
        kind,
        seq: end.seq.0,
        time: end.time.0,
        tool: info.tool.clone(),
        summary: info.summary.clone(),
    });
    info
}

/// How many files and links each call has changed.
///
/// The scan at another call's end may find a file half written, so a call may have several changes
/// to one path. They count as one, and as none if they cancel out.
fn count_changes(files: &FileChanges) -> HashMap<CallSeq, u64> {
    let mut ends = HashMap::new();
    for change in files.iter() {
        let Some(call) = change.call else { continue };
        let first = (&change.before, &change.after);
        let (_, after) = ends.entry((call, &change.path)).or_insert(first);
        *after = &change.after;
    }
    let mut counts = HashMap::new();
    for ((call, _), (before, after)) in ends {
        let is_file_or_link = before.is_file_or_link() || after.is_file_or_link();
        *counts.entry(call).or_default() += u64::from(is_file_or_link && before != after);
    }
    counts
}

/// The state of every turn, which needs no event to be read.
pub fn outline(state: &State) -> Vec<TurnOutline> {
    let visible: HashSet<EventSeq> = state.surface.iter().map(|place| place.seq).collect();
    let of_turn = |turn: &Turn| TurnOutline {
        seq: turn.seq().0,
        id: turn.id.clone(),
        state: state_of(state, turn),
        is_hidden: turn.undone && !turn.compacted && !visible.contains(&turn.place.seq),
    };
    state.turns.iter().map(of_turn).collect()
}

fn state_of(state: &State, turn: &Turn) -> TurnState {
    let can_redo = || {
        state
            .rewinds
            .iter()
            .any(|rewind| rewind.turns.binary_search(&turn.seq()).is_ok())
    };
    match (turn.undone, turn.compacted) {
        (true, _) if can_redo() => TurnState::Undone,
        (true, _) => TurnState::Discarded,
        (false, true) => TurnState::Compacted,
        (false, false) => TurnState::Visible,
    }
}

/// Names these turns, with their prompts.
pub fn turn_refs(log: &Log, seqs: &[TurnSeq]) -> Result<Vec<TurnRef>> {
    let places = seqs
        .iter()
        .filter_map(|&seq| Some(log.state().turn(seq)?.place));
    let mut refs = Vec::new();
    for event in log.events_at(places)? {
        if let Body::Message(message) = event.body {
            refs.push(TurnRef {
                seq: event.seq.0,
                id: message.id().map(Into::into),
                text: message.text(),
            });
        }
    }
    Ok(refs)
}

/// What a call has changed up to its end.
pub fn call_result(log: &Log, call: &OpenCall) -> Result<CallEnded> {
    if log.state().last_change < call.place.seq {
        return Ok(CallEnded::default());
    }
    let work = Work::read(log, &Selection::during(call), &[])?;
    let mut files = BTreeSet::new();
    let mut folders = BTreeSet::new();
    for Change {
        path,
        before,
        after,
        ..
    } in work.files.iter()
    {
        files.extend(FileChange::of_file(path, before, after).map(|file| file.path));
        folders.extend(FileChange::of_folder(path, before, after).map(|folder| folder.path));
    }
    let outside = work.outside.files().into_iter();
    Ok(CallEnded {
        changed: files.into_iter().collect(),
        folders: folders.into_iter().collect(),
        outside: outside.map(|file| file.path).collect(),
        unprotected: work.unprotected(&work.files.net()),
        ..CallEnded::default()
    })
}
