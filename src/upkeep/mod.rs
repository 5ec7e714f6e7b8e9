//! Checking and repairing a session.

pub mod doctor;
mod log_repair;
