//! Settling the open calls before an undo, a redo, a revert or a restore.

use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::home::Presence;
use crate::log::OpenCall;
use crate::model::{CallSeq, TurnSeq};
use crate::protocol::rewind::Choices;
use crate::record::agent;
use crate::record::call;
use crate::record::capture::observe;
use crate::record::git_record;
use crate::scan::Reach;
use crate::transaction::Transaction;

/// Logs what the open calls have changed so far, and closes them unless this is a dry run. Returns
/// the calls that count as closed.
///
/// A call that outlives its turn stays open, unless that turn is `undoing_from` or a later one.
pub fn settle_calls(
    transaction: &mut Transaction,
    choices: &Choices,
    undoing_from: Option<TurnSeq>,
) -> Result<Vec<CallSeq>> {
    transaction.note_activity()?;
    let must_close = |call: &&OpenCall| {
        undoing_from.is_some_and(|first| call.begin.turn >= first)
            || !call::outlives_turn(transaction.reader(), call)
    };
    let closing: Vec<_> = transaction
        .state()
        .calls
        .open
        .iter()
        .filter(must_close)
        .map(OpenCall::seq)
        .collect();
    if !choices.force && !choices.dry_run {
        refuse_if_busy(transaction, &closing)?;
    }
    // A process without a watcher sweeps, and so finds what another one's watcher has missed.
    let may_find_more = !transaction.state().calls.watched.is_empty()
        && !transaction.reader().scanner.is_watching();
    if transaction.state().awaits_changes() || may_find_more {
        observe(transaction, Reach::Changed)?;
    } else if !transaction.log().is_outdated() {
        git_record::observe(transaction, None)?;
    }
    if choices.dry_run {
        call::probe_open_calls(transaction, &closing)?;
    } else {
        call::abandon(transaction, &closing, false)?;
    }
    Ok(closing)
}

fn refuse_if_busy(transaction: &Transaction, closing: &[CallSeq]) -> Result<()> {
    let presence = transaction.reader().presence;
    for call in &transaction.state().calls.open {
        let is_foreign = |holder: &&String| !presence.is_own(holder) && presence.is_alive(holder);
        let holder = call.begin.holder.as_ref().filter(is_foreign);
        let would_be_cut_off = call.begin.holder.is_none()
            && !call.begin.is_read_only()
            && closing.contains(&call.seq());
        let agent = call.begin.agent.as_ref().filter(|_| would_be_cut_off);
        let pid = match (holder, agent.and_then(agent::running_tool)) {
            (Some(holder), _) => Presence::pid_of(holder).to_string(),
            (None, Some(tool)) => format!("{} ({})", tool.pid, tool.name),
            (None, None) => continue,
        };
        let id = &call.begin.id;
        let message = format!("process {pid} is busy with call {id:?}; wait for it, or stop it");
        return Err(Error::new(ErrorKind::Busy, message).with_remedy(Remedy::Force));
    }
    Ok(())
}
