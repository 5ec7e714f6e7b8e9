//! Turning an agent's events into requests to its session.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use turnback::protocol::{EndTurn, GetStatus};
use turnback::{
    Call, CallBegun, CallInfo, CallStatus, End, ErrorKind, Job, Json, NoticeKind, Page, Prompt,
    Session, ToolKind,
};

use crate::agents::conversation::{Conversation, turn};
use crate::agents::hosts::Host;
use crate::agents::hosts::event::{EventKind, HostEvent, ToolResult, ToolStatus, ToolUse};
use crate::agents::hosts::hooks::{ADD_WORKTREE, Hooks};
use crate::agents::process;
use crate::client::Client;
use crate::error::{CommandError, Result};
use crate::helper;
use crate::state::{file, launches};
use crate::terminal::plain;

pub const TOO_LATE: &str =
    "a call is not protected, since its tool ran before the workspace was saved";

const SUBAGENT: &str = "subagent:";
/// The tool of the call that marks a subagent's start.
const SUBAGENT_START: &str = "subagent";
const NOTE_FILE: &str = "note";
const WARNING_FILE: &str = "warning";
const NO_PROMPT: &str = "(no prompt was seen)";
/// How long the end of a turn waits to hear that a call which is still open was refused.
const REFUSAL_COMES_WITHIN: Duration = Duration::from_millis(500);
const ASK_EVERY: Duration = Duration::from_millis(10);

/// What a hook has to say.
#[derive(Default)]
pub struct Reply {
    pub for_model: Option<String>,
    pub for_person: Vec<String>,
    /// The text that is shown in place of the model's answer.
    pub answer: Option<String>,
}

/// One event of one agent.
pub struct Follower<'a> {
    pub host: &'a Host,
    pub event: &'a HostEvent,
    /// When the hook gives up, and lets the agent go on.
    pub deadline: SystemTime,
}

