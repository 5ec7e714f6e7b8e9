//! An operation's part in each workspace, and how the parts make one whole.

use std::collections::HashSet;
use std::path::Path;

use super::choose::{Operation, Record};
use super::keep::Keep;
use super::{left, plan};
use crate::changes::{Changes, Conflicts};
use crate::error::Result;
use crate::git::{Layout, added_worktrees, worktree_of};
use crate::home::Location;
use crate::log::Stayed;
use crate::log::event::JobRecord;
use crate::model::{EventSeq, GitChoice, GitKey, Joint, PathNoteKind, path_to_text};
use crate::plan::OnConflict;
use crate::protocol::call::Job;
use crate::protocol::rewind::{Choices, ConflictChoices, Outcome};
use crate::record::jobs;
use crate::transaction::Transaction;

type Choose<'t> = dyn Fn(&mut Transaction) -> Result<Option<Operation>> + 't;

/// What an operation does in one workspace. Each stage fills in more of it.
pub struct Part<'t, 'a> {
    pub transaction: &'t mut Transaction<'a>,
    pub operation: Operation,
    /// The log's next event when the operation was chosen.
    pub chosen_at: EventSeq,
    pub choose_again: Box<Choose<'t>>,
    /// The request's, with those of its paths that lie here.
    pub choices: Choices,
    pub keep: Keep,
    pub changes: Changes,
    pub outcome: Outcome,
}

impl<'a> Part<'_, 'a> {
    pub fn location(&self) -> &'a Location {
        self.transaction.location()
    }

    /// Plans its writes. The jobs in `stopping` are about to end.
    pub fn plan(&mut self, stopping: &[JobRecord]) -> Result<Changes> {
        let root = &self.location().root;
        let (operation, choices) = (&self.operation, &self.choices);
        let planned = plan::plan(self.transaction, operation, choices, &self.keep, stopping);
        planned.map_err(|error| error.in_workspace(root))
    }

    /// What becomes of git if the request does not say. A redo takes no such choice.
    pub fn default_git(&self) -> Option<GitChoice> {
        if self.operation.is_redo() {
            self.operation.git_choice
        } else {
            self.transaction.settings().git
        }
    }

    /// The plan that a preview shows before the choice about git is made.
    pub fn plan_before_git_choice(&mut self, stopping: &[JobRecord]) -> Result<Changes> {
        let chosen = self.operation.git_choice;
        self.operation.git_choice = self.default_git();
        let planned = self.plan(stopping);
        self.operation.git_choice = chosen;
        planned
    }

    /// Drops the conflicts at the paths that these jobs have written since the operation was chosen.
    /// Returns whether they have written any.
    pub fn forgive_writes_of(&mut self, stopping: &[JobRecord]) -> Result<bool> {
        let written = jobs::written_since(self.transaction.reader(), stopping, self.chosen_at)?;
        self.changes.conflicts.retain(|conflict| {
            conflict.kind != PathNoteKind::ChangedSince || !written.contains(&conflict.path)
        });
        self.changes
            .clashes
            .retain(|clash| !written.contains(&clash.path));
        Ok(!written.is_empty())
    }
}

/// The jobs to stop that may still be running. Several parts may know the same one.
pub fn running_jobs(parts: &[Part]) -> Vec<Job> {
    let mut running = Vec::new();
    for part in parts {
        for job in jobs::running(part.transaction.state(), part.operation.jobs_to_stop()) {
            if !running.contains(&job) {
                running.push(job);
            }
        }
    }
    for part in parts {
        for job in &mut running {
            jobs::add_command(part.transaction.reader(), job);
        }
    }
    running
}

/// Leaves each change to a ref, the stash or a setting with the first part that has it, since all worktrees of
/// a repository see those. The first part may remove the others' worktrees, so it learns when the
/// agent wrote there.
pub fn share_out_git(parts: &mut [Part]) -> Result<()> {
    let [first, others @ ..] = parts else {
        return Ok(());
    };
    if others.is_empty() {
        return Ok(());
    }
    let busy = others.iter().flat_map(|other| &other.operation.git.busy);
    first.operation.git.busy.extend(busy.cloned());
    let histories = first.operation.git.by_repository.values();
    let added = added_worktrees(histories.flat_map(|history| &history.chosen));
    let mut taken = HashSet::new();
    for part in parts {
        let location = part.location();
        let mut own = Vec::new();
        for (top, history) in &mut part.operation.git.by_repository {
            let worktree = worktree_of(location, part.transaction.log(), top);
            let Some(Layout { shared, .. }) = Layout::find(location.disk(), &worktree)? else {
                continue;
            };
            // An added worktree's index goes or stays with it. Without the commits, which the first
            // part tells of, its changes would pass for staging.
            if added.contains(&location.root) {
                history
                    .chosen
                    .retain(|change| !matches!(change.key(), GitKey::Staged(_)));
            }
            history.chosen.retain(|change| {
                let (GitKey::Ref(_)
                | GitKey::Stash
                | GitKey::Worktree(_)
                | GitKey::Config(_)
                | GitKey::Hashed(_)) = change.key()
                else {
                    return true;
                };
                let name = (shared.clone(), change.key.clone());
                own.push(name.clone());
                !taken.contains(&name)
            });
        }
        taken.extend(own);
    }
    Ok(())
}

