//! One function for each command.

pub mod agents;
pub mod doctor;
pub mod look;
pub mod protect;
pub mod record;
pub mod rewind;
pub mod run;
pub mod upkeep;
