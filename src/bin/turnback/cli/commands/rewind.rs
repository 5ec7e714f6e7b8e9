//! `undo`, `redo`, `revert`, `restore`, and the picker that leads to them.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::io::{self, IsTerminal, Write as _};
use std::path::PathBuf;
use std::process::ExitCode;

use turnback::{
    ErrorKind, Outcome, OutcomeStatus, Page, Redo, Restore, Revert, Session, path_to_text,
};

use super::look;
use crate::cli::args::{
    GitArg, LogArgs, RestoreArgs, RevertArgs, RewindArgs, UndoArgs, usage_error,
};
use crate::cli::ask;
use crate::cli::invocation::{Invocation, Purpose};
use crate::cli::seq::Seq;
use crate::dialog::last_change::{self, LastChange};
use crate::dialog::rewind::{Rewind, Target, UndoTarget};
use crate::dialog::step::Step;
use crate::dialog::{self, Reply};
use crate::error::{CommandError, Result};
use crate::show::outcome;
use crate::show::spelling::Spelling;
use crate::terminal::{age, can_ask, headline, plain, shell_word};

const EXIT_CONFLICT: u8 = 3;

/// Opens the picker, or lists the turns if nobody is there to pick.
pub fn turns(invocation: &Invocation) -> Result<ExitCode> {
    if !invocation.json && can_ask() && io::stdout().is_terminal() && ask::can_show_list() {
        let session = invocation.open(Purpose::Looking)?;
        match ask::converse(&session, Step::Turns(None))? {
            Reply::Finished(result) => return report(invocation, &session, &result.0, &result.1),
            Reply::NoTurns => {}
            _ => return Ok(ExitCode::SUCCESS),
        }
    }
    look::log(invocation, &LogArgs::default())?;
    Ok(ExitCode::SUCCESS)
}

pub fn undo(invocation: &Invocation, args: &UndoArgs) -> Result<ExitCode> {
    let session = invocation.open(Purpose::Looking)?;
    let turn = args.seq.as_deref().and_then(Seq::in_word);
    let target = match &args.seq {
        Some(word) if turn.is_none() => one_file(invocation, &session, args, word)?,
        _ => Target::Undo(UndoTarget {
            turn: turn.map(|seq| seq.number),
            keep_files: args.keep_files,
            keep_context: args.keep_context,
            keep_jobs: args.keep_jobs,
            also: absolute_paths(invocation, &args.also)?,
        }),
    };
    if invocation.session.is_none() {
        refuse_if_ambiguous(&session)?;
    }
    carry_out(invocation, &session, target, args.git, &args.choices)
}

/// What `undo FILE` takes back: the agent's last change to that file.
fn one_file(
    invocation: &Invocation,
    session: &Session,
    args: &UndoArgs,
    word: &OsStr,
) -> Result<Target> {
    if args.keep_files || args.git.is_some() || !args.also.is_empty() {
        usage_error("--keep-files, --git and --also are for whole turns; name no file with them");
    }
    let path = invocation.absolute(word)?;
    let program = invocation.program_for(session);
    let typed = shell_word(&word.to_string_lossy());
    let advice = match last_change::find(session, &path)? {
        LastChange::InTurn(turn) => return Ok(Target::RevertTurn(turn, Some(path_to_text(path)))),
        LastChange::Elsewhere(turn) => {
            format!("`turnback revert {turn} {typed}` takes back another session's")
        }
        LastChange::None if word == "git" => {
            format!("`{program} undo --git undo` takes back a turn with its work in git")
        }
        LastChange::None => format!("`{program} log {typed}` lists all its versions"),
    };
    usage_error(&format!(
        "{typed} is no turn's number, and this session has no change to it left to undo.\n{advice}."
    ))
}

fn absolute_paths(invocation: &Invocation, paths: &[PathBuf]) -> Result<Vec<String>> {
    let absolute = |path| invocation.absolute(path).map(path_to_text);
    paths.iter().map(absolute).collect()
}

