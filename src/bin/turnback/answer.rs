//! Answering a request in this process, with what only the command knows: the state of the
//! agent's hooks, and where else it has worked.

use std::path::Path;

use turnback::protocol::{Method, Request, Response};
use turnback::{Notice, NoticeKind, Outcome, OutcomeStatus, Session};

use crate::error::Result;
use crate::state::{hook_failures, host_mark, worktrees};

pub fn answer(session: &Session, request: Request) -> Result<Response> {
    Ok(answer_without_hints(session, request)?)
}

pub fn answer_without_hints(session: &Session, request: Request) -> turnback::Result<Response> {
    let mut response = session.answer(request)?;
    match &mut response {
        Response::Status(status) => {
            status.warn(
                hook_failures::of(session)
                    .into_iter()
                    .map(|failure| failure.notice),
            );
        }
        Response::Sessions(listed) => host_mark::name_agents(&mut listed.sessions),
        Response::Undo(outcome) => add_to_undo(session, outcome),
        _ => {}
    }
    Ok(response)
}

/// [`answer`], with the result in its own type.
pub fn ask<M: Method>(session: &Session, params: M) -> Result<M::Output> {
    Ok(M::output(answer(session, params.into())?)?)
}

fn add_to_undo(session: &Session, outcome: &mut Outcome) {
    let is_done = outcome.status == OutcomeStatus::Done;
    for failure in hook_failures::of(session) {
        // The undo that it may have cut short is the last one that needs to mention it.
        if is_done {
            failure.dismiss();
        }
        outcome.warn([failure.notice]);
    }
    let first_turn = outcome.turns.first().map(|turn| turn.seq);
    for visit in worktrees::visits(session) {
        if first_turn.is_some_and(|first| first < visit.at) && visit.root.exists() {
            outcome
                .unprotected
                .retain(|note| !Path::new(&note.path).starts_with(&visit.root));
            let message = format!(
                "the agent also worked in {}; run `turnback undo` there for that",
                visit.root.display()
            );
            outcome.warn([Notice::new(NoticeKind::OtherWorktree, message)]);
        }
    }
}
