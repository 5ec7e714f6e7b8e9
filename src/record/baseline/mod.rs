//! Getting the known tree ready: loading the baseline, taking the first one, and renewing it.

mod borrow;
pub mod first_snapshot;
pub mod upgrade;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::error::{Error, ErrorKind, Result};
use crate::home::{Location, is_too_wide, is_worktree};
use crate::log::event::{Baseline, Body, Explanation};
use crate::model::{RelPath, Sighting, Tree};
use crate::protocol::record::Progress;
use crate::scan::stat_cache::StatCache;
use crate::scan::{Reach, ScanRequest, baseline};
use crate::transaction::Transaction;
use borrow::borrow;

/// What a root outside git may hold, since more suggests a folder of documents or of many projects.
/// It also bounds a repository that a command merely enters.
pub const MAX_FILES: u64 = 100_000;
const MAX_BYTES: u64 = 1 << 30;
/// A new baseline is taken after this many changes, or a sixteenth of the files if that is more.
const RENEW_AFTER: u64 = if cfg!(any(test, fuzzing)) { 24 } else { 2048 };

pub type PutOff<'a> = &'a (dyn Fn(&RelPath) -> bool + Sync);

/// Loads the known tree if it is not in memory. Returns false if there is no baseline to load.
pub fn load_tree(transaction: &mut Transaction) -> Result<bool> {
    if transaction.tree().is_none() && transaction.state().files.baseline.is_some() {
        let Location { home, folder, .. } = transaction.location();
        let disk = home.disk();
        let store = transaction.store();
        let state = transaction.state();
        let (tree, cache) = disk.both(
            || baseline::current_tree(disk, store, state),
            || StatCache::load(disk, folder),
        );
        transaction.recorder().scanner.set_tree(tree?);
        transaction.recorder().scanner.set_cache(cache?);
    }
    Ok(transaction.tree().is_some())
}

/// Logs the known tree as a new baseline after many changes, so that no process replays them all.
pub fn renew_if_due(transaction: &mut Transaction) -> Result<()> {
    let state = transaction.state();
    let files = state
        .files
        .baseline
        .as_ref()
        .map_or(0, |baseline| baseline.files);
    if state.files.since_baseline.len() as u64 > RENEW_AFTER.max(files / 16) {
        log_baseline(transaction, false)?;
    }
    Ok(())
}

/// Records the whole workspace as a baseline, or else logs why the session records no files. A
/// folder that was too large gets another try with each turn.
pub fn take(transaction: &mut Transaction, reach: Reach, may_put_off: PutOff) -> Result<()> {
    let Location { home, root, .. } = transaction.location();
    let header = transaction.log().header();
    let is_in_git = is_worktree(home.disk(), root)
        || header.is_some_and(|header| header.worktree_above.is_some());
    let too_wide = is_too_wide(root);
    if transaction.state().files.disabled.is_some()
        && (too_wide || (!is_in_git && reach != Reach::EverywhereWithNewScope))
    {
        return Ok(());
    }
    if too_wide {
        let reason = format!(
            "{} is the home folder or the top of the disk; start in a project",
            root.display()
        );
        return disable(transaction, reason);
    }
    if transaction.state().files.baseline.is_some() && transaction.state().awaits_changes() {
        let reason =
            "the store lost its record of the workspace, and with it what a call had changed"
                .into();
        transaction.append(Body::Failed(Explanation { reason }))?;
    }

    transaction
        .recorder()
        .scanner
        .set_tree(Some(Tree::default()));
    let borrowed = if transaction.state().store.packs.is_empty() {
        borrow(transaction)
    } else {
        None
    };
    if !is_in_git && is_too_large(transaction)? {
        let reason = format!(
            "{} is no git repository and holds more than {MAX_FILES} files or 1 GiB; \
             start in a project",
            root.display()
        );
        return disable(transaction, reason);
    }
    let sightings = scan_everything(transaction, may_put_off)?;
    if let Some(unchanged) = borrowed
        && sightings.is_empty()
    {
        transaction.store_mut().finish_batch(true)?;
        let packs = transaction.store().extents();
        transaction.append(Body::Baseline(Baseline { packs, ..unchanged }))?;
        return Ok(());
    }
    transaction.recorder().scanner.apply_snapshot(&sightings);
    log_baseline(transaction, true)
}

/// Measures what a snapshot would have to read, and reads none of it.
pub fn is_too_large(transaction: &mut Transaction) -> Result<bool> {
    if !load_tree(transaction)? {
        let empty = Some(Tree::default());
        transaction.recorder().scanner.set_tree(empty);
    }
    let measured = scan_counting(transaction, true, &|_| false, &|progress, _| {
        if progress.files > MAX_FILES || progress.bytes > MAX_BYTES {
            return Err(Error::invalid("too large"));
        }
        Ok(())
    });
    match measured {
        Err(error) if error.kind() == ErrorKind::InvalidInput => Ok(true),
        measured => measured.map(|_| false),
    }
}

fn scan_everything(transaction: &mut Transaction, may_put_off: PutOff) -> Result<Vec<Sighting>> {
    let on_progress = &transaction.reader().config.on_progress.clone();
    scan_counting(transaction, false, may_put_off, &|progress, size| {
        if let Some(report) = on_progress
            && (progress.files.is_multiple_of(128) || size > 1 << 20)
        {
            report(progress);
        }
        Ok(())
    })
}

/// Before each file is read, `on_file` is told the totals and that file's size.
fn scan_counting(
    transaction: &mut Transaction,
    only_measures: bool,
    may_put_off: PutOff,
    on_file: &(dyn Fn(Progress, u64) -> Result<()> + Sync),
) -> Result<Vec<Sighting>> {
    let files_read = AtomicU64::new(0);
    let bytes_read = AtomicU64::new(0);
    let on_read = |size| {
        let files = files_read.fetch_add(1, Relaxed) + 1;
        let bytes = bytes_read.fetch_add(size, Relaxed).saturating_add(size);
        on_file(Progress { files, bytes }, size)
    };
    transaction.recorder().scan(&ScanRequest {
        reach: Reach::EverywhereWithNewScope,
        forced: &BTreeSet::new(),
        calls_since: None,
        may_put_off,
        only_measures,
        on_read: &on_read,
    })
}

fn disable(transaction: &mut Transaction, reason: String) -> Result<()> {
    transaction.recorder().scanner.set_tree(None);
    let logged_packs = transaction.state().store.packs.clone();
    transaction.store_mut().reset_to(&logged_packs);
    if transaction.state().files.disabled.as_ref() != Some(&reason) {
        transaction.append(Body::Disabled(Explanation { reason }))?;
    }
    Ok(())
}

/// With `seal`, a whole baseline's pack is closed, so that later sessions can share it.
pub fn log_baseline(transaction: &mut Transaction, seal: bool) -> Result<()> {
    let Some(tree) = transaction.tree() else {
        return Ok(());
    };
    let (files, bytes) = tree.totals();
    let partial = tree.has_unseen();
    let root = tree.get(RelPath::ROOT).into_owned();
    let tree = baseline::save(transaction.location().disk(), transaction.store(), tree)?;
    transaction.store_mut().finish_batch(seal && !partial)?;
    let packs = transaction.store().extents();
    transaction.append(Body::Baseline(Baseline {
        tree,
        root,
        files,
        bytes,
        packs,
        partial,
    }))?;
    Ok(())
}
