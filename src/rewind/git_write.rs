//! Preparing the writes that take one repository back.

use std::path::PathBuf;

use crate::apply::{AreaDraft, Drafted};
use crate::disk::GitFacts;
use crate::error::{Error, ErrorKind, Result};
use crate::git::Histories;
use crate::git::{self, History, Layout, Values, Watch, mirror, short_name, worktree};
use crate::model::{
    GitChange, GitKey, Move, Notice, NoticeKind, RelPath, branch_of, path_from_text,
};
use crate::transaction::Transaction;

/// A repository as it is now.
pub struct Repository {
    pub worktree: PathBuf,
    /// The part of the worktree that the session records.
    pub subfolder: RelPath,
    pub layout: Layout,
    pub now: Values,
    /// The files that those values come from.
    pub watches: Vec<Watch>,
    pub is_readable: bool,
}

#[derive(Default)]
pub struct Writes {
    pub changes: Vec<GitChange>,
    pub areas: Vec<Drafted>,
    /// What has changed since, and would be overwritten.
    pub clashes: Vec<String>,
    pub notices: Vec<Notice>,
    /// The objects that must exist.
    objects: Vec<gix::ObjectId>,
}

/// An error of the kind `InvalidInput` says why the repository cannot be taken back.
pub fn prepare(
    transaction: &Transaction,
    repository: &Repository,
    history: &History,
    histories: &Histories,
) -> Result<Writes> {
    let location = transaction.location();
    let (disk, layout) = (location.disk(), &repository.layout);
    if !repository.is_readable {
        return Err(Error::invalid("a part of it cannot be read"));
    }
    let other_heads = layout.other_heads(disk)?;
    let reversed = git::reverse(history, &repository.now, &other_heads);
    if let Some(refusal) = reversed.refusal {
        return Err(Error::invalid(refusal));
    }
    if reaches_outside(repository, &reversed.changes) {
        return Err(Error::invalid(
            "files outside the workspace would have to go back with it",
        ));
    }
    let mut writes = Writes {
        clashes: reversed.clashes,
        ..Writes::default()
    };
    let mut detached_heads = Vec::new();
    for mut change in reversed.changes {
        // What is taken back and then brought back is told as it first happened.
        let earlier = history
            .chosen
            .iter()
            .filter(|earlier| earlier.key == change.key);
        if change.key() == GitKey::Head || change.key.starts_with(GitKey::BRANCHES) {
            change.how = earlier
                .flat_map(|earlier| earlier.how.iter().copied())
                .collect::<Vec<Move>>();
        }
        if let GitKey::Worktree(name) = change.key() {
            detached_heads.extend(
                other_heads
                    .get(name)
                    .filter(|head| branch_of(head).is_none())
                    .cloned(),
            );
            add_worktree(transaction, layout, history, histories, change, &mut writes)?;
        } else {
            writes.changes.push(change);
        }
    }
    if writes.changes.is_empty() {
        return Ok(writes);
    }

    let mut draft = AreaDraft::new(disk, &location.root, &layout.shared);
    let objects = disk.git(&repository.worktree);
    if let Some(objects) = &objects {
        writes.objects.extend(git::objects_needed(&writes.changes));
        let missing = objects.missing(&writes.objects);
        if let Some(id) = missing.first() {
            let mirror = mirror::folder(&location.folder, layout.identity);
            if !disk
                .git(&mirror)
                .is_some_and(|kept| kept.missing(&missing).is_empty())
            {
                return Err(Error::invalid(format!("git no longer has the object {id}")));
            }
            let is_gone = |path: &RelPath| {
                mirror::holds_objects(path)
                    && matches!(disk.stat(&path.under(&layout.shared)), Ok(None))
            };
            draft.copy_from(
                &mirror.join(".git"),
                &RelPath::ROOT.join(b"objects"),
                is_gone,
            )?;
        }
        writes
            .notices
            .extend(remote_notices(objects, repository, &writes.changes));
    }
    let commit_of = |id: &str| {
        objects
            .as_ref()
            .map_or(Some(id.into()), |objects| objects.commit_of(id))
    };

    git::rewrite(
        &mut draft,
        layout,
        &repository.now,
        &writes.changes,
        &detached_heads,
        &commit_of,
    )?;
    writes.areas.insert(0, draft.finish()?);
    if !repository
        .watches
        .iter()
        .all(|watch| watch.is_unchanged(disk))
    {
        let message =
            "git changed the repository while it was being read, so nothing was done; try again";
        return Err(Error::new(ErrorKind::Stale, message));
    }
    Ok(writes)
}

