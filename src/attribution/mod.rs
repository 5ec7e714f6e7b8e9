//! Whose change it is: the agent's, the person's, or in doubt. The stages, in order:
//!
//! 1. While a call is open or a job runs, `write_monitor` takes `samples` of what the agent's processes write.
//! 2. A scan finds changes. `claims` says which calls may have made each, and `activity` what the
//!    samples show for its moment.
//! 3. `ruling` adds what shows when changes are seen together, and [`judge`] in `verdict` decides.
//!    `agreement` then gives the changes of one act, such as a rename, one verdict. The verdicts
//!    are logged, and the end of the call may revise them.
//! 4. When a change is to be taken back, `doubt` adds what only then is known: that its call never
//!    ended, or that other work overlapped it. `only_copy` finds what was merely moved into place.
//!
//! All but the monitor are pure functions. `record::attribute` feeds them.

mod activity;
mod agreement;
mod claims;
mod doubt;
mod head_start;
mod only_copy;
mod ruling;
mod samples;
#[cfg(test)]
mod tests;
mod verdict;
mod write_monitor;

pub use activity::{FileWrite, Observer};
pub use agreement::renames;
pub use claims::Claims;
pub use doubt::{ABANDONED_AFTER, OtherSession, TimedChange, doubt_about};
pub use head_start::HeadStart;
pub use only_copy::{Evidence, mark_only_copies};
pub use ruling::{Claimant, Timing, rule};
pub use verdict::{CallFacts, ChangeFacts, CommandKind, Expected, JobRun, Run, judge};
pub use write_monitor::WriteMonitor;
