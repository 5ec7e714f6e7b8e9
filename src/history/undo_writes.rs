//! What an undo wrote, which is what a redo takes back.

use super::work::OutsideReversals;
use crate::error::Result;
use crate::git::Histories;
use crate::log::event::Body;
use crate::log::{ActiveRewind, Log};
use crate::model::Nanos;
use crate::plan::Reversal;

#[derive(Default)]
pub struct UndoWrites {
    pub files: Vec<Reversal>,
    /// Also what has happened in git since.
    pub git: Histories,
    pub outside: OutsideReversals,
}

impl UndoWrites {
    pub fn read(log: &Log, undo: &ActiveRewind) -> Result<Self> {
        let mut writes = Self::default();
        for event in log.events_at(undo.written.iter().copied())? {
            let changes = event.changes().iter().cloned();
            let reversals = changes.map(|change| Reversal::certain(change, event.seq));
            writes.files.extend(reversals);
        }

        let start = undo.applied.first().copied().unwrap_or(undo.place);
        if undo.applied.is_empty() && log.state().git.last_event < start.seq {
            return Ok(writes);
        }
        let git = &mut writes.git;
        let mut outside = Vec::new();
        let is_own = |seq| undo.applied.iter().any(|place| place.seq == seq);
        log.each_event(start, |event| match event.body {
            Body::Applied(applied) if is_own(event.seq) => {
                // Git is written once, by the undo or in completing it. What came before is past.
                if !applied.git.is_empty() {
                    *git = Histories::default();
                }
                git.since = event.time.nanos();
                git.busy.push(Nanos::default()..=event.time.plus(1).nanos());
                for (top, changes) in applied.git {
                    let history = git.by_repository.entry(top).or_default();
                    history.add_chosen(changes, None);
                }
                outside.extend(applied.outside.map(|logged| (event.seq, logged)));
            }
            Body::Git(seen) => {
                let moved = seen
                    .moved_from
                    .and_then(|top| git.by_repository.remove(&top));
                let history = git.by_repository.entry(seen.repository);
                let history = history.or_insert(moved.unwrap_or_default());
                history.add_others(seen.changes);
            }
            _ => {}
        })?;
        for (seq, logged) in outside {
            writes.outside.add(seq, logged, None)?;
        }
        Ok(writes)
    }
}
