//! Which calls may have made each change that a scan found.
//!
//! A call that only reads, or that declares other paths, cannot have. A change that no call can have
//! made is the person's. `ruling` picks among the calls of the others.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::doubt::ABANDONED_AFTER;
use crate::log::event::{CallBegin, Watched};
use crate::log::{Calls, OpenCall, State};
use crate::model::hash::fit_json;
use crate::model::{
    CallSeq, Caveat, Change, Doubt, Entry, Nanos, RelPath, Sighting, SkipReason, Stat, Verdict,
};

/// The calls that may have made the changes of one scan.
pub struct Claims<'a> {
    calls: &'a Calls,
    /// Those that may write, and whose end no scan has seen. Of equal claims, the first wins.
    unsettled: Vec<&'a OpenCall>,
}

impl<'a> Claims<'a> {
    /// The claims of the calls that are open. `ending` is the call at whose end the scan is made, if any.
    pub fn of(state: &'a State, ending: Option<CallSeq>) -> Self {
        let calls = &state.calls;
        let writing = calls.open.iter().filter(|call| !call.begin.is_read_only());
        let mut unsettled: Vec<&OpenCall> = writing.chain(&calls.uncaptured).collect();
        // The newest turn comes first, so that undoing it takes the change back. Within a turn,
        // a call that is known to end comes before one that may never do so.
        unsettled
            .sort_by_key(|call| Reverse((call.begin.turn, Some(call.seq()) == ending, call.seq())));
        Self { calls, unsettled }
    }

    /// The file clock when the oldest of the calls began.
    pub fn since(&self) -> Option<Nanos> {
        self.unsettled.iter().map(|call| began(call)).min()
    }

    /// Makes changes of `sightings`, which are sorted by path, and has `rule` pick among the calls
    /// that may have made each. A sighting that only found a new inode is no change.
    pub fn attribute(
        &self,
        mut sightings: Vec<Sighting>,
        rule: impl FnOnce(&mut [Change]),
    ) -> Vec<Change> {
        let known = sightings.iter().map(|sighting| &sighting.before);
        let recorded = known.filter(|before| before.is_recorded());
        let recorded_inodes: HashSet<u64> = recorded.filter_map(Entry::identity).collect();
        sightings.retain(|sighting| sighting.before != sighting.after);
        date_by_new_folders(&mut sightings);
        let clues = sightings.iter().map(|found| (found.stat, found.changed_at));
        let clues: Vec<_> = clues.collect();
        let claimed = sightings.into_iter().map(|sighting| self.claimed(sighting));
        let mut changes: Vec<Change> = claimed.collect();
        rule(&mut changes);

        let mut moved_folders = HashSet::new();
        for (change, (stat, changed_at)) in changes.iter_mut().zip(clues) {
            let likeliest = change.claim().calls().next();
            let Some(call) = likeliest.and_then(|(_, call)| self.find(call)) else {
                // The log keeps no evidence on what only the person can have changed.
                (change.at, change.activity, change.dated_by_folder) = (None, None, false);
                continue;
            };
            let came_with_folder = moved_folders.contains(change.path.parent_bytes());
            let inode = change.after.identity();
            let is_from_afar = inode.is_some_and(|inode| !recorded_inodes.contains(&inode));
            let stat = stat.filter(|_| is_from_afar);
            change.born =
                earlier_birth(change, stat, began(call), came_with_folder).map(Nanos::micros);
            if change.born.is_some() && change.after.is_folder() {
                moved_folders.insert(change.path.clone());
            }
            let is_after_its_end = self.calls.job_of(call.seq()).is_none()
                && self.calls.awaiting_events(changed_at).map(OpenCall::seq) == Some(call.seq());
            if is_after_its_end && change.verdict == Some(Verdict::Agent) {
                change.verdict = Some(Verdict::Doubt(Doubt::LateEvent));
            }
            change.late = changed_at.since(began(call)) > ABANDONED_AFTER;
            let end_failed = self
                .calls
                .uncaptured
                .iter()
                .any(|it| it.seq() == call.seq());
            let begin_caveat = call.begin.capture_failed.then_some(Caveat::BeginFailed);
            change.caveat = begin_caveat.or(end_failed.then_some(Caveat::EndFailed));
        }
        changes
    }

