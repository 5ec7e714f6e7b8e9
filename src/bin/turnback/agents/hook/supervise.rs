//! Keeping a hook's failures, crashes and delays away from the agent.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use turnback::{Home, Session, ToolKind};

use super::follow::{self, Follower, Reply};
use super::respond::{self, Responder};
use super::sender::Sender;
use super::{input, repeats, sessions, subagents};
use crate::agents::conversation::{Conversation, forks};
use crate::agents::hosts::Host;
use crate::agents::hosts::event::EventKind;
use crate::error::Result;
use crate::state::hook_failures;

/// When a hook gives up. This is short of the timeout that `install` sets, so that the failure can
/// still be kept.
const TIME_LIMIT: Duration = Duration::from_secs(25);

/// Handles the event on standard input. It always succeeds, since any other exit code could make the
/// agent refuse its tool.
pub fn handle(host: &'static Host) -> ExitCode {
    let Some(hooks) = host.hooks() else {
        let _ = input::read();
        let Host { name, title, .. } = host;
        keep_failure(
            None,
            &format!("{title} takes a plugin, not hooks; run `turnback install {name}`"),
        );
        return ExitCode::SUCCESS;
    };
    let known = Arc::new(Known::default());
    let owner = Sender {
        host,
        hooks,
        has_borrowed: false,
    };
    let deadline = SystemTime::now() + TIME_LIMIT;
    let (done, receiver) = mpsc::channel();
    let worker = {
        let known = known.clone();
        move || done.send(work(owner, deadline, &known))
    };
    let _ = std::thread::Builder::new()
        .stack_size(64 << 20)
        .spawn(worker);

    let outcome = receiver.recv_timeout(TIME_LIMIT);
    let hooks = known.borrower.get().unwrap_or(&owner).hooks;
    let result = match outcome {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(RecvTimeoutError::Timeout) if let Some(session) = known.writes_in.get() => {
            keep_failure(Some(session.root()), follow::TOO_LATE);
            Ok(follow::too_late(hooks, session))
        }
        Err(RecvTimeoutError::Timeout) => Err("it took longer than 25 s".into()),
        Err(RecvTimeoutError::Disconnected) => Err("it crashed".into()),
    };
    let reply = result.unwrap_or_else(|message| {
        if known.is_command.get().is_some() {
            return answer(format!("turnback failed: {message}. Try it in a terminal."));
        }
        keep_failure(known.workspace.get().map(PathBuf::as_path), &message);
        tell_if_nothing_is_recorded(&known)
    });
    let output = if let Some(text) = &reply.answer {
        Some((hooks.answer)(text).to_string())
    } else if !reply.for_person.is_empty() {
        let warning = format!("turnback: {}", reply.for_person.join("; "));
        Some((hooks.warning)(&warning).to_string())
    } else if let Some((text, event)) = reply.for_model.as_ref().zip(known.event.get()) {
        Some((hooks.context)(event, text).to_string())
    } else {
        hooks.silence.map(String::from)
    };
    if let Some(output) = output {
        let _ = writeln!(io::stdout(), "{output}");
    }
    ExitCode::SUCCESS
}

/// What the worker has found out so far. It decides what becomes of a failure.
#[derive(Default)]
struct Known {
    /// The sender, if the hook is not its own.
    borrower: OnceLock<Sender>,
    /// The sender's name for the event.
    event: OnceLock<String>,
    workspace: OnceLock<PathBuf>,
    is_command: OnceLock<()>,
    /// The conversation, if the agent shows the person what this event's hook says.
    shown_in: OnceLock<String>,
    /// The session in which a tool is about to write.
    writes_in: OnceLock<Session>,
}

/// Tells the person if the store cannot be written, once in a conversation. Any other failure is kept
/// there, for `status` and `undo` to show.
fn tell_if_nothing_is_recorded(known: &Known) -> Reply {
    let news = |conversation: &String| {
        let why = hook_failures::why_none_can_be_kept()?;
        let text = format!("nothing is being recorded, so nothing can be undone: {why}");
        hook_failures::is_first_warning(conversation, &why).then_some(text)
    };
    Reply {
        for_person: known.shown_in.get().and_then(news).into_iter().collect(),
        ..Reply::default()
    }
}

fn answer(text: String) -> Reply {
    Reply {
        answer: Some(text),
        ..Reply::default()
    }
}

