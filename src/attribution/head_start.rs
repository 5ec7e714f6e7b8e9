//! Telling which changes a tool may have made before its call was logged.
//!
//! In `record_async(Call::shell("rm a"), command.output())`, the command is running before the call
//! can begin. So the capture before such a call holds back what has changed since the `Call` was
//! made. Once the call is logged, a second capture finds that again, with the call as a claimant.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use super::claims::{date_by_new_folders, may_have_made};
use crate::log::event::CallBegin;
use crate::model::{CallSeq, EarlyChange, Nanos, RelPath, Sighting};

/// A tool is made just before it is passed on. Its `Call` may be much older, as after an approval.
const LONGEST: Duration = Duration::from_secs(5);
/// A change this soon after the `Call` was made leaves a person no time to react.
const PROMPTLY: Duration = Duration::from_secs(1);

/// The time in which a call's tool may have been running already.
pub struct HeadStart {
    call: CallBegin,
    made: Nanos,
    /// The file clock when the tool started, at the earliest.
    pub since: Nanos,
    /// The paths whose changes have been held back.
    pub held: BTreeSet<RelPath>,
    /// The call's seq, once it is logged.
    pub logged_as: Option<CallSeq>,
}

impl HeadStart {
    /// The head start of a call that was `made`, and then `passed` on with its tool, by the file clock.
    pub fn new(call: CallBegin, made: Nanos, passed: Nanos) -> Self {
        Self {
            call,
            made,
            since: made.max(passed - LONGEST),
            held: BTreeSet::new(),
            logged_as: None,
        }
    }

    /// Before the call is logged, takes what may be its work out of `sightings`, which are sorted by
    /// path. Afterwards, marks them as early.
    pub fn sift(&mut self, sightings: &mut Vec<Sighting>) {
        let Some(call) = self.logged_as else {
            return self.hold_back(sightings);
        };
        for sighting in sightings {
            let is_prompt = sighting.changed_at.since(self.made) < PROMPTLY;
            sighting.early = Some(EarlyChange { call, is_prompt });
        }
    }

    fn hold_back(&mut self, sightings: &mut Vec<Sighting>) {
        date_by_new_folders(sightings);
        // A folder that comes or goes is logged together with what is in it.
        let folders: HashSet<RelPath> = sightings
            .iter()
            .filter(|found| found.before.is_folder() != found.after.is_folder())
            .map(|found| found.path.clone())
            .collect();
        let top_of = |path: &RelPath| {
            let above = path.ancestors().filter(|folder| folders.contains(folder));
            above.min().unwrap_or_else(|| path.clone())
        };
        let may_be_tools = |found: &&Sighting| {
            let is_in_scope = !found.before.is_skipped() && !found.after.is_skipped();
            // Undo cannot bring back an ignored file, but must name it.
            let is_lost = found.before.stamp().is_some() && !found.after.is_recorded();
            (is_in_scope || is_lost)
                && found.before != found.after
                && found.changed_at.at_the_latest() >= self.since
                && may_have_made(&self.call, found)
        };
        let tops = sightings.iter().filter(may_be_tools);
        let tops: HashSet<RelPath> = tops.map(|found| top_of(&found.path)).collect();
        let held = sightings.extract_if(.., |found| tops.contains(&top_of(&found.path)));
        self.held.extend(held.map(|found| found.path));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Entry;
    use crate::model::samples::{file, folder, ignored, path};

    fn at(seconds: u64) -> Nanos {
        Nanos(1) + Duration::from_secs(seconds)
    }

    #[test]
    fn only_what_may_be_the_tools_is_held_back() {
        let removal = |name, before, second| {
            Sighting::new(path(name), before, Entry::Absent, None, at(second))
        };
        for (made, passed, wanted) in [
            (10, 10, &["d", "d/old", "key", "new"][..]),
            (9, 10, &["d", "d/old", "key", "new", "recent"]),
            (0, 10, &["d", "d/old", "key", "new", "recent"]),
            (11, 11, &[]),
        ] {
            let mut sightings = vec![
                removal("d", folder(0o755), 10),
                removal("d/old", file("x"), 1),
                removal("key", ignored(1), 10),
                removal("new", file("x"), 10),
                removal("old", file("x"), 1),
                removal("recent", file("x"), 9),
            ];
            let mut head_start = HeadStart::new(CallBegin::default(), at(made), at(passed));
            head_start.sift(&mut sightings);
            let held: Vec<_> = head_start.held.iter().map(RelPath::to_string).collect();
            assert_eq!(held, wanted);
            assert_eq!(sightings.len() + held.len(), 6);
        }
    }
}
