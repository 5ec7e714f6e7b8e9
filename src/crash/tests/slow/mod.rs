//! The crash tests that `cargo quick` leaves out.

mod flushes;
mod random;
mod sweeps;
