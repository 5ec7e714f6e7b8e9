//! What an undo, redo, revert or restore did.

use std::collections::HashSet;
use std::path::Path;

use turnback::{
    Action, ConflictChoices, GitWork, Job, Moved, NoticeKind, Outcome, OutcomeStatus, PathNote,
    PathNoteKind, Session,
};

use super::choices::{self, GIT_UNDO};
use super::left::{covers_contents, show_left};
use super::lists::{
    by_folder, first_lines, join_renames, not_just_moved, outermost, worth_a_warning, worth_listing,
};
use super::lock_files::show_packages;
use super::next_step;
use super::spelling::Spelling;
use crate::terminal::{BOLD, DIM, GREEN, RED, Screen, YELLOW, count, headline, plain};

/// How many paths a list of conflicts or losses names.
const PATHS_LISTED: usize = 40;
/// How many turns and written paths are named. The headline must stay on a screen of 24 lines.
const TURNS_LISTED: usize = 3;
const WRITTEN_LISTED: usize = 10;
/// Conflicts and losses are worth their lines. After this many, the headline is said again.
const LINES_IN_VIEW: usize = 19;

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Undo,
    Redo,
    /// A redo of one turn's files.
    BringBack,
    Revert,
    Restore,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Undo => "undo",
            Self::Redo | Self::BringBack => "redo",
            Self::Revert => "revert",
            Self::Restore => "restore",
        }
    }

    fn past(self) -> &'static str {
        match self {
            Self::Undo => "Undid",
            Self::Redo => "Redid",
            Self::BringBack => "Brought back",
            Self::Revert => "Reverted",
            Self::Restore => "Restored",
        }
    }
}

/// Shows what was written, what stood in the way, and what the person can do next.
pub fn outcome(
    screen: &mut Screen,
    session: &Session,
    verb: Verb,
    spelling: &Spelling,
    outcome: &Outcome,
) {
    let is_done = outcome.status == OutcomeStatus::Done;
    // A preview is how to see everything.
    let is_preview = outcome.status == OutcomeStatus::Preview;
    let limit = if is_preview { usize::MAX } else { PATHS_LISTED };
    screen.warn(&outcome.notices);
    if is_done || is_preview {
        headings(screen, verb, outcome, is_done);
        paths(screen, verb, outcome, is_done);
        git(screen, verb, &outcome.git, is_done);
        jobs(screen, &outcome.jobs, is_done);
    } else if outcome.status == OutcomeStatus::Nothing
        && !worth_a_warning(&outcome.unprotected).is_empty()
    {
        screen.line(format!("Could not {} anything.", verb.name()));
    } else if outcome.status == OutcomeStatus::Nothing {
        screen.line(format!("Nothing to {}.", verb.name()));
        if verb == Verb::BringBack {
            screen.line("Its changes are there already, or it made none.");
        } else if verb == Verb::Redo {
            next_step::undo_of_own_turn(screen, session, spelling);
        }
    }

    let heading = match outcome.status {
        OutcomeStatus::Conflict => {
            format!(
                "{RED}{}, because of these conflicts:{RED:#}",
                refusal(outcome)
            )
        }
        OutcomeStatus::Done => format!("{YELLOW}Conflicts, left as they are:{YELLOW:#}"),
        _ => format!("{YELLOW}Conflicts:{YELLOW:#}"),
    };
    let changes = outcome
        .files
        .iter()
        .chain(&outcome.folders)
        .chain(&outcome.outside);
    let mut written: HashSet<_> = changes.map(|change| Path::new(&change.path)).collect();
    written.extend(outcome.git.iter().map(|work| Path::new(&work.path)));
    let holds_written: HashSet<_> = written.iter().flat_map(|path| path.ancestors()).collect();
    let is_written = |note: &PathNote| {
        let path = Path::new(&note.path);
        written.contains(path) || (covers_contents(note) && holds_written.contains(path))
    };
    let (settled, left): (Vec<_>, Vec<_>) = outcome
        .conflicts
        .iter()
        .partition(|note| is_done && is_written(note));
    let chosen = format!("{YELLOW}Conflicts, settled as you chose:{YELLOW:#}");
    for (heading, conflicts) in [(chosen, settled), (heading, left)] {
        let joined = join_renames(session, &outcome.turns, &conflicts);
        let shown: Vec<_> = joined.iter().map(|(note, _)| note).collect();
        notes(screen, &heading, &shown, limit);
    }
    // An agent may upload what it shows, so nothing is quoted there.
    if !is_done && matches!(spelling, Spelling::Shell { .. }) {
        next_step::clashes(screen, verb.name(), &outcome.clashes);
    }
    unprotected(screen, &outcome.unprotected);
    show_left(screen, spelling, outcome);

    let is_long = screen.height() > LINES_IN_VIEW;
    if is_done {
        if is_long && outcome.turns.is_empty() {
            let files = count(outcome.files.len() + outcome.outside.len(), "file");
            screen.line(format!("{BOLD}{} {files}.{BOLD:#}", verb.past()));
        } else if is_long {
            headings(screen, verb, outcome, is_done);
        }
        show_packages(screen, session, outcome);
        way_back(screen, verb, spelling, outcome);
    } else if outcome.status == OutcomeStatus::Conflict {
        if is_long {
            let conflicts = count(outcome.conflicts.len(), "conflict");
            screen.line(format!(
                "{RED}{}, because of {conflicts}.{RED:#}",
                refusal(outcome)
            ));
        }
        ways_out(screen, spelling, outcome);
    }
    next_step::suggestion(screen, session, spelling, outcome);
    suggest_protection(screen, session, &outcome.unprotected);
}

