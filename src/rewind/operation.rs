//! What an undo, redo, revert or restore is to take back.

use super::git_plan::GitRequest;
use super::other_sessions;
use super::schedule::Record;
use crate::error::Result;
use crate::history::{OutsideReversals, Selection, Work};
use crate::log::event::JobRecord;
use crate::model::{CallSeq, Notice, NoticeKind, PathNote, TurnSeq};
use crate::plan::Reversal;
use crate::transaction::Transaction;

pub struct Operation {
    pub record: Record,
    /// The turns that the outcome names.
    pub turns: Vec<TurnSeq>,
    /// Set if it concerns only this call of those.
    pub call: Option<CallSeq>,
    pub reversals: Vec<Reversal>,
    /// The jobs to stop.
    pub jobs: Vec<JobRecord>,
    pub notices: Vec<Notice>,
    /// What the calls changed where nothing is recorded.
    pub unrecorded: Vec<PathNote>,
    /// Only the context goes back.
    pub keep_files: bool,
    pub keep_jobs: bool,
    pub git: GitRequest,
    pub beyond: OutsideReversals,
}

impl Operation {
    pub fn new(record: Record, reversals: Vec<Reversal>) -> Self {
        Self {
            record,
            turns: Vec::new(),
            call: None,
            reversals,
            jobs: Vec::new(),
            notices: Vec::new(),
            unrecorded: Vec::new(),
            keep_files: false,
            keep_jobs: false,
            git: GitRequest::default(),
            beyond: OutsideReversals::default(),
        }
    }

    /// Takes back the selected changes, each with any doubt about whose it is, and stops the jobs
    /// of the selected turns. The calls in `closing` count as never ended.
    pub fn reversing(
        transaction: &Transaction,
        record: Record,
        selection: &Selection,
        closing: &[CallSeq],
    ) -> Result<Self> {
        let location = transaction.location();
        let work = Work::read(transaction.log(), selection, closing)?;
        let rivals = other_sessions::find(location, &work.files.timed)?;

        let mut operation = Self::new(record, Vec::new());
        operation.unrecorded = work.unrecorded();
        operation.reversals = work.files.into_reversals(&location.root, &rivals);
        operation.git.histories = work.git.into_histories(&work.calls, selection);
        operation.beyond = work.outside.into_reversals(&work.calls)?;
        operation.jobs = work.jobs;
        for why in work.failures {
            let message = format!("a capture failed, so some changes may not be taken back: {why}");
            operation
                .notices
                .push(Notice::new(NoticeKind::CaptureFailed, message));
        }
        Ok(operation)
    }
}
