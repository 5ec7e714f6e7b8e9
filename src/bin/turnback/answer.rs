//! Answering a request in this process, with what the command knows beyond the library: which hooks
//! have failed, and which agent drives a session.

use turnback::protocol::{Request, Response};
use turnback::{Outcome, OutcomeStatus, Session};

use crate::error::Result;
use crate::state::{hook_failures, host_mark};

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

/// Warns of what an undo cannot have covered, since a hook has failed.
fn add_to_undo(session: &Session, outcome: &mut Outcome) {
    let is_done = outcome.status == OutcomeStatus::Done;
    for failure in hook_failures::of(session) {
        // The undo that it may have cut short is the last one that needs to mention it.
        if is_done {
            failure.dismiss();
        }
        outcome.warn([failure.notice]);
    }
}
