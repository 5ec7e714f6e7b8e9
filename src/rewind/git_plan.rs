//! What an undo, a redo or a revert does about git: go on, stop and ask, or take that back too.

use std::collections::HashSet;
use std::path::PathBuf;

use super::git_write::{self, Repository};
use crate::apply::Drafted;
use crate::error::{Error, ErrorKind, Result};
use crate::git::{self, GitAction, History, Layout, Part, Values, actions, mirror, worktree};
use crate::git::{Histories, summary};
use crate::model::{
    GitChange, GitChoice, GitKey, Notice, NoticeKind, PathNoteKind, Reason, RelPath, path_from_text,
};
use crate::plan::{OnConflict, Reversal};
use crate::protocol::rewind::GitWork;
use crate::record::git_keep;
use crate::record::git_record::worktree_of;
use crate::transaction::Transaction;

const GONE: &str = "the repository is gone, and its objects with it";

#[derive(Default)]
pub struct GitRequest {
    pub histories: Histories,
    pub choice: Option<GitChoice>,
    /// A redo has no choice about git, so keeping conflicts leaves git as it is.
    pub is_redo: bool,
}

#[derive(Default)]
pub struct GitPlan {
    pub areas: Vec<Drafted>,
    /// What those write, by repository.
    pub changes: Vec<(RelPath, Vec<GitChange>)>,
    /// The work that they take back.
    pub work: Vec<GitWork>,
    pub conflicts: Vec<(RelPath, Reason)>,
    /// A conflict stops the operation, whatever was chosen for conflicts.
    pub is_refused: bool,
    /// A conflict asks for a choice, and choosing to undo git would not be refused.
    pub can_be_undone: bool,
    /// The added worktrees. Each goes whole or stays whole, so the plan for the files leaves them.
    pub worktrees: Vec<PathBuf>,
    /// The `.git` of each repository that comes back whole.
    pub repositories: Vec<PathBuf>,
    pub notices: Vec<Notice>,
}

pub fn plan(
    transaction: &Transaction,
    request: &GitRequest,
    reversals: &[Reversal],
    on_conflict: OnConflict,
) -> Result<GitPlan> {
    let plan_with = |choice| plan_with(transaction, request, choice, reversals, on_conflict);
    let mut plan = plan_with(request.choice)?;
    let has = |plan: &GitPlan, kind| plan.conflicts.iter().any(|(_, reason)| reason.kind == kind);
    if has(&plan, PathNoteKind::Git) {
        // An error here may pass, and is reported if the person does choose to undo git.
        let trial = plan_with(Some(GitChoice::Undo));
        plan.can_be_undone = !trial.is_ok_and(|trial| has(&trial, PathNoteKind::GitBlocked));
    }
    Ok(plan)
}

fn plan_with(
    transaction: &Transaction,
    request: &GitRequest,
    choice: Option<GitChoice>,
    reversals: &[Reversal],
    on_conflict: OnConflict,
) -> Result<GitPlan> {
    let mut planner = Planner {
        transaction,
        request,
        choice,
        on_conflict,
        plan: GitPlan::default(),
    };
    // A repository sorts before the worktrees inside it.
    for (top, history) in &request.histories.by_repository {
        let place = top.under(&transaction.location().root);
        if !planner
            .plan
            .worktrees
            .iter()
            .any(|worktree| place.starts_with(worktree))
        {
            let has_files = reversals.iter().any(|reversal| {
                let change = &reversal.change;
                top.covers(&change.path)
                    && (change.before.is_recorded() || change.after.is_recorded())
            });
            planner.add(top, history, has_files)?;
        }
    }
    Ok(planner.plan)
}

struct Planner<'a> {
    transaction: &'a Transaction<'a>,
    request: &'a GitRequest,
    choice: Option<GitChoice>,
    on_conflict: OnConflict,
    plan: GitPlan,
}

