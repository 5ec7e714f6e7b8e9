//! The agents that turnback plugs into.
//!
//! Each has one file or folder here, with a constant of the type [`Host`]. To add one, write that
//! file and put it in the list below. Nothing else in turnback knows an agent's names for events or
//! tools. `gemini.rs` is an example with hooks, and `pi/` one with a plugin.

mod claude;
mod codex;
pub mod command_table;
mod copilot;
mod cursor;
mod dsh;
pub mod event;
pub mod files;
mod gemini;
pub mod hooks;
mod host;
mod opencode;
pub mod payload;
mod pi;
mod qwen;
mod transcript;

pub use host::{Host, Recorder, Remote, SettingsEdit};

pub const ALL: &[&Host] = &[
    &dsh::HOST,
    &claude::HOST,
    &codex::HOST,
    &gemini::HOST,
    &opencode::HOST,
    &pi::HOST,
    &qwen::HOST,
    &copilot::HOST,
    &cursor::HOST,
];

pub fn named(name: &str) -> Option<&'static Host> {
    ALL.iter().copied().find(|host| host.name == name)
}
