//! A call that has ended, and whose work goes on in the background.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::places::OpenCall;
use crate::log::event::{GoesOn, JobRecord};
use crate::model::{Change, Micros, Millis, Nanos, RelPath, Sighting, Verdict};

/// For this long a job is taken to be starting up. After that it may only be waiting for the
/// person's saves, to react to them.
const START_UP: Duration = Duration::from_secs(10);
/// A file that changes again this soon after a job has written it is still being written by that.
const STILL_WRITING: Duration = Duration::from_secs(5);
/// Nothing shows when a cancelled tool's thread ends, so it is followed for this long.
const IN_HOST_AT_MOST: Duration = Duration::from_mins(10);

/// What a job does with a file, from the weakest evidence to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileUse {
    /// It has the file open, or its command names that as written.
    Names,
    /// It has the file open, and the command or the file's name shows that its output goes there.
    Logs,
    /// It wrote the file a moment before.
    StillWrites,
}

/// The jobs of one call, until the log tells of their end or their turn is undone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunningJob {
    /// It names only the paths that are written from the background.
    pub call: OpenCall,
    pub records: Vec<JobRecord>,
    /// The files that the jobs had open for writing when the call ended.
    pub open_files: Vec<RelPath>,
    /// As [`GoesOn::in_host`].
    in_host: bool,
    /// When the call ended.
    since: Millis,
    /// The files that it has written lately, and when.
    last_writes: BTreeMap<RelPath, Micros>,
}

fn is_log(path: &RelPath) -> bool {
    path.name().ends_with(b".log") || path.name() == b"nohup.out"
}

impl RunningJob {
    pub(super) fn new(
        mut call: OpenCall,
        records: Vec<JobRecord>,
        goes_on: GoesOn,
        since: Millis,
    ) -> Self {
        let begin = &mut call.begin;
        if !goes_on.whole {
            begin.named.clear();
            begin.runs_git = false;
            begin.saved = None;
            if let Some(command) = &mut begin.command {
                command.writes = std::mem::take(&mut command.background_writes);
            }
        }
        Self {
            call,
            records,
            open_files: goes_on.open_files,
            in_host: goes_on.in_host,
            since,
            last_writes: BTreeMap::new(),
        }
    }

    /// Takes in the changes that were found at the time `until`. Only files that the job makes or
    /// names are remembered: any other is one that the person may be about to save again.
    pub(super) fn note_writes(&mut self, changes: &[Change], until: Micros) {
        for change in changes {
            let Change { path, before, .. } = change;
            let is_own_write = change.call == Some(self.call.seq())
                && change.verdict == Some(Verdict::Agent)
                && change.after.is_file();
            if let Some(at) = change.at.filter(|_| is_own_write)
                && (before.is_absent() || self.names(path) || self.last_writes.contains_key(path))
            {
                self.last_writes.insert(path.clone(), at);
            }
        }
        self.last_writes
            .retain(|_, at| until.nanos().since(at.nanos()) <= STILL_WRITING);
    }

    /// What it was doing with a file when that changed.
    pub fn use_of(&self, sighting: &Sighting) -> Option<FileUse> {
        let path = &sighting.path;
        let is_open = self.open_files.contains(path);
        // Writing to an open file never replaces it, as an editor's save may.
        let is_bypassed = is_open && sighting.before.identity() != sighting.after.identity();
        let is_recent = |last: &Micros| sighting.changed_at.since(last.nanos()) <= STILL_WRITING;
        if !is_bypassed && self.last_writes.get(path).is_some_and(is_recent) {
            Some(FileUse::StillWrites)
        } else if is_open && (is_log(path) || self.call.begin.names(path)) {
            Some(FileUse::Logs)
        } else {
            self.names(path).then_some(FileUse::Names)
        }
    }

    /// The logs that it has open for writing.
    pub fn logs(&self) -> impl Iterator<Item = &RelPath> {
        self.open_files.iter().filter(|path| is_log(path))
    }

    /// When it has finished starting up.
    pub fn started_up(&self) -> Nanos {
        self.since.nanos() + START_UP
    }

