//! `undo`, `redo`, `revert` and `restore`.

use std::ffi::OsStr;
use std::fmt::Write;
use std::process::ExitCode;

use turnback::protocol::Method;
use turnback::{
    Author, ErrorKind, GitChoice, Outcome, OutcomeStatus, Page, Redo, Restore, Revert, Session,
    Undo,
};

use crate::cli::args::{RestoreArgs, RevertArgs, RewindArgs, UndoArgs, usage_error};
use crate::cli::git_question;
use crate::cli::invocation::{Invocation, Purpose};
use crate::cli::seq::Seq;
use crate::client::Client;
use crate::error::{CommandError, Result};
use crate::show::names::Names;
use crate::show::outcome::{self, Verb};
use crate::show::spelling::Spelling;
use crate::terminal::{age, can_ask, headline, plain, shell_word};

const EXIT_CONFLICT: u8 = 3;

/// Adds the shared options to any of the four requests, which have methods of the same names.
macro_rules! with_choices {
    ($invocation:expr, $request:expr, $choices:expr) => {{
        let choices: &RewindArgs = $choices;
        let mut request = $request.dry_run(choices.dry_run).force(choices.force);
        if let Some(choice) = choices.on_conflict {
            request = request.on_conflict(choice.into());
        }
        for path in &choices.keep {
            request = request.keep($invocation.absolute(path)?);
        }
        if let Some(token) = &choices.plan {
            request = request.plan(token);
        }
        request
    }};
}

pub fn undo(invocation: &Invocation, args: &UndoArgs) -> Result<ExitCode> {
    let session = invocation.open(Purpose::Looking)?;
    let turn = args.seq.as_ref().map(|word| match Seq::in_word(word) {
        Some(seq) => seq.number,
        None => usage_error(&advice_for_a_path(invocation, &session, word)),
    });
    if invocation.session.is_none() {
        refuse_if_ambiguous(&session)?;
    }
    let mut undo = undo_request(invocation, args, turn)?;
    if let Some(choice) = args.git {
        undo = undo.git(choice.into());
    } else if may_ask(invocation, &args.choices) {
        let preview = Client::new(&session).ask(undo.clone().dry_run(true))?;
        if let Some(choice) = git_question::ask(&preview)? {
            // The answer is about the previewed turn, and must not complete an earlier undo.
            let first = preview
                .turns
                .first()
                .filter(|_| preview.completes.is_none());
            undo = undo_request(invocation, args, first.map(|turn| turn.seq))?.git(choice);
        }
    }
    carry_out(invocation, &session, Verb::Undo, undo)
}

fn undo_request(invocation: &Invocation, args: &UndoArgs, turn: Option<u64>) -> Result<Undo> {
    let mut undo = turn
        .map_or_else(Undo::last_turn, Undo::turn)
        .keep_files(args.keep_files)
        .keep_context(args.keep_context)
        .keep_jobs(args.keep_jobs);
    for path in &args.also {
        undo = undo.also(invocation.absolute(path)?);
    }
    Ok(with_choices!(invocation, undo, &args.choices))
}

/// Answers `undo FILE` with the command that takes back the agent's last change to that file.
fn advice_for_a_path(invocation: &Invocation, session: &Session, word: &OsStr) -> String {
    let versions = invocation
        .absolute(word)
        .ok()
        .and_then(|path| session.all_versions(path).ok());
    let mut newest_first = versions.iter().flatten().rev();
    let last = newest_first.find(|version| version.by == Author::Agent);
    let seq = last.and_then(|last| {
        let names = Names::for_listing(session, [last.session.as_str()].into_iter());
        Some(names.seq(&last.session, last.turn?))
    });
    let (program, path) = (
        invocation.program_for(session),
        shell_word(&word.to_string_lossy()),
    );
    let advice = match seq {
        Some(seq) => format!(
            "`{program} revert {seq} {path}` takes back the agent's last change to that path"
        ),
        None => format!(
            "`{program} revert SEQ PATH` takes back one file, and `{program} log PATH` lists its changes"
        ),
    };
    format!("undo takes back whole turns, and {path} is no turn's number.\n{advice}.")
}

/// Whether a person is there to be asked about git.
fn may_ask(invocation: &Invocation, choices: &RewindArgs) -> bool {
    !invocation.json && !choices.dry_run && choices.plan.is_none() && can_ask()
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
    let (verb, redo) = match seq {
        Some(seq) => (Verb::BringBack, Redo::of(seq.number)),
        None => (Verb::Redo, Redo::new()),
    };
    carry_out(
        invocation,
        &session,
        verb,
        with_choices!(invocation, redo, choices),
    )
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
    let mut revert = with_choices!(invocation, revert, &args.choices);
    let mut git = args.git.map(GitChoice::from);
    if git.is_none() && may_ask(invocation, &args.choices) {
        git = git_question::ask(&Client::new(&session).ask(revert.clone().dry_run(true))?)?;
    }
    if let Some(choice) = git {
        revert = revert.git(choice);
    }
    carry_out(invocation, &session, Verb::Revert, revert)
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
        Verb::Restore,
        with_choices!(invocation, restore, &args.choices),
    )
}

fn carry_out(
    invocation: &Invocation,
    session: &Session,
    verb: Verb,
    request: impl Method<Output = Outcome>,
) -> Result<ExitCode> {
    let outcome = Client::new(session).ask(request)?;
    let spelling = Spelling::Shell {
        program: invocation.program_for(session),
    };
    invocation.print(&outcome, |screen| {
        outcome::outcome(screen, session, verb, &spelling, &outcome);
    })?;
    Ok(if outcome.status == OutcomeStatus::Conflict {
        EXIT_CONFLICT.into()
    } else {
        ExitCode::SUCCESS
    })
}
