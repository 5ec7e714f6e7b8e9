//! `turn` and `call`, with which a script records its own work.

use turnback::protocol::EndTurn;
use turnback::{Call, End, Job, Prompt};

use crate::cli::args::{CallBeginArgs, CallCommand, CallEndArgs, TurnCommand};
use crate::cli::invocation::{Invocation, Purpose};
use crate::client::Client;
use crate::error::Result;
use crate::show;
use crate::terminal::plain;

pub fn turn(invocation: &Invocation, command: TurnCommand) -> Result<()> {
    let session = invocation.open(Purpose::Recording)?;
    match command {
        TurnCommand::Begin { text, id } => {
            let mut prompt = Prompt::new(text);
            if let Some(id) = id {
                prompt = prompt.id(id);
            }
            let begun = Client::new(&session).ask(prompt)?;
            invocation.print(&begun, |screen| {
                screen.line(begun.seq);
                screen.warn(&begun.notices);
            })
        }
        TurnCommand::End => {
            let ended = Client::new(&session).ask(EndTurn::default())?;
            invocation.print(&ended, |screen| screen.warn(&ended.notices))
        }
    }
}

pub fn call(invocation: &Invocation, command: CallCommand) -> Result<()> {
    match command {
        CallCommand::Begin(args) => begin_call(invocation, args),
        CallCommand::End(args) => end_call(invocation, args),
    }
}

fn begin_call(invocation: &Invocation, args: CallBeginArgs) -> Result<()> {
    // This process ends before the tool runs.
    let mut call = Call::new(args.id, args.tool.unwrap_or_default()).detached(true);
    call = call
        .folder(invocation.absolute(".")?)
        .read_only(args.read_only)
        .arguments(args.arguments.unwrap_or_default());
    if let Some(turn) = args.turn {
        call = call.turn(turn);
    }
    for path in &args.paths {
        call = call.path(invocation.absolute(path)?);
    }
    let begun = Client::new(&invocation.open(Purpose::Recording)?).ask(call)?;
    invocation.print(&begun, |screen| screen.warn(&begun.notices))
}

fn end_call(invocation: &Invocation, args: CallEndArgs) -> Result<()> {
    let mut end = End::new(args.id)
        .failed(args.failed)
        .status_unknown(args.status_unknown);
    for pid in args.job_pids {
        end = end.job(Job::process(pid));
    }
    let ended = Client::new(&invocation.open(Purpose::Recording)?).ask(end)?;
    invocation.print(&ended, |screen| {
        for path in &ended.changed {
            screen.line(plain(path));
        }
        show::outcome::unprotected(screen, &ended.unprotected);
        screen.warn(&ended.notices);
    })
}
