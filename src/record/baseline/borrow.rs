//! Sharing another session's first snapshot, by linking its packs.
//!
//! A session of the same workspace also lends its known tree and its stat cache, so only what has
//! changed is read. In another worktree of the repository every file is a different inode. So all
//! are read, and those that the packs hold already are not stored again.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::git::{Layout, worktree_of};
use crate::home::{Location, StoredSession};
use crate::log::State;
use crate::log::event::Baseline;
use crate::model::RelPath;
use crate::scan::baseline;
use crate::scan::stat_cache::StatCache;
use crate::store::total_length;
use crate::transaction::Transaction;

/// Each session that borrows adds a pack, and keeps alive what the earlier ones no longer need.
const MAX_BORROWED_PACKS: usize = 64;
const LENDERS_TRIED: usize = 8;

/// Links another session's packs into an empty store. Returns that session's baseline, if the known
/// tree now starts from it. After any doubt nothing is shared, and the snapshot stores everything.
pub fn borrow(transaction: &mut Transaction) -> Option<Baseline> {
    let location = transaction.location();
    let repository = repository_of(transaction);
    if let Some(repository) = &repository {
        location.note_repository(repository);
    }
    if let Some((sibling, state)) = with_baselines(location, location.siblings().ok()?).next() {
        let baseline = lendable_baseline(location, &sibling, &state)?;
        return start_from(transaction, &sibling.folder, baseline);
    }
    let elsewhere = location.in_other_worktrees(&repository?).ok()?;
    let (lender, baseline) = with_baselines(location, elsewhere).find_map(|(lender, state)| {
        lendable_baseline(location, &lender, &state).map(|baseline| (lender, baseline))
    })?;
    let store = transaction.store_mut();
    if store.link_packs(&lender.folder, &baseline.packs).is_err() {
        store.reset_to(&[]);
    }
    None
}

/// A path that is the same in all worktrees: git's common folder, joined with the root's place in
/// the worktree.
fn repository_of(transaction: &Transaction) -> Option<PathBuf> {
    let location = transaction.location();
    let worktree = worktree_of(location, transaction.log(), RelPath::ROOT);
    let mut path = Layout::find(location.disk(), &worktree).ok()??.shared;
    path.extend(location.root.strip_prefix(&worktree).ok()?);
    Some(path)
}

/// Takes over the packs, the known tree and the stat cache of the session in `sibling`.
fn start_from(
    transaction: &mut Transaction,
    sibling: &Path,
    baseline: Baseline,
) -> Option<Baseline> {
    let location = transaction.location();
    let disk = location.disk();
    let store = transaction.store_mut();
    let load_tree = || {
        store.link_packs(sibling, &baseline.packs).ok()?;
        baseline::load(disk, store, &baseline).ok()?
    };
    let (tree, cache) = disk.both(load_tree, || {
        StatCache::copy_from(disk, sibling, &location.folder)
    });
    transaction.recorder().scanner.set_cache(cache);
    if tree.is_none() {
        transaction.store_mut().reset_to(&[]);
        return None;
    }
    transaction.recorder().scanner.set_tree(tree);
    Some(baseline)
}

/// Those of the first few `sessions` that have a whole baseline.
fn with_baselines(
    location: &Location,
    sessions: Vec<StoredSession>,
) -> impl Iterator<Item = (StoredSession, State)> {
    let tried = sessions.into_iter().take(LENDERS_TRIED);
    tried.filter_map(|session| {
        let log = location.home.peek(&session.folder)?;
        // A first baseline of format 1 knows too little about its entries.
        let is_complete = log.header()?.log_version > 1;
        let state = log.into_state();
        (is_complete && state.files.first_baseline.is_some()).then_some((session, state))
    })
}

fn lendable_baseline(
    location: &Location,
    lender: &StoredSession,
    state: &State,
) -> Option<Baseline> {
    let (baseline, logged_at) = state.files.first_baseline.clone()?;
    // The log's time is rounded down.
    let latest_write = logged_at.nanos() + Duration::from_millis(1);
    let is_untouched = baseline.packs.iter().all(|extent| {
        let stat = location.disk().stat(&extent.path(&lender.folder));
        extent.sealed && matches!(stat, Ok(Some(stat)) if stat.mtime <= latest_write)
    });
    let is_mostly_waste =
        total_length(&baseline.packs) / 2 > baseline.bytes.saturating_add(1 << 20);
    let is_worth_it = baseline.packs.len() <= MAX_BORROWED_PACKS && !is_mostly_waste;
    let is_complete = !state.store.repaired && !state.store.has_expired_contents();
    (is_untouched && is_worth_it && is_complete).then_some(baseline)
}