/// Reads the event, and answers it as a command or records it.
fn work(owner: Sender, deadline: SystemTime, known: &Known) -> Result<Reply> {
    let fields = input::read()?;
    let sender = match Sender::borrower(owner.host, &fields) {
        Some(borrower) => *known.borrower.get_or_init(|| borrower),
        None => owner,
    };
    let Sender { host, hooks, .. } = sender;
    let hash = hooks.runs_each_copy.then(|| repeats::hash_of(&fields));
    let event = hooks.read_event(fields).map_err(input::unreadable)?;
    let Some(mut event) = event.filter(|event| !sender.has_better_hook(&event.folder)) else {
        return Ok(Reply::default());
    };
    subagents::adopt(hooks, &mut event)?;
    let _ = known.event.set(event.name.clone());
    let typed = match &event.kind {
        EventKind::Prompt {
            text,
            is_automatic: false,
            can_be_answered: true,
            ..
        } => Some(text),
        _ => None,
    };
    let command = typed.and_then(|text| respond::find(host, &event, text));
    if command.is_some() {
        let _ = known.is_command.set(());
    }

    let is_shown = match event.kind {
        EventKind::Prompt { .. } | EventKind::BeforeTool(_) => !hooks.warns_at_turn_end,
        EventKind::TurnEnd => hooks.warns_at_turn_end,
        _ => false,
    };
    if is_shown {
        let _ = known.shown_in.set(event.session.clone());
    }

    let opened = sessions::open_main(&event);
    let folder = opened
        .as_ref()
        .map_or(&*event.folder, |session| session.root());
    let _ = known.workspace.set(folder.to_owned());
    let mut session = opened?;
    hook_failures::prepare(session.home());
    let parent = || {
        let mut parent = forks::Parent::in_transcript(host, event.transcript.as_ref()?)?;
        let from_server = || host.connect(&event.session).ok()?.prompts().ok();
        parent.shown = parent.shown.or_else(from_server);
        Some(parent)
    };
    // A fork that cannot inherit still records.
    if typed.is_some() && forks::inherit(&session, &event.session, None, parent).unwrap_or_default()
    {
        session = sessions::open_main(&event)?;
    }

    subagents::note_launch(hooks, &event, &session)?;
    if matches!(&event.kind, EventKind::BeforeTool(tool) if tool.kind != ToolKind::Read) {
        let _ = known.writes_in.set(session.clone());
    }

    let conversation = Conversation {
        host,
        session: &session,
        id: &event.session,
    };
    let responder = Responder {
        conversation,
        event: &event,
    };
    if let Some(command) = command.or_else(|| responder.command_behind(typed?)) {
        let _ = known.is_command.set(());
        // Without an id, neither hook could know of the other.
        if event.prompt_id.is_none() && sender.sends_twice(owner.host, &event) {
            return Ok(answer(format!(
                "Nothing was done: turnback is in both your settings and the project's, so this \
                 command would run twice. Run `turnback uninstall {} --project`, and try again.",
                owner.host.name
            )));
        }
        return responder.answer_once(command).map(answer);
    }
    if let Some(text) = typed.and_then(|prompt| responder.hold_back(prompt)) {
        return Ok(answer(text));
    }
    if let Some(text) = responder.drop_notice() {
        return Ok(answer(text));
    }
    if let Some(hash) = hash.flatten()
        && sender.sends_twice(owner.host, &event)
        && repeats::note(session.store(), &hash).unwrap_or_default()
    {
        return Ok(Reply::default());
    }
    let follower = Follower {
        host,
        event: &event,
        deadline,
    };
    follower.follow(&session)
}

/// Handles a hook whose own command line is wrong.
pub fn refuse_arguments(error: &clap::Error) -> ExitCode {
    let why = error.to_string();
    let first_line = why.lines().next().unwrap_or_default();
    keep_failure(None, &format!("{first_line}; run `turnback install` again"));
    let _ = writeln!(io::stdout(), "{{}}");
    ExitCode::SUCCESS
}

fn keep_failure(workspace: Option<&Path>, message: &str) {
    let _ = writeln!(io::stderr(), "turnback: {}", message.escape_debug());
    if let Ok(home) = Home::from_env() {
        hook_failures::keep(&home, workspace.unwrap_or(Path::new(".")), message);
    }
}
