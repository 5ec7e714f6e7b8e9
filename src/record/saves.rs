//! Recording what happens in the middle of a call or a job, so that each version has a time of its own.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{capture, jobs, target_changes};
use crate::error::Result;
use crate::model::RelPath;
use crate::scan::Reach;
use crate::transaction::Shared;

/// Records the `saved` files. With none, it looks at git and at the protected targets, but only
/// while no command runs: a command's work there is better seen whole.
fn record(session: &Shared, saved: &BTreeSet<RelPath>) -> Result<()> {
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
        if !reader.state.may_find_work() || !is_settled {
            return Ok(());
        }
        // Whatever changes after a job's end is not that job's.
        if saved.is_empty() && !jobs::newly_ended(reader).is_empty() {
            return capture::observe(transaction, Reach::Changed);
        }
        // A new `.env` may be about to be ignored, and an editor's swap file is about to go.
        let is_new = |path: &RelPath| reader.tree().is_some_and(|tree| tree.get(path).is_absent());
        let mut saved = saved.clone();
        let has_saves = !saved.is_empty();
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

/// Has `session` record the files that are saved while a call is open.
pub fn start_recording(session: &Arc<Shared>) {
    let if_still_open = Arc::downgrade(session);
    session.record_saves_with(Arc::new(move |saved| {
        if let Some(session) = if_still_open.upgrade() {
            // The call's end finds whatever this misses, and reports a failure that lasts.
            let _ = record(&session, saved);
        }
    }));
}