/// The headline of an operation that conflicts have stopped.
fn refusal(outcome: &Outcome) -> &'static str {
    let mut kinds = outcome.notices.iter().map(|notice| notice.kind);
    if kinds.any(|kind| kind == NoticeKind::JobsStopped) {
        "No file was changed"
    } else {
        "Nothing was changed"
    }
}

/// Says how to take back what was just done.
fn way_back(screen: &mut Screen, verb: Verb, spelling: &Spelling, outcome: &Outcome) {
    let opposite = match (verb, &outcome.turns[..]) {
        (Verb::Undo, _) => spelling.command("redo"),
        // A plain undo would take only the last of the turns.
        (Verb::Redo, [first, _, ..]) => spelling.command(&format!("undo {}", first.seq)),
        _ => spelling.command("undo"),
    };
    screen.line(format!("{DIM}`{opposite}` takes this back.{DIM:#}"));
    if outcome
        .notices
        .iter()
        .any(|notice| notice.kind == NoticeKind::GitStays)
    {
        let with_git = |words| spelling.command(&format!("{words} {}", spelling.choice(&GIT_UNDO)));
        let how = match verb {
            Verb::Undo => format!("`{}`", with_git("undo")),
            _ => format!("`{opposite}`, then `{}`", with_git("revert …")),
        };
        screen.line(format!(
            "{DIM}To take back the work in git too: {how}.{DIM:#}"
        ));
    }
}

/// Lists the choices that would settle the conflicts.
fn ways_out(screen: &mut Screen, spelling: &Spelling, outcome: &Outcome) {
    screen.line(match spelling.again() {
        Some(again) => format!("Type `{again}` again with:"),
        None => "Run it again with:".into(),
    });
    let widths = choices::ALL.iter().map(|any| spelling.choice(any).len());
    let width = widths.max().unwrap_or_default();
    for offer in outcome.choices.iter().flat_map(choices::offered) {
        let instead = spelling.replaced_by(offer.choice);
        let instead = instead.map(|word| format!(" (in place of {word})"));
        screen.line(format!(
            "  {:width$}  {}{}",
            spelling.choice(offer),
            offer.effect,
            instead.unwrap_or_default()
        ));
    }
    let is_question = |note: &PathNote| note.kind == PathNoteKind::Git;
    let offers_both = |choices: &ConflictChoices| !choices.on_conflict.is_empty();
    if outcome.conflicts.iter().any(is_question) && outcome.choices.iter().any(offers_both) {
        screen.line("Give one choice about git, and one about the other conflicts.");
    }
    let has_a_cause =
        |note: &PathNote| note.kind != PathNoteKind::Git && !note.kind.can_be_overwritten();
    if outcome.conflicts.iter().any(has_a_cause) {
        screen.line("or remove the cause first.");
    }
}

