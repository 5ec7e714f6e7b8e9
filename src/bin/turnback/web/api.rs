//! The requests that the page may make.

use std::collections::BTreeSet;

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
    #[serde(rename = "result")]
    Files {
        paths: BTreeSet<String>,
    },
    Error(Failure),
}

impl Api {
    pub fn new(first: &Session) -> turnback::Result<Self> {
        let first = first.sibling(first.id())?;
        Ok(Self { first })
    }

    /// Returns the body of the response to a request with this body.
    pub fn reply(&self, body: &[u8]) -> String {
        let reply = self.answer(body).unwrap_or_else(Reply::Error);
        serde_json::to_string(&reply).unwrap_or_default()
    }

    /// Carries out one request. Its errors name no flag, since the page has none.
    fn answer(&self, body: &[u8]) -> Result<Reply, Failure> {
        let text = String::from_utf8_lossy(body);
        let Question {
            session,
            method,
            params,
        } = serde_json::from_str(&mend_json(&text)).map_err(Failure::invalid)?;
        if let ("files", Some(words)) = (method.as_str(), params["search"].as_str()) {
            let paths = self.paths_named(words)?;
            return Ok(Reply::Files { paths });
        }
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
        Ok(Reply::Result(Box::new(response)))
    }

    /// The changed files, and the folders above them, whose names hold `words` in any case. Words
    /// with a slash are looked for in as many names at the path's end.
    fn paths_named(&self, words: &str) -> turnback::Result<BTreeSet<String>> {
        let words = words.trim_end_matches('/').to_lowercase();
        let names_compared = words.split('/').count();
        let is_named = |path: &&str| {
            let slash = path.rmatch_indices('/').nth(names_compared - 1);
            let end = slash.map_or(*path, |(index, _)| &path[index + 1..]);
            end.to_lowercase().contains(&words)
        };
        let mut paths = BTreeSet::new();
        for version in self.first.sibling(self.first.id())?.all_versions(".")? {
            let path = version.path.as_str();
            let folders = path.match_indices('/').map(|(index, _)| &path[..index]);
            paths.extend(folders.chain([path]).filter(is_named).map(String::from));
        }
        Ok(paths)
    }
}
