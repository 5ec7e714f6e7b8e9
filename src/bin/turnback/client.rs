//! How every front asks a session: in the right process, and after whatever must come first.

use turnback::Session;
use turnback::protocol::{Method, Request, Response};

use crate::answer::answer;
use crate::error::Result;
use crate::helper::{self, Connection, postponed};

/// A session together with its helper, if one runs.
///
/// A request is never answered before those that were postponed. Nothing is taken back before the
/// helper has logged what it has seen.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    session: &'a Session,
    records_through_helper: bool,
}

impl<'a> Client<'a> {
    /// A client that leaves recording to the helper, whose caches are warm.
    pub fn new(session: &'a Session) -> Self {
        Self {
            session,
            records_through_helper: true,
        }
    }

    /// A client that records in this process, even if a helper runs.
    pub fn in_process(session: &'a Session) -> Self {
        Self {
            session,
            records_through_helper: false,
        }
    }

    /// Makes a request, and returns the result in its own type.
    pub fn ask<M: Method>(self, params: M) -> Result<M::Output> {
        let mut request = params.into();
        if !self.records_through_helper || !is_for_helper(&request) {
            return Ok(M::output(self.answer_here(request)?)?);
        }
        if let Some(helper) = Connection::to_compatible(self.session.store()) {
            // The helper may die after doing the work, which must then not be logged twice.
            request = request.repeatable(helper::random_word()?);
            if let Some(result) = helper.ask(&request) {
                return result;
            }
        }
        postponed::carry_out(self.session)?;
        Ok(M::output(answer(self.session, request)?)?)
    }

    /// Answers any request in this process, for a front that only passes the response on.
    pub fn answer_here(self, request: Request) -> Result<Response> {
        let is_prepared = observes(&request) && helper::catch_up(self.session);
        let request = match request {
            Request::Undo(undo) => Request::Undo(undo.already_prepared(is_prepared)),
            other => other,
        };
        answer(self.settled(), request)
    }

    /// Leaves the beginning or the end of a turn to the helper, without waiting for it. Returns
    /// `false`, having done nothing, if the request must be asked instead.
    pub fn postpone(self, params: impl Method) -> bool {
        self.records_through_helper && helper::postpone(self.session, params.into())
    }

    /// The session, for reading its log directly, once all that was postponed is in there.
    pub fn settled(self) -> &'a Session {
        helper::wait_for_postponed(self.session);
        self.session
    }
}

/// Whether the helper answers a request sooner. Each of these can safely be made twice.
fn is_for_helper(request: &Request) -> bool {
    use Request::{BeginCall, BeginTurn, EndCall, EndTurn, Status};
    matches!(
        request,
        BeginTurn(_) | EndTurn(_) | BeginCall(_) | EndCall(_) | Status(_)
    )
}

/// Whether a request looks at the workspace, although it records no turn or call.
fn observes(request: &Request) -> bool {
    use Request::{Log, Redo, Restore, Revert, Undo};
    match request {
        Log(list) => list.is_for_versions(),
        other => matches!(other, Undo(_) | Redo(_) | Revert(_) | Restore(_)),
    }
}
