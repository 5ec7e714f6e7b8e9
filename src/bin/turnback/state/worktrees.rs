//! Where a conversation has worked beside the workspace in which it began.
//!
//! Each other worktree gets a session of its own with the same id. A note in its store leads home,
//! and notes in the home session's store lead to each of them.

use std::fs;
use std::path::PathBuf;

use turnback::{Session, path_from_text, path_to_text};

use super::make_private_folders;

const HOME_FILE: &str = "came-from";
const VISIT_PREFIX: &str = "went-to-";

pub struct Visit {
    pub root: PathBuf,
    /// How many events the home session had at the last call there.
    pub at: u64,
}

pub fn note_visit(home: &Session, away: &Session, at: u64) {
    let root = path_to_text(away.root());
    let name = format!(
        "{VISIT_PREFIX}{}",
        &blake3::hash(root.as_bytes()).to_hex()[..24]
    );
    let _ = fs::write(home.store().join(name), format!("{at} {root}"));
    let _ = make_private_folders(away.store())
        .and_then(|()| fs::write(away.store().join(HOME_FILE), path_to_text(home.root())));
}

/// The root at which the conversation began, if that is not this session's.
pub fn home_of(session: &Session) -> Option<PathBuf> {
    path_from_text(&fs::read_to_string(session.store().join(HOME_FILE)).ok()?).ok()
}

/// The conversation was resumed here, so this is its home from now on.
pub fn settle(session: &Session) {
    let _ = make_private_folders(session.store());
    let _ = fs::remove_file(session.store().join(HOME_FILE));
}

pub fn visits(home: &Session) -> Vec<Visit> {
    let entries = fs::read_dir(home.store()).into_iter().flatten().flatten();
    let read = |entry: fs::DirEntry| {
        entry.file_name().to_str()?.strip_prefix(VISIT_PREFIX)?;
        let text = fs::read_to_string(entry.path()).ok()?;
        let (at, root) = text.split_once(' ')?;
        Some(Visit {
            root: path_from_text(root).ok()?,
            at: at.parse().ok()?,
        })
    };
    entries.filter_map(read).collect()
}
