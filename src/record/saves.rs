//! Recording what happens in the middle of a call or a job, so that each version has a time of its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::capture;
use super::jobs;
use super::target_changes;
use crate::attribution::Claims;
use crate::error::Result;
use crate::model::hash::fit_json;
use crate::model::{RelPath, Tree};
use crate::scan::{Reach, SETTLE};
use crate::transaction::{Reader, Shared, Transaction};

/// Records the `saved` files. With none, it polls for saves. It then also looks at git and at the
/// protected targets, but only while no command runs: a command's work there is better seen whole.
///
/// If `put_off` is given, the files that may be in the middle of a save go there instead.
pub fn record(
    session: &Shared,
    saved: &BTreeSet<RelPath>,
    mut put_off: Option<&mut BTreeSet<RelPath>>,
) -> Result<()> {
    // Taking the lock would start a session afresh that the person has just deleted.
    if !session.location().is_stored()? {
        return Ok(());
    }
    session.write_holding(session.lock_unannounced()?, |transaction| {
        // The call's end flushes all this.
        transaction.skip_flush();
        let reader = transaction.reader();
        let open = reader.state.calls.open.clone();
        let is_settled = reader.state.calls.uncaptured.is_empty() && reader.tree().is_some();
        let awaits_events = reader.state.calls.awaiting_events(reader.disk().now());
        if !(reader.state.may_find_work() || awaits_events.is_some()) || !is_settled {
            return Ok(());
        }
        // Whatever changes after a job's end is not that job's.
        if saved.is_empty() && !jobs::newly_ended(reader).is_empty() {
            return capture::observe(transaction, Reach::Changed);
        }
        let mut saved = saved.clone();
        if saved.is_empty() {
            saved.extend(poll(transaction));
        }
        let reader = transaction.reader();
        let has_saves = !saved.is_empty();
        let stat_of = |path: &RelPath| reader.disk().stat(&path.under(&reader.location.root));
        if !reader.scanner.is_watching() {
            // Windows raises an event for a folder whenever something in it changes.
            saved.retain(|path| matches!(stat_of(path), Ok(Some(stat)) if !stat.is_folder()));
            // Nothing says where it came from, and the two ends of a move must be logged together.
            if saved.iter().any(|path| was_moved_here(reader, path)) {
                return capture::observe_known(transaction);
            }
        } else if let Some(put_off) = put_off.take() {
            let identity_at = |path: &RelPath| Some(fit_json(stat_of(path).ok()??.identity()));
            *put_off = renamed_away(reader.tree_or_blank(), &saved, identity_at);
            saved.retain(|path| !put_off.contains(path));
        }
        // A new `.env` may be about to be ignored, and an editor's swap file is about to go.
        let is_new = |path: &RelPath| reader.tree().is_some_and(|tree| tree.get(path).is_absent());
        saved.retain(|path| !path.name().starts_with(b".") || !is_new(path));
        if has_saves {
            reader.monitor.quicken();
            return capture::observe_saved(transaction, &saved);
        }
        if !open.is_empty() && reader.monitor.sees_no_tool() {
            capture::observe_git(transaction)?;
            for call in &open {
                target_changes::log(transaction, call, None)?;
            }
        }
        Ok(())
    })
}

/// Those of the `saved` paths that a known file has just left, and those that it has gone to.
///
/// Vim renames `f` to `f~`, and then writes a new `f`. A look in between would log a removal.
fn renamed_away(
    known: &Tree,
    saved: &BTreeSet<RelPath>,
    identity_at: impl Fn(&RelPath) -> Option<u64>,
) -> BTreeSet<RelPath> {
    let has_left = |path: &&RelPath| known.get(path).is_file() && identity_at(path).is_none();
    let mut paths: BTreeSet<_> = saved.iter().filter(has_left).cloned().collect();
    let moved: Vec<_> = paths
        .iter()
        .filter_map(|path| known.get(path).identity())
        .collect();
    let has_arrived = |path: &&RelPath| identity_at(path).is_some_and(|it| moved.contains(&it));
    if !moved.is_empty() {
        paths.extend(saved.iter().filter(has_arrived).cloned());
    }
    paths
}

/// The files that a look at some of the open calls' targets, and at a few others, finds newly saved.
fn poll(transaction: &mut Transaction) -> Vec<RelPath> {
    let location = transaction.location();
    let since = Claims::of(transaction.state(), None).since();
    let recorder = transaction.recorder();
    let (Some(tree), Some(since)) = (recorder.scanner.tree(), since) else {
        return Vec::new();
    };
    let polls = [&mut recorder.saves.poll, &mut recorder.saves.wide_poll];
    let saved = polls.map(|poll| poll.step(location.disk(), &location.root, tree, since));
    saved.concat()
}

/// Whether the file, or a folder above it, is new at its path but older than the open calls.
fn was_moved_here(reader: Reader, file: &RelPath) -> bool {
    let (Some(tree), Some(since)) = (reader.tree(), Claims::of(reader.state, None).since()) else {
        return false;
    };
    file.ancestors().chain([file.clone()]).any(|path| {
        let known = tree.get(&path);
        let Ok(Some(stat)) = reader.disk().stat(&path.under(&reader.location.root)) else {
            return false;
        };
        let is_old = stat.born.is_none_or(|born| born < since);
        is_old && !path.is_root() && !known.is_skipped() && known.is_replaced_by(&stat)
    })
}

/// Has `session` record the files that are saved while a call is open.
pub fn start_recording(session: &Arc<Shared>) {
    let if_still_open = Arc::downgrade(session);
    session.record_saves_with(Arc::new(move |saved| {
        let try_record = |saved: &BTreeSet<RelPath>, put_off: Option<&mut BTreeSet<RelPath>>| {
            if let Some(session) = if_still_open.upgrade() {
                // The call's end finds whatever this misses, and reports a failure that lasts.
                let _ = record(&session, saved, put_off);
            }
        };
        let mut put_off = BTreeSet::new();
        try_record(saved, Some(&mut put_off));
        if !put_off.is_empty() {
            std::thread::sleep(SETTLE);
            try_record(&put_off, None);
        }
    }));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Entry;
    use crate::model::samples::{file, path};

    #[test]
    fn only_the_two_ends_of_a_known_files_rename_are_put_off() {
        let mut old = file("old");
        if let Entry::File { identity, .. } = &mut old {
            identity.0 = 7;
        }
        let mut known = Tree::default();
        known.set_all([(&path("f"), &old), (&path("edited"), &file("old"))]);
        let saved = ["f", "f~", "edited", "new", "temporary"].map(path).into();
        let identity_at = |path: &RelPath| match path.as_bytes() {
            b"f" | b"temporary" => None,
            b"f~" => Some(7),
            _ => Some(8),
        };
        let put_off = renamed_away(&known, &saved, identity_at);
        assert_eq!(put_off, ["f", "f~"].map(path).into());
    }
}
