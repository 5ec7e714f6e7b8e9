//! `turnback doctor`: trying this machine, verifying the sessions here, and saying which agents are
//! set up.

use std::io::Write;
use std::process::ExitCode;

use turnback::{
    Doctor, ErrorKind, Options, Problem, Session, SessionInfo, path_from_text, path_to_text,
};

use super::upkeep::is_around;
use crate::agents::hosts;
use crate::agents::install;
use crate::cli::invocation::{Invocation, Purpose};
use crate::cli::trial::try_machine;
use crate::error::{CommandError, Result};
use crate::show::upkeep::{self, Checkup};

pub fn doctor(invocation: &Invocation, all: bool, fix: bool) -> Result<ExitCode> {
    // This session is found by its name, even if its log cannot be read.
    let own = invocation.open(Purpose::Recording)?;
    let is_named = invocation.session.is_some();
    if is_named && !own.store().exists() {
        return Err(CommandError::new(
            ErrorKind::NoSession,
            format!("there is no session {:?} here", own.id()),
        ));
    }

    let project = invocation.project()?;
    let (machine, trial) = try_machine(&project);
    let mut checkup = Checkup {
        machine,
        ..Checkup::default()
    };
    if let Err(cause) = trial {
        let message = format!("the trial in a scratch folder failed: {cause}");
        add_problem(&mut checkup, &message);
    }
    if let Err(error) = own.check_settings() {
        add_problem(&mut checkup, &error);
    }
    if own.store().exists() {
        examine(&own, fix, &mut checkup);
    }
    let stored = own.home().sessions()?;
    let others = stored
        .iter()
        .filter(|other| other.store != path_to_text(own.store()));
    for other in others.filter(|_| all || !is_named) {
        if other.root.is_empty() {
            add_problem(&mut checkup, &nameless_session(other));
        } else if all || is_around(other, &invocation.start) {
            match open(other) {
                Ok(session) => examine(&session, fix, &mut checkup),
                Err(error) => add_problem(&mut checkup, &error),
            }
        }
    }

    checkup.hosts = hosts::ALL
        .iter()
        .map(|host| install::state(host, &project, &stored))
        .collect();
    checkup.stored = stored;
    checkup.healthy = checkup.problems.is_empty()
        && checkup
            .sessions
            .iter()
            .all(|report| report.problems.is_empty());
    invocation.print(&checkup, |screen| upkeep::checkup(screen, &checkup, fix))?;
    Ok(if checkup.healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn open(stored: &SessionInfo) -> Result<Session> {
    Ok(Options::new()
        .watch(false)
        .open(path_from_text(&stored.root)?, &stored.session)?)
}

fn examine(session: &Session, fix: bool, checkup: &mut Checkup) {
    // A sound store is no use if the next call cannot be recorded in it.
    let probe = tempfile::tempfile_in(session.store()).and_then(|mut file| file.write_all(b"\n"));
    if let Err(cause) = probe {
        let store = session.store().display();
        add_problem(
            checkup,
            &format!(
                "nothing can be recorded in {store}: {}",
                CommandError::from(cause)
            ),
        );
    }
    match session.doctor(Doctor::new().fix(fix)) {
        Ok(report) => checkup.sessions.push(report),
        Err(error) => add_problem(checkup, &error),
    }
}

fn nameless_session(stored: &SessionInfo) -> String {
    format!(
        "the log in {} does not say whose it is; `turnback --session ID doctor --fix` in its \
         workspace mends it, and `turnback sessions remove` takes that folder",
        stored.store
    )
}

fn add_problem(checkup: &mut Checkup, message: &dyn ToString) {
    let mut problem = Problem::default();
    problem.message = message.to_string();
    checkup.problems.push(problem);
}
