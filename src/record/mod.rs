//! Recording turns and calls. For a call the stages are, in order:
//!
//! 1. `describe` reads what the request says of the work to come.
//! 2. `capture` logs what has changed so far, and `call` logs the beginning.
//! 3. While the tool runs, `saves` records each file that is saved.
//! 4. At the end `capture` looks again, `attribute` says whose each change is, and `call` logs the
//!    end.
//! 5. If the command runs on, `jobs` finds its processes and follows them to their end.
//!
//! `turn` does the same for a turn. `baseline` keeps the known tree ready for all that, and `expiry`
//! lets old turns go. `linked` takes turns and calls on to other workspaces.

pub mod agent;
mod attribute;
pub mod baseline;
pub mod call;
pub mod capture;
pub mod committed;
mod describe;
mod ending;
pub mod expiry;
pub mod jobs;
pub mod linked;
pub mod notices;
pub mod saves;
mod target_changes;
pub mod turn;
pub mod workspace;
