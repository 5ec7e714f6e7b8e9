//! `turnback run`: one command as one turn.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::{ExitCode, ExitStatus};

use serde::Serialize;
use serde_json::json;
use turnback::protocol::EndTurn;
use turnback::{
    Call, CallBegun, CallEnded, End, ErrorKind, Job, Json, Notice, NoticeKind, Page, Prompt,
    Session, ToolKind, TurnBegun,
};

use crate::cli::child;
use crate::cli::invocation::{Invocation, Purpose};
use crate::client::Client;
use crate::error::{CommandError, Result};
use crate::helper;
use crate::show;
use crate::terminal::{self, DIM, Screen, count};

/// A shell's exit codes for a command that it cannot start.
const EXIT_NOT_FOUND: u8 = 127;
const EXIT_CANNOT_RUN: u8 = 126;

/// With more files than this, a run leaves a helper, which saves the next run two sweeps of three.
const WORTH_A_HELPER: u64 = 20_000;

/// A turn whose one call is open.
struct Recording {
    session: Session,
    turn: u64,
    begun: CallBegun,
    has_helper: bool,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Summary<'a> {
    #[serde(flatten)]
    ended: &'a CallEnded,
    seq: u64,
}

pub fn run(
    invocation: &Invocation,
    message: Option<String>,
    words: &[OsString],
) -> Result<ExitCode> {
    let Some((program, arguments)) = words.split_first() else {
        return Ok(ExitCode::SUCCESS);
    };
    let recording = begin(invocation, message, words).map_err(|error| {
        CommandError::new(error.kind(), format!("{error}\nThe command was not run."))
    })?;
    invocation.end_progress();
    if !invocation.json {
        let mut screen = Screen::default();
        screen.warn(&recording.begun.notices);
        screen.print_aside();
    }

    let ran = child::run(
        child::command_for(program, &invocation.start)
            .args(arguments)
            .current_dir(&invocation.start),
    );
    // Whatever happens now, the exit code is the command's.
    if let Err(error) = end(
        invocation,
        recording,
        ran.as_ref().is_ok_and(ExitStatus::success),
    ) {
        terminal::complain(&format!(
            "what the command changed could not be recorded yet: {error}"
        ));
    }
    match ran {
        Ok(status) => Ok(child::exit_like(status)),
        Err(error) => {
            terminal::complain(&format!("cannot run {}: {error}", program.display()));
            let is_missing = error.kind() == io::ErrorKind::NotFound;
            Ok(ExitCode::from(if is_missing {
                EXIT_NOT_FOUND
            } else {
                EXIT_CANNOT_RUN
            }))
        }
    }
}

fn call_id(turn: u64) -> String {
    format!("run-{turn}")
}

fn begin(
    invocation: &Invocation,
    message: Option<String>,
    words: &[OsString],
) -> Result<Recording> {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    let line = shlex::try_join(words.iter().map(AsRef::as_ref)).map_err(CommandError::invalid)?;
    let arguments = Json::of(&json!({"command": line}))?;

    let session = invocation.open(Purpose::Running)?;
    session.check_settings()?;
    // Protection reads a command's variables from this process's own environment.
    let has_helper = helper::is_running(session.store()) && !session.protects();
    let TurnBegun {
        seq: turn, notices, ..
    } = client(&session, has_helper).ask(Prompt::new(message.unwrap_or(line)))?;
    refuse_if_unprotected(&notices)?;
    let call = Call::new(call_id(turn), "run")
        .kind(ToolKind::Shell)
        .agent(std::process::id())
        .arguments(arguments);
    let call = session.hold(
        call.turn(turn)
            .folder(std::path::absolute(&invocation.start)?),
    )?;
    let begun = client(&session, has_helper).ask(call)?;
    if let Some(failure) = begun.failure {
        session.end_call(End::new(call_id(turn)).failed(true))?;
        return Err(CommandError::new(ErrorKind::Io, failure));
    }
    Ok(Recording {
        session,
        turn,
        begun,
        has_helper,
    })
}

