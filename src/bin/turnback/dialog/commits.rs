//! Naming a turn's commits, by which the person knows them. The log has only their ids.

use std::path::Path;

use turnback::{GitWork, Page, Session, path_from_text};

use crate::terminal::headline;

/// A line for the newest commit that a turn has made on each branch, if git still has it.
pub fn made_in(session: &Session, turn: u64) -> Vec<String> {
    let page = session.turn_page(Page::newest(1).before(turn + 1));
    let turns = page.unwrap_or_default().turns.into_iter();
    let mut lines = Vec::new();
    for work in turns.flat_map(|turn| turn.git) {
        let ids = work.last_commits.iter();
        lines.extend(ids.filter_map(|id| line_for(session.root(), &work, id)));
    }
    lines
}

fn line_for(root: &Path, work: &GitWork, id: &str) -> Option<String> {
    let git_folder = root.join(path_from_text(&work.path).ok()?);
    let repository = gix::open_opts(git_folder.parent()?, gix::open::Options::isolated()).ok()?;
    let id: gix::ObjectId = id.parse().ok()?;
    let commit = repository.find_commit(id).ok()?;
    let subject = commit.message().ok()?.summary().to_string();
    Some(format!(
        "  {} {}",
        id.to_hex_with_len(7),
        headline(&subject)
    ))
}
