//! turnback in a coding agent.
//!
//! `hosts` describes each agent, and the rest is the same for all of them. `install` sets turnback
//! up in one. Its events then arrive through `hook` or `plugin`. `commands` carries out `/undo` and
//! its like, and `conversation` keeps the agent's conversation in step with the log.

mod commands;
pub mod conversation;
#[cfg(test)]
mod garbled;
pub mod hook;
pub mod hosts;
pub mod install;
pub mod plugin;
pub mod process;
