//! Which calls may have made each change that a scan found.
//!
//! A call that only reads, or that declares other paths, cannot have. A change that no call can have
//! made is the person's. The others go on to `ruling`.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::doubt::ABANDONED_AFTER;
use crate::log::event::Watched;

use crate::log::{OpenCall, RunningJob, State};
use crate::model::hash::fit_json;
use crate::model::{CallSeq, Caveat, Change, Entry, Nanos, RelPath, Sighting, TurnSeq};

/// A call that may have made a change.
struct Candidate<'a> {
    call: &'a OpenCall,
    /// It has ended, but the capture at its end failed.
    end_failed: bool,
}

impl Candidate<'_> {
    fn began(&self) -> Nanos {
        self.call.begin.file_clock.nanos()
    }

    fn names(&self, sighting: &Sighting) -> bool {
        self.call.begin.names(&sighting.path)
    }

    /// Whether the call declared this path, or a path that this folder leads to.
    fn declares(&self, sighting: &Sighting) -> bool {
        let Sighting {
            path,
            before,
            after,
            ..
        } = sighting;
        // Writing a declared file may take making its folders, and removing it may empty them.
        let folder_came_or_went = (before.is_absent() || after.is_absent())
            && !before.is_file_or_link()
            && !after.is_file_or_link();
        let mut declared = self.call.begin.paths.iter().flatten();
        declared
            .any(|declared| declared.covers(path) || (folder_came_or_went && path.covers(declared)))
    }
}

/// The calls that may have made the changes of one scan, with the strongest claim first.
pub struct Claims<'a> {
    candidates: Vec<Candidate<'a>>,
    /// The jobs that may write, the newest first.
    jobs: Vec<&'a RunningJob>,
    /// Calls that have ended, and of which a watcher may have missed a change.
    watched: &'a [(OpenCall, Watched)],
}

impl<'a> Claims<'a> {
    /// The claims of the calls that are open. `ending` is the call at whose end the scan is made, if any.
    pub fn of(state: &'a State, ending: Option<CallSeq>) -> Self {
        let mut candidates = Vec::new();
        for call in state
            .calls
            .open
            .iter()
            .filter(|call| !call.begin.is_read_only())
        {
            candidates.push(Candidate {
                call,
                end_failed: false,
            });
        }
        for call in &state.calls.uncaptured {
            candidates.push(Candidate {
                call,
                end_failed: true,
            });
        }
        // The newest turn comes first, so that undoing it takes the change back. Within a turn,
        // a call that is known to end comes before one that may never do so.
        candidates.sort_by_key(|Candidate { call, .. }| {
            Reverse((call.begin.turn, Some(call.seq()) == ending, call.seq()))
        });
        Self {
            candidates,
            jobs: state.calls.writing_jobs().rev().collect(),
            watched: &state.calls.watched,
        }
    }

    /// The file clock when the oldest of the calls began.
    pub fn since(&self) -> Option<Nanos> {
        self.candidates.iter().map(Candidate::began).min()
    }

    /// Makes changes of `sightings`, which are sorted by path, each with the calls that may have made
    /// it. A sighting that only found a new inode is no change.
    pub fn attribute(&self, mut sightings: Vec<Sighting>) -> Vec<Change> {
        let known = sightings.iter().map(|sighting| &sighting.before);
        let recorded = known.filter(|before| before.is_recorded());
        let recorded_inodes: HashSet<u64> = recorded.filter_map(Entry::identity).collect();
        sightings.retain(|sighting| sighting.before != sighting.after);
        date_by_new_folders(&mut sightings);
        let since = self.since();
        let mut changes: Vec<Change> = Vec::new();
        let mut moved_folders = HashSet::new();
        for sighting in sightings {
            if let Some(candidate) = self.missed_by_watcher(&sighting) {
                changes.push(calls_change(&candidate, sighting));
                continue;
            }
            let is_touched = since.is_some_and(|since| !is_only_rescoped(&sighting, since));
            let of_call = self.candidate_for(&sighting).filter(|_| is_touched);
            let jobs = self.jobs_for(&sighting, of_call.is_some());
            let Some(candidate) = of_call.or(jobs.first()) else {
                changes.push(persons_change(sighting));
                continue;
            };
            let came_with_folder = moved_folders.contains(sighting.path.parent_bytes());
            let inode = sighting.after.identity();
            let is_from_afar = inode.is_some_and(|inode| !recorded_inodes.contains(&inode));
            let born = earlier_birth(&sighting, candidate.began(), came_with_folder)
                .filter(|_| is_from_afar);
            if born.is_some() && sighting.after.is_folder() {
                moved_folders.insert(sighting.path.clone());
            }
            changes.push(Change {
                born: born.map(Nanos::micros),
                also: self.others_than(candidate, &jobs, &sighting),
                ..calls_change(candidate, sighting)
            });
        }
        changes
    }

