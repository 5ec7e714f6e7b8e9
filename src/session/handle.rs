//! The public face of a session. Each method passes its work on to the module for its subject.

#![expect(
    clippy::needless_pass_by_value,
    reason = "requests are built to be given away, and the signatures are released"
)]

use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use super::pending_ends::PendingEnds;
use super::views;
use crate::apply::journal;
use crate::disk::process;
use crate::error::Result;
use crate::home::Location;
use crate::home::{Home, list_workspace};
use crate::model::{EventSeq, path_to_text};
use crate::protocol::call::{Call, CallBegun, CallEnded, End};
use crate::protocol::coverage::Coverage;
use crate::protocol::message::Message;
use crate::protocol::record::{Event, NewEvent, Prompt, Status, TurnBegun, TurnEnded};
use crate::protocol::review::{Diff, FileDiff, Page, TurnInfo, TurnOutline, TurnPage, Version};
use crate::protocol::rewind::{Outcome, Redo, Restore, Revert, Undo};
use crate::protocol::turn::Suggestion;
use crate::protocol::upkeep::{Doctor, Report, Resumable, SessionInfo};
use crate::record::capture::prepare;
use crate::record::linked;
use crate::record::saves;
use crate::record::turn;
use crate::record::workspace;
use crate::rewind::{self, other_sessions};
use crate::transaction::Config;
use crate::transaction::Shared;
use crate::upkeep::doctor;

/// One conversation's record of one workspace.
///
/// Any number of threads and processes may use a session at once. Each operation takes a lock,
/// reads what others have appended, and settles whatever a crash cut off. Clones share one handle.
#[derive(Clone)]
pub struct Session(Arc<Shared>, Arc<PendingEnds>);

impl fmt::Debug for Session {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Session")
            .field("id", &self.id())
            .field("root", &self.root())
            .finish_non_exhaustive()
    }
}

impl Session {
    /// The session that the command line records in when none is named.
    pub const DEFAULT_ID: &'static str = crate::home::DEFAULT_ID;

    pub(super) fn at(location: Location, config: Config) -> Result<Self> {
        let was_cut_off = journal::exists(location.disk(), &location.folder)?;
        let shared = Shared::new(location, config)?;
        if was_cut_off {
            // Any transaction recovers. A failure must not keep `doctor` out, and it comes up
            // again in the first operation.
            let _ = shared.read(|_| Ok(()));
        }
        let shared = Arc::new(shared);
        saves::start_recording(&shared);
        Ok(Self(shared, Arc::default()))
    }

    pub(super) fn shared(&self) -> &Shared {
        &self.0
    }

    /// Does what the thread that records saves does a few times a second.
    #[cfg(test)]
    pub(crate) fn look_for_saves(&self) {
        saves::record(&self.0, &std::collections::BTreeSet::new(), None).unwrap();
    }

    pub(super) fn pending_ends(&self) -> &PendingEnds {
        &self.1
    }

    /// The session, once the calls whose guards are gone have ended.
    pub(super) fn up_to_date(&self) -> &Shared {
        self.1.log_all(&self.0);
        &self.0
    }

    /// The session's id.
    pub fn id(&self) -> &str {
        &self.0.location().id
    }

    /// The workspace's folder.
    pub fn root(&self) -> &Path {
        &self.0.location().root
    }

    /// The folder that holds the log and the recorded files, once something is recorded.
    pub fn store(&self) -> &Path {
        &self.0.location().folder
    }

    /// The home that the session is stored in.
    pub fn home(&self) -> &Home {
        &self.0.location().home
    }

    /// Opens another session of the same workspace, for a few requests: it watches no files.
    pub fn sibling(&self, id: &str) -> Result<Self> {
        let location = self.0.location().sibling(id)?;
        Self::at(
            location,
            Config {
                watch: false,
                ..self.0.config().clone()
            },
        )
    }

    /// Fails if a settings file is not valid. Other operations only warn of that, and go on without
    /// what is wrong.
    pub fn check_settings(&self) -> Result<()> {
        let (_, problem) = self.0.fresh_settings();
        problem.map_or(Ok(()), Err)
    }

    /// Takes the first snapshot now, so that the first turn need not wait for it.
    pub fn prepare(&self) -> Result<()> {
        prepare(&self.0)
    }

    /// Begins a turn by appending its user message. Nothing can be redone any more. Calls that
    /// never ended are closed, except those that are still being [recorded](Session::record) or
    /// [guarded](Session::guard).
    pub fn begin_turn(&self, prompt: impl Into<Prompt>) -> Result<TurnBegun> {
        linked::begin_turn(self.up_to_date(), prompt.into())
    }

    /// Ends the turn and closes the calls that never ended, so that what the person edits next
    /// stays theirs.
    pub fn end_turn(&self) -> Result<TurnEnded> {
        linked::end_turn(self.up_to_date())
    }

