//! Beginning and ending calls.
//!
//! At the `begin`, `targets` saves what the call may destroy if protection is on, and otherwise
//! `unsaved` warns of it. `probes` notes the unrecorded paths that the call names, and `follow` starts
//! the threads that gather evidence. The `end` logs what has become of it all.

mod begin;
mod end;
mod follow;
mod probes;
mod targets;
mod unsaved;

pub use begin::{begin, no_turn, turn_to_join};
pub use end::{abandon, end, outlives_turn, probe_open_calls};
pub use follow::follow_other_hooks;

use crate::error::Result;
use crate::home::check_id;

fn check_request_id(id: Option<&str>) -> Result<()> {
    id.map_or(Ok(()), |id| check_id("a request", id))
}
