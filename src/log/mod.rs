//! A session's append-only log, and the state that follows from its events.

mod aftermath;
mod call;
mod calls;
pub mod event;
mod file;
mod format2;
pub mod frame;
mod git;
mod job;
mod link;
mod lookup;
mod message_head;
pub mod outside;
mod places;
mod revision;
mod session_log;
mod state;
mod stayed;
mod surface_op;

pub use aftermath::Aftermath;
pub use calls::Calls;
pub use job::{FileUse, RunningJob};
pub use link::Link;
pub use places::{ActiveRewind, OpenCall, Place, Turn};
pub use revision::Revision;
pub use session_log::{CACHE, FILE, Log, VERSION};
pub use state::State;
pub use stayed::Stayed;
pub use surface_op::SurfaceOp;
