//! Planning what an undo, a redo or a revert does about git: leave it, ask, or take it back too.
//!
//! To take one repository back:
//!
//! 1. `repository` reads what it holds now.
//! 2. `reverse` works out what it should hold. For the stash, `stash` does.
//! 3. `draft` checks that this can be done, and has `rewrite` draft git's own files, and `worktree`
//!    the removal or the return of a linked worktree. `settings` drafts the configuration.
//! 4. `only_copy` gives back a file whose only copy would go, or refuses.
//!
//! One whose HEAD cannot be read stops the undo, in `unreadable`.
//! A `.git` that was removed comes back from its mirror instead. That is in `whole`, and for a
//! submodule, whose data git keeps, in `submodule`.

mod draft;
mod occupied;
mod only_copy;
mod repository;
mod request;
mod reverse;
mod rewrite;
mod settings;
mod stash;
mod submodule;
mod unreadable;
mod whole;
mod worktree;

use super::describe::{GitAction, actions, other_work, summary};
use super::history::History;
use super::mirror::restore::GONE;
use super::net::net_changes;
use super::read::worktree_of;
use crate::apply::{DraftError, DraftResult, refusal};
use crate::changes::Changes;
use crate::error::Result;
use crate::model::{GitChoice, Notice, NoticeKind, PathNoteKind, RelPath};
use crate::protocol::rewind::GitWork;
pub use occupied::spare_occupied;
use repository::Repository;
pub use request::Request;
pub use submodule::follow_renames;

/// Plans the writes in each repository, and says what stands in their way.
pub fn plan(request: Request) -> Result<Changes> {
    let mut changes = plan_each(request)?;
    changes.takes_no_git_choice = request.is_redo;
    if changes.has_conflict(PathNoteKind::Git) {
        add_advice(request, &mut changes);
    }
    Ok(changes)
}

/// Finds out whether undoing git would be refused, and says so in each conflict that asks.
fn add_advice(request: Request, changes: &mut Changes) {
    let choice = Some(GitChoice::Undo);
    // An error in the trial may pass. If not, it is reported when the person makes that choice.
    let trial = plan_each(Request { choice, ..request }).unwrap_or_default();
    let mut conflicts = trial.conflicts.iter();
    let refusal = conflicts.find(|note| note.kind == PathNoteKind::GitBlocked);
    changes.can_undo_git = refusal.is_none();
    let advice = match refusal {
        Some(note) => format!("; {} cannot be taken back: {}", note.path, note.reason),
        None => "; choose whether to undo git too, or to keep it".into(),
    };
    for note in &mut changes.conflicts {
        if note.kind == PathNoteKind::Git {
            note.reason += &advice;
        }
    }
}

fn plan_each(request: Request) -> Result<Changes> {
    let mut changes = Changes::default();
    let unreadable = unreadable::report(request, &mut changes);
    // A repository sorts before the worktrees inside it.
    for (top, history) in &request.histories.by_repository {
        let place = top.under(&request.location.root);
        let mut added = changes.added_worktrees.iter();
        if added.any(|worktree| place.starts_with(worktree)) || unreadable.contains(top) {
            continue;
        }
        let planned = match whole::Case::of(history) {
            Some(case) => whole::plan(request, top, history, case, &mut changes),
            None => plan_repository(request, top, history, &mut changes),
        };
        match planned {
            Ok(()) => {}
            Err(DraftError::Refusal(why)) => {
                changes.add_git_conflict(top, PathNoteKind::GitBlocked, why);
            }
            Err(DraftError::Failure(error)) => return Err(error),
        }
    }
    Ok(changes)
}

