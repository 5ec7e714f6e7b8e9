//! From the command line to the function that carries it out.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use serde_json::json;

use super::args::{Cli, CliCommand};
use super::commands::{agents, doctor, look, protect, record, rewind, run, upkeep};
use super::help;
use super::invocation::{Invocation, Purpose};
use crate::agents::hook;
use crate::agents::hosts::{self, Host};
use crate::error::Result;
use crate::helper;
use crate::terminal;
use crate::web;

const EXIT_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    if let Some(host) = host_of_hook() {
        return hook::handle(host);
    }
    let Cli {
        mut global,
        command,
    } = match parse() {
        Ok(cli) => cli,
        // The exit code of a usage error would make the agent refuse its tool.
        Err(error) if error.use_stderr() && is_hook() => return hook::refuse_arguments(&error),
        Err(error) if error.use_stderr() => {
            // It quotes the arguments, which may hold anything.
            let _ = write!(io::stderr(), "{}", terminal::block(&error.to_string()));
            return ExitCode::from(EXIT_USAGE);
        }
        Err(help) => help.exit(),
    };
    global.session = command.session().or(global.session);
    let invocation = Invocation::new(global);
    perform(&invocation, command).unwrap_or_else(|error| {
        invocation.print_error(&error);
        ExitCode::FAILURE
    })
}

/// The agent that has started this process as its hook, if that is plain to see. It waits for two
/// hooks at each tool call, so they skip building the grammar.
fn host_of_hook() -> Option<&'static Host> {
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    let name = match &words[..] {
        [verb, name] if verb == "hook" => name.to_str()?,
        // Claude Code before 2.1.139 drops a hook's arguments, and a usage error would block its tool.
        [] if hook::is_event_waiting() => "claude",
        _ => return None,
    };
    hosts::named(name).filter(|host| host.hooks().is_some())
}

fn parse() -> Result<Cli, clap::Error> {
    Cli::from_arg_matches(&help::grammar().try_get_matches()?)
}

fn is_hook() -> bool {
    let grammar = Cli::command();
    let command = std::env::args_os()
        .skip(1)
        .find_map(|word| grammar.find_subcommand(word));
    command.is_some_and(|command| command.get_name() == "hook")
}

fn perform(invocation: &Invocation, command: CliCommand) -> Result<ExitCode> {
    match command {
        // These have exit codes of their own.
        CliCommand::Run { message, command } => return run::run(invocation, message, &command),
        CliCommand::Hook { host } => return Ok(hook::handle(host)),
        CliCommand::Undo(args) => return rewind::undo(invocation, &args),
        CliCommand::Redo { seq, choices } => return rewind::redo(invocation, seq, &choices),
        CliCommand::Turns => return rewind::turns(invocation),
        CliCommand::Revert(args) => return rewind::revert(invocation, &args),
        CliCommand::Restore(args) if !args.stdout => return rewind::restore(invocation, &args),
        CliCommand::Doctor { all, fix } => return doctor::doctor(invocation, all, fix),

        CliCommand::Restore(args) => {
            look::print_version(invocation, &args.paths, args.before.number)?;
        }
        CliCommand::Log(args) if args.events => look::events(invocation)?,
        CliCommand::Log(args) => look::log(invocation, &args)?,
        CliCommand::Diff { range, stat, paths } => look::diff(invocation, range, stat, &paths)?,
        CliCommand::Status => look::status(invocation)?,
        CliCommand::Resume { id, dismiss } => look::resume(invocation, id, dismiss)?,
        CliCommand::Turn(turn) => record::turn(invocation, turn)?,
        CliCommand::Call(call) => record::call(invocation, call)?,
        CliCommand::Protect(args) => protect::protect(invocation, &args)?,
        CliCommand::Install(setup) => {
            agents::install(invocation, &setup)?;
            if !setup.dry_run {
                protect::offer(invocation)?;
            }
        }
        CliCommand::Uninstall(setup) => agents::uninstall(invocation, &setup)?,
        CliCommand::Sessions { action } => upkeep::sessions(invocation, action)?,
        CliCommand::Gc(args) => upkeep::gc(invocation, &args)?,
        CliCommand::Serve { host } => agents::serve(invocation, host)?,
        CliCommand::Cut { host, conversation } => agents::cut(invocation, host, &conversation)?,
        CliCommand::Helper => helper::run(&invocation.open_for_helper()?)?,
        CliCommand::Ui { port } => web::serve(invocation.open(Purpose::Looking)?, port, |url| {
            invocation.print(&json!({"url": url}), |screen| {
                screen.line(format!("The timeline is at {url}\nPress Ctrl-C to stop."));
            })
        })?,
        CliCommand::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "turnback", &mut script);
            terminal::print_raw(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