    fn find(&self, seq: CallSeq) -> Option<&'a OpenCall> {
        let jobs = self.calls.jobs.iter().map(|job| &job.call);
        let ended = self.calls.watched.iter().map(|(call, _)| call);
        let all = self.unsettled.iter().copied().chain(jobs).chain(ended);
        all.chain(&self.calls.aftermath.calls)
            .find(|call| call.seq() == seq)
    }

    /// A change with all the calls that may have made it.
    fn claimed(&self, sighting: Sighting) -> Change {
        let mut calls = match self.missed_by_watcher(&sighting) {
            Some(call) => vec![call],
            None => self.running_for(&sighting),
        };
        // A save just after a call replaces the time of that call's write, if its event is late.
        if calls.is_empty() && sighting.before.is_file() && sighting.after.is_file() {
            calls.extend(self.calls.awaiting_events(sighting.changed_at));
        }
        let mut calls = calls.iter().map(|call| (call.begin.turn, call.seq()));
        let (turn, call) = calls.next().unzip();
        Change {
            turn,
            call,
            also: calls.collect(),
            ..Change::sighted(sighting)
        }
    }

    /// The call that was running when a file was written, if that is only found after its end.
    fn missed_by_watcher(&self, sighting: &Sighting) -> Option<&'a OpenCall> {
        let (before, after, changed_at) = (&sighting.before, &sighting.after, sighting.changed_at);
        // The ctime of any other change may be older than the change, as after a folder's rename.
        let is_file = after.is_file() || sighting.stat.is_some_and(|stat| stat.is_file());
        let is_rescoped = before.why_skipped() != after.why_skipped()
            && after.why_skipped() != Some(SkipReason::TooLarge);
        if before.is_absent() || !is_file || is_rescoped || before.identity() != after.identity() {
            return None;
        }
        let was_running = |(call, end): &&(OpenCall, Watched)| {
            // Within one tick of the file clock, a save by the person looks the same. But that
            // raises an event.
            let is_before_end = changed_at.at_the_latest() < end.file_clock.nanos()
                || (sighting.was_silent && changed_at.micros() <= end.ended);
            began(call) <= changed_at && is_before_end && call.begin.may_change(&sighting.path)
        };
        Some(&self.calls.watched.iter().rfind(was_running)?.0)
    }

    /// The calls and then the jobs that may have changed the path. Beside a call that may have, only
    /// a job that names it counts.
    fn running_for(&self, sighting: &Sighting) -> Vec<&'a OpenCall> {
        let is_touched = self
            .since()
            .is_some_and(|since| !is_only_rescoped(sighting, since));
        let mut calls = self.unsettled.clone();
        calls.retain(|call| is_touched && may_have_made(&call.begin, sighting));
        let has_call = !calls.is_empty();
        for job in self.calls.writing_jobs().rev() {
            if (!has_call || job.names(&sighting.path))
                && job.call.begin.may_change(&sighting.path)
                && !is_only_rescoped(sighting, began(&job.call))
            {
                calls.push(&job.call);
            }
        }
        calls
    }
}

fn began(call: &OpenCall) -> Nanos {
    call.begin.file_clock.nanos()
}

/// Whether the call may change the path, or declared a path that this folder leads to.
pub(super) fn may_have_made(call: &CallBegin, sighting: &Sighting) -> bool {
    let (path, before, after) = (&sighting.path, &sighting.before, &sighting.after);
    // An ignored folder that was there before loses nothing by a new worktree.
    if call.adds_worktree_in().is_some() && before.is_skipped() {
        return false;
    }
    // Writing a declared file may take making its folders, and removing it may empty them.
    let folder_came_or_went = (before.is_absent() || after.is_absent())
        && !before.is_file_or_link()
        && !after.is_file_or_link();
    let mut declared = call.paths.iter().flatten();
    call.may_change(path) || (folder_came_or_went && declared.any(|declared| path.covers(declared)))
}

