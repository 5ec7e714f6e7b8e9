//! Which sessions an agent's event concerns: the one where its conversation began, and one in each
//! other git worktree that it works in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use turnback::{Home, Options, Session, find_root, path_from_text};

use crate::agents::conversation::forks;
use crate::agents::hosts::event::{EventKind, HostEvent};
use crate::error::Result;
use crate::state::worktrees;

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
    let here = options(&home).open(&event.folder, &id)?;
    if is_resumed {
        worktrees::make_main(&here);
    }
    main_of(&here)
}

/// The session with this id, for an agent that is now in `folder`.
pub fn find_session(folder: &Path, id: &str) -> Result<Session> {
    let home = Home::from_env()?;
    let open = |start: &Path| options(&home).open(start, id);
    let here = open(folder);
    if here.as_ref().is_ok_and(|session| session.store().exists()) {
        return main_of(&here?);
    }
    let mut stored = home.sessions()?.into_iter();
    match stored.find(|stored| stored.session == id) {
        Some(elsewhere) => main_of(&open(&path_from_text(&elsewhere.root)?)?),
        None => Ok(here?),
    }
}

/// The main session of the conversation that records in `session`.
fn main_of(session: &Session) -> Result<Session> {
    let root = worktrees::main_root(session).filter(|root| root.exists());
    open_at(session, root.as_deref().unwrap_or(session.root()))
}

/// The sessions in the worktrees that the conversation has visited.
pub fn visited(main: &Session) -> Vec<Session> {
    let visits = worktrees::visits(main)
        .into_iter()
        .filter(|visit| visit.root.exists());
    visits
        .filter_map(|visit| open_at(main, &visit.root).ok())
        .collect()
}

/// The sessions for the git worktrees around `paths` that the main session does not record.
pub fn open_others(main: &Session, paths: &[PathBuf]) -> Result<Vec<Session>> {
    let tops: BTreeSet<_> = paths
        .iter()
        .filter_map(|path| worktree_around(path))
        .collect();
    let mut sessions = Vec::new();
    for top in tops.iter().filter(|top| !main.root().starts_with(top)) {
        let other = open_at(main, top)?;
        if other.store().exists() || !top.starts_with(main.root()) || !main.records(top)? {
            sessions.push(other);
        }
    }
    Ok(sessions)
}

fn worktree_around(path: &Path) -> Option<PathBuf> {
    let folder = path.ancestors().find(|folder| folder.is_dir())?;
    find_root(folder)
        .ok()
        .filter(|top| top.join(".git").exists())
}
