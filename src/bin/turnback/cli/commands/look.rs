//! The commands that show what a session has recorded.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use turnback::protocol::{GetStatus, ListLog, Logged, ReadVersion, Resume, Resumed};
use turnback::{Diff, Page, Session, TurnInfo};

use crate::agents::hosts::{self, Host};
use crate::agents::install;
use crate::cli::args::{LogArgs, usage_error};
use crate::cli::invocation::{Invocation, Purpose};
use crate::cli::seq::SeqRange;
use crate::client::Client;
use crate::error::Result;
use crate::show;
use crate::show::names::Names;
use crate::show::status::Overview;
use crate::terminal::{self, DIM, Screen, block, count, headline, plain};

/// `status` looks this far back for passing tests.
const TURNS_SEARCHED: usize = 100;

pub fn status(invocation: &Invocation) -> Result<()> {
    let session = invocation.open(Purpose::Looking)?;
    let mut status = Client::new(&session).ask(GetStatus::default())?;
    install::warn_if_outdated(&session, &mut status);
    if invocation.json {
        return terminal::print_json(&status);
    }
    let stored = session.sessions()?;
    let state_of = |host: &&Host| install::state(host, session.root(), &stored);
    let overview = Overview {
        hosts: hosts::ALL.iter().map(state_of).collect(),
        turns: session.turn_page(Page::newest(TURNS_SEARCHED))?.turns,
        coverage: session.coverage().ok(),
        sessions: stored,
    };
    invocation.print(&status, |screen| {
        show::status::status(screen, &status, &overview);
    })
}

pub fn log(invocation: &Invocation, args: &LogArgs) -> Result<()> {
    let session = invocation.open(Purpose::Looking)?;
    let looks_for_something = args.path.is_some() || args.search.is_some();
    let spans_sessions = args.all || (looks_for_something && invocation.session.is_none());
    let page = Page::default().all_sessions(spans_sessions);
    let request = match (&args.path, &args.search) {
        (Some(path), _) if spans_sessions => ListLog::all_versions(invocation.absolute(path)?),
        (Some(path), _) => ListLog::versions(invocation.absolute(path)?),
        (None, Some(words)) => ListLog::turns(page.search(words)),
        (None, None) => ListLog::turns(page),
    };
    let logged = Client::new(&session).ask(request)?;
    invocation.print(&logged, |screen| {
        if invocation.session.is_some() && !spans_sessions && !session.store().exists() {
            let id = plain(session.id());
            screen.line(format!(
                "Session {id} has recorded nothing here. `turnback sessions` lists all."
            ));
        } else if let Logged::Versions { versions, .. } = &logged {
            let names =
                Names::for_listing(&session, versions.iter().map(|version| &*version.session));
            show::history::versions(screen, &names, versions);
        } else if let Logged::Turns(page) = &logged {
            show_turns(screen, &session, &page.turns, args);
        }
    })
}

fn show_turns(screen: &mut Screen, session: &Session, turns: &[TurnInfo], args: &LogArgs) {
    let names = Names::for_listing(session, turns.iter().map(|turn| &*turn.session));
    show::history::turns(screen, &names, turns, args.calls);
    if turns.is_empty() && args.search.is_some() {
        screen.line("No prompt has those words.");
    } else if turns.is_empty() {
        screen.line(
            "Nothing is recorded here yet. Try `turnback run -- CMD`, or `turnback install`.",
        );
    } else if !args.all && args.search.is_none() {
        let others = session
            .sessions()
            .map_or(0, |all| all.len().saturating_sub(1));
        if others > 0 {
            screen.line(format!(
                "{DIM}`turnback log --all` adds the {} here.{DIM:#}",
                count(others, "other session")
            ));
        }
    }
}

pub fn events(invocation: &Invocation) -> Result<()> {
    let mut lines = String::new();
    for event in invocation.open(Purpose::Looking)?.events()? {
        lines += &terminal::json_line(&event)?;
    }
    terminal::print_raw(lines.as_bytes())
}

pub fn diff(
    invocation: &Invocation,
    range: Option<SeqRange>,
    stat: bool,
    paths: &[PathBuf],
) -> Result<()> {
    let meant = invocation.open(Purpose::Looking)?;
    let mut session = meant.clone();
    let mut diff = Diff::last_turn();
    if let Some(SeqRange { first, last }) = range {
        diff = Diff::of(first.number);
        if let Some(last) = last {
            diff = diff.through(last);
        }
    } else if invocation.session.is_none()
        && let Some(last) = meant.last_change()?
    {
        session = meant.sibling(&last.session)?;
    }
    for path in paths {
        diff = diff.path(invocation.absolute(path)?);
    }
    let is_piped = !io::stdout().is_terminal();
    let diff = diff
        .stat(stat)
        .binary((is_piped && !stat) || invocation.json);
    let diffs = Client::new(&session).ask(diff)?;
    let names = Names::for_listing(&meant, [session.id()].into_iter());
    if !invocation.json && (!is_piped || names.are_used()) {
        let mut heading = Screen::default();
        match &diffs.turn {
            Some(turn) => heading.line(format!(
                "Turn {}: {}",
                names.seq(session.id(), turn.seq),
                headline(&turn.text)
            )),
            None if diffs.files.is_empty() => heading.line("No file was changed."),
            None => {}
        }
        heading.print_aside();
    }
    if is_piped && !stat && !invocation.json {
        // In a pipe the patch is for `git apply`, and must come out whole and byte for byte.
        let patch: String = diffs.files.into_iter().map(|file| file.patch).collect();
        return terminal::print_raw(patch.as_bytes());
    }
    let show = if stat {
        show::history::stat
    } else {
        show::history::patches
    };
    invocation.print(&diffs, |screen| show(screen, &diffs.files))
}

/// Carries out `restore --stdout`.
pub fn print_version(invocation: &Invocation, paths: &[PathBuf], before: u64) -> Result<()> {
    let [path] = paths else {
        usage_error("--stdout prints one file at a time")
    };
    let session = invocation.open(Purpose::Looking)?;
    let path = invocation.absolute(path)?;
    if invocation.json {
        return terminal::print_json(&Client::new(&session).ask(ReadVersion::new(path, before))?);
    }
    let mut out = io::stdout().lock();
    if !out.is_terminal() {
        session.read_before(path, before, &mut out)?;
        return Ok(out.flush()?);
    }
    let mut bytes = Vec::new();
    session.read_before(path, before, &mut bytes)?;
    let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
    terminal::print_raw(block(&text).to_string().as_bytes())
}

pub fn resume(invocation: &Invocation, id: Option<String>, dismiss: bool) -> Result<()> {
    let request = match id {
        None => Resume::default(),
        Some(id) if dismiss => Resume::dismiss(id),
        Some(id) => Resume::session(id),
    };
    let resumed = Client::new(&invocation.open(Purpose::Looking)?).ask(request)?;
    invocation.print(&resumed, |screen| match &resumed {
        Resumed::Offered { sessions, .. } => show::upkeep::resumable(screen, sessions),
        Resumed::Summary(found) => screen.line(block(&found.summary)),
        Resumed::Dismissed { session, .. } => screen.line(format!("Dismissed {}.", plain(session))),
        _ => {}
    })
}
