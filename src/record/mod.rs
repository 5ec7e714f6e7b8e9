//! Recording turns and calls. For a call the stages are, in order:
//!
//! 1. `describe` reads what the request says of the work to come, and `command` what a shell will do.
//! 2. `capture` logs what has changed so far, `probes` notes the unrecorded paths that the call
//!    names, `unsaved` warns of those that it destroys, and `call` logs its beginning.
//! 3. While the tool runs, `saves` records each file that is saved.
//! 4. At the end `capture` looks again, `attribute` says whose each change is, and `call` logs the
//!    end.
//! 5. If the command runs on, `job_search` finds its processes, and `jobs` follows them to their end.
//!    `other_hooks` claims for the call what a formatter does right after it.
//!
//! `turn` does the same for a turn. `baseline`, `first_snapshot`, `expiry` and `upgrade` keep the
//! known tree ready for all that. `linked` takes turns and calls on to other workspaces.

pub mod agent;
mod arguments;
mod attribute;
pub mod baseline;
mod birth_mark;
mod borrow;
pub mod call;
pub mod capture;
mod command;
mod describe;
mod ending;
mod expected;
pub mod expiry;
mod first_snapshot;
mod formatting;
mod job_search;
pub mod jobs;
mod late_result;
pub mod linked;
pub mod notices;
mod other_hooks;
mod probes;
pub mod saves;
mod shared_programs;
mod target_changes;
mod targets;
pub mod turn;
mod unsaved;
mod upgrade;
pub mod workspace;
