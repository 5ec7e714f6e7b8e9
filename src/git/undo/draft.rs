//! Drafting the writes that take one repository back, and checking that they can be made.

use super::only_copy::GivenBack;
use super::repository::Repository;
use super::request::Request;
use super::reverse::reverse;
use super::rewrite::{objects_needed, rewrite};
use super::{only_copy, settings, worktree};
use crate::apply::{AreaDraft, DraftResult, Drafted, refusal};
use crate::disk::GitFacts;
use crate::error::{Error, ErrorKind};
use crate::git::history::History;
use crate::git::mirror;
use crate::git::names::short_name;
use crate::git::read::{Layout, object_hash, remote_tips};
use crate::home::Location;
use crate::model::{GitChange, GitKey, Notice, NoticeKind, RelPath, branch_of, path_from_text};

/// The writes in one repository, before any choice about conflicts is applied.
#[derive(Default)]
pub struct Writes {
    /// From the current values to the wanted ones.
    pub changes: Vec<GitChange>,
    /// The area of git's own folder, and then those of worktrees.
    pub areas: Vec<Drafted>,
    pub given_back: GivenBack,
    /// What has changed since, and would be overwritten.
    pub clashes: Vec<String>,
    pub notices: Vec<Notice>,
    /// The changes to settings that cannot be taken back, in words.
    pub staying: Vec<String>,
    /// The objects that must exist.
    objects: Vec<gix::ObjectId>,
}