/// Whether the entry has only come into scope or left it, and is untouched since `since`.
fn is_only_rescoped(sighting: &Sighting, since: Nanos) -> bool {
    let Sighting {
        before,
        after,
        stat,
        changed_at,
        ..
    } = sighting;
    if before.is_absent() || after.is_absent() {
        return false;
    }
    if [before, after]
        .map(Entry::why_skipped)
        .contains(&Some(SkipReason::Placeholder))
    {
        // Evicting and fetching move the ctime, and leave the inode, the size and the mtime.
        let sizes = before.size().zip(after.size());
        let inodes = before.identity().zip(after.identity());
        return inodes.into_iter().chain(sizes).all(|(old, new)| old == new)
            && stat.is_none_or(|stat| stat.is_folder() || stat.mtime.at_the_latest() < since);
    }
    if let Some(stamp) = before.stamp() {
        return stat.is_some_and(|stat| fit_json(stat.fingerprint()) == stamp);
    }
    (before.is_skipped() || after.is_skipped()) && changed_at.at_the_latest() < since
}

/// The birth time of an entry that is new at its path, if it is older than the call. A further name
/// for a file does not count, unless it came with a folder that was moved.
fn earlier_birth(
    change: &Change,
    stat: Option<Stat>,
    began: Nanos,
    came_with_folder: bool,
) -> Option<Nanos> {
    let stat = stat?;
    let has_arrived = change.after.is_recorded() && change.before.is_replaced_by(&stat);
    let was_moved = stat.links == 1 || stat.is_folder() || came_with_folder;
    let born = stat.born?.at_the_latest();
    (has_arrived && was_moved && born < began).then_some(born)
}

