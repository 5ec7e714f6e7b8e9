//! The other worktrees in which a conversation has worked, beside the one in which it began.
//!
//! The session where it began is its main one. Each other worktree gets a session with the same id.
//! A file in that one's store leads to the main session, and files in the main store lead back.

use std::fs;
use std::path::PathBuf;

use turnback::{Session, path_from_text, path_to_text};

use super::file::{self, make_private_folders};

const MAIN_FILE: &str = "came-from";
const VISIT_PREFIX: &str = "went-to-";

/// Another worktree in which the conversation has worked.
pub struct Visit {
    pub root: PathBuf,
    /// How many events the main session had at the last call there.
    pub at: u64,
}

/// Links the two sessions, as a call begins in `other`.
pub fn record_visit(main: &Session, other: &Session, at: u64) {
    let root = path_to_text(other.root());
    let name = format!("{VISIT_PREFIX}{}", file::name_for(&root));
    let _ = file::write(&main.store().join(name), format!("{at} {root}"));
    let _ = make_private_folders(other.store())
        .and_then(|()| file::write(&other.store().join(MAIN_FILE), path_to_text(main.root())));
}

/// The root of the conversation's main session, if `session` is not that one.
pub fn main_root(session: &Session) -> Option<PathBuf> {
    path_from_text(&fs::read_to_string(session.store().join(MAIN_FILE)).ok()?).ok()
}

/// Makes `session` the main one, since the conversation was resumed there.
pub fn make_main(session: &Session) {
    let _ = make_private_folders(session.store());
    let _ = fs::remove_file(session.store().join(MAIN_FILE));
}

/// The other worktrees of a main session.
pub fn visits(main: &Session) -> Vec<Visit> {
    let read = |file: PathBuf| {
        file.file_name()?.to_str()?.strip_prefix(VISIT_PREFIX)?;
        let text = fs::read_to_string(file).ok()?;
        let (at, root) = text.split_once(' ')?;
        Some(Visit {
            root: path_from_text(root).ok()?,
            at: at.parse().ok()?,
        })
    };
    file::list(main.store())
        .into_iter()
        .filter_map(read)
        .collect()
}
