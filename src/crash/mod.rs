//! Crash testing.
