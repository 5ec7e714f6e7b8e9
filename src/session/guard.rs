//! Wrapping a tool, so that its call ends however the tool does.

use super::background;
use super::handle::Session;
use crate::error::{Error, ErrorKind, Result};
use crate::model::CallSeq;
use crate::protocol::call::{Call, CallBegun, CallEnded, End, Job, Moment, Recorded, ToolResult};

/// An open call. While it lives, undo is busy, and no new prompt cuts the call off.
///
/// Dropping it [cancels](Session::record_async) the call, unless the thread is panicking or the
/// tool's status has been given. A tool that runs on a thread should take its guard along.
/// It is `Send + 'static`, so it can be held across an `await`.
///
/// Beginning and ending block for about a millisecond, or for a sweep where there is no watcher.
#[derive(Debug)]
#[must_use = "dropping the guard ends the call"]
pub struct CallGuard {
    session: Session,
    begun: Result<CallBegun>,
    /// `None` once the call has ended.
    end: Option<End>,
    /// A future holds it, so dropping it must not block.
    is_async: bool,
}

/// Any type but a future. A closure that returns a future has done no work yet, so
/// [`Session::record`] would record nothing.
///
/// A future fits both implementations, and the compiler then asks for type annotations. The cure
/// is [`Session::record_async`]. The trait is not exported, so its name shows only in that error.
pub trait NotAFutureElseUseRecordAsync<Which> {}

impl<T> NotAFutureElseUseRecordAsync<()> for T {}
impl<T: Future> NotAFutureElseUseRecordAsync<fn()> for T {}

impl Session {
    /// Runs `tool` as one call. The tool always runs and its value always comes back, whether or
    /// not it could be recorded. If it panics, its changes are recorded and the panic goes on.
    ///
    /// If there is no turn, one is begun. If an open call has this one's id, it gets another. The
    /// call's status is unknown, so it makes no checkpoint: see [`Session::record_checked`].
    ///
    /// A closure that returns a future does not compile. Use [`Session::record_async`].
    ///
    /// ```compile_fail,E0283
    /// # fn run(session: turnback::Session) {
    /// let _ = session.record(turnback::Call::edit("a"), || async {});
    /// # }
    /// ```
    pub fn record<T: NotAFutureElseUseRecordAsync<Which>, Which>(
        &self,
        call: Call,
        tool: impl FnOnce() -> T,
    ) -> Recorded<T> {
        let guard = self.guard(call);
        let value = tool();
        Recorded {
            value,
            capture: guard.status_unknown(true).end(),
        }
    }

    /// [`Session::record`] for an async tool, on any runtime. The disk is used on other threads, so
    /// this never stalls the executor. The future is `Send` if the tool and its value are.
    ///
    /// A tool may start before it is awaited, as tokio's `spawn_blocking` and `Command::output` do.
    /// Undo takes back or asks about the files that have changed since `call` was made, so make that
    /// first. Such a tool may still outrun the saving of ignored files, and the look at git. Inside
    /// an `async` block, it waits for both.
    ///
    /// # Cancelling
    ///
    /// If the future is dropped, as by a timeout, the tool's work may go on.
    ///
    /// - On Linux, the processes of a shell's command become a job. What they change belongs to
    ///   this call, and undo stops them.
    /// - A thread can be neither seen nor stopped. For 10 seconds, an undo of the turn is busy. For
    ///   10 minutes, it takes back or asks about what may be the tool's work, and warns that
    ///   this may go on. [`Session::end_job`] ends both.
    pub fn record_async<F: IntoFuture>(
        &self,
        call: Call,
        tool: F,
    ) -> impl Future<Output = Recorded<F::Output>> + use<F> {
        self.run_async(call, tool, |guard, _| guard.status_unknown(true))
    }

    /// [`Session::record_async`], where `result` says from the tool's value how it went. Tests that
    /// pass then make a checkpoint.
    ///
    /// ```
    /// # use turnback::{Call, Session, ToolResult};
    /// # async fn run(_: &str) -> std::io::Result<std::process::Output> { unimplemented!() }
    /// # async fn test(session: Session, command: &str) {
    /// let call = Call::shell(command);
    /// let recorded = session.record_async_checked(call, run(command), ToolResult::of_process).await;
    /// # }
    /// ```
    pub fn record_async_checked<F, C, R>(
        &self,
        call: Call,
        tool: F,
        result: C,
    ) -> impl Future<Output = Recorded<F::Output>> + use<F, C, R>
    where
        F: IntoFuture,
        C: FnOnce(&F::Output) -> R,
        R: Into<ToolResult>,
    {
        self.run_async(call, tool, |guard, value| guard.result(result(value)))
    }

