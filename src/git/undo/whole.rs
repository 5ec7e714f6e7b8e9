//! Planning for a `.git` that comes or goes as a whole.
//!
//! Say a call runs `rm -rf .git`. An undo then copies it back from its mirror, and a redo takes the
//! opposite steps. A second undo uses the mirror again, and adds what the person did in between.

use std::path::Path;

use super::draft::draft;
use super::repository::Repository;
use super::request::Request;
use super::submodule;
use crate::apply::{DraftResult, Drafted, refusal};
use crate::changes::Changes;
use crate::git::describe::{actions, other_work, summary};
use crate::git::history::History;
use crate::git::mirror::{self, restore};
use crate::git::net::net_changes;
use crate::model::{Area, GitChange, GitChoice, GitKey, Notice, NoticeKind, PathNoteKind, RelPath};
use crate::plan::renamed_paths;

/// What the work that is taken back did to the whole `.git`.
#[derive(Clone, Copy)]
pub enum Case<'a> {
    /// A call removed the repository with this identity.
    RemovedByCall(u64),
    /// An undo or a revert put it back, by these steps.
    PutBack(&'a Area),
    /// A revert removed it again, by these steps.
    RemovedAgain(&'a Area),
}

impl<'a> Case<'a> {
    /// The case that a history shows, unless the repository has been there throughout.
    pub fn of(history: &'a History) -> Option<Self> {
        if let Some(identity) = history.removed {
            return Some(Self::RemovedByCall(identity));
        }
        let mut chosen = history.chosen.iter();
        let last = chosen.rfind(|change| change.key() == GitKey::Repository)?;
        let steps = last.removed.first()?;
        Some(match last.after {
            Some(_) => Self::PutBack(steps),
            None => Self::RemovedAgain(steps),
        })
    }
}

pub fn plan(
    request: Request,
    top: &RelPath,
    history: &History,
    case: Case,
    changes: &mut Changes,
) -> DraftResult<()> {
    let location = request.location;
    let (worktree, path) = (top.under(&location.root), top.join(b".git"));
    let has_mirror = |identity| request.log.state().git.kept.contains(&identity);
    let submodule_data = match case {
        Case::RemovedByCall(identity) => {
            submodule::find_data(location.disk(), &worktree, identity)?
        }
        _ => None,
    };
    // A `.git` that went along with its folder comes back with that. It only seemed gone, as when a
    // plain `mv` cuts a submodule off from its data.
    let files = request.files.iter().map(|reversal| &reversal.change);
    if renamed_paths(files).contains(&path) {
        name_earlier_work(top, history, changes);
        return Ok(());
    }
    if request.choice != Some(GitChoice::Undo) {
        let is_mirrored = matches!(case, Case::RemovedByCall(identity) if has_mirror(identity));
        if is_mirrored || submodule_data.is_some() {
            let message = format!(
                "the agent removed {path}, which comes back only if you choose to undo git too"
            );
            let notice = Notice::git_stays(request.choice, message);
            changes.notices.push(notice);
            let work = other_work(top, vec!["removed the repository".into()]);
            changes.git_left.push(work);
        }
        return Ok(());
    }

    let drafted = match case {
        Case::RemovedByCall(identity) if has_mirror(identity) => {
            let mirror = mirror::folder(&location.folder, identity);
            let rewritten = earlier_work(request, top, &mirror, history, changes)?;
            let times_back = &history.undo_redo_pairs;
            restore::from_mirror(location, &worktree, &mirror, rewritten, times_back)?
        }
        Case::RemovedByCall(_) => {
            let data = submodule_data.ok_or_else(|| refusal(restore::GONE))?;
            name_earlier_work(top, history, changes);
            submodule::link(location, &worktree, &data)?
        }
        Case::PutBack(steps) | Case::RemovedAgain(steps) => {
            restore::opposite_of(location, &worktree, steps)?
        }
    };
    if restore::is_worked_in(location, &worktree, request.histories)? {
        let text = "the repository that is here now has been worked in since";
        changes.add_git_conflict(top, PathNoteKind::ChangedSince, text.into());
        if !request.overwrites(PathNoteKind::ChangedSince) {
            return Ok(());
        }
    }

    let comes_back = !matches!(case, Case::PutBack(_));
    let written = GitChange::of_repository(comes_back);
    let taken_back = GitChange::of_repository(!comes_back);
    // An undo names the work that it takes back, and a redo the work that it writes again.
    let named = [if request.is_redo {
        written.clone()
    } else {
        taken_back
    }];
    let work = summary(top, &actions(&net_changes(&named)));
    changes.git_work.extend(work);
    let removed = vec![drafted.area.clone()];
    let written = GitChange { removed, ..written };
    changes.applied.git.push((top.clone(), vec![written]));
    let mut steps = drafted.area.steps.iter();
    if steps.any(|step| step.path.as_bytes() == b".git" && step.new.is_absent()) {
        changes
            .removed_repositories
            .push(path.under(&location.root));
    }
    changes.areas.push(drafted);
    changes.whole_repositories.push(path.under(&location.root));
    Ok(())
}

/// Drafts the steps that take back what the calls did in the repository before they removed it.
/// The mirror is from just before the removal, so it has that work in it.
fn earlier_work(
    request: Request,
    top: &RelPath,
    mirror: &Path,
    history: &History,
    changes: &mut Changes,
) -> DraftResult<Option<Drafted>> {
    let location = request.location;
    // In a linked worktree or a submodule, `.git` is only a file that names the real folder.
    let stat = location.disk().stat(&mirror.join(".git"))?;
    if stat.is_some_and(|stat| stat.is_folder())
        && let Some(repository) = Repository::read(request, top, mirror.to_owned(), history)?
    {
        let writes = draft(request, &repository, history)?;
        changes.notices.extend(writes.notices);
        writes.given_back.add_to(request, changes);
        super::name_staying(top, writes.staying, changes);
        return Ok(writes.areas.into_iter().next());
    }
    name_earlier_work(top, history, changes);
    Ok(None)
}

/// Says that what the calls did in a repository before they removed it stays.
fn name_earlier_work(top: &RelPath, history: &History, changes: &mut Changes) {
    if !history.chosen.is_empty() {
        let message = format!("what the agent did in {top} before it removed that stays in git");
        let notice = Notice::new(NoticeKind::GitKept, message);
        changes.notices.push(notice);
    }
}