fn reaches_outside(repository: &Repository, changes: &[GitChange]) -> bool {
    let inside = format!("{}/", repository.subfolder);
    let is_outside = |change: &GitChange| match change.key() {
        GitKey::Staged(path) => !path.starts_with(&inside),
        // Stashing rewrites files anywhere in the worktree.
        key => key == GitKey::Stash,
    };
    !repository.subfolder.is_root() && changes.iter().any(is_outside)
}

fn add_worktree(
    transaction: &Transaction,
    layout: &Layout,
    history: &History,
    histories: &Histories,
    mut change: GitChange,
    writes: &mut Writes,
) -> Result<()> {
    let location = transaction.location();
    let (disk, root) = (location.disk(), &location.root);
    let mut earlier = history
        .chosen
        .iter()
        .filter(|earlier| earlier.key == change.key);
    let areas = match (change.key(), &change.before, &change.after) {
        (GitKey::Worktree(name), Some(top), None) => {
            let place = path_from_text(top)?;
            // The log alone must not be able to name a folder for removal.
            let data = layout.shared.join("worktrees").join(path_from_text(name)?);
            let leads_back = Layout::find(disk, &place)?.is_some_and(|found| found.own == data);
            if !leads_back && disk.stat(&place)?.is_some() {
                return Err(Error::invalid(format!("{top} is no longer its worktree")));
            }
            let folder = worktree::outermost_folder(disk, &place, histories.since);
            let (areas, times) = worktree::removal(disk, root, layout, name, folder)?;
            if !times.into_iter().all(|time| histories.is_busy_at(time)) {
                writes
                    .clashes
                    .push(format!("the worktree {top} has been worked in since"));
            }
            change.removed = areas.iter().map(|drafted| drafted.area.clone()).collect();
            areas
        }
        (_, None, Some(_))
            if let Some(earlier) = earlier.rfind(|earlier| !earlier.removed.is_empty()) =>
        {
            let hash = layout.object_hash(disk)?;
            writes.objects.extend(worktree::objects_needed(
                transaction.store(),
                hash,
                &earlier.removed,
            )?);
            worktree::restoration(disk, root, &earlier.removed)?
        }
        (_, None, Some(_))
            if histories
                .saved_targets
                .iter()
                .any(|target| target.under(location.top()) == layout.shared.join("worktrees")) =>
        {
            // It comes back with the other saved targets.
            return Ok(());
        }
        (_, _, top) => {
            let message = format!(
                "the worktree {} cannot be put back, since its files were not recorded",
                top.as_deref().unwrap_or_default()
            );
            writes
                .notices
                .push(Notice::new(NoticeKind::GitKept, message));
            return Ok(());
        }
    };
    for area in &areas {
        if !area.has_its_versions(transaction.store())? {
            return Err(Error::invalid(
                "a stored file of a worktree is missing or damaged",
            ));
        }
    }
    writes.areas.extend(areas);
    writes.changes.push(change);
    Ok(())
}

fn remote_notices(
    objects: &GitFacts,
    repository: &Repository,
    changes: &[GitChange],
) -> Vec<Notice> {
    let is_branch = |key: &str| key.starts_with(GitKey::BRANCHES);
    let branches: Vec<&GitChange> = changes
        .iter()
        .filter(|change| is_branch(&change.key))
        .collect();
    let is_untouched =
        |key: &String| is_branch(key) && !branches.iter().any(|change| change.key == *key);
    let mut notices = Vec::new();
    for change in &branches {
        let Some(tip) = &change.before else { continue };
        // A branch that goes takes only those commits with it that no other has.
        let staying: Vec<&String> = if let Some(after) = &change.after {
            vec![after]
        } else {
            let untouched = repository
                .now
                .iter()
                .filter(|(key, _)| is_untouched(key))
                .map(|(_, id)| id);
            untouched
                .chain(branches.iter().filter_map(|other| other.after.as_ref()))
                .collect()
        };
        if objects.is_any_on_a_remote(tip, &staying) {
            let message = format!(
                "commits that {} loses are on a remote too, and stay there",
                short_name(&change.key)
            );
            notices.push(Notice::new(NoticeKind::OnRemote, message));
        }
    }
    notices
}