/// Moving a folder leaves the ctimes inside it alone. So whatever is in a new folder counts as
/// changed no earlier than that folder. `sightings` are sorted by path.
pub(super) fn date_by_new_folders(sightings: &mut [Sighting]) {
    let mut new_folders: HashMap<RelPath, Nanos> = HashMap::new();
    for sighting in sightings
        .iter_mut()
        .filter(|sighting| !sighting.before.is_skipped())
    {
        if let Some(&folder_time) = new_folders.get(sighting.path.parent_bytes()) {
            sighting.changed_at = sighting.changed_at.max(folder_time);
        }
        if sighting.after.is_folder() && !sighting.before.is_folder() {
            new_folders.insert(sighting.path.clone(), sighting.changed_at);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::log::Place;
    use crate::model::samples::{file, folder, path};
    use crate::model::{EventSeq, Offset, TurnSeq};

    const START: Nanos = Nanos(1_000_000_000_123_000);

    fn call(seq: u64, turn: u64, paths: Option<&[&str]>) -> OpenCall {
        let begin = CallBegin {
            turn: TurnSeq(turn),
            paths: paths.map(|paths| paths.iter().map(|text| path(text)).collect()),
            file_clock: START.micros(),
            ..CallBegin::default()
        };
        OpenCall {
            place: Place {
                seq: EventSeq(seq),
                frame: Offset::START,
            },
            begin,
            command_hash: None,
            has_changes: false,
            run: None,
        }
    }

    fn sighting(name: &str, before: Entry, after: Entry) -> Sighting {
        Sighting::new(path(name), before, after, None, START)
    }

    fn edit(name: &str) -> Sighting {
        sighting(name, file("old"), file("new"))
    }

    fn attribute(calls: &[OpenCall], ending: Option<u64>, sighting: Sighting) -> Change {
        let mut state = State::default();
        state.calls.open = calls.to_vec();
        Claims::of(&state, ending.map(CallSeq))
            .attribute(vec![sighting], |_| ())
            .remove(0)
    }

    fn owner(calls: &[OpenCall], sighting: Sighting) -> Option<u64> {
        attribute(calls, None, sighting).call.map(|call| call.0)
    }

    #[test]
    fn a_change_that_no_call_can_have_made_is_the_persons() {
        assert_eq!(owner(&[], edit("a")), None);
        assert_eq!(owner(&[call(2, 1, Some(&[]))], edit("a")), None);
        assert_eq!(owner(&[call(2, 1, Some(&["b"]))], edit("a")), None);
    }

    #[test]
    fn what_follows_from_a_call_is_taken_from_the_one_that_is_picked() {
        let mut state = State::default();
        state.calls.open = vec![call(2, 1, Some(&["src"])), call(4, 3, None)];
        state.calls.open[0].begin.capture_failed = true;
        let changes = Claims::of(&state, None).attribute(vec![edit("b"), edit("src/a")], |all| {
            assert_eq!(all[0].also, []);
            assert_eq!(all[1].also, [(TurnSeq(1), CallSeq(2))]);
            (all[1].turn, all[1].call) = all[1].also.pop().unzip();
        });
        let caveats = (changes[0].caveat, changes[1].caveat);
        assert_eq!(caveats, (None, Some(Caveat::BeginFailed)));
    }

    #[test]
    fn a_declared_file_brings_its_new_folders_but_not_their_modes() {
        let calls = [call(2, 1, Some(&["d/a"]))];
        assert_eq!(
            owner(&calls, sighting("d", Entry::Absent, folder(0o755))),
            Some(2)
        );
        assert_eq!(
            owner(&calls, sighting("d", folder(0o700), folder(0o755))),
            None
        );
    }

    #[test]
    fn the_newest_turn_wins_and_then_the_call_that_ends() {
        let calls = [call(2, 1, None), call(4, 3, None), call(5, 3, None)];
        assert_eq!(attribute(&calls, Some(2), edit("a")).call, Some(CallSeq(5)));
        assert_eq!(attribute(&calls, Some(4), edit("a")).call, Some(CallSeq(4)));
    }

    #[test]
    fn a_write_that_is_found_late_goes_to_the_call_that_was_running() {
        let at = |millis| START + Duration::from_millis(millis);
        let end = Watched {
            file_clock: at(8).micros(),
            ended: at(10).micros(),
            events_may_be_late: false,
        };
        let mut state = State::default();
        state.calls.watched = vec![(call(2, 1, None), end)];
        let is_the_calls = |changed_at, was_silent| {
            let sighting = Sighting {
                changed_at,
                was_silent,
                ..edit("a")
            };
            Claims::of(&state, None).attribute(vec![sighting], |_| ())[0]
                .call
                .is_some()
        };
        assert!(is_the_calls(at(4), false) && is_the_calls(at(8), true));
        assert!(!is_the_calls(at(8), false) && !is_the_calls(at(12), true));
        assert!(!is_the_calls(START - Duration::from_millis(4), true));
    }

    #[test]
    fn a_change_is_late_after_a_minute() {
        let after = |seconds| {
            let changed_at = START + Duration::from_secs(seconds);
            attribute(
                &[call(2, 1, None)],
                None,
                Sighting {
                    changed_at,
                    ..edit("a")
                },
            )
            .late
        };
        assert!(!after(60) && after(61));
    }

    #[test]
    fn an_old_file_that_only_comes_into_scope_is_not_the_calls() {
        let calls = [call(2, 1, None)];
        let appears = sighting("a", Entry::unknown(SkipReason::Ignored), file("x"));
        let changed_at = START - Duration::from_secs(5);
        assert_eq!(
            owner(
                &calls,
                Sighting {
                    changed_at,
                    ..appears.clone()
                }
            ),
            None
        );
        assert_eq!(owner(&calls, appears), Some(2));
    }
}