    /// Records the workspace before a tool runs. When this returns, that state is durable.
    /// A read-only call has nothing to lose, so neither its beginning nor its end is flushed.
    ///
    /// If the call can be logged but the workspace cannot be recorded, the result says that the
    /// call is not protected.
    ///
    /// A call that declares a file in another git worktree or repository, or runs in one, is recorded
    /// there too, in a session that is linked to this one. Undo and redo then cover both.
    pub fn begin_call(&self, mut call: Call) -> Result<CallBegun> {
        // Only Linux tells what a process writes, and a simulated disk has no processes.
        let has_counters = cfg!(target_os = "linux") && self.0.location().disk().is_parallel();
        if has_counters && call.detached != Some(true) {
            call.agent.get_or_insert_with(process::own_pid);
        }
        self.begin_call_as_given(&call)
    }

    /// [`Session::begin_call`] for a request, whose tool some other process may run.
    pub(super) fn begin_call_as_given(&self, call: &Call) -> Result<CallBegun> {
        linked::begin_call(self.up_to_date(), call)
    }

    /// Says that a [hosted](crate::Job::hosted) job has ended, or the tool of the cancelled call
    /// `id`. What changes from now on is not its work, and undo does not wait for it.
    pub fn end_job(&self, id: &str) -> Result<()> {
        linked::end_job(self.up_to_date(), id)
    }

    /// Records what a call changed. When this returns, that is durable.
    pub fn end_call(&self, end: impl Into<End>) -> Result<CallEnded> {
        linked::end_call(&self.0, &end.into())
    }

