//! The command line.
//!
//! `args` is the grammar, and `entry` sends each command to its function in `commands`. Those build
//! a request, ask the session, and hand the result to `show`.

mod args;
mod ask;
mod child;
mod commands;
mod entry;
mod help;
mod invocation;
mod seq;
mod trial;

pub use entry::main;