    /// The call that was running when a file was written, if that is only found after its end.
    fn missed_by_watcher(&self, sighting: &Sighting) -> Option<Candidate<'a>> {
        let Sighting {
            before,
            after,
            changed_at,
            ..
        } = sighting;
        // The ctime of any other change may be older than the change, as after a folder's rename.
        if !before.is_file() || !after.is_file() || before.identity() != after.identity() {
            return None;
        }
        let was_running = |(call, end): &&(OpenCall, Watched)| {
            // Within one tick of the file clock, a save by the person looks the same. But that
            // raises an event.
            let is_before_end = changed_at.at_the_latest() < end.file_clock.nanos()
                || (sighting.was_silent && changed_at.micros() <= end.ended);
            call.begin.file_clock.nanos() <= *changed_at
                && is_before_end
                && call.begin.may_change(&sighting.path)
        };
        let (call, _) = self.watched.iter().rfind(was_running)?;
        Some(Candidate {
            call,
            end_failed: false,
        })
    }

    /// The jobs that may have changed the path. Beside a call that may have, only a job that names
    /// it counts.
    fn jobs_for(&self, sighting: &Sighting, has_call: bool) -> Vec<Candidate<'a>> {
        let jobs = self.jobs.iter();
        jobs.filter(|job| !has_call || job.names(&sighting.path))
            .map(|job| Candidate {
                call: &job.call,
                end_failed: false,
            })
            .filter(|job| job.call.begin.may_change(&sighting.path))
            .filter(|job| !is_only_rescoped(sighting, job.began()))
            .collect()
    }

    /// The other calls that may have changed the path.
    fn others_than(
        &self,
        chosen: &Candidate,
        jobs: &[Candidate],
        sighting: &Sighting,
    ) -> Vec<(TurnSeq, CallSeq)> {
        let calls = self.candidates.iter().map(|candidate| candidate.call);
        let calls = calls.chain(jobs.iter().map(|job| job.call));
        calls
            .filter(|call| call.seq() != chosen.call.seq() && call.begin.may_change(&sighting.path))
            .map(|call| (call.begin.turn, call.seq()))
            .collect()
    }

    /// A call that declared the path, or else one that named it, or else one that may change
    /// anything.
    fn candidate_for(&self, sighting: &Sighting) -> Option<&Candidate<'a>> {
        let declaring = self
            .candidates
            .iter()
            .find(|candidate| candidate.declares(sighting));
        let naming = || {
            self.candidates
                .iter()
                .find(|candidate| candidate.names(sighting))
        };
        declaring.or_else(naming).or_else(|| {
            self.candidates
                .iter()
                .find(|candidate| candidate.call.begin.paths.is_none())
        })
    }
}

fn persons_change(sighting: Sighting) -> Change {
    Change {
        wider: sighting.is_wider,
        ..Change::new(sighting.path, sighting.before, sighting.after)
    }
}

fn calls_change(candidate: &Candidate, sighting: Sighting) -> Change {
    let caveat = if candidate.call.begin.capture_failed {
        Some(Caveat::BeginFailed)
    } else {
        candidate.end_failed.then_some(Caveat::EndFailed)
    };
    Change {
        turn: Some(candidate.call.begin.turn),
        call: Some(candidate.call.seq()),
        late: sighting.changed_at.since(candidate.began()) > ABANDONED_AFTER,
        caveat,
        ..Change::sighted(sighting)
    }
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
    if let Some(stamp) = before.stamp() {
        return stat.is_some_and(|stat| fit_json(stat.fingerprint()) == stamp);
    }
    (before.is_skipped() || after.is_skipped()) && changed_at.at_the_latest() < since
}

/// The birth time of an entry that is new at its path, if it is older than the call. A further name
/// for a file does not count, unless it came with a folder that was moved.
fn earlier_birth(sighting: &Sighting, began: Nanos, came_with_folder: bool) -> Option<Nanos> {
    let stat = sighting.stat?;
    let has_arrived = sighting.after.is_recorded() && sighting.before.is_replaced_by(&stat);
    let was_moved = stat.links == 1 || stat.is_folder() || came_with_folder;
    let born = stat.born?.at_the_latest();
    (has_arrived && was_moved && born < began).then_some(born)
}

/// Moving a folder leaves the ctimes inside it alone. So whatever is in a new folder counts as
/// changed no earlier than that folder. `sightings` are sorted by path.
fn date_by_new_folders(sightings: &mut [Sighting]) {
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
    use crate::log::event::CallBegin;
    use crate::model::samples::{file, folder, path};
    use crate::model::{EventSeq, Offset, SkipReason};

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
            .attribute(vec![sighting])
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
    fn a_call_that_declared_the_path_comes_first() {
        let calls = [call(2, 1, Some(&["src"])), call(4, 3, None)];
        assert_eq!(owner(&calls, edit("src/a")), Some(2));
        assert_eq!(owner(&calls, edit("b")), Some(4));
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
        };
        let mut state = State::default();
        state.calls.watched = vec![(call(2, 1, None), end)];
        let is_the_calls = |changed_at, was_silent| {
            let sighting = Sighting {
                changed_at,
                was_silent,
                ..edit("a")
            };
            Claims::of(&state, None).attribute(vec![sighting])[0]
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