    fn run_async<F: IntoFuture, D: FnOnce(CallGuard, &F::Output) -> CallGuard>(
        &self,
        mut call: Call,
        tool: F,
        describe: D,
    ) -> impl Future<Output = Recorded<F::Output>> + use<F, D> {
        call.passed = Some(Moment::now().file_clock);
        let session = self.clone();
        let begin = move || {
            let mut guard = session.guard(call);
            guard.is_async = true;
            guard
        };
        async move {
            let guard = background::run(begin).await;
            let value = tool.await;
            let guard = describe(guard, &value);
            let capture = background::run(|| guard.end()).await;
            Recorded { value, capture }
        }
    }

    /// [`Session::record`], where `result` says from the tool's value how it went: with a `bool`
    /// for success, or a [`ToolResult`].
    ///
    /// ```
    /// # use turnback::{Call, CallStatus, Home, Options};
    /// # let (project, data) = (tempfile::tempdir()?, tempfile::tempdir()?);
    /// # let session = Options::new().home(Home::at(data.path())).open(project.path(), "chat")?;
    /// # session.begin_turn("remove the notes")?;
    /// let remove = || std::fs::remove_file(project.path().join("no-such-file"));
    /// session.record_checked(Call::new("c1", "remove"), remove, Result::is_ok).capture?;
    /// assert_eq!(session.turns()?[0].calls[0].status, CallStatus::Failed);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn record_checked<T: NotAFutureElseUseRecordAsync<Which>, Which, R: Into<ToolResult>>(
        &self,
        call: Call,
        tool: impl FnOnce() -> T,
        result: impl FnOnce(&T) -> R,
    ) -> Recorded<T> {
        let guard = self.guard(call);
        let value = tool();
        let capture = guard.result(result(&value)).end();
        Recorded { value, capture }
    }

    /// Begins a call and returns its guard. This never fails, so that the tool runs either way.
    ///
    /// ```
    /// # use turnback::{Call, Home, Options};
    /// # let (project, data) = (tempfile::tempdir()?, tempfile::tempdir()?);
    /// # let session = Options::new().home(Home::at(data.path())).open(project.path(), "chat")?;
    /// # session.begin_turn("make a folder")?;
    /// let guard = session.guard(Call::new("c1", "mkdir"));
    /// assert!(guard.begun().is_ok_and(|begun| begun.protected));
    /// let made = std::fs::create_dir(project.path().join("docs"));
    /// guard.failed(made.is_err()).end()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn guard(&self, mut call: Call) -> CallGuard {
        call.guarded = Some(true);
        let mut begun = self.begin_call(call.clone());
        // Some models give parallel calls the same id, or none.
        if begun
            .as_ref()
            .is_err_and(|error| error.kind() == ErrorKind::CallOpen || call.id.is_empty())
        {
            call.id = Call::fresh_id();
            begun = self.begin_call(call.clone());
        }
        let mut end = End::new(call.id);
        end.call = begun.as_ref().ok().map(|begun| CallSeq(begun.seq));
        CallGuard {
            session: self.clone(),
            begun,
            end: Some(end),
            is_async: false,
        }
    }
}

impl CallGuard {
    /// How beginning the call went.
    pub fn begun(&self) -> Result<&CallBegun, &Error> {
        self.begun.as_ref()
    }

    /// As [`End::failed`].
    pub fn failed(self, failed: bool) -> Self {
        self.with(|end| end.failed(failed))
    }

    /// Says whether the tool succeeded, and what it printed.
    pub fn result(self, result: impl Into<ToolResult>) -> Self {
        let ToolResult { succeeded, output } = result.into();
        self.with(|end| End { output, ..end }.failed(!succeeded))
    }

    /// As [`End::status_unknown`].
    pub fn status_unknown(self, unknown: bool) -> Self {
        self.with(|end| end.status_unknown(unknown))
    }

    /// Adds a background job that the tool left running.
    pub fn add_job(&mut self, job: Job) {
        self.end = self.end.take().map(|end| end.job(job));
    }

    fn with(mut self, change: impl FnOnce(End) -> End) -> Self {
        self.end = self.end.take().map(change);
        self
    }

    /// Ends the call, by default as one that succeeded. If it never began, returns why.
    pub fn end(mut self) -> Result<CallEnded> {
        let end = self.end.take().unwrap_or_default();
        let begun = self.begun.as_ref().map_err(Error::clone)?;
        let ended = self.session.end_call(end.clone());
        let pending = self.session.pending_ends();
        let mut ended = ended.inspect_err(|error| pending.keep_for_retry(end, error))?;
        ended.include_warnings_of(begun);
        Ok(ended)
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        let Some(end) = self.end.take().filter(|_| self.begun.is_ok()) else {
            return;
        };
        let has_panicked = std::thread::panicking();
        let is_over = has_panicked || end.failed.is_some() || end.status_unknown.is_some();
        let failed = has_panicked || end.failed == Some(true);
        let end = end.failed(failed).status_unknown(true).may_run_on(!is_over);
        self.session.pending_ends().add(end);
        let session = self.session.clone();
        let log = move || {
            session.up_to_date();
        };
        if self.is_async {
            background::spawn(log);
        } else {
            log();
        }
    }
}