    /// Until when it is followed, if it is a cancelled tool in a thread of the host.
    pub fn in_host_until(&self) -> Option<Nanos> {
        self.in_host.then(|| self.since.nanos() + IN_HOST_AT_MOST)
    }

    /// Whether it may still do what its command names at the time `at`. In
    /// `cp a b && npm run dev`, that is long over once the server runs.
    pub fn follows_its_command(&self, at: Nanos) -> bool {
        let command = self.call.begin.command.as_ref();
        at < self.started_up() || !command.is_some_and(|command| command.builds)
    }

    /// Whether a change to one of the targets that its command names is to be expected of it. A
    /// removal always is, since one outside the workspace may be dated far too late.
    pub fn may_change_target(&self, change: &Change) -> bool {
        change.after.is_absent() || self.follows_its_command(change.at.unwrap_or_default().nanos())
    }

    /// Whether it has `path` open, or its command names that as written.
    pub fn names(&self, path: &RelPath) -> bool {
        self.open_files.contains(path) || self.call.begin.names(path)
    }

    /// Whether `path` is its own even after it has started up: it has that open, or builds it.
    pub fn goes_on_writing(&self, path: &RelPath) -> bool {
        let command = self.call.begin.command.as_ref();
        self.open_files.contains(path) || command.is_some_and(|it| it.has_output(path))
    }

    /// The pid and the start of each of its processes.
    pub fn processes(&self) -> impl Iterator<Item = (u32, &str)> {
        self.records.iter().filter_map(|record| match record {
            JobRecord::Process { pid, started } => Some((*pid, started.as_str())),
            JobRecord::Hosted { .. } => None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::Place;
    use crate::log::event::{CallBegin, CommandEffects};
    use crate::model::Entry;
    use crate::model::samples::{file, path};

    fn at(seconds: u64) -> Nanos {
        Nanos(0) + Duration::from_secs(seconds)
    }

    /// A job since the time 0, whose command names the path `named`.
    fn job(builds: bool) -> RunningJob {
        let call = OpenCall {
            place: Place::default(),
            begin: CallBegin {
                named: vec![path("named")],
                command: Some(Box::new(CommandEffects {
                    builds,
                    ..CommandEffects::default()
                })),
                ..CallBegin::default()
            },
            command_hash: None,
            has_changes: false,
            run: None,
        };
        let goes_on = GoesOn {
            whole: true,
            ..GoesOn::default()
        };
        RunningJob::new(call, Vec::new(), goes_on, Millis::default())
    }

    #[test]
    fn a_server_that_has_started_up_writes_no_target_of_its_command() {
        for (builds, second, after, is_expected) in [
            (true, 1, file("new"), true),
            (true, 60, file("new"), false),
            (true, 60, Entry::Absent, true),
            (false, 60, file("new"), true),
        ] {
            let change = Change {
                at: Some(at(second).micros()),
                ..Change::new(path(".env"), file("old"), after)
            };
            assert_eq!(job(builds).may_change_target(&change), is_expected);
        }
    }

    #[test]
    fn a_watcher_goes_on_writing_only_what_it_builds() {
        let mut job = job(true);
        job.call.begin.command.as_mut().unwrap().outputs = vec!["bundle.js".into()];
        assert!(job.goes_on_writing(&path("bundle.js")));
        assert!(!job.goes_on_writing(&path("named")));
    }

    #[test]
    fn a_job_is_still_writing_only_a_file_that_it_makes_or_names() {
        let mut job = job(false);
        for (name, before, second, is_writing) in [
            ("named", file("old"), 1, true),
            ("source", file("old"), 1, false),
            ("made", Entry::Absent, 1, true),
            ("made", file("old"), 5, true),
        ] {
            let change = Change {
                call: Some(job.call.seq()),
                verdict: Some(Verdict::Agent),
                at: Some(at(second).micros()),
                ..Change::new(path(name), before, file("new"))
            };
            job.note_writes(&[change], at(second).micros());
            let writes_at = |second| {
                let edit = Sighting::new(path(name), file("new"), file("newer"), None, at(second));
                job.use_of(&edit) == Some(FileUse::StillWrites)
            };
            assert_eq!(writes_at(second + 4), is_writing);
            assert!(!writes_at(second + 6));
        }
    }
}
