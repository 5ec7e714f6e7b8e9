//! Telling the agent's own new files from the only copy of something that was never recorded.
//!
//! After `cp .env env.bak; rm .env`, deleting the new file would lose the ignored one for good. `evidence`
//! gathers what the log knows, `losses` lists what unrecorded things are gone, and `outputs` says
//! which files a command may have made of them.

mod evidence;
mod losses;
mod outputs;

pub use evidence::Evidence;

use std::collections::{HashMap, HashSet};

use crate::model::{CallSeq, Caveat, Change, Entry, RelPath, sqlite};
use losses::{Loss, Losses, Severity};
use outputs::Outputs;

/// Gives a caveat to each change that may have put the only copy of something in place.
/// `changes` are all that would be taken back, oldest first.
pub fn mark_only_copies(evidence: &Evidence, mut changes: Vec<&mut Change>) {
    let is_suspect =
        |change: &&mut Change| change.born.is_some() || change.caveat.is_some() || change.wider;
    if evidence.losses.is_empty() && !changes.iter().any(is_suspect) {
        return;
    }
    let mut tracer = Tracer::new(evidence, &changes);
    for change in &mut changes {
        if let Some(caveat) = tracer.caveat_for(change) {
            change.caveat = Some(caveat);
        }
    }
}

/// Some entries, by which to know what has been moved or copied from one of them.
#[derive(Default)]
struct Origins {
    inodes: HashSet<u64>,
    /// Each stands for a file's bytes or a link's target.
    contents: HashSet<Vec<u8>>,
}

impl Origins {
    fn add(&mut self, entry: &Entry) {
        self.inodes.extend(entry.identity());
        self.contents.extend(content_key(entry));
    }

    fn has_inode_of(&self, change: &Change) -> bool {
        // An inode that was written in place says nothing of where its bytes came from.
        let has_arrived = |inode: &u64| Some(*inode) != change.before.identity();
        let inode = change.after.identity().filter(has_arrived);
        inode.is_some_and(|inode| self.inodes.contains(&inode))
    }

    fn has_content_of(&self, change: &Change) -> bool {
        content_key(&change.after).is_some_and(|key| self.contents.contains(&key))
    }
}

/// Follows inodes and contents through some changes, in order.
struct Tracer<'a> {
    evidence: &'a Evidence,
    losses: Losses<'a>,
    outputs: HashMap<CallSeq, Outputs>,
    /// The paths at which the last change leaves nothing.
    gone_in_the_end: HashSet<RelPath>,
    /// What was at each path before its first change.
    starts: HashMap<RelPath, Entry>,
    /// The paths to which something recorded has been moved.
    was_moved: HashSet<RelPath>,
    /// What comes back in any case, or is the agent's own.
    safe: Origins,
    /// What has been found to be an only copy, wherever it goes next.
    precious: Origins,
    /// The folders that are copies, each with the call that made it. What that call put in one is a
    /// part of the copy.
    copied_folders: HashMap<RelPath, Option<CallSeq>>,
}

impl<'a> Tracer<'a> {
    fn new(evidence: &'a Evidence, changes: &[&mut Change]) -> Self {
        let mut starts = HashMap::new();
        let mut safe = Origins::default();
        for entry in &evidence.saved_entries {
            safe.add(entry);
        }
        let mut gone_in_the_end = HashSet::new();
        for change in changes {
            if change.after.is_absent() {
                gone_in_the_end.insert(change.path.clone());
            } else {
                gone_in_the_end.remove(&change.path);
            }
            starts.entry(change.path.clone()).or_insert_with(|| {
                if change.before.is_recorded() {
                    safe.add(&change.before);
                }
                change.before.clone()
            });
        }
        let moves = changes
            .iter()
            .filter(|change| change.wider && safe.has_inode_of(change));
        let was_moved = moves.map(|change| change.path.clone()).collect();
        let ends = changes.iter().map(|change| (&change.path, &change.after));
        let ends: HashMap<_, _> = ends.collect();
        let survivors = ends
            .into_values()
            .filter_map(|end| Some((end.identity()?, end)));
        let survivors = survivors.collect();
        let predates_turn = |loss: &&Loss| loss.born.is_none_or(|born| evidence.is_older(born));
        let losses = Losses::of(evidence.losses.iter().filter(predates_turn), &survivors);
        let commands = evidence.commands.iter().filter(|_| !losses.all.is_empty());
        Self {
            evidence,
            outputs: commands
                .map(|(call, (command, dialect))| (*call, Outputs::of(command, *dialect, &losses)))
                .collect(),
            gone_in_the_end,
            was_moved,
            losses,
            safe,
            precious: Origins::default(),
            starts,
            copied_folders: HashMap::new(),
        }
    }

