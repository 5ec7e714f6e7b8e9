//! Keeping an agent's conversation in step with the log, through undo, redo and forks.

pub mod forks;
pub mod own_rewind;
pub mod remote;
pub mod status;
pub mod step;
pub mod turn;
pub mod undone;

use turnback::Session;

use super::hosts::Host;

/// One of an agent's conversations, and the session that it records in.
#[derive(Clone, Copy)]
pub struct Conversation<'a> {
    pub host: &'a Host,
    pub session: &'a Session,
    /// The agent's id for it. A fork's differs from its session's.
    pub id: &'a str,
}
