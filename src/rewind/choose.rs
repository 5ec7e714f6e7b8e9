//! The second stage: what an undo, redo, revert or restore is to take back.

use super::other_sessions;
use crate::error::Result;
use crate::git::Histories;
use crate::git::undo::spare_occupied;
use crate::history::{OutsideReversals, Selection, Work};
use crate::log::event::{JobRecord, Rewind};
use crate::model::{CallSeq, EventSeq, GitChoice, Notice, NoticeKind, PathNote, TurnSeq};
use crate::plan::Reversal;
use crate::protocol::review::Author;
use crate::transaction::Reader;

/// The event that makes an operation count.
pub enum Record {
    Undo(Rewind),
    /// Takes back the undo that this event made. It is logged as `surface/restore`.
    Redo(EventSeq),
    /// A revert or a restore is a turn of its own, whose message starts with `words`.
    Turn {
        by: Author,
        words: String,
        /// The turn or call that a revert names.
        reverts: Option<EventSeq>,
    },
}

/// All that has been chosen, whichever request it came from.
pub struct Operation {
    pub record: Record,
    /// The turns that the outcome names.
    pub turns: Vec<TurnSeq>,
    /// The one call of those that it concerns, if it is limited to that.
    pub call: Option<CallSeq>,
    /// The changes to take back in the recorded workspace, oldest first.
    pub files: Vec<Reversal>,
    pub git: Histories,
    pub git_choice: Option<GitChoice>,
    pub outside: OutsideReversals,
    /// The background jobs that the turns left running.
    pub jobs: Vec<JobRecord>,
    /// What the calls changed where nothing is recorded.
    pub unrecorded: Vec<PathNote>,
    pub notices: Vec<Notice>,
    /// Only the context goes back.
    pub keep_files: bool,
    pub keep_jobs: bool,
}

impl Operation {
    /// An operation that takes back these changes to files, and nothing else.
    pub fn of_files(record: Record, files: Vec<Reversal>) -> Self {
        Self {
            record,
            turns: Vec::new(),
            call: None,
            files,
            git: Histories::default(),
            git_choice: None,
            outside: OutsideReversals::default(),
            jobs: Vec::new(),
            unrecorded: Vec::new(),
            notices: Vec::new(),
            keep_files: false,
            keep_jobs: false,
        }
    }

    /// An operation that takes back the selected work, each change with any doubt about whose it
    /// is. The calls in `closed` count as never ended.
    pub fn of_work(
        reader: Reader,
        record: Record,
        selection: &Selection,
        closed: &[CallSeq],
    ) -> Result<Self> {
        let work = Work::read(reader.log, selection, closed)?;
        let others = other_sessions::find(reader.location, &work.files.timed)?;
        let failed = |why| {
            let message = format!("a capture failed, so some changes may not be taken back: {why}");
            Notice::new(NoticeKind::CaptureFailed, message)
        };
        let unrecorded = work.unrecorded();
        let files = work.files.into_reversals(&reader.location.root, &others);
        let mut git = work.git.into_histories(&work.calls, selection);
        git.note_starts(files.iter().map(|reversal| &reversal.change));
        git.note_writes(&files);
        spare_occupied(reader.disk(), &mut git)?;
        Ok(Self {
            git,
            outside: work.outside.into_reversals(&work.calls)?,
            jobs: work.jobs,
            unrecorded,
            notices: work.failures.iter().map(failed).collect(),
            ..Self::of_files(record, files)
        })
    }

    /// Leaves git as it is, with no question and no notice.
    pub fn ignore_git(&mut self) {
        self.git = Histories::default();
        self.git_choice = None;
    }

    pub fn is_redo(&self) -> bool {
        matches!(self.record, Record::Redo(_))
    }

    pub fn jobs_to_stop(&self) -> &[JobRecord] {
        if self.keep_jobs { &[] } else { &self.jobs }
    }

    /// The first event whose stored versions it writes.
    pub fn oldest_version_needed(&self) -> Option<EventSeq> {
        let seqs = self.files.iter().map(|reversal| reversal.seq);
        seqs.min().filter(|_| !self.keep_files)
    }
}
