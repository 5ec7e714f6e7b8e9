//! Answering a request in this process, with what the command knows beyond the library: which hooks
//! have failed, which agent drives a session, and in which other worktrees it has worked.

use std::path::Path;

use turnback::protocol::{Request, Response};
use turnback::{Notice, NoticeKind, Outcome, OutcomeStatus, Session};

use crate::error::Result;
use crate::state::{hook_failures, host_mark, worktrees};

/// Has the session answer, and completes its response.
pub fn answer(session: &Session, request: Request) -> Result<Response> {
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

/// Warns of what an undo cannot have covered: failed hooks, and work in other worktrees.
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
