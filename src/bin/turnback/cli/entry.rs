//! From the command line to the function that carries it out.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use serde_json::json;

use super::args::{Cli, Command};
use super::commands::{agents, doctor, look, protect, record, rewind, run, upkeep};
use super::invocation::{Invocation, Purpose};
use crate::agents::hook;
use crate::error::Result;
use crate::helper;
use crate::terminal;
use crate::web;

const EXIT_USAGE: u8 = 2;

pub fn main() -> ExitCode {
    // An agent waits for three hooks at each tool call, so they skip building the grammar.
    let words: Vec<_> = std::env::args_os().skip(1).collect();
    if let [verb, name] = &words[..]
        && verb == "hook"
        && let Some(host) = name
            .to_str()
            .and_then(crate::agents::hosts::named)
            .filter(|host| host.has_hooks())
    {
        return hook::handle(host);
    }
    let Cli {
        mut global,
        command,
    } = match Cli::try_parse() {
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

fn is_hook() -> bool {
    let grammar = Cli::command();
    let command = std::env::args_os()
        .skip(1)
        .find_map(|word| grammar.find_subcommand(word));
    command.is_some_and(|command| command.get_name() == "hook")
}

fn perform(invocation: &Invocation, command: Command) -> Result<ExitCode> {
    match command {
        // These have exit codes of their own.
        Command::Run { message, command } => return run::run(invocation, message, &command),
        Command::Hook { host } => return Ok(hook::handle(host)),
        Command::Undo(args) => return rewind::undo(invocation, &args),
        Command::Redo { seq, choices } => return rewind::redo(invocation, seq, &choices),
        Command::Revert(args) => return rewind::revert(invocation, &args),
        Command::Restore(args) if !args.stdout => return rewind::restore(invocation, &args),
        Command::Doctor { all, fix } => return doctor::doctor(invocation, all, fix),

        Command::Restore(args) => look::print_version(invocation, &args.paths, args.before.number)?,
        Command::Log(args) if args.events => look::events(invocation)?,
        Command::Log(args) => look::log(invocation, &args)?,
        Command::Diff { range, stat, paths } => look::diff(invocation, range, stat, &paths)?,
        Command::Status => look::status(invocation)?,
        Command::Resume { id, dismiss } => look::resume(invocation, id, dismiss)?,
        Command::Turn(turn) => record::turn(invocation, turn)?,
        Command::Call(call) => record::call(invocation, call)?,
        Command::Protect(args) => protect::protect(invocation, &args)?,
        Command::Install(setup) => {
            agents::install(invocation, &setup)?;
            protect::offer(invocation)?;
        }
        Command::Uninstall(setup) => agents::uninstall(invocation, &setup)?,
        Command::Sessions { action } => upkeep::sessions(invocation, action)?,
        Command::Gc(args) => upkeep::gc(invocation, &args)?,
        Command::Serve { host } => agents::serve(invocation, host)?,
        Command::Cut { host, conversation } => agents::cut(invocation, host, &conversation)?,
        Command::Helper => helper::run(&invocation.open_for_helper()?)?,
        Command::Ui { port } => web::serve(invocation.open(Purpose::Looking)?, port, |url| {
            invocation.print(&json!({"url": url}), |screen| {
                screen.line(format!("The timeline is at {url}\nPress Ctrl-C to stop."));
            })
        })?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "turnback", &mut script);
            terminal::print_raw(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
