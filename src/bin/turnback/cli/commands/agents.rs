//! The commands that set agents up, and those that only their plugins and hooks run.

use std::path::{Path, PathBuf};

use serde_json::json;
use turnback::Session;

use crate::agents::conversation::Conversation;
use crate::agents::conversation::remote::Rewinder;
use crate::agents::hook;
use crate::agents::hosts::{self, Host};
use crate::agents::install::{self, Done};
use crate::cli::args::InstallArgs;
use crate::cli::invocation::{Invocation, Purpose};
use crate::error::{CommandError, Result};
use crate::serve;
use crate::terminal::{Screen, block, plain};

pub fn install(invocation: &Invocation, setup: &InstallArgs) -> Result<()> {
    let project = project_of(invocation, setup)?;
    let mut chosen = choose(setup, project.as_deref());
    chosen.retain(|host| setup.host.is_some() || install::is_found(host));
    if chosen.is_empty() {
        let names: Vec<_> = hosts::ALL.iter().map(|host| host.name).collect();
        return Err(CommandError::invalid(format!(
            "no agent was found here; name one of {}",
            names.join(", ")
        )));
    }
    let change = |host: &Host| install::install(host, project.as_deref(), setup.dry_run);
    for_each(invocation, setup, &chosen, &change, |screen, host, done| {
        let (title, file) = (host.title, plain(&done.settings));
        if done.changed {
            screen.line(format!("Set turnback up for {title} in {file}."));
        } else {
            screen.line(format!("turnback is already set up for {title} in {file}."));
        }
        for note in &done.notes {
            screen.line(format!("  {}", plain(note)));
        }
    })
}

pub fn uninstall(invocation: &Invocation, setup: &InstallArgs) -> Result<()> {
    let project = project_of(invocation, setup)?;
    let chosen = choose(setup, project.as_deref());
    let change = |host: &Host| install::uninstall(host, project.as_deref(), setup.dry_run);
    for_each(invocation, setup, &chosen, &change, |screen, host, done| {
        let (title, file) = (host.title, plain(&done.settings));
        if done.changed {
            screen.line(format!("Took turnback out of {file}."));
            screen.line(format!("  Restart {title} if it is running."));
        } else if setup.host.is_some() {
            screen.line(format!("turnback is not set up for {title} in {file}."));
        }
    })
}

/// Shows what a dry run would have written.
fn preview(screen: &mut Screen, host: &Host, done: &Done) {
    screen.line(format!("For {}, this would:", host.title));
    for file in &done.files {
        screen.line(format!("  {} {}", file.action, plain(&file.path)));
        for line in file.diff.iter().flat_map(|diff| diff.lines()) {
            screen.line(format!("    {}", block(line)));
        }
    }
}

fn project_of(invocation: &Invocation, setup: &InstallArgs) -> Result<Option<PathBuf>> {
    setup.project.then(|| invocation.project()).transpose()
}

/// The agent that was named, or else all that have such settings.
fn choose(setup: &InstallArgs, project: Option<&Path>) -> Vec<&'static Host> {
    let all = hosts::ALL.iter().copied();
    match setup.host {
        Some(host) => vec![host],
        None => all
            .filter(|host| host.settings_file(project).is_ok())
            .collect(),
    }
}

/// Makes a `change` in each agent, and shows the results. One agent's broken settings do not keep
/// the others from being changed.
fn for_each(
    invocation: &Invocation,
    setup: &InstallArgs,
    chosen: &[&Host],
    change: &dyn Fn(&Host) -> Result<Done>,
    show: impl Fn(&mut Screen, &Host, &Done),
) -> Result<()> {
    let mut results = Vec::new();
    let mut screen = Screen::default();
    let mut failure: Option<CommandError> = None;
    for &host in chosen {
        match (change(host), &failure) {
            (Ok(done), _) => {
                if setup.dry_run && done.changed {
                    preview(&mut screen, host, &done);
                } else {
                    show(&mut screen, host, &done);
                }
                results.push(done);
            }
            (Err(error), None) => failure = Some(error),
            (Err(error), Some(first)) => {
                failure = Some(CommandError::new(first.kind(), format!("{first}\n{error}")));
            }
        }
    }
    if screen.height() == 0 && failure.is_none() {
        screen.line("turnback is not set up for any agent.");
    }
    let result = match setup.host {
        Some(_) => json!(results.first()),
        None => json!({"hosts": results}),
    };
    if failure.is_none() || !invocation.json {
        invocation.print(&result, |printed| *printed = screen)?;
    }
    failure.map_or(Ok(()), Err)
}

pub fn serve(invocation: &Invocation, host: Option<&Host>) -> Result<()> {
    let open = |id: &str| match host {
        Some(host) if host.hooks().is_some() => hook::find_session(&invocation.start, id),
        _ => invocation.open_named(Some(id), Purpose::Resident),
    };
    let given = invocation.session.as_deref().unwrap_or(Session::DEFAULT_ID);
    serve::serve(&open, given, host)
}

pub fn cut(invocation: &Invocation, host: &Host, id: &str) -> Result<()> {
    let prompt = std::io::read_to_string(std::io::stdin())?;
    // The agent may end its hook's process group.
    #[cfg(unix)]
    let _ = rustix::process::setsid();
    let session = &invocation.open(Purpose::Looking)?;
    Rewinder::connect(Conversation { host, session, id })?.cut_and_send(&prompt)
}
