//! Undo for coding agents.
//!
//! A [`Session`] records the workspace before and after each top-level tool call, and takes back
//! whole turns: the model's context and the files together. It keeps what the person changed,
//! stores whatever it overwrites, and survives a crash at any point.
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
//! let recorded = session.record(Call::new("c1", "write"), || std::fs::write(&notes, "hello"));
//! recorded.value?;
//! assert_eq!(recorded.capture?.changed, ["notes.txt"]);
//!
//! session.undo(Undo::last_turn())?;
//! assert!(!notes.exists() && session.surface()?.is_empty());
//! session.redo(Redo::new())?;
//! assert!(notes.exists());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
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
pub use protocol::call::{Call, CallBegun, CallEnded, End, Job, Recorded};
pub use protocol::coverage::{Coverage, UncoveredFile, Worth};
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