impl Planner<'_> {
    fn add(&mut self, top: &RelPath, history: &History, has_files: bool) -> Result<()> {
        let choice = self.choice;
        if history.removed.is_some()
            || history
                .chosen
                .iter()
                .any(|change| change.key() == GitKey::Repository)
        {
            return self.add_whole(top, history);
        }
        let Some(repository) = read(
            self.transaction,
            top,
            worktree_of(self.transaction, top),
            history,
        )?
        else {
            if choice == Some(GitChoice::Undo) && !history.chosen.is_empty() {
                self.conflict(top, PathNoteKind::GitBlocked, GONE.into());
            }
            return Ok(());
        };
        let standing = history.standing(&repository.now);
        let actions = actions(&standing);
        self.note_worktrees(standing.values())?;
        let switch = history.switch_since(&repository.now);
        if let Some(switch) =
            switch.filter(|_| choice != Some(GitChoice::Keep) && (has_files || !actions.is_empty()))
        {
            self.conflict(
                top,
                PathNoteKind::GitBlocked,
                format!("{switch}; switch back first, or keep git as it is"),
            );
        } else if choice == Some(GitChoice::Undo) {
            self.take_back(top, history, &repository, &actions)?;
        } else if let Some(GitWork { path, did }) = summary(top, &actions) {
            let did = did.join(", ");
            let place = if top.is_root() { "git" } else { &path };
            if choice == Some(GitChoice::Keep) {
                let message = format!("this stays in {place}: the agent {did}");
                self.plan
                    .notices
                    .push(Notice::new(NoticeKind::GitKept, message));
            } else if actions.iter().all(|action| action.only_adds) {
                let message = format!(
                    "this stays in {place} unless you choose to undo git too: the agent {did}"
                );
                self.plan
                    .notices
                    .push(Notice::new(NoticeKind::GitStays, message));
            } else {
                let text =
                    format!("the agent {did}; choose whether to undo git too, or to keep it");
                self.conflict(top, PathNoteKind::Git, text);
            }
        }
        Ok(())
    }

    /// For a repository that the calls removed, or that turnback has put back.
    fn add_whole(&mut self, top: &RelPath, history: &History) -> Result<()> {
        let path = top.join(b".git");
        let kept = history
            .removed
            .filter(|identity| self.transaction.state().git.kept.contains(identity));
        if self.choice != Some(GitChoice::Undo) {
            let message = format!(
                "the agent removed {path}, which comes back only if you choose to undo git too"
            );
            let kind = if self.choice.is_none() {
                NoticeKind::GitStays
            } else {
                NoticeKind::GitKept
            };
            self.plan
                .notices
                .extend(kept.map(|_| Notice::new(kind, message)));
            return Ok(());
        }
        let (area, is_worked_in) = match self.draft_whole(top, history, kept) {
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                self.conflict(top, PathNoteKind::GitBlocked, error.to_string());
                return Ok(());
            }
            drafted => drafted?,
        };
        let text = "the repository that is here now has been worked in since";
        if is_worked_in && !self.conflict(top, PathNoteKind::ChangedSince, text.into()) {
            return Ok(());
        }
        let comes = history.removed.is_some()
            || history
                .chosen
                .last()
                .is_some_and(|last| last.after.is_none());
        let removed = vec![area.area.clone()];
        self.plan.changes.push((
            top.clone(),
            vec![GitChange {
                removed,
                ..GitChange::of_repository(comes)
            }],
        ));
        let told = [GitChange::of_repository(comes == self.request.is_redo)];
        self.plan
            .work
            .extend(summary(top, &actions(&git::net_changes(&told))));
        self.plan.areas.push(area);
        self.plan
            .repositories
            .push(path.under(&self.transaction.location().root));
        Ok(())
    }

    fn draft_whole(
        &mut self,
        top: &RelPath,
        history: &History,
        kept: Option<u64>,
    ) -> Result<(Drafted, bool)> {
        let (transaction, histories) = (self.transaction, &self.request.histories);
        let location = transaction.location();
        let worktree = top.under(&location.root);
        if history.removed.is_none()
            && let Some(area) = history
                .chosen
                .iter()
                .rev()
                .find_map(|change| change.removed.first())
        {
            return git_keep::reversal(transaction, &worktree, area, histories);
        }
        let mirror = mirror::folder(&location.folder, kept.ok_or_else(|| Error::invalid(GONE))?);
        // The mirror is from just before the removal, so the earlier changes must still be taken
        // out.
        let mut rewritten = None;
        let is_whole = location
            .disk()
            .stat(&mirror.join(".git"))?
            .is_some_and(|stat| stat.is_folder());
        if is_whole && let Some(repository) = read(transaction, top, mirror.clone(), history)? {
            let writes = git_write::prepare(transaction, &repository, history, histories)?;
            self.plan.notices.extend(writes.notices);
            rewritten = writes.areas.into_iter().next();
        } else if !history.chosen.is_empty() {
            let message =
                format!("what the agent did in {top} before it removed that stays in git");
            self.plan
                .notices
                .push(Notice::new(NoticeKind::GitKept, message));
        }
        git_keep::restoration(
            transaction,
            &worktree,
            &mirror,
            rewritten,
            history,
            histories,
        )
    }

    fn note_worktrees<'c>(&mut self, standing: impl Iterator<Item = &'c GitChange>) -> Result<()> {
        let disk = self.transaction.location().disk();
        for change in standing.filter(|change| matches!(change.key(), GitKey::Worktree(_))) {
            if let (None, Some(top)) = (&change.before, &change.after) {
                let top = path_from_text(top)?;
                let folder = worktree::outermost_folder(disk, &top, self.request.histories.since);
                self.plan.worktrees.push(folder.to_owned());
            }
        }
        Ok(())
    }

    /// Returns whether git may be written all the same.
    fn conflict(&mut self, top: &RelPath, kind: PathNoteKind, text: String) -> bool {
        self.plan
            .conflicts
            .push((top.join(b".git"), Reason::new(kind, text)));
        let overwrites = self.on_conflict == OnConflict::Overwrite && kind.can_be_overwritten();
        let keeps = self.on_conflict.keeps() && self.request.is_redo;
        self.plan.is_refused |= !overwrites && !keeps;
        overwrites
    }

    fn take_back(
        &mut self,
        top: &RelPath,
        history: &History,
        repository: &Repository,
        actions: &[GitAction],
    ) -> Result<()> {
        let writes = match git_write::prepare(
            self.transaction,
            repository,
            history,
            &self.request.histories,
        ) {
            Ok(writes) => writes,
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                self.conflict(top, PathNoteKind::GitBlocked, error.to_string());
                return Ok(());
            }
            Err(error) => return Err(error),
        };
        self.plan.notices.extend(writes.notices);
        if writes.changes.is_empty() {
            return Ok(());
        }
        let disk = self.transaction.location().disk();
        let conflict = if let Some(lock) = writes.areas.iter().find_map(|area| area.held_lock(disk))
        {
            Some((
                PathNoteKind::InUse,
                format!("git holds {}; try again when it is done", lock.display()),
            ))
        } else if !writes.clashes.is_empty() {
            Some((PathNoteKind::ChangedSince, writes.clashes.join(", ")))
        } else if history.in_doubt {
            Some((
                PathNoteKind::Doubt,
                "it may be your work: git changed during a call that seems not to have run it"
                    .into(),
            ))
        } else {
            None
        };
        if conflict.is_none_or(|(kind, text)| self.conflict(top, kind, text)) {
            // A redo tells what it brings back.
            let net = git::net_changes(&writes.changes);
            let actions = if self.request.is_redo {
                &git::actions(&net)
            } else {
                actions
            };
            self.plan.work.extend(summary(top, actions));
            self.plan.areas.extend(writes.areas);
            self.plan.changes.push((top.clone(), writes.changes));
        }
        Ok(())
    }
}

