//! The agents that turnback plugs into.
//!
//! Each has one file or folder here that implements [`Host`]. To add one, write that file and put
//! it in the list below. Nothing else in turnback knows an agent's names for events or tools.

mod claude;
mod codex;
mod dsh;
pub mod event;
pub mod files;
mod gemini;
mod hook_command;
mod hook_payload;
mod hook_settings;
mod host;
mod opencode;
mod pi;
mod transcript;

pub use host::{Host, Remote, SettingsEdit};

pub const ALL: &[&dyn Host] = &[
    &dsh::Dsh,
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::Opencode,
    &pi::Pi,
];

pub fn named(name: &str) -> Option<&'static dyn Host> {
    ALL.iter().copied().find(|host| host.name() == name)
}