pub fn draft(request: Request, repository: &Repository, history: &History) -> DraftResult<Writes> {
    let (location, layout) = (request.location, &repository.layout);
    let disk = location.disk();
    if !repository.is_readable {
        return Err(refusal("a part of it cannot be read"));
    }
    let other_heads = layout.other_heads(disk)?;
    let mut standing = history.standing(&repository.now);
    settings::leave_to_protection(request, layout, &mut standing);
    let staying = settings::set_aside(&repository.now, &mut standing);
    let mut reversed = reverse(history, standing.into_keys(), &repository.now, &other_heads);
    settings::keep_worktree_config_on(disk, repository, &mut reversed.changes)?;
    if let Some(why) = reversed.refusal {
        return Err(refusal(why));
    }
    if reaches_outside(repository, &reversed.changes) {
        return Err(refusal(
            "files outside the workspace would have to go back with it",
        ));
    }

    let mut writes = Writes {
        clashes: reversed.clashes,
        notices: settings::fetch_notices(&reversed.changes).collect(),
        staying,
        ..Writes::default()
    };
    let mut detached_heads = Vec::new();
    for mut change in reversed.changes {
        if change.key() == GitKey::Head || change.is_of_branch() {
            // With these moves, a redo can name the work as it first happened.
            let earlier = history.chosen_at(&change.key);
            change.how = earlier.flat_map(|earlier| earlier.how.clone()).collect();
        }
        if let GitKey::Worktree(name) = change.key() {
            let head = other_heads.get(name);
            detached_heads.extend(head.filter(|head| branch_of(head).is_none()).cloned());
            add_worktree(request, layout, history, change, &mut writes)?;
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
        writes.objects.extend(objects_needed(&writes.changes));
        let mut missing = objects.missing(&writes.objects);
        drop_promised(objects, repository, &writes.changes, &mut missing);
        bring_back_objects(location, repository, &missing, &mut draft)?;
        if missing.is_empty() {
            writes
                .changes
                .iter_mut()
                .for_each(|change| drop_pruned_entries(objects, change));
        }
        let remote = remote_tips(disk, layout)?;
        if !request.is_redo {
            writes.given_back = only_copy::give_back(
                request,
                repository,
                objects,
                &remote,
                &writes.changes,
                &detached_heads,
            )?;
        }
        let notices = remote_notices(objects, &remote, repository, &writes.changes);
        writes.notices.extend(notices);
    }
    let commit_of = |id: &str| match &objects {
        Some(objects) => objects.commit_of(id),
        None => Some(id.into()),
    };
    rewrite(
        &mut draft,
        layout,
        &repository.now,
        &writes.changes,
        &detached_heads,
        &commit_of,
    )?;
    writes.areas.insert(0, draft.finish()?.unlogged());

    let mut watches = repository.watches.iter();
    if !watches.all(|watch| watch.is_unchanged(disk)) {
        let message =
            "git changed the repository while it was being read, so nothing was done; try again";
        return Err(Error::new(ErrorKind::Stale, message).into());
    }
    Ok(writes)
}

/// Whether `changes` go with files that the session, which records only a subfolder, cannot write.
fn reaches_outside(repository: &Repository, changes: &[GitChange]) -> bool {
    let inside = format!("{}/", repository.subfolder);
    let is_outside = |change: &GitChange| match change.key() {
        GitKey::Staged(path) => !path.starts_with(&inside),
        // These go with files anywhere in the worktree.
        key => key == GitKey::Stash || key == GitKey::Sparse,
    };
    !repository.subfolder.is_root() && changes.iter().any(is_outside)
}

/// Takes out of `missing` the staged files that HEAD's commit will have too. A partial clone lacks
/// such an object until git needs it, and git then fetches it.
fn drop_promised(
    objects: &GitFacts,
    repository: &Repository,
    changes: &[GitChange],
    missing: &mut Vec<gix::ObjectId>,
) {
    let after = |key: &str| match changes.iter().find(|change| change.key == key) {
        Some(change) => change.after.as_deref(),
        None => repository.now.get(key).map(String::as_str),
    };
    let head = after(&GitKey::Head.text());
    let commit = head.and_then(|head| branch_of(head).map_or(Some(head), after));
    if let Some(commit) = commit.filter(|_| !missing.is_empty()) {
        let promised = objects.promised_by(commit);
        missing.retain(|id| !promised.contains(id));
    }
}

/// Takes out of a returning branch's reflog the entries whose commits git has pruned since.
fn drop_pruned_entries(objects: &GitFacts, change: &mut GitChange) {
    let is_whole = |entry: &&str| {
        let ids = entry
            .split(' ')
            .take(2)
            .flat_map(str::parse::<gix::ObjectId>);
        let ids: Vec<_> = ids.filter(|id| !id.is_null()).collect();
        objects.missing(&ids).is_empty()
    };
    if let Some(log) = &mut change.reflog {
        *log = log.split_inclusive('\n').filter(is_whole).collect();
    }
}

/// Copies from the mirror all objects that the repository has lost, if it needs any of them.
fn bring_back_objects(
    location: &Location,
    repository: &Repository,
    missing: &[gix::ObjectId],
    draft: &mut AreaDraft,
) -> DraftResult<()> {
    let Some(id) = missing.first() else {
        return Ok(());
    };
    let (disk, layout) = (location.disk(), &repository.layout);
    let mirror = mirror::folder(&location.folder, repository.identity);
    let kept = disk.git(&mirror);
    if !kept.is_some_and(|kept| kept.missing(missing).is_empty()) {
        return Err(refusal(format!("git no longer has the object {id}")));
    }
    let is_gone = |path: &RelPath| {
        mirror::holds_objects(path) && matches!(disk.stat(&path.under(&layout.shared)), Ok(None))
    };
    let objects = RelPath::ROOT.join(b"objects");
    draft.copy_from(&mirror.join(".git"), &objects, is_gone)?;
    Ok(())
}

/// Adds the writes for a change to a linked worktree, or a notice if there can be none.
fn add_worktree(
    request: Request,
    layout: &Layout,
    history: &History,
    mut change: GitChange,
    writes: &mut Writes,
) -> DraftResult<()> {
    let Request {
        location,
        histories,
        store,
        ..
    } = request;
    let (disk, root) = (location.disk(), &location.root);
    let all_data = layout.shared.join("worktrees");
    let removals = history
        .chosen_at(&change.key)
        .map(|earlier| &earlier.removed);
    let removed_by_turnback = removals.filter(|areas| !areas.is_empty()).last();
    let mut saved = histories.saved_targets.iter();

    let areas = match (change.key(), &change.before, &change.after) {
        (GitKey::Worktree(name), Some(top), None) => {
            let place = path_from_text(top)?;
            // The log alone must not be able to name a folder for removal.
            let data = all_data.join(path_from_text(name)?);
            let leads_back = Layout::find(disk, &place)?.is_some_and(|found| found.own == data);
            if !leads_back && disk.stat(&place)?.is_some() {
                return Err(refusal(format!("{top} is no longer its worktree")));
            }
            let folder = worktree::outermost_folder(disk, &place, histories.since);
            let (areas, times) = worktree::removal(request, layout, name, folder)?;
            if !times.into_iter().all(|time| histories.is_busy_at(time)) {
                let clash = format!("the worktree {top} has been worked in since");
                writes.clashes.push(clash);
            }
            change.removed = areas.iter().map(|drafted| drafted.area.clone()).collect();
            areas
        }
        (_, None, Some(_)) if let Some(removed) = removed_by_turnback => {
            let needed = worktree::objects_needed(store, object_hash(disk, layout)?, removed)?;
            writes.objects.extend(needed);
            worktree::restoration(disk, root, removed)?
        }
        // A call removed it under protection, so it comes back with the other saved targets.
        (_, None, Some(_)) if saved.any(|target| target.place(location.top()) == all_data) => {
            return Ok(());
        }
        (_, _, top) => {
            let message = format!(
                "the worktree {} cannot be put back, since its files were not recorded",
                top.as_deref().unwrap_or_default()
            );
            let notice = Notice::new(NoticeKind::GitKept, message);
            writes.notices.push(notice);
            return Ok(());
        }
    };
    for area in &areas {
        if !area.has_its_versions(store)? {
            return Err(refusal("a stored file of a worktree is missing or damaged"));
        }
    }
    writes.areas.extend(areas);
    writes.changes.push(change);
    Ok(())
}

/// A notice for each branch that loses commits which have been pushed.
fn remote_notices(
    objects: &GitFacts,
    remote: &[gix::ObjectId],
    repository: &Repository,
    changes: &[GitChange],
) -> Vec<Notice> {
    let is_branch = |key: &str| key.starts_with(GitKey::BRANCHES);
    let branches: Vec<_> = changes.iter().filter(|it| it.is_of_branch()).collect();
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
        if objects.is_any_on_a_remote(remote, tip, &staying) {
            let message = format!(
                "commits that {} loses are on a remote too, and stay there",
                short_name(&change.key)
            );
            notices.push(Notice::new(NoticeKind::OnRemote, message));
        }
    }
    notices
}
