//! What the log says about where files came from: the inodes, sizes and birth times in its changes,
//! and the commands of its calls.

use std::collections::{HashMap, HashSet};

use super::losses::Loss;
use crate::log::event::{Body, Event};
use crate::log::outside::shown;
use crate::model::{CallSeq, Change, Entry, Micros, Millis};
use crate::shell;

/// What the events from some turn on say.
pub struct Evidence {
    /// Whatever was made from then on is the agent's.
    began: Micros,
    pub(super) commands: HashMap<CallSeq, (String, shell::Dialect)>,
    pub(super) losses: Vec<Loss>,
    /// Unrecorded paths that calls have made.
    made_by_calls: HashSet<String>,
    /// The unrecorded paths whose changes undo can take back all the same.
    saved: HashSet<String>,
    /// What those held.
    pub(super) saved_entries: Vec<Entry>,
}

impl Evidence {
    pub fn since(turn_began: Millis) -> Self {
        Self {
            began: turn_began.nanos().micros(),
            commands: HashMap::new(),
            losses: Vec::new(),
            made_by_calls: HashSet::new(),
            saved: HashSet::new(),
            saved_entries: Vec::new(),
        }
    }

    /// Whether something with this birth time was there before the turn.
    pub fn is_older(&self, born: Micros) -> bool {
        born < self.began
    }

    pub fn was_saved(&self, path: &str) -> bool {
        self.saved.contains(path)
    }

    pub fn add(&mut self, event: &Event) {
        match &event.body {
            Body::CallBegin(call) => {
                // Files are stamped by a clock that lags behind the turn's.
                self.began = self.began.min(call.file_clock);
                if let Some(command) = shell::command_in(&call.arguments) {
                    let dialect = shell::Dialect::of(call.tool.as_deref());
                    self.commands
                        .insert(event.seq.as_call(), (command, dialect));
                }
            }
            Body::Observed(logged) => logged
                .changes
                .iter()
                .for_each(|change| self.add_change(change)),
            Body::Git(seen) if seen.kept => {
                self.saved.insert(seen.repository.join(b".git").to_string());
            }
            Body::Outside(logged) => {
                let restorable = logged
                    .changes
                    .iter()
                    .filter(|change| change.before.is_recorded());
                self.saved_entries
                    .extend(restorable.clone().map(|change| change.before.clone()));
                self.saved
                    .extend(restorable.map(|change| shown(&logged.root, &change.path)));
            }
            Body::Unrecorded(logged) => {
                for change in &logged.changes {
                    self.add_unrecorded(&change.path, &change.before, &change.after, change.born);
                }
            }
            _ => {}
        }
    }

    /// The person's changes count too. If they delete the original, the agent's copy is the last.
    fn add_change(&mut self, change: &Change) {
        if !change.before.is_skipped() && !change.after.is_skipped() {
            return;
        }
        let path = change.path.to_string();
        if change.turn.is_some() {
            self.add_unrecorded(&path, &change.before, &change.after, None);
        } else if !self.made_by_calls.remove(&path) && !change.after.is_recorded() {
            self.losses
                .extend(Loss::of(&path, &change.before, &change.after));
        }
    }

    fn add_unrecorded(&mut self, path: &str, before: &Entry, after: &Entry, born: Option<Micros>) {
        if before.is_absent() {
            self.made_by_calls.insert(path.to_owned());
        } else if let Some(mut loss) = Loss::of(path, before, after) {
            loss.born = born;
            loss.was_made_by_call = self.made_by_calls.contains(path);
            self.losses.push(loss);
        }
    }
}
