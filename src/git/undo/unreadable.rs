//! Stopping an undo in a repository whose HEAD cannot be read.
//!
//! The log then tells nothing of what happened in it. If the person has switched branch since, the
//! files would go back on the wrong one.

use std::collections::BTreeSet;
use std::io::ErrorKind::InvalidData;

use super::request::Request;
use super::whole::Case;
use crate::changes::Changes;
use crate::git::read::{Layout, head_in, object_hash, worktree_of};
use crate::model::{GitChoice, Notice, NoticeKind, PathNoteKind, RelPath};

/// Adds a conflict or a notice for each such repository that the work concerns. Returns the tops of
/// all such repositories.
pub fn report(request: Request<'_>, changes: &mut Changes) -> BTreeSet<RelPath> {
    let mut tops = BTreeSet::new();
    for top in request.log.state().git.repositories.keys() {
        let history = request.histories.by_repository.get(top);
        // A `.git` that comes back whole replaces whatever is there.
        if history.and_then(Case::of).is_some() {
            continue;
        }
        let Some(why) = why_unreadable(request, top) else {
            continue;
        };
        tops.insert(top.clone());
        let has_work = history.is_some_and(|history| !history.chosen.is_empty());
        let wants_git = request.choice == Some(GitChoice::Undo) && !request.is_redo;
        if !has_work && !wants_git && !request.has_files_in(top) {
            continue;
        }
        // A redo offers no choice about git, so a conflict would stop it for good.
        if request.choice == Some(GitChoice::Keep) || (request.is_redo && !has_work) {
            let message = format!("{} stays as it is, unchecked: {why}", top.join(b".git"));
            let notice = Notice::new(NoticeKind::GitKept, message);
            changes.notices.push(notice);
        } else {
            let reason = format!(
                "{why}, so nothing shows what the agent did in git, or whether the branch has been switched since; check that, and keep git as it is"
            );
            changes.add_git_conflict(top, PathNoteKind::GitBlocked, reason);
        }
    }
    tops
}

/// Says why, if the repository has an unknown format or damaged refs.
fn why_unreadable(request: Request, top: &RelPath) -> Option<String> {
    let disk = request.location.disk();
    let worktree = worktree_of(request.location, request.log, top);
    let layout = Layout::find(disk, &worktree).ok()??;
    let head = object_hash(disk, &layout).and_then(|_| head_in(disk, &layout.own));
    let error = head.err().filter(|error| error.kind() == InvalidData)?;
    Some(error.to_string())
}