impl Follower<'_> {
    pub fn follow(&self, main: &Session) -> Result<Reply> {
        let mut reply = Reply::default();
        match &self.event.kind {
            EventKind::SessionStart { .. } => {}
            EventKind::Prompt {
                text,
                is_automatic,
                ended_jobs,
                ..
            } => {
                let prompt = if *is_automatic {
                    ended_jobs
                        .iter()
                        .fold(Prompt::notification(text), Prompt::ended_job)
                } else {
                    Prompt::new(text)
                };
                reply.for_model = self.prompt(main, prompt)?;
                if self.host.hooks().is_some_and(|it| it.tells_after_tool) {
                    keep(self.note_file(main), reply.for_model.as_slice());
                }
            }
            EventKind::BeforeTool(tool) => {
                reply.for_person = self.before_tool(main, tool)?;
                keep(self.warning_file(main), &reply.for_person);
            }
            EventKind::TurnEnd => {
                self.end(main)?;
                reply.for_person.extend(take(self.warning_file(main)));
            }
            EventKind::SubagentStart => {
                // This ties the subagent to the turn that launched it.
                let id = self.call_id("launch");
                self.begin_call(main, Call::new(&id, SUBAGENT_START).kind(ToolKind::Read))?;
                end_if_open(main, End::new(id))?;
                self.end_adding_worktrees(main)?;
            }
            EventKind::AfterTool(tool, result) => {
                self.after_tool(main, tool, result)?;
                reply.for_model = take(self.note_file(main));
            }
            _ => self.end(main)?,
        }
        // The end of a batch may be heard of after that of the session.
        if !matches!(
            self.event.kind,
            EventKind::SessionEnd | EventKind::CallsOver { .. }
        ) {
            helper::start(main);
        }
        Ok(reply)
    }

    /// Begins a turn. Returns what the model must be told of undos since the last prompt.
    fn prompt(&self, session: &Session, mut prompt: Prompt) -> Result<Option<String>> {
        if let Some(id) = &self.event.prompt_id {
            prompt = prompt.id(id);
        }
        let (host, id) = (self.host, &*self.event.session);
        let begun = turn::begin_turn(Conversation { host, session, id }, prompt, true)?;
        Ok(begun.note_for_model())
    }

    /// The file that keeps a note for the model until the next tool has run. A subagent has none.
    fn note_file(&self, main: &Session) -> Option<PathBuf> {
        let is_main = self.event.subagent.is_none();
        is_main.then(|| main.store().join(NOTE_FILE))
    }

    fn warning_file(&self, main: &Session) -> Option<PathBuf> {
        warning_file(self.host.hooks()?, main)
    }

    /// The id under which a call is logged. A subagent's calls have its id in front of their own.
    fn call_id(&self, id: &str) -> String {
        match &self.event.subagent {
            Some(subagent) => format!("{SUBAGENT}{subagent}/{id}"),
            None => id.into(),
        }
    }

    /// The open calls of the agent or subagent that this event is about, oldest first.
    fn open_calls(&self, session: &Session) -> Result<Vec<String>> {
        let mut ids = Client::new(session).ask(GetStatus::default())?.open_calls;
        match self.event.subagent {
            Some(_) => ids.retain(|id| id.starts_with(&self.call_id(""))),
            None => ids.retain(|id| !id.starts_with(SUBAGENT)),
        }
        Ok(ids)
    }

    /// Waits a moment for a hook that may still be on its way to end the open calls as refused.
    /// Otherwise they would count as cut off, and what the person saved meanwhile would be in doubt.
    fn await_refusals(&self, session: &Session) -> Result<()> {
        let may_come = self.host.hooks().is_some_and(Hooks::reports_refusals_late);
        let began = Instant::now();
        while may_come
            && began.elapsed() < REFUSAL_COMES_WITHIN
            && !self.open_calls(session)?.is_empty()
        {
            std::thread::sleep(ASK_EVERY);
        }
        Ok(())
    }

    /// Ends the calls that have added a worktree for a subagent. They would stay open while it runs,
    /// and claim what the person does in it. No event says which call launched which subagent,
    /// so they end once as many have started as were launched.
    fn end_adding_worktrees(&self, main: &Session) -> Result<()> {
        let launchers = self.host.hooks().map(|hooks| hooks.isolating_launchers);
        let Some(launchers) = launchers.filter(|tools| !tools.is_empty()) else {
            return Ok(());
        };
        let turn = main.turn_page(Page::newest(1))?.turns.pop();
        let calls = turn.map(|turn| turn.calls).unwrap_or_default();
        let of = |tools: &[&str]| -> Vec<&CallInfo> {
            let is_of = |call: &&CallInfo| {
                call.tool.as_deref().is_some_and(|it| tools.contains(&it))
                    && matches!(
                        call.status,
                        CallStatus::Open | CallStatus::Succeeded | CallStatus::Unknown
                    )
            };
            calls.iter().filter(is_of).collect()
        };
        let launching_calls = of(launchers);
        if of(&[SUBAGENT_START]).len() >= launching_calls.len() {
            for call in launching_calls {
                if call.status == CallStatus::Open && call.summary.contains(ADD_WORKTREE) {
                    end_if_open(main, End::new(&call.id))?;
                }
            }
        }
        Ok(())
    }

    /// Begins a call. Returns what could not be saved of its targets.
    fn before_tool(&self, main: &Session, tool: &ToolUse) -> Result<Vec<String>> {
        let unnamed = || format!("{}{}", id_prefix(tool), std::process::id());
        let id = self.call_id(&tool.id.clone().unwrap_or_else(unnamed));
        let mut call = Call::new(id, &tool.name)
            .kind(tool.kind)
            .arguments(Json::of(&tool.arguments)?)
            .folder(&tool.folder)
            .may_outlast_turn(tool.may_outlast_turn);
        for path in &tool.paths {
            call = call.path(path);
        }
        self.begin_call(main, call)
    }

    fn begin_call(&self, session: &Session, mut call: Call) -> Result<Vec<String>> {
        call = call.detached(true).deadline(self.deadline);
        if let Some(pid) = process::find() {
            call = call.agent(pid);
        }
        // A subagent's calls carry the newest prompt's id, and not that of their own turn.
        call = match &self.event.subagent {
            Some(subagent) => call.subagent(subagent).prompt(""),
            None => call.prompt(self.event.prompt_id.clone().unwrap_or_default()),
        };
        let CallBegun {
            failure, notices, ..
        } = match Client::new(session).ask(call.clone()) {
            // No event told of this turn, or the person has undone it while the agent works on.
            Err(error) if error.kind() == ErrorKind::NoTurn => {
                let prompt = Prompt::unseen(self.prompt_text(session)?);
                let note = self.prompt(session, prompt)?;
                keep(self.note_file(session), note.as_slice());
                Client::new(session).ask(call)?
            }
            // The hook is set up twice.
            Err(error) if error.kind() == ErrorKind::CallOpen => return Ok(Vec::new()),
            begun => begun?,
        };
        let unsaved = notices
            .into_iter()
            .filter(|notice| notice.kind == NoticeKind::NotSaved);
        match failure {
            Some(failure) => Err(CommandError::new(ErrorKind::Io, failure)),
            None => Ok(unsaved
                .map(|notice| plain(&notice.message).to_string())
                .collect()),
        }
    }

    /// What the person last asked, if the agent is still working on that.
    fn prompt_text(&self, main: &Session) -> Result<String> {
        let last = main.turn_page(Page::newest(1))?.turns.pop();
        let current = last.filter(|turn| turn.id == self.event.prompt_id);
        Ok(current.map_or(NO_PROMPT.into(), |turn| turn.text))
    }

    /// Ends the calls, the turn or the session that the event is about.
    fn end(&self, session: &Session) -> Result<()> {
        let cut_off = |id| end_if_open(session, End::new(id).status_unknown(true).may_run_on(true));
        match &self.event.kind {
            EventKind::CallsOver {
                ids,
                is_refusal_sure,
            } => {
                let open = self.open_calls(session)?;
                let mut never_ran = ids
                    .iter()
                    .map(|id| self.call_id(id))
                    .filter(|id| open.contains(id));
                let refusal = |id| End::new(id).refused(true).status_unknown(!is_refusal_sure);
                return never_ran.try_for_each(|id| end_if_open(session, refusal(id)));
            }
            EventKind::SubagentEnd => {
                self.await_refusals(session)?;
                return self.open_calls(session)?.into_iter().try_for_each(cut_off);
            }
            EventKind::Interrupt { was_refusal } => {
                let mut open = self.open_calls(session)?;
                // The person was asked about the call that began last. A tool without hooks only reads,
                // and the agent runs it beside no call that writes.
                if let Some(id) = open.pop_if(|_| *was_refusal) {
                    end_if_open(session, End::new(id).refused(true))?;
                }
                open.into_iter().try_for_each(cut_off)?;
            }
            EventKind::SessionEnd => return end_session(session),
            _ => {}
        }
        if self.event.subagent.is_none() && !Client::new(session).postpone(EndTurn::default()) {
            self.await_refusals(session)?;
            Client::new(session).ask(EndTurn::default())?;
        }
        Ok(())
    }

    fn after_tool(&self, session: &Session, tool: &ToolUse, result: &ToolResult) -> Result<()> {
        let id = match &tool.id {
            Some(id) => Some(self.call_id(id)),
            None => find_unnamed(&self.open_calls(session)?, tool),
        };
        if let Some(id) = id {
            let mut end = End::new(&id)
                .failed(result.status == ToolStatus::Failed)
                .refused(result.status == ToolStatus::Refused)
                .status_unknown(result.status == ToolStatus::Unknown)
                .may_run_on(result.may_run_on)
                .output(&tool.output);
            if let Some(command) = tool.arguments["command"]
                .as_str()
                .filter(|_| tool.kind == ToolKind::Shell)
            {
                end = end.command(command, &tool.folder);
            }
            if let Some(duration) = tool.duration {
                end = end.duration(duration);
            }
            for job in &result.jobs {
                // An agent that has no ids for its calls cannot name this one in the job's notice.
                if let (None, Job::Hosted { id: job, .. }) = (&tool.id, job) {
                    launches::note(session.store(), job, &id);
                }
                end = end.job(job.clone());
            }
            end_if_open(session, end)?;
        }
        match &result.outer_call {
            Some(outer) => end_if_open(session, End::new(self.call_id(outer)).status_unknown(true)),
            None => Ok(()),
        }
    }
}