fn refuse_if_ambiguous(session: &Session) -> Result<()> {
    let mut candidates = session.rivals()?;
    if candidates.is_empty() {
        return Ok(());
    }
    candidates.insert(0, session.id().to_owned());
    let mut message =
        String::from("more than one session has recorded here lately; choose one with --session:");
    for id in &candidates {
        let _ = write!(message, "\n  {}", plain(id));
        if let Some(turn) = session.sibling(id)?.turn_page(Page::newest(1))?.turns.pop() {
            let _ = write!(message, "  {}: {}", age(turn.time), headline(&turn.text));
        }
    }
    Err(CommandError::new(ErrorKind::AmbiguousSession, message))
}

pub fn redo(invocation: &Invocation, seq: Option<Seq>, choices: &RewindArgs) -> Result<ExitCode> {
    let mut session = invocation.open(Purpose::Looking)?;
    // A turn that has only come by from another workspace does not hide this one's own undo.
    if seq.is_none() && invocation.session.is_none() && session.is_linked() {
        let preview = session.redo(Redo::new().dry_run(true));
        if let Some(undone) = preview.ok().and_then(|preview| preview.suggestion) {
            session = invocation.open_named(Some(&undone.session), Purpose::Looking)?;
        }
    }
    let target = seq.map_or(Target::Redo, |seq| Target::BringBack(seq.number));
    carry_out(invocation, &session, target, None, choices)
}

pub fn revert(invocation: &Invocation, args: &RevertArgs) -> Result<ExitCode> {
    let mut words = args.words.iter();
    let mut revert = if args.to_green {
        Revert::to_green()
    } else if let Some(seq) = &args.after {
        Revert::after(seq.number)
    } else if let Some(seq) = words.next().and_then(|word| Seq::in_word(word)) {
        Revert::of(seq.number)
    } else {
        usage_error(
            "revert takes the number of a turn or call first; `turnback log PATH` lists those that changed a file",
        )
    };
    for path in words {
        revert = revert.path(invocation.absolute(path)?);
    }
    let session = invocation.open(Purpose::Looking)?;
    carry_out(
        invocation,
        &session,
        Target::Revert(revert),
        args.git,
        &args.choices,
    )
}

pub fn restore(invocation: &Invocation, args: &RestoreArgs) -> Result<ExitCode> {
    let mut restore = Restore::before(args.before.number);
    for path in &args.paths {
        restore = restore.path(invocation.absolute(path)?);
    }
    let session = invocation.open(Purpose::Looking)?;
    carry_out(
        invocation,
        &session,
        Target::Restore(restore),
        None,
        &args.choices,
    )
}

/// Makes the request. If a person is there, they are first asked what the options leave open.
fn carry_out(
    invocation: &Invocation,
    session: &Session,
    target: Target,
    git: Option<GitArg>,
    choices: &RewindArgs,
) -> Result<ExitCode> {
    let rewind = Rewind {
        git: git.map(Into::into),
        on_conflict: choices.on_conflict.map(Into::into),
        keep: absolute_paths(invocation, &choices.keep)?,
        force: choices.force,
        ..Rewind::new(session.id(), target)
    };
    if invocation.json || choices.dry_run || choices.plan.is_some() || !can_ask() {
        let outcome = rewind.request(session, choices.dry_run, choices.plan.as_deref())?;
        return report(invocation, session, &rewind, &outcome);
    }
    if let Reply::Finished(result) = ask::converse(session, Step::start(rewind))? {
        return report(invocation, session, &result.0, &result.1);
    }
    // A cancel is no error, but `turnback undo && …` must not go on.
    let _ = writeln!(io::stderr(), "{}", dialog::CANCELLED);
    Ok(ExitCode::FAILURE)
}

/// Prints the outcome of a command that was started on the session `current`.
fn report(
    invocation: &Invocation,
    current: &Session,
    rewind: &Rewind,
    outcome: &Outcome,
) -> Result<ExitCode> {
    let session = rewind.session_beside(current)?;
    let program = if session.id() == current.id() {
        invocation.program_for(&session)
    } else {
        invocation.program_naming(&session)
    };
    let spelling = Spelling::Shell { program };
    invocation.print(outcome, |screen| {
        outcome::outcome(screen, &session, rewind.verb(), &spelling, outcome);
    })?;
    Ok(if outcome.status == OutcomeStatus::Conflict {
        EXIT_CONFLICT.into()
    } else {
        ExitCode::SUCCESS
    })
}
