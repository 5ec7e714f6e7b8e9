//! Reading from the [`Samples`] what the agent's processes were doing when a file was written.

use std::sync::Arc;
use std::time::Duration;

use super::samples::Samples;
use crate::disk::Written;
use crate::log::FileUse;
use crate::model::{Activity, Content, Entry, Nanos, Stat};

/// A file's mtime is set just before its bytes are counted, by a clock that lags a little. This is
/// the usual gap between the two.
const USUALLY_COUNTED_WITHIN: Duration = Duration::from_millis(8);
/// The same gap on a busy machine.
const COUNTED_WITHIN: Duration = Duration::from_millis(25);
/// Git has written a lock file's data at most this long before it renames the file.
const GIT_WRITES_WITHIN: Duration = Duration::from_millis(100);
/// A large file is written in pieces, and its mtime is that of the last.
const PIECE: u64 = 4096;
const LONG_AGO: Duration = Duration::from_mins(10);

/// A file that has changed.
pub struct FileWrite<'a> {
    pub before: &'a Entry,
    pub after: &'a Entry,
    pub stat: &'a Stat,
    /// The tool may run in the agent's own process, so what that wrote counts too.
    pub may_be_in_process: bool,
    /// The samples are of the agent that runs every open call.
    pub is_watched: bool,
    /// An open call writes it from the background, where a process is only watched once the call ends.
    pub is_background_output: bool,
    /// What a job does with the file, if one does anything.
    pub job: Option<FileUse>,
}

impl FileWrite<'_> {
    fn is_in_place(&self) -> bool {
        self.before.identity() == self.after.identity()
    }
}

/// The samples, if there are any, with what else is needed to read them.
pub struct Observer<'a> {
    pub samples: Option<Arc<Samples>>,
    /// The workspace's device, if each new page of a file there shows as [`Written::dirtied`].
    pub counted_device: Option<u64>,
    /// Whether the second content begins with the first.
    pub extends: Box<dyn Fn(Content, Content) -> bool + 'a>,
}

impl Observer<'_> {
    /// What the processes were doing when a file was written. `None` if that is not clear.
    pub fn at_write(&self, write: &FileWrite) -> Option<Activity> {
        // The process that undoes has no samples, and must know a job's last writes too.
        let is_jobs = || match write.job {
            Some(FileUse::StillWrites) => true,
            Some(FileUse::Logs) => self.appended(write).is_some(),
            Some(FileUse::Names) | None => false,
        };
        match self.sampled_at(write) {
            Some(Activity::Idle) if write.is_background_output => None,
            None => is_jobs().then_some(Activity::WritingThisFile),
            activity => activity,
        }
    }

    /// How many bytes the file has gained at its end, if that is all that happened to it.
    fn appended(&self, write: &FileWrite) -> Option<u64> {
        let (old, new) = (write.before.content()?, write.after.content()?);
        let has_grown = write.is_in_place() && old.size < new.size;
        (has_grown && (self.extends)(old, new)).then(|| new.size - old.size)
    }

    /// Whether the file is new, and the tools may have written to it at the moment that it was made.
    ///
    /// In `echo a >f; sleep 4; echo b >>f`, only the first write dirties a page. If that version was
    /// not recorded, the second does not show as an addition either.
    fn may_have_made(&self, write: &FileWrite) -> bool {
        let born = write.stat.born.filter(|_| !write.is_in_place());
        let Some((born, samples)) = born.zip(self.samples.as_ref()) else {
            return false;
        };
        // A tool's very first write may be dated before the first sample.
        let at_birth = samples.between(born, born + COUNTED_WITHIN);
        at_birth.is_none_or(|it| it.tools.dirtied || it.tools.hidden)
    }

    /// Whether the file has only lost its end. To truncate it writes no byte.
    fn was_cut_short(&self, write: &FileWrite) -> bool {
        let versions = write.before.content().zip(write.after.content());
        write.is_in_place()
            && versions.is_some_and(|(old, new)| new.size < old.size && (self.extends)(new, old))
    }

    fn sampled_at(&self, write: &FileWrite) -> Option<Activity> {
        let samples = self.samples.as_ref().filter(|_| write.is_watched)?;
        // Only data leaves a trace. An empty file or a new mode leaves none.
        let new = write.after.content().filter(|new| new.size > 0)?;
        if write.before.content() == Some(new) {
            return None;
        }
        let written_at = time_of_write(write);
        let within = |gap| samples.between(written_at, written_at.at_the_latest() + gap);
        let around = within(COUNTED_WITHIN)?;
        let has_written = around.tools.bytes > 0 || around.tools.dirtied;
        if has_written && samples.was_open(write.stat.inode, written_at) {
            return Some(Activity::WritingThisFile);
        }
        if within(USUALLY_COUNTED_WITHIN)?.tools.dirtied {
            return Some(Activity::Writing);
        }
        // Whoever wrote the bytes, someone else may have moved the file here, or changed its mode.
        if write.stat.ctime.since(written_at) > COUNTED_WITHIN {
            return None;
        }
        let mut written = around.tools;
        if write.may_be_in_process {
            written.add(around.agent);
        }
        let is_idle = !self.may_explain(written, write, new) && !self.was_cut_short(write);
        is_idle.then_some(Activity::Idle)
    }

    /// What the processes were doing when a repository changed. `None` if that is not clear.
    pub fn at_git_change(&self, at: Nanos) -> Option<Activity> {
        let samples = self.samples.as_ref()?;
        let around = samples.between(at - GIT_WRITES_WITHIN, at + GIT_WRITES_WITHIN)?;
        let is_idle = !around.tools.dirtied && !around.tools.hidden;
        (is_idle && self.counted_device.is_some()).then_some(Activity::Idle)
    }

    /// Whether this much writing could have given the file its `new` content.
    fn may_explain(&self, written: Written, write: &FileWrite, new: Content) -> bool {
        if written.dirtied || written.hidden {
            return true;
        }
        if written.bytes == 0 {
            return false;
        }
        // The bytes may have gone to a terminal. But a write into a page that is dirty already is
        // not counted again either.
        let keeps_size = write.is_in_place() && write.before.size() == Some(new.size);
        let needed = match self.appended(write) {
            // A job may have added to its log in many small writes.
            Some(_) if write.job.is_some() => 1,
            Some(added) => added,
            // One byte may have been overwritten, or added to a version that was not recorded.
            None if keeps_size || self.may_have_made(write) => 1,
            None if self.counted_device == Some(write.stat.device) => return false,
            None => new.size,
        };
        written.bytes >= needed.min(PIECE)
    }
}

/// When a file's bytes were written. A copy may be given the mtime of its original, and its ctime
/// or birth time then tells.
fn time_of_write(write: &FileWrite) -> Nanos {
    let stat = write.stat;
    if write.is_in_place() && stat.ctime.since(stat.mtime) > LONG_AGO {
        return stat.ctime;
    }
    let is_fresh_copy =
        |&born: &Nanos| stat.mtime < born && stat.ctime.since(born) < COUNTED_WITHIN;
    stat.born.filter(is_fresh_copy).unwrap_or(stat.mtime)
}
