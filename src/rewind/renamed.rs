//! Following a file to the name that it was given after the changes to take back.
//!
//! After the agent's edit of `a` and the person's `mv a b`, the edit is taken back in `b`. That is
//! asked first, since `b` may be meant to keep this very version, or be another session's work.

use std::collections::{BTreeMap, HashMap};

use super::choose::{Operation, Record};
use super::units;
use crate::error::Result;
use crate::log::Place;
use crate::model::{Change, Content, Entry, EventSeq, PathNoteKind, Reason, RelPath};
use crate::plan::{Reversal, is_same_file};
use crate::record::{baseline, capture};
use crate::transaction::{Reader, Transaction};

/// Moves the edits of each file that has been renamed since to its new name. A new file, or a part
/// of a unit, stays there and gets a note.
pub fn follow(transaction: &mut Transaction, operation: &mut Operation) -> Result<()> {
    if operation.keep_files {
        return Ok(());
    }
    let mut by_path: BTreeMap<&RelPath, Vec<&Reversal>> = BTreeMap::new();
    for reversal in &operation.files {
        let of_path = by_path.entry(&reversal.change.path).or_default();
        of_path.push(reversal);
    }
    let ends = by_path.values().filter_map(|reversals| reversals.last());
    let files = ends.filter(|last| last.change.after.is_file());
    let mut gone: Vec<_> = files.map(|last| &last.change.path).collect();

    let location = transaction.location();
    let is_missing = |path: &&RelPath| {
        let stat = location.disk().stat(&path.under(&location.root));
        matches!(stat, Ok(None))
    };
    // An undo has just looked at the whole workspace.
    if !matches!(operation.record, Record::Undo(_)) && gone.iter().any(is_missing) {
        capture::observe_known(transaction)?;
    }
    baseline::load_tree(transaction)?;
    let reader = transaction.reader();
    gone.retain(|path| reader.tree_or_blank().get(path).is_absent());
    let since = operation.oldest_version_needed();
    let Some(since) = since.filter(|_| !gone.is_empty()) else {
        return Ok(());
    };

    let hops = Hops::since(reader, since)?;
    let mut renames = BTreeMap::new();
    for old in gone {
        renames.extend(hops.end_of(reader, old)?.map(|end| (old, end)));
    }
    let arrivals = renames.values().map(|(_, arrival)| arrival);
    let units = units::among(reader, arrivals)?;
    let is_edit = |Reversal { change, .. }: &&Reversal| {
        change.before.is_file() && change.after.is_file() && !change.is_barrier()
    };
    let mut followed = HashMap::new();
    let mut notes = Vec::new();
    for (old, (seq, Change { path: new, .. })) in renames {
        let at_new = by_path.get(new).map_or(&[][..], Vec::as_slice);
        let is_free = at_new.iter().all(|reversal| reversal.seq > *seq);
        if is_free && by_path[old].iter().all(is_edit) && units.of(new).is_none() {
            let is_sure = by_path[old].iter().all(|edit| edit.doubt.is_none());
            followed.insert(old.clone(), (new, is_sure.then(|| question(old))));
        } else if at_new.is_empty() && !operation.is_redo() {
            let text = format!("it was renamed from {old}, so the agent's work stays in it");
            notes.push(Reason::new(PathNoteKind::Renamed, text).at(new));
        }
    }

    operation.unrecorded.extend(notes);
    for Reversal { change, doubt, .. } in &mut operation.files {
        if let Some((new, question)) = followed.get_mut(&change.path) {
            change.path = new.clone();
            // The oldest edit is taken back last, so the question hides no clash in a later one.
            *doubt = question.take().or(doubt.take());
        }
    }
    Ok(())
}

fn question(old: &RelPath) -> Reason {
    let text = format!(
        "it was renamed from {old} afterwards; overwriting keeps this name and later edits"
    );
    Reason::new(PathNoteKind::Renamed, text)
}

/// A change by which a file has come to a path, and its event.
type Arrival = (EventSeq, Change);

/// The halves of the renames that the log may hold, whoever made them.
#[derive(Default)]
struct Hops {
    /// The file that has last left each path, and when.
    departures: HashMap<RelPath, (EventSeq, Entry)>,
    /// By the file's identity, oldest first.
    arrivals: HashMap<u64, Vec<Arrival>>,
}

impl Hops {
    fn since(reader: Reader, seq: EventSeq) -> Result<Self> {
        let turn = reader.state.turn_at(seq);
        let start = turn.map_or(Place::START, |turn| turn.place);
        let mut hops = Self::default();
        reader.log.each_event(start, |event| {
            for change in event.changes() {
                let (before, after) = (&change.before, &change.after);
                if after.is_absent() {
                    let departure = (event.seq, before.clone());
                    hops.departures.insert(change.path.clone(), departure);
                } else if let Some(identity) = after.identity()
                    && after.is_file()
                    && before.identity() != Some(identity)
                {
                    let arrivals = hops.arrivals.entry(identity).or_default();
                    arrivals.push((event.seq, change.clone()));
                }
            }
        })?;
        Ok(hops)
    }

    /// The last rename of the file that has left `path`, if that has led to a file which is there.
    fn end_of(&self, reader: Reader, path: &RelPath) -> Result<Option<&Arrival>> {
        let read = |content: Content| reader.store.read(&content.id, content.size);
        let mut departure = self.departures.get(path);
        while let Some((left, file)) = departure {
            let arrivals = file.identity().and_then(|id| self.arrivals.get(&id));
            let arrivals = arrivals.into_iter().flatten();
            let mut first = None;
            for arrival @ (_, change) in arrivals.filter(|(came, _)| came >= left) {
                if !is_same_file(&read, file, &change.after)? {
                    break;
                }
                // The file may have moved on, and another one have taken this name.
                let now = reader.tree_or_blank().get(&change.path);
                if now.is_file() && is_same_file(&read, &change.after, &now)? {
                    return Ok(Some(arrival));
                }
                first = first.or(Some(arrival));
            }
            let Some((came, change)) = first else {
                break;
            };
            departure = self.departures.get(&change.path);
            departure = departure.filter(|(left, _)| left > came);
        }
        Ok(None)
    }
}
