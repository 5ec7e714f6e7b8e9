//! Looking at each repository, and finding what has changed in it since the log last told.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use super::borrow::copy_index_table;
use super::config::Key;
use super::read::branch_logs::StoredLogs;
use super::read::{
    Layout, Part, Reading, WatchCache, branch_logs, explain, read, unless_damaged, worktree_of,
};
use crate::disk::{Disk, process};
use crate::error::Result;
use crate::home::Location;
use crate::log::Log;
use crate::log::event::{GitSeen, GitState};

use crate::model::{GitChange, GitKey, Nanos, RelPath, branch_of, path_to_text};
use crate::store::Store;

/// What one look at all the repositories has found.
#[derive(Default)]
pub struct Found {
    /// Those that have changed. Whose changes these are is not decided yet.
    pub repositories: Vec<GitSeen>,
    /// The store no longer has some earlier state, so changes may be missing.
    pub has_lost_state: bool,
}

/// Looks at the repositories at `tops` and at those that the log knows. Their new states go into the
/// store's open batch.
pub fn observe(
    location: &Location,
    log: &Log,
    store: &Store,
    cache: &mut WatchCache,
    mut tops: BTreeSet<RelPath>,
) -> Result<Found> {
    let (disk, state) = (location.disk(), log.state());
    // Until the first snapshot is whole, every call declares its paths, and so runs no git.
    if !state.has_whole_baseline() || state.files.disabled.is_some() {
        return Ok(Found::default());
    }
    tops.extend(state.git.repositories.keys().cloned());
    cache.load_once(disk, &location.folder);
    let mut shared_folders = HashSet::new();
    let mut worktrees = Vec::new();
    for top in tops {
        let layout = match Layout::find(disk, &worktree_of(location, log, &top)) {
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
            moved_from: None,
        });
    }
    follow_renames(location, &state.git.repositories, &mut worktrees)?;
    worktrees.sort_by_key(|worktree| worktree.is_first);
    let mut look = Look {
        location,
        log,
        store,
        cache,
        branch_holders: HashMap::new(),
        found: Found::default(),
    };
    for worktree in &worktrees {
        look.at_worktree(worktree)?;
    }
    look.cache.save(disk, &location.folder);
    Ok(look.found)
}

struct Worktree {
    top: RelPath,
    /// `None` if it is gone.
    layout: Option<Layout>,
    /// Of the worktrees of one repository, the first answers for all that they share. Each other
    /// one answers for the branches that it has had checked out.
    is_first: bool,
    /// The top at which the log knows it, if it has been renamed since.
    moved_from: Option<RelPath>,
}

/// Joins each worktree that is gone to the new one that has its data, as after `mv a b`.
fn follow_renames(
    location: &Location,
    known: &BTreeMap<RelPath, GitState>,
    worktrees: &mut Vec<Worktree>,
) -> io::Result<()> {
    let mut gone = HashMap::new();
    for Worktree { top, layout, .. } in worktrees.iter() {
        if let (None, Some(state)) = (layout, known.get(top))
            && location.disk().stat(&top.under(&location.root))?.is_none()
        {
            gone.insert(state.marks[0].unwrap_or(state.identity), top.clone());
        }
    }
    let mut vacated = HashSet::new();
    for worktree in worktrees.iter_mut() {
        if let Some(layout) = &worktree.layout
            && layout.own == layout.shared
            && !known.contains_key(&worktree.top)
        {
            worktree.moved_from = gone.remove(&layout.identity);
            vacated.extend(worktree.moved_from.clone());
        }
    }
    worktrees.retain(|worktree| !vacated.contains(&worktree.top));
    Ok(())
}

/// One look at all the repositories, while it goes on.
struct Look<'a> {
    location: &'a Location,
    log: &'a Log,
    store: &'a Store,
    cache: &'a mut WatchCache,
    /// The name of the linked worktree that has moved a branch, by the repository's folder and the
    /// branch's name.
    branch_holders: HashMap<(PathBuf, String), String>,
    found: Found,
}

