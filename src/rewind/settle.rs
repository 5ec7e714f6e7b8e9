//! The first stage: bringing the log up to date, and closing the calls that are still open.

use crate::disk::process;
use crate::error::{Error, ErrorKind, Remedy, Result};
use crate::home::Presence;
use crate::log::OpenCall;
use crate::model::{CallSeq, TurnSeq};
use crate::protocol::rewind::Choices;
use crate::record::capture::{observe, observe_git, observe_known};
use crate::record::{agent, call, jobs};
use crate::scan::Reach;
use crate::transaction::{Reader, Transaction};

/// The kind of operation that the calls are settled for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// An undo of this turn and all later ones.
    Undo(TurnSeq),
    Redo,
    /// A revert or the like, which is a turn of its own.
    NewTurn,
}

/// Logs what the open calls have changed so far, and closes them unless this is a dry run. Returns
/// the calls that count as closed.
///
/// A call that outlives its turn stays open, unless that turn is being undone.
pub fn settle(
    transaction: &mut Transaction,
    choices: &Choices,
    purpose: Purpose,
) -> Result<Vec<CallSeq>> {
    transaction.note_activity()?;
    let must_close = |call: &&OpenCall| {
        matches!(purpose, Purpose::Undo(first) if call.begin.turn >= first)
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
        refuse_if_busy(transaction.reader(), &closing)?;
        refuse_if_just_cancelled(transaction.reader(), purpose)?;
    }
    // A process without a watcher sweeps, and so finds what another one's watcher has missed.
    let may_find_more = !transaction.state().calls.watched.is_empty()
        && !transaction.reader().scanner.is_watching();
    if transaction.state().may_find_work() || may_find_more {
        observe_known(transaction)?;
    } else if transaction.log().version() > 1 {
        observe_git(transaction)?;
    }
    if choices.dry_run {
        call::probe_open_calls(transaction, &closing)?;
    } else {
        call::abandon(transaction, &closing, false)?;
    }
    if purpose == Purpose::NewTurn {
        // As with any turn, what the person has changed so far goes ahead of it in the log.
        observe(transaction, Reach::Changed)?;
    }
    Ok(closing)
}

/// Fails if a guard, another thread or another live process holds a call open, or a tool is still running for one.
fn refuse_if_busy(reader: Reader, closing: &[CallSeq]) -> Result<()> {
    let presence = reader.presence;
    for call in &reader.state.calls.open {
        let is_at_work = |holder: &&String| {
            (call.begin.guarded || !presence.is_this_thread(holder)) && presence.is_alive(holder)
        };
        let holder = call.begin.holder.as_ref().filter(is_at_work);
        let would_be_cut_off = call.begin.holder.is_none()
            && !call.begin.is_read_only()
            && closing.contains(&call.seq());
        let agent = call.begin.agent.as_ref().filter(|_| would_be_cut_off);
        let process = match (holder, agent.and_then(agent::running_tool)) {
            (Some(holder), _) => format!("process {}", Presence::pid_of(holder)),
            (None, Some(tool)) => process::title(tool.pid),
            (None, None) => continue,
        };
        let call = call.title();
        let message = format!("{process} is busy with {call}; wait for it, or stop it");
        return Err(Error::new(ErrorKind::Busy, message).with_remedy(Remedy::Force));
    }
    Ok(())
}

/// Fails if a turn to undo has a call that ended a moment ago, and whose work may go on in
/// a thread. Nothing can stop that, and it would undo the undo.
fn refuse_if_just_cancelled(reader: Reader, purpose: Purpose) -> Result<()> {
    for job in &reader.state.calls.jobs {
        if matches!(purpose, Purpose::Undo(first) if job.call.begin.turn >= first)
            && job.in_host_until().is_some()
            && reader.disk().now() < job.started_up()
            && jobs::is_held(reader, &job.call)
        {
            let call = job.call.title();
            let seconds = job.started_up().since(reader.disk().now()).as_secs() + 1;
            let message = format!(
                "{call} has just ended, but what it started may still be running; try again in {seconds} s"
            );
            return Err(Error::new(ErrorKind::Busy, message).with_remedy(Remedy::Force));
        }
    }
    Ok(())
}
