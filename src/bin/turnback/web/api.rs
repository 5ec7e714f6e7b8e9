//! The requests that the page may make.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnback::protocol::{Failure, Request, Response, mend_json};
use turnback::{ErrorKind, Session};

use crate::agents::install;
use crate::client::Client;
use crate::error::CommandError;

/// Answers the page's requests. Each opens its session and lets go of it, since a session that is
/// in use cannot be removed.
pub struct Api {
    /// The session that was last active at the start. Nothing is ever asked of this handle.
    first: Session,
}

#[derive(Deserialize)]
struct Question {
    session: Option<String>,
    method: String,
    params: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Reply {
    Result(Box<Response>),
    Error(Failure),
}

impl Api {
    pub fn new(first: &Session) -> turnback::Result<Self> {
        let first = first.sibling(first.id())?;
        Ok(Self { first })
    }

    /// Returns the body of the response to a request with this body.
    pub fn reply(&self, body: &[u8]) -> String {
        let reply = match self.answer(body) {
            Ok(response) => Reply::Result(Box::new(response)),
            Err(failure) => Reply::Error(failure),
        };
        serde_json::to_string(&reply).unwrap_or_default()
    }

    /// Carries out one request. Its errors name no flag, since the page has none.
    fn answer(&self, body: &[u8]) -> Result<Response, Failure> {
        let text = String::from_utf8_lossy(body);
        let Question {
            session,
            method,
            params,
        } = serde_json::from_str(&mend_json(&text)).map_err(Failure::invalid)?;
        let is_previewed = params["dryRun"] == true || params["plan"].is_string();
        let is_allowed = match method.as_str() {
            "sessions" | "status" | "log" | "diff" => true,
            "undo" | "redo" | "revert" | "restore" => is_previewed,
            _ => false,
        };
        if !is_allowed {
            return Err(Failure::invalid(
                "the page may only look, and do what it has previewed",
            ));
        }
        let request = Request::deserialize(json!({"method": method, "params": params}))
            .map_err(Failure::invalid)?;
        let opened = self
            .first
            .sibling(session.as_deref().unwrap_or(self.first.id()))?;
        if let Some(id) = session.filter(|_| !opened.store().exists()) {
            let message = format!("there is no session {id:?} in this workspace");
            return Err(Failure::new(ErrorKind::NoSession, message));
        }
        let answered = Client::new(&opened).answer_here(request);
        let mut response = answered.map_err(CommandError::without_hint)?;
        if let Response::Status(status) = &mut response {
            install::warn_if_outdated(&opened, status);
        }
        Ok(response)
    }
}
