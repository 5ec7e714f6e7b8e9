//! Committing one operation in several workspaces, so that it happens in all or in none.
//!
//! Each workspace has its own journal, which names the others. The event in the first one's log
//! decides for all. No journal goes before every log agrees with its files, so after a crash the
//! next operation in any of them finds one, and settles them all.

use super::{Begun, Direction, FileWork, Flush, Transaction};
use crate::apply::{Journal, journal, prepared};
use crate::error::Result;
use crate::model::Joint;

impl Transaction<'_> {
    /// The operation in several workspaces that its scheduled writes are part of.
    pub(super) fn scheduled_joint(&self) -> Option<&Joint> {
        self.file_work.as_ref()?.journal.joint.as_ref()
    }
}

/// Commits the transactions that have scheduled the writes of `joint`, in the order of its roots.
/// After an error they need a [`recover`].
pub(super) fn commit(mut parts: Vec<Transaction>, joint: &Joint) -> Result<()> {
    // 1. Every journal, before the first step in any workspace.
    let mut work = Vec::new();
    for part in &mut parts {
        let file_work = part.file_work.take();
        part.write_ahead(file_work.as_ref())
            .map_err(|error| error.in_workspace(&part.location.root))?;
        work.push(file_work);
    }

    // 2. The files, and then the events that a recovery would need to finish each log.
    let mut events = Vec::new();
    for (index, (part, file_work)) in parts.iter().zip(work).enumerate() {
        let written = file_work.map(|work| part.write_files_durably(&work.journal, work.direction));
        let ready = written
            .transpose()
            .map_err(|error| error.in_workspace(&part.location.root))?
            .unwrap_or_default();
        if index > 0 {
            prepared::write_and_flush(part.location.disk(), &part.location.folder, joint, &ready)?;
        }
        events.push(ready);
    }

    // 3. The first log, which decides, and then the others.
    for (index, (part, events)) in parts.iter_mut().zip(events).enumerate() {
        match part.log_durably(events) {
            Err(error) if index == 0 => return Err(error),
            // The operation has happened, and the next one will finish this log.
            Err(_) => return Ok(()),
            Ok(()) => {}
        }
    }

    // 4. The journals. If one stays, the next operation removes it.
    for part in parts {
        let _ = remove_files(&part);
        part.release();
    }
    Ok(())
}

/// Settles an operation that a crash has cut off. `members` are its sessions, locked and loaded.
pub(super) fn recover(members: Vec<Begun>, joint: &Joint) -> Result<()> {
    let mut is_decided = false;
    let mut cut_off = Vec::new();
    for Begun {
        transaction,
        cut_off: leftover,
    } in members
    {
        is_decided |= transaction.state().links.last_joint.as_ref() == Some(&joint.id);
        let is_of_joint = |(journal, _): &(Journal, _)| journal.joint.as_ref() == Some(joint);
        cut_off.extend(leftover.filter(is_of_joint).map(|left| (transaction, left)));
    }

    // A log that holds the decision is flushed before any other relies on it.
    cut_off.sort_by_key(|(part, (journal, _))| !part.has_logged(journal));
    let mut settled = Vec::new();
    for (mut part, (journal, journal_bytes)) in cut_off {
        let location = part.location;
        if part.has_logged(&journal) {
            part.write_out(None, Flush::Now)?;
        } else if is_decided
            && let Some(events) = prepared::read(location.disk(), &location.folder, joint)?
        {
            part.log_durably(events)?;
        } else {
            let rollback = FileWork {
                journal,
                journal_bytes,
                direction: Direction::RollBack,
            };
            part.write_out(Some(rollback), Flush::Now)?;
        }
        settled.push(part);
    }
    settled.iter().try_for_each(remove_files)
}

fn remove_files(part: &Transaction) -> Result<()> {
    let location = part.location;
    journal::remove(location.disk(), &location.folder)?;
    prepared::remove(location.disk(), &location.folder)
}