    fn caveat_for(&mut self, change: &Change) -> Option<Caveat> {
        let start = self.starts.get(&change.path)?;
        let is_same_folder = start.is_folder() && change.after.is_folder();
        if !change.after.is_recorded() || is_same_folder {
            return None;
        }
        if self.safe.has_content_of(change) {
            return self
                .is_new_in_wider_scope(change)
                .then_some(Caveat::NewInWiderScope);
        }
        let caveat = if start.is_recorded() {
            Caveat::OverRecorded
        } else {
            Caveat::OnlyCopy
        };
        // A new file may be recorded while it is still empty or half written.
        let is_being_filled =
            change.before.is_file() && change.before.size() <= change.after.size();
        let is_new = start.is_absent() && (change.before.is_absent() || is_being_filled);
        let is_copy = self.is_copy(change, is_new);
        let is_precious = is_copy
            || self.was_moved_in(change)
            || self.precious.has_inode_of(change)
            || self.precious.has_content_of(change)
            || change.caveat == Some(Caveat::OnlyCopy);
        if !is_precious && self.is_new_in_wider_scope(change) {
            return Some(Caveat::NewInWiderScope);
        }
        if !is_precious {
            self.safe.inodes.extend(change.after.identity());
            return None;
        }
        self.precious.add(&change.after);
        if is_copy && change.after.is_folder() {
            self.copied_folders.insert(change.path.clone(), change.call);
        }
        Some(caveat)
    }

    /// What was only moved here goes back, and a new part of an older database goes with the rest.
    fn is_new_in_wider_scope(&self, change: &Change) -> bool {
        let is_new = |path: &RelPath| self.starts.get(path).is_some_and(Entry::is_absent);
        change.wider
            && is_new(&change.path)
            && is_new(&sqlite::main_file(&change.path))
            && !self.gone_in_the_end.contains(&change.path)
            && !self.was_moved.contains(&change.path)
    }

    /// Whether it is older than the turns, and comes from no recorded path.
    fn was_moved_in(&self, change: &Change) -> bool {
        let is_older = change.born.is_some_and(|born| self.evidence.is_older(born));
        // NTFS gives a new file the birth time of one that has just had its name.
        let may_be_inherited = cfg!(windows)
            && self
                .starts
                .get(&change.path)
                .is_some_and(Entry::is_recorded);
        is_older && !may_be_inherited && !self.safe.has_inode_of(change)
    }

    /// Any one sign is enough for a file that `is_new`. One that was there before needs more.
    fn is_copy(&self, change: &Change, is_new: bool) -> bool {
        let Change { path, after, .. } = change;
        let is_in_copy = self.copied_folders.get(path.parent_bytes()) == Some(&change.call);
        let is_made_here = is_new && !self.safe.has_inode_of(change);
        if is_in_copy && is_made_here {
            return true;
        }
        if after.size() == Some(0) {
            return false;
        }
        if after.identity() != change.before.identity() && self.losses.has_inode_of(after) {
            return true;
        }
        if self.losses.all.is_empty() {
            return false;
        }

        let name = String::from_utf8_lossy(path.name());
        let no_command = Outputs::default();
        let outputs = change.call.and_then(|call| self.outputs.get(&call));
        let outputs = outputs.unwrap_or(&no_command);
        let by_size = self
            .losses
            .by_size(after)
            .filter(|_| !outputs.spells_out(&name));
        let source = if is_made_here {
            let by_name = self.losses.by_name(&name);
            by_size.max(by_name).max(outputs.source_of(change, &name))
        } else {
            by_size.filter(|_| outputs.reads_a_loss())
        };
        // A copy that the calls have deleted again is brought back only after a real loss.
        source.is_some()
            && (source >= Some(Severity::Changed) || !self.gone_in_the_end.contains(path))
    }
}

fn content_key(entry: &Entry) -> Option<Vec<u8>> {
    match entry {
        Entry::File { id, size: 1.., .. } => Some(id.0.to_vec()),
        Entry::Link { target, .. } => Some(target.as_bytes().to_vec()),
        _ => None,
    }
}
