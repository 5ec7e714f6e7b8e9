//! The requests that the page may make.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use turnback::protocol::{Failure, Request, Response, mend_json};
use turnback::{ErrorKind, Session};

use crate::agents::install;
use crate::answer;
use crate::helper;

/// A session that is in use cannot be removed, so each request opens its own, and lets go of it.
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

    /// From the body of a request to that of its response.
    pub fn reply(&self, body: &[u8]) -> String {
        let reply = match self.answer(body) {
            Ok(response) => Reply::Result(Box::new(response)),
            Err(failure) => Reply::Error(failure),
        };
        serde_json::to_string(&reply).unwrap_or_default()
    }

    /// Its errors name no flag, since the page has none.
    fn answer(&self, body: &[u8]) -> Result<Response, Failure> {
        let text = String::from_utf8_lossy(body);
        let Question {
            session,
            method,
            params,
        } = serde_json::from_str(&mend_json(&text)).map_err(Failure::invalid)?;
        let is_previewed = params["dryRun"] == true || params["plan"].is_string();
        let writes = match method.as_str() {
            "sessions" | "status" | "log" | "diff" => false,
            "undo" | "redo" | "revert" | "restore" if is_previewed => true,
            _ => {
                return Err(Failure::invalid(
                    "the page may only look, and do what it has previewed",
                ));
            }
        };
        let request = Request::deserialize(json!({"method": method, "params": params}))
            .map_err(Failure::invalid)?;
        let opened = self
            .first
            .sibling(session.as_deref().unwrap_or(self.first.id()))?;
        if let Some(id) = session.filter(|_| !opened.store().exists()) {
            let message = format!("there is no session {id:?} in this workspace");
            return Err(Failure::new(ErrorKind::NoSession, message));
        }
        helper::wait_for_postponed(&opened);
        if writes {
            helper::catch_up(&opened);
        }
        let mut response = answer::answer_without_hints(&opened, request)?;
        if let Response::Status(status) = &mut response {
            install::warn_if_outdated(&opened, status);
        }
        Ok(response)
    }
}
