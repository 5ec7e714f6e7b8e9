//! Crash testing. Histories of edits, operations and faults run on the simulated disk, and one
//! oracle checks every recovery.
//!
//! Only tests and the targets in `fuzz/` build this module.

pub mod decoders;
mod files;
mod folders;
mod git;
mod history;
mod memo;
mod moves;
mod oracle;
mod replay;
mod rig;
mod setup;
#[cfg(test)]
mod tests;

pub use replay::run_history;
