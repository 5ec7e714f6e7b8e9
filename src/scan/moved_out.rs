//! Knowing a recorded entry again after a call has moved it to a name that is skipped.

use std::collections::HashMap;

use crate::model::hash::fit_json;
use crate::model::{Nanos, Sighting, Stat};

/// The recorded entries that have left their places.
#[derive(Default)]
pub struct MovedOut {
    /// Each one's identity, with its size if it is a file.
    sizes: HashMap<u64, Option<u64>>,
    /// The file clock when the oldest open call began.
    calls_since: Nanos,
}

impl MovedOut {
    /// All that has left its place, if some of it has turned up under a name that is skipped. That
    /// includes the contents of a folder, which the sweep did not enter.
    pub fn find(sightings: &[Sighting], calls_since: Nanos) -> Option<Self> {
        let left = sightings.iter().filter(|found| {
            found.before.is_recorded() && found.before.identity() != found.after.identity()
        });
        let sizes = left.filter_map(|found| Some((found.before.identity()?, found.before.size())));
        let moved_out = Self {
            sizes: sizes.collect(),
            calls_since,
        };
        let skipped = sightings.iter().filter(|found| found.after.is_skipped());
        let mut stats = skipped.filter_map(|found| found.stat);
        let has_turned_up = stats.any(|stat| moved_out.includes(&stat));
        has_turned_up.then_some(moved_out)
    }

    /// Whether this is one of them, and not a new entry that got a deleted one's inode number.
    pub fn includes(&self, stat: &Stat) -> bool {
        let (Some(size), Some(born)) = (self.sizes.get(&fit_json(stat.identity())), stat.born)
        else {
            return false;
        };
        // A birth time that can change is no part of the identity, and exFAT and SMB reuse numbers.
        !stat.birth_can_change
            || (born < self.calls_since && *size == stat.is_file().then_some(stat.size))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::samples::{file, path};
    use crate::model::{Entry, Kind, SkipReason};

    #[test]
    fn an_inode_number_alone_does_not_make_an_ignored_file_the_recorded_one() {
        let stat = |born, size, birth_can_change| Stat {
            kind: Kind::File,
            mode: 0o644,
            uid: 0,
            gid: 0,
            links: 1,
            size,
            device: 0,
            inode: 7,
            mtime: Nanos(1),
            ctime: Nanos(1),
            born: Some(Nanos(born)),
            birth_can_change,
            is_placeholder: false,
        };
        // The recorded file was made at 1 with 3 bytes, and the call began at 5.
        for (born, size, birth_can_change, is_same) in [
            (1, 3, true, true),
            (9, 3, true, false),
            (1, 4, true, false),
            (1, 4, false, true),
            (9, 3, false, false),
        ] {
            let old = file("old").with_clues(&stat(1, 3, birth_can_change));
            let new = stat(born, size, birth_can_change);
            let ignored = Entry::skipped(SkipReason::Ignored, &new, true);
            let sightings = [
                Sighting::new(path(".env"), Entry::Absent, ignored, Some(new), Nanos(9)),
                Sighting::new(path("a"), old, Entry::Absent, None, Nanos(9)),
            ];
            let found = MovedOut::find(&sightings, Nanos(5));
            assert_eq!(found.is_some(), is_same, "{new:?}");
        }
    }
}
