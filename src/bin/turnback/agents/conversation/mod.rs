//! Keeping an agent's conversation in step with the log, through undo, redo and forks.

pub mod forks;
pub mod remote;
pub mod step;
pub mod turn;
