//! Naming sessions and events, so that a person knows them and can pass them to a command.

use std::collections::HashMap;

use turnback::{Session, SessionInfo};

use crate::terminal::{BOLD, headline, plain, shell_word};

/// The short name of the session `id`, and its first prompt, if it is among those `stored`.
pub fn session_title(id: &str, root: &str, stored: &[SessionInfo]) -> String {
    let info = stored
        .iter()
        .find(|info| info.session == id && info.root == root);
    let name = info.map(|info| &*info.name).filter(|name| !name.is_empty());
    let name = plain(name.unwrap_or(id));
    match info.and_then(|info| info.first_prompt.as_deref()) {
        Some(prompt) => format!("{BOLD}{name}{BOLD:#} (\"{}\")", headline(prompt)),
        None => format!("{BOLD}{name}{BOLD:#}"),
    }
}

/// The short names of a workspace's sessions. Without them, numbers stand alone.
#[derive(Default)]
pub struct Names(Option<HashMap<String, String>>);

impl Names {
    /// The names for a listing from the sessions `listed`. Once it has another than `meant`, every
    /// number names its session, since acting on one changes which was last active.
    pub fn for_listing<'a>(meant: &Session, mut listed: impl Iterator<Item = &'a str>) -> Self {
        if listed.all(|id| id == meant.id()) {
            return Self(None);
        }
        Self::always(meant)
    }

    pub fn always(meant: &Session) -> Self {
        let sessions = meant.sessions().unwrap_or_default().into_iter();
        Self(Some(
            sessions.map(|info| (info.session, info.name)).collect(),
        ))
    }

    pub fn are_used(&self) -> bool {
        self.0.is_some()
    }

    pub fn session<'a>(&'a self, id: &'a str) -> &'a str {
        let name = self.0.as_ref().and_then(|names| names.get(id));
        name.map_or(id, String::as_str)
    }

    pub fn seq(&self, session: &str, seq: u64) -> String {
        if self.are_used() {
            return shell_word(&format!("{}:{seq}", self.session(session)));
        }
        seq.to_string()
    }
}
