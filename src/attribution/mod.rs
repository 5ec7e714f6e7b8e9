//! Whose change it is: a call's, the person's, or in doubt.
//!
//! These are pure functions. `claims` decides when a change is logged. `doubt` adds what can only
//! be known later, when the change is about to be taken back. `remains` finds what the agent
//! has only moved or copied into place.

mod claims;
mod doubt;
mod evidence;
mod losses;
mod outputs;
mod remains;
mod write_monitor;

pub use claims::{Claims, PATIENCE};
pub use doubt::{Rival, TimedChange, doubt_about};
pub use evidence::Evidence;
pub use remains::mark_only_copies;
pub use write_monitor::{RecordSave, WriteMonitor};
