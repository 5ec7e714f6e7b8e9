//! Where a session stands after some events. It follows from the events alone.
//!
//! `apply` has the [`State`] and takes in each event, and `lookup` answers questions about it. Each
//! other file holds one of its parts.

mod activity;
mod aftermath;
mod apply;
mod calls;
mod git;
mod job;
mod known_files;
mod links;
mod lookup;
mod own_writes;
mod places;
mod store;

pub use aftermath::Aftermath;
pub use apply::State;
pub use calls::Calls;
pub use job::{FileUse, RunningJob};
pub use places::{ActiveRewind, OpenCall, Place, Turn};
