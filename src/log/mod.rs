//! A session's append-only log, and the state that follows from its events.
//!
//! 1. `frame` and `file` keep checksummed frames of text in a file.
//! 2. `event` says what each line of that text means.
//! 3. `state` sums the events up.
//! 4. `session_log` joins the three, as [`Log`].

pub mod event;
mod file;
pub mod frame;
mod session_log;
mod state;

pub use event::{Link, Revision, Stayed, SurfaceOp, outside};
pub use session_log::{CACHE, FILE, Log, VERSION};
pub use state::{
    ActiveRewind, Aftermath, Calls, FileUse, OpenCall, Place, RunningJob, State, Turn,
};