/// What a hook says when it lets a tool run whose call it could not begin in time.
pub fn too_late(hooks: &Hooks, session: &Session) -> Reply {
    let for_person = vec![TOO_LATE.into()];
    keep(warning_file(hooks, session), &for_person);
    Reply {
        for_person,
        ..Reply::default()
    }
}

/// The file that keeps warnings for the person until the turn ends, if the agent needs one.
fn warning_file(hooks: &Hooks, main: &Session) -> Option<PathBuf> {
    let file = || main.store().join(WARNING_FILE);
    hooks.warns_at_turn_end.then(file)
}

/// Keeps texts for a later hook to give, behind any that have not been given yet.
fn keep(path: Option<PathBuf>, texts: &[String]) {
    let Some(path) = path else { return };
    for text in texts {
        let earlier = fs::read_to_string(&path).unwrap_or_default();
        if !earlier.contains(text) {
            let _ = file::write(&path, format!("{earlier}\n{text}").trim_start());
        }
    }
}

/// Returns the texts that were kept in a file, once.
fn take(path: Option<PathBuf>) -> Option<String> {
    let path = path?;
    let texts = fs::read_to_string(&path).ok()?;
    fs::remove_file(path).ok().map(|()| texts)
}

/// How the id made up for a call without one starts: with its tool and a hash of its arguments. Its
/// end is matched to it by that.
fn id_prefix(tool: &ToolUse) -> String {
    let arguments = blake3::hash(tool.arguments.to_string().as_bytes()).to_hex();
    format!("{}:{}:", tool.name, &arguments[..12])
}

fn find_unnamed(open_calls: &[String], tool: &ToolUse) -> Option<String> {
    let newest_with = |prefix: String| open_calls.iter().rfind(|id| id.contains(&prefix)).cloned();
    // The person may have edited the arguments while approving the call.
    newest_with(id_prefix(tool)).or_else(|| newest_with(format!("{}:", tool.name)))
}

fn end_if_open(session: &Session, end: End) -> Result<()> {
    match Client::new(session).ask(end) {
        Err(error) if error.kind() != ErrorKind::UnknownCall => Err(error),
        _ => Ok(()),
    }
}

fn end_session(session: &Session) -> Result<()> {
    let client = Client::new(session);
    if !client.ask(GetStatus::default())?.open_calls.is_empty() {
        client.ask(EndTurn::default())?;
    }
    let finished = session.finish();
    // Without the rest of the snapshot, an undo would know too little. That helper leaves by itself.
    let is_needed = finished.is_ok() && session.awaits_first_snapshot();
    if !is_needed {
        helper::stop(session.store());
    }
    match finished {
        Err(error) if error.kind() != ErrorKind::NoSession => Err(error.into()),
        _ => Ok(()),
    }
}
