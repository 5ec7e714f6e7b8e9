//! Looking at each repository, and logging what has changed in it as a call's or the person's.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::disk::counts_dirtied_pages;
use crate::error::Result;
use crate::git::{self, Layout, Part};
use crate::log::event::{Body, Explanation, GitSeen, GitState};
use crate::log::{OpenCall, State};
use crate::model::{GitChange, GitKey, Nanos, RelPath, path_to_text};
use crate::transaction::Transaction;

/// Git has written a lock file's data at most this long before it renames the file.
const WRITTEN_WITHIN: Duration = Duration::from_millis(100);

/// The call that the changes found now belong to. One that declares its paths does not run git.
pub fn claimant(state: &State) -> Option<OpenCall> {
    let calls = state.calls.open.iter().chain(&state.calls.uncaptured);
    let able = calls.filter(|call| call.begin.paths.is_none() && !state.git.has_written);
    able.max_by_key(|call| (call.begin.runs_git, call.begin.turn, call.seq()))
        .cloned()
}

pub fn observe(transaction: &mut Transaction, claimant: Option<&OpenCall>) -> Result<()> {
    let state = transaction.state();
    // Until the first snapshot is whole, every call declares its paths, and so runs no git.
    if !state.has_whole_baseline() || state.disabled.is_some() {
        return Ok(());
    }
    let mut tops = transaction.reader().scanner.repository_tops();
    tops.extend(state.git.repositories.keys().cloned());
    let location = transaction.location();
    transaction
        .recorder()
        .git_cache
        .load_once(location.disk(), &location.folder);
    let mut shared_folders = HashSet::new();
    let mut worktrees = Vec::new();
    for top in tops {
        let layout = match Layout::find(
            location.disk(),
            &git::worktree_of(transaction.location(), transaction.log(), &top),
        ) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => continue,
            layout => layout?,
        };
        let is_first = layout
            .as_ref()
            .is_none_or(|layout| shared_folders.insert(layout.shared.clone()));
        worktrees.push(Worktree {
            top,
            layout,
            is_first,
        });
    }
    worktrees.sort_by_key(|worktree| worktree.is_first);
    let mut taken = Taken::new();
    for worktree in &worktrees {
        observe_one(transaction, worktree, &mut taken, claimant)?;
    }
    transaction
        .recorder()
        .git_cache
        .save(location.disk(), &location.folder);
    Ok(())
}

struct Worktree {
    top: RelPath,
    /// `None` if it is gone.
    layout: Option<Layout>,
    /// Of the worktrees of one repository, the first answers for all that they share. Each other
    /// one answers for the branches that it has had checked out.
    is_first: bool,
}

/// Those branches, by their repository's folder and their name, each with its worktree's name.
type Taken = HashMap<(PathBuf, String), String>;

fn share_out(
    transaction: &Transaction,
    layout: &Layout,
    is_first: bool,
    taken: &mut Taken,
    changes: &mut Vec<GitChange>,
) -> Result<()> {
    let branch = |change: &GitChange| (layout.shared.clone(), change.key.clone());
    if !is_first {
        layout.drop_shared_changes(transaction.location().disk(), changes)?;
        let name = path_to_text(layout.own.file_name().unwrap_or_default());
        let refs = changes
            .iter()
            .filter(|change| matches!(change.key(), GitKey::Ref(_)));
        taken.extend(refs.map(|change| (branch(change), name.clone())));
    } else if !taken.is_empty() {
        for change in changes {
            change.elsewhere = taken
                .get(&branch(change))
                .cloned()
                .or(change.elsewhere.take());
        }
    }
    Ok(())
}

fn observe_one(
    transaction: &mut Transaction,
    worktree: &Worktree,
    taken: &mut Taken,
    claimant: Option<&OpenCall>,
) -> Result<()> {
    let (top, layout) = (worktree.top.clone(), worktree.layout.as_ref());
    let known = transaction.state().git.repositories.get(&top).copied();
    let identity = layout.map(|layout| layout.identity);
    let same = known.filter(|known| Some(known.identity) == identity);
    let removed = known.filter(|_| same.is_none()).map(|known| known.identity);
    let mut seen = GitSeen {
        repository: top,
        removed,
        kept: removed.is_some_and(|identity| transaction.state().git.kept.contains(&identity)),
        ..GitSeen::default()
    };
    if let Some(layout) = layout {
        let mut state = same.unwrap_or(GitState {
            identity: layout.identity,
            tables: [None; 3],
        });
        for part in Part::ALL {
            update_part(transaction, layout, part, &mut state, &mut seen)?;
        }
        if !seen.changes.is_empty() {
            git::explain(transaction.location().disk(), layout, &mut seen.changes)?;
            share_out(
                transaction,
                layout,
                worktree.is_first,
                taken,
                &mut seen.changes,
            )?;
        }
        seen.state = Some(state);
    }
    if seen.state == known {
        return Ok(());
    }
    if removed.is_some() {
        seen.at = transaction.now();
    }
    if let Some(call) = claimant.filter(|_| removed.is_some() || !seen.changes.is_empty()) {
        seen.turn = Some(call.begin.turn);
        seen.call = Some(call.seq());
        seen.in_doubt =
            !call.begin.runs_git && (call.begin.builds || was_quiet(transaction, seen.at.nanos()));
    }
    seen.pack = transaction.store_mut().finish_batch(false)?;
    transaction.append(Body::Git(seen))?;
    Ok(())
}

fn update_part(
    transaction: &mut Transaction,
    layout: &Layout,
    part: Part,
    state: &mut GitState,
    seen: &mut GitSeen,
) -> Result<()> {
    let disk = transaction.location().disk();
    let known = &mut state.tables[part as usize];
    let key = format!("{part:?} {}", seen.repository);
    if transaction
        .recorder()
        .git_cache
        .confirms(disk, &key, *known)
    {
        return Ok(());
    }
    let read_at = disk.file_clock();
    let Some(git::Reading { table, watch }) = git::read(disk, layout, part)? else {
        return Ok(());
    };
    let name = table.name();
    if *known != Some(name) {
        seen.at = seen.at.max(watch.changed_at.micros());
        match table.store(transaction.store(), *known)? {
            Some(changes) => seen.changes.extend(changes),
            None if known.is_some() => {
                let reason = "the store lost its record of git's state".into();
                transaction.append(Body::Failed(Explanation { reason }))?;
            }
            None => {}
        }
        *known = Some(name);
    }
    transaction
        .recorder()
        .git_cache
        .remember(key, watch, name, read_at);
    Ok(())
}

/// Whether the agent's processes are known to have written no file around this time.
fn was_quiet(transaction: &Transaction, at: Nanos) -> bool {
    transaction.reader().monitor.catch_up();
    let writing = transaction
        .reader()
        .monitor
        .writing_between(at - WRITTEN_WITHIN, at + WRITTEN_WITHIN);
    writing.is_some_and(|writing| !writing.all.dirtied && !writing.all.hidden)
        && counts_dirtied_pages(&transaction.location().root)
}

/// Stores each repository's state once more, which mends the tables that are still current.
pub fn store_again(transaction: &Transaction) -> Result<()> {
    let disk = transaction.location().disk();
    for top in transaction.state().git.repositories.keys() {
        let Some(layout) = Layout::find(
            disk,
            &git::worktree_of(transaction.location(), transaction.log(), top),
        )?
        else {
            continue;
        };
        for part in Part::ALL {
            if let Some(reading) = git::read(disk, &layout, part)? {
                reading.table.store(transaction.store(), None)?;
            }
        }
    }
    Ok(())
}
