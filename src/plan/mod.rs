//! The plan: changes and the current state go in, and writes and conflicts come out.
//!
//! It is a pure function. It reads no clock, and no file but the stored versions that it merges,
//! so the same input always gives the same plan.

mod aliases;
mod carry;
mod clash;
mod draft;
mod merge;
mod moves;
mod planner;
mod reverse;
mod structure;
#[cfg(test)]
mod tests;
mod unit;

pub use carry::is_same_file;
pub use draft::{OnConflict, Plan, PlanRequest, Reversal, UnitStart, Workspace};
pub use merge::{Merged, Series, merge};
pub use moves::{MoveBack, Parked, park, renamed_paths};
pub use planner::plan;