/// Returns `None` if there is no repository at `top`.
fn read(
    transaction: &Transaction,
    top: &RelPath,
    worktree: PathBuf,
    history: &History,
) -> Result<Option<Repository>> {
    let disk = transaction.location().disk();
    let Some(layout) = Layout::find(disk, &worktree)? else {
        return Ok(None);
    };
    let mut repository = Repository {
        subfolder: RelPath::within(&worktree, &top.under(&transaction.location().root))
            .unwrap_or_default(),
        worktree,
        layout,
        now: Values::new(),
        watches: Vec::new(),
        is_readable: true,
    };
    let keys: HashSet<&str> = history.chosen.iter().map(|change| &*change.key).collect();
    for part in Part::ALL {
        let is_needed = match part {
            Part::Own => true,
            Part::Shared => !keys.is_empty(),
            Part::Index => keys
                .iter()
                .any(|key| matches!(GitKey::parse(key), GitKey::Staged(_))),
        };
        if !is_needed {
            continue;
        }
        let Some(reading) = git::read(disk, &repository.layout, part)? else {
            repository.is_readable = false;
            continue;
        };
        repository.now.extend(
            reading
                .table
                .rows(|key| part != Part::Index || keys.contains(key)),
        );
        repository.watches.push(reading.watch);
    }
    Ok(Some(repository))
}
