//! The fifth stage: turning the changes into a journal, and into the events that will tell of it.

use serde_json::json;

use super::choose::Record;
use super::report::join_first;
use crate::apply::Journal;
use crate::changes::Changes;
use crate::error::Result;
use crate::log::event::{Body, ChangeSet, Intent, Message, Restore, Rewind};
use crate::model::{Change, EventSeq, Joint, Move, ObjectId};
use crate::protocol::review::Author;
use crate::protocol::rewind::FileChange;
use crate::transaction::Transaction;

/// How many paths the message of a revert or a restore names.
const PATHS_NAMED: usize = 20;

/// Hands the writes and the operation's events to the transaction. Returns the number that
/// the event of `record` will have.
pub fn schedule(
    transaction: &mut Transaction,
    record: Record,
    changes: Changes,
    files: &[FileChange],
    joint: Option<Joint>,
) -> Result<EventSeq> {
    let is_turn = matches!(record, Record::Turn { .. });

    let event = match record {
        Record::Undo(rewind) => Body::Rewind(Rewind {
            joint: joint.clone(),
            ..rewind
        }),
        Record::Redo(rewind_seq) => Body::Restore(Restore {
            rewind_seq,
            joint: joint.clone(),
        }),
        Record::Turn { by, words, reverts } => {
            Body::Message(announcement(by, &words, reverts, files))
        }
    };
    if changes.writes_nothing() && joint.is_none() {
        return transaction.append(event);
    }
    let Changes {
        steps,
        renaming,
        merged,
        areas,
        mut applied,
        ..
    } = changes;

    let disk = transaction.location().disk();
    let next_seq = transaction.state().next_seq;
    let (written, tree) = match &renaming {
        Some(renaming) => (&renaming.steps, &renaming.tree),
        None => (&steps, transaction.reader().tree_or_blank()),
    };
    let mut journal = Journal::new(next_seq, event.kind(), disk.now().bits(), written, tree);
    journal.renames = renaming.map(|it| it.renames).unwrap_or_default();
    for content in steps.iter().filter_map(|step| step.new.content()) {
        if let Some(bytes) = merged.get(&content.id) {
            transaction.store().put(bytes)?;
        }
    }
    for drafted in areas {
        let area = drafted.store(disk, transaction.store(), &mut journal.unstored)?;
        journal.areas.push(area);
    }
    let mut pack = transaction.store_mut().finish_batch(false)?;
    let has_areas = !journal.areas.is_empty();
    journal.joint = joint;
    if has_areas || journal.joint.is_some() {
        // A recovery writes outside the workspace only for a journal that the log names. One that
        // finishes a joint operation needs the pack's new objects to be logged.
        journal.seq = next_seq.next();
        let journal = ObjectId::of(&journal.encode()?);
        transaction.append(Body::Intent(Intent {
            journal,
            pack: pack.take(),
        }))?;
    }

    let first_seq = journal.seq;
    let turn = is_turn.then(|| first_seq.as_turn());
    applied.turn = turn;
    if let Some(outside) = &mut applied.outside {
        outside.turn = turn;
    }
    if is_turn {
        // A revert has moved these refs, whatever moved them before.
        for change in applied.git.iter_mut().flat_map(|(_, changes)| changes) {
            change.how = Vec::from_iter((!change.how.is_empty()).then_some(Move::Other));
        }
    }
    let changes: Vec<_> = steps
        .into_iter()
        .map(|step| Change {
            turn,
            ..Change::new(step.path, step.old, step.new)
        })
        .collect();
    // A turn's writes follow its message, so that they belong to it. Those of an undo or a redo go
    // ahead of its event, which is then the last word on what a redo takes back.
    let position = if is_turn {
        0
    } else {
        usize::from(has_areas) + usize::from(!changes.is_empty())
    };
    let events = move |until| {
        let mut events = Vec::new();
        if has_areas {
            events.push(Body::Applied(applied));
        }
        if !changes.is_empty() {
            events.push(Body::Written(ChangeSet {
                changes,
                renewed: Vec::new(),
                pack,
                until,
            }));
        }
        events.insert(position, event);
        events
    };
    transaction.schedule_writes(journal, Box::new(events))?;
    Ok(EventSeq(first_seq.0 + position as u64))
}

/// The user message that tells the model of a revert or a restore.
fn announcement(
    by: Author,
    words: &str,
    reverts: Option<EventSeq>,
    files: &[FileChange],
) -> Message {
    let names = join_first(
        files.iter().map(|file| file.path.clone()).collect(),
        PATHS_NAMED,
    );
    let text = if names.is_empty() {
        format!("{words}.")
    } else {
        format!("{words}: {names}")
    };
    let mut source = json!({"kind": "user", "via": "turnback", "by": by});
    if let Some(seq) = reverts {
        source["reverts"] = seq.0.into();
    }
    Message::from_user(json!({"text": text, "source": source}))
}
