//! Recording what happens in the middle of a call, so that each version has a time of its own.

use std::collections::BTreeSet;

use super::{capture, targets};
use crate::error::Result;
use crate::model::RelPath;
use crate::transaction::Shared;

/// Records the `saved` files. With none, it looks at git and at the protected targets, but only
/// while no command runs: a command's work there is better seen whole.
pub fn record(session: &Shared, saved: &BTreeSet<RelPath>) -> Result<()> {
    session.write_holding(session.lock_unannounced()?, |transaction| {
        // The call's end flushes all this.
        transaction.skip_flush();
        let reader = transaction.reader();
        let open = reader.state.calls.open.clone();
        let is_settled = reader.state.calls.uncaptured.is_empty() && reader.tree().is_some();
        if open.is_empty() || !is_settled {
            return Ok(());
        }
        if !saved.is_empty() {
            return capture::observe_saved(transaction, saved);
        }
        if reader.monitor.sees_no_tool() {
            capture::observe_git(transaction)?;
            for call in &open {
                targets::log_changes(transaction, call, None)?;
            }
        }
        Ok(())
    })
}