impl Look<'_> {
    fn at_worktree(&mut self, worktree: &Worktree) -> Result<()> {
        let ledger = &self.log.state().git;
        let layout = worktree.layout.as_ref();
        let known_top = worktree.moved_from.as_ref().unwrap_or(&worktree.top);
        let known = ledger.repositories.get(known_top).copied();
        let marks = layout.map(|layout| layout.marks(self.location.disk()));
        let marks = marks.transpose()?.unwrap_or_default();
        let same = known.filter(|known| {
            let [folder, file] = known.marks;
            marks[0] == folder.or(Some(known.identity)) || file.is_some() && marks[1] == file
        });
        let removed = known.filter(|_| same.is_none()).map(|known| known.identity);
        let mut seen = GitSeen {
            repository: worktree.top.clone(),
            removed,
            moved_from: worktree.moved_from.clone(),
            kept: removed.is_some_and(|identity| ledger.kept.contains(&identity)),
            ..GitSeen::default()
        };
        if let Some(layout) = layout {
            let mut state = same.unwrap_or(GitState {
                identity: layout.identity,
                marks,
                tables: [None; 4],
            });
            state.marks = marks;
            for part in Part::ALL {
                self.at_part(layout, part, &mut state, &mut seen)?;
            }
            branch_logs::attach(&mut seen.changes);
            if !seen.changes.is_empty() {
                add_context(self.location.disk(), layout, &mut seen.changes)?;
                let first_move = explain(self.location.disk(), layout, &mut seen.changes)?;
                seen.since = seen
                    .since
                    .into_iter()
                    .chain(first_move.map(Nanos::micros))
                    .min();
                self.share_out(layout, worktree.is_first, &mut seen.changes)?;
            }
            seen.state = Some(state);
        }
        if removed.is_some() {
            seen.at = self.location.disk().now().micros();
        }
        if removed.is_some() || seen.since.is_none() {
            seen.since = Some(seen.at);
        }
        if seen.state != known || seen.moved_from.is_some() {
            self.found.repositories.push(seen);
        }
        Ok(())
    }

    /// Reads one part unless the cache vouches for it, and adds its changes to `seen`.
    fn at_part(
        &mut self,
        layout: &Layout,
        part: Part,
        state: &mut GitState,
        seen: &mut GitSeen,
    ) -> Result<()> {
        let disk = self.location.disk();
        let marks = state.marks;
        let known = &mut state.tables[part as usize];
        let key = format!("{} {}", part as usize, seen.repository);
        if known.is_some_and(|table| self.cache.confirm(disk, &key, table).is_some()) {
            return Ok(());
        }
        let read_at = disk.file_clock();
        if part == Part::Index
            && known.is_none()
            && seen.repository.is_root()
            && let Some((table, watch)) = copy_index_table(self.location, self.store, &key, marks)?
        {
            note_change_at(seen, watch.changed_at);
            *known = Some(table);
            self.cache.remember(key, watch, table, read_at);
            return Ok(());
        }
        let stored = match known.filter(|_| part == Part::Shared) {
            Some(table) => StoredLogs::of(self.store, table)?,
            None => StoredLogs::default(),
        };
        let Some(Reading { table, watch }) = read(disk, layout, part, &stored)? else {
            return Ok(());
        };
        let name = table.name();
        if *known != Some(name) {
            note_change_at(seen, watch.changed_at);
            match table.store(self.store, *known)? {
                Some(changes) => seen.changes.extend(changes),
                None => self.found.has_lost_state |= known.is_some(),
            }
            *known = Some(name);
        }
        self.cache.remember(key, watch, name, read_at);
        Ok(())
    }

    /// Leaves each change to a shared branch with the worktree that answers for it.
    fn share_out(
        &mut self,
        layout: &Layout,
        is_first: bool,
        changes: &mut Vec<GitChange>,
    ) -> Result<()> {
        let branch = |change: &GitChange| (layout.shared.clone(), change.key.clone());
        if is_first {
            for change in changes {
                let holder = self.branch_holders.get(&branch(change)).cloned();
                change.elsewhere = holder.or(change.elsewhere.take());
            }
            return Ok(());
        }
        layout.drop_shared_changes(self.location.disk(), changes)?;
        let name = path_to_text(layout.own.file_name().unwrap_or_default());
        for change in changes {
            if matches!(change.key(), GitKey::Ref(_)) {
                self.branch_holders.insert(branch(change), name.clone());
            }
        }
        Ok(())
    }
}

/// Widens the span of time in which a repository has changed.
fn note_change_at(seen: &mut GitSeen, time: Nanos) {
    let at = time.micros();
    seen.at = seen.at.max(at);
    seen.since = Some(seen.since.map_or(at, |since| since.min(at)));
}

/// Notes what only the present tells: the pid namespace of an added worktree, and which other
/// worktree has the branch that has moved, or whose settings have changed.
fn add_context(disk: &dyn Disk, layout: &Layout, changes: &mut [GitChange]) -> io::Result<()> {
    let mut of_branches = Vec::new();
    for change in changes {
        if let (GitKey::Worktree(_), None) = (change.key(), &change.before) {
            change.pid_namespace = process::namespace();
        } else if change.is_of_branch() && change.after.is_some() {
            of_branches.push((change.key.clone(), change));
        } else if let Some(branch) = Key::of(change.key()).and_then(Key::branch) {
            of_branches.push((branch, change));
        }
    }
    if of_branches.is_empty() {
        return Ok(());
    }
    let other_heads = unless_damaged(layout.other_heads(disk))?;
    for (branch, change) in of_branches {
        let mut heads = other_heads.iter();
        let holder = heads.find(|(_, head)| branch_of(head) == Some(&branch));
        change.elsewhere = holder.map(|(name, _)| name.clone());
    }
    Ok(())
}

/// Stores each repository's state once more, which mends the tables that are still current.
pub fn store_again(location: &Location, log: &Log, store: &Store) -> Result<()> {
    let disk = location.disk();
    for top in log.state().git.repositories.keys() {
        let Some(layout) = Layout::find(disk, &worktree_of(location, log, top))? else {
            continue;
        };
        for part in Part::ALL {
            if let Some(reading) = read(disk, &layout, part, &StoredLogs::default())? {
                reading.table.store(store, None)?;
            }
        }
    }
    Ok(())
}
