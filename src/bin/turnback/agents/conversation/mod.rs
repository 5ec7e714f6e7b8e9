//! Keeping an agent's conversation in step with the log, through undo, redo and forks.

pub mod forks;
pub mod own_rewind;
pub mod remote;
pub mod status;
pub mod step;
pub mod turn;
pub mod undone;
