//! The plan: changes and the current state go in, and writes and conflicts come out.
//!
//! It is a pure function. It reads no clock, and no file but the stored versions that it merges,
//! so the same input always gives the same plan.

mod clash;
mod database;
mod draft;
mod merge;
mod planner;
mod reverse;
mod structure;
#[cfg(test)]
mod tests;

pub use draft::{Database, OnConflict, Plan, PlanRequest, Reversal, Workspace};
pub use merge::{Merged, Series, merge};
pub use planner::plan;