/// Whether the first part removes the worktree at `root`. That goes whole and comes back whole, so
/// its own part must not be carried out.
fn is_removed(parts: &[Part], root: &Path) -> bool {
    parts.first().is_some_and(|first| {
        let mut added = first.changes.added_worktrees.iter();
        first.operation.git_choice == Some(GitChoice::Undo)
            && root != first.location().root
            && added.any(|folder| root.starts_with(folder))
    })
}

/// Drops the parts in the worktrees that are removed.
pub fn drop_removed(parts: &mut Vec<Part>) {
    let roots = parts.iter().map(|part| &part.location().root);
    let removed: Vec<_> = roots.filter(|root| is_removed(parts, root)).collect();
    parts.retain(|part| !removed.contains(&&part.location().root));
}

/// The choices that would settle the conflicts of all the parts. Returns `None` if `given` does.
pub fn open_choices(parts: &[Part], given: OnConflict) -> Option<ConflictChoices> {
    let staying = parts
        .iter()
        .filter(|part| !is_removed(parts, &part.location().root));
    Conflicts::of(staying.map(|part| &part.changes)).choices(given)
}

/// Drops the notes that call a place unrecorded, where another part has recorded it.
pub fn drop_covered_notes(parts: &mut [Part]) {
    let roots: Vec<_> = parts.iter().map(|part| &part.location().root).collect();
    for part in parts {
        let own = &part.location().root;
        part.changes.unprotected.retain(|note| {
            let is_root_of_other = |root: &&_| *root != own && own.join(&note.path) == **root;
            let is_unseen = matches!(note.kind, PathNoteKind::Outside | PathNoteKind::Ignored);
            !(is_unseen && roots.iter().any(is_root_of_other))
        });
    }
}

/// Has the first part's event tell what stays in all of them, since its model is the one to hear.
pub fn gather_what_stays(parts: &mut [Part]) {
    let Some((first, others)) = parts.split_first_mut() else {
        return;
    };
    let location = first.location();
    let Record::Undo(whole) = &mut first.operation.record else {
        return;
    };
    for other in others {
        let Record::Undo(rewind) = &other.operation.record else {
            continue;
        };
        let shown = |path: &String| location.shown_from(&other.location().root, path);
        let written: HashSet<_> = other
            .outcome
            .files
            .iter()
            .map(|file| shown(&file.path))
            .collect();
        whole.stayed.paths.retain(|path| !written.contains(path));
        let Stayed {
            git,
            paths,
            packages,
            ..
        } = &rewind.stayed;
        let lists = [
            (git, &mut whole.stayed.git),
            (paths, &mut whole.stayed.paths),
            (packages, &mut whole.stayed.packages),
        ];
        for (items, list) in lists {
            for item in items {
                left::add_once(list, shown(item));
            }
        }
    }
}

/// What ties the parts together, if there are several.
pub fn joint_of(parts: &[Part]) -> Option<Joint> {
    let [first, _, ..] = parts else {
        return None;
    };
    let next_seq = first.transaction.state().next_seq;
    let nonce = first.location().disk().now().bits();
    let roots = parts.iter().map(|part| path_to_text(&part.location().root));
    Some(Joint {
        id: format!("{next_seq}-{nonce:x}"),
        roots: roots.collect(),
    })
}

/// One outcome for all the parts, as the session at `own` shows it.
pub fn merge_outcomes(own: &Location, mut outcomes: Vec<(&Path, Outcome)>) -> Outcome {
    outcomes.sort_by_key(|(root, _)| *root != own.root);
    let mut outcomes = outcomes.into_iter().map(|(root, mut outcome)| {
        show_from(own, root, &mut outcome);
        (root, outcome)
    });
    let mut whole = outcomes.next().unwrap_or((&own.root, Outcome::default())).1;
    for (root, part) in outcomes {
        whole.files.extend(part.files);
        whole.folders.extend(part.folders);
        whole.moved.extend(part.moved);
        whole.outside.extend(part.outside);
        whole.git.extend(part.git);
        whole.left.extend(part.left);
        whole.earlier_work.extend(part.earlier_work);
        whole.conflicts.extend(part.conflicts);
        whole.clashes.extend(part.clashes);
        whole.unprotected.extend(part.unprotected);
        let mut notices = part.notices;
        notices.retain(|notice| !whole.notices.contains(notice));
        whole.warn(notices.iter().map(|notice| notice.in_root(root)));
    }
    whole
}

/// Rewrites the paths in an outcome of the workspace at `root`.
fn show_from(own: &Location, root: &Path, outcome: &mut Outcome) {
    if root == own.root {
        return;
    }
    let changes = [
        &mut outcome.files,
        &mut outcome.folders,
        &mut outcome.outside,
        &mut outcome.left,
    ];
    let notes = [&mut outcome.conflicts, &mut outcome.unprotected];
    let paths = (changes.into_iter().flatten().map(|change| &mut change.path))
        .chain(notes.into_iter().flatten().map(|note| &mut note.path))
        .chain(&mut outcome.earlier_work)
        .chain(outcome.clashes.iter_mut().map(|clash| &mut clash.path))
        .chain(
            outcome
                .moved
                .iter_mut()
                .flat_map(|it| it.written.iter_mut().chain([&mut it.from, &mut it.to])),
        )
        .chain(outcome.git.iter_mut().map(|work| &mut work.path));
    for path in paths {
        *path = own.shown_from(root, path);
    }
}