fn git(screen: &mut Screen, verb: Verb, work: &[GitWork], is_done: bool) {
    let lead = match (verb, is_done) {
        (Verb::Redo, true) => "redid",
        (Verb::Redo, false) => "redo",
        (_, true) => "took back",
        (_, false) => "take back",
    };
    for GitWork { path, did, .. } in work {
        screen.line(format!(
            "  {GREEN}{lead}{GREEN:#} in {}: {}",
            plain(path),
            plain(&did.join(", "))
        ));
    }
}

fn headings(screen: &mut Screen, verb: Verb, outcome: &Outcome, is_done: bool) {
    let lead = match (outcome.completes, is_done) {
        (Some(_), true) => "Completed the undo of".into(),
        (Some(_), false) => "Would complete the undo of".into(),
        (None, true) => verb.past().into(),
        (None, false) => format!("Would {}", verb.name()),
    };
    if outcome.turns.is_empty() {
        screen.line(format!("{BOLD}{lead}:{BOLD:#}"));
    }
    let object = match (verb, outcome.call) {
        (_, Some(call)) => format!("call {call} of turn"),
        (Verb::Revert | Verb::BringBack, None) => "changes of turn".into(),
        _ => "turn".into(),
    };
    let limit = if is_done { TURNS_LISTED } else { usize::MAX };
    for turn in outcome.turns.iter().take(limit) {
        screen.line(format!(
            "{BOLD}{lead} {object} {}:{BOLD:#} {}",
            turn.seq,
            headline(&turn.text)
        ));
    }
    if outcome.turns.len() > limit {
        let others = count(outcome.turns.len() - limit, "more turn");
        screen.line(format!("{BOLD}… and {others}{BOLD:#}"));
    }
}

fn moves(screen: &mut Screen, verb: Verb, moved: &[Moved], is_done: bool, limit: usize) {
    let words = match (verb, is_done) {
        (Verb::Redo | Verb::BringBack, true) => "moved",
        (Verb::Redo | Verb::BringBack, false) => "move",
        (_, true) => "moved back",
        (_, false) => "move back",
    };
    let line = |Moved { from, to, .. }: &Moved| {
        format!("{GREEN}{words}{GREEN:#} {} to {}", plain(from), plain(to))
    };
    first_lines(screen, "  ", limit, moved.iter().map(line));
}

fn paths(screen: &mut Screen, verb: Verb, outcome: &Outcome, is_done: bool) {
    let files = not_just_moved(&outcome.files, &outcome.moved);
    // The lists share the room.
    let lists = [files.len(), outcome.moved.len(), outcome.outside.len()];
    let lists = lists.iter().filter(|length| **length > 0).count().max(1);
    let limit = if is_done {
        WRITTEN_LISTED / lists
    } else {
        usize::MAX
    };
    moves(screen, verb, &outcome.moved, is_done, limit);
    let folders = not_just_moved(&outcome.folders, &outcome.moved);
    let written = by_folder(&worth_listing(&files, &folders), limit);
    // Work in git may take files along, as a worktree does.
    let has_more =
        !outcome.outside.is_empty() || !outcome.moved.is_empty() || !outcome.git.is_empty();
    if written.is_empty() && !has_more {
        screen.line(format!("  {DIM}no files{DIM:#}"));
    }
    let line = |(action, path): &(Action, String)| {
        let (style, word) = match (action, is_done) {
            (Action::Delete, true) => (RED, "deleted "),
            (Action::Delete, false) => (RED, "delete "),
            (_, true) => (GREEN, "restored"),
            (_, false) => (GREEN, "restore"),
        };
        format!("{style}{word}{style:#} {path}")
    };
    first_lines(screen, "  ", limit, written.iter().map(line));
    if !outcome.outside.is_empty() {
        screen.line("Outside the recorded workspace:");
        first_lines(
            screen,
            "  ",
            limit,
            by_folder(&worth_listing(&outcome.outside, &[]), limit)
                .iter()
                .map(line),
        );
    }
}

