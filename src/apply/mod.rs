//! Writing a plan's steps to the workspace, so that it happens wholly or not at all.
//!
//! The journal lists the steps, and is on the disk before the first one is taken. It stays until
//! the operation's event is in the log. If it is found without that event, the steps are rolled
//! back.

mod access;
mod area;
mod area_draft;
mod in_place;
mod in_use;
mod inspect;
pub mod journal;
mod links;
pub mod moves;
mod operation;
mod phases;
pub mod prepared;
mod recover;
mod refusal;
mod stage;
mod swap;
mod units;
mod unstored;
mod writer;

pub use area_draft::{AreaDraft, Drafted};
pub use in_use::UseFinder;
pub use inspect::{Inspector, store_file};
pub use journal::Journal;
pub use operation::{apply, roll_back};
pub use refusal::{DraftError, DraftResult, refusal};
pub use units::UnitFinder;
pub use writer::Writer;
