//! Finding what has changed in the workspace, and storing its bytes.
//!
//! A [`Scanner`] keeps the known tree. For each scan it starts a sweep: `walk` goes through the
//! folders, `capture` looks at one entry, and `policy` says whether that entry is in scope. The
//! stat cache and `shortcut` let a sweep pass over what has not changed.

pub mod baseline;
mod capture;
mod focus;
mod folder_stats;
mod ignore_rules;
mod moved_out;
mod policy;
mod repository;
mod request;
mod rules;
mod save_poll;
mod save_recorder;
mod scanner;
mod shortcut;
pub mod stat_cache;
mod sweep;
mod walk;
mod wide;

pub use request::{Reach, ScanRequest};
pub use rules::Rules;
pub use save_recorder::{RecordSaves, SETTLE, SaveRecorder};
pub use scanner::{ScanRules, Scanner};
pub use wide::is_made_by_a_tool;