/// Plans for a repository that has been there throughout.
fn plan_repository(
    request: Request,
    top: &RelPath,
    history: &History,
    changes: &mut Changes,
) -> DraftResult<()> {
    let Request {
        location, choice, ..
    } = request;
    let worktree = worktree_of(location, request.log, top);
    let Some(repository) = Repository::read(request, top, worktree, history)? else {
        let is_needed = choice == Some(GitChoice::Undo) && !history.chosen.is_empty();
        return if is_needed {
            Err(refusal(GONE))
        } else {
            Ok(())
        };
    };
    let mut standing = history.standing(&repository.now);
    let notice = settings::leave_to_protection(request, &repository.layout, &mut standing);
    changes
        .notices
        .extend(notice.filter(|_| choice == Some(GitChoice::Undo)));
    let staying = settings::set_aside(&repository.now, &mut standing);
    name_staying(top, staying, changes);
    let actions = actions(&standing);
    let added = worktree::added(location.disk(), standing.values(), request.histories.since)?;
    changes.added_worktrees.extend(added);
    let occupied = worktree::added(
        location.disk(),
        history.occupied.iter(),
        request.histories.since,
    )?;
    changes.occupied_worktrees.extend(occupied);
    occupied::report(top, &history.occupied, changes);

    if let Some(switch) = history.switch_since(&repository.now)
        && choice != Some(GitChoice::Keep)
        && (!actions.is_empty() || (history.has_left_commit && request.has_files_in(top)))
    {
        let why = format!("{switch}; switch back first, or keep git as it is");
        return Err(refusal(why));
    }
    if choice == Some(GitChoice::Undo) {
        take_back(request, top, history, &repository, &actions, changes)
    } else {
        leave_or_ask(choice, top, &actions, changes);
        if !actions.is_empty() && only_copy::has_losses(request) {
            // A refusal of this trial is reported when the person makes that choice.
            let trial = draft::draft(request, &repository, history);
            let given_back = trial.map(|writes| writes.given_back).unwrap_or_default();
            changes.held_by_git.extend(given_back.places(request));
        }
        Ok(())
    }
}

/// Names the changes to settings that no choice takes back.
fn name_staying(top: &RelPath, did: Vec<String>, changes: &mut Changes) {
    if did.is_empty() {
        return;
    }
    let why = "turnback keeps no copy of a hook, or of a setting that may hold a secret";
    let path = top.join(b".git").to_string();
    let place = if top.is_root() { "git" } else { &path };
    let message = format!("this stays in {place}: the agent {}; {why}", did.join(", "));
    changes
        .notices
        .push(Notice::new(NoticeKind::GitKept, message));
    changes.git_left.push(other_work(top, did));
}

/// Says what stays in git. With no choice made, anything but an addition is a conflict.
fn leave_or_ask(
    choice: Option<GitChoice>,
    top: &RelPath,
    actions: &[GitAction],
    changes: &mut Changes,
) {
    let Some(work) = summary(top, actions) else {
        return;
    };
    changes.git_left.push(work.clone());
    let GitWork { path, did, .. } = work;
    let did = did.join(", ");
    let place = if top.is_root() { "git" } else { &path };
    let message = if choice == Some(GitChoice::Keep) {
        format!("this stays in {place}: the agent {did}")
    } else if actions.iter().all(|action| action.only_adds) {
        format!("this stays in {place} unless you choose to undo git too: the agent {did}")
    } else {
        return changes.add_git_conflict(top, PathNoteKind::Git, format!("the agent {did}"));
    };
    changes.notices.push(Notice::git_stays(choice, message));
}

/// Adds the writes that take one repository back, unless a conflict stands in their way.
fn take_back(
    request: Request,
    top: &RelPath,
    history: &History,
    repository: &Repository,
    actions: &[GitAction],
    changes: &mut Changes,
) -> DraftResult<()> {
    let writes = draft::draft(request, repository, history)?;
    changes.notices.extend(writes.notices);
    if writes.changes.is_empty() {
        return Ok(());
    }
    let disk = request.location.disk();
    let held_lock = writes.areas.iter().find_map(|area| area.held_lock(disk));
    let conflict = if let Some(lock) = held_lock {
        let text = format!("git holds {}; try again when it is done", lock.display());
        Some((PathNoteKind::InUse, text))
    } else if !writes.clashes.is_empty() {
        Some((PathNoteKind::ChangedSince, writes.clashes.join(", ")))
    } else if history.in_doubt {
        let text = "it may be your work: nothing shows that the agent made this change in git";
        Some((PathNoteKind::Doubt, text.into()))
    } else {
        None
    };
    if let Some((kind, text)) = conflict {
        changes.add_git_conflict(top, kind, text);
        if !request.overwrites(kind) {
            return Ok(());
        }
    }
    // An undo names the work that it takes back, and a redo the work that it writes again.
    changes.git_work.extend(if request.is_redo {
        summary(top, &super::actions(&net_changes(&writes.changes)))
    } else {
        summary(top, actions)
    });
    writes.given_back.add_to(request, changes);
    changes.areas.extend(writes.areas);
    changes.applied.git.push((top.clone(), writes.changes));
    Ok(())
}
