//! Checking and repairing a session.

pub mod doctor;
pub mod log_repair;