    /// Appends a message or an event of the host's own, durably, and returns its seq.
    /// A `user/message` whose `data.source.kind` is `"user"` begins a turn.
    ///
    /// ```
    /// # use turnback::{Home, NewEvent, Options};
    /// # let (project, data) = (tempfile::tempdir()?, tempfile::tempdir()?);
    /// # let session = Options::new().home(Home::at(data.path())).open(project.path(), "chat")?;
    /// let first = session.begin_turn("hello")?.seq;
    /// let reply = NewEvent::new("assistant/message", r#"{"text": "hi"}"#.parse()?);
    /// let last = session.append(reply)?;
    /// let summary = NewEvent::new("user/message", r#"{"text": "We said hello."}"#.parse()?);
    /// session.append(summary.replacing(first, last))?;
    /// assert_eq!(session.surface()?.len(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn append(&self, event: NewEvent) -> Result<u64> {
        Ok(turn::append(&self.0, event)?.0)
    }

    /// Takes back a turn and all later ones. What the person changed stays, by a three-way merge
    /// where need be. It happens wholly or not at all, and what it overwrites is stored first.
    ///
    /// A conflict is an [`Outcome`], not an error. While a tool is running, or for 10 seconds
    /// after one was [cancelled](Session::record_async) that may run on in a thread, this fails as
    /// [`Busy`](crate::ErrorKind::Busy).
    pub fn undo(&self, undo: Undo) -> Result<Outcome> {
        rewind::undo(self.up_to_date(), &undo)
    }

    /// Returns to the state just before the newest undo, by the same merge rules. It restarts no
    /// job. [`Redo::of`] brings back the files of any undone turn.
    pub fn redo(&self, redo: Redo) -> Result<Outcome> {
        rewind::redo(self.up_to_date(), &redo)
    }

    /// Takes back the file changes of one turn or call, or those since the tests last passed, and
    /// keeps later work by merging. It begins a turn whose message says so, which
    /// [`Session::undo`] takes back.
    pub fn revert(&self, revert: Revert) -> Result<Outcome> {
        rewind::revert(self.up_to_date(), &revert)
    }

    /// Brings back the recorded version of files or folders, replacing whatever is there, which is
    /// stored first. What has been added to a folder since is deleted, whoever added it.
    /// It begins a turn whose message says so, which [`Session::undo`] takes back.
    pub fn restore(&self, restore: Restore) -> Result<Outcome> {
        rewind::restore(self.up_to_date(), &restore)
    }

    /// Where the session stands.
    pub fn status(&self) -> Result<Status> {
        views::status(&self.0)
    }

    /// Whether the settings or the [options](crate::Options::protect) turn protection on.
    pub fn protects(&self) -> bool {
        self.0.fresh_settings().0.protects()
    }

    /// What protection covers here or would cover, and what is left out. This takes the stat of
    /// every file, and reads and stores none.
    pub fn coverage(&self) -> Result<Coverage> {
        crate::protect::scope::coverage(&self.0)
    }

    /// Whether `path` was in the scope when the workspace was last recorded.
    pub fn records(&self, path: impl AsRef<Path>) -> Result<bool> {
        views::records(&self.0, &path_to_text(path))
    }

    /// The conversation without the undone turns: the prompts, and the messages that were
    /// [appended](Session::append). Build each request to the model from this.
    pub fn messages(&self) -> Result<Vec<Message>> {
        Ok(self
            .surface()?
            .into_iter()
            .filter_map(Message::of)
            .collect())
    }

    /// The [messages](Session::messages) as whole events.
    pub fn surface(&self) -> Result<Vec<Event>> {
        views::surface(&self.0)
    }

    /// Every event in the log, hidden ones too.
    pub fn events(&self) -> Result<Vec<Event>> {
        views::events(&self.0)
    }

    /// Every turn, oldest first, with its calls, checkpoints and changes.
    pub fn turns(&self) -> Result<Vec<TurnInfo>> {
        Ok(self.turn_page(Page::default())?.turns)
    }

    /// Where every turn stands, oldest first. This reads no events, so it suits a host that keeps
    /// a conversation of its own in step before each prompt.
    pub fn outline(&self) -> Result<Vec<TurnOutline>> {
        views::outline(&self.0)
    }

    /// Some of the [turns](Session::turns). The log is read from the page's first turn on, so the
    /// newest page is quick however long the session is.
    ///
    /// ```
    /// # use turnback::{Home, Options, Page};
    /// # let (project, data) = (tempfile::tempdir()?, tempfile::tempdir()?);
    /// # let session = Options::new().home(Home::at(data.path())).open(project.path(), "chat")?;
    /// for prompt in ["one", "two", "three"] {
    ///     session.begin_turn(prompt)?;
    /// }
    /// let page = session.turn_page(Page::newest(2))?;
    /// assert_eq!(page.turns[0].text, "two");
    /// let earlier = session.turn_page(Page::newest(2).before(page.earlier.unwrap()))?;
    /// assert_eq!((earlier.turns.len(), earlier.earlier), (1, None));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn turn_page(&self, page: Page) -> Result<TurnPage> {
        views::turn_page(&self.0, &page)
    }

    /// Every recorded change to a file, or to the files in a folder, oldest first.
    /// The path is absolute or relative to the root.
    pub fn versions(&self, path: impl AsRef<Path>) -> Result<Vec<Version>> {
        views::versions(&self.0, &path_to_text(path))
    }

    /// The [versions](Session::versions) in every session of the workspace, by time. What one session
    /// did and another one merely saw is listed once.
    pub fn all_versions(&self, path: impl AsRef<Path>) -> Result<Vec<Version>> {
        let path = path_to_text(path);
        // The session that holds the newest version is the one that can bring it back.
        match workspace::versions(&self.0, &path)?.pop() {
            Some(newest) if newest.session != self.id() => {
                views::log_current_versions(&self.sibling(&newest.session)?.0)?;
            }
            _ => views::log_current_versions(&self.0)?,
        }
        workspace::versions(&self.0, &path)
    }

    /// The newest turn that changed something and is not undone. It is another session's if this one
    /// has none, or if this is the default session and the other's is newer.
    pub fn last_change(&self) -> Result<Option<Suggestion>> {
        workspace::last_change(&self.0)
    }

    /// The stored sessions of this workspace, the last used first.
    pub fn sessions(&self) -> Result<Vec<SessionInfo>> {
        list_workspace(self.home(), self.root())
    }

    /// Writes to `out` the bytes that a file had just before the event `seq`, or a link's target.
    pub fn read_before(&self, path: impl AsRef<Path>, seq: u64, out: &mut dyn Write) -> Result<()> {
        views::read_before(&self.0, &path_to_text(path), EventSeq(seq), out)
    }

    /// What a turn, a call or a range of turns changed. With [`Diff::binary`], the patches, joined,
    /// are a diff that `git apply` accepts.
    pub fn diff(&self, diff: Diff) -> Result<Vec<FileDiff>> {
        Ok(super::diff::diff(&self.0, &diff)?.files)
    }

    /// The other sessions of this workspace that have recorded since this one's last turn began.
    /// If there are any, a person who has not named a session may mean one of those.
    pub fn rivals(&self) -> Result<Vec<String>> {
        other_sessions::recent_ids(&self.0)
    }

    /// The unfinished sessions of this workspace that reached a checkpoint in the last 24 hours.
    /// This one may be among them.
    pub fn resumable(&self) -> Result<Vec<Resumable>> {
        views::resumable(&self.0)
    }

    /// Marks the session as finished until its next turn, so that it is no longer offered for
    /// resuming. Returns its summary, if it reached any checkpoint.
    pub fn finish(&self) -> Result<Option<Resumable>> {
        linked::finish_others(&self.0)?;
        turn::finish(&self.0)
    }

    /// Reads back the whole log and every object, and says which turns and paths any damage
    /// affects.
    pub fn doctor(&self, doctor: Doctor) -> Result<Report> {
        doctor::doctor(&self.0, doctor.fix)
    }
}