fn client(session: &Session, has_helper: bool) -> Client<'_> {
    if has_helper {
        Client::new(session)
    } else {
        Client::in_process(session)
    }
}

/// Fails if the turn is not being recorded. Whoever runs a command this way counts on being
/// able to undo it.
fn refuse_if_unprotected(notices: &[Notice]) -> Result<()> {
    for notice in notices {
        match notice.kind {
            NoticeKind::NotRecording => return Err(CommandError::invalid(&notice.message)),
            NoticeKind::CaptureFailed => {
                return Err(CommandError::new(ErrorKind::Io, &notice.message));
            }
            _ => {}
        }
    }
    Ok(())
}

fn end(invocation: &Invocation, recording: Recording, succeeded: bool) -> Result<()> {
    let Recording {
        session,
        turn,
        begun,
        has_helper,
    } = recording;
    let jobs = child::left_running();
    let mut end = End::new(call_id(turn)).failed(!succeeded);
    for &pid in &jobs {
        end = end.job(Job::process(pid));
    }
    let mut ended = client(&session, has_helper).ask(end)?;
    // The helper's sweep at the turn's end finds the writes that raise no event.
    client(&session, has_helper).postpone(EndTurn::default());
    let is_large = || {
        session
            .status()
            .is_ok_and(|status| status.files > WORTH_A_HELPER)
    };
    if !has_helper && !session.protects() && is_large() {
        helper::start(&session);
    }

    // Standard output belongs to the command.
    if invocation.json {
        ended.include_warnings_of(&begun);
        let summary = terminal::json_line(&Summary {
            ended: &ended,
            seq: turn,
        })?;
        let _ = write!(io::stderr(), "{summary}");
        return Ok(());
    }
    let mut screen = Screen::default();
    let summary = summary_line(invocation, &session, turn, &ended, jobs.len());
    screen.line(format!("{DIM}{}{DIM:#}", terminal::plain(&summary)));
    show::outcome::unprotected(&mut screen, &ended.unprotected);
    show::outcome::suggest_protection(&mut screen, &session, &ended.unprotected);
    screen.warn(&ended.notices);
    screen.print_aside();
    Ok(())
}

fn summary_line(
    invocation: &Invocation,
    session: &Session,
    turn: u64,
    ended: &CallEnded,
    jobs: usize,
) -> String {
    let only_folders = ended.changed.is_empty() && !ended.folders.is_empty();
    let (changed, noun) = if only_folders {
        (&ended.folders, "folder")
    } else {
        (&ended.changed, "file")
    };
    let outside = if ended.outside.is_empty() {
        String::new()
    } else {
        format!(
            " and {} outside the recorded workspace",
            ended.outside.len()
        )
    };
    let left = if jobs == 0 {
        String::new()
    } else {
        format!(" and left {} running", count(jobs, "job"))
    };
    let unprotected: HashSet<_> = ended.unprotected.iter().map(|note| &note.path).collect();
    let can_undo = jobs > 0
        || !ended.outside.is_empty()
        || changed.iter().any(|path| !unprotected.contains(path));
    let newest = session.turn_page(Page::newest(1).before(turn + 1));
    let turns = newest.into_iter().flat_map(|page| page.turns);
    let in_git: Vec<_> = turns
        .flat_map(|turn| turn.git)
        .flat_map(|work| work.did)
        .collect();
    let hint = if !in_git.is_empty() {
        format!(
            ", and {}; `{} undo --git undo` takes it back",
            in_git.join(", "),
            invocation.program_for(session)
        )
    } else if can_undo {
        format!("; `{} undo` takes it back", invocation.program_for(session))
    } else {
        String::new()
    };
    // A workspace that is only a part of its repository is easy to forget.
    let is_part = turnback::find_root(session.root()).is_ok_and(|top| top != session.root());
    let place = if is_part {
        format!(" in {}", session.root().display())
    } else {
        String::new()
    };
    format!(
        "turnback: turn {turn} changed {}{place}{outside}{left}{hint}",
        count(changed.len(), noun)
    )
}