/// Names the command that would have covered one of these.
pub fn suggest_protection(screen: &mut Screen, session: &Session, unprotected: &[PathNote]) {
    use PathNoteKind::{Database, Git, Ignored, Outside, TooLarge};
    let would_help =
        |note: &PathNote| matches!(note.kind, Ignored | TooLarge | Outside | Database | Git);
    if unprotected.iter().any(would_help) && !session.protects() {
        screen.line("`turnback protect` covers such files from now on.");
    }
}

fn jobs(screen: &mut Screen, jobs: &[Job], is_done: bool) {
    let word = if is_done { "stopped " } else { "stop   " };
    for job in jobs {
        match job {
            Job::Process {
                pid,
                command: Some(command),
                ..
            } => {
                screen.line(format!("  {word} process {pid}: {}", plain(command)));
            }
            Job::Process { pid, .. } => {
                screen.line(format!("  {word} a background job, process {pid}"));
            }
            Job::Hosted { id, .. } => screen.line(format!(
                "  the background job {} may still run; stop it in the agent",
                plain(id)
            )),
            _ => {}
        }
    }
}

pub fn unprotected(screen: &mut Screen, paths: &[PathNote]) {
    let heading =
        format!("{YELLOW}Not protected, so what happened to these cannot be taken back:{YELLOW:#}");
    let loud = worth_a_warning(paths);
    let is_copy = |note: &&PathNote| note.kind == PathNoteKind::OnlyCopy;
    let (copies, others): (Vec<_>, Vec<_>) = loud.into_iter().partition(is_copy);
    let is_renamed = |note: &&PathNote| note.kind == PathNoteKind::Renamed;
    let (renamed, others): (Vec<_>, Vec<_>) = others.into_iter().partition(is_renamed);
    notes(screen, &heading, &others, PATHS_LISTED);
    notes(screen, "Not taken back:", &renamed, PATHS_LISTED);
    if !copies.is_empty() {
        screen.line(format!(
            "{YELLOW}Undo keeps these, as each may be the only copy of something unrecorded:{YELLOW:#}"
        ));
        let unlabelled: Vec<_> = outermost(&copies)
            .into_iter()
            .map(|path| ((), path))
            .collect();
        let lines = by_folder(&unlabelled, PATHS_LISTED).into_iter();
        first_lines(screen, "  ", PATHS_LISTED, lines.map(|((), path)| path));
    }
}

fn notes(screen: &mut Screen, heading: &str, notes: &[&PathNote], limit: usize) {
    if notes.is_empty() {
        return;
    }
    screen.line(heading);
    let labelled = notes.iter().map(|note| {
        let hint = match note.kind {
            PathNoteKind::VersionLost => "; try `turnback doctor --fix`, or keep this path",
            _ => "",
        };
        let reason = format!("{}{hint}", plain(&note.reason));
        (reason, plain(&note.path).to_string())
    });
    let lines = by_folder(&labelled.collect::<Vec<_>>(), limit).into_iter();
    let lines = lines.map(|(reason, path)| format!("{path}: {reason}"));
    first_lines(screen, "  ", limit, lines);
}
