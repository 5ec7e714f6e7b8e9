//! Turns, versions and diffs.

use std::collections::HashSet;

use indicatif::HumanBytes;
use turnback::{
    Author, CallInfo, CallStatus, CheckpointKind, FileDiff, PathNote, TestResult, TurnInfo,
    TurnState, Version,
};

use super::lists::{by_folder, first_lines, letter, worth_a_warning, worth_listing};
use super::names::Names;
use crate::terminal::{
    BOLD, CYAN, DIM, GREEN, RED, Screen, YELLOW, age, block, count, headline, plain,
};

const FILES_LISTED: usize = 8;
const INDENT: &str = "       ";

/// Lists turns, oldest first, so that the newest is nearest the prompt.
pub fn turns(screen: &mut Screen, names: &Names, turns: &[TurnInfo], all_calls: bool) {
    for turn in turns {
        let (style, state) = match turn.state {
            TurnState::Undone | TurnState::Discarded => (DIM, " (undone)"),
            TurnState::Compacted => (BOLD, " (compacted)"),
            _ => (BOLD, ""),
        };
        let seq = names.seq(&turn.session, turn.seq);
        let text = headline(&turn.text);
        let age = age(turn.time);
        screen.line(format!(
            "{YELLOW}{seq:>5}{YELLOW:#}  {style}{text}{style:#}  {DIM}{age}{state}{DIM:#}"
        ));
        changes(screen, INDENT, turn);
        for call in &turn.calls {
            if all_calls || call.checkpoint.is_some() {
                screen.line(call_line(call, &names.seq(&turn.session, call.seq)));
            }
        }
    }
    if turns
        .iter()
        .any(|turn| turn.state == TurnState::Discarded && turn.has_changes())
    {
        screen.line(format!(
            "{DIM}`turnback redo SEQ` brings back the files of an undone turn.{DIM:#}"
        ));
    }
}

/// Lists what a turn did: its first files, its work in git, and what cannot be taken back.
pub fn changes(screen: &mut Screen, indent: &str, turn: &TurnInfo) {
    let files = [&turn.files[..], &turn.outside].concat();
    let files = by_folder(&worth_listing(&files, &turn.folders), FILES_LISTED).into_iter();
    let files = files.map(|(action, path)| format!("{} {path}", letter(action)));
    first_lines(screen, indent, FILES_LISTED, files);
    for work in &turn.git {
        let (path, did) = (plain(&work.path), work.did.join(", "));
        screen.line(format!("{indent}{CYAN}{path}:{CYAN:#} {}", plain(&did)));
    }
    unprotected(screen, indent, &turn.unprotected);
}

/// How many commits a turn has made.
fn commits(turn: &TurnInfo) -> usize {
    turn.git.iter().map(|work| work.commits).sum()
}

/// A turn in a few words, such as "3 files, 1 commit, undone".
pub fn summary(turn: &TurnInfo) -> String {
    let mut facts = vec![count(turn.files.len() + turn.outside.len(), "file")];
    if commits(turn) > 0 {
        facts.push(count(commits(turn), "commit"));
    }
    if turn.git.iter().any(|work| !work.only_commits) {
        facts.push("changes in git".into());
    }
    match turn.state {
        TurnState::Undone | TurnState::Discarded => facts.push("undone".into()),
        TurnState::Compacted => facts.push("compacted".into()),
        _ => {}
    }
    facts.join(", ")
}

/// One line for each turn that can be undone or redone. `prefix` goes before a command's name.
pub fn turns_in_agent(screen: &mut Screen, turns: &[TurnInfo], prefix: &str) {
    let turns: Vec<_> = turns
        .iter()
        .filter(|turn| turn.state != TurnState::Discarded || turn.has_changes())
        .collect();
    for turn in &turns {
        let (seq, text) = (turn.seq, headline(&turn.text));
        screen.line(format!("{seq}  {text}  ({})", summary(turn)));
    }
    if turns.is_empty() {
        screen.line("There is no turn to undo or redo.");
    } else {
        screen.line(format!(
            "`{prefix}undo N` takes back turn N and all later ones."
        ));
    }
    if turns.iter().any(|turn| turn.state == TurnState::Discarded) {
        screen.line(format!(
            "`{prefix}redo N` brings back the files of an undone turn."
        ));
    }
}

fn unprotected(screen: &mut Screen, indent: &str, notes: &[PathNote]) {
    let loud = worth_a_warning(notes);
    let labelled = |note: &&PathNote| {
        (
            plain(&note.reason).to_string(),
            plain(&note.path).to_string(),
        )
    };
    let lines = by_folder(&loud.iter().map(labelled).collect::<Vec<_>>(), FILES_LISTED);
    let lines = lines
        .iter()
        .map(|(reason, path)| format!("{RED}!{RED:#} {path} {DIM}not protected: {reason}{DIM:#}"));
    first_lines(screen, indent, FILES_LISTED, lines);
}

