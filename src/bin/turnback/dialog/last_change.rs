//! Finding the change that `undo FILE` takes back.

use std::collections::BTreeSet;
use std::path::Path;

use turnback::{Author, Page, Session, Version};

use crate::error::Result;
use crate::show::names::Names;

const TURNS_SEARCHED: usize = 30;

/// The agent's last change at a path that has not been taken back.
pub enum LastChange {
    /// This turn of the session made it.
    InTurn(u64),
    /// Only another session has one. This is its turn, as a command takes it.
    Elsewhere(String),
    None,
}

pub fn find(session: &Session, path: &Path) -> Result<LastChange> {
    let mut versions = session.all_versions(path)?;
    let outline = session.outline()?;
    let is_own = |version: &Version| version.session == session.id();
    versions.retain(|version| {
        let mut undone = outline.iter().filter(|turn| turn.state.is_undone());
        !is_own(version) || !undone.any(|turn| Some(turn.seq) == version.turn)
    });
    let reverts = versions.iter().filter(|any| any.by == Author::Revert);
    let reverts: Vec<_> = reverts.collect();
    let mut standing = versions.iter().rev().filter(|version| {
        version.by == Author::Agent && !reverts.iter().any(|revert| takes_back(revert, version))
    });
    let own = standing.clone().find(|version| is_own(version));
    Ok(match own.or_else(|| standing.next()) {
        Some(version) => match version.turn {
            Some(turn) if is_own(version) => LastChange::InTurn(turn),
            Some(turn) => LastChange::Elsewhere(Names::always(session).seq(&version.session, turn)),
            None => LastChange::None,
        },
        None => LastChange::None,
    })
}

/// The paths that recent turns have changed and that end in `name`, for someone who has left out the
/// folders.
pub fn paths_ending_in(session: &Session, name: &Path) -> Result<BTreeSet<String>> {
    let turns = session.turn_page(Page::newest(TURNS_SEARCHED))?.turns;
    let paths = turns.into_iter().flat_map(|turn| turn.files);
    let paths = paths.map(|file| file.path);
    let is_meant = |path: &String| Path::new(path) != name && Path::new(path).ends_with(name);
    Ok(paths.filter(is_meant).collect())
}

/// Whether `revert` has taken back the turn of `change` at that path.
fn takes_back(revert: &Version, change: &Version) -> bool {
    (&revert.session, &revert.path, revert.reverts) == (&change.session, &change.path, change.turn)
}
