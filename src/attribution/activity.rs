//! Reading from the [`Samples`] what the agent's processes were doing when a file was written.

use std::time::Duration;

use super::samples::Samples;
use crate::disk::Written;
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
    /// A job names the file, and may have added to it in many small writes.
    pub may_be_log: bool,
}

/// The samples, with what else is needed to read them.
pub struct Observer<'a> {
    pub samples: &'a Samples,
    /// The workspace's device, if each new page of a file there shows as [`Written::dirtied`].
    pub counted_device: Option<u64>,
    /// Whether the second content begins with the first.
    pub extends: &'a dyn Fn(Content, Content) -> bool,
}

impl Observer<'_> {
    /// What the processes were doing when a file was written. `None` if that is not clear.
    pub fn at_write(&self, write: &FileWrite) -> Option<Activity> {
        // Only data leaves a trace. An empty file or a new mode leaves none.
        let new = write.after.content().filter(|new| new.size > 0)?;
        if write.before.content() == Some(new) {
            return None;
        }
        let written_at = time_of_write(write);
        let within = |gap| {
            self.samples
                .between(written_at, written_at.at_the_latest() + gap)
        };
        let around = within(COUNTED_WITHIN)?;
        let has_written = around.tools.bytes > 0 || around.tools.dirtied;
        if has_written && self.samples.was_open(write.stat.inode, written_at) {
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
        (!self.may_explain(written, write, new)).then_some(Activity::Idle)
    }

    /// What the processes were doing when a repository changed. `None` if that is not clear.
    pub fn at_git_change(&self, at: Nanos) -> Option<Activity> {
        let around = self
            .samples
            .between(at - GIT_WRITES_WITHIN, at + GIT_WRITES_WITHIN)?;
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
        let is_in_place = write.before.identity() == write.after.identity();
        let needed = match write.before.content().filter(|_| is_in_place) {
            Some(old) if old.size < new.size && (self.extends)(old, new) => {
                if write.may_be_log {
                    1
                } else {
                    new.size - old.size
                }
            }
            Some(old) if old.size == new.size => new.size,
            _ if self.counted_device == Some(write.stat.device) => return false,
            _ => new.size,
        };
        written.bytes >= needed.min(PIECE)
    }
}

/// When a file's bytes were written. A copy may be given the mtime of its original, and its ctime
/// or birth time then tells.
fn time_of_write(
    FileWrite {
        before,
        after,
        stat,
        ..
    }: &FileWrite,
) -> Nanos {
    let is_in_place = before.identity() == after.identity();
    if is_in_place && stat.ctime.since(stat.mtime) > LONG_AGO {
        return stat.ctime;
    }
    let is_fresh_copy =
        |&born: &Nanos| stat.mtime < born && stat.ctime.since(born) < COUNTED_WITHIN;
    stat.born.filter(is_fresh_copy).unwrap_or(stat.mtime)
}
