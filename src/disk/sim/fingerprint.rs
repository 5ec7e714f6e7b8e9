//! Telling whether two simulated disks are in the same state.

use std::collections::BTreeMap;
use std::hash::Hash;

use xxhash_rust::xxh3::Xxh3Default;

use super::volume::{Inode, TOP, Volume};
use crate::model::Nanos;

/// Hashes of all that can be reached on a disk, now or after a power cut.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Fingerprint {
    /// The names, bytes and rights, and which of them are durable.
    pub contents: u128,
    /// The inode numbers and the times. A time counts by its second and by its place among the
    /// others, since each call on the disk moves the clock a little.
    stats: u128,
}

/// Numbers the inodes in the order in which they are reached.
#[derive(Default)]
struct Reached {
    inodes: Vec<Inode>,
    numbers: BTreeMap<Inode, usize>,
}

impl Reached {
    fn number(&mut self, inode: Inode) -> usize {
        *self.numbers.entry(inode).or_insert_with(|| {
            self.inodes.push(inode);
            self.inodes.len()
        })
    }
}

impl Volume {
    pub fn fingerprint(&self) -> Fingerprint {
        let mut contents = Xxh3Default::new();
        let mut reached = Reached::default();
        reached.number(TOP);
        for relink in &self.pending {
            (relink.synced_on, relink.entries.len()).hash(&mut contents);
            for (folder, key, named) in &relink.entries {
                let durable = self.nodes[*folder].durable_entries.get(key);
                let is_outdated = durable.is_some_and(|(number, _)| *number > relink.number);
                let named = named.as_ref();
                let named = named.map(|(name, inode)| (name, reached.number(*inode)));
                (reached.number(*folder), key, named, is_outdated).hash(&mut contents);
            }
        }
        let mut next = 0;
        while let Some(&inode) = reached.inodes.get(next) {
            next += 1;
            let node = &self.nodes[inode];
            let stat = &node.stat;
            (stat.kind as u8, stat.device, stat.is_placeholder).hash(&mut contents);
            (stat.mode, &node.attributes, &node.synced).hash(&mut contents);
            (node.durable_mode, &node.durable_attributes).hash(&mut contents);
            (&node.content, node.read_error, &node.target).hash(&mut contents);
            let visible = node.entries.values().map(|named| (false, named));
            let durable = node.durable_entries.values();
            let durable = durable.filter_map(|(_, named)| Some((true, named.as_ref()?)));
            for (is_durable, (name, child)) in visible.chain(durable) {
                (next, is_durable, name, reached.number(*child)).hash(&mut contents);
            }
        }
        Fingerprint {
            contents: contents.digest128(),
            stats: self.hash_stats(&reached.inodes),
        }
    }

    fn hash_stats(&self, inodes: &[Inode]) -> u128 {
        let mut hasher = Xxh3Default::new();
        let mut times = vec![self.now];
        for &inode in inodes {
            let stat = &self.nodes[inode].stat;
            (stat.inode, stat.links).hash(&mut hasher);
            times.extend([stat.mtime, stat.ctime, stat.born.unwrap_or(Nanos(0))]);
        }
        let mut sorted = times.clone();
        sorted.sort_unstable();
        sorted.dedup();
        for time in times {
            (time.0 / 1_000_000_000, sorted.binary_search(&time)).hash(&mut hasher);
        }
        hasher.digest128()
    }
}
