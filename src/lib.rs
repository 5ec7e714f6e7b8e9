//! Undo for coding agents.
//!
//! A [`Session`] records the workspace before and after each top-level tool call, and takes back
//! whole turns: the model's context and the files together. It keeps what the person changed,
//! stores whatever it overwrites, and survives a crash at any point.
//!
//! This is all that an async loop needs, on any runtime:
//!
//! ```no_run
//! use turnback::{Call, Session, Undo};
//!
//! # async fn run(_: &str) {}
//! # async fn work(prompt: &str, command: &str) -> turnback::Result<()> {
//! let session = Session::open(".", "chat-42")?;
//! session.begin_turn(prompt)?;
//! let output = session.record_async(Call::shell(command), run(command)).await.value;
//! session.undo(Undo::last_turn())?;
//! let history = session.messages()?;
//! # Ok(())
//! # }
//! ```
//!
//! # Start with these
//!
//! | Name | What it is for |
//! |---|---|
//! | [`Session::open`] | Opens one conversation's record of a workspace. [`Options`] has the choices. |
//! | [`Session::begin_turn`] | Begins a turn, for each prompt |
//! | [`Call::shell`] | Describes a tool call that runs a command |
//! | [`Call::edit`] | Describes one that writes a file |
//! | [`Session::record_async`] | Runs an async tool, and records what it changes |
//! | [`Session::record`] | Does the same for a tool that blocks |
//! | [`Session::undo`] | Takes back the turns that an [`Undo`] names, and returns an [`Outcome`] |
//! | [`Session::redo`] | Takes back an undo |
//! | [`Session::append`] | Adds a reply or a tool's result to the conversation |
//! | [`Session::messages`] | Returns the conversation without the undone turns |
//!
//! Without async, it looks like this:
//!
//! ```
//! use turnback::{Call, Home, Options, Redo, Undo};
//!
//! # let (project, data) = (tempfile::tempdir()?, tempfile::tempdir()?);
//! # let (project, home) = (project.path(), Home::at(data.path()));
//! let session = Options::new().home(home).open(project, "chat-42")?;
//! let notes = project.join("notes.txt");
//!
//! session.begin_turn("write the notes")?;
//! let recorded = session.record(Call::edit(&notes), || std::fs::write(&notes, "hello"));
//! recorded.value?;
//! assert_eq!(recorded.capture?.changed, ["notes.txt"]);
//!
//! session.undo(Undo::last_turn())?;
//! assert!(!notes.exists() && session.messages()?.is_empty());
//! session.redo(Redo::new())?;
//! assert!(notes.exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Threads, and what blocks
//!
//! A [`Session`] is `Send + Sync`, and its clones share one handle. Its operations take turns, also
//! with those of other processes.
//!
//! [`Session::record_async`] and [`Session::record_async_checked`] never block, even when dropped.
//! Every other operation blocks its thread while it waits for the session and uses the disk.
//! [`Session::begin_turn`] and [`Session::end_turn`] take the stat of every file, and the first turn
//! reads them all. [`Session::undo`] may wait 3 seconds for a job to stop. In a large workspace,
//! run these where your runtime allows blocking, and call [`Session::prepare`] early.
//!
//! | Thread | When it runs |
//! |---|---|
//! | On Linux, a file watcher, unless [`Options::watch`] is off | Until the session is dropped |
//! | One that stores files as they are saved | During a call or a job |
//! | On Linux, one that samples what this process and its children write | During a call or a job |
//! | Workers that scan and store files: two more than there are cores, and 16 at most | During an operation; all sessions share them, and they sleep in between |
//! | On Linux, one for each file of yours that is open | While it is read or written; up to 16 sleep in between |
//! | One for the beginning of an async call, and one for its end | Until that is recorded |
//! | One that removes old sessions, unless [`Options::auto_gc`] is off | At most once a day |
//!
//! # Your locks, descriptors and forks
//!
//! Closing any descriptor of a file ends a process's POSIX locks on it, on which `SQLite` relies.
//! On Linux, turnback opens your files on threads with their own table of descriptors, so it never
//! ends your lock on a file. On macOS, and where Linux refuses `close_range` (before 5.9), it keeps
//! a locked file open instead. Two gaps remain there: a lock that another thread takes just as
//! turnback closes the file, and a lock on git's configuration, index, refs or objects. Locks on
//! folders are not protected anywhere. Undo does not replace a file that you have locked or, on
//! Linux, have open for writing.
//!
//! An idle session holds about eight descriptors. A forked child must open its own sessions: those
//! that it inherits return an error, and dropping them does not disturb the parent.
//!
//! # Paths
//!
//! Paths in results are relative to the session's root, with `/` between names. In a name that is
//! not UTF-8, each stray byte is written as U+0000 and two hex digits. [`path_from_text`] reverses
//! that.

mod apply;
mod attribution;
mod changes;
#[cfg(test)]
mod clients {
    mod client_types;
}
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod crash;
mod disk;
mod error;
mod git;
mod history;
mod home;
mod log;
mod model;
mod plan;
mod protect;
pub mod protocol;
mod record;
mod rewind;
mod scan;
mod session;
mod settings;
mod shell;
mod store;
mod transaction;
mod upkeep;

pub use error::{Error, ErrorKind, Remedy, Result};
pub use home::{Home, find_root};
pub use log::SurfaceOp;
pub use log::event::CallStatus;
pub use model::{
    Clash, GitChoice, Json, Notice, NoticeKind, PathNote, PathNoteKind, TestResult, ToolKind,
    path_from_text, path_to_text,
};
pub use plan::OnConflict;
pub use protocol::call::{Call, CallBegun, CallEnded, End, Job, Recorded, ToolResult};
pub use protocol::coverage::{Coverage, UncoveredFile, Worth};
pub use protocol::message::{Message, Role};
pub use protocol::record::{Event, NewEvent, Progress, Prompt, Status, TurnBegun, TurnEnded};
pub use protocol::review::{
    Author, CallInfo, Checkpoint, CheckpointKind, Diff, FileDiff, Page, TurnInfo, TurnOutline,
    TurnPage, Version,
};
pub use protocol::rewind::{
    Action, ConflictChoices, FileChange, GitWork, Moved, Outcome, OutcomeStatus, Redo, Restore,
    Revert, Undo,
};
pub use protocol::turn::{Suggestion, TurnRef, TurnState};
pub use protocol::upkeep::{Collected, Doctor, Gc, Problem, Report, Resumable, SessionInfo};
pub use session::{CallGuard, Options, Session};

/// What only the `turnback` command needs. Like every hidden item, it may change in any release.
#[doc(hidden)]
pub mod for_command {
    pub use crate::disk::{Abilities, FlushKind, assume_no_posix_locks};
}