fn call_line(call: &CallInfo, seq: &str) -> String {
    let mark = match (
        call.checkpoint.as_ref().map(|checkpoint| checkpoint.kind),
        call.status,
    ) {
        (Some(CheckpointKind::TestPass), _) => format!("  {GREEN}[test-pass]{GREEN:#}"),
        (Some(_), _) => format!("  {CYAN}(several edits in a row){CYAN:#}"),
        (_, CallStatus::Failed) => format!("  {RED}(failed){RED:#}"),
        _ if call.tests == Some(TestResult::Failed) => format!("  {RED}(tests failed){RED:#}"),
        (_, CallStatus::Refused) => "  (refused)".into(),
        (_, CallStatus::Open) => "  (open)".into(),
        (_, CallStatus::Abandoned) => "  (never ended)".into(),
        _ if call.tests == Some(TestResult::Unknown) => "  (result unknown)".into(),
        _ => String::new(),
    };
    let tool = plain(call.tool.as_deref().unwrap_or(&call.id));
    format!(
        "{INDENT}{DIM}call {seq}{DIM:#} {tool} {}{mark}",
        headline(&call.summary)
    )
}

pub fn versions(screen: &mut Screen, names: &Names, versions: &[Version]) {
    if versions.is_empty() {
        return screen.line("No change there is recorded.");
    }
    for version in versions {
        let size = |size: Option<u64>| size.map_or("-".into(), |size| HumanBytes(size).to_string());
        let sizes = format!(
            "{} → {}",
            size(version.size_before),
            size(version.size_after)
        );
        let slash = if version.is_folder { "/" } else { "" };
        let path = format!("{}{slash}", plain(&version.path));
        let by = match version.by {
            Author::Agent => "agent",
            Author::Person => "person",
            Author::Undo => "undo",
            Author::Redo => "redo",
            Author::Revert => "revert",
            _ => "restore",
        };
        let by = version.turn.map_or(by.into(), |turn| {
            format!("{by} in turn {}", names.seq(&version.session, turn))
        });
        let seq = names.seq(&version.session, version.seq);
        let letter = letter(version.action);
        let age = age(version.time);
        screen.line(format!(
            "{YELLOW}{seq:>5}{YELLOW:#}  {letter} {path}  {by}  {DIM}{sizes}, {age}{DIM:#}"
        ));
        if let Some(prompt) = &version.prompt {
            screen.line(format!("{INDENT}{BOLD}{}{BOLD:#}", headline(prompt)));
        }
    }
    screen.line(format!(
        "{DIM}`turnback diff SEQ` shows a change, and `turnback restore PATH --before SEQ` brings back what it replaced.{DIM:#}"
    ));
}

pub fn patches(screen: &mut Screen, files: &[FileDiff]) {
    for file in files {
        let mut in_hunks = false;
        // A carriage return is shown where it may be all that has changed.
        let changed = file
            .patch
            .split_terminator('\n')
            .skip_while(|line| !line.starts_with("@@"));
        let endings: HashSet<bool> = changed
            .filter(|line| line.starts_with(['+', '-']))
            .map(|line| line.ends_with('\r'))
            .collect();
        for mut line in file.patch.split_terminator('\n') {
            if endings.len() < 2 {
                line = line.strip_suffix('\r').unwrap_or(line);
            }
            in_hunks = (in_hunks || line.starts_with("@@")) && !line.starts_with("diff ");
            let style = match line.bytes().next() {
                _ if !in_hunks => BOLD,
                Some(b'@') => CYAN,
                Some(b'+') => GREEN,
                Some(b'-') => RED,
                _ => anstyle::Style::new(),
            };
            screen.line(format!("{style}{}{style:#}", block(line)));
        }
    }
}

pub fn stat(screen: &mut Screen, files: &[FileDiff]) {
    let name = |file: &FileDiff| match &file.from {
        Some(from) => format!("{} => {}", plain(from), plain(&file.path)),
        None => plain(&file.path).to_string(),
    };
    let counts = |added, removed| format!("{GREEN}+{added}{GREEN:#} {RED}-{removed}{RED:#}");
    let width = files
        .iter()
        .map(|file| name(file).chars().count())
        .max()
        .unwrap_or(0)
        .min(60);
    for file in files {
        let change = if file.binary {
            "binary".into()
        } else {
            counts(file.added, file.removed)
        };
        screen.line(format!(
            "{} {:width$}  {change}",
            letter(file.action),
            name(file)
        ));
    }
    let added = files.iter().map(|file| file.added).sum();
    let removed = files.iter().map(|file| file.removed).sum();
    screen.line(format!(
        "{} changed, {}",
        count(files.len(), "file"),
        counts(added, removed)
    ));
}
