//! Which session an agent's event concerns: the one where its conversation began.

use std::path::Path;

use turnback::{Home, Options, Session, path_from_text};

use crate::agents::conversation::forks;
use crate::agents::hosts::event::{EventKind, HostEvent};
use crate::error::Result;
use crate::state::file::make_private_folders;

fn options(home: &Home) -> Options {
    Options::new().home(home.clone()).watch(false)
}

/// The session at `root` of the same conversation as `session`.
fn open_at(session: &Session, root: &Path) -> Result<Session> {
    Ok(options(session.home())
        .root(root)
        .open(root, session.id())?)
}

/// The conversation's main session. It stays the same when the agent's folder moves elsewhere.
pub fn open_main(event: &HostEvent) -> Result<Session> {
    let home = Home::from_env()?;
    let id = forks::session_of(&home, &event.session);
    let EventKind::SessionStart { is_resumed } = event.kind else {
        return find_session(&event.folder, &id);
    };
    let main = main_of(&options(&home).open(&event.folder, &id)?)?;
    if is_resumed {
        // With its folder there, later hooks find the session in this workspace.
        let _ = make_private_folders(main.store());
    }
    Ok(main)
}

/// The session with this id, for an agent that is now in `folder`.
pub fn find_session(folder: &Path, id: &str) -> Result<Session> {
    let home = Home::from_env()?;
    let open = |start: &Path| options(&home).open(start, id);
    let here = open(folder);
    let is_known = |session: &Session| session.store().exists() || session.first_root().is_some();
    // This is the usual case, and needs no second opening.
    let is_main = |session: &Session| {
        session.root() == folder && session.store().exists() && session.first_root().is_none()
    };
    if here.as_ref().is_ok_and(is_main) {
        return Ok(here?);
    }
    if here.as_ref().is_ok_and(is_known) {
        return main_of(&here?);
    }
    let mut stored = home.sessions()?.into_iter();
    match stored.find(|stored| stored.session == id) {
        Some(elsewhere) => main_of(&open(&path_from_text(&elsewhere.root)?)?),
        None => Ok(here?),
    }
}

/// The main session of the conversation that has the id of `session`, and works in its root.
fn main_of(session: &Session) -> Result<Session> {
    let root = session.first_root().filter(|root| root.exists());
    open_at(session, root.as_deref().unwrap_or(session.root()))
}
